"""Running a stream's records through its outputs.

`Stream.map` is the definition: it works on a decoded record of any shape. Once it has seen which
keys the records have, it derives a `RowLayout` that does the same without decoding their values.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from meltano_lineage_mappers.layouts import Outputs, RowLayout
from meltano_lineage_mappers.messages import MessageError
from meltano_lineage_mappers.plans import OutputStream
from meltano_lineage_mappers.reading import RecordReader
from meltano_lineage_mappers.records import AnyObject, Emit, RecordMessage, RowCounter
from meltano_lineage_mappers.rows import MAX_COLUMNS, NoLayoutError
from meltano_lineage_mappers.values import Record, write_line

TRIAL_MISSES = 1_024
"""From this many records that did not fit, layouts are given up if most records do not."""

RESTART_MISSES = 32
"""After a new SCHEMA, the next layout waits for this many records. Some taps send one for each."""


class Stream:
    """Tells the reader how to decode and emit its records. What either rejects comes to `map`."""

    def __init__(
        self, name: str, outputs: Outputs, read: RowCounter, reader: RecordReader, lines: bytearray
    ) -> None:
        self.name = name
        self._outputs, self._read, self._reader, self._lines = outputs, read, reader, lines
        self._seen: dict[str, None] = {}
        self._misses, self._read_before = 0, read.rows
        self._next_update = RESTART_MISSES if read.rows else 1
        self.untouched = len(outputs) == 1 and _is_identity(outputs[0][0], name)
        self._forwards = self.untouched or not outputs
        self._can_learn = not self._forwards and RowLayout.suits([each for each, _ in outputs])
        reader.start(name)

    def map(self, message: RecordMessage, line: bytes) -> None:
        """The reader is updated each time that the number of records that came here doubles."""
        emit = self._forward if self._forwards else self._apply
        emit(message, line)
        self._misses += 1
        is_due = self._misses == self._next_update
        if self._can_learn:
            self._learn(message.record, is_due=is_due)
        if is_due:
            self._next_update *= 2
            # Keys that collide, or that no struct can name, stay with `map`.
            with suppress(MessageError, NoLayoutError):
                self._reader.expect(self.name, *self._quickest())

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

    def _apply(self, message: RecordMessage, _: bytes) -> bool:
        self._read.rows += 1
        extras = (message.version, message.time_extracted)
        for output, written in self._outputs:
            if (mapped := output.apply(message.record)) is not None:
                stream = output.schema.stream
                write_line(self._lines, RecordMessage("RECORD", stream, mapped, *extras))
                written.rows += 1
        return True

    def _learn(self, record: Record, *, is_due: bool) -> None:
        """Note its keys. A record as wide as all before it sets their order."""
        keys = dict.fromkeys(record)
        self._seen = keys | self._seen if len(keys) >= len(self._seen) else self._seen | keys
        rarely_fits = self._misses >= max(TRIAL_MISSES, (self._read.rows - self._read_before) / 2)
        self._can_learn = len(self._seen) <= MAX_COLUMNS and not (is_due and rarely_fits)

    def _quickest(self) -> tuple[Any, Emit]:
        """The type to decode a record as, and what maps it then."""
        if self._forwards:
            return AnyObject, self._forward
        if not self._can_learn:
            return Record, self._apply
        layout = RowLayout(self.name, self._seen, self._outputs, self._read, self._lines)
        return layout.record, layout.emit


def _is_identity(output: OutputStream, stream: str) -> bool:
    chooses_rows = output.keep is not None or output.drops_empty
    return output.schema.stream == stream and not output.reshapes and not chooses_rows
