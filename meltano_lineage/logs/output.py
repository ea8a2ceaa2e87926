"""What a plugin's own output says about its block.

To read a new kind of line, such as a mapper's lineage line, give it a cue in `_hear_text` of the
roles that write it. Keep cues to substring tests: they run on most lines of the log.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, ClassVar

import msgspec

from meltano_lineage.datasets import JsonSchema
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.blocks import Block, Role
from meltano_lineage.logs.lines import UNDECODABLE, Line
from meltano_lineage.logs.loads import Load, add_load, parse_load
from meltano_lineage.logs.metrics import MARKER, Metric, decode_metric, salvage_metric
from meltano_lineage.logs.runs import LoggedLoad, StreamActivity
from meltano_lineage.schemas import outline

_BEGINNING = re.compile(
    r"Beginning (?:\w+ )?sync of (?:'(.{1,500}?)'(?: in | with |\.\.\.|$)|stream\((.{1,500}?)\) )"
)
_SYNC_TIMERS = ("sync_duration", "job_duration")
_CLASS_NAME = re.compile(r"_?[A-Z][A-Za-z0-9]{1,80}")
# The last line of a traceback: a class that is qualified by its module, or named as errors are.
_RAISED = re.compile(
    r"(?:(?:[a-z_]\w*\.)+([A-Z][A-Za-z0-9]{1,80})"
    r"|((?:[A-Z][A-Za-z0-9]{0,80})?(?:Error|Exception|Interrupt|Exit)))(?::|$)",
    re.ASCII,
)


class DamagedMessageError(Exception):
    """The log line is sound, but the Singer message in it is not."""


class _SingerMessage(msgspec.Struct):
    type: str
    stream: str = ""
    schema: Any = None


class Listener:
    """Follows one plugin of one block. All that it learns is kept in the block."""

    __slots__ = ("block", "streams")
    role: ClassVar[Role]

    def __init__(self, block: Block) -> None:
        self.block = block
        self.streams = block.run.extracted if self.role == "extractor" else block.run.loaded

    def hear(self, line: Line) -> None:
        block, text = self.block, line.event
        block.heard = line.timestamp or block.heard
        if line.stdio == "stdout":
            if '"SCHEMA"' in text:
                self._hear_message(text)
        elif line.metric_info is not None:
            self._hear_metric(line.metric_info)
        elif payload := text.partition(MARKER)[2]:
            try:
                metric = decode_metric(payload)
            except UNDECODABLE:
                metric = _salvaged(text)
            self._hear_metric(metric)
        elif block.in_traceback or line.plugin_exception or "Traceback (most" in text:
            self._hear_error(line)
        else:
            self._hear_text(text)

    def _hear_text(self, text: str) -> None:
        """Any line of stderr that is neither a metric nor part of a traceback."""

    def _hear_metric(self, metric: Metric) -> None:
        """A mapper's metrics count neither what was read nor what was loaded."""

    def _hear_schema(self, stream: str, schema: JsonSchema) -> None:
        """A loader writes no SCHEMA messages."""

    def _hear_message(self, text: str) -> None:
        try:
            message = msgspec.json.decode(text, type=_SingerMessage)
            if message.type == "SCHEMA" and message.stream:
                self._hear_schema(message.stream, outline(message.schema))
        except (SetupError, *UNDECODABLE):
            raise DamagedMessageError from None

    def _hear_error(self, line: Line) -> None:
        block, role, text = self.block, self.role, line.event
        if line.plugin_exception:
            if _CLASS_NAME.fullmatch(line.plugin_exception.type):
                block.exceptions[role] = line.plugin_exception.type
        elif text.endswith("Traceback (most recent call last):"):
            if role not in block.in_traceback:
                block.in_traceback.append(role)
        elif role not in block.in_traceback:
            self._hear_text(text)
        elif text and not text[0].isspace():
            block.in_traceback.remove(role)
            if found := _RAISED.match(text[:400]):
                block.exceptions[role] = found[1] or found[2]

    def _activity(self, stream: str) -> StreamActivity:
        if stream not in self.streams:
            self.streams[stream] = StreamActivity()
        return self.streams[stream]


class ExtractorListener(Listener):
    __slots__ = ()
    role = "extractor"

    def _hear_text(self, text: str) -> None:
        if "Beginning " in text and (found := _BEGINNING.search(text)):
            block = self.block
            block.stream = stream = found[1] or found[2]
            block.mid_stream = True
            if stream not in self.streams:
                self.streams[stream] = StreamActivity()

    def _hear_metric(self, metric: Metric) -> None:
        block, tags, name = self.block, metric.tags, metric.metric
        block.mid_stream = False
        block.pid = tags.pid
        if tags.status == "failed" and name in _SYNC_TIMERS:
            block.sync_failed = True
        if stream := tags.stream or self._stream_of(metric):
            metrics = (self.streams.get(stream) or self._activity(stream)).metrics
            metrics[name] = metrics.get(name, 0) + metric.value

    def _hear_schema(self, stream: str, schema: JsonSchema) -> None:
        self._activity(stream).schema = schema

    def _stream_of(self, metric: Metric) -> str | None:
        """The stream of a metric that has no `stream` tag."""
        tags, current = metric.tags, self.block.stream
        if tags.table:
            return current if current and current.endswith(f"-{tags.table}") else tags.table
        if not tags.endpoint:
            return current
        # The endpoint of a request is often a URL, with keys or tokens in it.
        counts_stream = metric.metric == "record_count" and "/" not in tags.endpoint
        return tags.endpoint if counts_stream or tags.endpoint in self.streams else current


class MapperListener(Listener):
    __slots__ = ()
    role = "mapper"

    def _hear_schema(self, stream: str, schema: JsonSchema) -> None:
        self.block.mapped[stream] = schema


class LoaderListener(Listener):
    __slots__ = ()
    role = "loader"

    def _hear_text(self, text: str) -> None:
        if ("oading " in text or "destination file" in text) and (load := parse_load(text)):
            add_load(self.block.loads, load)

    def _hear_metric(self, metric: Metric) -> None:
        tags, name = metric.tags, metric.metric
        if stream := tags.stream:
            metrics = (self.streams.get(stream) or self._activity(stream)).metrics
            metrics[name] = metrics.get(name, 0) + metric.value
        elif tags.table and name == "record_count":
            table = LoggedLoad(tags.database, tags.schema, tags.table)
            add_load(self.block.loads, Load(table, confirmed=int(metric.value)))


LISTENERS: dict[Role, type[Listener]] = {
    listener.role: listener for listener in (ExtractorListener, MapperListener, LoaderListener)
}


def pid_of(line: Line) -> int | str | None:
    """The process that wrote a metric line, where the SDK tags it."""
    if MARKER in line.event:
        with suppress(DamagedMessageError):
            return _salvaged(line.event).tags.pid
    return None


def _salvaged(text: str) -> Metric:
    if metric := salvage_metric(text.partition(MARKER)[2]):
        return metric
    raise DamagedMessageError
