"""RECORD messages, as they are read, written and counted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, defstruct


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
