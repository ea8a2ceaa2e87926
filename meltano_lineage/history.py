"""A project's runs: read from its sources, kept in its store, and given as events."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import datetime, timedelta, timezone
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.process import MeltanoRun
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import SetupError, UsageError
from meltano_lineage.events import Event
from meltano_lineage.project import Project
from meltano_lineage.sources.bi.server_source import ServerSource
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.dbt.unfinished import unfinished_events
from meltano_lineage.sources.job_names import jobs_among, jobs_named
from meltano_lineage.sources.parent_runs import set_parents
from meltano_lineage.sources.registry import SOURCES
from meltano_lineage.sources.schedule_changes import note_schedules
from meltano_lineage.sources.source import (
    Audience,
    Finding,
    Planning,
    Progress,
    Reading,
    Refresh,
    Servers,
    Summary,
)
from meltano_lineage.store.copying import merge
from meltano_lineage.store.database import LOCK_PATIENCE_SECONDS
from meltano_lineage.store.deliveries import Deliveries, SetAside, dismiss, overdue, set_aside
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.marquez_notes import MarquezNotes
from meltano_lineage.store.retention import forget_runs
from meltano_lineage.store.runs import Executed, Selection
from meltano_lineage.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from typing_extensions import Self

    from meltano_lineage.graph import Node
    from meltano_lineage.graph.rows import Past
    from meltano_lineage.graph.schedules import ScheduleRuns


class History:
    """Use it as a context manager, and call `refresh` before asking for runs.

    With `log_files`, it is about the runs in those logs alone, and they stay out of the
    project's own history. With `stand_in`, the SQLite file takes the place of a shared store that
    is down, for the runs which that has not seen.
    """

    def __init__(
        self,
        project: Project,
        *,
        environment: str | None = None,
        log_files: Sequence[str] = (),
        stand_in: bool = False,
    ) -> None:
        self.project = project
        self.environment = environment or project.active_environment
        self._context = context = SourceContext(
            project, self.environment, log_files, SOURCES, stand_in=stand_in
        )
        self._sources, self._log, self._runs = context.sources, context.log, context.runs
        self._database = context.runs.database
        self._is_refreshed = False
        self.settings = context.settings
        self.store_path = self._database.path
        self.store_name = self._database.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def refresh(
        self, progress: Progress | None = None, *, servers: Servers = "latest", draft: bool = False
    ) -> Reading:
        """Read what is new in every source. It is safe to interrupt, and to run twice at once.

        The SQL files of a `draft`, such as a pull request, stay out of a shared store.
        """
        refresh = Refresh(self.project, not self._is_refreshed, servers, progress, is_draft=draft)
        with self.lock("read"), self._after_outage():
            known_rows = self._runs.last_row()
            self._refresh_sources(refresh, remote=False)
            if refresh.is_first:
                set_parents(self._runs, refresh.finished, self.project, self.environment)
                note_schedules(self._database, self.project)
            if refresh.is_first or refresh.finished:
                self._forget_old_runs(known_rows)
        self._refresh_sources(refresh, remote=True)
        self.project, self._is_refreshed = refresh.project, True
        refresh.reading.changed |= bool(refresh.finished)
        return refresh.reading

    def servers(self) -> list[str]:
        """The titles of the servers that the settings make sources."""
        sources = (each for each in self._sources.values() if isinstance(each, ServerSource))
        return [source.title for source in sources if source.is_configured]

    def refresh_servers(self, only: str | None = None) -> Reading:
        """Do the part that `refresh(servers="skip")` left out, or `only` that of one server."""
        refresh = Refresh(self.project, False, "latest")
        for source in self._sources.values():
            if isinstance(source, ServerSource) and only in (None, source.title):
                source.refresh(refresh)
        return refresh.reading

    def select(self, environment: str | None = None, since: datetime | None = None) -> Selection:
        if self._database.is_standing_in and (outages := self._context.outages):
            since = max(filter(None, (since, outages.last_read())))
        return Selection(environment=environment, since=since, ids=self._log.one_off_runs)

    def events(self, selection: Selection | None = None) -> Iterator[Event]:
        """The events of the selected runs, by default of all, oldest run first."""
        self._database.verify()
        selection = selection or self.select()
        stored = self._events(self._runs.all(selection), "export")
        return chain(stored, unfinished_events(self._context, selection, "export"))

    def current_events(
        self, selection: Selection | None = None, recent: int = 0
    ) -> Iterator[Event]:
        """All that the graph needs, however long the history, and each job's `recent` last runs."""
        selection = selection or self.select()
        starts = self._runs.current(selection)
        for runs in self._runs.last(selection, recent) if recent else ():
            starts |= runs
        if not recent:
            return self._events(starts, "graph")
        # A failure counts until it is put right, however many runs pass it by.
        starts |= self._runs.with_verdicts(selection)
        return chain(
            self._events(starts, "graph"), unfinished_events(self._context, selection, "graph")
        )

    def events_before_renaming(self, selection: Selection) -> Iterator[Event]:
        """As `current_events` would be without the `datasets` setting."""
        context = SourceContext(self.project, self.environment, (), SOURCES, renames=False)
        with closing(context.runs.database):
            for stored in context.runs.each(context.runs.current(selection)):
                yield from context.sources[stored.source].events(stored, "graph")

    def previous_events(
        self, selection: Selection | None = None, jobs: Collection[str] | None = None
    ) -> Iterator[Event]:
        """As `current_events` was before the latest complete run of each job that has had two.

        With `jobs`, only those are taken back.
        """
        selection = selection or self.select()
        starts = self._runs.current(selection)
        for runs in self._runs.last(replace(selection, jobs=jobs), 2, complete=True):
            if len(runs) == 2:
                starts |= runs
                del starts[next(iter(runs))]
        return self._events(starts, "graph")

    def events_before(
        self, moment: datetime, selection: Selection, jobs: Collection[str]
    ) -> Iterator[Event]:
        """As `current_events` would be, had these jobs not run since that moment."""
        own = replace(selection, jobs=jobs)
        undone = self._runs.all(replace(own, since=moment))
        starts = {i: at for i, at in self._runs.current(selection).items() if i not in undone}
        earlier = replace(own, until=moment)
        for runs in (self._runs.current(earlier), *self._runs.last(earlier, 1, complete=True)):
            starts |= runs
        return self._events(starts, "graph")

    def past(self, selection: Selection | None = None) -> Past:
        """For `status`: the row counts of earlier runs, read as needed while this is open."""
        from meltano_lineage.sources.row_counts import StoredPast

        return StoredPast(self._context, selection or self.select())

    def schedules(self, selection: Selection | None = None) -> tuple[list[ScheduleRuns], list[Gap]]:
        """For `status`: the project's schedules with their runs, and why any cannot be read."""
        from meltano_lineage.sources.schedules import schedules_of

        return schedules_of(self.project, self._runs, selection or self.select(), self._log.running)

    def jobs_named(self, name: str, selection: Selection) -> set[str]:
        """The pipelines and dbt commands of one of Meltano's jobs, or the one of that name."""
        return jobs_named(name, self._latest_executed(selection), self.project.jobs)

    def meltano_jobs(self, selection: Selection) -> dict[str, set[str]]:
        """Each of Meltano's jobs, with the latest run id of each pipeline and dbt command in it."""
        latest, jobs = self._latest_executed(selection), self.project.jobs
        ids = {each.job: each.run.id for each in latest}
        return {name: {ids[job] for job in jobs_named(name, latest, jobs)} for name in jobs}

    def jobs_run_by(self, command: MeltanoRun, selection: Selection) -> set[str]:
        """The pipelines and dbt commands that were earlier blocks of a running command."""
        latest = self._latest_executed(replace(selection, since=command.started))
        return jobs_among(command.blocks(self.project.jobs), latest)

    def summaries(self, selection: Selection) -> Iterator[tuple[Summary, list[Gap]]]:
        """Each job's latest run, whatever its result, with its gaps. Oldest first."""
        for stored in self._runs.latest(selection):
            source = self._sources[stored.source]
            yield source.summary(stored), source.gaps(stored)

    def gaps(self, selection: Selection) -> dict[str, list[Gap]]:
        """By job, for its latest run and for its latest complete one, which the graph shows."""
        last = self._runs.last(selection, 1) + self._runs.last(selection, 1, complete=True)
        gaps: dict[str, list[Gap]] = {}
        for stored in self._runs.each(dict(run for runs in last for run in runs.items())):
            gaps.setdefault(stored.job, []).extend(self._sources[stored.source].gaps(stored))
        return {job: list(dict.fromkeys(found)) for job, found in gaps.items()}

    def findings(self, selection: Selection) -> list[Finding]:
        """What the sources may have missed."""
        self._database.verify()
        missed = (found for source in self._sources.values() for found in source.check(selection))
        return [*self._log.check(self.project), *missed]

    def count_by_environment(self, selection: Selection) -> dict[str | None, int]:
        return self._runs.count_by_environment(selection)

    def has_completed(self, selection: Selection, times: int) -> bool:
        """Whether any job has that many complete runs."""
        return any(len(runs) == times for runs in self._runs.last(selection, times, complete=True))

    def warehouse(self) -> Warehouse:
        """The environment's known tables. Each call gives a new one, which may be added to."""
        return self._context.warehouse(self.environment)

    def forget(self, nodes: Sequence[Node], selection: Selection | None = None) -> None:
        """Note that columns or tables which were left behind have been dropped: all, or none."""
        from meltano_lineage.graph import Graph

        self._database.require_kept("Cannot forget: what is left behind is")
        with self.lock("read"), self._database.transaction():
            graph = Graph.from_events(self.current_events(selection))
            dropped: dict[DatasetName, set[str | None]] = {}
            for node in nodes:
                if not graph.can_forget(node):
                    raise UsageError(
                        f"{node} is not left behind.",
                        "`forget` is for what a job has stopped filling, which `list --columns` "
                        "marks, and for the columns with older rows, which `check` lists. If you "
                        "have just deselected, masked or removed it, run the job first.",
                    )
                dropped.setdefault(node.dataset, set()).add(node.field)
            self._context.left_behind.drop(dropped)

    def migrate(self) -> int:
        """Copy the SQLite history into the shared store. Say how many runs that added."""
        if not self._database.is_shared:
            raise SetupError(
                "There is no shared store to copy the history to.",
                "Set the lineage setting `store` to a postgresql:// URL.",
            )
        if not self.store_path.is_file():
            raise SetupError(
                f"There is no history at {self.store_path}.", "Run this where the jobs have run."
            )
        self._database.require_kept("Cannot migrate: the history is")
        with closing(SqliteDatabase(self.store_path.parent)) as local, self.lock("read"):
            return merge(local, self._database)

    def has_evidence(self) -> bool:
        """False in a fresh clone, where there is nothing to refresh."""
        logs, _ = self._log.locate(self.project)
        return bool(self.settings.log_files or self._runs.last_row()) or any(
            map(os.path.exists, logs)
        )

    def update_snapshot(self, planning: Planning) -> None:
        for source in self._sources.values():
            source.update_snapshot(planning)

    def filled(self) -> dict[str, FilledTables]:
        """What each of the environment's pipelines and dbt plugins has filled."""
        store = self._context.left_behind.store
        found = ((owner, store.filled(owner)) for owner in store.owners())
        return {
            o: each for o, each in found if each and each.environment in (None, self.environment)
        }

    def is_log(self, path: Path) -> bool:
        logs, _ = self._log.locate(self.project)
        return any(path.resolve() == Path(log).resolve() for log in logs)

    def lock(
        self, name: str, patience: float = LOCK_PATIENCE_SECONDS
    ) -> AbstractContextManager[None]:
        """Keep other processes from doing the same work on this store."""
        return self._database.lock(name, patience)

    def is_store_replaced(self) -> bool:
        """Whether the store's file has been deleted or replaced since it was opened."""
        return self._database.is_replaced()

    def require_writable_store(self) -> None:
        self._database.require_kept()

    def deliveries(self, destination: str, environment: str | None) -> Deliveries:
        return Deliveries(self._database, destination, environment)

    def marquez_notes(self, destination: str) -> MarquezNotes:
        return MarquezNotes(self._database, destination)

    def deliverable(self, run_id: str) -> tuple[list[Event], bool]:
        """A run's events that can no longer change, and whether they are all of them."""
        stored = self._runs.get(run_id)
        if stored is None:
            return [], False
        events = self._sources[stored.source].events(stored, "delivery")
        return list(events), stored.run.result != "RUNNING"

    def overdue(self, selection: Selection) -> dict[str, int]:
        """How many runs the last publish left pending, under its destination's name."""
        return overdue(self._database, selection)

    def set_aside(self, selection: Selection) -> list[SetAside]:
        """The events that were refused, and neither delivered nor dismissed since."""
        return set_aside(self._database, selection)

    def dismiss(self, events: Sequence[SetAside]) -> None:
        """Give up these events: they are no longer tried or named."""
        dismiss(self._database, events)

    def _after_outage(self) -> AbstractContextManager[None]:
        database, outages = self._database, self._context.outages
        if outages and database.is_shared and database.is_kept and self._log.one_off_runs is None:
            return outages.reading(database)
        return nullcontext()

    def _latest_executed(self, selection: Selection) -> list[Executed]:
        return [each for each in self._runs.latest(selection) if isinstance(each, Executed)]

    def _refresh_sources(self, refresh: Refresh, *, remote: bool) -> None:
        for source in self._sources.values():
            if source.is_remote == remote:
                source.refresh(refresh)

    def _events(self, starts: dict[str, float], audience: Audience) -> Iterator[Event]:
        for stored in self._runs.each(starts):
            yield from self._sources[stored.source].events(stored, audience)

    def _forget_old_runs(self, known_rows: int) -> None:
        """Never a run that this refresh has only just read."""
        if (days := self.settings.retention_days) and self._log.one_off_runs is None:
            now, retention = datetime.now(timezone.utc), timedelta(days=days)
            # While the log holds a run, its age counts from the newest, so old logs can be read.
            in_log = max(self._log.oldest or now, self._runs.newest_start(now) - retention)
            limit = min(now - retention, in_log)
            forget_runs(self._runs, limit, known_rows, retention)
            self._context.left_behind.store.forget(limit)
