"""Situations that the recordings lack, written in the shapes that they have."""

import json
import sqlite3
import uuid
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.logs.metrics import parse_metric
from meltano_lineage.store.evidence.runs import LoggedLoad
from tests.support.logs import RECORDINGS, all_runs, read

LAUNCH = {"event": "Environment 'dev' is active"}
PROD_LAUNCH = {"event": "Environment 'prod' is active"}


def signed(number, job="dev:tap-a-to-target-a"):
    return {"run_id": str(uuid.UUID(int=number)), "job_name": job}


def tap(event, name="tap-a", **keys):
    line = {"stdio": "stderr", "cmd_type": "elb", "producer": True, "consumer": False}
    return {**line, "name": name, "event": event, **keys}


def target(event, **keys):
    return tap(event, "target-a", producer=False, consumer=True, **keys)


def metric(value, name="record_count", **tags):
    return "INFO METRIC: " + json.dumps({"metric": name, "value": value, "tags": tags})


def end(success=True, **keys):
    line = {"event": "Block run completed.", "block_type": "ExtractLoadBlocks"}
    return {**line, "success": success, **keys}


def counts(run):
    return {name: stream.metrics.get("record_count") for name, stream in run.extracted.items()}


@pytest.fixture
def runs_of(tmp_path):
    def runs_of(*lines, rows=(), **options):
        """One line a second. A row is a state id, state, run number, start and last second."""
        stamped = ({**line, "timestamp": f"{at(n)}Z"} for n, line in enumerate(lines))
        (tmp_path / "log").write_text("".join(json.dumps(line) + "\n" for line in stamped))
        with closing(sqlite3.connect(tmp_path / "db")) as db, db:
            if rows:
                db.execute(
                    "CREATE TABLE runs"
                    " (job_name, state, run_id, started_at, ended_at, last_heartbeat_at)"
                )
            for job, state, number, first, last in rows:
                ended = None if state == "RUNNING" else at(last)
                row = (job, state, uuid.UUID(int=number).hex, at(first), ended, at(last))
                db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)
        return all_runs(tmp_path / "log", system_database=tmp_path / "db", **options)

    return runs_of


def at(second):
    return f"2024-05-06 07:08:{second:09.6f}"


def test_a_failed_sync_is_not_complete(runs_of):
    (run,) = runs_of(tap(metric(1.5, "sync_duration", stream="a", status="failed")), end())
    assert (run.result, run.failure.plugin) == ("FAIL", "tap-a")


def test_a_run_that_may_be_the_failed_one_is_not_complete(runs_of):
    failure = end(False, exit_codes={"loaders": 1})
    runs = runs_of(tap("hi"), tap("hi", "tap-b"), end(), failure)
    assert [run.result for run in runs] == ["FAIL", "FAIL"]


def test_the_database_tells_concurrent_runs_apart(runs_of):
    rows = [("dev:tap-a-to-x", "FAIL", 1, 0, 3), ("prod:tap-b-to-y:eu", "SUCCESS", 2, 1, 2)]
    runs = runs_of(tap("hi"), tap("hi", "tap-b"), end(), end(False), rows=rows)
    assert [(r.result, r.environment, r.loader, r.state_id_suffix) for r in runs] == [
        ("FAIL", "dev", "x", None),
        ("COMPLETE", "prod", "y", "eu"),
    ]


def test_one_tap_twice_is_told_apart_by_pid(runs_of):
    runs = runs_of(
        *(LAUNCH, tap("hi"), tap(metric(1, stream="a", pid=1))),
        *(LAUNCH, tap("hi"), tap(metric(20, stream="a", pid=2)), end()),
        *(tap(metric(3, stream="b", pid=1)), end()),
    )
    assert [counts(run) for run in runs] == [{"a": 1, "b": 3}, {"a": 20}]
    assert {run.result for run in runs} == {"COMPLETE"}


def test_one_tap_twice_without_pids_has_no_counts(runs_of):
    start, count = (LAUNCH, tap("hi")), tap(metric(1, endpoint="a"))
    runs = runs_of(*start, count, *start, count, count, end(), end())
    assert [counts(run) for run in runs] == [{"a": None}, {}]


def test_a_killed_run_ends_when_its_pipeline_starts_again(runs_of):
    own = {"event": "Using systemdb state backend", **signed(2)}
    runs = runs_of(tap("hi", **signed(1)), own, tap("hi", **signed(2)), end(**signed(2)))
    assert [run.result for run in runs] == ["ABORT", "COMPLETE"]


@pytest.mark.parametrize("state", ["RUNNING", "FAIL"])
def test_a_killed_run_ends_by_the_database(runs_of, state):
    (run,) = runs_of(tap("hi", **signed(1)), rows=[("dev:tap-a-to-target-a", state, 1, 0, 9)])
    assert run.result == "ABORT"


def test_a_run_with_a_heartbeat_outlives_a_forced_one(runs_of):
    job = "dev:tap-a-to-target-a"
    runs = runs_of(
        *(tap("hi", **signed(1)), LAUNCH, tap("hi", **signed(2)), end()),
        *(tap(metric(1, stream="a"), **signed(1)), end()),
        rows=[(job, "SUCCESS", 1, 0, 5), (job, "SUCCESS", 2, 2, 3)],
    )
    assert [(run.result, counts(run)) for run in runs] == [("COMPLETE", {"a": 1}), ("COMPLETE", {})]


def test_a_failed_discovery_has_the_loader_of_the_row_that_ended_with_it(runs_of):
    failure = end(False, err="Cannot start plugin tap-a: Catalog discovery failed")
    rows = [("dev:tap-a-to-x", "RUNNING", 1, 0, 0), ("dev:tap-a-to-y", "FAIL", 2, 0, 0.99)]
    (run,) = runs_of(LAUNCH, failure, rows=rows)
    assert (run.extractor, run.loader) == ("tap-a", "y")


def test_the_end_of_a_wordless_run_is_not_that_of_a_killed_one(runs_of):
    rows = [("dev:tap-a-to-target-a", "FAIL", 1, 0, 0), ("dev:tap-b-to-y", "SUCCESS", 2, 1, 2)]
    runs = runs_of(tap("hi", **signed(1)), LAUNCH, end(), rows=rows)
    assert [(run.extractor, run.result) for run in runs] == [
        ("tap-a", "ABORT"),
        ("tap-b", "COMPLETE"),
    ]


@pytest.mark.parametrize(("ends", "result"), [([], "ABORT"), ([end(False, **signed(1))], "FAIL")])
def test_a_run_that_ends_before_a_plugin_logs_is_one_run(runs_of, ends, result):
    own = {"event": "Running catalog discovery", **signed(1)}
    last = {"event": "Run completed", "status": "failure", **signed(1)}
    (run,) = runs_of(own, *ends, last, rows=[("dev:tap-a-to-y", "FAIL", 1, 0, 1)])
    assert (run.result, run.extractor, run.loader) == (result, "tap-a", "y")


def test_plugin_types_split_a_state_id(runs_of):
    start = {"event": "Running job with name 'dev:a-to-b-to-c' and run ID 'x'", **signed(1)}
    (run,) = runs_of(start, plugin_types={"b-to-c": "loaders"})
    assert (run.extractor, run.loader) == ("a", "b-to-c")


def test_a_silent_mapper_is_named_by_its_failure(runs_of):
    failure = end(False, err="Mappers failed", exit_codes=[{"mapper-x": 3}])
    (run,) = runs_of(tap("hi"), failure)
    assert (run.failure.plugin, run.failure.exit_code) == ("mapper-x", 3)
    assert run.mappers == ["mapper-x"]


def test_free_text_is_no_exception_class(runs_of):
    lines = [tap("Traceback (most recent call last):"), tap("  File x"), tap("Alice: 42")]
    (run,) = runs_of(*lines, end(False, exit_codes={"extractors": 1}))
    assert run.failure.exception is None


def test_counts_are_whole_numbers_however_spelled(runs_of):
    lines = [tap(metric(value, stream="a", pid=7.0)) for value in (1, 2.0, "3", "nan", 1e300)]
    (run,) = runs_of(*lines, end())
    assert repr(counts(run)) == "{'a': 6}"


@pytest.mark.parametrize("preamble", ["", "Need help fixing this problem? Ask.\n\n"])
def test_a_refused_el_is_a_failed_run(runs_of, preamble):
    (run,) = runs_of(LAUNCH, {"event": f"{preamble}Another 'sync' pipeline is already running"})
    assert (run.result, run.command, run.state_id) == ("FAIL", "el", "sync")


def test_a_refused_el_has_the_plugins_of_the_running_one(runs_of):
    running = tap("hi", cmd_type="extractor", state_id="sync", run_id=signed(1)["run_id"])
    runs = runs_of(running, {"event": "Another 'sync' pipeline is already running"})
    assert [(r.result, r.extractor) for r in runs] == [("RUNNING", "tap-a"), ("FAIL", "tap-a")]


def test_a_dry_run_casts_no_doubt_on_the_next_run(runs_of):
    dry = {"event": "Dry run, but would have run block 1/2."}
    (run,) = runs_of(LAUNCH, dry, PROD_LAUNCH, tap("hi"), target("hi"), end())
    assert (run.environment, run.loader) == ("prod", "target-a")


def test_a_disputed_environment_holds_for_every_block(runs_of):
    runs = runs_of(LAUNCH, PROD_LAUNCH, tap("hi"), end(), tap("hi", "tap-b"), end())
    assert [(r.environment, r.possible_environments) for r in runs] == [(None, ["prod", "dev"])] * 2


def test_loads(runs_of):
    table = {"database": "db", "schema": "raw", "table": "t"}
    (run,) = runs_of(
        tap("hi"),
        target("""Loading 2 rows into 'raw."STG_A"'"""),
        target('Loading into raw."A": {"inserts": 1, "updates": 1, "size_bytes": 9}'),
        *[target("""Loading 3 rows into 'wh.raw."b.c"'""")] * 2,
        *[target(metric(4, **table))] * 2,
        target("Uploading /tmp/x.csv to bucket lake at in/x.csv using default KMS encryption"),
        end(),
    )
    assert run.loads == [
        LoggedLoad(None, "raw", "A", rows=2),
        LoggedLoad("wh", "raw", "b.c", rows=6),
        LoggedLoad(**table, rows=8),
        LoggedLoad(path="s3://lake/in/x.csv"),
    ]


@settings(derandomize=True, database=None)
@given(st.text(min_size=1), st.integers(0, 2**53), st.dictionaries(st.text(), st.datetimes()))
def test_a_metric_as_a_python_repr(stream, value, context):
    tags = {"stream": stream, "context": context}
    found = parse_metric(repr({"metric": "record_count", "value": value, "tags": tags}))
    assert (found.tags.stream, found.value) == (stream, value)


def test_lines_after_an_interrupted_runs_end_start_no_run(tmp_path):
    recorded = (RECORDINGS.parent / "faults/v39-interrupted/logs/meltano.jsonl").read_text()
    # The same run id again, as an orchestrator's retry gives it.
    (tmp_path / "log").write_text(recorded + recorded.replace("2027-01-02T", "2027-01-03T"))
    assert [run.result for run in all_runs(tmp_path / "log")] == ["ABORT", "ABORT"]


def test_lines_after_an_interrupted_command_start_no_other(tmp_path):
    own = {"run_id": str(uuid.UUID(int=1)), "timestamp": f"{at(0)}Z"}
    dbt = {"stdio": "stdout", "cmd_type": "command", "name": "dbt", **own}
    start = {**dbt, "event": "07:08:00  Running with dbt=1.9.0"}
    lines = [start, {"event": "Run completed", "status": "failure", **own}, {**dbt, "event": "Bye"}]
    (tmp_path / "log").write_text("".join(json.dumps(line) + "\n" for line in lines))
    state = read(tmp_path / "log")[1].state
    assert [command.result for command in state.commands] == ["ABORT"]
    assert not any(log.commands for log in state.logs.values())


def test_a_metric_written_as_bytes():
    payload = repr('{"metric": "record_count", "value": 2, "tags": {"table": "größe\'s"}}'.encode())
    assert parse_metric(payload).tags.table == "größe's"
    assert parse_metric(r"b'\xff{'") is None
