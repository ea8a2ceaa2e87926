"""What all sources work with: the settings, the store, the log and the known tables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import msgspec
from msgspec.structs import replace

from meltano_lineage.core.datasets import Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.project import Project
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.sources.left_behind import LeftBehind
from meltano_lineage.sources.project_log import ProjectLog
from meltano_lineage.sources.source import Declarer, Source
from meltano_lineage.sql import Analyser
from meltano_lineage.store.clock import correct_dates
from meltano_lineage.store.evidence.definitions import Definition
from meltano_lineage.store.left_behind import owner_of
from meltano_lineage.store.opening import open_store
from meltano_lineage.store.outages import Outages
from meltano_lineage.store.runs import Executed, RunStore, Selection, Stored

SourceFactory = Callable[["SourceContext"], Source]


class SourceContext:
    def __init__(
        self,
        project: Project,
        environment: str | None,
        log_files: Sequence[str],
        factories: Iterable[SourceFactory],
        *,
        for_plan: bool = False,
        stand_in: bool = False,
        renames: bool = True,
    ) -> None:
        """`for_plan`, what jobs fill and leave behind is kept apart from what runs have done."""
        self.environment = environment
        self.settings_of = SettingsByEnvironment(project, renames=renames)
        self.settings = self.settings_of(environment)
        directory, url = project.system_directory / "lineage", self.settings.store
        self.outages = Outages(directory, url) if url else None
        if self.outages and stand_in:
            self.runs = RunStore(self.outages.stand_in())
        else:
            self.runs = RunStore(open_store(directory, url, project.setting("project_id")))
        self.sources: dict[str, Source] = {}
        self.left_behind = LeftBehind(
            self.runs, self.sources, self.settings_of, one_off=for_plan or bool(log_files)
        )
        self.log = ProjectLog(self.runs, self.settings, log_files, self._before_save)
        self.sources.update((source.name, source) for source in (make(self) for make in factories))

    def _before_save(self, batch: Sequence[Executed]) -> None:
        correct_dates(
            self.runs, self.left_behind.store, batch, one_off=self.log.one_off_runs is not None
        )
        self.left_behind.note(batch)

    def warehouse(
        self, environment: str | None, *, definitions: bool = True, until: datetime | None = None
    ) -> Warehouse:
        """The tables that the environment's jobs write or left behind: now, or at `until`."""
        selection = Selection(environment=environment, until=until, ids=self.log.one_off_runs)
        starts = self.runs.current(selection, definitions=definitions)
        loads = replace(selection, kind="pipeline")
        for last in self.runs.last(loads, 1, complete=True) if until else ():
            starts |= last  # A later load may have replaced it as the current one.
        return self.tables_of(list(self.runs.each(starts)), until)

    def tables_of(self, current: Sequence[Stored], until: datetime | None = None) -> Warehouse:
        warehouse = Warehouse()
        last_runs = {owner_of(each): each for each in current if not isinstance(each, Definition)}
        for stored in current:
            self.sources[stored.source].add_tables(stored, warehouse)
            if not isinstance(stored, Definition) and last_runs[owner_of(stored)] is stored:
                self.left_behind.add_tables(owner_of(stored), until, warehouse)
        return warehouse

    def declared_tables(
        self,
        project: Project,
        environment: str | None,
        moment: datetime | None,
        wanted: Collection[DatasetName],
        known: Warehouse,
    ) -> list[Dataset]:
        """From every `Declarer`, wherever it stands in the order of the sources."""
        return [
            table
            for source in self.sources.values()
            if isinstance(source, Declarer)
            for table in source.declared_tables(project, environment, moment, wanted, known)
        ]

    @contextmanager
    def analyser(
        self, source: str, environment: str | None, warehouse: Warehouse
    ) -> Iterator[Analyser]:
        """An SQL analyser that knows what this source analysed before."""
        database, key = self.runs.database, f"{source} analyses {environment}"
        analyser = Analyser(warehouse, database.document(key, dict[str, msgspec.Raw]))
        yield analyser
        if analyses := analyser.worth_keeping():
            database.save_document(key, analyses)
