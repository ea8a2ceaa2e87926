"""Nodes that leave a dbt project, and gaps that hide what dbt read."""

import json

import pytest

from meltano_lineage.graph import Graph
from meltano_lineage.history import History
from meltano_lineage.project import Project


@pytest.fixture
def project(dbt):
    """Two models were built, and each of `old`'s later builds and tests failed."""
    project, orders = dbt.with_lineage(), dbt.source("orders")
    dbt.node("kept", "select id from dw.raw.orders", orders)
    old = dbt.node("old", "select * from dw.raw.orders", orders)
    test = dbt.node("unique_old", "", old, kind="test", attached_node=old)
    for verb, statuses in (("run", None), ("test", {test: "fail"}), ("build", {old: "error"})):
        dbt.run(verb, statuses)
        project.cli()
    del dbt.nodes[old], dbt.nodes[test]
    return project


def jobs_now(project):
    with History(Project(project.root)) as history:
        graph = Graph.from_events(history.current_events(recent=20))
    return {run.job for run in graph.runs if not run.is_job_gone}


@pytest.mark.parametrize("status", ["success", "error"])
def test_a_model_leaves_the_graph_the_failures_and_the_gaps(dbt, project, status):
    assert "models/old.sql" in project.cli("check", status=1).stdout
    dbt.run("build", {"model.shop.kept": status})

    assert project.left_behind() == {"dw.main.old"}
    assert "old" not in project.cli("down", "raw.orders").stdout
    assert not any("old" in job for job in jobs_now(project))
    assert "old.sql" not in project.cli("check", status=0).stdout


def test_diff_and_forget(dbt, project):
    dbt.run("run")
    assert "dw.main.old: removed" in project.cli("diff", status=1).stdout
    dbt.run("test", {})
    project.cli("forget", "main.old")
    project.cli("-o", "events.json")
    assert (
        "old"
        not in project.cli("list").stdout + project.cli("list", "--load", "events.json").stdout
    )


def test_a_table_that_another_model_takes_over_is_not_left_behind(dbt, project):
    dbt.node("new", "select 1 as n", alias="old")
    dbt.run("run")
    assert project.left_behind() == set()


def test_another_alias_leaves_the_table_behind(dbt, project):
    dbt.nodes["model.shop.kept"]["alias"] = "renamed"
    dbt.run("run")
    assert project.left_behind() == {"dw.main.old", "dw.main.kept"}


def test_a_command_that_left_no_manifest_proves_nothing_and_its_gap_is_shown(dbt, project):
    dbt.run("run", parses=False)
    assert project.left_behind() == set()

    dbt.run("run")
    (dbt.target / "manifest.json").unlink()
    assert "gap: dbt left no manifest.json" in project.cli("down", "main.kept.id").stdout


def test_up_shows_the_gap_that_hides_a_columns_sources(dbt, project):
    dbt.node("scored", "", language="python")
    dbt.node("top", "select score from dw.main.scored", "model.shop.scored")
    dbt.run("run")

    for start in ("scored.score", "top.score"):
        assert "gap: scored is a Python model" in project.cli("up", start).stdout
    [node] = json.loads(project.cli("up", "scored.score", "--format", "json").stdout)["nodes"]
    assert "Python model" in node["gaps"][0]["reason"]
    assert "nothing upstream" in project.cli("up", "raw.orders.id").stdout
