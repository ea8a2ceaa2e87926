"""Rows: records as structs, with a field for each key. One that a record lacks is `UNSET`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import UNSET, Struct, defstruct

MAX_COLUMNS = 2_000

_NO_FIELD_NAME = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')
"""What msgspec does not allow in the key of a field."""

Columns = dict[str, str]
"""For each key of a record, the code that gives its value."""


class NoLayoutError(Exception):
    """The keys cannot be the fields of a struct, or each record needs a check of them."""


def row_struct(types: Mapping[str, Any]) -> type[Struct]:
    """An object that has any of these keys, and no other."""
    if len(types) > MAX_COLUMNS or any(map(_NO_FIELD_NAME.search, types)):
        raise NoLayoutError
    keys = {field: key for key, field in field_names(types).items()}
    fields = [(field, types[key], UNSET) for field, key in keys.items()]
    return defstruct("Row", fields, rename=keys, forbid_unknown_fields=True, gc=False)


def field_names(keys: Iterable[str]) -> dict[str, str]:
    return {key: f"column{place}" for place, key in enumerate(keys)}


def columns_of(row: str, keys: Iterable[str]) -> Columns:
    """The fields of the row in this variable."""
    return {key: f"{row}.{field}" for key, field in field_names(keys).items()}
