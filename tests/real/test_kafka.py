"""Publishing to a real Kafka broker, named in openlineage.yml."""

import json
import uuid
from collections import defaultdict

import pytest

from tests.support.kafka import running_kafka
from tests.support.recordings import Recording

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with running_kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def topic(broker):
    name = f"lineage-{uuid.uuid4().hex[:8]}"
    broker.create_topic(name)
    return name


@pytest.fixture
def project(tmp_path, broker, topic):
    """Runs of more than one pipeline."""
    project = Recording.copy("v4-concurrent-different", tmp_path)
    transport = {"type": "kafka", "topic": topic, "config": {"bootstrap.servers": broker.address}}
    (project.root / "openlineage.yml").write_text(json.dumps({"transport": transport}))
    return project


def pipeline_of(event):
    return event["run"]["facets"].get("parent", event)["job"]["name"]


def assert_holds(messages, events):
    """Each pipeline's events are under one key of their own, once each and in order."""
    by_key, by_pipeline = defaultdict(list), defaultdict(list)
    for message in messages:
        by_key[message.key()].append(json.loads(message.value()))
    for event in events:
        by_pipeline[pipeline_of(event)].append(event)

    assert len(by_key) == len(by_pipeline) > 1
    assert {pipeline_of(sent[0]): sent for sent in by_key.values()} == by_pipeline


def test_events_arrive_once_and_in_order(project, broker, topic):
    project.cli("--publish")
    again = project.cli("--publish")

    assert "Nothing new" in again.stderr
    assert_holds(broker.messages(topic), project.events())


def test_what_a_stopped_broker_missed_arrives_once_it_is_back(project, broker, topic):
    broker.stop()
    try:
        outage = project.cli("--publish", status=1)
    finally:
        broker.start()

    assert "Published 0 events" in outage.stderr
    assert broker.messages(topic) == []

    project.cli("--publish")

    assert_holds(broker.messages(topic), project.events())
