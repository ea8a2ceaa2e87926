"""A project's runs: read from its logs, kept in its store, told as events."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from meltano_lineage.datasets import Gap
from meltano_lineage.events import Event
from meltano_lineage.events.pipelines import pipeline_events
from meltano_lineage.evidence import Evidence
from meltano_lineage.flows import Routes, Tracer
from meltano_lineage.logs.reader import LogReader, ReaderState
from meltano_lineage.logs.runs import PipelineRun
from meltano_lineage.namespaces import parse_url, safe
from meltano_lineage.parents import just_finished, parent_from
from meltano_lineage.project import Project
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.settings import Settings, load_settings
from meltano_lineage.store import Database, RunStore, Selection
from meltano_lineage.witness import Witness

if TYPE_CHECKING:
    from typing_extensions import Self

Progress = Callable[[int, int], None]

_READER_STATE = "log reader"
_MOST_BLOCKS = 500


@dataclass
class Reading:
    """What one look at the logs found."""

    problems: list[Gap] = field(default_factory=list)
    """What keeps runs from being logged, or from being read."""
    skipped_lines: int = 0


class History:
    """Use it as a context manager, and call `refresh` before asking for runs.

    With `log_files`, it is about the runs in those logs alone, and they stay out of the
    project's own history.
    """

    def __init__(
        self, project: Project, *, environment: str | None = None, log_files: Sequence[str] = ()
    ) -> None:
        self.project = project
        self.settings_for = cache(partial(load_settings, project))
        self.environment = environment or project.active_environment
        self.settings = self.settings_for(self.environment)
        self.database = Database(project.system_directory / "lineage")
        self.runs = RunStore(self.database)
        self._tracer = Tracer(self._run_settings)
        self._log_files = log_files
        self._visiting_state = b"{}"
        self._visitors: set[str] = set()
        self._refreshed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def refresh(self, progress: Progress | None = None) -> Reading:
        """Read what is new in the logs. It is safe to interrupt, and to run twice at once."""
        sources, problems = self._sources()
        with self.database.lock("read"):
            reader = LogReader(
                self._reader_state(),
                system_database=self.project.system_database,
                plugin_types=self.project.plugin_types,
            )
            witness = cache(lambda: Witness(self._project_now()))
            newest: deque[PipelineRun] = deque(maxlen=_MOST_BLOCKS)
            for batch in reader.read(sources, progress):
                evidence = [witness().evidence(run) for run in batch]
                self._save(evidence, reader.state)
                newest.extend(item.run for item in evidence)
            changed = reader.open_runs() if reader.tally.lines else []
            self._save([witness().evidence(run) for run in changed], reader.state)
            if not self._refreshed:
                self._give_parent(newest)
            if not self._log_files:
                self._forget_old_runs(reader)
        self._refreshed = True
        return Reading(problems or _log_problems(reader), reader.tally.skipped)

    def select(self, environment: str | None = None, since: datetime | None = None) -> Selection:
        ids = self._visitors if self._log_files else None
        return Selection(environment=environment, since=since, ids=ids)

    def routes(self, evidence: Evidence) -> Routes:
        return self._tracer.routes(evidence)

    def events_of(self, evidence: Evidence) -> Iterator[Event]:
        namespace = safe(self._run_settings(evidence.run.environment).namespace)
        return pipeline_events(evidence, self.routes(evidence), namespace)

    def events(self, selection: Selection | None = None) -> Iterator[Event]:
        """The events of the selected runs, by default of all, oldest run first."""
        for evidence in self.runs.all(selection or self.select()):
            yield from self.events_of(evidence)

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

    def _events_of_each(self, starts: dict[str, float]) -> Iterator[Event]:
        for evidence in self.runs.each(starts):
            yield from self.events_of(evidence)

    def deliverable(self, run_id: str) -> tuple[list[Event], bool]:
        """A run's events that can no longer change, and whether they are all of them."""
        evidence = self.runs.get(run_id)
        if evidence is None:
            return [], False
        run, events = evidence.run, self.events_of(evidence)
        if run.result != "RUNNING":
            return list(events), True
        # Datasets may still change, and Marquez would keep the wrong ones beside the right.
        return [next(events)] if run.extractor and run.loader else [], False

    def _project_now(self) -> Project:
        if self._refreshed:
            self.project = self.project.reloaded()
        return self.project

    def _give_parent(self, finished: Sequence[PipelineRun]) -> None:
        variables = self.project.variables(self.environment)
        if parent := parent_from(variables):
            ours = [run for run in finished if run.environment in (self.environment, None)]
            for run in just_finished(ours, self.project.jobs, variables.get("MELTANO_RUN_ID")):
                self.runs.set_parent(run.id, parent)

    def _run_settings(self, environment: str | None) -> Settings:
        return self.settings_for(environment if environment in self.project.environments else None)

    def is_log(self, path: Path) -> bool:
        return any(path.resolve() == Path(source).resolve() for source in self._sources()[0])

    def _sources(self) -> tuple[list[str], list[Gap]]:
        if self._log_files:
            return list(self._log_files), []
        if named := self.settings.log_files:
            return [name if "://" in name else str(self.project.root / name) for name in named], []
        logging = find_logs(self.project)
        return [str(path) for path in logging.files], logging.problems

    def _reader_state(self) -> ReaderState:
        if self._log_files:
            return msgspec.json.decode(self._visiting_state, type=ReaderState)
        return self.database.document(_READER_STATE, ReaderState) or ReaderState()

    def _save(self, batch: list[Evidence], state: ReaderState) -> None:
        with self.database.transaction():
            self.runs.save(batch, visiting=bool(self._log_files))
            if self._log_files:
                self._visiting_state = msgspec.json.encode(state)
                self._visitors.update(evidence.run.id for evidence in batch)
            else:
                self.database.save_document(_READER_STATE, state)

    def _forget_old_runs(self, reader: LogReader) -> None:
        if days := self.settings.retention_days:
            limit = datetime.now(timezone.utc) - timedelta(days=days)
            self.runs.forget(min(limit, reader.oldest_logged() or limit))


def _log_problems(reader: LogReader) -> list[Gap]:
    tally = reader.tally
    if tally.missing:
        places = (str(parse_url(s) or "that URL") if "://" in s else s for s in tally.missing)
        return [
            Gap(
                f"There is no log at {', '.join(places)}.",
                "Run a pipeline from the project's folder, or name the log with --log-file.",
            )
        ]
    if tally.skipped and not tally.json_lines:
        return [
            Gap(
                "The log is text, not JSON.",
                "Run `meltano invoke lineage:initialize` to add a JSON log, then a pipeline.",
            )
        ]
    return []
