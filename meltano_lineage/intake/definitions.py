"""Reads the jobs that exist without running: SQL folders and Superset."""

from __future__ import annotations

from pathlib import Path

from meltano_lineage.datasets import Gap
from meltano_lineage.errors import LineageError
from meltano_lineage.intake.analysers import Analysers
from meltano_lineage.settings import Settings
from meltano_lineage.store import RunStore, replace_definitions


class DefinitionReader:
    """Each method replaces the last reading in the store, or keeps it and returns why."""

    def __init__(
        self, runs: RunStore, analysers: Analysers, settings: Settings, environment: str | None
    ) -> None:
        self._runs, self._database, self._analysers = runs, runs.database, analysers
        self._settings, self._environment = settings, environment

    def read_sql(self, root: Path) -> list[Gap]:
        transforms = []
        if folders := self._settings.sql:
            from meltano_lineage.sql.folders import read_folders

            analyser = self._analysers.open("sql", self._environment)
            try:
                transforms = read_folders(folders, root, analyser)
            except LineageError as error:
                return [Gap.of(error)]
            self._analysers.remember("sql", self._environment, analyser)
        replace_definitions(self._runs, "sql", self._environment, transforms)
        return []

    def read_superset(self, *, again: bool) -> list[Gap]:
        server, key = self._settings.superset, f"superset reading {self._environment}"
        if server is None:
            return []
        was_read = self._database.document(key, bool)
        if not again and was_read is not None:
            fix = "Run `meltano invoke lineage` to try again."
            return [] if was_read else [Gap("Superset could not be read yet.", fix)]
        from meltano_lineage.superset.client import connect
        from meltano_lineage.superset.reading import read_superset

        analyser = self._analysers.open("superset", self._environment)
        try:
            with connect(self._settings) as client:
                transforms = read_superset(client, server, analyser)
        except LineageError as error:
            self._database.save_document(key, bool(was_read))
            stands = " Its last reading stands." if was_read else ""
            return [Gap(error.reason, error.fix + stands)]
        self._analysers.remember("superset", self._environment, analyser)
        replace_definitions(self._runs, "superset", self._environment, transforms)
        self._database.save_document(key, True)
        return []
