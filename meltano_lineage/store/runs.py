"""Runs and their setups in the store."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from meltano_lineage.evidence import Evidence, Setup
from meltano_lineage.logs.runs import PipelineRun
from meltano_lineage.parents import Parent
from meltano_lineage.store.database import Database

_decode_parent = msgspec.json.Decoder(Parent).decode
_decode_run = msgspec.json.Decoder(PipelineRun).decode

# A finished run is never rewritten: its first evidence is the closest to the truth.
_SAVE_RUN = """
INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (id) DO UPDATE
SET job = excluded.job, environment = excluded.environment, result = excluded.result,
    visiting = excluded.visiting, setup = excluded.setup, body = excluded.body
WHERE result = 'RUNNING' OR (visiting AND NOT excluded.visiting)
"""
_SAVE_CURRENT = """
INSERT INTO current VALUES (?, ?, ?, ?) ON CONFLICT (job, part) DO UPDATE
SET started = excluded.started, run = excluded.run WHERE excluded.started >= started
"""
# One index look-up for each job, where DISTINCT would read the whole history.
_JOBS = """
WITH RECURSIVE jobs (name) AS (
    SELECT min(job) FROM runs
    UNION ALL SELECT (SELECT min(job) FROM runs WHERE job > name) FROM jobs WHERE name IS NOT NULL
) SELECT name FROM jobs WHERE name IS NOT NULL
"""


class Selection(Struct, frozen=True, kw_only=True):
    """Which runs a question is about. The default is every run of the project's own logs."""

    environment: str | None = None
    """Runs that had no environment belong to every one."""
    since: datetime | None = None
    ids: Collection[str] | None = None

    def where(self) -> tuple[str, dict[str, Any]]:
        """An SQL condition on `runs`, and its values."""
        conditions = [
            "NOT visiting" if self.ids is None else "id IN (SELECT value FROM json_each(:ids))"
        ]
        if self.environment:
            conditions.append("(environment = :environment OR environment IS NULL)")
        if self.since:
            conditions.append("started >= :since")
        return " AND ".join(conditions), {
            "ids": msgspec.json.encode(list(self.ids or ())).decode(),
            "environment": self.environment,
            "since": self.since and self.since.timestamp(),
        }


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._setup = lru_cache(maxsize=64)(self._read_setup)

    def save(self, batch: Sequence[Evidence], *, visiting: bool = False) -> None:
        """Add runs, or bring running ones up to date. Call it inside a transaction."""
        database = self._database
        for digest, setup in {item.setup.digest: item.setup for item in batch}.items():
            if not database.rows("SELECT 1 FROM setups WHERE digest = ?", (digest,)):
                body = msgspec.json.encode(setup)
                database.execute("INSERT INTO setups VALUES (?, ?)", (digest, body))
        rows = []
        current = {}
        for item in sorted(batch, key=lambda item: item.run.started):
            run, job = item.run, item.job
            started, body = run.started.timestamp(), msgspec.json.encode(run)
            rows.append(
                (
                    run.id,
                    job,
                    run.environment,
                    started,
                    run.result,
                    visiting,
                    item.setup.digest,
                    body,
                )
            )
            if run.result == "COMPLETE":
                for part in ("", *run.extracted):
                    current[job, part] = (job, part, started, run.id)
        database.execute_many(_SAVE_RUN, rows)
        if not visiting:
            database.execute_many(_SAVE_CURRENT, list(current.values()))

    def get(self, run_id: str) -> Evidence | None:
        query = "SELECT body, setup, parent FROM runs WHERE id = ?"
        for body, setup, parent in self._database.rows(query, (run_id,)):
            return Evidence(
                _decode_run(body), self._setup(setup), parent and _decode_parent(parent)
            )
        return None

    def set_parent(self, run_id: str, parent: Parent) -> None:
        """Too late once an event is out: to Marquez, a job with a parent is another job."""
        self._database.execute(
            """
            UPDATE runs SET parent = :parent WHERE id = :id AND parent IS NULL
            AND NOT EXISTS (SELECT 1 FROM answers WHERE run = :id)
            AND NOT EXISTS (SELECT 1 FROM settled WHERE run = :id)
            """,
            {"id": run_id, "parent": msgspec.json.encode(parent)},
        )

    def all(self, selection: Selection) -> Iterator[Evidence]:
        """Oldest first."""
        where, values = selection.where()
        query = f"SELECT id, started FROM runs WHERE {where} ORDER BY started, id"
        return self.each(dict(self._database.rows(query, values)))

    def latest(self, selection: Selection) -> Iterator[Evidence]:
        """Each job's latest run, whatever its result, oldest first."""
        return self.each(ChainMap(*self.last(selection, 1)))

    def current(self, selection: Selection) -> dict[str, float]:
        """The start of each run that is the latest complete one of a job, or of a part of it."""
        where, values = selection.where()
        source = "(SELECT DISTINCT run FROM current) CROSS JOIN runs ON id = run"
        if selection.ids is not None:  # Visitors are not indexed.
            source = "runs"
        query = f"SELECT id, started FROM {source} WHERE {where} AND result = 'COMPLETE'"
        return dict(self._database.rows(query, values))

    def last(
        self, selection: Selection, count: int, *, complete: bool = False
    ) -> list[dict[str, float]]:
        """For each job, the ids and starts of its last runs, newest first."""
        where, values = selection.where()
        where += " AND result = 'COMPLETE'" if complete else ""
        query = f"""
            SELECT id, started FROM runs WHERE job = :job AND {where}
            ORDER BY started DESC LIMIT :count
        """
        found = (
            self._database.rows(query, values | {"job": job, "count": count})
            for (job,) in self._database.rows(_JOBS)
        )
        return [dict(runs) for runs in found if runs]

    def each(self, starts: Mapping[str, float]) -> Iterator[Evidence]:
        """Oldest first."""
        return filter(None, map(self.get, sorted(starts, key=starts.__getitem__)))

    def count_by_environment(self, selection: Selection) -> dict[str | None, int]:
        where, values = selection.where()
        query = f"SELECT environment, count(*) FROM runs WHERE {where} GROUP BY 1 ORDER BY 1"
        return dict(self._database.rows(query, values))

    def forget(self, before: datetime) -> None:
        """Delete old runs, but for each job's latest and those owed to a destination in use."""
        database = self._database
        if not database.rows("SELECT 1 FROM runs WHERE started < ? LIMIT 1", (before.timestamp(),)):
            return
        with database.transaction():
            database.execute(
                """
                DELETE FROM runs WHERE started < :before
                AND id NOT IN (SELECT run FROM current)
                AND id NOT IN (SELECT id FROM (SELECT id, max(started) FROM runs GROUP BY job))
                AND (visiting OR NOT EXISTS (
                    SELECT 1 FROM destinations AS d WHERE tried >= :before
                    AND (d.environment IN ('', runs.environment) OR runs.environment IS NULL)
                    AND NOT EXISTS (SELECT 1 FROM settled WHERE run = id AND destination = name)
                ))
                """,
                {"before": before.timestamp()},
            )
            if database.rows("SELECT changes()")[0][0]:
                database.execute("DELETE FROM setups WHERE digest NOT IN (SELECT setup FROM runs)")
                for table in ("settled", "answers"):
                    database.execute(f"DELETE FROM {table} WHERE run NOT IN (SELECT id FROM runs)")

    def _read_setup(self, digest: str) -> Setup:
        [(body,)] = self._database.rows("SELECT body FROM setups WHERE digest = ?", (digest,))
        setup = msgspec.json.decode(body, type=Setup)
        setup.digest = digest
        return setup
