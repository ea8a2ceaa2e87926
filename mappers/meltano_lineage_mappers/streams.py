"""Running a stream's records through its outputs.

`Stream.map` is the definition: it works on a decoded record of any shape. Once it has seen which
keys the records have, it derives a `_Layout` that does the same without decoding their values.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import UNSET, Raw, Struct, defstruct
from msgspec.structs import astuple

from meltano_lineage_mappers.plans import (
    Evaluate,
    MessageError,
    OutputStream,
    StreamSchema,
    UndeclaredColumn,
)
from meltano_lineage_mappers.values import Record, encode

MAX_LAYOUT_COLUMNS = 2_000

Write = Callable[[bytes], None]
_Row = tuple[Any, ...]

_NO_FIELD_NAME = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class RecordMessage(Struct, gc=False):
    type: str
    stream: str
    record: Any
    version: Any = UNSET
    time_extracted: Any = UNSET


class _AnyObject(Struct, gc=False):
    """Checks a record's syntax and keeps nothing."""


@dataclass(slots=True)
class RowCounter:
    rows: int = 0


_Outputs = list[tuple[OutputStream, RowCounter]]


class Stream:
    """`emit(decode(line), line)` maps a RECORD line. What `decode` rejects goes to `map`."""

    def __init__(
        self, source: StreamSchema, outputs: _Outputs, read: RowCounter, write: Write
    ) -> None:
        self.name = source.stream
        self.read = read
        self._outputs, self._write = outputs, write
        self._seen: dict[str, None] = {}
        self._misses = 0
        self.untouched = len(outputs) == 1 and _is_identity(outputs[0][0], self.name)
        self.emit: Callable[[Any, bytes], None]
        if self.untouched or not outputs:
            self.decode, self.emit = _decoder(self.name, _AnyObject), self._forward
            self._can_learn = False
        else:
            self.decode, self.emit = _decoder(self.name, Record), self.map
            self._can_learn = all(o.reads is not None and not o.flatten for o, _ in outputs)

    def map(self, message: RecordMessage, line: bytes) -> None:
        if self.untouched:
            self._forward(message, line)
            return
        record = message.record
        for output, written in self._outputs:
            if (mapped := _apply(output, record)) is not None:
                message.stream, message.record = output.schema.stream, mapped
                self._write(encode(message))
                written.rows += 1
        if self._can_learn:
            self._learn(record)

    def _forward(self, _: object, line: bytes) -> None:
        for _output, written in self._outputs:
            self._write(line)
            written.rows += 1

    def _learn(self, record: Record) -> None:
        """Lay the keys out anew after 1, 2, 4, ... records that the layout did not fit."""
        keys = dict.fromkeys(record)
        self._seen = keys | self._seen if len(keys) >= len(self._seen) else self._seen | keys
        self._misses += 1
        if len(self._seen) > MAX_LAYOUT_COLUMNS:
            self._can_learn = False
        elif self._misses.bit_count() == 1:
            # Keys that collide, or that no struct can name, stay with `map`.
            with suppress(MessageError, _NoLayoutError):
                layout = _Layout(self.name, self._seen, self._outputs, self._write)
                self.decode, self.emit = layout.decode, layout.emit


def _is_identity(output: OutputStream, stream: str) -> bool:
    chooses_rows = output.keep is not None or output.drops_empty
    return output.schema.stream == stream and not output.reshapes and not chooses_rows


def _apply(output: OutputStream, record: Record) -> Record | None:
    if output.keep and not output.keep(record):
        return None
    mapped = output.copy(record)
    for name, source in output.writes.items():
        if not isinstance(source, str):
            mapped[name] = source(record)
        elif source in record:
            mapped[name] = record[source]
        elif isinstance(source, UndeclaredColumn) and name in record:
            raise MessageError(
                f"Column `{name}` of stream `{output.schema.stream}` would be erased: it is a copy "
                "of a name that is in neither the schema nor the record.",
                "Check its spelling. Text needs quotes of its own.",
            )
        else:
            mapped.pop(name, None)
    if output.drops_empty and not mapped:
        return None
    return output.flatten(mapped) if output.flatten else mapped


class _NoLayoutError(Exception):
    """A name cannot be that of a struct's field, or each record needs a check of its keys."""


class _Step(NamedTuple):
    """An output, in terms of a layout's slots. Computed values take the slots after the row's."""

    stream: str
    keep: Evaluate | None
    computed: list[Evaluate]
    pick: Callable[[_Row], _Row] | None
    empty: _Row | None
    struct: type[Struct] | None
    """None where the input line is the output line."""
    written: RowCounter


class _Layout:
    """Records as tuples of undecoded values. Only the columns that are evaluated get decoded."""

    def __init__(self, stream: str, seen: Iterable[str], outputs: _Outputs, write: Write) -> None:
        evaluated = {name for output, _ in outputs for name in output.reads or ()}
        slots = {name: slot for slot, name in enumerate(seen)}
        self.decode = _decoder(stream, _struct(slots, evaluated))
        self._write = write
        self._evaluated = [(name, slot) for name, slot in slots.items() if name in evaluated]
        self._steps = [_step(output, written, stream, slots) for output, written in outputs]

    def emit(self, message: RecordMessage, line: bytes) -> None:
        row = astuple(message.record)
        record = {}
        for name, slot in self._evaluated:
            if row[slot] is not UNSET:
                record[name] = row[slot]
        for stream, keep, computed, pick, empty, struct, written in self._steps:
            if keep and not keep(record):
                continue
            values = (*row, *[evaluate(record) for evaluate in computed]) if computed else row
            if pick:
                values = pick(values)
            if values == empty:
                continue
            if struct:
                message.stream, message.record = stream, struct(*values)
                self._write(encode(message))
            else:
                self._write(line)
            written.rows += 1


def _step(output: OutputStream, written: RowCounter, stream: str, slots: dict[str, int]) -> _Step:
    """Map a record whose values are their own slots, and see where each slot ends up."""
    if any(isinstance(s, UndeclaredColumn) and n in slots for n, s in output.writes.items()):
        raise _NoLayoutError
    computed: list[Evaluate] = []

    def placeholder(evaluate: Evaluate) -> Evaluate:
        slot = len(slots) + len(computed)
        computed.append(evaluate)
        return lambda _: slot

    writes = {n: s if isinstance(s, str) else placeholder(s) for n, s in output.writes.items()}
    placed = _apply(replace(output, keep=None, writes=writes), slots) or {}
    order = list(placed.values())
    name = output.schema.stream
    return _Step(
        name,
        output.keep,
        computed,
        None if order == list(range(len(slots) + len(computed))) else _picker(order),
        (UNSET,) * len(order) if output.drops_empty else None,
        _struct(placed) if output.reshapes or name != stream else None,
        written,
    )


def _picker(slots: list[int]) -> Callable[[_Row], _Row]:
    if len(slots) > 1:
        return itemgetter(*slots)
    return lambda row: tuple(row[slot] for slot in slots)


def _struct(names: Iterable[str], decoded: Container[str] = ()) -> type[Struct]:
    fields = {f"column{slot}": name for slot, name in enumerate(names)}
    if any(map(_NO_FIELD_NAME.search, fields.values())):
        raise _NoLayoutError
    typed = [(field, Any if name in decoded else Raw, UNSET) for field, name in fields.items()]
    return defstruct("Row", typed, rename=fields, forbid_unknown_fields=True, gc=False)


def _decoder(stream: str, record: Any) -> Callable[[bytes], Any]:
    """Accepts only RECORD lines of this stream."""
    fields = [("type", Literal["RECORD"]), ("stream", Literal[stream]), ("record", record)]
    message = defstruct("Message", fields, bases=(RecordMessage,))
    return msgspec.json.Decoder(message, float_hook=Decimal).decode
