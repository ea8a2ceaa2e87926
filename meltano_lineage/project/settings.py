"""Setting definitions, their kinds, and Meltano's dotted keys."""

from __future__ import annotations

import ast
import copy
import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

_DOT = re.compile(r"(?<!\\)\.")
_KINDS = {bool: "boolean", int: "integer", float: "decimal", dict: "object", list: "array"}


class Setting(Struct, frozen=True):
    name: str
    aliases: list[str] | None = None
    kind: str | None = None
    value: Any = None
    env: str | None = None
    env_aliases: list[str] | None = None
    sensitive: bool | None = None
    value_processor: str | None = None
    value_post_processor: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *(self.aliases or ()))

    @property
    def is_extra(self) -> bool:
        return self.name.startswith("_")

    def cast(self, value: Any) -> Any:
        """A value as this setting's kind. Raises ValueError if it cannot be one."""
        if isinstance(value, str):
            value = _parse(value, self.kind)
        return process(value, self.value_processor)


def kind_of(value: object) -> str | None:
    return _KINDS.get(type(value))


def _parse(text: str, kind: str | None) -> Any:
    if kind == "boolean":
        return text.lower() in {"true", "1", "yes", "on"}
    if kind in {"integer", "decimal"}:
        return int(text) if kind == "integer" else float(text)
    if kind not in {"object", "array"}:
        return text
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        try:
            parsed = ast.literal_eval(text)
        except (SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError(kind) from None
    if kind_of(parsed) != kind:
        raise ValueError(kind)
    return parsed


def process(value: Any, processor: str | None) -> Any:
    """Apply a definition's `value_processor` or `value_post_processor`."""
    if processor == "upcase_string" and isinstance(value, str):
        return value.upper()
    if processor == "nest_object" and isinstance(value, dict):
        return nest(value)
    if processor == "stringify" and value is not None:
        return as_text(value)
    return value


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def split_key(key: str, maxsplit: int = 0) -> list[str]:
    """The parts of a dotted key, in which a backslash keeps a dot from splitting."""
    return [part.replace("\\.", ".") for part in _DOT.split(key, maxsplit=maxsplit)]


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as nested objects. Where two keys clash, the first stays."""
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, leaf = _DOT.split(key)
        cursor: Any = nested
        for parent in parents:
            cursor = cursor.setdefault(parent, {}) if isinstance(cursor, dict) else None
        if isinstance(cursor, dict):
            cursor.setdefault(leaf, {} if value is None else copy.deepcopy(value))
    return nested


def config_file(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as Meltano writes them for a Singer plugin, which loses most nulls."""
    return _without_dotted_keys(nest({k: v for k, v in flat.items() if v is not None}))


def _without_dotted_keys(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key.replace("\\.", "."): _without_dotted_keys(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not _DOT.search(key)
    }
