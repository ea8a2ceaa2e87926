"""A stream's outputs as one function of a row, for records whose keys are known.

For `{contact: email, email: null, total: price * 2}` it is roughly:

    def emit(message, line):
        row, record = message.record, {}
        if row.price is not UNSET: record["price"] = row.price
        total = evaluate(record)
        row.email, row.contact, row.total = UNSET, row.email, total
        write_line(lines, RecordMessage("RECORD", stream, row, ...))
        written.rows += 1
        read.rows += 1
        return True
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from msgspec import UNSET, Raw

from meltano_lineage_mappers.codegen import Code
from meltano_lineage_mappers.flat_rows import FlatRow
from meltano_lineage_mappers.flattening import Flattener
from meltano_lineage_mappers.plans import Evaluate, OutputStream, UndeclaredColumn
from meltano_lineage_mappers.records import Emit, RecordMessage, RowCounter, Unmatchable
from meltano_lineage_mappers.rows import MAX_COLUMNS, Columns, NoLayoutError, columns_of, row_struct
from meltano_lineage_mappers.values import write_line

Outputs = list[tuple[OutputStream, RowCounter]]


class RowLayout:
    """Records as rows of undecoded values. Only the columns that are evaluated get decoded."""

    def __init__(
        self, stream: str, keys: Iterable[str], outputs: Outputs, read: RowCounter, lines: bytearray
    ) -> None:
        evaluated = {name for output, _ in outputs for name in output.reads or ()}
        self._stream, self._is_alone = stream, len(outputs) == 1
        self._inputs = columns_of("row", keys)
        self._types: dict[str, Any] = {k: Any if k in evaluated else Raw for k in self._inputs}
        self._code = code = Code("message, line", UNSET=UNSET, write_line=write_line, lines=lines)
        code.add("row, record = message.record, {}")
        for key, value in self._inputs.items():
            if key in evaluated:
                code.add(f"if {value} is not UNSET: record[{code.name(key)}] = {value}")
        for output, written in outputs:
            self._output(output, written)
        code.add(f"{code.name(read)}.rows += 1")
        code.add("return True")
        self.record = row_struct(self._types)
        self.emit: Emit = code.compile()

    @staticmethod
    def suits(outputs: list[OutputStream]) -> bool:
        """Flattening decides how columns are decoded and may reject a row, so it must be alone."""
        is_alone = len(outputs) == 1
        return all(o.reads is not None and (is_alone or not o.flattener) for o in outputs)

    def _output(self, output: OutputStream, written: RowCounter) -> None:
        """The steps of `OutputStream.apply`."""
        code, stream = self._code, output.schema.stream
        with code.when(f"{code.name(output.keep)}(record)" if output.keep else "True"):
            columns = self._mapped(output)
            has_any = " or ".join(f"{value} is not UNSET" for value in columns.values()) or "False"
            with code.when(has_any if output.drops_empty else "True"):
                if output.flattener:
                    columns = self._flattened(output.flattener, columns)
                if output.reshapes or stream != self._stream:
                    self._write(stream, columns)
                else:
                    code.add("lines.extend(line)")
                code.add(f"{code.name(written)}.rows += 1")

    def _mapped(self, output: OutputStream) -> Columns:
        """Apply the output to a record whose values are code, which gives each column's code."""
        code, inputs = self._code, self._inputs
        if any(isinstance(s, UndeclaredColumn) and n in inputs for n, s in output.writes.items()):
            raise NoLayoutError  # `apply` must check each record for the column that it copies.

        def as_code(evaluate: Evaluate) -> Evaluate:
            return lambda _: code.variable(f"{code.name(evaluate)}(record)")

        writes = {n: s if isinstance(s, str) else as_code(s) for n, s in output.writes.items()}
        return replace(output, keep=None, writes=writes, flattener=None).apply(inputs) or {}

    def _flattened(self, flattener: Flattener, columns: Columns) -> Columns:
        """Flattening chooses how to decode each column that nothing else reads."""
        keys = {value: key for key, value in self._inputs.items()}
        copies = {name: keys[value] for name, value in columns.items() if value in keys}
        uses = Counter(copies.values())
        unread = {n for n, key in copies.items() if self._types[key] is Raw and uses[key] == 1}
        flat = FlatRow(self._code, flattener, columns, unread)
        self._types |= {key: flat.types[name] for name, key in copies.items()}
        return flat.columns

    def _write(self, stream: str, columns: Columns) -> None:
        code = self._code
        row = self._edited_row(columns) or self._new_row(columns)
        parts = f"'RECORD', {code.name(stream)}, {row}, message.version, message.time_extracted"
        code.add(f"write_line(lines, {code.name(RecordMessage)}({parts}))")

    def _edited_row(self, columns: Columns) -> str | None:
        """Change the row in place, if that is safe and less work than a copy.

        The row then has a field for each new column too. A record with such a key must not fit.
        """
        fields = columns_of("row", self._inputs | columns)
        values = {field: columns.get(name, "UNSET") for name, field in fields.items()}
        changes = {field: value for field, value in values.items() if value != field}
        keeps_order = [name for name in fields if name in columns] == list(columns)
        is_small = len(changes) <= len(columns) and len(fields) <= MAX_COLUMNS
        if not (self._is_alone and keeps_order and is_small):
            return None
        self._types = dict.fromkeys(fields, Unmatchable) | self._types
        if changes:
            self._code.add(f"{', '.join(changes)} = {', '.join(changes.values())}")
        return "row"

    def _new_row(self, columns: Columns) -> str:
        struct = self._code.name(row_struct(dict.fromkeys(columns, Any)))
        return f"{struct}({', '.join(columns.values())})"
