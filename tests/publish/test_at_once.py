"""Marquez gets independent events at once, and no costly facet twice."""

import threading
import time
from collections import Counter

import pytest

from benchmarks.projects import SyntheticProject, tables
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.publish import open_destinations
from meltano_lineage.publish import publish as deliver
from meltano_lineage.publish.backlog import Outgoing
from meltano_lineage.publish.destination import NoAnswerError
from meltano_lineage.publish.independence import Unsent
from meltano_lineage.publish.marquez.repeats import without_repeats
from tests.support.publishing import as_empty_marquez, eventually, key, keys, publish, start
from tests.support.recordings import Recording


@pytest.fixture
def shop(tmp_path, monkeypatch, server):
    """Two runs of eight streams."""
    monkeypatch.setenv("HOME", str(tmp_path))
    server.api = as_empty_marquez
    return Recording(SyntheticProject.create(tmp_path / "shop", tables(8, 2), runs=2).root)


def is_streams_end(event):
    return event["eventType"] != "START" and event["outputs"]


def is_whole(event):
    [source], [loaded] = event["inputs"], event["outputs"]
    return "schema" in source["facets"] and "columnLineage" in loaded["facets"]


def test_four_streams_go_at_once_and_each_job_stays_in_order(shop, server):
    together = threading.Barrier(4, timeout=20)

    def answer(event):
        if is_streams_end(event):
            together.wait()
        return 201

    server.answer = answer

    publish(shop, server)

    events, arrived = shop.events(), list(map(key, server.accepted))
    assert sorted(arrived) == keys(events)
    for job in {event["job"]["name"] for event in events}:
        own = [key(event) for event in events if event["job"]["name"] == job]
        assert [each for each in arrived if each in own] == own
    for position, event in enumerate(events):
        assert event["outputs"] or arrived[position] == key(event)


def test_an_event_waits_for_earlier_ones_with_its_dataset():
    def model(name, *reads):
        inputs = [{"namespace": "db", "name": each} for each in reads]
        event = {"eventType": "START", "run": {"runId": name}, "inputs": inputs}
        own = {"namespace": "db", "name": name}
        return Outgoing.of("dbt", event | {"job": own, "outputs": [own]}, is_alone=False)

    a, b, c, d = model("a"), model("b", "a"), model("c", "b"), model("d")
    unsent = Unsent([a, b, c, d])

    taken = [unsent.take(busy) for busy in ([], [a], [a, d], [d], [d, b], [d])]

    assert taken == [a, d, None, b, None, c]


def test_an_end_is_whole_unless_its_start_has_just_been_accepted(shop, server):
    unlucky = key(next(filter(is_streams_end, shop.events())))
    server.answer = lambda event: 503 if key(event) == unlucky else 201
    publish(shop, server, status=1)
    server.answer = lambda event: 201

    publish(shop, server)

    assert keys(server.accepted) == keys(shop.events())
    ends = {key(event): is_whole(event) for event in server.accepted if is_streams_end(event)}
    assert ends[unlucky]
    assert not any(list(ends.values())[8:])
    assert all(is_whole(e) for e in server.accepted if e["outputs"] and not is_streams_end(e))


def test_an_end_with_other_columns_than_its_start_stays_whole(shop):
    _, begun, ended, *_ = shop.events()
    ended["inputs"][0]["facets"]["schema"]["fields"].pop()

    assert without_repeats(ended, begun) == ended


def test_a_kill_repeats_only_the_events_in_flight(shop, server):
    released = threading.Event()
    server.answer = lambda event: 201 if not is_streams_end(event) or released.wait(20) else 503
    with start(shop, server) as process:
        eventually(lambda: sum(bool(is_streams_end(r.event)) for r in server.requests) == 4)
        process.kill()
    released.set()

    publish(shop, server)

    counts = Counter(map(key, server.accepted))
    assert sorted(counts) == keys(shop.events())
    assert Counter(counts.values()) == {1: len(counts) - 4, 2: 4}


def test_answers_that_hang_keep_to_the_deadline(shop, server):
    released = threading.Event()
    server.answer = lambda event: 201 if not is_streams_end(event) or released.wait(20) else 503
    with History(Project(shop.root)) as history:
        history.refresh()
        with open_destinations(history.settings, {}, shop.root, server.url) as [destination]:
            deadline = time.monotonic() + 2
            receipt = deliver(history, destination, history.select(), deadline=deadline)
            late = time.monotonic() - deadline
    released.set()

    assert late < 1
    assert isinstance(receipt.error, NoAnswerError)
    assert (receipt.events, receipt.runs_pending) == (5, 2)
