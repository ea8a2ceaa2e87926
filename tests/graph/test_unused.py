"""What nothing reads, and the `select` lines that stop loading it."""

import json

import pytest
from meltano.core.plugin.singer.catalog import MetadataExecutor, select_metadata_rules

from meltano_lineage.graph import Graph, unused
from meltano_lineage.singer.catalogs import streams_of
from tests.support.environment import CHECKOUT
from tests.support.graphs import dataset, event
from tests.support.loads import Loads

DW = "postgres://db:5432"
CUSTOMERS, ORDERS = "dw.raw.customers", "dw.raw.orders"
TOWNS = "create table dw.marts.towns as select town from dw.raw.customers"


@pytest.fixture
def shop(tmp_path):
    loads = Loads.create(tmp_path)
    loads.configure(sql=[{"path": "sql", "dialect": "postgres", "namespace": DW}])
    (tmp_path / "sql").mkdir()
    return loads


def answer(shop, sql, *options):
    (shop.root / "sql" / "models.sql").write_text(sql)
    return json.loads(shop.cli("unused", "--format", "json", *options).stdout)


def lines(found):
    """By node, without the loader's own columns: its patterns, or why it has none."""
    return {
        ".".join(filter(None, (n["name"].removeprefix("dw.raw."), n["field"]))): n["reason"]
        or " ".join(line["pattern"] for line in n["select"])
        for n in found["nodes"]
        if not (n["field"] or "").startswith("_sdc_")
    }


def test_a_table_and_a_column_that_nothing_reads(shop):
    shop.run()
    found = answer(shop, TOWNS)
    assert lines(found) == {"customers.ssn": "!public-customers.ssn", "orders": "!public-orders.*"}
    added = [n for n in found["nodes"] if (n["field"] or "").startswith("_sdc_")]
    assert added
    assert not any(n["select"] for n in added)

    shown = shop.cli("unused").stdout
    assert "of tap-postgres. If it has none, start with - '*.*'\n- '!public-customers.ssn'" in shown
    assert "Readers that lineage cannot see" in shown
    shop.cli("-o", "events.json")
    assert answer(shop, "", "--load", "events.json") == found


def test_the_manuals_output_is_real(shop, request):
    shop.run()
    answer(shop, TOWNS)
    page, prompt = CHECKOUT / "docs" / "unused.md", "$ meltano invoke lineage unused\n"
    before, _, rest = page.read_text().partition(prompt)
    renewed = before + prompt + shop.cli("unused").stdout + rest[rest.index("```") :]
    if request.config.getoption("--update-golden"):
        page.write_text(renewed)
    assert page.read_text() == renewed


def test_what_is_left_behind_is_no_longer_loaded(shop):
    shop.run()
    shop.run(without=["ssn"], deselected=["orders"])
    assert lines(answer(shop, TOWNS)) == {}


@pytest.mark.parametrize(
    "query",
    [
        "select town from dw.raw.customers where ssn is null",
        "select town from dw.raw.customers c join other o on o.n = c.ssn",
        "with c as (select town, ssn from dw.raw.customers) select town from c",
        "with o as (select * from dw.raw.customers), p as (select o.ssn from o) select town from o",
        "select town from dw.raw.customers order by SSN",
        "select * from dw.raw.customers",
    ],
)
def test_a_column_that_sql_needs_is_used(shop, query):
    shop.run()
    assert set(lines(answer(shop, f"create table dw.marts.m as {query}"))) == {"orders"}


def test_another_tables_column_of_the_same_name_is_not_a_use(shop):
    shop.run(tables={"customers": ["id", "note", "town"], "orders": ["id", "note"]})
    query = (
        "select o.note, count(*) as town from dw.raw.orders o join dw.raw.customers c using (id)"
    )
    found = answer(shop, f"create table dw.marts.m as {query} group by 1")
    assert set(lines(found)) == {"customers.note", "customers.town"}


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({"replication_keys": ["ssn"]}, {}),
        ({"keys": ["id", "ssn"]}, {}),
        ({"automatic": ["ssn"]}, {"customers.ssn": "the extractor always sends it"}),
        ({"is_supplied": True}, {"customers.ssn": "deselect it in the extractor's `catalog` file"}),
        ({"automatic": None}, {}),
    ],
)
def test_keys_are_used_and_nothing_is_claimed_where_they_are_not_known(shop, marks, expected):
    shop.run(deselected=["orders"], entry=marks)
    found = answer(shop, TOWNS)
    assert lines(found) == expected
    assert bool(found["notJudged"]) == (marks == {"automatic": None})


def test_a_catalog_gives_its_keys():
    def stream(**own):
        automatic = {"breadcrumb": ["properties", "at"], "metadata": {"inclusion": "automatic"}}
        metadata = [{"breadcrumb": [], "metadata": {"selected": True, **own}}, automatic]
        metadata.append({"breadcrumb": ["properties", "n"], "metadata": {"inclusion": "available"}})
        schema = {"properties": {"at": {}, "n": {}, "unmarked": {}}}
        entry = {"stream": "s", "schema": schema, "metadata": metadata}
        return streams_of({"streams": [entry]})["s"]

    valid = {"valid-replication-keys": ["at"]}
    assert (stream(**valid).replication_keys, stream().automatic) == ([], ["at", "unmarked"])
    assert stream(**valid, **{"replication-key": "n"}).replication_keys == ["n"]
    forced = stream(**valid, **{"forced-replication-method": "INCREMENTAL"})
    assert forced.replication_keys == ["at"]
    assert stream(**{"view-key-properties": ["n"]}).keys == ["n"]


def test_a_source_that_feeds_something_used_elsewhere_has_no_line(shop):
    shop.run()
    shop.run(settings={"host": "db", "database": "dw", "default_target_schema": "two"}, tap="tap-b")
    sql = f"{TOWNS}; create table m as select ssn, total from dw.two.customers, dw.two.orders"
    assert lines(answer(shop, sql)) == {
        "customers.ssn": "its source also feeds a column that is used",
        "orders": "its stream also feeds a table that is used",
        "dw.two.customers.town": "its source also feeds a column that is used",
    }


def test_sql_that_cannot_be_read_may_read_anything_that_it_names(shop):
    shop.run()
    found = answer(shop, f"{TOWNS}; select from from dw.raw.orders (")
    assert "orders" not in lines(found)
    assert ORDERS in [table["name"] for table in found["notJudged"]]


def failed_tests(*columns):
    assertions = [{"assertion": "not_null", "success": False, "column": c} for c in columns]
    tested = dataset(CUSTOMERS, namespace=DW)
    tested["facets"] = {"dataQualityAssertions": {"assertions": assertions}}
    return typed("TEST", event("test", [tested], result="FAIL"))


def typed(kind, made):
    made["job"]["facets"] = {"jobType": {"jobType": kind}}
    return made


def reader(**options):
    return event("spark", [dataset(CUSTOMERS, namespace=DW)], ["out"], **options)


@pytest.mark.parametrize(
    ("read_by", "expected"),
    [
        (failed_tests("SSN"), ["town"]),
        (failed_tests("ssn", None), []),
        (failed_tests("ssn || town"), []),
        (reader(), []),
        (reader(result="FAIL"), []),
        (typed("EXPOSURE", reader()), []),
    ],
)
def test_tests_and_readers_that_are_not_traced(shop, read_by, expected):
    shop.run(deselected=["orders"])
    found = unused(Graph.from_events([*shop.events(), read_by]))
    assert [n.node.field for n in found.nodes if n.select] == expected
    assert bool(found.not_judged) == (not expected)


def test_a_destination_with_no_reader_is_pointed_out(shop):
    shop.run()
    assert answer(shop, "")["notes"] == [f"No reader of any table loaded into {DW} is known."]


def test_each_pattern_removes_just_its_own_column_in_meltano(shop):
    odd = ["a*", "a?c", "[x]", "$HOME", "it's", "p.q", "back\\", "r.s"]
    columns = ["id", "town", "abc", "x", "r-s", *odd]
    shop.run(tables={"customers": columns})
    events = json.dumps(shop.events()).replace('"public-customers"', '"a.b*"')
    mart = dataset("m", namespace=DW, town=[f"{CUSTOMERS}.town"])
    graph = Graph.from_events([*json.loads(events), event("m", [], [mart])])
    removed = set()
    for line in (line for each in unused(graph).nodes for line in each.select):
        streams = [
            {
                "tap_stream_id": name,
                "metadata": [{"breadcrumb": ["properties", c], "metadata": {}} for c in columns],
            }
            for name in ("a.b*", "a.bc")
        ]
        MetadataExecutor(select_metadata_rules(["*.*", line.pattern])).visit({"streams": streams})
        [name] = (
            marks["breadcrumb"][-1]
            for stream in streams
            for marks in stream["metadata"]
            if not marks["metadata"]["selected"]
        )
        removed.add(name)
    assert removed == set(columns) - {"id", "town", "r.s"}


@pytest.mark.parametrize(
    ("rows", "is_whole"),
    [
        ("select distinct * from dw.raw.customers", True),
        ("select distinct 1 as one, c.* from dw.raw.customers c", True),
        ("select * from dw.raw.customers union select * from dw.raw.customers", True),
        ("select * from dw.raw.customers where true union all select '', '', ''", True),
        ("select distinct town from (select * from dw.raw.customers) c", False),
        ("select distinct on (town) * from dw.raw.customers", False),
    ],
)
def test_a_star_whose_columns_decide_the_rows_uses_them_all(shop, rows, is_whole):
    shop.run()
    found = answer(shop, f"create table dw.marts.towns as select town from ({rows}) as r")
    assert ("customers.ssn" not in lines(found)) == is_whole
