"""Runs and their setups in the store."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.core.transforms import Transform
from meltano_lineage.events.parents import Parent
from meltano_lineage.store.database import Database, Texts, among
from meltano_lineage.store.evidence.dbt import DbtEvidence, DbtRun, DbtSetup
from meltano_lineage.store.evidence.definitions import Definition, DefinitionSetup, Version
from meltano_lineage.store.evidence.pipelines import PipelineEvidence, Setup
from meltano_lineage.store.evidence.runs import PipelineRun, Shared
from meltano_lineage.store.repeats import Repeats

_MOST_LOOKED_BACK = 200
_READ_AT_ONCE = 32
_VERDICT = "!"
"""Marks the parts in `current` that states need, and lineage does not."""
_IS_VERDICT = f"substr(part, 1, 1) = '{_VERDICT}'"
ROW_COUNTS = "rows "
"""Before a run's id, the key of the document that has its row counts."""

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
SAVE_RUN = """
INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
SET job = excluded.job, environment = excluded.environment, result = excluded.result,
    visiting = excluded.visiting, setup = excluded.setup, body = excluded.body,
    parent = coalesce(runs.parent, excluded.parent)
WHERE runs.result = 'RUNNING' OR (runs.visiting AND NOT excluded.visiting)
"""
SAVE_CURRENT = """
INSERT INTO current VALUES (?, ?, ?, ?) ON CONFLICT (job, part) DO UPDATE
SET started = excluded.started, run = excluded.run WHERE excluded.started >= current.started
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
    jobs: Collection[str] | None = None

    def where(self) -> tuple[str, dict[str, Any]]:
        """An SQL condition on `runs`, and its values."""
        conditions = ["NOT visiting" if self.ids is None else f"id {among('ids')}"]
        if self.environment:
            conditions.append("(environment = :environment OR environment IS NULL)")
        if self.since:
            conditions.append("started >= :since")
        if self.until:
            conditions.append("started < :until")
        if self.kind:
            conditions.append("kind = :kind")
        if self.jobs is not None:
            conditions.append(f"runs.job {among('jobs')}")
        return " AND ".join(conditions), {
            "jobs": Texts(self.jobs or ()),
            "kind": self.kind,
            "ids": Texts(self.ids or ()),
            "environment": self.environment,
            "since": self.since and self.since.timestamp(),
            "until": self.until and self.until.timestamp(),
        }


class _Times(Struct):
    started: datetime
    ended: datetime | None = None


class RunStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._setup = lru_cache(maxsize=64)(self._read_setup)

    def save(self, batch: Sequence[Stored], *, one_off: bool = False) -> None:
        """Add runs, or bring running ones up to date. Call it inside a transaction."""
        database = self.database
        for digest, setup in {item.setup.digest: item.setup for item in batch}.items():
            if not database.rows("SELECT 1 FROM setups WHERE digest = ?", (digest,)):
                body = msgspec.json.encode(self._without_nodes(setup))
                database.execute("INSERT INTO setups VALUES (?, ?)", (digest, body))
        rows = []
        latest: dict[tuple[str, ...], tuple[float, int, str]] = {}  # By job and all its parts.
        for place, item in enumerate(batch):  # In the order of the log, which the rows keep.
            run, job = item.run, item.job
            started, kind = run.started.timestamp(), _KIND_NAMES[type(item)]
            indexed = (run.id, kind, job, run.environment, started, run.result, one_off)
            rows.append((*indexed, item.setup.digest, None, msgspec.json.encode(run)))
            verdicts = [] if isinstance(item, Definition) else [_VERDICT + v for v in item.verdicts]
            key = (job, *[""] * (run.result == "COMPLETE"), *item.parts, *verdicts)
            this = started, place, run.id
            latest[key] = max(this, latest.get(key, this))
        database.execute_many(SAVE_RUN, rows)
        if not one_off:
            in_order = sorted(latest.items(), key=itemgetter(1))
            current = {
                (job, part): (job, part, started, run_id)
                for (job, *parts), (started, _, run_id) in in_order
                for part in parts
            }
            database.execute_many(SAVE_CURRENT, list(current.values()))

    def _without_nodes(self, setup: Shared) -> Shared:
        """dbt's nodes are stored one by one, so that a change to one stores no other again."""
        if not isinstance(setup, DbtSetup):
            return setup
        digests = setup.without_nodes.node_digests
        rows = ((digests[name], msgspec.json.encode(node)) for name, node in setup.nodes.items())
        self.database.execute_many(
            "INSERT INTO dbt_nodes VALUES (?, ?) ON CONFLICT DO NOTHING", rows
        )
        return setup.without_nodes

    def logged_after(self, moment: datetime) -> list[Executed]:
        """The runs whose start is later, in the order in which they were stored."""
        query = (
            "SELECT id, rowid FROM runs WHERE started > ? AND kind != 'definition' AND NOT visiting"
        )
        found = self.each(dict(self.database.rows(query, (moment.timestamp(),))))
        return cast("list[Executed]", list(found))

    def update_date(self, stored: Executed) -> None:
        run = stored.run
        values = {
            "id": run.id,
            "started": run.started.timestamp(),
            "body": msgspec.json.encode(run),
        }
        self.database.execute(
            "UPDATE runs SET started = :started, body = :body WHERE id = :id", values
        )
        self.database.execute("UPDATE current SET started = :started WHERE run = :id", values)

    def count(self) -> int:
        return int(self.database.rows("SELECT count(*) FROM runs")[0][0])

    def last_row(self) -> int:
        """Runs that are stored from now on have a higher row."""
        return int(self.database.rows("SELECT max(rowid) FROM runs")[0][0] or 0)

    def keep_current(self, stored: Executed, part: str) -> None:
        """Have the graph hold a run, whatever its result, until another has this part."""
        run = stored.run
        self.database.execute(SAVE_CURRENT, (stored.job, part, run.started.timestamp(), run.id))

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

    def last_of_owner(self, owner: str, selection: Selection, count: int) -> dict[str, float]:
        """The last runs of a pipeline, or of all the commands of a dbt plugin, newest first."""
        jobs = [
            job
            for job, kind in self._kinds().items()
            if job == owner or (kind == "dbt" and job.startswith(f"{owner}."))
        ]
        found = self.last(replace(selection, jobs=jobs), count)
        starts = [run for runs in found for run in runs.items()]
        return dict(sorted(starts, key=lambda run: run[1], reverse=True)[:count])

    def executed_jobs(self) -> list[str]:
        return [job for job, kind in self._kinds().items() if kind != "definition"]

    def _kinds(self) -> dict[str, str]:
        query = f"SELECT name, (SELECT kind FROM runs WHERE job = name LIMIT 1) FROM ({_JOBS}) AS j"
        return dict(self.database.rows(query))

    def job_and_result(self, run_id: str) -> tuple[str, str]:
        [(job, result)] = self.database.rows("SELECT job, result FROM runs WHERE id = ?", (run_id,))
        return job, result

    def duration(self, run_id: str) -> timedelta:
        [(body,)] = self.database.rows("SELECT body FROM runs WHERE id = ?", (run_id,))
        times = self.database.decode(body, _Times)
        return (times.ended or times.started) - times.started

    def get(self, run_id: str) -> Stored | None:
        return next(self.each({run_id: 0}), None)

    def _decoded(self, kind_name: str, body: bytes, setup: str, parent: bytes | None) -> Stored:
        if not (kind := _KINDS.get(kind_name)):
            raise self.database.damaged("a run is of no known kind")
        decode = self.database.decode
        stored: Stored = kind.evidence(
            decode(body, kind.run), self._setup(kind_name, setup), parent and decode(parent, Parent)
        )
        return stored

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
        source = f"(SELECT DISTINCT run FROM current WHERE NOT {_IS_VERDICT}) AS c"
        if selection.ids is None:
            source, where = f"{source} CROSS JOIN runs", f"id = run AND {where}"
        else:  # One-off runs are not indexed.
            source, where = "runs", f"{where} AND (result = 'COMPLETE' OR kind = 'dbt')"
        where += "" if definitions else " AND kind != 'definition'"
        query = f"SELECT id, started FROM {source} WHERE {where}"
        starts = dict(self.database.rows(query, values))
        return starts | self._superseded(selection) if selection.until else starts

    def with_verdicts(self, selection: Selection, *, failed: bool = False) -> dict[str, float]:
        """The start of each run that is the latest to have built, skipped or tested something."""
        where, values = selection.where()
        if selection.ids is None:  # One-off runs are not indexed.
            where += f" AND id IN (SELECT run FROM current WHERE {_IS_VERDICT})"
        where += " AND result != 'COMPLETE'" if failed else ""
        return dict(self.database.rows(f"SELECT id, started FROM runs WHERE {where}", values))

    def _superseded(self, selection: Selection) -> dict[str, float]:
        """The runs that were current at `until`, of the parts that a later run has since had."""
        where, values = selection.where()
        missing: dict[str, set[str]] = {}
        for job, part in self.database.rows(
            f"""SELECT job, part FROM current
            WHERE started >= :until AND part != '' AND NOT {_IS_VERDICT}""",
            values,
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
        jobs = selection.jobs
        jobs = [job for (job,) in self.database.rows(_JOBS)] if jobs is None else sorted(set(jobs))
        found = (self.database.rows(query, values | {"job": job, "count": count}) for job in jobs)
        return [dict(runs) for runs in found if runs]

    def each(self, starts: Mapping[str, float]) -> Iterator[Stored]:
        """Oldest first."""
        ordered = sorted(starts, key=starts.__getitem__)
        query = f"SELECT id, kind, body, setup, parent FROM runs WHERE id {among('ids')}"
        for at in range(0, len(ordered), _READ_AT_ONCE):
            ids = Texts(ordered[at : at + _READ_AT_ONCE])
            rows = {run_id: row for run_id, *row in self.database.rows(query, {"ids": ids})}
            yield from (self._decoded(*rows[run_id]) for run_id in ids if run_id in rows)

    def count_by_environment(self, selection: Selection) -> dict[str | None, int]:
        where, values = selection.where()
        query = f"SELECT environment, count(*) FROM runs WHERE {where} GROUP BY 1"
        return dict(sorted(self.database.rows(query, values), key=lambda row: row[0] or ""))

    def newest_start(self, now: datetime) -> datetime:
        query = "SELECT max(started) FROM runs WHERE started <= ? AND kind != 'definition'"
        [(started,)] = self.database.rows(query, (now.timestamp(),))
        return now if started is None else datetime.fromtimestamp(started, timezone.utc)

    def _read_setup(self, kind: str, digest: str) -> Shared:
        setup = self.database.decode(self.body("setups", digest), _KINDS[kind].setup)
        if isinstance(setup, DbtSetup):
            repeats = Repeats()
            for name, node in setup.node_digests.items():
                job = self.database.decode(self.body("dbt_nodes", node), Transform)
                setup.nodes[name] = repeats.shared(job)
            setup.node_digests = {}
        setup.digest = digest
        return setup

    def body(self, table: str, digest: str) -> bytes:
        """A setup or a dbt node, as it is stored."""
        rows = self.database.rows(f"SELECT body FROM {table} WHERE digest = ?", (digest,))
        if not rows:
            raise self.database.damaged("a part of a run is missing")
        return cast("bytes", rows[0][0])
