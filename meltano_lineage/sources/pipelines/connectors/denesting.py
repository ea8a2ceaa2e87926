"""The layout of datamill-co's loader: objects are opened, and each array is a child table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.flattening import SEPARATOR, PropertyPath
from meltano_lineage.singer.schemas import json_types, properties, type_name
from meltano_lineage.sources.pipelines.connectors import identifiers as ids
from meltano_lineage.sources.pipelines.connectors import layouts
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn, Tables

_TYPE_SUFFIXES = {"string": "s", "number": "f", "integer": "i", "boolean": "b", "date-time": "t"}
_METADATA = layouts.sdc("received_at", "sequence", "table_version", "batched_at")
_VALUE = "_sdc_value"


def _tables(_config: Config, schema: JsonSchema, keys: Sequence[str]) -> Tables:
    inherited = [
        LoadedColumn(
            ids.datamill_conform(f"_sdc_source_key_{key}"), type_name(key_schema), None, ((key,),)
        )
        for key in keys
        if (key_schema := properties(schema).get(key))
    ]
    inherited += layouts.loaded([], layouts.sdc("sequence"))
    tables: Tables = {}

    def add(table: PropertyPath, row: JsonSchema, level: int) -> None:
        found = [(path, leaf) for path, leaf in _leaves(row) if path[0] not in _METADATA]
        scalars = [(path, leaf) for path, leaf in found if leaf["type"] != "array"]
        levels = {f"_sdc_level_{index}_id": "integer" for index in range(level)}
        added = inherited + layouts.loaded([], levels) if level else layouts.loaded([], _METADATA)
        tables[table] = [*_columns(table, scalars), *added]
        for path, leaf in found:
            if leaf["type"] == "array":
                items = leaf.get("items", {})
                is_object = "object" in json_types(items)
                child = items if is_object else {"properties": {_VALUE: items}}
                add((*table, *path), child, level + 1)

    add((), schema, 0)
    return tables


def _leaves(
    schema: JsonSchema, parent: PropertyPath = ()
) -> Iterator[tuple[PropertyPath, JsonSchema]]:
    """A leaf for each type of each property: the loader gives every type its own column."""
    for name, child in properties(schema).items():
        for branch in child.get("anyOf") or [child]:
            for kind in json_types(branch):
                if kind == "object":
                    yield from _leaves(branch, (*parent, name))
                elif kind != "null":
                    yield (*parent, name), child | branch | {"type": kind, "anyOf": []}


def _columns(
    table: PropertyPath, scalars: list[tuple[PropertyPath, JsonSchema]]
) -> Iterator[LoadedColumn]:
    typed = {(path, type_name(leaf)): leaf for path, leaf in scalars}
    types = Counter(path for path, _ in typed)
    uses: Counter[str] = Counter()
    for (path, kind), leaf in typed.items():
        stem = ids.datamill_conform(SEPARATOR.join(path))
        suffix = SEPARATOR + _TYPE_SUFFIXES.get(kind, "s") if types[path] > 1 else ""
        name = _fit(stem, suffix)
        clashes = uses[name]
        uses[name] += 1
        if clashes:
            name = _fit(stem, f"{suffix}{SEPARATOR}{clashes}")
        source = tuple(part for part in (*table, *path) if part != _VALUE)
        yield LoadedColumn(name, kind, leaf.get("description"), (source,))


def _fit(stem: str, suffix: str) -> str:
    return ids.postgres_cut(stem[: ids.POSTGRES_LIMIT - len(suffix)] + suffix)


DENESTED = layouts.Layout(_tables)
