"""A project's runs: kept in its store, and told as events."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from meltano_lineage.datasets import Gap
from meltano_lineage.dbt.evidence import DbtEvidence
from meltano_lineage.events import Event
from meltano_lineage.events.pipelines import pipeline_events
from meltano_lineage.events.transforms import dbt_events, definition_event
from meltano_lineage.evidence.pipelines import Evidence
from meltano_lineage.flows import Routes, Tracer
from meltano_lineage.intake import Intake, Progress, Reading
from meltano_lineage.project import Project
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.store import Database, RunStore, Selection, Stored

if TYPE_CHECKING:
    from typing_extensions import Self


class History:
    """Use it as a context manager, and call `refresh` before asking for runs.

    With `log_files`, it is about the runs in those logs alone, and they stay out of the
    project's own history.
    """

    def __init__(
        self, project: Project, *, environment: str | None = None, log_files: Sequence[str] = ()
    ) -> None:
        self.project = project
        self.environment = environment or project.active_environment
        self._settings_of = SettingsByEnvironment(project)
        self.settings = self._settings_of(self.environment)
        self.database = Database(project.system_directory / "lineage")
        self.runs = RunStore(self.database)
        self._tracer = Tracer(self._settings_of)
        self.intake = Intake(
            self.runs, self._settings_of, self._tracer, self.environment, log_files
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def refresh(self, progress: Progress | None = None) -> Reading:
        """Take in what is new. It is safe to interrupt, and to run twice at once."""
        return self.intake.refresh(progress)

    def select(self, environment: str | None = None, since: datetime | None = None) -> Selection:
        return Selection(environment=environment, since=since, ids=self.intake.visitors)

    def routes(self, evidence: Evidence) -> Routes:
        return self._tracer.routes(evidence)

    def gaps_of(self, stored: Stored) -> list[Gap]:
        if isinstance(stored, Evidence):
            return self.routes(stored).all_gaps()
        if isinstance(stored, DbtEvidence):
            return stored.run.gaps + [
                Gap(f"{node.location or node.name}: {gap.reason}", gap.fix)
                for node in stored.setup.nodes.values()
                for gap in node.gaps
            ]
        return stored.setup.transform.gaps

    def events_of(self, stored: Stored) -> Iterator[Event]:
        settings = self._settings_of(stored.run.environment)
        if isinstance(stored, Evidence):
            yield from pipeline_events(stored, self.routes(stored), settings.job_namespace)
        elif isinstance(stored, DbtEvidence):
            yield from dbt_events(stored, settings)
        else:
            yield definition_event(stored.setup.transform, stored.job, stored.run.started, settings)

    def events(self, selection: Selection | None = None) -> Iterator[Event]:
        """The events of the selected runs, by default of all, oldest run first."""
        for stored in self.runs.each(self.runs.all(selection or self.select())):
            yield from self._outgoing(stored)

    def current_events(
        self, selection: Selection | None = None, recent: int = 0
    ) -> Iterator[Event]:
        """All that the graph needs, however long the history, and each job's `recent` last runs."""
        selection = selection or self.select()
        starts = self.runs.current(selection)
        for runs in self.runs.last(selection, recent) if recent else ():
            starts |= runs
        return self._events_of_each(starts)

    def previous_events(self, selection: Selection | None = None) -> Iterator[Event]:
        """As `current_events` was before the latest complete run of each job that has had two."""
        selection = selection or self.select()
        starts = self.runs.current(selection)
        for runs in self.runs.last(selection, 2, complete=True):
            if len(runs) == 2:
                starts |= runs
                del starts[next(iter(runs))]
        return self._events_of_each(starts)

    def deliverable(self, run_id: str) -> tuple[list[Event], bool]:
        """A run's events that can no longer change, and whether they are all of them."""
        stored = self.runs.get(run_id)
        if stored is None:
            return [], False
        events = self._outgoing(stored)
        if not isinstance(stored, Evidence) or stored.run.result != "RUNNING":
            return list(events), True
        # Datasets may still change, and Marquez would keep the wrong ones beside the right.
        return [next(events)] if stored.run.extractor and stored.run.loader else [], False

    def _outgoing(self, stored: Stored) -> Iterator[Event]:
        """Teams that leave dbt's events to dbt-ol still have its models in the local graph."""
        settings = self._settings_of(stored.run.environment)
        if settings.dbt_events or not isinstance(stored, DbtEvidence):
            yield from self.events_of(stored)

    def _events_of_each(self, starts: dict[str, float]) -> Iterator[Event]:
        for stored in self.runs.each(starts):
            yield from self.events_of(stored)
