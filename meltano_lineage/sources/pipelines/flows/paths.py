"""A stream's path along one sequence of hops, and what several possible paths share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from meltano_lineage.core.datasets import Gap, Origin
from meltano_lineage.core.kinds import DIRECT_KINDS
from meltano_lineage.singer.schemas import type_name
from meltano_lineage.sources.pipelines.flows.candidates import Chain
from meltano_lineage.sources.pipelines.flows.hops import Hop, Properties, TracedStream

Observer = Callable[[str], Properties | None]
Stage = tuple[Chain, Observer | None]
"""Some hops, and the columns that the log shows of each stream after them."""


@dataclass
class StreamPath:
    outputs: list[TracedStream]
    steps: list[tuple[Hop, list[TracedStream]]] = field(default_factory=list)
    """The hops that changed anything, each with its result."""
    arrivals: list[tuple[Hop, TracedStream]] = field(default_factory=list)
    """Every hop, with each stream that it was given."""
    lost: bool = False
    """It is not known where some or all of the stream went."""
    contradictions: int = 0
    refusals: list[Gap] = field(default_factory=list)


def follow(start: TracedStream, stages: Sequence[Stage]) -> StreamPath:
    path = StreamPath([start])
    for hops, observer in stages:
        for hop in hops:
            path.arrivals += [(hop, stream) for stream in path.outputs]
            results = [hop.apply(stream) for stream in path.outputs]
            path.contradictions += sum(map(hop.contradicts, path.outputs))
            path.refusals += (hop.refusals[s] for s in path.outputs if s in hop.refusals)
            path.lost |= None in results
            onward = [stream for result in results for stream in result or ()]
            if onward != path.outputs:
                path.steps.append((hop, onward))
            path.outputs = onward
        if observer:
            seen = [(stream, observer(stream.name)) for stream in path.outputs]
            path.contradictions += sum(s.differs_from(columns) for s, columns in seen)
            path.outputs = [s if columns is None else s.observed(columns) for s, columns in seen]
    return path


def stops(start: TracedStream, path: StreamPath) -> dict[str, str]:
    """The source columns whose values go no further, each with the hop that drops them."""
    ended: dict[str, str] = {}
    alive = _remaining_values([start])
    for hop, streams in path.steps:
        if not hop.evidence or path.lost or any(s.properties is None for s in streams):
            break
        remaining = _remaining_values(streams)
        ended |= {column: hop.title for column in alive if column not in remaining}
        alive = remaining
    return ended


def _remaining_values(streams: list[TracedStream]) -> dict[str, None]:
    return {
        origin.column: None
        for stream in streams
        for origins in stream.origins.values()
        for origin in origins
        if origin.kind in DIRECT_KINDS
    }


def agreement(alternatives: list[list[TracedStream]]) -> tuple[list[TracedStream], bool]:
    """What arrives in every alternative, and whether that is all that arrives in any."""
    first, *others = dict.fromkeys(map(tuple, alternatives))
    agreed = list(first)
    whole = True
    for other in others:
        by_name = {stream.name: stream for stream in other}
        shared = [_shared(s, by_name[s.name]) for s in agreed if s.name in by_name]
        whole &= list(map(_claims, shared)) == list(map(_claims, agreed))
        whole &= {s.name: _claims(s) for s in shared} == {s.name: _claims(s) for s in other}
        agreed = shared
    return agreed, whole


def _claims(stream: TracedStream) -> object:
    columns = None if stream.properties is None else set(stream.properties)
    origins = {name: set(origins) for name, origins in stream.origins.items() if origins}
    return stream.name, columns, origins, set(stream.row_origins)


def _shared(one: TracedStream, other: TracedStream) -> TracedStream:
    counted_by = one.counted_by if one.counted_by == other.counted_by else None
    if one.properties is None or other.properties is None:
        return TracedStream(one.name, None, counted_by=counted_by)
    properties = {
        name: schema
        for name, schema in one.properties.items()
        if name in other.properties and type_name(schema) == type_name(other.properties[name])
    }
    return TracedStream(
        one.name,
        properties,
        {
            name: _both(one.origins.get(name, ()), other.origins.get(name, ()))
            for name in properties
        },
        tuple(_both(one.row_origins, other.row_origins)),
        counted_by,
    )


def _both(ones: Sequence[Origin], others: Sequence[Origin]) -> list[Origin]:
    shared = set(others)
    return [origin for origin in ones if origin in shared]
