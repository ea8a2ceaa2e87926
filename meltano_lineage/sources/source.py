"""What a source of lineage does, and what it gives back."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.events import Event
from meltano_lineage.project import Project
from meltano_lineage.sources.snapshot import Snapshot
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.runs import Executed, Selection

Progress = Callable[[int, int], None]

Servers = Literal["latest", "any", "skip"]
"""Whether to ask servers: for their `latest` state, only if never asked (`any`), or not at all."""

Audience = Literal["graph", "export", "delivery"]


@dataclass
class Reading:
    """What one refresh found."""

    problems: list[Gap] = field(default_factory=list)
    """What keeps runs from being logged, or from being read."""
    warnings: list[Gap] = field(default_factory=list)
    """Why a source is still as it was last read."""
    skipped_lines: int = 0
    changed: bool = False
    """Whether the store has gained a finished run or a version of a job."""


@dataclass
class Refresh:
    """One refresh, which passes through the sources in their order."""

    project: Project
    """The project's files as the last refresh saw them."""
    is_first: bool
    servers: Servers
    progress: Progress | None = None
    reading: Reading = field(default_factory=Reading)
    finished: list[Executed] = field(default_factory=list)
    """The newest of the runs that it found to have ended."""
    is_draft: bool = False
    """The files are being planned with, and may never run."""
    _is_reloaded: bool = False

    def project_now(self) -> Project:
        """The files as they are now: with `--follow`, they change while the process lives."""
        if not (self.is_first or self._is_reloaded):
            self.project, self._is_reloaded = self.project.reloaded(), True
        return self.project


@dataclass
class Planning:
    """One state of the project's files, which passes through the sources in their order."""

    project: Project
    environment: str | None
    snapshot: Snapshot
    started: datetime
    """The time of every planned run."""
    is_only_environment: bool = True
    """If not, what is on disk for one environment is taken to be the active one's."""
    base: Planning | None = None
    """The state that was planned before this one, and that it is compared with."""
    warehouse: Warehouse = field(default_factory=Warehouse)
    """The tables of the sources so far."""
    notes: list[Gap] = field(default_factory=list)
    """What could not be judged."""
    unseen: list[Gap] = field(default_factory=list)
    """More of those: each stands for jobs of which not even the inputs are known."""
    refused: dict[DatasetName, str] = field(default_factory=dict)
    """The tables that a run would fail to load, each with the reason."""

    def run_id(self, job: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{job} planned at {self.started.isoformat()}"))


class StreamRow(NamedTuple):
    stream: str
    source: DatasetName
    target: DatasetName | None
    read: int | None
    loaded: int | None = None
    columns: int | None = None


class LatestRun(NamedTuple):
    id: str
    job: str
    result: str
    started: datetime
    ended: datetime | None
    failure: str | None = None
    detail: str | None = None
    streams: list[StreamRow] | None = None


class Summary(NamedTuple):
    """A job's latest run or, for a job that does not run, a noun such as `chart` to count it by."""

    run: LatestRun | None = None
    noun: str | None = None


class Finding(NamedTuple):
    """Something for `check` to say that is not a gap of one run."""

    gap: Gap
    is_problem: bool = True
    """If not, it is advice, and `check` still passes."""


@runtime_checkable
class Declarer(Protocol):
    """A source whose files say which columns tables have, before any source has run."""

    def declared_tables(
        self,
        project: Project,
        environment: str | None,
        moment: datetime | None,
        wanted: Collection[DatasetName],
        known: Warehouse,
    ) -> list[Dataset]:
        """Those of `wanted` that it knows in whole, if its files are unchanged since `moment`."""


class Source(Protocol):
    """Each `stored` is something that this source put into the store."""

    name: str
    is_remote: bool
    """Whether it waits for a server, which it may not do while the store is locked."""

    def refresh(self, refresh: Refresh) -> None: ...

    def events(self, stored: Any, audience: Audience) -> Iterator[Event]: ...

    def gaps(self, stored: Any) -> list[Gap]: ...

    def add_tables(self, stored: Any, warehouse: Warehouse) -> None:
        """Add the tables that the job writes, under their names before any override."""

    def note_filled(self, runs: Iterable[Any], filled: FilledTables) -> Iterator[Any]:
        """Bring `filled` up to date, run by run. Yield each run that may have changed it."""

    def summary(self, stored: Any) -> Summary: ...

    def row_counts(self, stored: Any) -> dict[str, list[int | None]]:
        """As its events have them: for each job that completed, the rows of each output."""

    def check(self, selection: Selection) -> Iterator[Finding]:
        """What this source may have missed, and how to put that right."""

    def update_snapshot(self, planning: Planning) -> None:
        """Put into the snapshot what this machine knows better: from the store, and from disk."""

    def plan(self, planning: Planning) -> Iterable[Any]:
        """What it would store after the next runs, by the project's files and the snapshot."""
