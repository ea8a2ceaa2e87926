"""A recorded project, with the recorded Redash on its warehouse."""

import json
import socket

import pytest

from tests.support.environment import LOOPBACK
from tests.support.events import assert_own_facets_fit, assert_valid
from tests.support.receiver import receiving
from tests.support.recordings import Recording
from tests.support.redash import ADMIN, NAMESPACE
from tests.support.repository import Repository

OPEN = ["Scripts", "Payroll", "Any table"]
"""What may read any table."""


@pytest.fixture
def project(redash, tmp_path):
    project = Recording.copy("v4-dbt", tmp_path)
    project.configure(redash={"url": redash.url}, redash_api_key=ADMIN)
    return project


def answer(project, *arguments, **options):
    return json.loads(project.cli(*arguments, "--format", "json", **options).stdout)


def reached(project):
    nodes = answer(project, "down", "public.refunds.order_id")["nodes"]
    return {(n["name"], n["field"]) for n in nodes if n["namespace"].startswith("redash://")}


def test_down_reaches_the_query_and_the_dashboard_even_after_a_partial_read(
    project, redash, outside
):
    expected = {
        ("query.3.refunded_orders", "order_id"),
        ("dashboard.2.refunds_desk", "refunded_orders"),
    }
    events = project.events()
    assert reached(project) == expected
    assert_valid(events, outside)
    assert_own_facets_fit(events)
    for text in (project.stored_bytes(), json.dumps(events).encode()):
        assert b"CANARY" not in text
        assert b"7654321" not in text

    redash.before = lambda path: path == "/dashboards/2" and (502, "")
    during = project.cli()
    assert "Its last reading is kept" in " ".join(during.stderr.split())
    assert [json.loads(line) for line in during.stdout.splitlines()] == events
    assert reached(project) == expected


def test_an_archived_query_leaves_the_graph(project, redash):
    assert "query.9.one_order" in project.cli("list").stdout
    redash.archive("queries", lambda number: number in (9, 12))
    project.events()
    assert "query.9.one_order" not in project.cli("list").stdout


def test_check_and_the_page_have_it(project):
    assert "'Scripts' has no SQL" in " ".join(project.cli("check", status=None).stdout.split())
    project.cli("report", "-o", page := project.root / "page.html")
    assert "CANARY" not in page.read_text()


def test_a_failed_load_makes_its_dashboards_stale(redash, tmp_path):
    project = Recording.copy("v2-failures", tmp_path)
    rule = {"match": "Warehouse", "namespace": NAMESPACE, "database": "logs_missing"}
    project.configure(redash={"url": redash.url, "data_sources": [rule]}, redash_api_key=ADMIN)
    states = {d["name"]: d["state"] for d in answer(project, "status", status=1)["datasets"]}
    assert states["query.3.refunded_orders"] == states["dashboard.2.refunds_desk"] == "stale"
    assert states["query.25.in_the_lake"] == "ok"


def test_publishing_sends_it_once_and_survives_an_outage(project, redash):
    with receiving() as server:
        project.cli("--publish", "--url", server.url)
        names = [event["job"]["name"] for event in server.accepted]
        assert names.count("dev.redash.dashboard.1.sales") == 1
        project.cli("--publish", "--url", server.url)
        redash.before = lambda _: (503, "")
        assert "answered 503" in project.cli("--publish", "--url", server.url).stderr
        assert len(server.accepted) == len(names)


@pytest.mark.slow
def test_a_hung_superset_leaves_time_for_it(project, redash):
    with socket.create_server((LOOPBACK, 0)) as hung, receiving() as server:
        superset = {"url": f"http://{LOOPBACK}:{hung.getsockname()[1]}"}
        servers = {"superset": superset, "redash": {"url": redash.url}}
        keys = {"superset_token": "token", "redash_api_key": ADMIN}
        project.configure(**servers, **keys, timeout=60, step_seconds=8)
        step = project.cli("--publish", "--tolerate-outage", "--url", server.url)
    assert "no time to read Superset." in step.stderr
    assert "dev.redash.dashboard.1.sales" in [event["job"]["name"] for event in server.accepted]


def only(redash, sql):
    redash.archive("queries", lambda number: number != 3)
    redash.archive("dashboards", lambda _: True)
    redash.queries[0]["query"] = sql


@pytest.fixture
def repository(tmp_path):
    return Repository.create(tmp_path)


def read_into(repository, redash, **more):
    rule = {"match": "*", "namespace": "postgres://dwh.internal:5432", "database": "dwh"}
    server = {"url": redash.url, "data_sources": [rule], "exclude": OPEN}
    repository.configure(redash=server, redash_api_key=ADMIN, **more)
    repository.cli("list", status=None)
    repository.snapshot()


def test_a_clone_plans_with_the_snapshot_and_drift_is_no_change(
    repository, redash, tmp_path_factory
):
    read_into(repository, redash)
    assert "CANARY" not in (repository.root / "lineage/environments/dev/redash.json").read_text()
    clone = repository.clone(tmp_path_factory.mktemp("clone"))
    clone.edit(lambda tap: tap["select"].append("!public-orders.total"), "extractors")
    redash.asked.clear()
    touched = clone.plan(status=1)[0]["removed", "raw.orders.total"]
    assert any("sales.revenue_by_customer" in name for name in touched)
    assert redash.asked == []

    only(redash, "select 1 as one")
    repository.cli(status=None)
    assert repository.plan()[0] == {}


@pytest.mark.parametrize(
    ("tables", "is_open"),
    [
        ("raw.towns t join raw.{{ table }} o on true", True),
        ("raw.towns t, raw.cust{{ rest }} o", True),
        ("raw.towns t order by 1, {{ column }}", False),
    ],
)
def test_a_table_that_a_parameter_may_name_is_not_called_safe(repository, redash, tables, is_open):
    only(redash, f"select t.town from {tables}")
    repository.compile({"spending": "select total from dwh.raw.orders"})
    read_into(
        repository,
        redash,
        labels=[{"dataset": "*.public.customers", "column": "town", "labels": {"pii": True}}],
        policies=[{"name": "no-pii", "label": "pii:true", "never_in": ["query.*"]}],
    )
    unused = {node["name"] for node in answer(repository, "unused", "--planned")["nodes"]}
    assert ("dwh.raw.customers" in unused) != is_open
    violations = answer(repository, "audit", "--planned", status=None)["violations"]
    assert {each["kind"] for each in violations} == ({"untraced"} if is_open else set())
