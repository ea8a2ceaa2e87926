"""Superset as a source, and when it is worth the wait to read it."""

from __future__ import annotations

import time
from typing import ClassVar

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import LineageError
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.definition_source import DefinitionSource
from meltano_lineage.sources.snapshot import SNAPSHOT_FIX
from meltano_lineage.sources.source import Planning, Refresh

_FRESH_SECONDS = 900.0


class SupersetSource(DefinitionSource):
    name = "superset"
    is_remote = True
    nouns: ClassVar = {"DATASET": "Superset dataset", "CHART": "chart", "DASHBOARD": "dashboard"}
    _due = float("-inf")

    def refresh(self, refresh: Refresh) -> None:
        """One `History` reads it at most every 15 minutes. On failure the last reading stays."""
        context, server = self.context, self.context.settings.superset
        if context.log.one_off_runs is not None:
            return
        if server is None:
            if refresh.is_first:
                self.replace([], refresh)
            return
        database, key = context.runs.database, f"superset reading {context.environment}"
        was_read, warnings = database.document(key, bool), refresh.reading.warnings
        if refresh.servers == "any" and was_read is not None:
            fix = "Run `meltano invoke lineage` to try again."
            warnings += [] if was_read else [Gap("Superset could not be read yet.", fix)]
        elif refresh.servers != "skip" and time.monotonic() >= self._due:
            self._due = time.monotonic() + _FRESH_SECONDS
            try:
                self._read(server, refresh)
                was_read = True
            except LineageError as error:
                kept = " Its last reading is kept." if was_read else ""
                warnings.append(Gap(error.reason, error.fix + kept))
            database.save_document(key, bool(was_read))

    def planned_jobs(self, planning: Planning) -> list[Transform]:
        jobs = super().planned_jobs(planning)
        if self.context.settings.superset and not jobs:
            reason = "Superset's charts and dashboards are not known, so they were not judged."
            planning.notes.append(Gap(reason, f"{SNAPSHOT_FIX} It must be able to reach Superset."))
        return jobs

    def _read(self, server: SupersetServer, refresh: Refresh) -> None:
        from meltano_lineage.sources.superset.client import connect
        from meltano_lineage.sources.superset.reading import read_superset

        context, environment = self.context, self.context.environment
        with (
            context.analyser(self.name, environment, context.warehouse(environment)) as analyser,
            connect(context.settings) as client,
        ):
            transforms = read_superset(client, server, analyser)
        self.replace(transforms, refresh)
