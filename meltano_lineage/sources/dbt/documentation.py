"""The descriptions, types and tags that a dbt project gives its relations."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, Tag
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.sources.dbt.artifacts import ColumnConfig, DbtNode
from meltano_lineage.sources.dbt.labels import labels_of

_Described = tuple[list[Column] | None, list[Tag]]


class Documenter:
    """A relation is described once, however many models read it."""

    def __init__(self) -> None:
        self._described: dict[str, tuple[list[Column] | None, _Described]] = {}

    def apply(self, dataset: Dataset, node: DbtNode) -> Dataset:
        given, described = self._described.get(node.unique_id, (None, None))
        if described is None or given != dataset.columns:
            described = _describe(dataset.columns, node)
            self._described[node.unique_id] = dataset.columns, described
        columns, tags = described
        return replace(dataset, columns=columns, tags=tags, description=node.description or None)


def as_tags(tags: Iterable[str], column: str | None = None) -> list[Tag]:
    return [Tag(tag, "true", column) for tag in dict.fromkeys(tags)]


def _describe(columns: list[Column] | None, node: DbtNode) -> _Described:
    """Documenting a column does not make it exist. Its labels stand, for it may be deselected."""
    meta = (node.source_meta or {}) | node.meta | (node.config.meta or {})
    tags = labels_of([*node.tags, *_listed(node.config.tags)], meta)
    folded = {name.strip('"`').casefold(): entry for name, entry in node.columns.items()}
    spelled: dict[str, str] = {}
    described = list(columns or ())
    for index, column in enumerate(described if folded else ()):
        if entry := node.columns.get(column.name) or folded.get(column.name.casefold()):
            data_type = entry.data_type if column.type == UNTYPED else None
            description = entry.description or column.description
            described[index] = Column(column.name, data_type or column.type, description)
            spelled[entry.name] = column.name
    for entry in node.columns.values():
        config = entry.config or ColumnConfig()
        name = spelled.get(entry.name) or entry.name.strip('"`')
        meta = entry.meta | (config.meta or {})
        tags += labels_of([*entry.tags, *_listed(config.tags)], meta, name)
    return described or columns, tags


def _listed(tags: object) -> list[str]:
    listed = tags if isinstance(tags, list | tuple) else [tags]
    return [tag for tag in listed if isinstance(tag, str)]
