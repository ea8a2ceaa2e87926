"""Requests to a server's JSON API: timeouts, errors that quote no secret, and lists in pages."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
import requests

from meltano_lineage.core.files import public_name, without_credentials
from meltano_lineage.errors import LineageError, SetupError

_CONNECT_SECONDS, _ANSWER_SECONDS = 3, 30.0
_PASSES = 4

Json = dict[str, Any]
_T = TypeVar("_T")


class ServerError(LineageError):
    def __init__(self, reason: str, fix: str, status: int | None = None) -> None:
        super().__init__(reason, fix)
        self.status = status


class Reference(msgspec.Struct):
    id: int


class ListPage(NamedTuple):
    total: int
    """How long the whole list was when this page was made."""
    items: list[Json]


def converted(answer: object, kind: type[_T], title: str) -> _T:
    try:
        return msgspec.convert(answer, kind)
    except msgspec.ValidationError as error:
        reason = f"An answer of {title}'s has an unknown form: {error}."
        raise ServerError(reason, "Check its `url`, and its version against the manual.") from None


class ServerApi:
    """`page` matches what a browser's address bar adds to the server's URL."""

    def __init__(
        self, session: requests.Session, title: str, url: str, page: re.Pattern[str], timeout: float
    ) -> None:
        if not url.strip().lower().startswith(("http://", "https://")):
            raise SetupError(
                f"{title}'s `url` has no scheme.", "Start it with http:// or https://."
            )
        self._session, self._title = session, title
        self.root = page.sub("", without_credentials(url.strip())).rstrip("/")
        """It may have a token in its path."""
        self.url = public_name(self.root)
        """As it may be shown."""
        self._timeout = timeout
        """Short until the first answer, so that a server that hangs costs little."""

    def send(
        self, method: str, path: str, authorization: str | None, **options: Any
    ) -> tuple[int, object]:
        """The status, and the JSON or None. No redirect is followed: it could take a key along."""

        def authorised(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if authorization:
                request.headers["Authorization"] = authorization
            return request

        url, timeout = self.root + path, (_CONNECT_SECONDS, self._timeout)
        try:
            response = self._session.request(
                method, url, auth=authorised, timeout=timeout, allow_redirects=False, **options
            )
        except requests.ReadTimeout:
            what = f"gave no answer in {self._timeout:g} s"
            raise self.error(what, "Check that it is healthy, or raise `timeout`.") from None
        except (requests.RequestException, ValueError) as error:
            what = f"cannot be reached ({type(error).__name__})"
            raise self.error(what, "Check that it is up, and its `url`.") from None
        self._timeout = max(self._timeout, _ANSWER_SECONDS)
        try:
            return response.status_code, response.json()
        except (ValueError, RecursionError):
            return response.status_code, None

    def error(self, what: str, fix: str, status: int | None = None) -> ServerError:
        return ServerError(f"{self._title} at {self.url} {what}.", fix, status)

    def whole_list(
        self, path: str, page: Callable[[int], ListPage], *, confirm: bool = False
    ) -> list[Json]:
        """All of a list, by id, read again if it changes between pages. These count from 0.

        Where items can join in the middle of a list, one that joins can hide one that leaves.
        `confirm` then reads a list of several pages until it has the same items twice.
        """
        last = None
        for _ in range(_PASSES):
            pages = list(self._pages(page))
            found = {item["id"]: item for each in pages for item in each.items}
            is_confirmed = not confirm or len(pages) == 1 or found.keys() == last
            if is_confirmed and all(each.total == len(found) for each in pages):
                return [found[key] for key in sorted(found)]
            last = found.keys()
        raise self.error(f"kept changing while {path} was read", "Try again.")

    def _pages(self, page: Callable[[int], ListPage]) -> Iterator[ListPage]:
        seen = 0
        for number in itertools.count():
            last = page(number)
            converted(last.items, list[Reference], self._title)
            yield last
            seen += len(last.items)
            if seen >= last.total or not last.items:
                return
