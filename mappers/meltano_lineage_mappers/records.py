"""RECORD messages, as they are read, written and counted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO
from operator import attrgetter
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, Struct, defstruct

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


def record_decoder(stream: str, record: Any) -> Callable[[bytes], RecordMessage]:
    """Accepts only RECORD lines of this stream, with a record of this type."""
    fields = [("type", Literal["RECORD"]), ("stream", Literal[stream]), ("record", record)]
    message: Any = defstruct("Message", fields, bases=(RecordMessage,))
    return msgspec.json.Decoder(message, float_hook=Decimal).decode


class _Record(Struct, tag="RECORD", gc=False):
    stream: str
    record: AnyObject


class _State(Struct, tag="STATE", gc=False):
    stream: ClassVar[None] = None


_decode_lines = msgspec.json.Decoder(_Record | _State).decode_lines


def count_records(lines: bytes) -> Counter[str | None] | None:
    """By stream, with STATE messages under None. None if any line is something else."""
    try:
        messages = _decode_lines(lines)
    except UNREADABLE:
        return None
    is_line_by_line = len(messages) == len(BytesIO(lines).readlines())  # Quicker than `count`.
    return Counter(map(attrgetter("stream"), messages)) if is_line_by_line else None
