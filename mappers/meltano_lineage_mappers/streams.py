"""Running a stream's records through its outputs.

`Stream.map` is the definition: it works on a decoded record of any shape. Once it has seen which
keys the records have, it derives a `RowLayout` that does the same without decoding their values.
"""

from __future__ import annotations

from collections.abc import Callable

from meltano_lineage_mappers.layouts import Outputs, RowLayout
from meltano_lineage_mappers.messages import MessageError
from meltano_lineage_mappers.plans import OutputStream
from meltano_lineage_mappers.records import AnyObject, RecordMessage, RowCounter, record_decoder
from meltano_lineage_mappers.rows import MAX_COLUMNS, NoLayoutError
from meltano_lineage_mappers.values import Record, write_line

TRIAL_MISSES = 1_024
"""From this many records that did not fit, layouts are given up if most records do not."""


class Stream:
    """`emit(decode(line), line)` maps a RECORD line. What either rejects goes to `map`."""

    def __init__(self, name: str, outputs: Outputs, read: RowCounter, lines: bytearray) -> None:
        self.name = name
        self._outputs, self._read, self._lines = outputs, read, lines
        self._seen: dict[str, None] = {}
        self._misses, self._read_before = 0, read.rows
        self.untouched = len(outputs) == 1 and _is_identity(outputs[0][0], name)
        self.emit: Callable[[RecordMessage, bytes], bool]
        """False if it rejects the record, having written nothing."""
        if self.untouched or not outputs:
            self.decode, self.emit = record_decoder(name, AnyObject), self._forward
            self._can_learn = False
        else:
            self.decode, self.emit = record_decoder(name, Record), self.map
            self._can_learn = RowLayout.suits([output for output, _ in outputs])

    def map(self, message: RecordMessage, line: bytes) -> bool:
        if self.untouched:
            return self._forward(message, line)
        self._read.rows += 1
        record = message.record
        for output, written in self._outputs:
            if (mapped := output.apply(record)) is not None:
                message.stream, message.record = output.schema.stream, mapped
                write_line(self._lines, message)
                written.rows += 1
        if self._can_learn:
            self._learn(record)
        return True

    def count_forwarded(self, rows: int) -> None:
        self._read.rows += rows
        for _, written in self._outputs:
            written.rows += rows

    def _forward(self, _: object, line: bytes) -> bool:
        self._read.rows += 1
        for _output, written in self._outputs:
            self._lines += line
            written.rows += 1
        return True

    def _learn(self, record: Record) -> None:
        """Lay the keys out anew after 1, 2, 4, ... records that the layout did not fit."""
        keys = dict.fromkeys(record)
        self._seen = keys | self._seen if len(keys) >= len(self._seen) else self._seen | keys
        self._misses += 1
        is_due = self._misses.bit_count() == 1
        rarely_fits = self._misses >= max(TRIAL_MISSES, (self._read.rows - self._read_before) / 2)
        if len(self._seen) > MAX_COLUMNS or (is_due and rarely_fits):
            self._can_learn = False
            self.decode, self.emit = record_decoder(self.name, Record), self.map
        elif is_due:
            try:
                layout = RowLayout(self.name, self._seen, self._outputs, self._read, self._lines)
            except (MessageError, NoLayoutError):
                return  # Keys that collide, or that no struct can name, stay with `map`.
            self.decode, self.emit = record_decoder(self.name, layout.record), layout.emit


def _is_identity(output: OutputStream, stream: str) -> bool:
    chooses_rows = output.keep is not None or output.drops_empty
    return output.schema.stream == stream and not output.reshapes and not chooses_rows
