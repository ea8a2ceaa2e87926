"""The schema that a stream map gives a stream.

It is the Singer SDK's, except where that declares a type which the values cannot have.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from typing import Any

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import json_types, outline, properties
from meltano_lineage.singer.streammaps.lineage import resolve_self, self_column
from meltano_lineage.singer.streammaps.model import Expression, StreamMap
from meltano_lineage_mappers.inference import Inference, Kinds, declared_kinds
from meltano_lineage_mappers.messages import StreamSchema, warn

_DRAFT = "https://json-schema.org/draft/2020-12/schema"
_DELETED = "_sdc_deleted_at"
_TYPES = ("string", "integer", "number", "boolean", "object", "array")
_FORMATS = {"date", "date-time"}
_CONTAINERS = {"object", "array"}
_STILL_TRUE = {"type", "title", "description"}
"""The keywords that go on describing a column whose values were recomputed."""
_MEMBERS = {"properties", "items", "additionalProperties"}


def mapped_schema(
    source: StreamSchema,
    entry: StreamMap,
    keys: list[str],
    trees: Mapping[str, ast.expr],
    constants: Mapping[str, Any],
    *,
    flattens: bool,
) -> JsonSchema:
    inputs, outlined = properties(source.schema), source.outlined_columns()
    if entry.drops_others:
        schema = {"type": "object", "properties": {}, "$schema": _DRAFT}
        columns = {key: inputs[key] for key in keys if key in inputs and key not in entry.columns}
        if _DELETED in inputs and _DELETED not in entry.columns:
            warn(
                f"`__else__` in the stream map `{entry.key}` drops `{_DELETED}`, so deleted rows "
                f"of stream `{source.stream}` load as live ones. Add `{_DELETED}: self`."
            )
    else:
        schema, columns = source.schema, dict(inputs)
    for name, expression in entry.columns.items():
        if expression is None:
            columns.pop(name, None)
        elif expression.text == "record":
            columns[name] = nullable({"type": "object"} | source.schema)
        elif (original := copied_column(resolve_self(expression, name, inputs))) in inputs:
            columns[name] = nullable(inputs[original])
        else:
            inference = Inference(outlined, self_column(name, inputs), constants)
            kinds, part = inference.kinds(trees[name]), inference.schema(trees[name])
            if part and kinds & _CONTAINERS and not flattens and name not in columns:
                columns[name] = nullable(part)
            else:
                # Under flattening, the declared members decide which columns the records have.
                same_members = flattens or _is_default(trees[name])
                keywords = _STILL_TRUE | _MEMBERS if same_members else _STILL_TRUE
                computed = _computed(name, expression, kinds, columns.get(name), keywords)
                columns[name] = nullable(computed)
    dropped = set(entry.dropped)
    return with_columns(schema, columns, lambda name: None if name in dropped else name)


def with_columns(
    schema: JsonSchema, columns: dict[str, JsonSchema], new_name: Callable[[str], str | None]
) -> JsonSchema:
    """A schema with other properties. `required` follows them."""
    changed = schema | {"properties": columns}
    if isinstance(required := schema.get("required"), list):
        changed["required"] = renamed([n for n in required if isinstance(n, str)], new_name)
    return changed


def renamed(names: list[str], new_name: Callable[[str], str | None]) -> list[str]:
    return list(dict.fromkeys(new for name in names if (new := new_name(name)) is not None))


def copied_column(expression: Expression) -> str | None:
    """The column that an expression is no more than a copy of."""
    is_copy = [read.kind for read in expression.reads] == ["copied"]
    return expression.reads[0].column if is_copy else None


def nullable(schema: JsonSchema) -> JsonSchema:
    if not isinstance(schema, dict):
        return schema  # `true` is a schema too.
    for union in ("anyOf", "oneOf"):
        if isinstance(branches := schema.get(union), list):
            has_null = any("null" in json_types(outline(branch)) for branch in branches)
            schema = schema if has_null else schema | {union: [*branches, {"type": "null"}]}
    if isinstance(values := schema.get("enum"), list) and None not in values:
        schema = schema | {"enum": [*values, None]}
    if (types := json_types(outline(schema))) and "null" not in types:
        return schema | {"type": [*types, "null"]}
    return schema


def of_kinds(kinds: Kinds) -> JsonSchema:
    if len(kinds) == 1 and kinds <= _FORMATS:
        return {"type": ["string"], "format": min(kinds)}
    types = _json_types(kinds)
    if len(types) > 1:
        # From a list of types, or `anyOf`, a loader picks one and then fails on values of the
        # others. `oneOf` with a string first gets a text column that takes them all.
        return {"oneOf": [_of_type(name) for name in _TYPES if name in types or name == "string"]}
    return _of_type(*types) | {"type": list(types)}


def _of_type(name: str) -> JsonSchema:
    return {"type": name, "items": {}} if name == "array" else {"type": name}


def _json_types(kinds: Kinds) -> set[str]:
    types = {kind if kind in _TYPES else "string" for kind in kinds} or {"string"}
    types = set(_TYPES) if "unknown" in kinds else types
    return types - {"integer"} if "number" in types else types


def _computed(
    name: str, expression: Expression, kinds: Kinds, old: JsonSchema | None, keywords: set[str]
) -> JsonSchema:
    """The SDK goes by the expression's spelling, else by the column that it overwrites."""
    inferred = of_kinds(kinds)
    if expression.declared:
        return expression.declared if "unknown" in kinds else inferred
    if not isinstance(old, dict) or not old:
        return inferred
    if not kinds:  # It is always null.
        return {keyword: value for keyword, value in old.items() if keyword != "const"}
    allowed = declared_kinds(outline(old))
    allowed |= {"integer"} if "number" in allowed else set()
    # An object or array keeps its declaration unless disproved, as flattening goes by it.
    presumed = kinds - {"unknown"} if allowed & _CONTAINERS else kinds
    if presumed and not _json_types(presumed) <= allowed:
        return inferred
    kept = {keyword: value for keyword, value in old.items() if keyword in keywords}
    if "format" in old and _may_keep_format(name, expression):
        kept["format"] = old["format"]
    formatted = {"format": inferred["format"]} if "format" in inferred else {}
    if "type" not in kept:
        return inferred | kept | formatted
    return ({"items": {}} if "array" in allowed else {}) | kept | formatted


def _is_default(tree: ast.expr) -> bool:
    """As in `self or []`."""
    match tree:
        case ast.BoolOp(ast.Or(), [ast.Name("self"), ast.List([]) | ast.Dict([])]):
            return True
    return False


def _may_keep_format(name: str, expression: Expression) -> bool:
    """A tidied date is still a date. A hash of it is not, and nor is a piece of it."""
    reads_itself = any(r.column == name and r.kind == "transformed" for r in expression.reads)
    nodes = ast.walk(ast.parse(expression.text))
    return reads_itself and not any(isinstance(node, ast.Subscript) for node in nodes)
