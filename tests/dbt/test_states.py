"""The states of dbt's tables, through commands that fail and others that pass them by."""

import json
import os
from datetime import datetime, timedelta, timezone

import pytest

from meltano_lineage.cli.scope import Scope
from meltano_lineage.graph import Graph, failures
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.sources.dbt import assertions

STAGED, MART, OTHER = (f"model.shop.{name}" for name in ("staged", "mart", "other"))
UNIQUE, FILLED = "test.shop.is_unique", "test.shop.is_filled"
TESTED = {"dw.main.staged": "failed", "dw.main.mart": "stale"}


@pytest.fixture
def project(dbt):
    project, orders = dbt.with_lineage(), dbt.source("orders")
    dbt.node("staged", "select id from dw.raw.orders", orders)
    dbt.node("mart", "select id from dw.main.staged", STAGED)
    dbt.node("other", "select 1 as id")
    dbt.exposure("sales", MART, owner={"name": "Finance"})
    for name in ("is_unique", "is_filled"):
        dbt.node(name, "", STAGED, kind="test", attached_node=STAGED)
    dbt.run("build", dict.fromkeys(dbt.nodes, "success") | {UNIQUE: "pass", FILLED: "pass"})
    assert project.troubled() == {}
    return project


def test_a_failed_model_is_the_one_cause_of_those_that_are_skipped(dbt, project):
    dbt.run("run", {STAGED: "error", MART: "skipped", OTHER: "success"})
    assert project.troubled() == {"dw.main.staged": "failed", "dw.main.mart": "failed"}
    entry, _ = project.cli("status", status=1).stdout.split("\n\n")
    assert "(exposure)  owner: Finance" in entry
    assert "failed  dw.main.mart" in project.cli("status", "*sales", status=1).stdout


def test_only_building_a_model_clears_it_whatever_the_command(dbt, project):
    dbt.run("build", {STAGED: "error", MART: "skipped"})
    project.cli()
    for verb, statuses in (("test", {UNIQUE: "pass"}), ("build", {OTHER: "success"})):
        dbt.run(verb, statuses)
        assert set(project.troubled()) == {"dw.main.staged", "dw.main.mart"}
    dbt.run("run", {STAGED: "success"})
    assert project.troubled() == {"dw.main.mart": "failed"}
    dbt.run("run", {MART: "success"})
    assert len(project.cli("status").stdout.splitlines()) == 1


def test_a_parse_error_fails_what_the_command_builds(dbt, project):
    dbt.run("build", parses=False)
    assert set(project.troubled().values()) == {"failed"}
    dbt.run("run")
    assert len(project.cli("status").stdout.splitlines()) == 1


def test_a_command_that_never_ended_is_unfinished_until_one_does_its_work(dbt, project):
    dbt.launch()
    dbt.say("Extension executing `dbt run`...")
    dbt.say("00:00:00  Running with dbt=1.11.17")
    dbt.launch()
    dbt.run("test", {UNIQUE: "pass"})
    project.cli("-o", "exported.json")
    for options in ((), ("--load", "exported.json"), ("dw.main.mart",)):
        first, last = project.cli("status", *options).stdout.splitlines()
        assert first.startswith("dev.dbt is unfinished: it is still running or may be dead")
        assert "ok, but 1 run unfinished." in last
    [run] = json.loads(project.cli("status", "--format", "json").stdout)["unfinished"]
    assert (run["job"], run["heartbeatStopped"]) == ("dev.dbt", None)
    assert "1 run unfinished" in project.cli("--format", "table").stdout
    with Scope(dbt.root).view("skip") as view:
        graph = Graph.from_events(view.history.current_events(view.selection, recent=1))
    assert [each.id for each in failures(graph).unfinished] == [run["run"]]
    dbt.run("build")
    assert len(project.cli("status").stdout.splitlines()) == 1


def test_the_summary_has_a_failed_command_until_it_is_made_good(dbt, project):
    dbt.run("run", {STAGED: "error", MART: "skipped"})
    project.cli()
    dbt.run("test", {UNIQUE: "pass"})
    assert "dev.dbt.run  FAIL" in project.cli("--format", "table").stdout
    dbt.run("build")
    assert "FAIL" not in project.cli("--format", "table").stdout


def test_a_passing_test_does_not_clear_a_failed_command_of_unknown_tables(dbt, project):
    dbt.run("seed", parses=False)
    dbt.run("test", {UNIQUE: "pass"})
    assert "ok, but 1 job failed" in project.cli("status", status=1).stdout
    assert "dev.dbt.seed  FAIL" in project.cli("--format", "table").stdout
    dbt.run("build")
    project.cli("status")


def test_a_command_killed_under_the_recorder_fails_its_tables_in_the_end(dbt, project):
    with dbt.recorded("run", under="run") as running:
        running.clear()
    assert "dev.dbt is unfinished" in project.cli("status").stdout
    dbt.now += timedelta(days=2)
    dbt.launch()
    dbt.run("test", {UNIQUE: "pass"})
    assert set(project.troubled().values()) == {"failed"}
    dbt.run("run")
    assert len(project.cli("status").stdout.splitlines()) == 1


def test_a_failed_command_that_builds_nothing_is_no_lasting_alarm(dbt, project):
    dbt.run("debug", parses=False)
    project.cli("status", status=1)
    dbt.run("run")
    project.cli("status")


def test_a_failed_test_marks_its_table_until_it_passes(dbt, project):
    for verb, statuses in (("test", {UNIQUE: "fail"}), ("run", None), ("test", {FILLED: "pass"})):
        dbt.run(verb, statuses)
        assert project.troubled() == TESTED
    assert "The test `is_unique` failed." in project.cli("status", status=1).stdout
    for statuses in ({UNIQUE: "pass"}, {FILLED: "pass"}, {UNIQUE: "warn"}):
        dbt.run("test", statuses)
        assert project.troubled() == {}


@pytest.mark.parametrize("job", ["dw.main.shop.staged.build.test", "dw.main.staged.test"])
def test_a_test_is_made_good_under_another_job_name(dbt, project, monkeypatch, job):
    """The second name is that of a run in store format 1."""
    dbt.run("build", {STAGED: "success", UNIQUE: "fail"})
    if "shop" not in job:
        monkeypatch.setattr(assertions, "job_of_tests", lambda *_: None)
    with History(Project(dbt.root)) as history:
        history.refresh()
    assert project.troubled() == TESTED
    assert job in project.cli("status", status=1).stdout
    dbt.run("test", {UNIQUE: "pass"})
    assert project.events()[-3]["job"]["name"] == "dw.main.shop.staged.test"
    assert len(project.cli("status").stdout.splitlines()) == 1
    assert "FAIL" not in project.cli("--format", "table").stdout


def test_a_failed_test_that_is_deleted(dbt, project):
    dbt.run("test", {UNIQUE: "fail"})
    assert project.troubled() == TESTED
    del dbt.nodes[UNIQUE]
    dbt.run("run")
    assert project.troubled() == {}


@pytest.mark.parametrize("name", ["other", "new"])
def test_a_failed_model_that_is_deleted(dbt, project, name):
    model = dbt.node(name, "select 1 as id")
    child = dbt.node("child", f"select id from dw.main.{name}", model)
    dbt.run("build", {model: "error", child: "skipped"})
    assert set(project.troubled()) == {f"dw.main.{name}", "dw.main.child"}
    del dbt.nodes[model], dbt.nodes[child]
    dbt.run("build")
    assert len(project.cli("status").stdout.splitlines()) == 1


def test_a_scheduled_commands_tables_are_late_until_it_starts(dbt, project):
    jobs = [{"name": "models", "tasks": ["dbt:build"]}]
    config = json.loads((dbt.root / "meltano.yml").read_text()) | {"jobs": jobs}
    schedules = [{"name": "nightly", "interval": "@daily", "job": "models"}]
    dbt.write("meltano.yml", config | {"schedules": schedules})
    os.utime(dbt.root / "meltano.yml", (dbt.now.timestamp(),) * 2)
    text = project.cli("status", status=1).stdout
    assert (text.count("`nightly` was due"), text.count("late  dw.main.")) == (1, 3)
    dbt.now = datetime.now(timezone.utc) - timedelta(hours=5)
    dbt.launch()
    dbt.say("Extension executing `dbt build`...")
    assert "late  " not in project.cli("status", status=None).stdout


def test_a_models_usual_rows_come_from_its_earlier_builds(dbt, project):
    dbt.run("build", {STAGED: "success"})
    found = json.loads(project.cli("status", "--format", "json").stdout)["datasets"]
    usual = {each["name"]: each["usualRows"] for each in found}
    assert usual == {"dw.main.staged": 7, "dw.main.mart": None, "dw.main.other": None}
