"""Refused events are tried again, named until then, and leave the server's picture right."""

import sqlite3
from contextlib import closing

import pytest

from meltano_lineage.cli.scope import Scope
from meltano_lineage.cli.summary import one_line
from meltano_lineage.store.deliveries import MOST_RETRIES
from tests.support.publishing import key, keys, publish, shown
from tests.support.recordings import Recording


def is_orders(event):
    return event["job"]["name"].endswith("public-orders")


def refuse(server, events, status=422):
    refused = set(map(key, events))
    server.answer = lambda event: (status, "too long", {}) if key(event) in refused else 201


def store(shop):
    return closing(sqlite3.connect(shop.root / ".meltano/lineage/lineage.db", isolation_level=None))


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_a_refused_event_is_set_aside_and_delivered_once_it_can_pass(shop, server, status):
    events = shop.events()
    refuse(server, filter(is_orders, events), status)
    assert "too long" in publish(shop, server, status=1).stderr
    assert keys(server.accepted) == keys(e for e in events if not is_orders(e))
    assert "8 events still set aside" in publish(shop, server).stderr
    refuse(server, [])
    publish(shop, server)
    assert keys(server.accepted) == keys(events)
    assert shown(server.accepted) == shown(events)
    shop.cli("check")


@pytest.mark.usefixtures("each_store")
def test_an_outage_that_follows_a_passing_one_loses_nothing(shop, server):
    server.answer = lambda event: 201 if 3 < len(server.requests) <= 7 else 500
    publish(shop, server, status=1)
    assert "set aside" not in shop.cli("check").stdout
    refuse(server, [])
    publish(shop, server)
    assert keys(server.accepted) == keys(shop.events())


@pytest.mark.parametrize("status", [400, 413, 422, 500])
@pytest.mark.usefixtures("each_store")
def test_when_nothing_passes_nothing_is_set_aside(shop, server, status):
    server.answer = lambda event: status
    assert "4 runs still pending" in publish(shop, server, "--tolerate-outage").stderr
    assert len(server.requests) <= 7
    refuse(server, [])
    publish(shop, server)
    assert server.accepted == shop.events()


@pytest.mark.usefixtures("each_store")
def test_a_run_of_nothing_but_500s_blocks_no_other(shop, server):
    events = shop.events()
    refuse(server, events[:8], 500)
    assert "set 8 aside" in publish(shop, server, "--tolerate-outage").stderr
    assert keys(server.accepted) == keys(events[8:])
    assert shown(server.accepted) == shown(events[8:])


@pytest.mark.usefixtures("each_store")
def test_500s_for_every_stream_of_the_last_run(tmp_path, server):
    shop = Recording.copy("v4-sdk-structured", tmp_path)
    server.answer = lambda event: 500 if event["inputs"] else 201
    assert "Set aside START" in publish(shop, server, status=1).stderr
    assert [event["eventType"] for event in server.accepted] == ["START", "COMPLETE"]


@pytest.mark.parametrize(("late", "repeated"), [(0, [1, -1]), (1, [-1]), (-2, [-1]), (-1, [])])
@pytest.mark.usefixtures("each_store")
def test_a_late_event_is_followed_by_the_ends_that_it_should_precede(shop, server, late, repeated):
    events = shop.events()
    orders = [event for event in events if event["job"] == next(filter(is_orders, events))["job"]]
    refuse(server, [orders[late]])
    publish(shop, server, status=1)
    refuse(server, [])
    publish(shop, server)
    assert server.accepted[31:] == [orders[n] for n in (late, *repeated)]
    assert shown(server.accepted) == shown(events)


@pytest.mark.slow
@pytest.mark.usefixtures("each_store")
def test_tries_are_bounded_and_count_only_while_others_pass(shop, server):
    events = shop.events()
    refuse(server, [bad := events[2]])
    publish(shop, server, status=1)

    def tries_of_a_call(*, has_news):
        if has_news:
            shop.execute("DELETE FROM settled WHERE run = ?", (key(events[-1])[0],))
        server.requests.clear()
        publish(shop, server)
        return sum(request.event == bad for request in server.requests)

    assert [tries_of_a_call(has_news=False) for _ in range(2)] == [1, 1]
    tries = [tries_of_a_call(has_news=True) for _ in range(MOST_RETRIES + 1)]
    assert tries == [1] * MOST_RETRIES + [0]
    assert "no longer tried" in shop.cli("check", status=1).stdout
    refuse(server, [])
    publish(shop, server, "--replay")
    shop.cli("check")


@pytest.mark.usefixtures("each_store")
def test_an_old_runs_event_is_named_until_it_is_dismissed(shop, server):
    def reports():
        with Scope(shop.root).view("skip") as view:
            return one_line(view), shop.cli("--format", "table").stdout

    events = shop.events()
    refuse(server, [events[0], bad := next(filter(is_orders, events))])
    publish(shop, server, status=1)
    name = f"START of {bad['job']['name']} at {bad['eventTime']}"
    assert name in shop.cli("check", status=1).stdout
    shop.cli("dismiss", "no such job", status=2)
    assert "1 event" in shop.cli("dismiss", f"{events[0]['job']['name']} at").stderr
    assert all(name in report for report in reports())
    shop.cli("dismiss")
    shop.cli("check")
    assert not any("aside" in report for report in reports())
    refuse(server, [])
    assert publish(shop, server).stderr.startswith("Nothing new")


def test_what_format_1_set_aside_is_tried_again(shop, server):
    events = shop.events()
    refuse(server, [events[2]])
    publish(shop, server, status=1)
    with store(shop) as database:
        database.executescript("DROP TABLE retries; DROP TABLE efforts; PRAGMA user_version = 1")
    refuse(server, [])
    publish(shop, server)
    assert server.accepted[31] == events[2]
    assert shown(server.accepted) == shown(events)
