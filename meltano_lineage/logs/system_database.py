"""Meltano's `runs` table, read-only: a second source where the log alone cannot tell."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from time import sleep

import msgspec

from meltano_lineage.core.files import connect_read_only
from meltano_lineage.logs.lines import utc
from meltano_lineage.store.evidence.runs import PipelineRun

# Meltano's own limits for a run to count as alive.
_HEARTBEAT_VALID = timedelta(minutes=5)
_HEARTBEATLESS_VALID = timedelta(hours=24)
# A block's row is written about when its first line is, or later if plugins must be installed.
_START_LAG = timedelta(minutes=10)
_CLOSING_TIME = timedelta(seconds=1)
_PULSE = timedelta(seconds=1.5)  # Meltano beats once a second.
_MISSED_BEATS = timedelta(seconds=3)
_POLL_SECONDS = 0.2
_LOCK_WAIT_SECONDS = 1
_QUERY = """
    SELECT job_name, state, run_id, started_at, ended_at, last_heartbeat_at FROM runs
    WHERE state IN ('RUNNING', 'SUCCESS', 'FAIL') AND started_at < date(:day, '+2 days')
      AND coalesce(ended_at, last_heartbeat_at, started_at) >= date(:day, '-1 day')
"""
_MOST_ROWS = 100_000
# The row ids bound the scan. A state id that `el` made up is a time, then the pipeline.
_LATEST = """
    SELECT job_name, state, run_id, started_at, ended_at, last_heartbeat_at FROM runs WHERE id IN (
        SELECT max(id) FROM runs
        WHERE id > (SELECT max(id) FROM runs) - :most AND started_at >= :since
          AND state IN ('RUNNING', 'SUCCESS', 'FAIL')
          AND CASE WHEN state = 'RUNNING' THEN started_at < :starting ELSE ended_at < :until END
          AND replace(run_id, '-', '') NOT IN (SELECT value FROM json_each(:excepted))
        GROUP BY substr(job_name, CASE WHEN job_name GLOB '????-??-??T??????--*' THEN 18 ELSE 1 END)
    ) ORDER BY id
"""


class RunRow(msgspec.Struct, array_like=True):
    state_id: str
    state: str
    run_id: str
    started: datetime
    ended: datetime | None
    heartbeat: datetime | None

    def __post_init__(self) -> None:
        self.started = utc(self.started)
        self.ended = self.ended and utc(self.ended)
        self.heartbeat = self.heartbeat and utc(self.heartbeat)

    def is_of(self, run_id: str) -> bool:
        return self.run_id.replace("-", "") == run_id.replace("-", "")

    def fits(self, run: PipelineRun) -> bool:
        if run.state_id not in (None, self.state_id):
            return False
        if run.meltano_run_id:
            return self.is_of(run.meltano_run_id) and run.started >= self.earliest_line
        return self.started <= run.started <= self.alive_until

    @property
    def earliest_line(self) -> datetime:
        return self.started - _START_LAG

    def is_beating_at(self, time: datetime) -> bool:
        return bool(self.heartbeat and time - self.heartbeat < _PULSE and time < self.alive_until)

    @property
    def alive_until(self) -> datetime:
        limit = self.started + _HEARTBEATLESS_VALID
        if self.heartbeat:
            limit = self.heartbeat + _HEARTBEAT_VALID
        return min(limit, self.ended) if self.heartbeat and self.ended else self.ended or limit


class SystemDatabase:
    """A database that is missing, locked or of another schema has no rows."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._day: date | None = None
        self._rows: list[RunRow] = []

    def row_of(self, run: PipelineRun) -> RunRow | None:
        """The row of a run, if exactly one fits."""
        if self._path is None:
            return None
        rows = [
            row
            for row in self._rows_around(run.started.date())
            if run.state_id in (None, row.state_id) and run.started <= row.alive_until
        ]
        if run.meltano_run_id:
            latest = run.started + _START_LAG
            rows = [row for row in rows if row.is_of(run.meltano_run_id) and row.started <= latest]
            return min(rows, key=lambda row: abs(row.started - run.started), default=None)
        pair = f":{run.extractor}-to-{run.loader or ''}"
        rows = [row for row in rows if row.started <= run.started and pair in row.state_id]
        if len({row.state_id for row in rows}) != 1:
            return None
        return max(rows, key=lambda row: row.started)

    def rows_ended(self, time: datetime, state: str, run_id: str | None) -> list[RunRow]:
        """The rows that an end line can stand for. Meltano closes the row, then logs the line."""
        return [
            row
            for row in self._rows_around(time.date())
            if row.state == state
            and row.ended
            and timedelta(0) <= time - row.ended < _CLOSING_TIME
            and (run_id is None or row.is_of(run_id))
        ]

    def latest_rows(
        self, since: datetime, until: datetime, excepted: Collection[str]
    ) -> list[RunRow]:
        """Each pipeline's latest run that had surely logged by `until`, but for some run ids."""
        times = {"since": since, "until": until, "starting": until - _START_LAG}
        values: dict[str, object] = {k: f"{utc(t):%Y-%m-%d %H:%M:%S.%f}" for k, t in times.items()}
        ids = msgspec.json.encode([run_id.replace("-", "") for run_id in excepted]).decode()
        return self._select(_LATEST, values | {"most": _MOST_ROWS, "excepted": ids})

    def _rows_around(self, day: date) -> list[RunRow]:
        """The table has no index on time, so it is read a day at a time."""
        if day != self._day:
            self._day, self._rows = day, self._select(_QUERY, {"day": day.isoformat()})
        return self._rows

    def _select(self, query: str, values: dict[str, object]) -> list[RunRow]:
        if self._path is None:
            return []
        try:
            with closing(connect_read_only(self._path, _LOCK_WAIT_SECONDS)) as db:
                found = db.execute(query, values).fetchall()
        except sqlite3.Error:
            self._path, found = None, []
        rows = []
        for row in found:
            with suppress(msgspec.ValidationError):
                rows.append(msgspec.convert(row, RunRow))
        return rows


def heartbeat_of(
    path: Path | None, run: PipelineRun, *, wait: bool
) -> tuple[datetime, bool] | None:
    """A running run's latest heartbeat, and whether it has stopped.

    Just after a kill the last beat is still fresh. With `wait`, this waits for the next one.
    """
    first = None
    while (row := SystemDatabase(path).row_of(run)) and row.state == "RUNNING" and row.heartbeat:
        first, age = first or row.heartbeat, datetime.now(timezone.utc) - row.heartbeat
        if not (wait and row.heartbeat == first and timedelta(0) <= age <= _MISSED_BEATS):
            return row.heartbeat, age > _MISSED_BEATS
        sleep(_POLL_SECONDS)
    return None
