"""The lineage line, `LINEAGE: {json}`: one definition for the plugins that write it and for us.

A tap or target that knows which dataset a stream is says so with `log_dataset`.
"""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TextIO

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from meltano_lineage.core.kinds import JsonSchema, SourceKind

MARKER = "LINEAGE: "
VERSION: Literal[1] = 1
MAX_LINE_BYTES = 60_000
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class InputColumn(Struct, frozen=True):
    """An input column. A `condition` chooses the value without being part of it."""

    column: str
    kind: SourceKind


class ColumnMap(Struct, frozen=True, omit_defaults=True):
    """An output column that is new or changed. A constant has no sources."""

    schema: JsonSchema
    sources: list[InputColumn]
    expression: str | None = None


class RowFilter(Struct, frozen=True, omit_defaults=True):
    """The input columns that decide which rows pass."""

    columns: list[str]
    expression: str | None = None


class _Line(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    version: Literal[1]
    stream: str


class MapperStarted(Struct, tag_field="type", tag="mapper", kw_only=True, omit_defaults=True):
    """A mapper process will log a line for each stream that it is sent."""

    version: Literal[1]
    mapping: str | None = None


class StreamMapping(_Line, tag="mapping", kw_only=True):
    """How an input stream becomes one output stream, or none if `output` is null.

    Input columns that are in neither `columns` nor `dropped` pass unchanged.
    """

    output: str | None
    position: int = 0
    mapping: str | None = None
    input: dict[str, JsonSchema] = field(default_factory=dict)
    columns: dict[str, ColumnMap] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    filter: RowFilter | None = None


class RowCount(_Line, tag="rows", kw_only=True):
    """The rows that a mapper read from a stream, and wrote from it to one output."""

    output: str | None
    position: int = 0
    read: int
    written: int


class StreamDataset(_Line, tag="dataset", kw_only=True):
    """The dataset that a stream really is, and the dataset's name for each of its columns."""

    namespace: str
    name: str
    columns: dict[str, str] | None = None


LineageLine = MapperStarted | StreamMapping | RowCount | StreamDataset

_decode: Callable[[str], LineageLine] = msgspec.json.Decoder(LineageLine).decode


def position_now() -> int:
    """A mapper's place in its chain: take it once, on the first input and before any output.

    The clock is shared by all processes, and a mapper's first input comes after that of the
    mapper before it.
    """
    return time.perf_counter_ns() // 1000


def log_dataset(
    stream: str, namespace: str, name: str, columns: Mapping[str, str] | None = None
) -> None:
    """Say which dataset a stream is read from or loaded into. Put no credentials in the names."""
    named = None if columns is None else dict(columns)
    log(
        StreamDataset(version=VERSION, stream=stream, namespace=namespace, name=name, columns=named)
    )


def log(line: LineageLine, stream: TextIO | None = None) -> None:
    """Write a line to stderr as plain text, which every Meltano logs as it is."""
    stream = stream or sys.stderr
    for payload in _payloads(line):
        stream.write(f"{MARKER}{payload}\n")
    stream.flush()


def parse(payload: str) -> LineageLine | None:
    """What follows the marker, or None if it is damaged or of another version."""
    try:
        return _decode(payload)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def _payloads(line: LineageLine) -> Iterator[str]:
    """Halve a long line by column name, so that each part is true on its own."""
    # ASCII, since the plugin's stderr may have any encoding and Meltano reads it as UTF-8.
    payload = msgspec.json.encode(line).decode()
    payload = _NOT_ASCII.sub(lambda letters: json.dumps(letters[0])[1:-1], payload)
    halves = _halves(line) if len(payload) > MAX_LINE_BYTES else []
    if not halves:
        yield payload
    for half in halves:
        yield from _payloads(half)


def _halves(line: LineageLine) -> list[LineageLine]:
    """Empty if the line has fewer than two columns."""
    if not isinstance(line, StreamMapping | StreamDataset):
        return []
    inputs = line.input if isinstance(line, StreamMapping) else {}
    names = list(dict.fromkeys([*inputs, *(line.columns or ())]))
    middle = len(names) // 2
    return [_part(line, set(names[:middle])), _part(line, set(names[middle:]))] if middle else []


def _part(line: StreamMapping | StreamDataset, names: set[str]) -> LineageLine:
    def only(columns: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in columns.items() if name in names}

    if isinstance(line, StreamMapping):
        dropped = [name for name in line.dropped if name in names]
        return replace(line, input=only(line.input), columns=only(line.columns), dropped=dropped)
    return replace(line, columns=only(line.columns or {}))
