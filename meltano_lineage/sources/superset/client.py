"""Superset's REST API: logging in, tokens, CSRF and paging."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import msgspec
import requests

from meltano_lineage.core.files import public_name, without_credentials
from meltano_lineage.errors import LineageError, SetupError
from meltano_lineage.settings import Settings

_CONNECT_SECONDS, _ANSWER_SECONDS = 3, 30.0
_PAGE_SIZE = 100  # Superset cuts a larger one to this, and does not say so.
_PASSES = 3
_PAGE = re.compile(r"/(api/v1|login|superset/(welcome|dashboard/[^/]+))/?$")
"""What a browser's address bar adds to the server's URL."""

Json = dict[str, Any]
_T = TypeVar("_T")


class SupersetError(LineageError):
    def __init__(self, reason: str, fix: str, status: int | None = None) -> None:
        super().__init__(reason, fix)
        self.status = status


class Reference(msgspec.Struct):
    id: int


class _Page(msgspec.Struct):
    count: int
    result: list[Json]


class _Tokens(msgspec.Struct):
    access_token: str
    refresh_token: str | None = None


def read(answer: object, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(answer, kind)
    except msgspec.ValidationError as error:
        reason = f"An answer of Superset's has an unknown form: {error}."
        raise SupersetError(reason, "Check that its `url` is that of Superset 6.") from None


@contextmanager
def connect(settings: Settings) -> Iterator[Client]:
    if settings.superset is None:
        raise SetupError("Superset is not configured.", "Give the `superset` setting a `url`.")
    if not settings.superset.url.strip().lower().startswith(("http://", "https://")):
        raise SetupError("Superset's `url` has no scheme.", "Start it with http:// or https://.")
    with closing(requests.Session()) as session:
        yield Client(session, settings.superset.url, settings)


class Client:
    def __init__(self, session: requests.Session, url: str, settings: Settings) -> None:
        self._session, self._settings = session, settings
        self.root = _PAGE.sub("", without_credentials(url.strip())).rstrip("/")
        """It may have a token in its path."""
        self.url = public_name(self.root)
        """As it may be shown."""
        self._timeout = settings.timeout
        """Short until the first answer, so that a server that hangs costs little."""
        self._access, self._refresh = settings.superset_token, settings.superset_token
        self._csrf: str | None = None

    def get(self, path: str, query: Json | None = None) -> Json:
        return self._authorised("GET", path, params=query and {"q": json.dumps(query)})

    def if_allowed(self, path: str) -> Json | None:
        """One object, or None. Superset answers 404 for most that the user may not see."""
        try:
            return read(self.get(path).get("result"), Json)
        except SupersetError as error:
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
        for _ in range(_PASSES):
            pages = list(self._pages(path, query or {}))
            found = {item["id"]: item for page in pages for item in page.result}
            if all(page.count == len(found) for page in pages):
                return [found[key] for key in sorted(found)]
        raise SupersetError(f"{self.url} kept changing while {path} was read.", "Try again.")

    def _pages(self, path: str, query: Json) -> Iterator[_Page]:
        seen = 0
        for number in itertools.count():
            answer = self.get(path, {**query, "page": number, "page_size": _PAGE_SIZE})
            page = read(answer, _Page)
            read(page.result, list[Reference])
            yield page
            seen += len(page.result)
            if seen >= page.count or not page.result:
                return

    def _authorised(self, method: str, path: str, **options: Any) -> Json:
        if self._access:
            try:
                return self._request(method, path, self._access, **options)
            except SupersetError as error:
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
            except SupersetError as error:
                if error.status != 401:
                    raise
                if not can_log_in:
                    reason = f"Superset at {self.url} refuses the token, which may have expired."
                    fix = "Set a new `superset_token`, or `username` and `superset_password`."
                    raise SupersetError(reason, fix, error.status) from None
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
        def bearer(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if token:
                request.headers["Authorization"] = f"Bearer {token.strip()}"
            return request

        url, timeout = f"{self.root}/api/v1{path}", (_CONNECT_SECONDS, self._timeout)
        try:
            response = self._session.request(
                method, url, auth=bearer, timeout=timeout, allow_redirects=False, **options
            )
        except requests.ReadTimeout:
            reason = f"Superset at {self.url} gave no answer in {self._timeout:g} s."
            raise SupersetError(reason, "Check that it is healthy, or raise `timeout`.") from None
        except (requests.RequestException, ValueError) as error:
            reason = f"Superset at {self.url} cannot be reached ({type(error).__name__})."
            raise SupersetError(reason, "Check that it is up, and its `url`.") from None
        self._timeout = max(self._timeout, _ANSWER_SECONDS)
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.status_code < 300 and isinstance(answer, dict):
            return answer
        status = response.status_code
        if status == 422 and isinstance(answer, dict) and "msg" in answer:
            status = 401  # a malformed token, or a refresh token in place of an access token
        fixes = {401: "Check the user and password.", 403: "Give the user that right."}
        what = f"{response.status_code} to {method} {path}{_rejected_fields(answer)}"
        raise SupersetError(
            f"Superset at {self.url} answered {what}.",
            fixes.get(status, "Check its `url` and its log."),
            status,
        )


def _rejected_fields(answer: object) -> str:
    """Only their names: Superset's own sentences can quote a connection."""
    message = answer.get("message") if isinstance(answer, dict) else None
    return f", about {', '.join(map(str, message))}" if isinstance(message, dict) else ""
