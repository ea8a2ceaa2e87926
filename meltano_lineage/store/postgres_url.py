"""The `store` setting. No part of it is quoted until it is known which part is the password."""

from __future__ import annotations

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from meltano_lineage.errors import StoreDownError
from meltano_lineage.store.schema_names import schema_of

# With a second `@`, or one after a `/`, libpq would take part of the password for the host.
_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://((?:[^@/]*@)?[^@?]*)(?:\?([^@]*))?")
_SCHEMA = re.compile(r"[a-z_][a-z0-9_]{0,62}")
_DEFAULTS = {
    "fallback_application_name": "meltano-lineage",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_CONNECT_SECONDS = 3
_CAUSES = {
    "authentication failed": "the user or password is wrong",
    "no password supplied": "it asks for a password",
    "pg_hba.conf": "its pg_hba.conf does not let this user in",
    "does not exist": "the database or user does not exist",
    "permission denied": "the user may not connect",
    "too many": "it has too many connections",
    "connection slots": "it has too many connections",
    "system is": "it is starting or stopping",
    "timeout": "it did not answer in time",
    "refused": "the connection was refused",
    "resolve": "its host is unknown",
    "certificate": "a certificate was not accepted",
    "ssl": "TLS could not be set up",
}


class PostgresUrl:
    def __init__(self, text: str, project_id: str | None) -> None:
        if not (url := _URL.fullmatch(text.strip())):
            raise _invalid()
        schema, options = None, []
        for option in filter(None, (url[2] or "").split("&")):
            if option.startswith("schema="):
                schema = option.removeprefix("schema=")
            else:
                options.append(option)
        self.names_schema = schema is not None
        self.schema = schema_of(project_id) if schema is None else schema
        if not _SCHEMA.fullmatch(self.schema):
            raise StoreDownError(
                "The `schema` in the lineage setting `store` is not a plain name.",
                "Use up to 63 lower-case letters, digits and underscores.",
            )
        try:
            given = conninfo_to_dict(f"postgresql://{url[1]}?{'&'.join(options)}")
        except (psycopg.Error, ValueError):
            raise _invalid() from None
        if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise _invalid()
        timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)}
        self._options: dict[str, Any] = _DEFAULTS | timeout | given | {"client_encoding": "UTF8"}
        address = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        self.name = f"postgresql://{address}/{given.get('dbname', '')}?schema={self.schema}"

    def connect(self) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(
                autocommit=True, cursor_factory=psycopg.RawCursor, **self._options
            )
        except (psycopg.Error, ValueError) as error:
            said = str(error).lower()
        cause = next((cause for sign, cause in _CAUSES.items() if sign in said), None)
        raise self.down(cause or "the connection failed")

    def down(self, cause: str) -> StoreDownError:
        return StoreDownError(
            f"Cannot reach the store {self.name}: {cause}.",
            "Check the server, and the lineage setting `store`.",
        )


def _invalid() -> StoreDownError:
    return StoreDownError(
        "The lineage setting `store` is not a PostgreSQL URL.",
        "Write it as postgresql://user:password@host:5432/database, "
        "with any `@`, `/`, `?` or `%` in the password percent-encoded.",
    )
