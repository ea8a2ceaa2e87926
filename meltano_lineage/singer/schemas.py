"""JSON Schemas of Singer streams, reduced to what lineage needs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from meltano_lineage.core.kinds import UNTYPED, JsonSchema
from meltano_lineage.errors import SetupError

MAX_DEPTH = 64
MAX_COLUMNS = 100_000
MAX_STREAMS = 100_000
_BRANCHES = ("anyOf", "oneOf", "allOf")
_STRING_FORMATS = frozenset({"date", "date-time", "time", "uuid"})


def outline(schema: object, depth: int = 0) -> JsonSchema:
    """Keep a schema's shape and descriptions. `enum`, `default` and `examples` can hold data."""
    if depth > MAX_DEPTH:
        raise SetupError(
            f"A stream's schema is nested more than {MAX_DEPTH} levels deep.",
            "Deselect the nested property.",
        )
    if not isinstance(schema, dict):
        return {}
    kept: JsonSchema = {
        key: schema[key]
        for key in ("type", "format", "description")
        if isinstance(schema.get(key), str)
    }
    if isinstance(types := schema.get("type"), list):
        kept["type"] = [name for name in types if isinstance(name, str)]
    if isinstance(children := schema.get("properties"), dict):
        if len(children) > MAX_COLUMNS:
            raise SetupError(
                f"A stream's schema has more than {MAX_COLUMNS:,} columns.",
                "Give the stream a smaller one with the extractor's `schema` extra.",
            )
        kept["properties"] = {name: outline(child, depth + 1) for name, child in children.items()}
    if "items" in schema:
        kept["items"] = outline(schema["items"], depth + 1)
    for key in _BRANCHES:
        if isinstance(branches := schema.get(key), list):
            kept[key] = [outline(branch, depth + 1) for branch in branches]
    return kept


def properties(schema: JsonSchema) -> dict[str, JsonSchema]:
    found: dict[str, Any] = schema.get("properties") or {}
    return found


def parts(schema: JsonSchema) -> list[JsonSchema]:
    """The schemas of an array's items, and of a union's branches."""
    items = [schema["items"]] if "items" in schema else []
    return [*items, *(branch for key in _BRANCHES for branch in schema.get(key, ()))]


def json_types(schema: JsonSchema) -> list[str]:
    """The types that a schema declares at its own level."""
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def type_name(schema: JsonSchema) -> str:
    """One stable name for a column's type, whatever the order and nullability of its branches."""
    own = _plain_type_name(schema.get("format"), *json_types(schema))
    if schema.keys().isdisjoint(_BRANCHES):
        return own
    branches = (type_name(branch) for key in _BRANCHES for branch in schema.get(key, ()))
    return "|".join(sorted({*"|".join((own, *branches)).split("|")} - {UNTYPED})) or UNTYPED


@lru_cache(maxsize=1024)
def _plain_type_name(string_format: str | None, *types: str) -> str:
    string = string_format if string_format in _STRING_FORMATS else "string"
    names = {string if name == "string" else name for name in types} - {"null"}
    return "|".join(sorted(names)) or UNTYPED


def is_metadata(column: str) -> bool:
    """Loaders act on these names, as on `_sdc_deleted_at`, so no blanket rule changes them."""
    return column.startswith("_sdc_")
