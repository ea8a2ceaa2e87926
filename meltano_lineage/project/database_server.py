"""Meltano's system database on PostgreSQL, read-only."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import PSYCOPG_FIX

_WAIT_SECONDS = 3
_RETRY_SECONDS = 60
# As SQLAlchemy reads it for Meltano: a password may hold `/`, `?` and `#`, and libpq's may not.
_URI = re.compile(
    r"""postgresql(?:\+\w+)?://
    (?:(?P<user>[^:/]*)(?::(?P<password>[^@]*))?@)?
    (?:\[(?P<ipv6>[^/?]+)\]|(?P<host>[^/:?]+))?(?::(?P<port>[^/?]*))?
    (?:/(?P<dbname>[^?]*))?(?:\?(?P<query>.*))?""",
    re.VERBOSE,
)
_LOST = "so killed runs and stored settings may be missed"
_NO_DRIVER = Gap(
    f"Meltano's system database is PostgreSQL, and psycopg is not installed, {_LOST}.",
    PSYCOPG_FIX,
)


class DatabaseServer:
    """One that cannot be read has no rows, and is left alone for a minute."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        self._due = float("-inf")
        self.problem: Gap | None = None
        """Why the latest query failed."""

    @property
    def lacks_driver(self) -> bool:
        return self.problem is _NO_DRIVER

    def rows(self, query: str, values: Mapping[str, object]) -> list[Any]:
        """The query names its values as for SQLite: `:name`."""
        if time.monotonic() < self._due:
            return []
        try:
            import psycopg
        except ImportError:
            return self._failed(_NO_DRIVER)
        self.problem = None
        try:
            with closing(psycopg.connect(**self._parameters)) as connection:
                connection.read_only = True
                connection.execute(f"SET LOCAL statement_timeout = '{_WAIT_SECONDS}s'")
                return connection.execute(re.sub(r":(\w+)", r"%(\1)s", query), values).fetchall()
        except psycopg.errors.UndefinedTable:  # Meltano has yet to use it.
            return []
        except (psycopg.Error, ValueError) as error:  # Its text may quote the URI.
            reason = f"Cannot read Meltano's system database ({type(error).__name__}), {_LOST}."
            fix = "Check `database_uri`, and that its server can be reached from here."
            return self._failed(Gap(reason, fix))

    def _failed(self, problem: Gap) -> list[Any]:
        self.problem, self._due = problem, time.monotonic() + _RETRY_SECONDS
        return []


@cache
def server_at(uri: str) -> DatabaseServer | None:
    """The same one for all who ask, so that a server that is down is waited for once."""
    if not (found := _URI.fullmatch(uri)):
        return None
    parts = {name: unquote(text) for name, text in found.groupdict().items() if text}
    parts.pop("query", None)
    if "ipv6" in parts:
        parts["host"] = parts.pop("ipv6")
    waits = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 1000 * _WAIT_SECONDS}
    return DatabaseServer(parts | dict(parse_qsl(found["query"] or "")) | waits)
