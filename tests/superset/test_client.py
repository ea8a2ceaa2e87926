"""Logging in to a real Superset, and paging through lists that change."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from meltano_lineage.errors import LineageError
from meltano_lineage.settings import Settings
from meltano_lineage.superset.client import Client, connect


def with_token(superset, token):
    return replace(superset.settings(), superset_password=None, superset_token=token)


@pytest.mark.superset
@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_either_token_reads_and_writes(superset, kind):
    with connect(with_token(superset, superset.tokens()[kind] + "\n")) as client:
        number = client.write("POST", "/dashboard/", {"dashboard_title": kind})["id"]
        assert client.if_allowed(f"/dashboard/{number}")["dashboard_title"] == kind
        client.write("DELETE", f"/dashboard/{number}")
        assert client.if_allowed(f"/dashboard/{number}") is None


@pytest.mark.superset
def test_the_password_takes_over_from_a_token_that_is_refused(superset):
    with connect(replace(superset.settings(), superset_token="worn out")) as client:
        assert client.get("/security/csrf_token/")["result"]


@pytest.mark.superset
def test_wrong_credentials_are_named_and_not_quoted(superset):
    wrong_password = replace(superset.settings(), superset_password="CANARY")
    for settings in (wrong_password, with_token(superset, "CANARY")):
        with connect(settings) as client, pytest.raises(LineageError) as refused:
            client.everything("/chart/")
        assert refused.value.fix == "Check the user, password or token."
        assert "CANARY" not in str(refused.value)


class Shifting(Client):
    """Pages of two, from a list that `change` alters after each answer."""

    def __init__(self, numbers, change):
        super().__init__(SimpleNamespace(), "http://superset.invalid", Settings())
        self.numbers, self.change = numbers, change

    def get(self, path, query=None):
        page = self.numbers[query["page"] * 2 :][:2]
        answer = {"count": len(self.numbers), "result": [{"id": number} for number in page]}
        self.numbers = self.change(self.numbers)
        return answer


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        pytest.param([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], id="steady"),
        pytest.param([5, 1, 2, 3, 4], [1, 2, 3, 4, 5], id="edited"),
        pytest.param([2, 3, 4, 5], [2, 3, 4, 5], id="deleted"),
        pytest.param([6, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6], id="added"),
    ],
)
def test_a_change_between_pages_loses_nothing(after, expected):
    client = Shifting([1, 2, 3, 4, 5], lambda _: after)
    assert [item["id"] for item in client.everything("/chart/")] == expected


def test_a_list_that_never_rests_is_refused():
    client = Shifting([1, 2, 3, 4], lambda numbers: numbers[2:] + numbers[:2])
    with pytest.raises(LineageError, match="kept changing"):
        client.everything("/chart/")
