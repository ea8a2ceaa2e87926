"""URLs without their credentials."""

from __future__ import annotations

import re
from typing import NamedTuple

_URL = re.compile(r"([a-z][a-z0-9+._-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]*)(?::([0-9]{1,5})?)?(/.*)?")
# What precedes the last `@` could be a host with a path or a query, and not a user and password.
_NOT_ONLY_CREDENTIALS = re.compile(r"[^:]*[/?#;]|[^:]*:[0-9]*[/?#;]|[^@]*@[^/]*/|[^?#;]*[?#;].*=")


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
