"""Event files: one JSON object a line."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import msgspec

from meltano_lineage.core.files import open_each, reading
from meltano_lineage.errors import SetupError
from meltano_lineage.events.envelope import Event, Facets, encode, without_nul

MAX_EVENT_BYTES = 256 * 2**20

MAX_BLANK_LINES = 1_000_000
_WRITE_BYTES = 2**16
_MOST_ENCODED_BYTES = 2**21
_FIX = "An event file has one OpenLineage event a line."
_VALUE = re.compile(r"\S")


def write_events(events: Iterable[Event], stream: BinaryIO) -> int:
    """Write the events and return how many there were."""
    count = filled = 0
    buffer, encode_into = bytearray(), msgspec.json.Encoder().encode_into
    try:
        for event in events:
            encode_into(event, buffer, filled)
            buffer += b"\n"
            count, filled = count + 1, len(buffer)
            if filled >= _WRITE_BYTES:
                filled = 0
                stream.write(without_nul(buffer))
    finally:
        stream.write(without_nul(buffer[:filled]))
    return count


def with_encoded_facets(events: Iterable[Event]) -> Iterator[Event]:
    """The events for `write_events`, with each dataset's facets encoded only once.

    They are most of an event, and the runs of a job share them, so none may be changed meanwhile.
    """
    known: dict[int, tuple[msgspec.Raw, Facets]] = {}  # Keeps the facets, so no id is reused.
    size = 0
    for event in events:
        if size > _MOST_ENCODED_BYTES:
            known, size = {}, 0
        event = event.copy()
        for side in ("inputs", "outputs"):
            datasets, event[side] = event[side], []
            for dataset in datasets:
                facets = dataset["facets"]
                if (found := known.get(id(facets))) is None:
                    found = known[id(facets)] = msgspec.Raw(encode(facets)), facets
                    size += len(found[0])
                event[side].append({**dataset, "facets": found[0]})
        yield event


def read_events(*sources: str) -> Iterator[Event]:
    """The events in files: paths, globs, `-` or fsspec URLs, gzipped or not."""
    for source in sources:
        for place, text in read_event_texts(str(source)):
            try:
                yield msgspec.json.decode(text, type=Event)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                raise SetupError(f"{place} is not a JSON object.", _FIX) from None


def read_event_texts(source: str) -> Iterator[tuple[str, bytes]]:
    """Each event's place and JSON. Arrays and indented objects, as others write, are read too."""
    for name, stream in open_each(source):
        with reading(name):
            yield from _from_stream(name, stream)


def _from_stream(name: str, stream: BinaryIO) -> Iterator[tuple[str, bytes]]:
    first, last_filled = True, 0
    for number, raw in enumerate(iter(partial(stream.readline, MAX_EVENT_BYTES), b""), 1):
        if len(raw) == MAX_EVENT_BYTES:
            raise _too_large(f"{name}, line {number}")
        if not (line := raw.removeprefix(codecs.BOM_UTF8).strip()):
            if number - last_filled > MAX_BLANK_LINES:
                raise SetupError(f"{name} has over {MAX_BLANK_LINES:,} blank lines in a row.", _FIX)
            continue
        if first and not (line.startswith(b"{") and line.endswith(b"}")):
            yield from _from_document(name, line + b"\n" + stream.read(MAX_EVENT_BYTES))
            break
        first, last_filled = False, number
        yield f"{name}, line {number}", line


def _from_document(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if len(content) > MAX_EVENT_BYTES:
        raise _too_large(name)
    events, end = [], 0
    try:
        text, decoder = content.decode(), json.JSONDecoder()
        while start := _VALUE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            events += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise SetupError(f"{name} is not UTF-8 JSON{where}.", _FIX) from None
    for number, event in enumerate(events, 1):
        yield f"{name}, event {number}", json.dumps(event).encode()


def _too_large(place: str) -> SetupError:
    return SetupError(f"{place} is larger than {MAX_EVENT_BYTES // 2**20} MiB.", _FIX)
