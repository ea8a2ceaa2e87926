"""Runs and their setups in the store."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from meltano_lineage.events.parents import Parent
from meltano_lineage.store.database import Database
from meltano_lineage.store.evidence.dbt import DbtEvidence, DbtRun, DbtSetup
from meltano_lineage.store.evidence.definitions import Definition, DefinitionSetup, Version
from meltano_lineage.store.evidence.pipelines import PipelineEvidence, Setup
from meltano_lineage.store.evidence.runs import PipelineRun, Shared

_MOST_LOOKED_BACK = 200
_decode_parent = msgspec.json.Decoder(Parent).decode

Executed = PipelineEvidence | DbtEvidence
"""A job that Meltano ran."""
Stored = Executed | Definition


class _Kind(NamedTuple):
    evidence: type[Any]
    run: type[Any]
    setup: type[Shared]


_KINDS = {
    "pipeline": _Kind(PipelineEvidence, PipelineRun, Setup),
    "dbt": _Kind(DbtEvidence, DbtRun, DbtSetup),
    "definition": _Kind(Definition, Version, DefinitionSetup),
}
_KIND_NAMES = {kind.evidence: name for name, kind in _KINDS.items()}

# A finished run is never rewritten: its first evidence is the closest to the truth.
_SAVE_RUN = """
INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (id) DO UPDATE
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
    until: datetime | None = None
    ids: Collection[str] | None = None
    kind: str | None = None

    def where(self) -> tuple[str, dict[str, Any]]:
        """An SQL condition on `runs`, and its values."""
        conditions = [
            "NOT visiting" if self.ids is None else "id IN (SELECT value FROM json_each(:ids))"
        ]
        if self.environment:
            conditions.append("(environment = :environment OR environment IS NULL)")
        if self.since:
            conditions.append("started >= :since")
        if self.until:
            conditions.append("started < :until")
        if self.kind:
            conditions.append("kind = :kind")
        return " AND ".join(conditions), {
            "kind": self.kind,
            "ids": msgspec.json.encode(list(self.ids or ())).decode(),
            "environment": self.environment,
            "since": self.since and self.since.timestamp(),
            "until": self.until and self.until.timestamp(),
        }


class RunStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._setup = lru_cache(maxsize=64)(self._read_setup)

    def save(self, batch: Sequence[Stored], *, one_off: bool = False) -> None:
        """Add runs, or bring running ones up to date. Call it inside a transaction."""
        database = self.database
        for digest, setup in {item.setup.digest: item.setup for item in batch}.items():
            if not database.rows("SELECT 1 FROM setups WHERE digest = ?", (digest,)):
                body = msgspec.json.encode(setup)
                database.execute("INSERT INTO setups VALUES (?, ?)", (digest, body))
        rows = []
        current = {}
        for item in sorted(batch, key=lambda item: item.run.started):
            run, job = item.run, item.job
            started, kind = run.started.timestamp(), _KIND_NAMES[type(item)]
            indexed = (run.id, kind, job, run.environment, started, run.result, one_off)
            rows.append((*indexed, item.setup.digest, msgspec.json.encode(run)))
            for part in [""] * (run.result == "COMPLETE") + item.parts:
                current[job, part] = (job, part, started, run.id)
        database.execute_many(_SAVE_RUN, rows)
        if not one_off:
            database.execute_many(_SAVE_CURRENT, list(current.values()))

    def keep_current(self, stored: Executed, part: str) -> None:
        """Have the graph hold a run, whatever its result, until another has this part."""
        run = stored.run
        self.database.execute(_SAVE_CURRENT, (stored.job, part, run.started.timestamp(), run.id))

    def finished(self, ids: Collection[str]) -> set[str]:
        """Those of these runs that the project's own history has, and has seen end."""
        where, values = Selection(ids=ids).where()
        query = f"SELECT id FROM runs WHERE {where} AND result != 'RUNNING' AND NOT visiting"
        return {run_id for (run_id,) in self.database.rows(query, values)}

    def of_owner(self, owner: str) -> dict[str, float]:
        """The start of each finished run of a job, and of the jobs whose names go on from it."""
        query = """
            SELECT id, started FROM runs WHERE job >= :owner AND job < :owner || '/'
            AND (job = :owner OR kind = 'dbt') AND result != 'RUNNING' AND NOT visiting
        """
        return dict(self.database.rows(query, {"owner": owner}))

    def get(self, run_id: str) -> Stored | None:
        query = "SELECT kind, body, setup, parent FROM runs WHERE id = ?"
        for name, body, setup, parent in self.database.rows(query, (run_id,)):
            kind = _KINDS[name]
            run = msgspec.json.decode(body, type=kind.run)
            stored: Stored = kind.evidence(
                run, self._setup(name, setup), parent and _decode_parent(parent)
            )
            return stored
        return None

    def set_parent(self, run_id: str, parent: Parent) -> None:
        """Too late once an event is out: to Marquez, a job with a parent is another job."""
        self.database.execute(
            """
            UPDATE runs SET parent = :parent WHERE id = :id AND parent IS NULL
            AND NOT EXISTS (SELECT 1 FROM answers WHERE run = :id)
            AND NOT EXISTS (SELECT 1 FROM settled WHERE run = :id)
            """,
            {"id": run_id, "parent": msgspec.json.encode(parent)},
        )

    def all(self, selection: Selection) -> dict[str, float]:
        """The start of each run, by id."""
        where, values = selection.where()
        query = f"SELECT id, started FROM runs WHERE {where} ORDER BY started, id"
        return dict(self.database.rows(query, values))

    def first_start(self, kind: str) -> datetime | None:
        query = "SELECT started FROM runs WHERE kind = ? AND NOT visiting ORDER BY started LIMIT 1"
        rows = self.database.rows(query, (kind,))
        return datetime.fromtimestamp(rows[0][0], timezone.utc) if rows else None

    def latest(self, selection: Selection) -> Iterator[Stored]:
        """Each job's latest run, whatever its result, oldest first."""
        return self.each(dict(run for runs in self.last(selection, 1) for run in runs.items()))

    def current(self, selection: Selection, *, definitions: bool = True) -> dict[str, float]:
        """The start of each run that is the latest complete one of a job, or of a part of it."""
        where, values = selection.where()
        source = "(SELECT DISTINCT run FROM current) CROSS JOIN runs ON id = run"
        if selection.ids is not None:  # One-off runs are not indexed.
            source, where = "runs", f"{where} AND (result = 'COMPLETE' OR kind = 'dbt')"
        where += "" if definitions else " AND kind != 'definition'"
        query = f"SELECT id, started FROM {source} WHERE {where}"
        starts = dict(self.database.rows(query, values))
        return starts | self._superseded(selection) if selection.until else starts

    def _superseded(self, selection: Selection) -> dict[str, float]:
        """The runs that were current at `until`, of the parts that a later run has since had."""
        where, values = selection.where()
        missing: dict[str, set[str]] = {}
        for job, part in self.database.rows(
            "SELECT job, part FROM current WHERE started >= :until AND part != ''", values
        ):
            missing.setdefault(job, set()).add(part)
        query = f"""
            SELECT id, started FROM runs WHERE job = :job AND {where}
            ORDER BY started DESC LIMIT {_MOST_LOOKED_BACK}
        """
        starts = {}
        for job, parts in missing.items():
            for run_id, started in self.database.rows(query, values | {"job": job}):
                if parts and (stored := self.get(run_id)) and not parts.isdisjoint(stored.parts):
                    parts.difference_update(stored.parts)
                    starts[run_id] = started
        return starts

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
            self.database.rows(query, values | {"job": job, "count": count})
            for (job,) in self.database.rows(_JOBS)
        )
        return [dict(runs) for runs in found if runs]

    def each(self, starts: Mapping[str, float]) -> Iterator[Stored]:
        """Oldest first."""
        return filter(None, map(self.get, sorted(starts, key=starts.__getitem__)))

    def count_by_environment(self, selection: Selection) -> dict[str | None, int]:
        where, values = selection.where()
        query = f"SELECT environment, count(*) FROM runs WHERE {where} GROUP BY 1 ORDER BY 1"
        return dict(self.database.rows(query, values))

    def forget(self, before: datetime) -> None:
        """Delete old runs, but for each job's latest and those pending for a destination in use."""
        database = self.database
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
                self.sweep()

    def sweep(self) -> None:
        """Delete what only deleted runs referred to."""
        self.database.execute("DELETE FROM setups WHERE digest NOT IN (SELECT setup FROM runs)")
        for table in ("settled", "answers"):
            self.database.execute(f"DELETE FROM {table} WHERE run NOT IN (SELECT id FROM runs)")

    def _read_setup(self, kind: str, digest: str) -> Shared:
        [(body,)] = self.database.rows("SELECT body FROM setups WHERE digest = ?", (digest,))
        setup = msgspec.json.decode(body, type=_KINDS[kind].setup)
        setup.digest = digest
        return setup
