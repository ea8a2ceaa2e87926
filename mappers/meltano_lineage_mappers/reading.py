"""Decoding a RECORD line as the type that its stream has chosen."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, ClassVar, Literal, Union

import msgspec
from msgspec import UNSET, Struct, defstruct

from meltano_lineage_mappers.records import Emit, Unmatchable
from meltano_lineage_mappers.values import as_text, encode

MAX_UNION = 128
"""One decoder for all streams is quickest, but each change to one of them rebuilds it whole."""

_NO_STREAM = "\0"
"""The tag of `_Message`. The records of a stream that has this name are all rejected."""

_find_stream = re.compile(rb'"stream": ?("[^"]*")').search


class _Message(Struct, tag_field="stream", tag=_NO_STREAM, gc=False):
    """Each stream has a subclass. This one matches no line."""

    emit: ClassVar[Emit]
    type: Literal["RECORD"]
    record: Unmatchable
    version: Any = UNSET
    time_extracted: Any = UNSET


def _decoder(*messages: type[Struct]) -> Callable[[bytes], Any]:
    """Only a union insists on the tag, so `_Message` is always a member."""
    union: Any = Union[(_Message, *messages)]
    return msgspec.json.Decoder(union, float_hook=Decimal).decode


_reject = _decoder()


class RecordReader:
    """`decode` gives a message that has its stream's `emit`, or raises one of `UNREADABLE`."""

    def __init__(self) -> None:
        self.decode = _reject
        self._by_spelling: dict[bytes, str] = {}
        self._messages: dict[str, type[Struct]] = {}
        self._decoders: dict[str | None, Callable[[bytes], Any]] = {}

    def start(self, stream: str) -> None:
        """Under a new SCHEMA, its records are rejected until `expect` is called."""
        self._by_spelling[encode(stream)] = self._by_spelling[as_text(stream).encode()] = stream
        if self._messages.pop(stream, None):
            del self._decoders[stream]
            self._update()

    def expect(self, stream: str, record: Any, emit: Emit) -> None:
        """From now on, decode the stream's records as the type `record`."""
        if stream == _NO_STREAM:
            return
        fields, members = [("record", record)], {"emit": staticmethod(emit)}
        message = defstruct("Message", fields, bases=(_Message,), tag=stream, namespace=members)
        self._messages[stream], self._decoders[stream] = message, _decoder(message)
        self._update()

    def guess_stream(self, line: bytes) -> str | None:
        """Only a guess, as a record may have such a key too."""
        found = _find_stream(line)
        return self._by_spelling.get(found[1]) if found else None

    def _update(self) -> None:
        is_small = len(self._messages) <= MAX_UNION
        self.decode = _decoder(*self._messages.values()) if is_small else self._decode_by_guess

    def _decode_by_guess(self, line: bytes) -> Any:
        return self._decoders.get(self.guess_stream(line), _reject)(line)
