"""How far each log has been read, in a store that many workers share.

Each log has a document of its own. Its key says enough to find it by the log's content, and to
delete it unread. Paths tell nothing: every container has the same.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from meltano_lineage.store.database import Database

_OPEN, _CLOSED = "open log", "closed log"
_SWEPT = "logs swept"
DAY_SECONDS = 24 * 3600
REMEMBER_SECONDS = 30 * DAY_SECONDS


class LogKey(NamedTuple):
    is_open: bool
    """Whether the log has runs that the store has not seen end."""
    fingerprint: str
    """Of its newest file."""
    end: int
    tail: str
    """A digest of the bytes before `end`, or empty for a state that came from SQLite."""
    time: int
    """When the log last grew. For a closed one, roughly when it was last seen."""

    def __str__(self) -> str:
        return " ".join(map(str, (_OPEN if self.is_open else _CLOSED, *self[1:])))


def open_logs(database: Database) -> list[LogKey]:
    return _keys(database, _OPEN)


def closed_logs(database: Database, fingerprint: str) -> list[LogKey]:
    return _keys(database, f"{_CLOSED} {fingerprint}")


def delete_documents(database: Database, keys: Collection[LogKey | str]) -> None:
    database.execute_many("DELETE FROM documents WHERE key = ?", [(str(key),) for key in keys])


def forget_unseen_logs(database: Database, now: int) -> None:
    """Once a day, since it lists them all."""
    if abs(now - (database.document(_SWEPT, int) or 0)) > DAY_SECONDS:
        known = _keys(database, _CLOSED)
        delete_documents(database, [key for key in known if now - key.time > REMEMBER_SECONDS])
        database.save_document(_SWEPT, now)


def _keys(database: Database, start: str) -> list[LogKey]:
    query = "SELECT key FROM documents WHERE key >= ? AND key < ?"
    found = (key.split(" ") for (key,) in database.rows(query, (f"{start} ", f"{start}!")))
    return [
        LogKey(start == _OPEN, fingerprint, int(end), tail, int(time))
        for _, _, fingerprint, end, tail, time, *_ in found
    ]
