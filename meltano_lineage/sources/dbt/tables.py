"""A manifest's relations as datasets, joined to the tables that the loaders wrote."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sources.dbt.artifacts import Node
from meltano_lineage.sources.dbt.locations import Location

_DUCKDB = "duckdb://"
Renamer = Callable[[DatasetName, bool], DatasetName]
"""A name after the user's overrides: `datasets`, and if asked the dbt plugin's own."""


class Tables:
    def __init__(
        self, warehouse: Warehouse, location: Location, root: Path, renamed: Renamer
    ) -> None:
        self._warehouse, self._location, self._renamed = warehouse, location, renamed
        self._aliases: dict[DatasetName, DatasetName] = {}
        if location.file:
            self._borrow_from_same_file(location.file, root)

    def name_of(self, node: Node) -> DatasetName:
        """openlineage-dbt's name."""
        return DatasetName(self._location.namespace, node.relation)

    def declare(self, node: Node) -> Dataset:
        """The table as SQL finds it. From here on its spelling is known, if not its columns."""
        name = self.name_of(node)
        table = self._warehouse.find(name, ignore_case=self._location.ignores_case)
        if node.resource_type == "source" and not (table and table.columns):
            loaded = self._by_final_name.find(self._renamed(name, True))
            if loaded:
                self._warehouse.add(table := Dataset(table.name if table else name, loaded.columns))
        if table is None:
            self._warehouse.add(table := Dataset(name))
        return table

    def written(self, table: Dataset) -> None:
        self._aliases.pop(table.name, None)
        self._warehouse.add(table)

    def unaliased(self, dataset: Dataset) -> Dataset:
        """Without aliases, in its own name and its origins."""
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

    def lookalike(self, source: Dataset) -> Gap | None:
        """A source that nothing loads here, though a table of its name is known elsewhere."""
        name = source.name
        other = self._elsewhere.get(name.name.casefold()) if source.columns is None else None
        if other is None or name in self._aliases:
            return None
        return Gap(
            f"dbt reads {name.name} in {name.namespace}, but it is loaded in {other.namespace}.",
            "If those are one database, spell it alike in the profile and the loader, or set "
            f"`datasets: [{{match: '{name.namespace}/*', namespace: '{other.namespace}'}}]`.",
        )

    @cached_property
    def _by_final_name(self) -> Warehouse:
        """An override that gives a loaded table and a source one name makes them one table."""
        tables = filter(None, map(self._warehouse.find, self._warehouse.names()))
        return Warehouse(
            Dataset(self._renamed(table.name, False), table.columns)
            for table in tables
            if table.columns
        )

    @cached_property
    def _elsewhere(self) -> dict[str, DatasetName]:
        here = self._location.namespace
        return {n.name.casefold(): n for n in self._warehouse.names() if n.namespace != here}

    def _borrow_from_same_file(self, file: Path, root: Path) -> None:
        """SQL is resolved in one namespace, so these tables are made known in dbt's too."""
        here, names = self._location.namespace, self._warehouse.names()
        spellings = {
            namespace
            for namespace in {name.namespace for name in names} - {here}
            if namespace.startswith(_DUCKDB)
            and namespaces.duckdb(str((root / namespace.removeprefix(_DUCKDB)).resolve()))
            == namespaces.duckdb(str(file))
        }
        for name in names:
            if name.namespace in spellings and (table := self._warehouse.find(name)):
                self._alias(table, DatasetName(here, name.name))

    def _alias(self, table: Dataset, alias: DatasetName) -> None:
        """Let SQL find a table under another name."""
        if alias != table.name:
            self._warehouse.add(Dataset(alias, table.columns))
            self._aliases[alias] = table.name
