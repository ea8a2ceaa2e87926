"""The tables whose columns are known, so that SQL resolves with no connection to the database."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from meltano_lineage.core import databases
from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap


class PartlyKnown(Dataset, kw_only=True):
    """A table that is sure to have some columns, in no known order, and may have others."""

    some_columns: list[Column]

    @staticmethod
    def of(table: Dataset) -> Dataset:
        """The table, with its columns taken as only some of those that it has."""
        some = table.columns
        return PartlyKnown(table.name, some_columns=some) if some else Dataset(table.name)


def sure_columns(table: Dataset | None) -> list[Column]:
    """Those that a table is known to have, whether or not they are all."""
    if isinstance(table, PartlyKnown):
        return table.some_columns
    return (table and table.columns) or []


class Warehouse:
    def __init__(self, tables: Iterable[Dataset] = ()) -> None:
        self._tables: dict[tuple[str, str], dict[str, Dataset]] = {}
        self._aliases: set[DatasetName] = set()
        self._loaded: dict[DatasetName, dict[str, list[Column]]] = {}
        self.namespaces: set[str] = set()
        """Those of the tables, not of their aliases."""
        for table in tables:
            self.add(table)

    def copy(self) -> Warehouse:
        """Tables that are added to the copy stay unknown to this one."""
        other = Warehouse()
        other._tables = {key: dict(spellings) for key, spellings in self._tables.items()}
        other._aliases, other._loaded = set(self._aliases), dict(self._loaded)
        other.namespaces = set(self.namespaces)
        return other

    def add(self, table: Dataset) -> None:
        """Know a table's name and columns, in place of what was known of it."""
        self._put(table.name, table)
        self._aliases.discard(table.name)
        self._loaded.pop(table.name, None)
        self.namespaces.add(table.name.namespace)

    def add_loaded(self, job: str, table: Dataset, alias: DatasetName) -> None:
        """As `add`, but the table also has the columns that other jobs load into it."""
        loaded = self._loaded.pop(table.name, {}) | {job: table.columns or []}
        if table.columns is not None:
            columns = {column.name: column for each in loaded.values() for column in each}
            table = Dataset(table.name, list(columns.values()))
        self.add(table)
        self.add_alias(alias, table)
        self._loaded[table.name] = loaded

    def loaded_by(self, job: str, name: DatasetName) -> list[Column] | None:
        """The columns that one job loads. None unless the table is loaded, with known columns."""
        table, loaded = self.find(name), self._loaded.get(name)
        return loaded.get(job, []) if loaded and table and table.columns else None

    def remove(self, name: DatasetName) -> None:
        self._tables.get((name.namespace, name.name.casefold()), {}).pop(name.name, None)
        self._loaded.pop(name, None)

    def add_alias(self, name: DatasetName, table: Dataset) -> None:
        """Let SQL find a table under the name that the user's override gives it."""
        if name in self._aliases or not self.find(name):
            self._put(name, table)
            self._aliases.add(name)

    def find(self, name: DatasetName, *, ignore_case: bool = False) -> Dataset | None:
        spellings = self._tables.get((name.namespace, name.name.casefold()), {})
        ignore_case = ignore_case or databases.of_namespace(name.namespace).case == "upper"
        if ignore_case and len(spellings) == 1:
            return next(iter(spellings.values()))
        return spellings.get(name.name)

    def names(self) -> list[DatasetName]:
        tables = (table for spellings in self._tables.values() for table in spellings.values())
        return [table.name for table in tables if table.name not in self._aliases]

    def namespace_gap(
        self, reader: str, table: DatasetName, fix: Callable[[str], str]
    ) -> Gap | None:
        """Where a table of this name is in another namespace. `fix` is given that namespace."""
        name, here = table.name, table.namespace
        for other in sorted(self.namespaces - {here}):
            spellings = self._tables.get((other, name.casefold()), {})
            if any(each.name not in self._aliases for each in spellings.values()):
                reason = f"{reader} reads {name} in {here}, but the project has it in {other}."
                return Gap(reason, f"If those are one database, {fix(other)}")
        return None

    def _put(self, name: DatasetName, table: Dataset) -> None:
        spellings = self._tables.setdefault((name.namespace, name.name.casefold()), {})
        kept = Dataset(name, table.columns)
        if isinstance(table, PartlyKnown):
            kept = PartlyKnown(name, some_columns=table.some_columns)
        spellings[name.name] = kept
