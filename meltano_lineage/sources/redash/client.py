"""Redash's API, read with a user's key."""

from __future__ import annotations

import re
from enum import Enum
from typing import TypeVar

import msgspec
import requests

from meltano_lineage.errors import SetupError
from meltano_lineage.sources.bi.api import Json, ListPage, ServerApi, ServerError, converted
from meltano_lineage.sources.redash.answers import (
    DataSource,
    RedashDashboard,
    RedashUser,
    SavedQuery,
)

_PAGE_SIZE = 250  # Redash refuses a larger one.
_PAGE = re.compile(r"/(api|login|(queries|dashboards?)(/\d[^/]*(/source)?)?)/?$")
_FIXES = {
    403: "Give the key's user a group with Redash's default permissions.",
    404: "Check its `url`, and that `redash_api_key` is a user's key.",  # It never answers 401.
}

_T = TypeVar("_T")


class Absent(Enum):
    HIDDEN = 403
    DELETED = 404


class _Page(msgspec.Struct):
    count: int
    results: list[Json]


class _Session(msgspec.Struct):
    user: RedashUser


class RedashClient(ServerApi):
    def __init__(
        self, session: requests.Session, url: str, key: str | None, timeout: float
    ) -> None:
        super().__init__(session, "Redash", url, _PAGE, timeout)
        if not re.fullmatch(r"[!-~]+", key := (key or "").strip()):
            reason = "The key for Redash is missing, or has a character that no key has."
            raise SetupError(reason, "Set `redash_api_key` to a user's key.")
        self._authorization = f"Key {key}"

    def user(self) -> RedashUser:
        return self._get("/session", _Session).user

    def data_sources(self) -> list[DataSource]:
        listed = self._get("/data_sources", list[DataSource])
        return [self._get(f"/data_sources/{each.id}", DataSource) for each in listed]

    def queries(self) -> list[SavedQuery]:
        """With everybody's drafts, and without those that are archived."""
        return self._everything("/queries", list[SavedQuery])

    def query(self, number: int) -> SavedQuery | Absent:
        return self._one(f"/queries/{number}", SavedQuery)

    def dashboards(self) -> list[RedashDashboard]:
        """With the user's own drafts, and without those that are archived."""
        return self._everything("/dashboards", list[RedashDashboard])

    def dashboard(self, number: int) -> RedashDashboard | Absent:
        return self._one(f"/dashboards/{number}", RedashDashboard)

    def _one(self, path: str, kind: type[_T]) -> _T | Absent:
        try:
            return self._get(path, kind)
        except ServerError as error:
            if error.status not in {403, 404}:
                raise
            self.user()  # A key that was just revoked gets a 404 too.
            return Absent(error.status)

    def _everything(self, path: str, kind: type[_T]) -> _T:
        def page(number: int) -> ListPage:
            try:
                answer = self._get(path, _Page, page=number + 1, page_size=_PAGE_SIZE)
            except ServerError as error:
                if number and error.status in {400, 404}:  # The list has shrunk.
                    return ListPage(0, [])
                raise
            return ListPage(answer.count, answer.results)

        return converted(self.whole_list(path, page, confirm=True), kind, "Redash")

    def _get(self, path: str, kind: type[_T], **query: int) -> _T:
        status, answer = self.send("GET", f"/api{path}", self._authorization, params=query)
        if status != 200 or answer is None:
            what = f"answered {status} to GET {path}{', but no JSON' * (status == 200)}"
            raise self.error(what, _FIXES.get(status, "Check its `url` and its log."), status)
        return converted(answer, kind, "Redash")
