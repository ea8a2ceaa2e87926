"""Superset's REST API: logging in, tokens, CSRF and paging."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import msgspec
import requests

from meltano_lineage.errors import SetupError
from meltano_lineage.settings import Settings
from meltano_lineage.sources.bi.api import Json, ListPage, ServerApi, ServerError, converted

_PAGE_SIZE = 100  # Superset cuts a larger one to this, and does not say so.
_PAGE = re.compile(r"/(api/v1|login|superset/(welcome|dashboard/[^/]+))/?$")
"""What a browser's address bar adds to the server's URL."""

_T = TypeVar("_T")


class _Page(msgspec.Struct):
    count: int
    result: list[Json]


class _Tokens(msgspec.Struct):
    access_token: str
    refresh_token: str | None = None


def read(answer: object, kind: type[_T]) -> _T:
    return converted(answer, kind, "Superset")


@contextmanager
def connect(settings: Settings) -> Iterator[Client]:
    if settings.superset is None:
        raise SetupError("Superset is not configured.", "Give the `superset` setting a `url`.")
    with closing(requests.Session()) as session:
        yield Client(session, settings.superset.url, settings)


class Client(ServerApi):
    def __init__(self, session: requests.Session, url: str, settings: Settings) -> None:
        super().__init__(session, "Superset", url, _PAGE, settings.timeout)
        self._settings = settings
        self._access, self._refresh = settings.superset_token, settings.superset_token
        self._csrf: str | None = None

    def get(self, path: str, query: Json | None = None) -> Json:
        return self._authorised("GET", path, params=query and {"q": json.dumps(query)})

    def if_allowed(self, path: str) -> Json | None:
        """One object, or None. Superset answers 404 for most that the user may not see."""
        try:
            return read(self.get(path).get("result"), Json)
        except ServerError as error:
            if error.status in {403, 404}:
                return None
            raise

    def write(self, method: str, path: str, body: Json | None = None) -> Json:
        if self._csrf is None:  # The call also sets the cookie that goes with it.
            self._csrf = self.get("/security/csrf_token/").get("result")
        headers = {"X-CSRFToken": self._csrf or "", "Referer": f"{self.root}/"}
        return self._authorised(method, path, json=body, headers=headers)

    def everything(self, path: str, query: Json | None = None) -> list[Json]:
        """All of a list, by id. Lists come newest change first, so an edit shifts the pages."""

        def page(number: int) -> ListPage:
            paging = {"page": number, "page_size": _PAGE_SIZE}
            answer = read(self.get(path, (query or {}) | paging), _Page)
            return ListPage(answer.count, answer.result)

        return self.whole_list(path, page)

    def _authorised(self, method: str, path: str, **options: Any) -> Json:
        if self._access:
            try:
                return self._request(method, path, self._access, **options)
            except ServerError as error:
                if error.status != 401:
                    raise
        self._access = self._new_access_token()
        return self._request(method, path, self._access, **options)

    def _new_access_token(self) -> str:
        settings, server = self._settings, self._settings.superset
        can_log_in = server and server.username and settings.superset_password
        if self._refresh:
            try:
                answer = self._request("POST", "/security/refresh", self._refresh)
                return read(answer, _Tokens).access_token
            except ServerError as error:
                if error.status != 401:
                    raise
                if not can_log_in:
                    what = "refuses the token, which may have expired"
                    fix = "Set a new `superset_token`, or `username` and `superset_password`."
                    raise self.error(what, fix, error.status) from None
        if not (server and can_log_in):
            raise SetupError(
                "There are no credentials for Superset.",
                "Set `username` in `superset` and `superset_password`, or `superset_token`.",
            )
        login = {"username": server.username, "password": settings.superset_password}
        body = login | {"provider": server.provider, "refresh": True}
        tokens = read(self._request("POST", "/security/login", None, json=body), _Tokens)
        self._refresh = tokens.refresh_token
        return tokens.access_token

    def _request(self, method: str, path: str, token: str | None, **options: Any) -> Json:
        bearer = token and f"Bearer {token.strip()}"
        status, answer = self.send(method, f"/api/v1{path}", bearer, **options)
        if status < 300 and isinstance(answer, dict):
            return answer
        what = f"answered {status} to {method} {path}{_rejected_fields(answer)}"
        if status == 422 and isinstance(answer, dict) and "msg" in answer:
            status = 401  # a malformed token, or a refresh token in place of an access token
        fixes = {401: "Check the user and password.", 403: "Give the user that right."}
        raise self.error(what, fixes.get(status, "Check its `url` and its log."), status)


def _rejected_fields(answer: object) -> str:
    """Only their names: Superset's own sentences can quote a connection."""
    message = answer.get("message") if isinstance(answer, dict) else None
    return f", about {', '.join(map(str, message))}" if isinstance(message, dict) else ""
