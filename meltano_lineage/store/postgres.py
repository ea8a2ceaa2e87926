"""The store as a schema in PostgreSQL, which many workers share."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from meltano_lineage.core.deadlines import Overdue
from meltano_lineage.errors import DamagedStoreError, LineageError, StoreDownError
from meltano_lineage.store.database import (
    CANNOT_PUBLISH,
    LOCK_PATIENCE_SECONDS,
    WRITE_PATIENCE_SECONDS,
    Database,
    Values,
)
from meltano_lineage.store.postgres_url import PostgresUrl
from meltano_lineage.store.schema_names import require_no_other_history
from meltano_lineage.store.tables import FORMAT_VERSION, TABLES

_TYPES = {
    " TEXT": ' TEXT COLLATE "C"',
    " REAL": " DOUBLE PRECISION",
    " BLOB": " BYTEA",
    " WITHOUT ROWID": "",
    "visiting INTEGER": "visiting BOOLEAN",
}
_OWN_TABLES = f"""
ALTER TABLE runs ADD rowid BIGINT GENERATED ALWAYS AS IDENTITY UNIQUE;
CREATE TABLE lineage_format (version INTEGER NOT NULL);
INSERT INTO lineage_format VALUES ({FORMAT_VERSION});
"""
# The keepalives end the session, and so the locks, of a worker whose machine has gone.
# A write outside a transaction does not wait for the disk; the next transaction does.
_SESSION = f"""
SET jit = off; SET synchronous_commit = off; SET default_transaction_isolation = 'read committed';
SET lock_timeout = '{WRITE_PATIENCE_SECONDS}s';
SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
"""
_RIGHTS = """
SELECT current_setting('transaction_read_only') = 'off', has_schema_privilege(n.oid, 'USAGE'),
    has_table_privilege(c.oid, 'INSERT')
FROM (SELECT) AS one LEFT JOIN pg_namespace AS n ON nspname = '{schema}'
LEFT JOIN pg_class AS c ON relnamespace = n.oid AND relname = 'lineage_format'
"""
_HISTORIES = """
SELECT nspname FROM pg_namespace AS n JOIN pg_class ON relnamespace = n.oid
WHERE relname = 'lineage_format' ORDER BY n.oid
"""
_CREATING = int.from_bytes(b"lineage", "big")
"""One lock for the whole database, so that each new schema sees those before it."""
_FORMAT = "SELECT max(version) FROM lineage_format"
_AMONG = re.compile(r"IN \(SELECT value FROM json_each\((:\w+)\)\)")
_PLACEHOLDER = re.compile(r"'[^']*'|\?|:(\w+)")
_NUL = "\uffff"
"""PostgreSQL's text cannot hold a NUL, so this non-character stands in for it."""


class PostgresDatabase(Database):
    """The format is checked with each lock and transaction, and every write is under one.

    So a release that changes it takes the locks `read` and `publish`, and a transaction.
    """

    is_shared = True
    _how_to_write = "Use a role that may write to the schema's tables."
    _how_to_restart = "drop the schema"

    def __init__(self, url: str, project_id: str | None, path: Path) -> None:
        self._url = PostgresUrl(url, project_id)
        self.path, self.name = path, self._url.name
        self._locks = 0
        self._in_transaction = False
        self._is_closed = False
        self._connection = self._url.connect()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._is_closed = True
        self._connection.close()

    def verify(self) -> None:
        """That is the server's job."""

    def _prepare(self) -> None:
        is_primary, _, may_insert = self._start_session()
        if may_insert is None:
            self._create()
            is_primary, _, may_insert = self._start_session()
        self.is_kept = is_primary and may_insert
        self._is_server_read_only = may_insert and not is_primary
        self._check_format()

    def require_kept(self, refusal: str = CANNOT_PUBLISH) -> None:
        if self._is_server_read_only:  # As after a failover, or with a full disk.
            raise self._refused("its server is read-only")
        super().require_kept(refusal)

    def _start_session(self) -> Any:
        schema = self._url.schema
        rights = _RIGHTS.format(schema=schema)
        row = self._script(f'{_SESSION} SET search_path = "{schema}"; {rights}')
        if row[1] is False:
            raise self._refused(f"permission denied for schema {schema}")
        return row

    def _create(self) -> None:
        schema, tables = self._url.schema, TABLES
        for sqlite, postgres in _TYPES.items():
            tables = tables.replace(sqlite, postgres)
        # Not in one transaction with the lock, which would not see what the last holder made.
        self._script(f"SELECT pg_advisory_lock({_CREATING})")
        _, has_schema, may_insert = self._start_session()
        if may_insert is None:
            if not (has_schema or self._url.names_schema):
                require_no_other_history(schema, [name for (name,) in self.rows(_HISTORIES)])
            create = "" if has_schema else f'CREATE SCHEMA "{schema}";'
            self._script(f"{create} {tables.replace(' IF NOT EXISTS', '')} {_OWN_TABLES}")
        self._script(f"SELECT pg_advisory_unlock({_CREATING})")

    def rows(self, query: str, values: Values = ()) -> list[Any]:
        query, names = _translated(query)
        listed = [values[name] for name in names] if isinstance(values, Mapping) else values
        with self._cursor() as cursor:
            cursor.execute(query, list(map(_to_server, listed)), binary=True)
            found = cursor.fetchall() if cursor.rownumber is not None else []
        return [tuple(map(_from_server, row)) for row in found]

    def execute(self, statement: str, values: Values = ()) -> None:
        with nullcontext() if self._locks or self._in_transaction else self.transaction():
            self.rows(statement, values)

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if not (values := [list(map(_to_server, row)) for row in rows]):
            return
        with (
            nullcontext() if self._in_transaction else self.transaction(),
            self._cursor() as cursor,
        ):
            cursor.executemany(_translated(statement)[0], values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._begun(
            "BEGIN; SET LOCAL synchronous_commit TO DEFAULT; "
            f"SELECT pg_advisory_xact_lock({self._key('write')});"
        ):
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read the store as it is at one moment, and keep nobody waiting."""
        with self._begun("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"):
            yield

    @contextmanager
    def _begun(self, begin: str) -> Iterator[None]:
        try:
            self._check_format(begin)
            self._in_transaction = True
            yield
            self._script("COMMIT")
        finally:
            self._in_transaction = False
            with suppress(psycopg.Error):
                self._connection.rollback()

    @contextmanager
    def lock(self, name: str, patience: float = LOCK_PATIENCE_SECONDS) -> Iterator[None]:
        key, milliseconds = self._key(f"lock {name}"), max(1, int(patience * 1000))
        try:
            [version] = self._script(
                f"SET LOCAL lock_timeout = {milliseconds}; SET LOCAL statement_timeout = 0; "
                f"SELECT pg_advisory_lock({key}); {_FORMAT}"
            )
        except Overdue:
            raise self._url.down("it stayed busy for too long") from None
        self._locks += 1
        try:
            self._require_known(version or 0)
            yield
        finally:
            try:
                with suppress(LineageError):  # A lost session has no locks.
                    self._script(f"SELECT pg_advisory_unlock({key})")
            finally:
                self._locks -= 1

    def damaged(self, how: str) -> DamagedStoreError:
        self._check_format()
        return super().damaged(how)

    def _check_format(self, before: str = "") -> None:
        self._require_known(self._script(f"{before} {_FORMAT}")[0] or 0)

    def _key(self, name: str) -> int:
        digest = hashlib.sha256(f"meltano-lineage {self._url.schema} {name}".encode()).digest()
        return int.from_bytes(digest[:7], "big")

    def _script(self, statements: str) -> Any:
        """Run them in one round trip, and give the first row of the last."""
        with self._cursor() as cursor:
            cursor.execute(statements, prepare=False)
            while cursor.nextset():
                pass
            return cursor.fetchone() if cursor.rownumber is not None else None

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        """A lost session is opened again, but not for work that counts on its locks."""
        if self._connection.closed and not (self._locks or self._in_transaction or self._is_closed):
            self._connection = self._url.connect()
            self._start_session()
        try:
            yield self._connection.cursor()
        except psycopg.Error as error:
            raise self._explained(error) from None
        finally:  # A deadline or a signal has cut a query short.
            if self._connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self._connection.close()

    def _explained(self, error: psycopg.Error) -> LineageError:
        if self._connection.closed:
            return self._url.down("the connection was lost")
        if isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
            return self._busy()
        version = 0
        with suppress(psycopg.Error):
            self._connection.rollback()
            [(version,)] = self._connection.execute(_FORMAT)
        self._require_known(version or 0)
        return self._refused(error.diag.message_primary or type(error).__name__)

    def _refused(self, reason: str) -> StoreDownError:
        return StoreDownError(
            f"Cannot use the store {self.name}: {reason}.",
            "Check the role's rights, which docs/shared-store.md lists, and the server.",
        )


@lru_cache(maxsize=256)
def _translated(query: str) -> tuple[str, list[str]]:
    """The query with numbered values, and the name of each."""
    names: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        if found[0].startswith("'"):
            return found[0]
        if (name := found[1] or str(len(names))) not in names:
            names.append(name)
        return f"${names.index(name) + 1}"

    query = re.sub(r" INDEXED BY \w+", "", _AMONG.sub(r"= ANY(\1)", query))
    return _PLACEHOLDER.sub(numbered, query), names


def _to_server(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_to_server, value))
    return value.replace("\0", _NUL) if isinstance(value, str) else value


def _from_server(value: Any) -> Any:
    return value.replace(_NUL, "\0") if isinstance(value, str) else value
