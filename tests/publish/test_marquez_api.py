"""Marquez's other endpoints, with the faults that a real one will not produce on demand."""

import json
import re
import time
import uuid

import pytest
from openlineage.client.transport.http import HttpConfig

from benchmarks.projects import SyntheticProject
from meltano_lineage.events.hierarchy import RunHierarchy, without_orchestrator
from meltano_lineage.events.parents import Parent, RunReference
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.publish import publish
from meltano_lineage.publish.http import HttpDestination
from tests.support.publishing import as_empty_marquez
from tests.support.receiver import receiving
from tests.support.recordings import Recording

TAG = "/api/v1/namespaces/postgres%3A%2F%2F127.0.0.1%3A5432/datasets/warehouse.raw.orders/tags/PII"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    project = Recording(SyntheticProject.create(tmp_path / "shop", {"orders": ["id", ".."]}).root)
    project.configure(labels=[{"dataset": "warehouse.*", "labels": {"pii": True}}])
    return project


@pytest.fixture
def server():
    """Lists tags as Marquez does, and answers a change of tags with `tagging()`."""
    with receiving() as server:
        server.changes, server.tagging = [], lambda: 200

        def api(method, path):
            if method == "GET":
                return as_empty_marquez(method, path)
            server.changes.append((method, path))
            return server.tagging(), "", {}

        server.api = api
        yield server


@pytest.mark.parametrize("answer", [(404, ""), (401, ""), (503, ""), (200, "<html>"), (200, "{}")])
def test_another_server_is_asked_once_and_gets_the_events_unchanged(project, server, answer):
    asked = []
    server.api = lambda *request: asked.append(request) or (*answer, {})

    project.cli("--publish", "--url", server.url)

    assert asked == [("GET", "/api/v1/tags")]
    assert server.accepted == project.events()


@pytest.mark.parametrize(("status", "tries"), [(503, 2), (403, 2), (500, 1), (200, 1)])
def test_a_tag_fails_no_publish_and_is_tried_again_after_an_outage(project, server, status, tries):
    server.tagging = lambda: status
    project.cli("--publish", "--url", server.url)
    server.tagging = lambda: 200

    project.cli("--publish", "--url", server.url)
    project.cli("--publish", "--url", server.url)

    assert server.changes == [("POST", TAG)] * tries


def test_a_name_of_dots_is_never_put_into_a_path(project, server):
    project.configure(labels=[{"dataset": "*", "column": "..", "labels": {"pii": True}}])

    project.cli("--publish", "--url", server.url)

    assert (len(server.accepted), server.changes) == (4, [])


def test_a_tag_that_hangs_keeps_to_the_deadline(project, server):
    server.tagging = lambda: time.sleep(2) or 200
    destination = HttpDestination(HttpConfig(url=server.url))
    with History(Project(project.root)) as history:
        history.refresh()
        deadline = time.monotonic() + 1.2

        receipt = publish(history, destination, history.select(), deadline=deadline)

        assert time.monotonic() < deadline + 0.5
    destination.close()
    assert (receipt.events, receipt.error, server.changes) == (4, None, [("POST", TAG)])


def test_a_dbt_node_keeps_its_name_without_the_orchestrator():
    task = RunReference("airflow", "warehouse", str(uuid.UUID(int=1)))
    hierarchy = RunHierarchy(str(uuid.UUID(int=2)), "meltano", "dev.dbt", Parent(task, task))
    event = {"run": {"facets": hierarchy.child_facets}, "job": {"name": "warehouse.marts.orders"}}

    plain = without_orchestrator(event)

    assert plain["job"] == event["job"]
    assert plain["run"]["facets"]["parent"]["job"]["name"] == "dev.dbt"


@pytest.mark.parametrize("status", [500, 503])
@pytest.mark.parametrize("failing", ["orders", "versions"])
def test_no_type_is_sent_while_marquez_does_not_tell_its_own(project, server, failing, status):
    known = {"fields": [{"name": "id", "type": "UUID"}]}
    answers = {"tags": {"tags": []}, "orders": {"fields": []}, "versions": {"versions": [known]}}
    faults = {failing: status}

    def api(method, path):
        last = re.split("[./]", path)[-1]
        return faults.get(last, 200), json.dumps(answers.get(last, {})), {}

    server.api = api
    project.cli("--publish", "--url", server.url, status=1)
    faults.clear()
    project.cli("--publish", "--url", server.url)

    facets = [each["facets"] for event in server.accepted for each in event.get("outputs", ())]
    fields = [field for each in facets for field in each["schema"]["fields"]]
    assert {field["type"] for field in fields if field["name"] == "id"} == {"UUID"}
