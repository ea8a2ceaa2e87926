"""Flattening of rows, by the names that a `Flattener` gave to the keys that it has met."""

from __future__ import annotations

from collections.abc import Container
from types import SimpleNamespace
from typing import Any

from msgspec import UNSET, Raw

from meltano_lineage_mappers.codegen import Code
from meltano_lineage_mappers.flattening import CONTAINERS, Flattener, Level
from meltano_lineage_mappers.rows import Columns, NoLayoutError, columns_of, field_names, row_struct
from meltano_lineage_mappers.values import as_text

_NO_FRACTION = str | int | bool | None
_OBJECT, _ARRAY = b"{["


class FlatRow:
    """Adds the code that flattens these columns. It rejects an object or array that is unexpected.

    Nothing else reads the keys in `unread`, so only their values may stay undecoded.
    """

    def __init__(
        self, code: Code, flattener: Flattener, nested: Columns, unread: Container[str]
    ) -> None:
        self._code, self._flattener = code, flattener
        self._numbers: list[str] = []
        """Values declared as numbers. They stay undecoded, so the code checks for containers."""
        self.columns: Columns = {}
        self.types = {
            key: self._place(flattener.top, key, value, is_unread=key in unread)
            for key, value in nested.items()
        }
        """How to decode each key's value."""
        if self._numbers:
            code.add(f"if {code.name(_has_container)}({', '.join(self._numbers)}): return False")

    def _place(self, level: Level, key: str, value: str, *, is_unread: bool = True) -> Any:
        """Give a key's value its flat name, and return the type to decode it as."""
        name, inner = self._flattener.lookup(level, key)
        if name is None:
            return Raw if is_unread else Any
        if name in self.columns:
            raise NoLayoutError
        if is_unread and inner and (inner.keys or name in self._flattener.names):
            self.columns[name] = f"(UNSET if {value} else {value})"  # A null keeps its own name.
            return self._open(inner, value) | None
        self.columns[name] = value
        declared = self._flattener.declared.get(name) if is_unread else None
        if declared and declared <= {"string", "boolean", "null"}:
            return _NO_FRACTION
        if declared and declared <= {"number", "integer", "null"}:
            self._numbers.append(value)
            return Raw
        self.columns[name] = self._scalar(value, opens=inner is not None)
        return Any

    def _open(self, level: Level, value: str) -> Any:
        """Place an object's members, and return the struct to decode it as."""
        absent = SimpleNamespace(**dict.fromkeys(field_names(level.keys).values(), UNSET))
        opened = self._code.variable(f"{value} or {self._code.name(absent)}")
        members = columns_of(opened, level.keys)
        return row_struct({key: self._place(level, key, member) for key, member in members.items()})

    def _scalar(self, value: str, *, opens: bool) -> str:
        """A decoded value of any type, with a container as JSON text."""
        code = self._code
        scalar = code.variable(value)
        with code.when(f"type({scalar}) in {code.name(CONTAINERS)}"):
            if opens:
                code.add(f"if type({scalar}) is dict: return False")
            code.add(f"{scalar} = {code.name(as_text)}({scalar})")
        return scalar


def _has_container(*values: Raw) -> bool:
    text = b"".join(filter(None, values))
    return _OBJECT in text or _ARRAY in text
