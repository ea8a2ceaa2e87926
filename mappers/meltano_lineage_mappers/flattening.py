"""Flattening of schemas and records, as the Singer SDK does it."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.flattening import FlatProperty, PropertyPath, flat_name, leaves
from meltano_lineage.singer.schemas import is_metadata, json_types, outline, properties
from meltano_lineage.singer.streammaps.model import Flattening, StreamMapError
from meltano_lineage_mappers.inference import declared_kinds
from meltano_lineage_mappers.schemas import nullable, of_kinds, with_columns
from meltano_lineage_mappers.values import Record, as_text

MAX_REMEMBERED_KEYS = 20_000

CONTAINERS = frozenset({dict, list})
_SCALARS = frozenset({"string", "number", "boolean"})


class Level(NamedTuple):
    """The objects at a path."""

    path: PropertyPath
    keys: dict[str, tuple[str | None, Level | None]]
    """For each key met so far: its flat name unless dropped, and its level if opened."""


class Flattener:
    """Flattens one output. A name in `dropped` is left out, with all that is nested under it."""

    def __init__(
        self, stream: str, schema: JsonSchema, options: Flattening, dropped: Container[str]
    ) -> None:
        self._options, self._dropped = options, dropped
        self.names: set[str] = set()
        """The flat name of every declared property, opened and dropped ones included."""
        self.columns: dict[str, FlatProperty] = {}
        self.declared: dict[str, set[str]] = {}
        """The JSON types of each column before flattening."""
        for path, leaf in leaves(outline(schema), options.max_depth):
            names = [self._name(path[: depth + 1]) for depth in range(len(path))]
            self.names.update(names)
            if any(name in dropped for name in names):
                continue
            if other := self.columns.get(names[-1]):
                raise StreamMapError(
                    f"Flattening stream `{stream}` gives `{'.'.join(other.path)}` and "
                    f"`{'.'.join(path)}` the same name, `{other.name}`.",
                    "Rename one of them, or change `flattening_separator`.",
                )
            self.columns[names[-1]] = FlatProperty(names[-1], path, _column(schema, path))
            self.declared[names[-1]] = set(json_types(leaf))
        flat = {name: column.schema for name, column in self.columns.items()}
        self.schema = with_columns(schema, flat, lambda name: name if name in flat else None)
        self._unchanged = {name for name, column in self.columns.items() if column.path == (name,)}
        self.top = Level((), {})
        self._remembered = 0

    def flatten(self, record: Record) -> Record:
        is_flat = CONTAINERS.isdisjoint(map(type, record.values()))
        if is_flat and self._unchanged.issuperset(record):
            return record
        flat: Record = {}
        self._open(record, self.top, flat)
        return flat

    def _open(self, node: Record, level: Level, flat: Record) -> None:
        keys = level.keys
        for key, value in node.items():
            name, inner = keys.get(key) or self.lookup(level, key)
            if name is None:
                continue
            if type(value) not in CONTAINERS:
                flat[name] = value
            elif inner and type(value) is dict:
                self._open(value, inner, flat)
            else:
                flat[name] = as_text(value)

    def lookup(self, level: Level, key: str) -> tuple[str | None, Level | None]:
        parent, keys = level
        if key in keys:
            return keys[key]
        path = (*parent, key)
        name = self._name(path)
        opens = name not in self.columns and len(parent) < self._options.max_depth
        inner = Level(path, {}) if opens else None
        known = (None if name in self._dropped else name, inner)
        if self._remembered < MAX_REMEMBERED_KEYS:
            self._remembered += 1
            keys[key] = known
        return known

    def _name(self, path: PropertyPath) -> str:
        if len(path) == 1 and is_metadata(path[0]):
            return path[0]
        return flat_name(path, self._options.separator, self._options.max_key_length)


def _column(schema: JsonSchema, path: PropertyPath) -> JsonSchema:
    """The schema of the leaf at a path. Containers become JSON text."""
    for key in path:
        schema = properties(schema)[key]
    leaf = outline(schema)
    kinds, types = declared_kinds(leaf), json_types(leaf)
    scalars = kinds - {"object", "array"}
    if types and scalars == kinds:
        return schema
    if types and not scalars:
        return {"type": ["string", "null"] if "null" in types else "string"}
    branches = [b for union in ("anyOf", "oneOf") for b in (schema[union] if union in leaf else ())]
    if kinds == {"string"} and branches and declared_kinds(outline(branches[0])) == kinds:
        return {**branches[0], "type": ["null", "string"]}
    flat = _SCALARS if "unknown" in kinds else scalars | ({"string"} if scalars != kinds else set())
    return nullable(of_kinds(flat))
