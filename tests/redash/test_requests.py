"""Keys, faults, and lists that change between their pages."""

import pytest

from meltano_lineage.errors import LineageError
from tests.support.redash import ADMIN, replaying


@pytest.mark.parametrize("key", [None, "CANARY-wrong", "CANARY\nX: y", "CANARY-ключ"])
def test_a_bad_key_is_not_quoted(redash, key):
    with pytest.raises(LineageError) as refused:
        redash.read(key)
    assert "redash_api_key" in refused.value.fix
    assert "CANARY" not in str(refused.value)


@pytest.mark.parametrize(
    "end", ["/", "/api/", "/login?next=x", "/queries/4/source", "/dashboards/1-a"]
)
def test_a_url_and_a_key_may_be_pasted(redash, end):
    assert "query.1" in redash.read(f"{ADMIN}\r\n", url=redash.url + end)


def test_a_redirect_is_not_followed(redash):
    with replaying() as other:
        redash.before = lambda path: (307, "", {"Location": f"{other.url}/api{path}"})
        with pytest.raises(LineageError, match="answered 307"):
            redash.read()
        assert other.asked == []


@pytest.mark.parametrize("answer", [(500, "CANARY"), (200, "<p>CANARY"), (200, {"id": "CANARY"})])
@pytest.mark.parametrize("path", ["/data_sources/1", "/queries", "/queries/10", "/dashboards/2"])
def test_any_failed_request_fails_the_reading(redash, path, answer):
    redash.before = lambda asked: asked == path and answer
    with pytest.raises(LineageError) as failed:
        redash.read()
    assert "CANARY" not in str(failed.value)


def test_a_key_that_is_revoked_midway_is_not_taken_for_a_deleted_query(redash):
    redash.before = lambda path: path == "/queries/10" and redash.answers.clear()
    with pytest.raises(LineageError, match="answered 404"):
        redash.read()


def crowd(redash, length):
    redash.queries[:] = [redash.queries[-1] | {"id": 100 + n, "query": ""} for n in range(length)]
    return redash.queries


def swap(queries):
    queries.append(queries.pop(0) | {"id": 5000})


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda _: None, id="steady"),
        pytest.param(lambda queries: queries.pop(0), id="archived"),
        pytest.param(lambda queries: queries.insert(0, queries[0] | {"id": 5000}), id="added"),
        pytest.param(swap, id="one leaves as one joins"),
        pytest.param(lambda queries: [queries.pop() for _ in range(20)], id="a page goes"),
    ],
)
def test_a_change_between_pages_loses_nothing(redash, change):
    queries = crowd(redash, 260)

    def before(path):
        if path == "/queries" and redash.asked.count(path) == 2:
            change(queries)

    redash.before = before
    read = {name for name, job in redash.read().items() if job.outputs and job.kind == "QUERY"}
    on_dashboards = {f"query.{number}" for number in (1, 3, 10, 11, 21)}
    assert read - on_dashboards == {f"query.{each['id']}" for each in queries}


def test_a_list_that_never_rests_is_refused(redash):
    queries = crowd(redash, 260)
    redash.before = lambda _: queries.append(queries.pop(0))
    with pytest.raises(LineageError, match="kept changing"):
        redash.read()
