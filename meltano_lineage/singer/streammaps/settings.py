"""Mistakes in a map's settings that let values through whatever the streams are."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from meltano_lineage.singer.streammaps.analysis import analyse, is_null
from meltano_lineage.singer.streammaps.expressions import parse
from meltano_lineage.singer.streammaps.misses import Misses
from meltano_lineage.singer.streammaps.model import StreamMapError, StreamMaps
from meltano_lineage.singer.streammaps.renames import RenameSettings
from meltano_lineage.singer.streammaps.spelling import is_slip

SETTINGS = (
    *("stream_maps", "stream_map_config", "faker_config", "flattening_enabled"),
    *("flattening_max_depth", "flattening_max_key_length", "flattening_separator"),
)
_VARIABLE = re.compile(r"\$(\{\w+\}|[A-Z][A-Z0-9_]*)")
_UNEXPANDED = "the name of a variable in place of its value"
_HASHES = {"md5", "sha256", "seed", "seed_instance"}


def stray_settings(config: Mapping[str, Any]) -> Misses:
    """Entries beside `stream_maps` or under a misspelling of it, and maps inside a setting."""
    for name, value in config.items():
        if name not in SETTINGS and (config.get("stream_maps") is None or _is_entry(name, value)):
            yield StreamMapError(
                f"`{name}` is not a setting of the mapper.",
                "Stream maps go under `stream_maps`, indented. `--about` lists the settings.",
            )
        elif isinstance(value, Mapping) and "stream_maps" in value:
            yield StreamMapError(
                f"`stream_maps` is inside `{name}`, where it does nothing.",
                "Put it directly under `config`.",
            )


def _is_entry(name: str, value: object) -> bool:
    try:
        return is_null(value) or bool(value and analyse({"stream_maps": {name: value}}).entries)
    except StreamMapError:
        return name.startswith("__") or is_slip(name, "stream_maps", plural=True)


def stray_keys(mapping: Mapping[str, Any]) -> Misses:
    """Settings beside the `config` of a mapping in meltano.yml. Meltano ignores them."""
    for name in (
        name for name in mapping if name in SETTINGS or name in RenameSettings.__struct_fields__
    ):
        yield StreamMapError(
            f"`{name}` of the mapping `{mapping.get('name')}` is outside its `config`, "
            "so Meltano does not pass it on.",
            "Indent it under `config`.",
        )


def empty_salts(maps: StreamMaps, config: Mapping[str, Any]) -> Misses:
    """Meltano writes an unset variable as empty text, in a constant and in an expression alike.

    Meltano 3 leaves any variable of a mapping as its name.
    """
    constants = config.get("stream_map_config") or {}
    for entry in maps.entries:
        for name in (name for name, expression in entry.columns.items() if expression):
            for call in ast.walk(parse(config["stream_maps"][entry.key][name])):
                if _is_hash(call) and (salt := next(_empty_parts(call, constants), None)):
                    yield StreamMapError(
                        f"`{name}` in the stream map `{entry.key}` hashes with {salt}.",
                        "Meltano 3 expands no variable in a mapping: upgrade it, or write the salt."
                        if salt == _UNEXPANDED
                        else "Set the salt's variable in .env, or take it out of the expression.",
                    )


def _is_hash(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name in _HASHES
    return False


def _empty_parts(node: ast.AST, constants: object) -> Iterator[str]:
    """What is joined into a hashed text, and is empty. A stand-in for null, `x or ''`, is not."""
    parts = list(ast.iter_child_nodes(node))
    match node:
        case (
            ast.Subscript(ast.Name("config"), ast.Constant(str(key)))
            | ast.Call(ast.Attribute(ast.Name("config"), "get"), [ast.Constant(str(key)), *_])
            | ast.Attribute(ast.Name("config"), key)
        ) if isinstance(constants, Mapping) and key != "get":
            fallback = node.args[1:] if isinstance(node, ast.Call) else []
            has_fallback = fallback and getattr(fallback[0], "value", True)
            if constants.get(key, has_fallback or None) in (None, ""):
                yield f"`{key}` of `stream_map_config`, which is empty"
            elif _VARIABLE.fullmatch(str(constants.get(key))):
                yield _UNEXPANDED
            return
        case ast.Constant(str(text)) if _VARIABLE.fullmatch(text):
            yield _UNEXPANDED
        case ast.BinOp(ast.Constant(""), ast.Add()) | ast.BinOp(_, ast.Add(), ast.Constant("")):
            yield "an empty text"
        case ast.List(items) | ast.Tuple(items):
            yield from ("an empty text" for item in items if getattr(item, "value", None) == "")
        case ast.BoolOp() | ast.IfExp():
            parts = [part for part in parts if isinstance(part, ast.BinOp | ast.JoinedStr)]
    for part in parts:
        yield from _empty_parts(part, constants)
