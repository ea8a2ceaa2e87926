"""The store's file: its tables, format version, transactions and locks."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from meltano_lineage.core.files import connect_read_only
from meltano_lineage.core.urls import without_tokens
from meltano_lineage.errors import BusyError, DamagedStoreError, SetupError

T = TypeVar("T")

FORMAT_VERSION = 2
_VERIFIED = "verified"
_VERIFY_EVERY_SECONDS = 24 * 3600
_SMALL_BYTES = 4 * 2**20
LOCK_PATIENCE_SECONDS = 600
_LOCK_TRY_SECONDS = 0.1  # No signal is handled while SQLite waits.

LEFT_BEHIND_TABLES = """
CREATE TABLE IF NOT EXISTS {schema}.filled (owner TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS {schema}.left_behind (  -- a row for each run that changed it
    owner TEXT NOT NULL,
    started REAL NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (owner, started)
);
"""
_TABLES = f"""
{LEFT_BEHIND_TABLES.format(schema="main")}
CREATE TABLE IF NOT EXISTS documents (key TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS setups (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS dbt_nodes (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    job TEXT NOT NULL,
    environment TEXT,
    started REAL NOT NULL,
    result TEXT NOT NULL,
    visiting INTEGER NOT NULL,  -- seen only in a log that was named for one call
    setup TEXT NOT NULL,
    parent BLOB,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS runs_by_time ON runs (started, id, environment, visiting, job);
CREATE INDEX IF NOT EXISTS runs_by_job ON runs (job, started, environment, visiting, result, id);
CREATE INDEX IF NOT EXISTS definitions ON runs (environment) WHERE kind = 'definition';
CREATE TABLE IF NOT EXISTS current (  -- the latest complete run of each part of each job
    job TEXT NOT NULL,
    part TEXT NOT NULL,
    started REAL NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (job, part)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS destinations (
    name TEXT NOT NULL,
    environment TEXT NOT NULL,  -- empty for all
    tried REAL NOT NULL,
    PRIMARY KEY (name, environment)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS settled (
    destination TEXT NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (run, destination)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS answers (
    destination TEXT NOT NULL,
    run TEXT NOT NULL,
    event TEXT NOT NULL,
    title TEXT,
    refusal TEXT,
    PRIMARY KEY (run, destination, event)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS retries (  -- how often an event was refused after it was set aside
    destination TEXT NOT NULL,
    run TEXT NOT NULL,
    event TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run, destination, event)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS efforts (
    destination TEXT PRIMARY KEY,
    patience REAL NOT NULL,
    probes INTEGER NOT NULL
) WITHOUT ROWID;
"""
# Format 1 kept tokens in URLs, and literals in its cache. A destination keeps what it has had.
_SCRUB = """
UPDATE OR REPLACE destinations SET name = public(name) WHERE name != public(name);
UPDATE OR REPLACE settled SET destination = public(destination)
    WHERE destination != public(destination);
UPDATE OR REPLACE answers SET destination = public(destination), refusal = public(refusal);
DELETE FROM documents WHERE key LIKE '% analyses %';
"""


class Database:
    """Where the store cannot be written, this is a private copy of it that ends with the call."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "lineage.db"
        self._is_verified = False
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
        with self._explained():
            files = [directory, *directory.glob("*.db"), *directory.glob("*.lock")]
            self.is_kept = all(os.access(file, os.W_OK) for file in files)
            name = self.path if self.is_kept else ""
            self._connection = sqlite3.connect(name, timeout=60, isolation_level=None)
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

    def require_kept(self, refusal: str = "Cannot publish: deliveries are") -> None:
        """For work that a private copy would lose: each publish would send every event again."""
        if not self.is_kept:
            raise SetupError(
                f"{refusal} recorded in {self.path}, which is not writable.",
                "Make its folder writable, or point MELTANO_SYS_DIR_ROOT at one that is.",
            )

    def _copy_stored(self) -> None:
        with self._explained():
            if self.path.is_file():
                with closing(connect_read_only(self.path)) as stored:
                    stored.backup(self._connection)

    def _prepare(self) -> None:
        [(version,)] = self.rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise SetupError(
                f"{self.path} has format {version}, written by a newer meltano-lineage.",
                "Upgrade meltano-lineage.",
            )
        self.execute("PRAGMA synchronous = NORMAL")
        if version < FORMAT_VERSION:
            with self.lock("create"), self._explained():
                self._connection.create_function("public", 1, lambda t: t and without_tokens(t))
                self._connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; "
                    f"BEGIN IMMEDIATE; {_TABLES} {_SCRUB}"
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

    def decode(self, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, TypeError):
            raise self.damaged("an entry cannot be read") from None

    def damaged(self, how: str) -> DamagedStoreError:
        return DamagedStoreError(
            f"The store {self.path} is damaged: {how}.",
            "Restore it from a backup, or move it away to start again from the logs.",
        )

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def execute(self, statement: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> None:
        self.rows(statement, values)

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._explained():
            self._connection.executemany(statement, rows)

    def document(self, key: str, kind: type[T]) -> T | None:
        rows = self.rows("SELECT body FROM documents WHERE key = ?", (key,))
        return self.decode(rows[0][0], kind) if rows else None

    def save_document(self, key: str, value: object) -> None:
        self.execute("REPLACE INTO documents VALUES (?, ?)", (key, msgspec.json.encode(value)))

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
        """Keep other processes out. SQLite's file lock is portable and dies with its holder."""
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
                raise BusyError(
                    f"Another meltano-lineage is using {self.path}.", "Try again when it has ended."
                ) from None
            raise SetupError(
                f"Cannot use the store {self.path}: {getattr(error, 'strerror', error)}.",
                "Make sure that its folder is writable and that its disk has room, "
                "or point MELTANO_SYS_DIR_ROOT at another folder.",
            ) from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(str(error)) from None
