"""`--follow` outlives changes to its settings and its store."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support.publishing import eventually, start
from tests.support.receiver import receiving

pytestmark = pytest.mark.slow


@contextmanager
def following(shop, server):
    shop.configure(url=server.url)
    with start(shop, None, "--follow") as follower:
        try:
            eventually(lambda: len(server.accepted) == 32)
            yield follower
        finally:
            follower.terminate()


def test_changed_settings_apply(shop, server):
    with following(shop, server) as follower, receiving() as other:
        (shop.root / ".env").write_text("MARQUEZ_API_KEY=second")
        shop.configure(url=other.url, namespace="renamed", labels=[{"labels": {"pii": True}}])
        eventually(lambda: len(other.accepted) == 32)
    assert follower.returncode == 0
    assert other.accepted == shop.events() != server.accepted
    assert other.requests[0].headers["Authorization"] == "Bearer second"


def test_a_deleted_store_is_made_again(shop, server):
    with following(shop, server) as follower:
        store = shop.root / ".meltano/lineage"
        shutil.rmtree(store.rename(store.with_name("gone")), ignore_errors=True)
        eventually(lambda: len(server.accepted) == 64)
    assert follower.returncode == 0
    assert server.accepted == shop.events() * 2


def test_a_store_that_is_replaced_by_a_damaged_one_ends_it(shop, server):
    with following(shop, server) as follower:
        store = shop.root / ".meltano/lineage"
        other = store.with_name("other")
        other.mkdir()
        (other / "lineage.db").write_text("not a database" * 100)
        store.rename(store.with_name("gone"))
        other.rename(store)
        assert follower.wait(60) == 1
