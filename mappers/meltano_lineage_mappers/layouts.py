"""A stream's outputs as moves between the slots of a row, for records whose keys are known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import UNSET, Raw, Struct
from msgspec.structs import astuple

from meltano_lineage_mappers.flat_rows import RowFlattener
from meltano_lineage_mappers.flattening import Flattener
from meltano_lineage_mappers.plans import Evaluate, OutputStream, UndeclaredColumn
from meltano_lineage_mappers.records import RecordMessage, RowCounter
from meltano_lineage_mappers.rows import NoLayoutError, Row, picker, row_struct
from meltano_lineage_mappers.values import write_line

Outputs = list[tuple[OutputStream, RowCounter]]


class _Step(NamedTuple):
    """An output, in terms of a layout's slots. Computed values take the slots after the row's."""

    stream: str
    keep: Evaluate | None
    computed: list[Evaluate]
    pick: Callable[[Row], Row] | None
    empty: Row | None
    flatten: Callable[[Row], Row | None] | None
    struct: type[Struct] | None
    """None where the input line is the output line."""
    written: RowCounter


class RowLayout:
    """Records as rows of undecoded values. Only the columns that are evaluated get decoded."""

    def __init__(
        self, stream: str, keys: Iterable[str], outputs: Outputs, read: RowCounter, lines: bytearray
    ) -> None:
        evaluated = {name for output, _ in outputs for name in output.reads or ()}
        self._stream, self._read, self._lines = stream, read, lines
        self._slots = {name: slot for slot, name in enumerate(keys)}
        self._evaluated = [(name, slot) for name, slot in self._slots.items() if name in evaluated]
        self._types: list[Any] = [Any if name in evaluated else Raw for name in self._slots]
        self._steps = [self._step(output, written) for output, written in outputs]
        self.record = row_struct(dict(zip(self._slots, self._types, strict=True)))

    @staticmethod
    def suits(outputs: list[OutputStream]) -> bool:
        """Flattening decides how columns are decoded and may reject a row, so it must be alone."""
        is_alone = len(outputs) == 1
        return all(o.reads is not None and (is_alone or not o.flattener) for o in outputs)

    def emit(self, message: RecordMessage, line: bytes) -> bool:
        row = astuple(message.record)
        record = {}
        for name, slot in self._evaluated:
            if (value := row[slot]) is not UNSET:
                record[name] = value
        for stream, keep, computed, pick, empty, flatten, struct, written in self._steps:
            if keep and not keep(record):
                continue
            values: Any = [*row] if computed else row
            for evaluate in computed:
                values.append(evaluate(record))
            if pick:
                values = pick(values)
            if values == empty:
                continue
            if flatten and (values := flatten(values)) is None:
                return False
            if struct:
                message.stream, message.record = stream, struct(*values)
                write_line(self._lines, message)
            else:
                self._lines += line
            written.rows += 1
        self._read.rows += 1
        return True

    def _step(self, output: OutputStream, written: RowCounter) -> _Step:
        placed, computed = _place(output, self._slots)
        order, name = list(placed.values()), output.schema.stream
        names, flatten = list(placed), None
        if output.flattener:
            flat = self._flat(output.flattener, placed)
            names, flatten = flat.names, flat.flatten
        is_rewritten = output.reshapes or name != self._stream
        return _Step(
            name,
            output.keep,
            computed,
            None if order == list(range(len(self._slots) + len(computed))) else picker(order),
            (UNSET,) * len(order) if output.drops_empty else None,
            flatten,
            row_struct(dict.fromkeys(names, Any)) if is_rewritten else None,
            written,
        )

    def _flat(self, flattener: Flattener, placed: dict[str, int]) -> RowFlattener:
        """Flattening chooses how to decode each column that nothing else reads."""
        uses = Counter(placed.values())
        unread = {slot for slot, kind in enumerate(self._types) if kind is Raw and uses[slot] == 1}
        flat = RowFlattener(flattener, list(placed), {n for n in placed if placed[n] in unread})
        for name, slot in placed.items():
            if slot < len(self._types):
                self._types[slot] = flat.types[name]
        return flat


def _place(output: OutputStream, slots: dict[str, int]) -> tuple[dict[str, int], list[Evaluate]]:
    """Map a record whose values are their own slots, and see where each slot ends up."""
    if any(isinstance(s, UndeclaredColumn) and n in slots for n, s in output.writes.items()):
        raise NoLayoutError
    computed: list[Evaluate] = []

    def placeholder(evaluate: Evaluate) -> Evaluate:
        slot = len(slots) + len(computed)
        computed.append(evaluate)
        return lambda _: slot

    writes = {n: s if isinstance(s, str) else placeholder(s) for n, s in output.writes.items()}
    return replace(output, keep=None, writes=writes, flattener=None).apply(slots) or {}, computed
