"""Logging in to a real Superset, and paging through lists that change."""

import base64
import hmac
import json
import re
import socket
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from meltano_lineage.errors import LineageError
from meltano_lineage.settings import Settings
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.superset.client import Client, connect
from tests.support.environment import LOOPBACK
from tests.support.superset import CONFIG

[SECRET_KEY] = re.findall('SECRET_KEY = "(.*)"', CONFIG)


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
    for settings, named in (
        (wrong_password, "password"),
        (with_token(superset, "CANARY"), "token"),
    ):
        with connect(settings) as client, pytest.raises(LineageError) as refused:
            client.everything("/chart/")
        assert named in refused.value.fix
        assert "CANARY" not in str(refused.value)


def expired(token):
    """As the test server would have issued it long ago."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    header, claims, _ = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(claims + "==")) | {"exp": 1}
    text = f"{header}.{encoded(json.dumps(claims).encode())}"
    return f"{text}.{encoded(hmac.digest(SECRET_KEY.encode(), text.encode(), 'sha256'))}"


@pytest.mark.superset
def test_a_token_that_expires_between_writes_is_refreshed(superset):
    with connect(with_token(superset, superset.tokens()["refresh_token"])) as client:
        number = client.write("POST", "/dashboard/", {"dashboard_title": "expiring"})["id"]
        client._access = expired(client._access)
        client.write("DELETE", f"/dashboard/{number}")
        client._access = expired(client._access)
        assert client.if_allowed(f"/dashboard/{number}") is None

        client._access, client._refresh = expired(client._access), expired(client._refresh)
        with pytest.raises(LineageError, match="may have expired"):
            client.everything("/chart/")


def settings_for(url, **more):
    return Settings(superset=SupersetServer(url=url), superset_token="token", **more)


def test_a_server_that_never_answers_is_given_up_after_the_timeout():
    with socket.create_server((LOOPBACK, 0)) as silent:
        settings = settings_for(f"http://{LOOPBACK}:{silent.getsockname()[1]}", timeout=0.1)
        with connect(settings) as client, pytest.raises(LineageError, match=r"no answer in 0\.1 s"):
            client.everything("/chart/")


@pytest.mark.parametrize(
    "end", ["/", "/api/v1/", "/login/?next=x", "/superset/welcome/", "/superset/dashboard/4/"]
)
def test_a_url_may_be_copied_from_the_browser(end):
    with connect(settings_for(f"https://me:CANARY@superset.invalid/bi{end}")) as client:
        assert client.url == "https://superset.invalid/bi"


def test_a_url_without_a_scheme_is_refused_and_not_quoted():
    with pytest.raises(LineageError, match="no scheme") as refused:
        connect(settings_for("me:CANARY@superset.invalid")).__enter__()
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
