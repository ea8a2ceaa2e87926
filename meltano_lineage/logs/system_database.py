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
from meltano_lineage.project.database_server import DatabaseServer
from meltano_lineage.store.evidence.runs import PipelineRun

# Meltano's own limits for a run to count as alive.
_HEARTBEAT_VALID = timedelta(minutes=5)
_HEARTBEATLESS_VALID = timedelta(hours=24)
# A block's row is written about when its first line is, or later if plugins must be installed.
_START_LAG = timedelta(minutes=10)
_CLOSING_TIME = timedelta(seconds=1)
_PULSE = timedelta(seconds=1.5)  # Meltano beats once a second.
_MISSED_BEATS = timedelta(seconds=3)
_DAY = timedelta(days=1)
_POLL_SECONDS = 0.2
_LOCK_WAIT_SECONDS = 1
_RUN_ID = "replace(CAST(run_id AS TEXT), '-', '')"
_ROWS = f"SELECT job_name, state, {_RUN_ID}, started_at, ended_at, last_heartbeat_at FROM runs"
_AROUND = f"""
    {_ROWS} WHERE state IN ('RUNNING', 'SUCCESS', 'FAIL') AND started_at < :until
      AND coalesce(ended_at, last_heartbeat_at, started_at) >= :since
"""
_MOST_ROWS = 100_000
# The row ids bound the scan. A state id that `el` made up is a time, then the pipeline.
_LATEST = f"""
    {_ROWS} WHERE id IN (
        SELECT max(id) FROM runs
        WHERE id > (SELECT max(id) FROM runs) - {_MOST_ROWS} AND started_at >= :since
          AND state IN ('RUNNING', 'SUCCESS', 'FAIL')
          AND CASE WHEN state = 'RUNNING' THEN started_at < :starting ELSE ended_at < :until END
          AND {_RUN_ID} NOT IN ({{excepted}})
        GROUP BY CASE WHEN substr(job_name, 1, 19) LIKE '____-__-__T______--'
            THEN substr(job_name, 18) ELSE job_name END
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

    def was_killed_by(self, time: datetime) -> bool:
        """Meltano's next run of the pipeline fails such a row, long after its last heartbeat."""
        return self.state != "SUCCESS" and self.alive_until < (self.ended or time)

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

    def __init__(self, location: Path | DatabaseServer | None) -> None:
        self._location = location
        self._day: date | None = None
        self._rows: list[RunRow] = []

    def row_of(self, run: PipelineRun) -> RunRow | None:
        """The row of a run, if exactly one fits."""
        if self._location is None:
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
        ids = {f"id{n}": each.replace("-", "") for n, each in enumerate(["", *excepted])}
        query = _LATEST.format(excepted=", ".join(f":{name}" for name in ids))
        values = {name: f"{utc(time):%Y-%m-%d %H:%M:%S.%f}" for name, time in times.items()}
        return self._select(query, values | ids)

    def _rows_around(self, day: date) -> list[RunRow]:
        """The table has no index on time, so it is read a day at a time."""
        if day != self._day:
            middle = min(max(day, date.min + _DAY), date.max - 2 * _DAY)
            days = {"since": str(middle - _DAY), "until": str(middle + 2 * _DAY)}
            self._day, self._rows = day, self._select(_AROUND, days)
        return self._rows

    def _select(self, query: str, values: dict[str, str]) -> list[RunRow]:
        found = []
        if isinstance(self._location, DatabaseServer):
            found = self._location.rows(query, values)
        elif self._location:
            try:
                with closing(connect_read_only(self._location, _LOCK_WAIT_SECONDS)) as db:
                    found = db.execute(query, values).fetchall()
            except sqlite3.Error:
                self._location = None
        rows = []
        for row in found:
            with suppress(msgspec.ValidationError):
                rows.append(msgspec.convert(row, RunRow))
        return rows


def heartbeat_of(
    location: Path | DatabaseServer | None, run: PipelineRun, *, wait: bool
) -> tuple[datetime, bool] | None:
    """A running run's latest heartbeat, and whether it has stopped.

    Just after a kill the last beat is still fresh. With `wait`, this waits for the next one.
    """
    first = None
    while (
        (row := SystemDatabase(location).row_of(run)) and row.state == "RUNNING" and row.heartbeat
    ):
        first, age = first or row.heartbeat, datetime.now(timezone.utc) - row.heartbeat
        if not (wait and row.heartbeat == first and timedelta(0) <= age <= _MISSED_BEATS):
            return row.heartbeat, age > _MISSED_BEATS
        sleep(_POLL_SECONDS)
    return None
