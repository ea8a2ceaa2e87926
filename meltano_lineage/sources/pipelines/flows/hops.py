"""One step between extractor and loader, and a stream as it is after some of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import msgspec

from meltano_lineage.core.datasets import Gap, Origin
from meltano_lineage.core.kinds import JsonSchema, SourceKind, kind_after
from meltano_lineage.core.literals import blank_expression
from meltano_lineage.protocol import ColumnMap, StreamMapping
from meltano_lineage.singer.streammaps.lineage import predict
from meltano_lineage.singer.streammaps.model import StreamMapError, StreamMaps
from meltano_lineage.singer.streammaps.routing import matches
from meltano_lineage.sources.pipelines.flows.model import CountedBy

Properties = dict[str, JsonSchema]


@dataclass(frozen=True, eq=False)
class TracedStream:
    """A stream on its way, with each column's origins in the source dataset."""

    name: str
    properties: Properties | None
    """None where the columns are not known."""
    origins: Mapping[str, list[Origin]] = field(default_factory=dict)
    row_origins: tuple[Origin, ...] = ()
    counted_by: CountedBy = None
    """Who has counted exactly these rows."""

    def differs_from(self, seen: Properties | None) -> bool:
        return (
            seen is not None
            and self.properties is not None
            and seen.keys() != self.properties.keys()
        )

    def observed(self, properties: Properties) -> TracedStream:
        """The stream as a plugin really saw it."""
        if properties == self.properties:
            return self
        origins = {name: self.origins[name] for name in properties if name in self.origins}
        return replace(self, properties=properties, origins=origins)


@dataclass(eq=False)
class Hop:
    """A hop that we know nothing of: it may do anything to the columns."""

    name: str | None
    """The mapping's name, if it is a mapping and that is known."""
    title: str
    may_rename: bool = True
    refusals: dict[TracedStream, Gap] = field(default_factory=dict, init=False)
    """Why its mapper would not take a stream. Only a plan knows."""
    _results: dict[TracedStream, list[TracedStream] | None] = field(
        default_factory=dict, init=False
    )

    @property
    def evidence(self) -> str | None:
        """Where we learned what it does."""
        return None

    def apply(self, stream: TracedStream) -> list[TracedStream] | None:
        """What becomes of a stream, or None if that is not known."""
        if stream not in self._results:
            self._results[stream] = self._apply(stream)
        return self._results[stream]

    def touches(self, stream: str) -> bool:
        return True

    def contradicts(self, stream: TracedStream) -> bool:
        """Whether this hop was seen to receive something else."""
        return False

    def _apply(self, stream: TracedStream) -> list[TracedStream] | None:
        return None if self.may_rename else [TracedStream(stream.name, None)]


@dataclass(eq=False, kw_only=True)
class PredictedHop(Hop):
    """A hop that does what its config says."""

    maps: StreamMaps

    @property
    def evidence(self) -> str:
        return f"the config of {self.title}"

    def touches(self, stream: str) -> bool:
        """Whether it may change the stream, or give its name to another."""
        entries = self.maps.entries
        named = any(matches(e, stream) or e.alias is not None or e.source for e in entries)
        return named or self.maps.removes_others or self.maps.flattening is not None

    def predict(self, stream: TracedStream) -> list[StreamMapping] | None:
        try:
            return predict(self.maps, stream.name, stream.properties or {})
        except StreamMapError:
            return None

    def _apply(self, stream: TracedStream) -> list[TracedStream] | None:
        if (mappings := self.predict(stream)) is None:
            return None
        return [
            _mapped(stream, mapping, None if mapping.filter else stream.counted_by)
            for mapping in mappings
            if mapping.output is not None
        ]


@dataclass(eq=False, kw_only=True)
class TracedHop(Hop):
    """A hop that logged lineage lines."""

    index: int
    streams: Mapping[str, list[StreamMapping]]

    @property
    def evidence(self) -> str:
        return f"the lineage lines of {self.title}"

    def received(self, stream: str) -> Properties | None:
        return self.streams[stream][0].input if stream in self.streams else None

    def contradicts(self, stream: TracedStream) -> bool:
        received = self.received(stream.name)
        return received is None or stream.differs_from(received)

    def _apply(self, stream: TracedStream) -> list[TracedStream] | None:
        if stream.name not in self.streams:
            return None
        return [
            _mapped(
                stream.observed(mapping.input), mapping, (self.index, stream.name, mapping.output)
            )
            for mapping in self.streams[stream.name]
            if mapping.output is not None
        ]


def _mapped(stream: TracedStream, mapping: StreamMapping, counted_by: CountedBy) -> TracedStream:
    name = mapping.output or stream.name
    changes = mapping.columns or mapping.dropped or mapping.filter
    if not changes and (name, counted_by) == (stream.name, stream.counted_by):
        return stream
    if stream.properties is None:
        return TracedStream(name, None, counted_by=counted_by)
    dropped = set(mapping.dropped)
    properties = {c: schema for c, schema in stream.properties.items() if c not in dropped}
    origins = {column: stream.origins.get(column, []) for column in properties}
    for column, written in mapping.columns.items():
        properties[column] = written.schema
        origins[column] = _origins(stream, written)
    row_origins = stream.row_origins
    if tested := mapping.filter:
        row_origins += tuple(
            Origin(origin.dataset, origin.column, "FILTER", expression=_shown(tested.expression))
            for column in tested.columns
            for origin in stream.origins.get(column, ())
        )
    return TracedStream(name, properties, origins, row_origins, counted_by)


def _origins(stream: TracedStream, column: ColumnMap) -> list[Origin]:
    return list(
        dict.fromkeys(
            origin
            for source in column.sources
            for origin in onward(
                stream.origins.get(source.column, ()), source.kind, _shown(column.expression)
            )
        )
    )


def onward(origins: Iterable[Origin], kind: SourceKind, expression: str | None) -> list[Origin]:
    """Origins after one more step."""
    if kind == "copied":
        return list(origins)
    return [
        msgspec.structs.replace(
            origin,
            kind=kind_after(origin.kind, kind),
            masked=origin.masked or kind == "masked",
            expression=", then ".join(filter(None, (origin.expression, expression))) or None,
        )
        for origin in origins
    ]


def _shown(expression: str | None) -> str | None:
    """An earlier release, or another mapper, may have kept more literals."""
    return expression and blank_expression(expression)
