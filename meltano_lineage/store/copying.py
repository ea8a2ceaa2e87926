"""Copies between a SQLite store and a shared one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from meltano_lineage.store.database import Database, Texts, among
from meltano_lineage.store.marquez_notes import add_column_types
from meltano_lineage.store.retention import sweep
from meltano_lineage.store.runs import SAVE_CURRENT, SAVE_RUN, RunStore

_BATCH = 200
_DELIVERIES = ("answers", "retries", "settled")


def columns_of(database: Database) -> dict[str, list[str]]:
    """By table, of a SQLite store."""
    tables = database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
    query = "SELECT name FROM pragma_table_info(?)"
    return {table[0]: [name for (name,) in database.rows(query, table)] for table in tables}


def add_rows(database: Database, table: str, rows: Sequence[Sequence[Any]]) -> None:
    """Those that it lacks."""
    if rows:
        values = ", ".join("?" * len(rows[0]))
        database.execute_many(f"INSERT INTO {table} VALUES ({values}) ON CONFLICT DO NOTHING", rows)


def merge(local: Database, shared: Database, since: float | None = None) -> int:
    """Add a SQLite store's runs since then, with their deliveries. Say how many were new.

    What the shared store already has stays as it is, so this is safe to repeat. With `since`, the
    only documents are of what Marquez has had: the log is read again, for the ends of earlier runs.
    """
    local.verify()
    with local.lock("read"), local.lock("publish"), shared.transaction():
        ids = _own_runs(local, shared, since or 0)
        before = RunStore(shared).count()
        for start in range(0, len(ids), _BATCH):
            _copy_runs(local, shared, {"ids": Texts(ids[start : start + _BATCH])})
        owners = {owner for (owner,) in shared.rows("SELECT owner FROM filled")}
        for table in ("filled", "left_behind"):
            rows = local.rows(f"SELECT * FROM {table}")
            add_rows(shared, table, [row for row in rows if row[0] not in owners])
        which = "" if since is None else "WHERE key LIKE 'marquez %'"
        add_rows(shared, "documents", local.rows(f"SELECT * FROM documents {which}"))
        add_column_types(local, shared)
        for table in ("setups", "dbt_nodes", "destinations", "efforts"):
            add_rows(shared, table, local.rows(f"SELECT * FROM {table}"))
        sweep(RunStore(shared))
        return RunStore(shared).count() - before


def _own_runs(local: Database, shared: Database, since: float) -> list[str]:
    """Not a definition of which the shared store has its own version."""
    defined = {job for (job,) in shared.rows("SELECT job FROM runs WHERE kind = 'definition'")}
    rows = local.rows("SELECT id, kind, job FROM runs WHERE started >= ? ORDER BY rowid", (since,))
    return [run for run, kind, job in rows if kind != "definition" or job not in defined]


def _copy_runs(local: Database, shared: Database, ids: dict[str, Texts]) -> None:
    rows = local.rows(f"SELECT * FROM runs WHERE id {among('ids')} ORDER BY rowid", ids)
    shared.execute_many(SAVE_RUN, [(*row[:6], bool(row[6]), *row[7:]) for row in rows])
    of_runs = f"WHERE run {among('ids')}"
    shared.execute_many(SAVE_CURRENT, local.rows(f"SELECT * FROM current {of_runs}", ids))
    settled = set(shared.rows(f"SELECT destination, run FROM settled {of_runs}", ids))
    for table in _DELIVERIES:
        rows = local.rows(f"SELECT * FROM {table} {of_runs}", ids)
        add_rows(shared, table, [row for row in rows if row[:2] not in settled])
