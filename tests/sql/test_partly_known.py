"""Tables of which only some columns are known, in no known order."""

import pytest

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.kinds import DIRECT_KINDS
from meltano_lineage.core.warehouse import PartlyKnown, Warehouse
from meltano_lineage.sql import Analyser, Session

SESSION = Session("postgres", "db")


def table(name, *columns):
    return Dataset(DatasetName("db", name), [Column(column, "string") for column in columns])


@pytest.mark.parametrize(
    ("sql", "expected", "has_gap"),
    [
        ("select * from part", {"a": ["part.a"], "b": ["part.b"]}, True),
        ("select a, z from part", {"a": ["part.a"], "z": ["part.z"]}, False),
        ("select a from part, unknown", {"a": ["part.a"]}, False),
        ("select z from part, unknown", {}, True),
        ("select x from part p(x)", {}, True),
        (
            "select * from whole union all select * from part",
            {"c": ["whole.c"], "d": ["whole.d"]},
            True,
        ),
        ("insert into whole select * from part", {}, True),
        ("insert into part select * from whole", {}, True),
    ],
)
def test_listed_columns_are_traced_by_name_and_never_by_position(sql, expected, has_gap):
    warehouse = Warehouse([PartlyKnown.of(table("part", "a", "b")), table("whole", "c", "d")])
    [found] = Analyser(warehouse).analyse(sql, SESSION, "out")
    origins = found.output.origins if found.output else {}
    assert {
        column: [f"{o.dataset.name}.{o.column}" for o in of if o.kind in DIRECT_KINDS]
        for column, of in origins.items()
    } == expected
    assert bool(found.gaps) == has_gap


def test_an_analysis_of_the_whole_table_is_not_reused_for_a_part():
    analyser = Analyser(Warehouse([whole := table("t", "a")]))
    assert analyser.analyse("select * from t", SESSION, "out")[0].defines_output
    analyser.warehouse.add(PartlyKnown.of(whole))
    assert not analyser.analyse("select * from t", SESSION, "out")[0].defines_output
