"""Opens the store that the settings name."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from meltano_lineage.errors import PSYCOPG_FIX, StoreDownError
from meltano_lineage.store.database import Database
from meltano_lineage.store.sqlite import SqliteDatabase


def open_store(directory: Path, url: str | None, project_id: str | None) -> Database:
    if not url:
        return SqliteDatabase(directory)
    if not find_spec("psycopg"):
        raise StoreDownError(
            "The lineage setting `store` needs psycopg, which is not installed.",
            PSYCOPG_FIX,
        )
    from meltano_lineage.store.postgres import PostgresDatabase
    from meltano_lineage.store.read_only import ReadOnlyCopy

    database = PostgresDatabase(url, project_id, directory / "lineage.db")
    return database if database.is_kept else ReadOnlyCopy(database)
