"""What each destination has accepted, and what it will never accept."""

from __future__ import annotations

import time
from typing import NamedTuple

from meltano_lineage.store.database import Database
from meltano_lineage.store.runs import Selection


class SetAside(NamedTuple):
    destination: str
    event: str
    reason: str


class Deliveries:
    """What one destination has had. A run's events are listed until all are answered."""

    def __init__(self, database: Database, destination: str, environment: str | None) -> None:
        database.require_kept()
        self._database = database
        self._destination = destination
        # This write also fails on a full disk before anything is sent that cannot be recorded.
        database.execute(
            "REPLACE INTO destinations VALUES (?, ?, ?)",
            (destination, environment or "", time.time()),
        )

    def pending(self, selection: Selection) -> dict[str, str]:
        """The job of each run that is not settled, by run id, oldest first."""
        where, values = selection.where()
        query = f"""
            SELECT id, job FROM runs WHERE {where}
            AND id NOT IN (SELECT run FROM settled WHERE destination = :destination)
            ORDER BY started, id
        """
        return dict(self._database.rows(query, values | {"destination": self._destination}))

    def answered(self, run_id: str) -> set[str]:
        query = "SELECT event FROM answers WHERE destination = ? AND run = ?"
        return {event for (event,) in self._database.rows(query, (self._destination, run_id))}

    def record(
        self, run_id: str, event: str, title: str | None = None, refusal: str | None = None
    ) -> None:
        self._database.execute(
            "REPLACE INTO answers VALUES (?, ?, ?, ?, ?)",
            (self._destination, run_id, event, title, refusal),
        )

    def settle(self, run_id: str) -> None:
        key = (self._destination, run_id)
        with self._database.transaction():
            self._database.execute("REPLACE INTO settled VALUES (?, ?)", key)
            self._database.execute(
                "DELETE FROM answers WHERE destination = ? AND run = ? AND refusal IS NULL", key
            )

    def reopen(self, selection: Selection) -> None:
        """Make the selected runs pending again."""
        where, values = selection.where()
        with self._database.transaction():
            for table in ("settled", "answers"):
                self._database.execute(
                    f"DELETE FROM {table} WHERE destination = :destination "
                    f"AND run IN (SELECT id FROM runs WHERE {where})",
                    values | {"destination": self._destination},
                )


def set_aside(database: Database, selection: Selection) -> list[SetAside]:
    """The refused events of each job's latest run."""
    where, values = selection.where()
    query = f"""
        SELECT destination, title, refusal FROM answers WHERE refusal IS NOT NULL
        AND run IN (SELECT id FROM (SELECT id, max(started) FROM runs WHERE {where} GROUP BY job))
    """
    return [SetAside(*row) for row in database.rows(query, values)]


def overdue(database: Database, selection: Selection) -> dict[str, int]:
    """How many finished runs the latest publish left pending, under its destination's name."""
    where, values = selection.where()
    query = f"""
        WITH last (name, tried) AS (
            SELECT name, tried FROM destinations
            WHERE :environment IS NULL OR environment IN ('', :environment)
            ORDER BY tried DESC LIMIT 1
        )
        SELECT name, count(*) FROM last, runs
        WHERE {where} AND started < tried AND result != 'RUNNING'
        AND id NOT IN (SELECT run FROM settled WHERE destination = name) GROUP BY name
    """
    return dict(database.rows(query, values))
