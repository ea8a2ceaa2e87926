"""Superset's REST API: logging in, tokens, CSRF and paging."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import requests

from meltano_lineage.errors import LineageError, SetupError
from meltano_lineage.files import public_name
from meltano_lineage.settings import Settings

_TIMEOUT = (3, 30)
_PAGE_SIZE = 100  # Superset cuts a larger one to this, and does not say so.
_PASSES = 3

Json = dict[str, Any]


class SupersetError(LineageError):
    def __init__(self, reason: str, fix: str, status: int | None = None) -> None:
        super().__init__(reason, fix)
        self.status = status


@contextmanager
def connect(settings: Settings) -> Iterator[Client]:
    if settings.superset is None:
        raise SetupError("Superset is not configured.", "Give the `superset` setting a `url`.")
    with closing(requests.Session()) as session:
        yield Client(session, settings.superset.url, settings)


class Client:
    def __init__(self, session: requests.Session, url: str, settings: Settings) -> None:
        self._session, self._settings = session, settings
        self._base = url.strip().rstrip("/").removesuffix("/api/v1")
        self.url = public_name(self._base)
        """Without credentials."""
        self._access, self._refresh = settings.superset_token, settings.superset_token
        self._csrf: str | None = None

    def get(self, path: str, query: Json | None = None) -> Json:
        return self._authorised("GET", path, params=query and {"q": json.dumps(query)})

    def write(self, method: str, path: str, body: Json | None = None) -> Json:
        if self._csrf is None:  # The call also sets the cookie that goes with it.
            self._csrf = self.get("/security/csrf_token/").get("result")
        headers = {"X-CSRFToken": self._csrf or "", "Referer": f"{self.url}/"}
        return self._authorised(method, path, json=body, headers=headers)

    def everything(self, path: str, query: Json | None = None) -> list[Json]:
        """All of a list, by id. Lists come newest change first, so an edit shifts the pages."""
        for _ in range(_PASSES):
            found: dict[int, Json] = {}
            page, count = 0, 1
            while page * _PAGE_SIZE < count:
                answer = self.get(path, {**(query or {}), "page": page, "page_size": _PAGE_SIZE})
                found |= {item["id"]: item for item in answer["result"]}
                page, count = page + 1, answer["count"] if answer["result"] else len(found)
            if len(found) == count:
                return [found[key] for key in sorted(found)]
        raise SupersetError(f"{self.url} kept changing while {path} was read.", "Try again.")

    def _authorised(self, method: str, path: str, **options: Any) -> Json:
        if self._access:
            try:
                return self._request(method, path, self._access, **options)
            except SupersetError as error:
                if not _is_about_token(error):
                    raise
        self._access = self._new_access_token()
        return self._request(method, path, self._access, **options)

    def _new_access_token(self) -> str:
        settings, server = self._settings, self._settings.superset
        can_log_in = server and server.username and settings.superset_password
        if self._refresh:
            try:
                return str(
                    self._request("POST", "/security/refresh", self._refresh)["access_token"]
                )
            except SupersetError as error:
                if not (can_log_in and _is_about_token(error)):
                    raise
        if not (server and can_log_in):
            raise SetupError(
                "There are no credentials for Superset.",
                "Set `username` in `superset` and `superset_password`, or `superset_token`.",
            )
        login = {"username": server.username, "password": settings.superset_password}
        body = login | {"provider": server.provider, "refresh": True}
        tokens = self._request("POST", "/security/login", None, json=body)
        self._refresh = tokens.get("refresh_token")
        return str(tokens["access_token"])

    def _request(self, method: str, path: str, token: str | None, **options: Any) -> Json:
        def bearer(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if token:
                request.headers["Authorization"] = f"Bearer {token.strip()}"
            return request

        url = f"{self._base}/api/v1{path}"
        try:
            response = self._session.request(
                method, url, auth=bearer, timeout=_TIMEOUT, allow_redirects=False, **options
            )
        except (requests.RequestException, ValueError) as error:
            reason = f"Superset at {self.url} cannot be reached ({type(error).__name__})."
            raise SupersetError(reason, "Check that it is up, and its `url`.") from None
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.status_code < 300 and isinstance(answer, dict):
            return answer
        status = response.status_code
        if status == 422 and isinstance(answer, dict) and "msg" in answer:
            status = 401  # a malformed token, or a refresh token in place of an access token
        fixes = {401: "Check the user, password or token.", 403: "Give the user that right."}
        raise SupersetError(
            f"Superset at {self.url} answered {response.status_code} to {method} {path}{_said(answer)}.",
            fixes.get(status, "Check its `url` and its log."),
            status,
        )


def _is_about_token(error: SupersetError) -> bool:
    return error.status == 401


def _said(answer: object) -> str:
    """The names of the fields that it objects to. Its sentences can quote a connection."""
    message = answer.get("message") if isinstance(answer, dict) else None
    return f", about {', '.join(map(str, message))}" if isinstance(message, dict) else ""
