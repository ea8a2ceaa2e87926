"""The tables whose columns are known, so that SQL resolves with no connection to the database."""

from __future__ import annotations

from collections.abc import Iterable

from meltano_lineage.core.datasets import Dataset, DatasetName


class Warehouse:
    def __init__(self, tables: Iterable[Dataset] = ()) -> None:
        self._tables: dict[tuple[str, str], dict[str, Dataset]] = {}
        self._aliases: set[DatasetName] = set()
        for table in tables:
            self.add(table)

    def add(self, table: Dataset) -> None:
        """Know a table's name and columns, in place of what was known of it."""
        namespace, name = table.name.namespace, table.name.name
        spellings = self._tables.setdefault((namespace, name.casefold()), {})
        spellings[name] = Dataset(table.name, table.columns)
        self._aliases.discard(table.name)

    def add_alias(self, name: DatasetName, table: Dataset) -> None:
        """Let SQL find a table under the name that the user's override gives it."""
        if name in self._aliases or not self.find(name):
            self.add(Dataset(name, table.columns))
            self._aliases.add(name)

    def find(self, name: DatasetName, *, ignore_case: bool = False) -> Dataset | None:
        spellings = self._tables.get((name.namespace, name.name.casefold()), {})
        # Snowflake stores upper case, and dbt and users' overrides name its tables as they like.
        if len(spellings) == 1 and (ignore_case or name.namespace.startswith("snowflake")):
            return next(iter(spellings.values()))
        return spellings.get(name.name)

    def names(self) -> list[DatasetName]:
        tables = (table for spellings in self._tables.values() for table in spellings.values())
        return [table.name for table in tables if table.name not in self._aliases]
