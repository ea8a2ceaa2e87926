"""Rows: the values of a record by position, between a struct that reads and one that writes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from msgspec import UNSET, Struct, defstruct

MAX_COLUMNS = 2_000

_NO_FIELD_NAME = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')

Row = Sequence[Any]
"""A key that the record lacks is `UNSET`."""


class NoLayoutError(Exception):
    """The keys cannot be the fields of a struct, or each record needs a check of them."""


def row_struct(types: Mapping[str, Any]) -> type[Struct]:
    """An object that has any of these keys, and no other."""
    if len(types) > MAX_COLUMNS or any(map(_NO_FIELD_NAME.search, types)):
        raise NoLayoutError
    names = {f"column{slot}": name for slot, name in enumerate(types)}
    fields = [(field, types[name], UNSET) for field, name in names.items()]
    return defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)


def picker(slots: list[int]) -> Callable[[Row], tuple[Any, ...]]:
    if len(slots) > 1:
        return itemgetter(*slots)
    return lambda row: tuple(row[slot] for slot in slots)
