"""Opens the store that the settings name."""

from __future__ import annotations

import hashlib
import re
from importlib.util import find_spec
from pathlib import Path

from meltano_lineage.errors import StoreDownError
from meltano_lineage.store.database import Database
from meltano_lineage.store.sqlite import SqliteDatabase


def open_store(directory: Path, url: str | None, project_id: str) -> Database:
    if not url:
        return SqliteDatabase(directory)
    if not find_spec("psycopg"):
        raise StoreDownError(
            "The lineage setting `store` needs psycopg, which is not installed.",
            "Add the extra to the utility's `pip_url`, as in `meltano-lineage[postgres]`, "
            "and run `meltano install utility lineage`.",
        )
    from meltano_lineage.store.postgres import PostgresDatabase
    from meltano_lineage.store.read_only import ReadOnlyCopy

    database = PostgresDatabase(url, schema_of(project_id), directory / "lineage.db")
    return database if database.is_kept else ReadOnlyCopy(database)


def schema_of(project: str) -> str:
    """A name that needs no quotes, and that no other project has.

    >>> schema_of("shop")
    'meltano_lineage_shop'
    """
    name = re.sub(r"[^a-z0-9]", "_", project.lower())[:36]
    if name != project:
        name += "_" + hashlib.sha256(project.encode()).hexdigest()[:8]
    return f"meltano_lineage_{name}"
