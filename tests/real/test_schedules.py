"""`lineage:publish` as a step that real Meltano runs."""

import json
import uuid

import pytest

from tests.support.environment import CHECKOUT
from tests.support.events import pipelines
from tests.support.meltano import MeltanoProject, connector, lineage_utility, read_yaml
from tests.support.receiver import receiving

pytestmark = pytest.mark.meltano

LOAD = ("tap-jsonl", "target-sink")
PUBLISH = "lineage:publish"


@pytest.fixture
def server():
    with receiving() as receiver:
        yield receiver


@pytest.fixture
def project(tmp_path, server):
    """The demo's extractor, and a loader that drops its input and exits with `LOADER_STATUS`."""
    demo_tap = read_yaml(CHECKOUT / "meltano.yml")["plugins"]["extractors"][0]
    orders = CHECKOUT / "examples" / "data" / "orders.jsonl"
    tap = connector("tap-jsonl", *demo_tap["pip_url"].split())
    tap["config"] = {"path": str(orders), "stream_name": "orders", "primary_keys": ["id"]}
    sink = tmp_path / "target-sink"
    sink.write_text('#!/bin/sh\ncat >/dev/null\nexit "${LOADER_STATUS:-0}"\n')
    sink.chmod(0o755)
    return MeltanoProject.create(
        tmp_path / "project",
        plugins={
            "extractors": [tap],
            "loaders": [{"name": "target-sink", "namespace": "sink", "executable": str(sink)}],
            "utilities": [lineage_utility(config={"url": server.url})],
        },
        jobs=[{"name": "load", "tasks": [" ".join(LOAD), PUBLISH]}],
        schedules=[{"name": "nightly", "interval": "@daily", "job": "load"}],
    )


def said(project):
    """Each line that the step has put in Meltano's log."""
    [log] = project.root.glob("logs/*.jsonl")
    lines = map(json.loads, log.read_bytes().splitlines())
    return [line["event"] for line in lines if line.get("name") == "lineage"]


def results(server):
    return [end["eventType"] for end, _ in pipelines(server.accepted)]


def parents(server):
    facets = (end["run"]["facets"].get("parent") for end, _ in pipelines(server.accepted))
    return [parent and parent["run"]["runId"] for parent in facets]


def under(parent):
    return {"OPENLINEAGE_PARENT_ID": f"airflow/nightly.load/{parent}"}


def test_the_next_step_publishes_a_failed_block_which_keeps_out_of_its_parent(project, server):
    failed = project.meltano("run", *LOAD, PUBLISH, env={"LOADER_STATUS": "1"}, check=False)
    assert (failed.returncode, server.requests) == (1, [])

    parent = str(uuid.uuid4())
    project.meltano("run", *LOAD, PUBLISH, env=under(parent))

    assert results(server) == ["FAIL", "COMPLETE"]
    assert parents(server) == [None, parent]
    assert said(project) == [f"Published 8 events to {server.url}/api/v1/lineage."]


def test_an_outage_spares_the_job_and_a_wrong_key_fails_it(project, server):
    server.answer = lambda event: 503
    project.meltano("run", "load")

    server.answer = lambda event: 401
    assert project.meltano("run", PUBLISH, check=False).returncode == 1

    server.answer = lambda event: 201
    parent = str(uuid.uuid4())
    project.meltano("schedule", "run", "nightly", env=under(parent))

    outage, wrong_key, caught_up = said(project)
    assert "503" in outage
    assert "401" in wrong_key
    assert caught_up.startswith("Published 8 events")
    assert results(server) == ["COMPLETE", "COMPLETE"]
    assert parents(server) == [None, parent]


def test_follow_under_meltano_takes_an_edit_over_what_meltano_exported(project, server):
    project.meltano("run", *LOAD)
    (project.root / ".env").write_text("LINEAGE_API_KEY=first")
    with receiving() as other:

        def edit(_event):
            if len(server.requests) == 1:
                config = project.read()
                config["plugins"]["utilities"][0]["config"] = {"url": other.url, "namespace": "new"}
                (project.root / ".env").write_text("LINEAGE_API_KEY=second")
                project.write(config)
            return 201

        server.answer = edit
        other.answer = lambda event: 401  # which ends it
        project.meltano("invoke", "lineage", "--publish", "--follow", check=False)

    [request] = other.requests
    assert server.requests[0].headers["Authorization"] == "Bearer first"
    assert request.headers["Authorization"] == "Bearer second"
    assert request.event["job"]["namespace"] == "new"
