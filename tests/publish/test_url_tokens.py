"""A token in the path of the URL to publish to."""

import sqlite3
from contextlib import closing

TOKEN = "CANARY9fX2kQ7pLm4Z"


def test_it_is_sent_but_neither_shown_nor_stored(shop, server):
    server.answer = lambda _: (404, f"Nothing at /in/{TOKEN}", {})
    done = shop.cli("--publish", "--url", f"{server.url}/in/{TOKEN}", status=1)
    assert server.requests[0].path == f"/in/{TOKEN}"
    assert f"{server.url}/in/***" in done.stdout + done.stderr
    assert TOKEN.encode() not in (done.stdout + done.stderr).encode() + shop.stored_bytes()


def test_what_an_older_store_delivered_there_is_not_sent_again(shop, server):
    url = f"{server.url}/in/{TOKEN}"
    shop.cli("--publish", "--url", url)
    with closing(sqlite3.connect(shop.root / ".meltano/lineage/lineage.db")) as store, store:
        store.execute("UPDATE destinations SET name = ?", (url,))
        store.execute("UPDATE settled SET destination = ?", (url,))
        store.execute("PRAGMA user_version = 1")
    shop.cli("--publish", "--url", url)
    assert len(server.requests) == 32
    assert TOKEN.encode() not in shop.stored_bytes()

    shop.cli("--publish", "--url", f"{url}2")
    assert len(server.requests) == 64
