"""The message loop: Singer lines in, Singer lines out, lineage lines on stderr."""

from __future__ import annotations

import codecs
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from io import BufferedIOBase, BytesIO
from typing import Any, BinaryIO, NamedTuple, cast

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from meltano_lineage import protocol
from meltano_lineage.errors import LineageError
from meltano_lineage_mappers.merging import Merges
from meltano_lineage_mappers.messages import MessageError, StreamSchema, warn
from meltano_lineage_mappers.plans import Planner, StreamPlan
from meltano_lineage_mappers.reading import RecordReader
from meltano_lineage_mappers.records import RecordMessage, RowCounter, count_records
from meltano_lineage_mappers.streams import Stream
from meltano_lineage_mappers.values import UNREADABLE, decode, encode, write_line

READ_SIZE = 1 << 16
MAX_LINE_BYTES = 256 << 20

_UPSTREAM = "Check the plugin that comes before this mapper."


class _Current(NamedTuple):
    """A stream under its latest SCHEMA."""

    source: StreamSchema
    plan: StreamPlan
    stream: Stream


class Pipe:
    """One run of a mapper."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._mapping = os.environ.get("MELTANO_MAP__MAPPING_NAME")
        self._position = 0
        self._line_number = 0
        self._mapped = bytearray()
        self._current: dict[str, _Current] = {}
        self._reader = RecordReader()
        self._read: dict[str, RowCounter] = defaultdict(RowCounter)
        self._written: dict[tuple[str, int], RowCounter] = defaultdict(RowCounter)
        self._messages: Counter[str] = Counter()
        self._changes_records = False
        self._batched: set[str] = set()
        self._logged: set[int] = set()
        self._merges = Merges(planner)
        protocol.log(protocol.MapperStarted(version=protocol.VERSION, mapping=self._mapping))

    def run(self, source: BinaryIO, sink: BinaryIO) -> None:
        """Whatever was read is written before the next read, so no STATE waits in a buffer."""
        for lines in self._lines(cast(BufferedIOBase, source)):
            try:
                self.feed(lines)
            finally:
                unwritten = memoryview(self.drain())
                while unwritten:  # Under PYTHONUNBUFFERED, a write may take only a part.
                    unwritten = unwritten[sink.write(unwritten) :]
                sink.flush()
        self._finish()

    def feed(self, lines: bytes) -> None:
        """Map whole lines, each with its line break."""
        self._position = self._position or protocol.position_now()
        # Values that stay undecoded get no other check.
        is_text = _is_utf8(lines)
        if is_text and not self._changes_records and self._pass_whole(lines):
            return
        number, reader = self._line_number, self._reader
        try:
            for line in BytesIO(lines):
                number += 1
                try:
                    message = reader.decode(line)
                except UNREADABLE:
                    pass
                else:
                    if is_text and message.emit(message, line):
                        continue
                self._any_message(line.removeprefix(codecs.BOM_UTF8))
        except LineageError as error:
            raise type(error)(f"Line {number}: {error.reason}", error.fix) from None
        except RecursionError:
            raise MessageError(f"Line {number} is nested too deeply.", _UPSTREAM) from None
        self._line_number = number

    def _pass_whole(self, lines: bytes) -> bool:
        """Where no stream is changed, lines are checked and counted together. False if not."""
        if (counts := count_records(lines)) is None:
            return False
        records = {name: count for name, count in counts.items() if name is not None}
        if not records.keys() <= self._current.keys():
            return False
        for name, count in records.items():
            self._current[name].stream.count_forwarded(count)
        self._messages["STATE"] += counts[None]
        self._line_number += counts.total()
        self._mapped += lines
        return True

    def drain(self) -> bytes:
        """The lines that were mapped since the last call."""
        mapped = bytes(self._mapped)
        self._mapped.clear()
        return mapped

    def counts(self) -> Counter[str]:
        """The messages read so far, by type."""
        return self._messages + Counter(RECORD=sum(read.rows for read in self._read.values()))

    def _finish(self) -> None:
        for name, current in self._current.items():
            if name in self._batched:
                continue  # The rows in batch files are not seen, and a partial count is wrong.
            for route, (mapping, _) in enumerate(current.plan.routes):
                count = protocol.RowCount(
                    version=protocol.VERSION,
                    stream=name,
                    output=mapping.output,
                    position=self._position,
                    read=self._read[name].rows,
                    written=self._written[name, route].rows,
                )
                _log(count)
        for key in self._planner.unmatched(list(self._current)):
            warn(f"`{key}` in the mapping's config matched no stream.")

    def _lines(self, source: BufferedIOBase) -> Iterator[bytes]:
        """The whole lines of each read, without waiting for more."""
        unfinished = bytearray()
        while chunk := source.read1(READ_SIZE):
            first_end = chunk.find(b"\n")
            if len(unfinished) + (len(chunk) if first_end < 0 else first_end) > MAX_LINE_BYTES:
                raise MessageError(
                    f"Line {self._line_number + 1} is longer than {MAX_LINE_BYTES >> 20} MiB.",
                    "Deselect the column that holds so much.",
                )
            if end := chunk.rfind(b"\n") + 1:
                lines, unfinished = b"".join((unfinished, chunk[:end])), bytearray(chunk[end:])
                yield lines
            else:
                unfinished += chunk
        if unfinished:
            yield b"".join((unfinished, b"\n"))

    def _decode(self, line: bytes) -> Any:
        try:
            return decode(line)
        except (json.JSONDecodeError, UnicodeDecodeError):
            fault = "is not valid JSON in UTF-8"
        except RecursionError:
            fault = "is nested too deeply"
        except UNREADABLE:
            fault = "holds a number that is too large to read"
        stream = self._reader.guess_stream(line)
        subject = "It" if stream is None else f"A message of stream `{stream}`"
        raise MessageError(f"{subject} {fault}.", _UPSTREAM)

    def _any_message(self, line: bytes) -> None:
        if not line.strip():
            return
        message = self._decode(line)
        match message:
            case {"type": "RECORD", "stream": str(name), "record": dict()}:
                stream = self._known(name).stream
                extras = (message.get("version", UNSET), message.get("time_extracted", UNSET))
                stream.map(RecordMessage("RECORD", name, message["record"], *extras), line)
            case {"type": "STATE"}:
                self._mapped += line
            case {"type": "SCHEMA", "stream": str(), "schema": dict()}:
                self._schema(message, line)
            case {"type": "ACTIVATE_VERSION", "stream": str(name), "version": _}:
                outputs = self._planner.output_names(name)
                for output in outputs:
                    self._merges.check_version(name, output)
                self._fan_out(message, line, outputs)
            case {"type": "BATCH", "stream": str(name)}:
                self._batch(self._known(name), message, line)
            case {"type": "RECORD" | "SCHEMA" | "ACTIVATE_VERSION" | "BATCH" as kind}:
                name = message.get("stream")
                of = f" of stream `{name}`" if isinstance(name, str) else ""
                raise MessageError(f"The {kind} message{of} lacks a valid field.", _UPSTREAM)
            case {"type": str(), "stream": str(name)} if not self._known(name).stream.untouched:
                raise MessageError(f"Stream `{name}` has a message of unknown type.", _UPSTREAM)
            case {"type": str()}:
                self._mapped += line
            case _:
                raise MessageError("It is not a Singer message.", _UPSTREAM)
        self._messages[message["type"]] += message["type"] != "RECORD"

    def _known(self, name: str) -> _Current:
        if name not in self._current:
            raise MessageError(f"Stream `{name}` has sent no SCHEMA yet.", _UPSTREAM)
        return self._current[name]

    def _schema(self, message: dict[str, Any], line: bytes) -> None:
        source = _read_schema(message)
        current = self._current.get(source.stream)
        if not (current and current.source == source and current.plan.reusable):
            current = self._start(source)
        schemas = [
            self._merges.schema(source.stream, route, output)
            for route, (_, output) in enumerate(current.plan.routes)
            if output
        ]
        for schema in schemas:
            if schema == source:
                self._mapped += line
            else:
                write_line(self._mapped, _schema_message(schema))

    def _start(self, source: StreamSchema) -> _Current:
        name, plan = source.stream, self._planner.plan(source)
        outputs = []
        for route, (mapping, output) in enumerate(plan.routes):
            if (digest := hash(encode(mapping))) not in self._logged:
                self._logged.add(digest)
                _log(replace(mapping, position=self._position, mapping=self._mapping))
            if output:
                outputs.append((output, self._written[name, route]))
        stream = Stream(name, outputs, self._read[name], self._reader, self._mapped)
        self._changes_records |= not stream.untouched
        self._current[name] = _Current(source, plan, stream)
        return self._current[name]

    def _batch(self, current: _Current, message: dict[str, Any], line: bytes) -> None:
        outputs = [output for _, output in current.plan.routes if output]
        if not all(output.passes_batches for output in outputs):
            raise MessageError(
                f"Stream `{current.stream.name}` came as BATCH files, which cannot be mapped.",
                "Remove `batch_config` from the extractor, or leave these records unchanged.",
            )
        self._batched.add(current.stream.name)
        self._fan_out(message, line, [output.schema.stream for output in outputs])

    def _fan_out(self, message: dict[str, Any], line: bytes, names: list[str]) -> None:
        for name in names:
            if name == message["stream"]:
                self._mapped += line
            else:
                write_line(self._mapped, message | {"stream": name})


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _log(line: protocol.StreamMapping | protocol.RowCount) -> None:
    """Half a surrogate pair, as in a description cut short, is logged as `?`."""
    text = json.dumps(msgspec.to_builtins(line), ensure_ascii=False).encode(errors="replace")
    protocol.log(msgspec.json.decode(text, type=type(line)))


def _read_schema(message: dict[str, Any]) -> StreamSchema:
    def names(field: str) -> list[str]:
        match message.get(field) or []:
            case str(name):
                return [name]
            case list(listed) if all(isinstance(name, str) for name in listed):
                return listed
        raise MessageError(f"`{field}` of stream `{stream}` is not a list of names.", _UPSTREAM)

    stream, schema = message["stream"], message["schema"]
    if not _is_utf8(stream.encode(errors="surrogatepass")):
        raise MessageError("The name of a stream has half a surrogate pair.", _UPSTREAM)
    if not isinstance(schema.get("properties") or {}, dict):
        raise MessageError(f"`properties` of stream `{stream}` is not an object.", _UPSTREAM)
    bookmarks = names("bookmark_properties") or names("bookmark_keys")
    return StreamSchema(stream, schema, names("key_properties"), bookmarks)


def _schema_message(schema: StreamSchema) -> dict[str, Any]:
    fields = {name: value for name, value in vars(schema).items() if value is not None}
    return {"type": "SCHEMA", **fields}
