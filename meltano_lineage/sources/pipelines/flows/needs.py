"""The source columns that a pipeline itself needs: its keys, and what its maps read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from meltano_lineage.core.selectable import Selectable
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.schemas import properties
from meltano_lineage.singer.streammaps.model import StreamMaps
from meltano_lineage.singer.streammaps.routing import matches
from meltano_lineage.singer.streammaps.variables import column_of
from meltano_lineage.sources.pipelines.flows.hops import Hop, PredictedHop, TracedHop, TracedStream
from meltano_lineage.sources.pipelines.flows.paths import StreamPath
from meltano_lineage.store.evidence.pipelines import Setup


def selectable(
    entry: CatalogStream | None, start: TracedStream, paths: list[StreamPath], setup: Setup
) -> Selectable | None:
    """None where the stream's keys are not known."""
    if entry is None or entry.automatic is None or start.properties is None:
        return None
    keys, mapped = _sources(start, entry.keys), []
    for hop, stream in (arrival for path in paths for arrival in path.arrivals):
        maps = _maps(hop, setup)
        mapped += _sources(
            stream, _configured_reads(maps, stream) if maps else _logged_reads(hop, stream)
        )
        if (
            named := [k for e in maps.entries if matches(e, stream.name) for k in e.keys]
            if maps
            else []
        ):
            keys += named + [c for out in hop.apply(stream) or () for c in _sources(out, named)]
    offered = properties(entry.schema).keys() - entry.automatic
    if not entry.unselected.keys().isdisjoint(start.properties):
        offered = set()  # This tap ignores which columns are selected.
    return Selectable(
        list(dict.fromkeys(keys)),
        _sources(start, entry.replication_keys),
        list(dict.fromkeys(mapped)),
        _sources(start, [name for name in start.properties if name not in offered]),
        {o.column: name for name, of in start.origins.items() for o in of if o.column != name},
        entry.is_supplied,
    )


def _sources(stream: TracedStream, names: Iterable[str]) -> list[str]:
    return [origin.column for name in names for origin in stream.origins.get(name, ())]


def _maps(hop: Hop, setup: Setup) -> StreamMaps | None:
    if isinstance(hop, PredictedHop):
        return hop.maps
    config = setup.mappings.get(hop.name or "")
    maps = config.readings.get("meltano-map-transformer") if config else None
    return None if maps == StreamMaps() else maps


def _configured_reads(maps: StreamMaps, stream: TracedStream) -> Iterator[str]:
    for entry in (entry for entry in maps.entries if matches(entry, stream.name)):
        for expression in filter(None, (*entry.columns.values(), entry.filter)):
            named = filter(None, (read.column for read in expression.reads))
            yield from (column_of(name, stream.properties or {}) for name in named)


def _logged_reads(hop: Hop, stream: TracedStream) -> Iterator[str]:
    """A mapping with no stream maps, such as mapper-rename's, needs no column that it renames."""
    for line in hop.streams.get(stream.name, ()) if isinstance(hop, TracedHop) else ():
        yield from line.filter.columns if line.filter else ()
        sources = (source for column in line.columns.values() for source in column.sources)
        yield from (s.column for s in sources if s.kind != "copied" or hop.name is None)
