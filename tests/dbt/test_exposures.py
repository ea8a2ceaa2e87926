"""dbt's exposures as nodes, and owners."""

import json

import pytest

from meltano_lineage.graph import Graph, find
from meltano_lineage.sources.dbt.owners import owner_names
from tests.support.events import is_definition
from tests.support.receiver import receiving

ORDERS = "model.shop.orders"


@pytest.fixture
def project(dbt):
    project = dbt.with_lineage()
    dbt.others["groups"] = {"group.shop.sales": {"name": "sales", "owner": {"email": "s@x.test"}}}
    sql = "select id, cast(total as int) as total from dw.raw.sold"
    dbt.node("orders", sql, dbt.source("sold"), group="sales", meta={"owner": "Data team"})
    dbt.exposure("weekly", ORDERS, owner={"name": "Finance", "email": "hidden@x.test"})
    dbt.run("run")
    project.cli()
    return project


def test_any_column_reaches_an_exposure_but_not_as_a_value(project):
    for options in ([], ["--values-only"]):
        walk = json.loads(project.cli("down", "sold.id", "--format", "json", *options).stdout)
        assert [edge["kind"] for edge in walk["edges"]] == ["copied", "depends"]
        last = walk["nodes"][-1]
        assert (last["id"], last["type"]) == ("dbt://shop/exposure.weekly", "EXPOSURE")
        assert last["masked"] is None
    assert "exposure.weekly  depends: on the whole table" in project.cli("down", "sold.id").stdout
    assert "dw.raw.sold" in project.cli("up", "weekly").stdout


@pytest.mark.parametrize("columns", ["id", "id, cast(total as text) as total"])
def test_diff_lists_it_among_what_a_change_touches(dbt, project, columns):
    dbt.sql[ORDERS] = f"select {columns} from dw.raw.sold"
    dbt.run("run")
    assert "touches exposure.weekly" in project.cli("diff", status=1).stdout


def test_it_leaves_the_graph_with_the_manifest_and_breaks_nothing(dbt, project):
    dbt.run("run", {})
    assert "weekly" in project.cli("list").stdout
    dbt.others["exposures"].clear()
    dbt.run("run")
    assert "weekly" not in project.cli("list").stdout
    assert project.left_behind() == set()
    project.cli("diff", status=0)


def test_it_depends_on_the_tables_behind_metrics_and_ephemeral_models(dbt, project):
    dbt.others["metrics"] = {"metric.m": {"depends_on": {"nodes": ["semantic_model.s"]}}}
    dbt.others["semantic_models"] = {"semantic_model.s": {"depends_on": {"nodes": [ORDERS]}}}
    inlined = dbt.node("e", "", dbt.source("rates"), config={"materialized": "ephemeral"})
    dbt.exposure("weekly", "metric.m", inlined)
    dbt.run("run", {ORDERS: "success"})
    walk = json.loads(project.cli("up", "weekly", "--depth", "1", "--format", "json").stdout)
    assert [node["name"] for node in walk["nodes"][1:]] == ["dw.main.orders", "dw.raw.rates"]


@pytest.mark.parametrize(
    ("settings", "shown"), [({}, True), ({"superset": {"url": "http://superset.test"}}, False)]
)
def test_one_written_from_superset_does_not_double_its_dashboard(dbt, settings, shown):
    dbt.with_lineage(**settings)
    dbt.exposure("sales", dbt.node("a", "select 1"), config={"meta": {"superset_dashboard": "u"}})
    dbt.run("run")
    [evidence] = dbt.capture()
    assert ("exposure.shop.sales" in evidence.setup.nodes) is shown


def test_the_rest_is_delivered_after_an_outage_between_two_exposures(dbt, project):
    dbt.exposure("daily", ORDERS)
    dbt.exposure("weekly", ORDERS, description="Now described")
    dbt.run("run")
    events = project.events()
    with receiving() as server:
        server.answer = lambda event: 503 if "daily" in str(server.accepted) else 201
        project.cli("--publish", "--url", server.url, status=1)
        server.answer = lambda event: 201
        project.cli("--publish", "--url", server.url)
    assert sorted(map(str, server.accepted)) == sorted(map(str, events))


def test_it_is_sent_only_when_it_changes_or_goes(dbt, project):
    def sent(statuses=None):
        dbt.run("run", statuses)
        server.accepted.clear()
        project.cli("--publish", "--url", server.url)
        return [len(event["inputs"]) for event in server.accepted if is_definition(event)]

    with receiving() as server:
        assert sent() == [1]
        assert sent({}) == []
        assert sent() == []
        assert len({e["run"]["runId"] for e in project.events() if is_definition(e)}) == 1
        dbt.exposure("weekly", ORDERS, dbt.source("rates"))
        assert sent() == [2]
        dbt.others["exposures"].clear()
        assert sent() == [0]
        assert sent() == []


def test_owners_are_in_the_events_by_name(project):
    project.cli("-o", "events.json")
    graph = Graph.load(str(file := project.root / "events.json"))
    assert graph.info(find(graph, "weekly").dataset).owners == ["Finance"]
    assert graph.info(find(graph, "orders").dataset).owners == ["Data team", "s@x.test"]
    assert "hidden@" not in file.read_text()


@pytest.mark.parametrize(
    ("owner", "names"),
    [
        ("Finance <f@x.test>", ["Finance"]),
        (["a", {"name": None, "email": ["b@x.test"]}, "a"], ["a", "b@x.test"]),
        (7, []),
    ],
)
def test_the_spellings_of_an_owner(owner, names):
    assert owner_names(owner) == names
