"""`lineage:publish` ends within its budget, makes progress, and fails no job."""

import resource
import signal
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress

import pytest

from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.support.publishing import publish

BUDGET = 3


def step(shop, *arguments, budget=BUDGET, env=None, **options):
    began = time.monotonic()
    env = {"LINEAGE_STEP_SECONDS": str(budget), **(env or {})}
    done = shop.cli("--publish", "--tolerate-outage", *arguments, env=env, **options)
    assert time.monotonic() - began < budget + 3  # Starting Python is not in the budget.
    return done.stderr


@contextmanager
def trickling():
    """The URL of a server whose answer never ends, and never pauses for long."""
    ended = threading.Event()

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 201 Created\r\nServer: ")
            while not ended.wait(0.1):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            ended.set()


def test_a_server_that_is_always_slower_than_the_timeout_gets_everything(shop, server):
    events = shop.events("--since", last := shop.events()[-8]["eventTime"])
    server.answer = lambda event: time.sleep(0.3) or 201
    publish(shop, server, "--since", last, env={"LINEAGE_TIMEOUT": "0.2"}, status=1)
    publish(shop, server, "--since", last, env={"LINEAGE_TIMEOUT": "0.2"})
    assert [request.event for request in server.requests] == events[:1] + events


@pytest.mark.slow
def test_each_call_delivers_a_part_of_a_backlog_and_nothing_twice(shop, server):
    events = shop.events()
    server.answer = lambda event: time.sleep(0.8) or 201
    assert "still pending" in step(shop, "--url", server.url, budget=5)
    assert 0 < len(server.accepted) < len(events)
    server.answer = lambda event: 201
    step(shop, "--url", server.url, budget=20)
    assert [request.event for request in server.requests] == events


@pytest.mark.slow
def test_a_trickling_destination_starves_no_other(shop, server):
    with trickling() as url:
        members = ", ".join(f"{{type: http, url: '{each}'}}" for each in (url, server.url))
        config = f"transport: {{type: composite, transports: [{members}]}}"
        (shop.root / "openlineage.yml").write_text(config)
        assert "did not answer" in step(shop, budget=6)
    assert server.accepted == shop.events()


@pytest.mark.slow
def test_a_slow_superset_holds_nothing_back(shop, server):
    events = shop.events()
    with trickling() as url:
        shop.configure(superset={"url": url}, superset_token="token")
        assert "no time to read Superset" in step(shop, "--url", server.url, budget=5)
    assert server.accepted == events


@pytest.mark.slow
@pytest.mark.parametrize(("lock", "delivered"), [("publish", 0), ("read", 32)])
def test_a_step_does_not_queue_behind_another(shop, server, lock, delivered):
    shop.cli()
    with History(Project(shop.root)) as other, other.lock(lock):
        assert "Warning" in step(shop, "--url", server.url, budget=7 if delivered else BUDGET)
    assert len(server.accepted) == delivered


@pytest.mark.slow
def test_a_wait_that_cannot_be_interrupted_ends_too(shop, server):
    shop.cli()
    with closing(sqlite3.connect(shop.root / ".meltano/lineage/lineage.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "3 s are used up" in step(shop, "--url", server.url)
    publish(shop, server)
    assert server.accepted == shop.events()


def test_a_publisher_also_sends_the_runs_that_are_added_meanwhile(shop, server):
    whole = shop.log.read_text()
    shop.log.write_text(whole[: whole.index("\n", whole.index("Block run completed")) + 1])

    def add_runs(_event):
        if len(server.requests) == 1:
            shop.log.write_text(whole)
            shop.cli(new_process=True)
        return 201

    server.answer = add_runs
    publish(shop, server, env={"LINEAGE_TIMEOUT": "60"})
    assert server.accepted == shop.events()


@pytest.mark.parametrize("room", [0, 200_000])
@pytest.mark.slow
def test_a_store_that_cannot_grow_is_a_warning(shop, server, room):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    said = step(shop, "--url", server.url, budget=20, preexec_fn=fill_disk)
    assert "Warning: Cannot use the store" in said


def test_a_damaged_store_is_a_warning(shop, server):
    shop.cli()
    (shop.root / ".meltano/lineage/lineage.db").write_text("not a database" * 100)
    assert "is damaged" in step(shop, "--url", server.url, budget=20)


def test_a_fault_of_ours_is_a_warning(shop, server):
    shop.cli()
    with closing(sqlite3.connect(shop.root / ".meltano/lineage/lineage.db")) as database, database:
        database.execute("INSERT INTO efforts VALUES (?, 'x', 4)", [f"{server.url}/api/v1/lineage"])
    said = step(shop, "--url", server.url, budget=20, env={"LINEAGE_TRACEBACK": ""})
    assert "Warning: Unexpected TypeError" in said


def test_a_wrong_address_still_fails_the_step(shop):
    step(shop, "--url", "ftp://127.0.0.1", budget=20, status=2)
    (shop.root / "openlineage.yml").write_text("transport: {type: http}")
    assert "config is not valid" in step(shop, budget=20, status=1)
