"""What each destination has accepted, and what it has refused."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from meltano_lineage.store.database import Database
from meltano_lineage.store.runs import Selection

MOST_RETRIES = 10
_MOST_LOOKED_BACK = 200
_ANSWERS = """(
    SELECT destination, run, event, title, refusal, coalesce(count, 0) AS retried
    FROM answers LEFT JOIN retries USING (run, destination, event)
) AS answered"""
_ONE_EVENT = "destination = ? AND run = ? AND event = ?"


class SetAside(NamedTuple):
    destination: str
    event: str
    reason: str
    retries_left: int = MOST_RETRIES


class Answers(NamedTuple):
    """What became of one run's events, by their keys."""

    is_settled: bool
    """All are answered, and the accepted ones are no longer listed."""
    listed: set[str]
    refused: set[str]
    """Set aside or dismissed."""
    to_retry: set[str]

    def is_pending(self, event: str) -> bool:
        return not self.is_settled and event not in self.listed

    def is_accepted(self, event: str) -> bool:
        return not self.is_pending(event) and event not in self.refused


class Effort(NamedTuple):
    """How hard the next publish tries. It grows after one that the destination held up."""

    patience: float = 1
    """How many times the timeout to wait for an answer."""
    probes: int = 4
    """How many later events to try after a refusal, to see whether any passes."""


class Deliveries:
    """What one destination has had. A run's events are listed until all are answered.

    An answer with a `title` is a refusal. The event is set aside while it has a `refusal` too, and
    is dismissed once it has not.
    """

    def __init__(self, database: Database, destination: str, environment: str | None) -> None:
        database.require_kept()
        self._database = database
        self._destination = destination
        # This write also fails on a full disk before anything is sent that cannot be recorded.
        database.execute(
            "INSERT INTO destinations VALUES (?, ?, ?) "
            "ON CONFLICT (name, environment) DO UPDATE SET tried = excluded.tried",
            (destination, environment or "", time.time()),
        )
        database.execute(
            """
            DELETE FROM retries WHERE NOT EXISTS (
                SELECT 1 FROM answers AS a WHERE refusal IS NOT NULL AND
                (a.run, a.destination, a.event) = (retries.run, retries.destination, retries.event)
            )
            """
        )

    def transaction(self) -> AbstractContextManager[None]:
        return self._database.transaction()

    def pending(self, selection: Selection) -> dict[str, float]:
        """The start of each run that is not settled, by id."""
        return self._runs(
            selection,
            "NOT EXISTS (SELECT 1 FROM settled WHERE run = id AND destination = :destination)",
        )

    def to_retry(self, selection: Selection) -> dict[str, float]:
        """The start of each run with a set-aside event that has retries left, by id."""
        return self._runs(
            selection,
            f"""id IN (
                SELECT run FROM {_ANSWERS} WHERE destination = :destination
                AND refusal IS NOT NULL AND retried < {MOST_RETRIES}
            )""",
        )

    def _runs(self, selection: Selection, condition: str) -> dict[str, float]:
        where, values = selection.where()
        query = f"SELECT id, started FROM runs WHERE {where} AND {condition} ORDER BY started, id"
        return dict(self._database.rows(query, values | {"destination": self._destination}))

    def latest_answered(self) -> float:
        """When the newest run started of which the destination has had an event."""
        query = """
            SELECT started FROM runs
            WHERE EXISTS (SELECT 1 FROM settled WHERE run = id AND destination = :destination)
            OR EXISTS (SELECT 1 FROM answers WHERE run = id AND destination = :destination)
            ORDER BY started DESC LIMIT 1
        """
        rows = self._database.rows(query, {"destination": self._destination})
        return float(rows[0][0]) if rows else 0

    def newer(self, run_id: str) -> list[str]:
        """The later runs with answers that may be about the same jobs, newest first."""
        query = f"""
            SELECT new.id FROM runs AS old, runs AS new
            WHERE old.id = :run AND (new.started, new.id) > (old.started, old.id)
            AND new.kind = old.kind
            AND coalesce(new.environment, '') = coalesce(old.environment, '')
            AND (new.job = old.job OR new.kind = 'dbt') AND (
                EXISTS (SELECT 1 FROM settled WHERE run = new.id AND destination = :destination) OR
                EXISTS (SELECT 1 FROM answers WHERE run = new.id AND destination = :destination)
            )
            ORDER BY new.started DESC, new.id DESC LIMIT {_MOST_LOOKED_BACK}
        """
        values = {"run": run_id, "destination": self._destination}
        return [newer for (newer,) in self._database.rows(query, values)]

    def answers(self, run_id: str) -> Answers:
        key, where = (self._destination, run_id), "WHERE destination = ? AND run = ?"
        rows = self._database.rows(
            f"SELECT event, title, refusal IS NOT NULL AND retried < {MOST_RETRIES} "
            f"FROM {_ANSWERS} {where}",
            key,
        )
        return Answers(
            bool(self._database.rows(f"SELECT 1 FROM settled {where}", key)),
            {event for event, _, _ in rows},
            {event for event, title, _ in rows if title},
            {event for event, _, is_due in rows if is_due},
        )

    def record(
        self, run_id: str, event: str, title: str | None = None, refusal: str | None = None
    ) -> None:
        self._database.execute(
            "INSERT INTO answers VALUES (?, ?, ?, ?, ?) ON CONFLICT (run, destination, event) "
            "DO UPDATE SET title = excluded.title, refusal = excluded.refusal",
            (self._destination, run_id, event, title, refusal),
        )

    def count_retry(self, run_id: str, event: str, refusal: str) -> None:
        """Note that an event which was set aside has been refused again."""
        key = (self._destination, run_id, event)
        self._database.execute(
            f"UPDATE answers SET refusal = ? WHERE {_ONE_EVENT} AND refusal IS NOT NULL",
            (refusal, *key),
        )
        self._database.execute(
            "INSERT INTO retries VALUES (?, ?, ?, 1) "
            "ON CONFLICT (run, destination, event) DO UPDATE SET count = retries.count + 1",
            key,
        )

    def repeat(self, run_id: str, event: str, all_events: Iterable[str]) -> None:
        """Make one accepted event of a run pending again. Call it inside a transaction."""
        key, database = (self._destination, run_id), self._database
        if database.rows("SELECT 1 FROM settled WHERE destination = ? AND run = ?", key):
            database.execute("DELETE FROM settled WHERE destination = ? AND run = ?", key)
            database.execute_many(
                "INSERT INTO answers VALUES (?, ?, ?, NULL, NULL) ON CONFLICT DO NOTHING",
                [(*key, each) for each in all_events],
            )
        database.execute(f"DELETE FROM answers WHERE {_ONE_EVENT}", (*key, event))

    def settle(self, run_id: str) -> None:
        key = (self._destination, run_id)
        with self._database.transaction():
            self._database.execute("INSERT INTO settled VALUES (?, ?) ON CONFLICT DO NOTHING", key)
            self._database.execute(
                "DELETE FROM answers WHERE destination = ? AND run = ? AND title IS NULL", key
            )

    def reopen(self, selection: Selection) -> None:
        """Make the selected runs pending again."""
        where, values = selection.where()
        with self._database.transaction():
            for table in ("settled", "answers", "retries"):
                self._database.execute(
                    f"DELETE FROM {table} WHERE destination = :destination "
                    f"AND run IN (SELECT id FROM runs WHERE {where})",
                    values | {"destination": self._destination},
                )

    def effort(self) -> Effort:
        query = "SELECT patience, probes FROM efforts WHERE destination = ?"
        rows = self._database.rows(query, (self._destination,))
        return Effort(*rows[0]) if rows else Effort()

    def save_effort(self, effort: Effort) -> None:
        self._database.execute(
            "INSERT INTO efforts VALUES (?, ?, ?) ON CONFLICT (destination) "
            "DO UPDATE SET patience = excluded.patience, probes = excluded.probes",
            (self._destination, *effort),
        )


def set_aside(database: Database, selection: Selection) -> list[SetAside]:
    """The events that were refused, and neither delivered nor dismissed since. Oldest first."""
    where, values = selection.where()
    query = f"""
        SELECT destination, title, refusal, {MOST_RETRIES} - retried
        FROM {_ANSWERS} CROSS JOIN runs WHERE id = run AND refusal IS NOT NULL AND {where}
        ORDER BY started, id, title
    """
    return [
        SetAside(to, event, why, max(left, 0))
        for to, event, why, left in database.rows(query, values)
    ]


def dismiss(database: Database, events: Sequence[SetAside]) -> None:
    database.require_kept("Cannot dismiss: deliveries are")
    with database.transaction():
        database.execute_many(
            "UPDATE answers SET refusal = NULL WHERE destination = ? AND title = ?",
            [(each.destination, each.event) for each in events],
        )


def overdue(database: Database, selection: Selection) -> dict[str, int]:
    """How many finished runs the latest publish left pending, under its destination's name."""
    where, values = selection.where()
    query = f"""
        WITH last (name, tried) AS (
            SELECT name, tried FROM destinations
            WHERE CAST(:environment AS TEXT) IS NULL OR environment IN ('', :environment)
            ORDER BY tried DESC LIMIT 1
        )
        SELECT name, count(*) FROM last, runs
        WHERE {where} AND started < tried AND result != 'RUNNING'
        AND NOT EXISTS (SELECT 1 FROM settled WHERE run = id AND destination = name) GROUP BY name
    """
    return dict(database.rows(query, values))
