"""Settings that `meltano config set --store=db` put in the system database."""

from __future__ import annotations

import io
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

from meltano_lineage.core.files import connect_read_only
from meltano_lineage.errors import SetupError
from meltano_lineage.project.database_server import DatabaseServer

_QUERY = "SELECT namespace, name, value FROM plugin_settings WHERE enabled"


class _DataUnpickler(pickle.Unpickler):
    """Meltano pickles the values. Plain data needs no class, so none may be loaded."""

    def find_class(self, module: str, name: str, /) -> NoReturn:
        raise pickle.UnpicklingError


def read_stored_settings(database: Path | DatabaseServer | None) -> dict[str, dict[str, Any]]:
    """Values by `<type>.<plugin>.default` and setting name."""
    rows = database.rows(_QUERY, {}) if isinstance(database, DatabaseServer) else _rows(database)
    stored: dict[str, dict[str, Any]] = {}
    for namespace, name, pickled in rows:
        try:
            value = _DataUnpickler(io.BytesIO(pickled)).load()
        except (pickle.UnpicklingError, EOFError, TypeError, ValueError):
            continue  # Dates and decimals, which locate no dataset.
        stored.setdefault(namespace, {})[name] = value
    return stored


def _rows(database: Path | None) -> list[Any]:
    if database is None or not database.is_file():
        return []
    try:
        with closing(connect_read_only(database)) as connection:
            if not connection.execute("PRAGMA table_info(plugin_settings)").fetchall():
                return []
            return connection.execute(_QUERY).fetchall()
    except sqlite3.Error as error:
        raise SetupError(
            f"Cannot read settings from Meltano's system database {database}: {error}.",
            "Check the file and its permissions.",
        ) from None
