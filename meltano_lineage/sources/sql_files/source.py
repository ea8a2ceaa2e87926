"""The folders of the `sql` setting as a source."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from typing import ClassVar

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import PartlyKnown, Warehouse, sure_columns
from meltano_lineage.errors import LineageError
from meltano_lineage.project import Project
from meltano_lineage.project.unchanged import changed_at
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
        transform = stored.setup.transform
        for table in transform.outputs:
            stays = all(read.name == table.name for read in transform.inputs)
            if stays and (transform.sql or "").lower().startswith(("alter", "exec", "sp_rename")):
                # Stored jobs have no order, so none is sure to have the table's last columns.
                warehouse.add(Dataset(table.name))
            elif (known := warehouse.find(table.name)) and not isinstance(known, PartlyKnown):
                continue
            elif transform.is_partial:
                some = {c.name: c for c in (*sure_columns(known), *sure_columns(table))}
                warehouse.add(PartlyKnown(table.name, some_columns=list(some.values())))
            else:
                warehouse.add(table)

    def declared_tables(
        self,
        project: Project,
        environment: str | None,
        moment: datetime | None,
        wanted: Collection[DatasetName],
        known: Warehouse,
    ) -> list[Dataset]:
        """Of local folders only: a remote file cannot be shown to be unchanged."""
        settings = SettingsByEnvironment(project)(environment)
        if not (folders := [folder for folder in settings.sql if "://" not in folder.path]):
            return []
        from meltano_lineage.sources.sql_files.declarations import declared_tables
        from meltano_lineage.sources.sql_files.folders import local_files, read_scripts

        files = (file for each in folders for file in local_files(each, project.file(each.path)))
        is_newer = moment and any(changed_at(project, f) > moment.timestamp() for f in files)
        if is_newer and not settings.assume_unchanged:
            return []
        try:
            scripts, unread = read_scripts(folders, project.file, known)
        except LineageError:  # The folders' own refresh says why.
            return []
        if unread:  # Such a file may alter any table.
            return []
        with self.context.analyser("declarations", environment, known) as analyser:
            return declared_tables(scripts, wanted, analyser)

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
