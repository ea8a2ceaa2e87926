"""The folders of the `sql` setting as a source."""

from __future__ import annotations

from typing import ClassVar

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import LineageError
from meltano_lineage.project import Project
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.settings.utility import SqlFolder
from meltano_lineage.sources.definition_source import DefinitionSource
from meltano_lineage.sources.source import Planning, Refresh
from meltano_lineage.store.evidence.definitions import Definition


class SqlFileSource(DefinitionSource):
    name = "sql"
    nouns: ClassVar = {"QUERY": "SQL statement"}

    def refresh(self, refresh: Refresh) -> None:
        """The files are read at the start, and again when a run may have changed their tables."""
        context = self.context
        if context.log.one_off_runs is not None or not (refresh.is_first or refresh.finished):
            return
        if (is_shared := context.runs.database.is_shared) and refresh.is_draft:
            return
        transforms = []
        if folders := context.settings.sql:
            warehouse = context.warehouse(context.environment, definitions=False)
            try:
                transforms = self._read(folders, refresh.project, warehouse)
            except LineageError as error:
                refresh.reading.warnings.append(Gap.of(error))
                return
        self.replace(transforms, refresh, _written(folders, refresh.project) if is_shared else 0)

    def update_snapshot(self, planning: Planning) -> None:
        """Nothing: a clone has the files."""

    def planned_jobs(self, planning: Planning) -> list[Transform]:
        folders = SettingsByEnvironment(planning.project)(planning.environment).sql
        try:
            return self._read(folders, planning.project, planning.warehouse) if folders else []
        except LineageError as error:
            planning.notes.append(Gap.of(error))
            return []

    def add_tables(self, stored: Definition, warehouse: Warehouse) -> None:
        for table in stored.setup.transform.outputs:
            if not warehouse.find(table.name):
                warehouse.add(table)

    def _read(
        self, folders: list[SqlFolder], project: Project, warehouse: Warehouse
    ) -> list[Transform]:
        from meltano_lineage.sources.sql_files.folders import read_folders

        with self.context.analyser(self.name, self.context.environment, warehouse) as analyser:
            return read_folders(folders, project.file, analyser)


def _written(folders: list[SqlFolder], project: Project) -> float:
    """When the config or the local SQL last changed. A folder's time shows a deleted file."""
    local = [project.file(folder.path) for folder in folders if "://" not in folder.path]
    files = {path for folder in local for path in folder.rglob("*.sql")}
    parents = {path.parent for path in files} - {project.root}
    paths = (*project.config_files, *files, *parents)
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0)
