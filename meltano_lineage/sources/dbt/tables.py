"""A manifest's relations as datasets, joined to the tables that the loaders wrote."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.warehouse import PartlyKnown, Warehouse
from meltano_lineage.recorder.dbt_projects import DbtProject
from meltano_lineage.settings import Settings
from meltano_lineage.settings.naming import name_table
from meltano_lineage.sources.dbt.artifacts import DbtNode, Exposure, Manifest
from meltano_lineage.sources.dbt.locations import Location
from meltano_lineage.sources.dbt.unloaded import UnloadedSources

_DUCKDB = "duckdb://"


class Tables:
    def __init__(
        self,
        warehouse: Warehouse,
        location: Location,
        project: DbtProject,
        settings: Settings,
        unloaded: UnloadedSources | None = None,
    ) -> None:
        self._unloaded = unloaded
        self._not_loaded: set[DatasetName] = set()
        self._seen: set[str] = set()
        self.location, self.project = location, project
        self._warehouse, self.settings = warehouse, settings
        self._aliases: dict[DatasetName, DatasetName] = {}
        if location.file:
            self._alias_same_file(location.file)

    def final_name(self, table: DatasetName) -> DatasetName:
        """After the user's overrides: `datasets`, and the dbt plugin's own."""
        return name_table(self.settings, self.project.plugin, table)

    def name_of(self, node: DbtNode) -> DatasetName:
        """openlineage-dbt's name."""
        return DatasetName(self.location.namespace, node.relation)

    def file_of(self, node: DbtNode | Exposure, manifest: Manifest) -> Path:
        """On Windows, dbt writes backslashes."""
        folder = self.project.directory
        if node.package_name != (manifest.metadata.project_name or self.project.name):
            folder = folder / "dbt_packages" / node.package_name
        return folder / PureWindowsPath(node.original_file_path).as_posix()

    def location_of(self, node: DbtNode | Exposure, manifest: Manifest) -> str:
        """Its file, from the project's root."""
        return Path(os.path.relpath(self.file_of(node, manifest), self.project.root)).as_posix()

    def declare(self, node: DbtNode) -> Dataset:
        """The table as SQL finds it. From here on its spelling is known, if not its columns."""
        name = self.name_of(node)
        table = self._warehouse.find(name, ignore_case=self.location.ignores_case)
        is_new_source = node.resource_type == "source" and node.unique_id not in self._seen
        if is_new_source and not (table and table.columns):
            self._seen.add(node.unique_id)
            self._warehouse.add(table := self._source(node, table or Dataset(name)))
        if table is None:
            self._warehouse.add(table := Dataset(name))
        return Dataset(table.name, table.columns)

    def catalogued(self, node: DbtNode) -> list[Column] | None:
        """For a seed or a Python model."""
        return self._unloaded.catalogued(node) if self._unloaded else None

    def written(self, table: Dataset, *, is_whole: bool = True) -> None:
        self._aliases.pop(table.name, None)
        self._warehouse.add(table if is_whole else PartlyKnown.of(table))

    def unaliased(self, dataset: Dataset) -> Dataset:
        """With each alias, in its name and its origins, replaced by the loader's name."""
        if not (names := self._aliases):
            return dataset

        def respelled(origins: list[Origin]) -> list[Origin]:
            return [replace(o, dataset=names.get(o.dataset, o.dataset)) for o in origins]

        return replace(
            dataset,
            name=names.get(dataset.name, dataset.name),
            origins={column: respelled(origins) for column, origins in dataset.origins.items()},
            row_origins=respelled(dataset.row_origins),
        )

    def namespace_gap(self, source: Dataset) -> Gap | None:
        """For a source that nothing loads here."""
        if source.name not in self._not_loaded or source.name in self._aliases:
            return None

        def fix(other: str) -> str:
            override = f"{{match: '{source.name.namespace}/*', namespace: '{other}'}}"
            return f"spell it alike in the profile and the loader, or set `datasets: [{override}]`."

        return self._warehouse.namespace_gap("dbt", source.name, fix)

    def _source(self, node: DbtNode, known: Dataset) -> Dataset:
        """For one whose columns are not known under its own name."""
        if loaded := self._by_final_name.find(self.final_name(self.name_of(node))):
            return Dataset(known.name, loaded.columns)
        self._not_loaded.add(known.name)
        return self._unloaded.table(node, known) if self._unloaded else known

    @cached_property
    def _by_final_name(self) -> Warehouse:
        """An override that gives a loaded table and a source one name makes them one table."""
        tables = filter(None, map(self._warehouse.find, self._warehouse.names()))
        return Warehouse(
            Dataset(name_table(self.settings, None, table.name), table.columns)
            for table in tables
            if table.columns
        )

    def _alias_same_file(self, file: Path) -> None:
        """A loader may reach dbt's DuckDB file by another path. SQL must find its tables here."""
        here, root = self.location.namespace, self.project.root
        same = {
            namespace
            for namespace in self._warehouse.namespaces - {here}
            if namespace.startswith(_DUCKDB)
            and namespaces.duckdb(str((root / namespace.removeprefix(_DUCKDB)).resolve()))
            == namespaces.duckdb(str(file))
        }
        for name in self._warehouse.names():
            if name.namespace in same and (table := self._warehouse.find(name)):
                self._warehouse.add(Dataset(alias := DatasetName(here, name.name), table.columns))
                self._aliases[alias] = table.name
