"""The folders of the `sql` setting as a source."""

from __future__ import annotations

from typing import ClassVar

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import LineageError
from meltano_lineage.sources.definition_source import DefinitionSource
from meltano_lineage.sources.source import Refresh
from meltano_lineage.store.evidence.definitions import Definition


class SqlFileSource(DefinitionSource):
    name = "sql"
    nouns: ClassVar = {"QUERY": "SQL statement"}

    def refresh(self, refresh: Refresh) -> None:
        """The files are read at the start, and again when a run may have changed their tables."""
        context, environment, transforms = self.context, self.context.environment, []
        if context.log.one_off_runs is not None or not (refresh.is_first or refresh.finished):
            return
        if folders := context.settings.sql:
            from meltano_lineage.sources.sql_files.folders import read_folders

            warehouse = context.warehouse(environment, definitions=False)
            try:
                with context.analyser(self.name, environment, warehouse) as analyser:
                    transforms = read_folders(folders, refresh.project.root, analyser)
            except LineageError as error:
                refresh.reading.warnings.append(Gap.of(error))
                return
        self.replace(transforms, refresh)

    def add_tables(self, stored: Definition, warehouse: Warehouse) -> None:
        for table in stored.setup.transform.outputs:
            if not warehouse.find(table.name):
                warehouse.add(table)
