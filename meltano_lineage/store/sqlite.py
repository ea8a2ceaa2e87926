"""The store as a file."""

from __future__ import annotations

import os
import sqlite3
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from meltano_lineage.core.files import connect_read_only
from meltano_lineage.core.urls import without_tokens
from meltano_lineage.errors import BusyError, SetupError
from meltano_lineage.store.database import (
    LOCK_PATIENCE_SECONDS,
    WRITE_PATIENCE_SECONDS,
    Database,
    Values,
)
from meltano_lineage.store.tables import FORMAT_VERSION, TABLES

_VERIFIED = "verified"
_VERIFY_EVERY_SECONDS = 24 * 3600
_SMALL_BYTES = 4 * 2**20
_LOCK_TRY_SECONDS = 0.1  # No signal is handled while SQLite waits.

# Format 1 kept tokens in URLs, and literals in its cache. A destination keeps what it has had.
_SCRUB = """
UPDATE OR REPLACE destinations SET name = public(name) WHERE name != public(name);
UPDATE OR REPLACE settled SET destination = public(destination)
    WHERE destination != public(destination);
UPDATE OR REPLACE answers SET destination = public(destination), refusal = public(refusal);
DELETE FROM documents WHERE key LIKE '% analyses %';
"""


class SqliteDatabase(Database):
    """Where the store cannot be written, this is a private copy of it that ends with the call."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "lineage.db"
        self.name = str(self.path)
        self._is_verified = False
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
        with self._explained():
            files = [directory, *directory.glob("*.db"), *directory.glob("*.lock")]
            self.is_kept = all(os.access(file, os.W_OK) for file in files)
            name = self.path if self.is_kept else ""
            self._connection = sqlite3.connect(
                name, timeout=WRITE_PATIENCE_SECONDS, isolation_level=None
            )
        try:
            if not self.is_kept:
                self._copy_stored()
            self._prepare()
            self._file = self._identity()
            self._verify_if_due()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def is_replaced(self) -> bool:
        """Whether the path no longer leads to the file that is open."""
        return self._identity() != self._file

    def _identity(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_dev, status.st_ino
        return None

    def _copy_stored(self) -> None:
        with self._explained():
            if self.path.is_file():
                with closing(connect_read_only(self.path)) as stored:
                    stored.backup(self._connection)

    def _prepare(self) -> None:
        [(version,)] = self.rows("PRAGMA user_version")
        self._require_known(version)
        self.execute("PRAGMA synchronous = NORMAL")
        if version < FORMAT_VERSION:
            with self.lock("create"), self._explained():
                self._connection.create_function("public", 1, lambda t: t and without_tokens(t))
                self._connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; "
                    f"BEGIN IMMEDIATE; {TABLES} {_SCRUB}"
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                )

    def verify(self) -> None:
        """SQLite has no checksums: a damaged index gives fewer rows, and no error."""
        if not self._is_verified:
            marker = self.path.with_name(_VERIFIED)
            with suppress(OSError):  # First, or a step with too little time would never do more.
                marker.touch()
            try:
                if self.rows("PRAGMA integrity_check(1)") != [("ok",)]:
                    raise self.damaged("it fails SQLite's integrity check")
            except SetupError:
                with suppress(OSError):
                    marker.unlink()
                raise
            self._is_verified = True

    def _verify_if_due(self) -> None:
        """It reads the whole file, so a large one is verified only once a day."""
        with suppress(OSError):
            age = time.time() - self.path.with_name(_VERIFIED).stat().st_mtime
            if self.path.stat().st_size > _SMALL_BYTES and 0 <= age < _VERIFY_EVERY_SECONDS:
                return
        self.verify()

    def rows(self, query: str, values: Values = ()) -> list[Any]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._explained():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._connection.rollback()

    @contextmanager
    def lock(self, name: str, patience: float = LOCK_PATIENCE_SECONDS) -> Iterator[None]:
        """SQLite's own file lock is portable."""
        if not self.is_kept:
            yield
            return
        path, deadline = self.path.with_name(f"{name}.lock"), time.monotonic() + patience
        with self._explained():
            holder = sqlite3.connect(path, timeout=min(patience, _LOCK_TRY_SECONDS))
        with closing(holder):
            while not holder.in_transaction:
                waiting = [BusyError] if time.monotonic() < deadline else []
                with suppress(*waiting), self._explained():
                    holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            if "locked" in str(error):
                raise self._busy() from None
            raise SetupError(
                f"Cannot use the store {self.name}: {getattr(error, 'strerror', error)}.",
                "Make sure that its folder is writable and that its disk has room, "
                "or point MELTANO_SYS_DIR_ROOT at another folder.",
            ) from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(str(error)) from None


class PrivateDatabase(SqliteDatabase):
    """Empty tables that end with the call, in the name of another store."""

    def __init__(self, store: Database) -> None:
        self.path, self.name, self.is_shared = store.path, store.name, store.is_shared
        self._how_to_write, self._how_to_restart = store._how_to_write, store._how_to_restart
        self.is_kept, self._is_verified = False, True
        self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        with self._explained():
            self._connection.executescript(f"BEGIN; {TABLES} COMMIT;")

    def is_replaced(self) -> bool:
        return False
