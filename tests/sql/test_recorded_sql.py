"""Recorded, model-labelled SQL cases give exactly their tables and value edges."""

import json
from pathlib import Path

import pytest

from meltano_lineage.core.kinds import DIRECT_KINDS
from tests.support.analyser import analyse

CASES = json.loads((Path(__file__).parents[1] / "recordings" / "sql.json").read_text())


def check(case):
    [statement] = analyse(case["sql"], case["dialect"], case["schema"], case["target"])
    output = statement.output

    def places(column, direct):
        origins = output.origins.get(column, [])
        return sorted(
            {f"{o.dataset.name}.{o.column}" for o in origins if (o.kind in DIRECT_KINDS) == direct}
        )

    assert statement.gaps == []
    assert output.name.name == case["target"]
    assert sorted(table.name.name for table in statement.inputs) == case["tables"]
    assert [(c.name, places(c.name, True)) for c in output.columns] == list(case["columns"].items())
    for column in case["columns"]:
        assert places(column, False) == case.get("indirect", {}).get(column, [])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_case(case):
    check(case)


def test_data_vault_cases(outside):
    cases = json.loads((outside / "datavault-sql.json").read_text())
    assert cases
    for case in cases:
        check(case)
