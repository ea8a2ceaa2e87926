"""The Singer SDK's schema flattening, keeping each column's path.

Long names are shortened, so a flattened name cannot be split back into its path.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import json_types, properties

SEPARATOR = "__"
MAX_KEY_LENGTH = 255

PropertyPath = tuple[str, ...]


class FlatProperty(NamedTuple):
    name: str
    path: PropertyPath
    schema: JsonSchema


def flatten(
    schema: JsonSchema,
    max_depth: int,
    separator: str = SEPARATOR,
    max_key_length: int = MAX_KEY_LENGTH,
) -> list[FlatProperty]:
    """The properties of an outlined schema as the SDK flattens them. Names may repeat."""
    if max_depth <= 0:
        return [FlatProperty(name, (name,), child) for name, child in properties(schema).items()]
    return [
        FlatProperty(flat_name(path, separator, max_key_length), path, _as_column(leaf))
        for path, leaf in leaves(schema, max_depth)
        if not is_dropped(leaf)
    ]


def leaves(
    schema: JsonSchema, max_depth: int, parent: PropertyPath = ()
) -> Iterator[tuple[PropertyPath, JsonSchema]]:
    """Every property that is left once objects are opened `max_depth` levels down."""
    for name, child in properties(schema).items():
        if max_depth > 0 and "object" in json_types(child) and "properties" in child:
            yield from leaves(child, max_depth - 1, (*parent, name))
        else:
            yield (*parent, name), child


def is_dropped(leaf: JsonSchema) -> bool:
    """Flattening keeps a union only if its first branch is a string, an array or an object."""
    branch = _first_branch(leaf)
    return branch is not None and branch.get("type") not in ("string", "array", "object")


def flat_name(
    path: Sequence[str], separator: str = SEPARATOR, max_key_length: int = MAX_KEY_LENGTH
) -> str:
    """Join a path, abbreviating its parts from the left until the name is under the limit."""
    parts = list(path)
    for index, part in enumerate(path):
        if len(separator.join(parts)) < max_key_length:
            break
        camel = re.sub(r"(?:^|_)(.)", lambda match: match[1].upper(), part)
        initials = re.sub("[a-z]", "", camel)
        parts[index] = (initials if len(initials) > 1 else part[:3]).lower()
    return separator.join(parts)


def _first_branch(leaf: JsonSchema) -> JsonSchema | None:
    branches = leaf.get("anyOf") or leaf.get("oneOf") or leaf.get("allOf")
    return branches[0] if branches and "type" not in leaf else None


def _as_column(leaf: JsonSchema) -> JsonSchema:
    """Containers and untyped properties become JSON text."""
    described = {"description": leaf["description"]} if "description" in leaf else {}
    if branch := _first_branch(leaf):
        return branch | described
    types = json_types(leaf)
    if not types or "array" in types or "object" in types:
        return {"type": "string"} | described
    return leaf
