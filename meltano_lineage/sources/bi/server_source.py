"""A source that reads a server, and when that is worth the wait."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from typing import ClassVar

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import LineageError
from meltano_lineage.sources.definition_source import DefinitionSource
from meltano_lineage.sources.snapshot import snapshot_fix
from meltano_lineage.sources.source import Planning, Refresh
from meltano_lineage.sql.cache import Analyser

_FRESH_SECONDS = 900.0


class ServerSource(DefinitionSource, ABC):
    """Its `name` is also that of its setting."""

    is_remote = True
    title: ClassVar[str]
    contents: ClassVar[str]
    """Such as `charts and dashboards`."""
    _due = float("-inf")

    @property
    def is_configured(self) -> bool:
        return getattr(self.context.settings, self.name) is not None

    @abstractmethod
    def read(self, analyser: Analyser) -> list[Transform]:
        """Raises LineageError if the server cannot be read whole, or shows nothing."""

    def refresh(self, refresh: Refresh) -> None:
        """One `History` reads it at most every 15 minutes. On failure the last reading stays."""
        context = self.context
        if context.log.one_off_runs is not None:
            return
        if not self.is_configured:
            if refresh.is_first:
                self.replace([], refresh)
            return
        database, key = context.runs.database, f"{self.name} reading {context.environment}"
        was_read, warnings = database.document(key, bool), refresh.reading.warnings
        if refresh.servers == "any" and was_read is not None:
            fix = "Run `meltano invoke lineage` to try again."
            warnings += [] if was_read else [Gap(f"{self.title} could not be read yet.", fix)]
        elif refresh.servers != "skip" and time.monotonic() >= self._due:
            self._due = time.monotonic() + _FRESH_SECONDS
            try:
                self._read_into_store(refresh)
                was_read = True
            except LineageError as error:
                kept = " Its last reading is kept." if was_read else ""
                warnings.append(Gap(error.reason, error.fix + kept))
            database.save_document(key, bool(was_read))

    def planned_jobs(self, planning: Planning) -> list[Transform]:
        jobs = super().planned_jobs(planning)
        if self.is_configured and not jobs:
            reason = f"{self.title}'s {self.contents} are not known, so they were not judged."
            fix = f"{snapshot_fix(planning.environment)} It must be able to reach {self.title}."
            planning.notes.append(Gap(reason, fix))
        return jobs

    def _read_into_store(self, refresh: Refresh) -> None:
        context, environment = self.context, self.context.environment
        with context.analyser(self.name, environment, context.warehouse(environment)) as analyser:
            transforms = self.read(analyser)
        self.replace(transforms, refresh)
