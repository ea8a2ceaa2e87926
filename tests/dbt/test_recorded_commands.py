"""Commands that the recorder saw, with lineage called only after all of them."""

import json
import os
import shutil
import sys
from datetime import datetime, timezone

import pytest

from meltano_lineage.recorder import dbt as recorder
from tests.dbt.test_capture import COPIED, edges
from tests.support.recordings import cli, parse_events

FROM_VARIABLE = {"type": "postgres", "host": "{{ env_var('HOST', 'db') }}", "password": "CANARY"}


@pytest.fixture
def orders(dbt):
    dbt.load("dw.raw.orders", "id", "total")
    return dbt.node("orders", "select * from dw.raw.orders", dbt.source("orders"))


def copies(dbt):
    return sorted(dbt.root.glob(".meltano/run/lineage-dbt/*"))


def namespace(evidence):
    [transform] = evidence.setup.nodes.values()
    return transform.outputs[0].name.namespace


def lineage(dbt, *arguments, **options):
    variables = {"LINEAGE_LOG_FILES": json.dumps(["log.jsonl"])}
    return cli(*arguments, cwd=dbt.root, env=variables, **options)


def built(dbt, *arguments):
    """The columns of each table that was built, oldest first."""
    return [
        [field["name"] for field in output["facets"]["schema"]["fields"]]
        for event in parse_events(lineage(dbt, *arguments).stdout)
        if event["eventType"] == "COMPLETE"
        for output in event["outputs"]
    ]


def test_each_command_has_its_own_sql_and_result(dbt, orders):
    dbt.invoke("run")
    dbt.node("orders", "select total as id from dw.raw.orders")
    with dbt.recorded("run", under="run"):
        dbt.run("run")
    dbt.invoke("run", statuses={orders: "error"})
    shutil.rmtree(dbt.target)

    found = dbt.capture()

    assert [edges(each, orders) for each in found] == [COPIED, {"id": COPIED["total"]}, {}]
    assert [(each.job, each.run.result, each.run.gaps) for each in found] == [
        ("dev.dbt.run", result, []) for result in ("COMPLETE", "COMPLETE", "FAIL")
    ]


@pytest.mark.parametrize(
    ("arguments", "variables", "host"),
    [
        ([], {}, "db"),
        ([], {"HOST": "once"}, "once"),
        ([], {"DBT_TARGET": "prod"}, "live"),
        ([], {"DBT_TARGET": "default", "DBT_ENGINE_TARGET": "prod"}, "live"),
        (["--target", "prod"], {"DBT_TARGET": "default"}, "live"),
        (["--target=prod"], {}, "live"),
        (["-tprod"], {}, "live"),
        (["--profiles-dir", "other"], {}, "elsewhere"),
    ],
)
def test_the_database_is_the_one_that_the_command_had(dbt, orders, arguments, variables, host):
    outputs = {"default": FROM_VARIABLE, "prod": {"host": "live"}}
    dbt.write("transform/profiles.yml", {"shop": {"outputs": outputs}})
    dbt.write("transform/other/profiles.yml", "shop: {outputs: {default: {host: elsewhere}}}")
    dbt.invoke("run", *arguments, **variables)
    dbt.profile({"type": "postgres", "host": "later"})
    dbt.write("meltano.yml", {})

    assert namespace(dbt.capture()[0]) == f"postgres://{host}:5432"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (FROM_VARIABLE, "postgres://db:5432"),
        ({"type": "postgres", "host": "{{ env_var('DBT_ENV_SECRET_HOST') }}"}, "dbt"),
        ({"type": "postgres", "host": "me:CANARY@db"}, "dbt"),
        ({"type": "sqlserver", "server": "db;pwd=CANARY"}, "dbt"),
        ({"type": "duckdb", "path": "md:dw?token={{ env_var('TOKEN') }}"}, "duckdb://md:dw"),
        ({"type": "duckdb", "path": "postgres:dbname=dw password=CANARY"}, "dbt"),
    ],
)
def test_the_log_holds_no_secret(dbt, output, expected):
    dbt.node("one", "select 'CANARY' as a")
    dbt.profile(output)
    dbt.invoke("run", "--vars", "{salt: CANARY}", DBT_ENV_SECRET_HOST="CANARY", TOKEN="CANARY")

    assert namespace(dbt.capture()[0]) == expected
    assert "CANARY" not in (dbt.root / "log.jsonl").read_text()
    assert copies(dbt)[0].parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("ending", "result"), [(SystemExit(2), "FAIL"), (KeyboardInterrupt, "ABORT")]
)
def test_a_command_without_results_is_not_given_the_last_ones(dbt, orders, ending, result):
    dbt.invoke("run")
    with dbt.recorded("run"):
        raise ending

    first, second = dbt.capture()

    assert edges(first, orders) == COPIED
    assert (second.run.result, second.run.nodes) == (result, [])
    assert "left no results" in second.run.gaps[0].reason


def test_a_later_failure_of_the_job_is_not_the_commands(dbt, orders):
    with dbt.recorded("run", under="run"):
        dbt.run("run")
        dbt.log("Run completed", run_id=dbt.run_id)
        sys.exit(1)

    [evidence] = dbt.capture()

    assert (evidence.run.result, len(copies(dbt))) == ("COMPLETE", 1)


@pytest.mark.parametrize(
    ("arguments", "copied"), [(["docs", "generate"], ["catalog.json"]), (["run", "--help"], [])]
)
def test_a_command_that_builds_nothing_has_no_results_and_no_gap(dbt, orders, arguments, copied):
    with dbt.recorded(*arguments):
        dbt.work("docs")

    [evidence] = dbt.capture()

    assert (evidence.run.nodes, evidence.run.gaps) == ([], [])
    assert [file.name for copy in copies(dbt) for file in copy.iterdir()] == copied


def test_results_that_two_commands_may_have_written_go_to_neither(dbt, orders):
    with dbt.recorded("run"):
        dbt.invoke("run")

    assert [(each.run.nodes, len(each.run.gaps)) for each in dbt.capture()] == [([], 1)] * 2


def test_results_that_a_stored_command_wrote_go_to_no_other(dbt):
    dbt.node("one", "select 1 as a")
    with dbt.recorded("run"):
        dbt.invoke("run")
        assert built(dbt) == [["a"]]

    assert built(dbt) == [["a"]]


def test_the_oldest_copies_make_room_and_leave_a_gap(dbt, orders, monkeypatch):
    dbt.invoke("run")
    size = sum(file.stat().st_size for file in copies(dbt)[0].iterdir())
    monkeypatch.setattr(recorder, "MAX_COPIED_BYTES", int(size * 1.5))
    dbt.invoke("run")

    lost, kept = dbt.capture()

    assert (lost.run.nodes, edges(kept, orders), len(copies(dbt))) == ([], COPIED, 1)
    assert "is gone" in lost.run.gaps[0].reason


def test_the_last_command_needs_no_copy(dbt, orders):
    dbt.write(".meltano/run/lineage-dbt", "A file is in the way.")
    dbt.invoke("run")

    [evidence] = dbt.capture()

    assert (edges(evidence, orders), evidence.run.gaps) == (COPIED, [])


def test_a_star_has_the_columns_of_the_build_before_it(dbt):
    for columns in ("1 as a", "1 as b, 2 as c"):
        parent = dbt.node("parent", f"select {columns}")
        child = dbt.node("child", "select * from dw.main.parent", parent)
        for node in (parent, child):
            dbt.invoke("run", statuses={node: "success"})

    assert built(dbt) == [["a"], ["a"], ["b", "c"], ["b", "c"]]


def test_copies_are_deleted_once_the_projects_own_history_has_them(dbt):
    for column in "ab":
        dbt.node("one", f"select 1 as {column}")
        dbt.invoke("run")

    assert (built(dbt, "--log-file", "log.jsonl"), len(copies(dbt))) == ([["a"], ["b"]], 2)
    assert (built(dbt), copies(dbt)) == ([["a"], ["b"]], [])
    assert built(dbt, "--log-file", "log.jsonl") == [["a"], ["b"]]


def test_a_record_of_a_later_release_is_passed_over(dbt, orders):
    with dbt.recorded("run", under="run"):
        dbt.run("run")
    log = dbt.root / "log.jsonl"
    log.write_text(log.read_text().replace('"version": 1', '"version": 2'))

    [evidence] = dbt.capture()

    assert edges(evidence, orders) == COPIED


@pytest.mark.parametrize(("year", "expected"), [(2020, "dbt"), (2200, "postgres://db:5432")])
def test_without_a_record_the_profile_counts_only_if_unchanged(dbt, orders, year, expected):
    dbt.now = datetime(year, 1, 1, tzinfo=timezone.utc)
    (dbt.root / "log.jsonl").unlink()
    dbt.launch()
    dbt.run("run")

    [evidence] = dbt.capture(LINEAGE_ASSUME_UNCHANGED="false")

    assert namespace(evidence) == expected
    assert ["has changed since" in gap.reason for gap in evidence.run.gaps] == [True] * (
        year == 2020
    )


@pytest.mark.parametrize(("verb", "status"), [("run", 1), ("docs", 0), ("test", 0)])
def test_check_notices_a_build_outside_the_log(dbt, verb, status):
    dbt.node("one", "select 1 as a")
    dbt.invoke("run")
    lineage(dbt, "check")
    dbt.work(verb)

    said = lineage(dbt, "check", status=status).stdout

    assert ("run_results.json" in said) == bool(status)


def test_check_waits_for_a_command_that_is_running(dbt):
    dbt.node("one", "select 1 as a")
    dbt.invoke("run")
    with dbt.recorded("run"):
        dbt.work("run")

        assert "run_results.json" not in lineage(dbt, "check").stdout


@pytest.mark.parametrize(("seconds_later", "columns"), [(-60, ["a"]), (60, [])])
def test_a_large_seed_counts_only_if_it_is_older_than_its_load(dbt, seconds_later, columns):
    more = {"original_file_path": "s.csv", "checksum": {"name": "path"}}
    seed = dbt.node("s", None, kind="seed", **more)
    dbt.write("transform/s.csv", "a")
    dbt.invoke("seed")
    os.utime(dbt.root / "transform/s.csv", (dbt.now.timestamp() + seconds_later,) * 2)

    assert list(edges(dbt.capture()[0], seed)) == columns


def test_under_meltano_test_each_plugin_has_its_own_result(dbt, orders):
    test = dbt.node("sane", "select 1", orders, kind="test")
    with dbt.recorded("test", under="test"):
        dbt.work("test", {test: "pass"})
        sys.exit(1)

    assert dbt.capture()[0].run.result == "COMPLETE"
