"""Flattening of rows, by the names that a `Flattener` gave to the keys that it has met."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from msgspec import UNSET, Raw
from msgspec.structs import astuple

from meltano_lineage_mappers.flattening import CONTAINERS, Flattener, Level
from meltano_lineage_mappers.rows import NoLayoutError, Row, picker, row_struct
from meltano_lineage_mappers.values import as_text

_NO_FRACTION = str | int | bool | None
_OBJECT, _ARRAY = b"{["


class RowFlattener:
    """Flattens rows with these keys. `types` says how to decode each key's value.

    Nothing else reads the keys in `unread`, so only their values may stay undecoded.
    The members of each opened object take further slots at the end of the row.
    """

    def __init__(self, flattener: Flattener, keys: list[str], unread: Container[str]) -> None:
        self._flattener = flattener
        self._width = len(keys)
        self._slots: dict[str, int] = {}
        self._objects: list[tuple[int, Row]] = []
        """The slot of each opened object, and its members for a row that lacks it."""
        self._decoded: list[tuple[int, bool]] = []
        """The slot of each value of any type, and whether an object there would be opened."""
        self._number_slots: list[int] = []
        """Numbers stay undecoded, so `flatten` checks that none is an object or an array."""
        self.types = {
            key: self._place(flattener.top, key, slot, is_unread=key in unread)
            for slot, key in enumerate(keys)
        }
        self.names = list(self._slots)
        self._numbers, self._pick = picker(self._number_slots), picker(list(self._slots.values()))

    def flatten(self, row: Row) -> Row | None:
        """None if it has an object or an array where none was expected."""
        values = list(row)
        for slot, absent in self._objects:
            if opened := values[slot]:
                values[slot] = UNSET
                values += astuple(opened)
            else:
                values += absent
        for slot, opens in self._decoded:
            if type(value := values[slot]) in CONTAINERS:
                if opens and type(value) is dict:
                    return None
                values[slot] = as_text(value)
        numbers = b"".join(filter(None, self._numbers(values)))
        return None if _OBJECT in numbers or _ARRAY in numbers else self._pick(values)

    def _place(self, level: Level, key: str, slot: int, *, is_unread: bool = True) -> Any:
        """Give a key's value its flat name, and return the type to decode it as."""
        name, inner = self._flattener.lookup(level, key)
        if name is None:
            return Raw if is_unread else Any
        if self._slots.setdefault(name, slot) != slot:
            raise NoLayoutError
        if is_unread and inner and (inner.keys or name in self._flattener.names):
            return self._open(inner, slot) | None
        declared = self._flattener.declared.get(name) if is_unread else None
        if declared and declared <= {"string", "boolean", "null"}:
            return _NO_FRACTION
        if declared and declared <= {"number", "integer", "null"}:
            self._number_slots.append(slot)
            return Raw
        self._decoded.append((slot, inner is not None))
        return Any

    def _open(self, level: Level, slot: int) -> Any:
        keys = {key: member for member, key in enumerate(level.keys, self._width)}
        self._width += len(keys)
        self._objects.append((slot, (UNSET,) * len(keys)))
        return row_struct({key: self._place(level, key, member) for key, member in keys.items()})
