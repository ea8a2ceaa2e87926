"""What each pipeline and dbt plugin has filled, and what of that it has left behind since when.

A run's events tell what was left behind after it. That seldom changes, so only changes are kept.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone

import msgspec

from meltano_lineage.core.text import dotted
from meltano_lineage.store.database import Database
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.runs import Executed
from meltano_lineage.store.sqlite import PrivateDatabase


def owner_of(stored: Executed) -> str:
    """A pipeline's job. All the commands of a dbt plugin have one owner."""
    if isinstance(stored, DbtEvidence):
        return dotted(stored.run.environment, stored.run.plugin)
    return stored.job


class LeftBehindStore:
    def __init__(self, database: Database, *, one_off: bool) -> None:
        self._database = PrivateDatabase(database) if one_off else database

    def owners(self) -> list[str]:
        return [owner for (owner,) in self._database.rows("SELECT owner FROM filled")]

    def filled(self, owner: str) -> FilledTables | None:
        rows = self._database.rows("SELECT body FROM filled WHERE owner = ?", (owner,))
        return self._database.decode(rows[0][0], FilledTables) if rows else None

    def save_filled(self, owner: str, filled: FilledTables) -> None:
        body = msgspec.json.encode(filled)
        self._database.execute(
            "INSERT INTO filled VALUES (?, ?) "
            "ON CONFLICT (owner) DO UPDATE SET body = excluded.body",
            (owner, body),
        )

    def start_from(self, filled: Mapping[str, FilledTables]) -> None:
        """Hold this and nothing else. It is for a plan, whose tables are private."""
        for table in ("filled", "left_behind"):
            self._database.execute(f"DELETE FROM {table}")
        for owner, each in filled.items():
            self.save_filled(owner, each)
            self.save_change(owner, datetime.fromtimestamp(0, timezone.utc), each)

    def encoded_at(self, owner: str, moment: datetime | None) -> bytes | None:
        """What was left behind after the last run that had started by then, or by now."""
        query = """
            SELECT body FROM left_behind WHERE owner = ? AND started <= ?
            ORDER BY started DESC LIMIT 1
        """
        rows = self._database.rows(query, (owner, moment.timestamp() if moment else float("inf")))
        return rows[0][0] if rows else None

    def save_change(self, owner: str, started: datetime, filled: FilledTables) -> bool:
        """Keep what is left behind after a run, if that has changed. Say whether it has."""
        left, before = filled.left_behind(), self.encoded_at(owner, None)
        body = msgspec.json.encode(left)
        if body == before or not (before or left.tables or left.ended):
            return False
        self._save_row(owner, started, body)
        return True

    def _save_row(self, owner: str, started: datetime, body: bytes) -> None:
        row = (owner, started.timestamp(), body)
        self._database.execute(
            "INSERT INTO left_behind VALUES (?, ?, ?) "
            "ON CONFLICT (owner, started) DO UPDATE SET body = excluded.body",
            row,
        )

    def correct(self, owner: str, filled: FilledTables) -> None:
        """Change what is left behind now, with no run to tell of it."""
        self.save_filled(owner, filled)
        self._database.execute(
            """
            UPDATE left_behind SET body = :body WHERE owner = :owner
            AND started = (SELECT max(started) FROM left_behind WHERE owner = :owner)
            """,
            {"owner": owner, "body": msgspec.json.encode(filled.left_behind())},
        )

    def update_date(self, owner: str, logged: datetime, started: datetime) -> None:
        """A run that was accounted for has got an earlier start."""
        key, row = (owner, logged.timestamp()), "left_behind WHERE owner = ? AND started = ?"
        for (body,) in self._database.rows(f"SELECT body FROM {row}", key):
            self._database.execute(f"DELETE FROM {row}", key)
            self._save_row(owner, started, body)
        if (filled := self.filled(owner)) and filled.latest == logged:
            filled.latest = started
            self.save_filled(owner, filled)

    def forget(self, before: datetime) -> None:
        """Delete the changes that neither the present nor any kept run goes by."""
        self._database.execute(
            """
            DELETE FROM left_behind AS old WHERE started < :before
            AND started < (SELECT max(started) FROM left_behind WHERE owner = old.owner)
            AND NOT EXISTS (
                SELECT 1 FROM runs WHERE runs.started >= old.started AND runs.started < (
                    SELECT min(started) FROM left_behind
                    WHERE owner = old.owner AND started > old.started
                )
            )
            """,
            {"before": before.timestamp()},
        )
