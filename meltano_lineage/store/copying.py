"""Copies between a SQLite store and a shared one."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

from meltano_lineage.store.database import Database
from meltano_lineage.store.sqlite import PrivateDatabase

if TYPE_CHECKING:
    from meltano_lineage.store.postgres import PostgresDatabase


def private_copy(shared: PostgresDatabase) -> Database:
    """For a role that may only read: what it finds in its own checkout goes no further."""
    copy = PrivateDatabase(shared)
    with closing(shared), shared.snapshot(), copy.transaction():
        for table, columns in _columns(copy).items():
            order = " ORDER BY rowid" if table == "runs" else ""
            rows = shared.rows(f"SELECT {', '.join(columns)} FROM {table}{order}")
            copy.execute_many(_insert(table, columns), rows)
    return copy


def _columns(database: Database) -> dict[str, list[str]]:
    """By table, of a SQLite store."""
    tables = database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
    query = "SELECT name FROM pragma_table_info(?)"
    return {table[0]: [name for (name,) in database.rows(query, table)] for table in tables}


def _insert(table: str, columns: list[str]) -> str:
    return f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))}) ON CONFLICT DO NOTHING"
