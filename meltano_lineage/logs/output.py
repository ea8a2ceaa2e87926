"""What a plugin's own output says about its block.

To read a new kind of line, test for it in `_read_text` of the roles that write it. Start with
a substring test: it runs on most lines of the log. Add it to `recorder/log_filter.py` too, or
a run at DEBUG will not have it.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, ClassVar

import msgspec

from meltano_lineage import protocol
from meltano_lineage.core.debug import debug
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.blocks import Block
from meltano_lineage.logs.columns import (
    MAX_LISTS,
    add_read,
    listed_names,
    parse_definition,
    parse_insert,
)
from meltano_lineage.logs.lineage_lines import read_lineage
from meltano_lineage.logs.lines import UNDECODABLE, Line
from meltano_lineage.logs.loads import Load, add_load, may_name_load, parse_load
from meltano_lineage.logs.metrics import MARKER, Metric, parse_metric
from meltano_lineage.recorder.packages import version_number
from meltano_lineage.recorder.records import Role
from meltano_lineage.singer.schemas import MAX_STREAMS, outline
from meltano_lineage.store.evidence.runs import (
    LoggedColumns,
    LoggedLoad,
    LogPosition,
    StreamActivity,
)

_BEGINNING = re.compile(
    r"Beginning (?:\w+ )?sync of "
    r"(?:'([^']{1,500}|.{1,500}?)'(?: in | with |\.\.\.|$)|stream\((.{1,500}?)\) )"
)
_SNOWFLAKE_TABLE = re.compile(r"Beginning to sync ([^.]{1,255})\.([^.]{1,255})\.(.{1,255})")
_BEGINNING_LENGTH = 1200
"""Room for the longest names of either, in a line that may go on with a large context."""
_CHANGE_LOG = re.compile(r"Pure Logical Replication upto lsn \S+ for \((\[.*\])\)")
_VANISHED = re.compile(r"Database (.{1,255}?) table (.{1,255}?) was selected but does not exist")
_HEAD_LENGTH = 400
"""A line's kind shows this early, after its time, level and logger."""
_LINEAGE = f"{protocol.MARKER}{{"
# What the SDK logs as a process starts, and transform-field as it ends.
_ONCE_A_PROCESS = re.compile(r", Meltano SDK v\d|Exiting normally$")
_BANNER = re.compile(r" v(\S{1,80}), Meltano SDK v\d")
_STREAM_NAME = re.compile(r"[^\W\d][\w. -]*")
_SYNC_TIMERS = ("sync_duration", "job_duration")
_CLASS_NAME = re.compile(r"_?[A-Z][A-Za-z0-9]{1,80}")
# The last line of a traceback: a class that is qualified by its module, or named as errors are.
_RAISED = re.compile(
    r"(?:(?:[a-z_]\w*\.)+([A-Z][A-Za-z0-9]{1,80})"
    r"|((?:[A-Z][A-Za-z0-9]{0,80})?(?:Error|Exception|Interrupt|Exit)))(?::|$)",
    re.ASCII,
)


class _SingerMessage(msgspec.Struct):
    type: str
    stream: str = ""
    schema: Any = None


class OutputReader:
    """Follows one plugin of one block. All that it learns is kept in the block."""

    __slots__ = ("_began_stream", "block", "raised", "streams", "surplus")
    role: ClassVar[Role]

    def __init__(self, block: Block) -> None:
        self.block = block
        self.raised: Line | None = None  # The last exception among the lines being read.
        self._began_stream = False  # Since the last metric.
        self.surplus = 0  # Lines about streams past the limit.
        self.streams: dict[str, StreamActivity] = {}
        if self.role != "mapper":
            self.streams = block.run.extracted if self.role == "extractor" else block.run.loaded

    def read(self, lines: list[Line], file: str, start: int) -> int:
        """Take the plugin's lines from number `start` on. Return how many are damaged."""
        streams, block = self.streams, self.block
        damaged: list[Line] = []
        counted = None  # The last metric.
        for line in lines:
            text = line.event
            if line.stdio == "stdout":
                if '"SCHEMA"' in text and not self._read_message(text):
                    damaged.append(line)
                continue
            if (metric := line.metric_info) is None:
                if MARKER not in text or not (payload := text.partition(MARKER)[2]):
                    if not self._read_prose(line, text):
                        damaged.append(line)
                    continue
                if (metric := parse_metric(payload)) is None:
                    damaged.append(line)
                    continue
            counted, tags, self._began_stream = metric, metric.tags, False
            # Nearly every metric just adds to a stream that is already known.
            if (activity := streams.get(tags.stream or "")) is None or tags.status == "failed":
                self._read_metric(metric)
            else:
                totals, name = activity.metrics, metric.metric
                totals[name] = totals.get(name, 0) + metric.value
        if counted is not None and self.role == "extractor":
            block.mid_stream, block.pid = self._began_stream, counted.tags.pid
        block.last_logged = lines[-1].timestamp or block.last_logged
        return (
            self._report(lines, file, start, damaged)
            if damaged or self.raised or self.surplus
            else 0
        )

    def _report(self, lines: list[Line], file: str, start: int, damaged: list[Line]) -> int:
        """Lines are numbered only here, as few of them need it."""
        numbers = {id(line): number for number, line in enumerate(lines, start)}
        if self.raised is not None:
            self.block.raised_at[self.role] = LogPosition(file, numbers[id(self.raised)])
        for line in damaged:
            debug("line skipped", file=file, line=numbers[id(line)], why="damaged message")
        skipped, self.surplus, self.raised = len(damaged) + self.surplus, 0, None
        return skipped

    def _read_prose(self, line: Line, text: str) -> bool:
        if _LINEAGE in text:
            return read_lineage(self.block.run, self.role, line.name or "", text)
        head = text[:_HEAD_LENGTH] if len(text) > _HEAD_LENGTH else text
        if self.block.in_traceback or line.plugin_exception or "Traceback (most" in text:
            self._read_error(line, head)
        elif ", Meltano SDK v" in head:
            self._read_banner(head)
        else:
            self._read_text(line, head)
        return True

    def _read_banner(self, text: str) -> None:
        found = _BANNER.search(text)
        if found and self.role != "mapper" and (version := version_number(found[1])):
            self.block.run.versions[self.role] = version

    def _read_text(self, line: Line, head: str) -> None:
        """Any line of stderr that is neither a metric nor part of a traceback."""

    def _read_metric(self, metric: Metric) -> None:
        """A mapper's metrics count neither what was read nor what was loaded."""

    def _read_schema(self, stream: str, schema: JsonSchema) -> None:
        """A loader writes no SCHEMA messages."""

    def _read_message(self, text: str) -> bool:
        try:
            message = msgspec.json.decode(text, type=_SingerMessage)
            if message.type == "SCHEMA" and message.stream:
                self._read_schema(message.stream, outline(message.schema))
        except (SetupError, *UNDECODABLE):
            return False
        return True

    def _read_error(self, line: Line, head: str) -> None:
        block, role, text = self.block, self.role, line.event
        if line.plugin_exception:
            if _CLASS_NAME.fullmatch(line.plugin_exception.type):
                block.exceptions[role], self.raised = line.plugin_exception.type, line
        elif text.endswith("Traceback (most recent call last):"):
            if role not in block.in_traceback:
                block.in_traceback.append(role)
        elif role not in block.in_traceback:
            self._read_text(line, head)
        elif text and not text[0].isspace():
            block.in_traceback.remove(role)
            if found := _RAISED.match(head):
                block.exceptions[role], self.raised = found[1] or found[2], line

    def _activity(self, stream: str) -> StreamActivity:
        if (activity := self.streams.get(stream)) is None:
            activity = StreamActivity()
            if len(self.streams) < MAX_STREAMS:
                self.streams[stream] = activity
            else:
                self.surplus += 1
        return activity


class ExtractorReader(OutputReader):
    __slots__ = ()
    role = "extractor"

    def _read_text(self, line: Line, head: str) -> None:
        text = line.event
        if "Beginning" in head:
            self._read_beginning(text)
        elif "SELECT" in head or "olumns" in head or "`" in head:
            add_read(self.block.run.columns_read, text, self.block.stream)
        elif "Pure L" in head and (found := _CHANGE_LOG.search(text)):
            self.block.stream = None
            for stream in listed_names(found[1]):
                self._activity(stream).from_change_log = True
        elif "not ex" in head and (found := _VANISHED.search(text)):
            self._activity(self._tagged(*found.groups())).vanished = True

    def _read_beginning(self, text: str) -> None:
        start = text.index("Beginning")
        if stream := _begun_stream(text[start : start + _BEGINNING_LENGTH]):
            self.block.stream = stream
            self.block.mid_stream = self._began_stream = True
            self._activity(stream)

    def _read_metric(self, metric: Metric) -> None:
        block, tags, name = self.block, metric.tags, metric.metric
        if tags.status == "failed" and name in _SYNC_TIMERS:
            block.sync_failed = True
        if stream := tags.stream or self._stream_of(metric):
            metrics = self._activity(stream).metrics
            metrics[name] = metrics.get(name, 0) + metric.value

    def _read_schema(self, stream: str, schema: JsonSchema) -> None:
        self._activity(stream).schema = schema

    def _stream_of(self, metric: Metric) -> str | None:
        """The stream of a metric that has no `stream` tag."""
        tags, current = metric.tags, self.block.stream
        if tags.table:
            if current and current.endswith(f"-{tags.table}"):
                return current
            return self._tagged(*filter(None, (tags.database, tags.schema)), tags.table)
        if not tags.endpoint:
            return current
        if tags.endpoint in self.streams:
            return tags.endpoint
        # The endpoint of a request is often a URL, with keys or tokens in it.
        counts_rows = metric.metric == "record_count" and _STREAM_NAME.fullmatch(tags.endpoint)
        return self._tagged(tags.endpoint) if counts_rows else current

    def _tagged(self, *parts: str) -> str:
        """A name for what may be a stream. Only the catalog tells which, if any."""
        name = "-".join(parts)
        if name not in self.streams:
            self._activity(name).tagged = parts
        return name


class MapperReader(OutputReader):
    __slots__ = ()
    role = "mapper"

    def _read_prose(self, line: Line, text: str) -> bool:
        if line.name and _ONCE_A_PROCESS.search(text):
            processes = self.block.run.processes
            processes[line.name] = processes.get(line.name, 0) + 1
        return super()._read_prose(line, text)

    def _read_schema(self, stream: str, schema: JsonSchema) -> None:
        self.block.mapped[stream] = schema


class LoaderReader(OutputReader):
    __slots__ = ("_known",)
    role = "loader"

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self._known: set[LoggedColumns] | None = None

    def _read_text(self, line: Line, head: str) -> None:
        text = line.event
        if "with SQL" in head:
            self._add_columns(parse_insert(text, line.plugin_logger))
        elif "TABLE" in head:
            self._add_columns(parse_definition(text))
        elif may_name_load(head) and (load := parse_load(text, line.plugin_logger)):
            add_load(self.block.loads, load)

    def _add_columns(self, columns: LoggedColumns | None) -> None:
        """A loader logs the same list with every batch."""
        written = self.block.run.columns_written
        if self._known is None:
            self._known = set(written)
        if columns and columns not in self._known and len(written) < MAX_LISTS:
            self._known.add(columns)
            written.append(columns)

    def _read_metric(self, metric: Metric) -> None:
        tags, name = metric.tags, metric.metric
        if stream := tags.stream:
            metrics = self._activity(stream).metrics
            metrics[name] = metrics.get(name, 0) + metric.value
        elif tags.table and name == "record_count":
            table = LoggedLoad(tags.database, tags.schema, tags.table)
            add_load(self.block.loads, Load(table, confirmed=int(metric.value)))


READERS: dict[Role, type[OutputReader]] = {
    reader.role: reader for reader in (ExtractorReader, MapperReader, LoaderReader)
}


@lru_cache(maxsize=2048)
def _begun_stream(text: str) -> str | None:
    if found := _BEGINNING.search(text):
        return found[1] or found[2]
    found = _SNOWFLAKE_TABLE.search(text)
    return "-".join(found.groups()) if found else None


def pid_of(line: Line) -> int | str | None:
    """The process that wrote a metric line, where the SDK tags it."""
    payload = line.event.partition(MARKER)[2]
    return metric.tags.pid if payload and (metric := parse_metric(payload)) else None
