"""URLs without their credentials."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from meltano_lineage.core.literals import STARS

_URL = re.compile(r"([a-z][a-z0-9+._-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]*)(?::([0-9]{1,5})?)?(/.*)?")
# What precedes the last `@` could be a host with a path or a query, and not a user and password.
_NOT_ONLY_CREDENTIALS = re.compile(r"[^:]*[/?#;]|[^:]*:[0-9]*[/?#;]|[^@]*@[^/]*/|[^?#;]*[?#;].*=")
_WEB_PATH = re.compile(r"(https?://[^/\s]*)(/[^?#\s]*)", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"(\w+[-_]|api)?(token|key|secret|password|sig|hook|webhook)s?", re.IGNORECASE
)
_SEGMENT = re.compile(r"(.*?)((?:\.(?:[a-z]{2,7}|\d{1,3}))*)\Z", re.DOTALL)
_WORD = re.compile(
    r"([^\W\dA-Z_]{0,15}([A-Z][a-z]{2,14}){0,4}|[A-Z]{1,7})\d{0,4}|\d{0,8}(T\d{2,6}Z?)?"
)
_STAND_IN = re.compile(rf"{re.escape(STARS)}[0-9a-f]{{8}}")
_SHORTEST_TOKEN = 8


class Url(NamedTuple):
    """The parts of a URL that say where something is. The rest can hold credentials."""

    scheme: str
    host: str
    port: int | None
    path: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.address}{self.path}"

    @property
    def address(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"


def parse_url(text: str) -> Url | None:
    """Read a URL, or give None where its location cannot be separated from its credentials.

    `urlsplit` will not do: it takes part of a password with `/`, `?` or `#` for the host.
    """
    if not (url := _URL.fullmatch(text.strip())):
        return None
    credentials, _, location = url[2].rpartition("@")
    if _NOT_ONLY_CREDENTIALS.match(credentials.replace("\n", " ")):
        return None
    if not (address := _ADDRESS.fullmatch(re.split("[?#;]", location)[0])):
        return None
    host, port, path = address.groups()
    return Url(url[1].lower(), host, int(port) if port else None, path or "")


def without_tokens(text: str) -> str:
    """Text whose web addresses have no token in their paths. It is idempotent.

    A part of a path is a token if it is not words and dates, or follows one such as `token`. A
    short digest stands in for it, so that different addresses stay different.

    >>> without_tokens("https://host/in/9fX2kQ7pLm4Z/api/v1")[:19]
    'https://host/in/***'
    """

    def public(url: re.Match[str]) -> str:
        parts = url[2].split("/")
        return url[1] + "/".join(map(_public_part, ["", *parts], parts))

    return _WEB_PATH.sub(public, text)


def _public_part(before: str, part: str) -> str:
    stem, endings = _SEGMENT.findall(part)[0]
    words = re.split(r"%20|[-_.=:,*+]", stem)
    is_random = len(stem) >= _SHORTEST_TOKEN and not all(map(_WORD.fullmatch, words))
    is_announced = any(map(_CREDENTIAL.fullmatch, [before, *words[:-1]]))
    if not stem or _STAND_IN.match(stem) or not (is_random or is_announced):
        return part
    return f"{STARS}{hashlib.sha256(stem.encode(errors='replace')).hexdigest()[:8]}{endings}"
