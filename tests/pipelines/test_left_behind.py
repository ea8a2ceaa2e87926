"""Columns and tables that a loader no longer fills."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.support.events import assert_valid, columns, pipelines
from tests.support.loads import POSTGRES, SHOP, Loads

SSN, ORDERS = "dw.raw.customers.ssn", "dw.raw.orders"
NO_SSN = {"without": ["ssn"]}
NO_ORDERS = {"deselected": ["orders"]}
PARTLY = {"success": False, "taken": ["customers"]}
OTHER_TAP = {"tap": "tap-eu", "database": "eu"}
CSV = {"loader": "target-csv", "settings": {}}
STAMPED_CSV = CSV | {"settings": {"file_naming_scheme": "{stream_name}-{timestamp}.csv"}}
SNOWFLAKE = {"account": "a", "database": "dw", "schema": "raw", "default_target_schema": "raw"}
APPENDING = {"loader": "target-snowflake", "settings": SNOWFLAKE}
OVERWRITING = APPENDING | {"settings": SNOWFLAKE | {"load_method": "overwrite"}}

HISTORIES = {
    "a deselected column": ([{}, NO_SSN, NO_SSN], {SSN}),
    "a column that the source lost": (
        [{}, {"tables": SHOP | {"customers": ["id", "town"]}}],
        {SSN},
    ),
    "a deselected stream": ([{}, NO_ORDERS, NO_ORDERS], {ORDERS}),
    "another schema": (
        [{}, {"settings": POSTGRES | {"default_target_schema": "new"}}],
        {"dw.raw.customers", ORDERS},
    ),
    "filled again": ([{}, NO_SSN | NO_ORDERS, {}], set()),
    "a stream that returns with fewer columns": (
        [{}, {"deselected": ["customers"]}, NO_SSN],
        {SSN},
    ),
    "never loaded": ([NO_SSN | NO_ORDERS] * 2, set()),
    "a failed run": ([{}, NO_SSN | NO_ORDERS | {"success": False}], set()),
    "a failed run afterwards": ([{}, NO_SSN, {"success": False}], {SSN}),
    "a first run that failed after loading": ([PARTLY, NO_SSN | NO_ORDERS], {SSN}),
    "a stream that only a failed run loaded": (
        [PARTLY | {"taken": ["orders"]}, NO_SSN | NO_ORDERS],
        {ORDERS},
    ),
    "a column that only a failed run loaded": ([NO_SSN, PARTLY, NO_SSN], {SSN}),
    "a failed run that loaded nothing": ([NO_SSN, {"success": False}, NO_SSN], set()),
    "a failed run that loaded fewer columns": ([{}, PARTLY | NO_SSN], set()),
    "a narrowed run": ([{}, {"filtered": ["orders"]}], set()),
    "a narrowed run afterwards": ([{}, NO_SSN, {"filtered": ["customers"]}], {SSN}),
    "a stream that the tap does not mention": ([{}, {"silent": ["orders"]}], set()),
    "a table that cannot be named": ([{}, NO_SSN | {"settings": {}}], set()),
    "a table that could not be named": ([{"settings": {}}, {}], set()),
    "two pipelines with their own columns": ([{}, OTHER_TAP | NO_SSN] * 2, set()),
    "another pipeline still fills it": ([{}, OTHER_TAP, NO_SSN | NO_ORDERS], set()),
    "both pipelines stop": ([{}, OTHER_TAP, NO_SSN, OTHER_TAP | NO_SSN], {SSN}),
    "a file that is replaced": ([CSV, CSV | NO_SSN], set()),
    "a file that is no longer replaced": ([CSV, CSV | NO_ORDERS], {"/srv/public-orders.csv"}),
    "a file for each run": ([STAMPED_CSV, STAMPED_CSV | NO_SSN], {"/srv/public-customers.csv.ssn"}),
    "a table that is kept": ([APPENDING, APPENDING | NO_SSN], {"DW.RAW.CUSTOMERS.SSN"}),
    "a table that is then overwritten": (
        [APPENDING, APPENDING | NO_SSN, OVERWRITING | NO_SSN],
        set(),
    ),
}


@pytest.fixture
def loads(tmp_path):
    return Loads.create(tmp_path / "shop")


@pytest.fixture
def deselected(loads):
    loads.run()
    loads.run(**NO_SSN, **NO_ORDERS)
    return loads


def refreshed(loads):
    history = History(Project(loads.root))
    history.refresh()
    return history


def table(loads, name, until=None):
    """The columns that `*` stands for."""
    with refreshed(loads) as history:
        warehouse = history._context.warehouse("dev", until=until)
    found = warehouse.find(DatasetName("postgres://db:5432", f"dw.raw.{name}"))
    return found and [column.name for column in found.columns if "_sdc" not in column.name]


@pytest.mark.parametrize("case", HISTORIES)
def test_what_a_history_leaves_behind_however_it_is_read(loads, tmp_path, case):
    runs, expected = HISTORIES[case]
    late = Loads.create(tmp_path / "late")
    for run in runs:
        loads.run(**run)
        with refreshed(loads) as history:
            events = list(history.events())
    late.log.write_text(loads.log.read_text())

    with refreshed(late) as history:
        assert list(history.events()) == events
    assert loads.left_behind() == expected


def test_a_column_does_not_stop_if_a_failed_run_began_to_load_it(loads):
    settings = {"path": "dw.duckdb", "default_target_schema": "raw"}
    duckdb = {"loader": "target-duckdb", "variant": "jwills", "settings": settings}
    loads.run(**duckdb, **PARTLY)
    *before, counted, end = loads.log.read_text().splitlines(keepends=True)
    began = json.loads(counted) | {"event": """Loading 3 rows into '"dw"."raw"."customers"'"""}
    loads.log.write_text("".join([*before, f"{json.dumps(began)}\n", end]))
    loads.run(**duckdb, **NO_SSN)

    down = loads.cli("down", "public.customers.ssn").stdout
    assert f"{SSN}  copied  left behind: no longer filled" in down
    assert "stops" not in down


def test_a_column_is_left_behind_by_a_failed_run_that_wrote_a_batch_and_counted_nothing(loads):
    loads.run(**PARTLY)
    *before, counted, end = loads.log.read_text().splitlines(keepends=True)
    timed = counted.replace("counter", "timer").replace("record_count", "batch_processing_time")
    loads.log.write_text("".join([*before, timed, end]))
    loads.run(**NO_SSN)
    assert loads.left_behind() == {SSN}


def test_down_and_up_follow_the_old_values_and_mark_them(deselected):
    down = deselected.cli("down", "public.customers.ssn").stdout
    assert f"{SSN}  copied  left behind: no longer filled" in down
    assert "stops" not in down
    up = deselected.cli("up", "raw.orders.total").stdout
    assert "left behind" in up.splitlines()[0]
    assert "shop.public.orders.total  copied" in up
    assert "dw.raw.customers  10 columns, 1 left behind" in deselected.cli("list").stdout


def test_the_old_edge_of_a_column_that_another_pipeline_fills_is_marked(loads):
    for run in ({}, OTHER_TAP, NO_SSN):
        loads.run(**run)
    edges = json.loads(loads.cli("up", SSN, "--format", "json").stdout)["edges"]
    assert {e["source"].rpartition("/")[2]: e["leftBehind"] for e in edges} == {
        "shop.public.customers.ssn": True,
        "eu.public.customers.ssn": False,
    }


def test_a_runs_own_facets_say_only_what_it_filled(deselected, outside):
    events = deselected.events()
    [(first, _), (second, streams)] = pipelines(events)
    assert "meltano_leftBehind" not in first["run"]["facets"]
    assert "meltano_leftBehind" in second["run"]["facets"]
    assert list(streams) == ["public-customers"]
    assert "ssn" not in columns(streams["public-customers"]["outputs"][0])
    assert_valid(events, outside)


def test_a_named_log_has_the_marks_and_leaves_the_project_alone(deselected):
    deselected.log.rename(other := deselected.root / "other.jsonl")
    deselected.run()
    assert deselected.left_behind("--log-file", other) == {SSN, ORDERS}
    assert deselected.left_behind() == set()


def test_it_outlives_the_run_that_filled_it(loads):
    loads.configure(retention_days=30)
    loads.run(at=datetime.now(timezone.utc) - timedelta(days=90))
    loads.run(**NO_SSN, at=datetime.now(timezone.utc) - timedelta(days=60))
    loads.cli()
    loads.log.write_text("")
    loads.run(**NO_SSN)
    loads.cli("-o", "events.json")

    assert len(pipelines(loads.events())) == 1
    assert loads.left_behind() == loads.left_behind("--load", "events.json") == {SSN}
    assert "shop.public.customers.ssn" in loads.cli("up", SSN).stdout


def test_runs_that_an_older_release_stored_count_and_keep_their_events(deselected):
    deselected.cli()
    with closing(sqlite3.connect(deselected.root / ".meltano/lineage/lineage.db")) as store:
        store.executescript("DROP TABLE filled; DROP TABLE left_behind; PRAGMA user_version = 1")
    before = deselected.events()
    deselected.run(**NO_SSN, **NO_ORDERS)

    assert deselected.events()[: len(before)] == before
    assert deselected.left_behind() == {SSN, ORDERS}


def test_later_names_and_labels_apply(deselected):
    deselected.cli()
    deselected.configure(
        datasets=[{"match": "*", "name": "x.{name}"}],
        labels=[{"dataset": "x.shop.*", "column": "total", "labels": {"money": True}}],
    )
    assert deselected.left_behind() == {f"x.{SSN}", f"x.{ORDERS}"}
    assert f"x.{ORDERS}.total" in deselected.cli("down", "--label", "money").stdout
    deselected.cli("forget", "raw.orders")
    assert deselected.left_behind() == {f"x.{SSN}"}


def test_a_star_has_the_columns_that_the_table_had_at_the_time(loads):
    now = datetime.now(timezone.utc)
    moments = [now - timedelta(hours=hours) for hours in (4, 3, 2, 1)]
    wider = {"tables": SHOP | {"customers": ["id", "ssn", "town", "age"]}}
    runs = ({}, NO_SSN, {"filtered": ["customers"]}, wider | NO_SSN | NO_ORDERS)
    for run, moment in zip(runs, moments, strict=True):
        loads.run(**run, at=moment - timedelta(minutes=1))

    assert [table(loads, "customers", until) for until in moments] == [
        *[["id", "ssn", "town"]] * 3,
        ["id", "ssn", "town", "age"],
    ]
    assert table(loads, "orders") == ["id", "total"]
    loads.cli("forget", SSN, ORDERS)
    assert (table(loads, "customers"), table(loads, "orders")) == (["id", "town", "age"], None)


def test_a_star_has_the_columns_of_both_pipelines(loads):
    loads.run()
    loads.run(**OTHER_TAP, **NO_SSN)
    assert table(loads, "customers") == ["id", "ssn", "town"]


def test_diff_says_removed_once(deselected):
    changes = json.loads(deselected.cli("diff", "--format", "json", status=1).stdout)["changes"]
    assert [(c["change"], c["node"]["name"], c["node"]["field"]) for c in changes] == [
        ("removed", "dw.raw.customers", "ssn"),
        ("removed", ORDERS, None),
        ("removed", "shop.public.customers", "ssn"),
        ("removed", "shop.public.orders", None),
    ]
    deselected.run(**NO_SSN, **NO_ORDERS)
    assert deselected.cli("diff").stdout == "No changes.\n"
    deselected.cli("forget", SSN, ORDERS)
    assert deselected.cli("diff").stdout == "No changes.\n"
    deselected.run()
    assert deselected.cli("diff").stdout.count("added") == 4


def test_diff_does_not_say_removed_of_a_table_that_a_new_gap_hides(loads):
    loads.run()
    loads.run(settings={})
    changes = json.loads(loads.cli("diff", "--format", "json").stdout)["changes"]
    assert [(c["change"], c["node"]["name"]) for c in changes if c["change"] != "added"] == [
        ("untraced", "dw.raw.customers"),
        ("untraced", ORDERS),
    ]


def test_forget_lasts_until_the_next_load_of_it(deselected):
    deselected.cli("forget", "raw.customers.ssn", "raw.orders")
    deselected.cli("-o", "events.json")
    assert "orders" not in deselected.cli("list", "--load", "events.json").stdout
    deselected.run(**NO_SSN, **NO_ORDERS)
    assert deselected.left_behind() == set()
    assert "stops: not selected" in deselected.cli("down", "public.customers.ssn").stdout

    deselected.run()
    deselected.run(**NO_SSN, **NO_ORDERS)
    assert deselected.left_behind() == {SSN, ORDERS}


@pytest.mark.parametrize("node", ["raw.customers.id", "raw.customers", "public.customers.ssn"])
def test_forget_refuses_what_is_not_left_behind_and_then_forgets_nothing(deselected, node):
    assert f"{node} is not left behind" in deselected.cli("forget", SSN, node, status=2).stderr
    assert deselected.left_behind() == {SSN, ORDERS}


def test_a_run_whose_columns_are_unknown_proves_nothing_and_shows_its_gap(loads):
    loads.run()
    loads.run(**NO_SSN)
    loads.run(without=["ssn", "town"])
    lines = loads.log.read_text().splitlines(keepends=True)
    lines[-5] = lines[-5].replace('"catalog": [', '"ignored": [')
    loads.log.write_text("".join(lines))

    assert loads.left_behind() == {SSN}
    assert "gap: The columns of tap-postgres" in loads.cli("down", "public.customers.ssn").stdout
