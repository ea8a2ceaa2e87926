"""RECORD messages, as they are read, written and counted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, ClassVar

import msgspec
from msgspec import UNSET, Struct

from meltano_lineage_mappers.values import UNREADABLE


class AnyObject(Struct, gc=False):
    """Checks a record's syntax and keeps nothing."""


class RecordMessage(Struct, gc=False):
    type: str
    stream: str
    record: Any
    version: Any = UNSET
    time_extracted: Any = UNSET


@dataclass(slots=True)
class RowCounter:
    rows: int = 0


Emit = Callable[[RecordMessage, bytes], bool]
"""Maps a message, given with its line. False if it rejects the record, having written nothing."""


class Unmatchable:
    """No JSON decodes as this type."""


class _Record(Struct, tag="RECORD", gc=False):
    stream: str
    record: AnyObject


class _State(Struct, tag="STATE", gc=False):
    stream: ClassVar[None] = None


_decode_lines = msgspec.json.Decoder(_Record | _State).decode_lines


def count_records(lines: bytes) -> Counter[str | None] | None:
    """By stream, with STATE messages under None. None if anything else is there.

    Only the number of line breaks is checked. One that is misplaced reaches the loader as it came.
    """
    try:
        messages = _decode_lines(lines)
    except UNREADABLE:
        return None
    breaks = len(lines) - len(lines.replace(b"\n", b""))  # Quicker than `count`.
    return Counter(map(attrgetter("stream"), messages)) if len(messages) == breaks else None
