"""The columns of the sources that Meltano does not load: from the catalog, DDL or their YAML."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from meltano_lineage.core.databases import DatabaseKind
from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.warehouse import PartlyKnown, Warehouse, sure_columns
from meltano_lineage.sources.dbt.artifacts import DbtNode, DocumentedColumn, Manifest
from meltano_lineage.sources.dbt.catalogs import DbtCatalog
from meltano_lineage.sources.dbt.locations import Location

Declared = Callable[[Collection[DatasetName], Warehouse], Iterable[Dataset]]
"""Those of some tables that the project's DDL creates, given those that it is known to have."""

_PLAIN_NAME = re.compile(r"[^\W\d][\w$]*")


class UnloadedSources:
    """`catalogued` is from `catalogued_columns`. Those that are `dated` may have changed since.

    The catalog is what the database held, so it outranks DDL, which outranks YAML.
    """

    def __init__(
        self,
        manifest: Manifest,
        location: Location,
        warehouse: Warehouse,
        catalogued: Mapping[str, list[Column]],
        declared: Declared = lambda *_: (),
        *,
        dated: Collection[str] = (),
    ) -> None:
        self._manifest, self._location, self._warehouse = manifest, location, warehouse
        self._catalogued, self._declared, self._dated = catalogued, declared, set(dated)
        self.used: dict[str, list[Column]] = {}
        """The part of `catalogued` that was asked for."""

    def table(self, source: DbtNode, known: Dataset) -> Dataset:
        """What is `known` of a source, with what else shows its columns."""
        columns = self.catalogued(source)
        if columns and source.relation.casefold() not in self._dated:
            return Dataset(known.name, columns)
        declared = self._ddl.find(known.name, ignore_case=self._location.ignores_case)
        if columns:
            return _shared(Dataset(known.name, columns), declared)
        names = (_stored_name(column, self._location.kind) for column in source.columns.values())
        listed = [*sure_columns(known), *(Column(name, UNTYPED) for name in names if name)]
        merged: dict[str, Column] = {}
        for column in (*sure_columns(declared), *listed):
            merged.setdefault(column.name.casefold(), column)
        if declared and len(merged) == len({c.name.casefold() for c in sure_columns(declared)}):
            return Dataset(known.name, declared.columns)
        # DDL that lacks a documented column is not shown to be the whole of it.
        return PartlyKnown.of(Dataset(known.name, list(merged.values())))

    def catalogued(self, node: DbtNode) -> list[Column] | None:
        if columns := self._catalogued.get(key := node.relation.casefold()):
            self.used[key] = columns
        return columns

    @cached_property
    def _ddl(self) -> Warehouse:
        """The models' names count, as a folder of SQL takes its database from the known tables."""
        manifest, here = self._manifest, self._location.namespace
        built = (node for node in manifest.nodes.values() if node.is_built)
        names = [*self._warehouse.names(), *(DatasetName(here, node.relation) for node in built)]
        sources = sorted({DatasetName(here, node.relation) for node in manifest.sources.values()})
        return Warehouse(self._declared(sources, Warehouse(map(Dataset, names))))


def _shared(dated: Dataset, declared: Dataset | None) -> Dataset:
    """A catalog of another time is whole only where the DDL still gives the same columns."""
    names = [column.name.casefold() for column in sure_columns(declared)]
    if names == [column.name.casefold() for column in sure_columns(dated)]:
        return dated
    columns = [c for c in sure_columns(dated) if not names or c.name.casefold() in names]
    return PartlyKnown.of(Dataset(dated.name, columns))


def catalogued_columns(
    catalog: DbtCatalog, manifest: Manifest, kind: DatabaseKind, built: Iterable[DbtNode] = ()
) -> dict[str, list[Column]]:
    """By the table's name in lower case: of the sources, and the `built` that have no SQL."""
    nodes = [*manifest.sources.values(), *(node for node in built if not node.is_query)]
    found = ((node, catalog.columns_of(node, kind.dialect)) for node in nodes)
    return {node.relation.casefold(): columns for node, columns in found if columns}


def _stored_name(column: DocumentedColumn, kind: DatabaseKind) -> str | None:
    """None for an expression, a record's field, or a name whose letter case is in doubt."""
    name = column.name
    if quoted := re.fullmatch(r'"([^"]+)"|`([^`]+)`', name):
        return quoted[1] or quoted[2]
    if column.quote:
        return name
    if not _PLAIN_NAME.fullmatch(name):
        return None
    if kind.case == "upper" or kind.dialect == "oracle":
        return name.upper()
    if kind.dialect == "postgres":
        return name if name == name.lower() else None
    return name.lower() if kind.dialect in ("redshift", "trino", "presto", "athena") else name
