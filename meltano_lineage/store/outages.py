"""While a shared store is down, the project's SQLite file stands in for it.

Two files beside it say when the shared store last read this machine's log, and whether the
stand-in has runs to hand over.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path

from meltano_lineage.store.copying import merge
from meltano_lineage.store.database import Database
from meltano_lineage.store.sqlite import SqliteDatabase


class Outages:
    def __init__(self, directory: Path, url: str) -> None:
        self._directory = directory
        store = hashlib.sha256(url.rpartition("@")[2].partition("?")[0].encode()).hexdigest()[:8]
        self._last_read = directory / f"shared-{store}.read"
        self._stood_in = directory / f"shared-{store}.down"

    def stand_in(self) -> Database:
        database = SqliteDatabase(self._directory)
        database.is_standing_in = True
        with suppress(OSError):
            self._stood_in.touch()
        return database

    def last_read(self) -> datetime:
        """The shared store has the runs that started before, and delivers them itself."""
        seconds = 0.0
        with suppress(OSError, ValueError):
            seconds = float(self._last_read.read_text())
        return datetime.fromtimestamp(seconds, timezone.utc)

    @contextmanager
    def reading(self, shared: Database) -> Iterator[None]:
        """Around a reading of the log. It starts with what the stand-in has had and sent."""
        began = time.time()
        if self._stood_in.exists():
            with closing(SqliteDatabase(self._directory)) as local:
                merge(local, shared, self.last_read().timestamp())
            with suppress(OSError):
                self._stood_in.unlink()
        yield
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            self._last_read.write_text(repr(began))
