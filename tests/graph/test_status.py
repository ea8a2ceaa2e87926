"""States after failures: of pipelines from a made-up log, and of other producers' events."""

import json
import time

import pytest

from meltano_lineage.cli import runs, summary
from meltano_lineage.cli.scope import Scope
from meltano_lineage.graph import Graph, failures, status
from tests.support.graphs import dataset, event, save
from tests.support.loads import POSTGRES, Loads
from tests.support.recordings import Recording

PIPELINE = "dev.tap-postgres-to-target-postgres"
BOTH = {"dw.raw.customers": "failed", "dw.raw.orders": "failed"}


@pytest.fixture
def loads(tmp_path):
    project = Loads.create(tmp_path)
    project.run()
    return project


def states(*events):
    found = status(Graph.from_events(events))
    return {name.name: each.state for name, each in found.items() if each.state != "ok"}


def test_all_is_well_in_one_line(loads):
    [line] = loads.cli("status").stdout.splitlines()
    assert line.startswith("2 datasets ok. The latest load ended 20")


def test_nothing_is_ok_without_evidence(tmp_path):
    assert "no state is known" in Loads.create(tmp_path).cli("status", status=1).stdout
    definition = {k: v for k, v in event("view", ["a"], ["b"]).items() if k != "run"}
    file = save(tmp_path / "events.json", [definition])
    assert "ok" not in Recording(tmp_path).cli("status", "--load", file, status=1).stdout


@pytest.mark.parametrize("reached", [{}, {"customers": ["id"]}])
def test_a_failed_pipeline_is_one_cause_for_all_that_it_last_loaded(loads, reached):
    loads.run(tables=reached, success=False)
    assert loads.troubled() == BOTH
    assert loads.cli("status", status=1).stdout.count(PIPELINE) == 1
    first, second = json.loads(loads.cli("status", "--format", "json", status=1).stdout)["datasets"]
    assert first["causes"] == second["causes"]
    assert (first["causes"][0]["job"], bool(first["lastLoaded"])) == (PIPELINE, True)
    loads.run()
    assert loads.troubled() == {}


def test_a_run_that_names_no_loader_fails_the_pipelines_of_its_extractor(loads):
    loads.run(tap="tap-other", settings=POSTGRES | {"default_target_schema": "other"})
    loads.run(tables={}, success=False)
    events = loads.events()
    for each in events[-2:]:
        each["job"]["name"] = "dev.tap-postgres-to-unknown"
        each["run"]["facets"]["meltano_pipeline"]["loader"] = None
    assert states(*events) == BOTH
    loads.run()
    again = Graph.from_events(events + loads.events()[len(events) :])
    assert failures(again).jobs == {}


@pytest.mark.parametrize("reached", [{"tables": {}}, {}])
def test_a_narrowed_run_clears_only_its_own_streams(loads, reached):
    loads.run(success=False, **reached)
    for _ in range(3):
        loads.run(filtered=["orders"])
    assert loads.troubled() == {"dw.raw.orders": "failed"}
    loads.run(filtered=["customers"])
    assert loads.troubled() == {}


@pytest.mark.parametrize("silent", [[], ["customers"]])
def test_a_narrowed_run_that_fails_marks_only_its_own_streams(loads, silent):
    loads.run(filtered=["orders"], silent=silent, success=False)
    assert loads.troubled() == {"dw.raw.customers": "failed"}
    assert loads.cli("status", status=1).stdout.startswith(f"{PIPELINE}: ")
    loads.run(filtered=["customers"], success=False)
    loads.run(filtered=["customers"])
    assert loads.troubled() == {"dw.raw.customers": "failed"}
    loads.run()
    assert loads.troubled() == {}


def test_a_narrowed_failure_does_not_hide_an_earlier_one(loads):
    loads.run(success=False, silent=["customers", "orders"])
    loads.run(filtered=["orders"], success=False)
    assert loads.troubled() == BOTH


def test_a_failed_job_without_tables_is_in_the_json_and_the_exit_code(loads):
    loads.run(tap="tap-new", tables={}, success=False)
    found = json.loads(loads.cli("status", "--format", "json", status=1).stdout)
    assert {each["state"] for each in found["datasets"]} == {"ok"}
    assert [each["job"] for each in found["failedJobs"]] == ["dev.tap-new-to-target-postgres"]
    assert "2 datasets ok, but 1 job failed." in loads.cli("status", status=1).stdout
    loads.cli("status", "dw.raw.orders")
    loads.run(tap="tap-new")
    loads.cli("status")


def test_a_tap_that_never_worked_is_no_alarm_once_it_is_removed(loads):
    loads.run(tap="tap-new", tables={}, success=False)
    config = json.loads((file := loads.root / "meltano.yml").read_text())
    config["plugins"]["loaders"] = [{"name": "target-postgres", "namespace": "dw"}]
    for taps, code in ((["tap-postgres", "tap-new"], 1), (["tap-postgres"], 0)):
        config["plugins"]["extractors"] = [{"name": tap, "namespace": tap} for tap in taps]
        file.write_text(json.dumps(config))
        loads.cli("status", status=code)


@pytest.mark.parametrize("fault", [None, lambda _: time.sleep(30), lambda _: 1 / 0])
def test_states_neither_hold_up_nor_fail_the_steps_line(loads, fault, monkeypatch, capsys):
    loads.run(success=False)
    loads.configure(step_seconds=5)
    monkeypatch.setattr(runs, "meltano_run", lambda: True)
    if fault:
        monkeypatch.setattr(summary, "_status", fault)
    with Scope(loads.root).view("skip") as view:
        now = time.monotonic()
        runs._show(view, None, began=now - 4.4 if fault else now)
    [line] = capsys.readouterr().err.splitlines()
    assert ("States were not worked out" if fault else "Of 2 datasets, 2 failed") in line
    assert time.monotonic() - now < 5


def test_a_stream_that_the_tap_no_longer_has_does_not_fail_for_ever(loads):
    for success in (True, False, True):
        loads.run(tables={"customers": ["id"]}, success=success)
    assert loads.troubled() == {}


def test_a_first_load_that_fails(tmp_path):
    loads = Loads.create(tmp_path)
    loads.run(success=False)
    assert loads.troubled() == BOTH
    assert "no complete load on record" in loads.cli("status", status=1).stdout
    loads.run(deselected=["orders"])
    assert loads.troubled() == {}


def test_a_load_from_another_source_does_not_clear_a_failure(loads):
    loads.run(success=False)
    loads.run(tap="tap-us", database="us")
    assert loads.troubled() == BOTH
    loads.run(tap="tap-renamed")
    assert loads.troubled() == {}


def test_environments_and_projects_have_their_own_jobs(loads):
    good = loads.events()
    loads.run(tables={}, success=False)
    failed = loads.events()[len(good) :]
    elsewhere = json.dumps(failed).replace('"dev', '"prod')
    assert states(*good, *json.loads(elsewhere)) == {}

    loads.run()
    us = loads.events()[len(good) + len(failed) :]
    for each in us:
        each["job"]["namespace"] = "us"
    assert list(failures(Graph.from_events(good + failed + us)).jobs) == [("meltano", PIPELINE)]


def test_a_table_is_abandoned_only_while_something_reads_it(loads):
    loads.run(deselected=["orders"])
    assert loads.troubled() == {}
    orders = dataset("dw.raw.orders", namespace="postgres://db:5432")
    found = states(*loads.events(), event("sum", [orders], ["revenue"]))
    assert found == {"dw.raw.orders": "abandoned", "revenue": "stale"}


CHAIN = [event("load", ["s"], ["a"]), event("ab", ["a"], ["b"]), event("bc", ["b"], ["c"])]
FAILED = event("load", result="FAIL", day=2)


def test_another_producers_failure_reaches_all_that_is_downstream():
    assert states(*CHAIN, FAILED) == {"a": "failed", "b": "stale", "c": "stale"}
    assert states(*CHAIN, FAILED, event("load", ["s"], ["a"], day=3)) == {}
    assert (
        states(*CHAIN, FAILED, event("load", ["s"], ["a"], result="START", day=3))["a"] == "failed"
    )


@pytest.mark.parametrize("has_tables", [True, False])
@pytest.mark.parametrize(("count", "failing"), [(20, "dag"), (1, "task0")])
def test_another_producers_parent_and_its_parts_fail_once(count, failing, has_tables):
    dag = event("dag", result="FAIL")
    tasks = [event(f"task{n}", [], [f"t{n}"] * has_tables, result="FAIL") for n in range(count)]
    for task in tasks:
        task["run"]["facets"] = {"parent": {"run": dag["run"], "job": dag["job"]}}
    assert list(failures(Graph.from_events([dag, *tasks])).jobs) == [("other", failing)]
    again = Graph.from_events([dag, *tasks, event("dag", day=2)])
    assert bool(failures(again).jobs) == has_tables


def test_a_cycle_ends():
    cycle = [*CHAIN, event("ca", ["c"], ["a"]), event("bb", ["b"], ["b"])]
    assert states(*cycle, FAILED) == {"a": "failed", "b": "stale", "c": "stale"}


def test_runs_that_overlap_count_in_the_order_of_their_ends():
    slow = [
        event("load", ["s"], ["a"], result=r, day=d, run=9)
        for r, d in (("START", 1), ("COMPLETE", 3))
    ]
    assert states(*slow, FAILED) == {}


def test_narrowing_formats_and_marks(tmp_path):
    board = dataset("Sales <b>")
    board["facets"] = {
        "datasetType": {"datasetType": "DASHBOARD"},
        "ownership": {"owners": [{"name": "@finance"}]},
        "tags": {"tags": [{"key": "tier", "value": "1"}]},
    }
    secret = FAILED | {"run": FAILED["run"] | {"facets": {"errorMessage": {"message": "ssn=123"}}}}
    events = [*CHAIN, event("show", ["c"], [board]), event("other", [], ["x"]), secret]
    load = ("--load", save(tmp_path / "events.json", events))

    def ask(*arguments, status=1):
        return Recording(tmp_path).cli(*arguments, *load, status=status).stdout

    assert ask("status").splitlines() == [
        "load: The run failed.",
        "  failed  a  last good 2027-01-01 00:00 UTC",
        "  stale  Sales <b> (dashboard)  owner: @finance",
        "  stale  b",
        "  stale  c",
        "",
        "Of 5 datasets: 1 failed, 3 stale, 1 ok.",
    ]
    assert ask("status", "x", status=0).startswith("1 dataset ok.")
    assert "stale  c" in ask("status", "a")
    assert "Of 2 datasets: 2 stale." in ask("status", "[bc]")
    assert "Of 1 dataset: 1 stale." in ask("status", "--label", "tier:1")
    assert "<code>Sales &#60;b&#62;" in ask("status", "--format", "markdown")
    assert "  a  columns not known  failed\n" in ask("list", status=0)
    assert "└─ b  stale  [ab]" in ask("down", "a", status=0)
    nodes = json.loads(ask("up", "b", "--format", "json", status=0))["nodes"]
    assert {n["name"]: n["state"] for n in nodes} == {"b": "stale", "a": "failed", "s": None}


def test_two_thousand_datasets_are_quick():
    events = [event(f"job{n}", [f"t{n}", f"t{n // 2}"], [f"t{n + 1}"]) for n in range(2000)]
    graph = Graph.from_events(events + [event(f"job{n}", result="FAIL", day=2) for n in range(50)])
    started = time.process_time()
    assert sum(each.state == "stale" for each in status(graph).values()) == 1950
    assert time.process_time() - started < 2
