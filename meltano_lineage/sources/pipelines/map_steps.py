"""One map of a pipeline, applied to the streams of a catalog as its mapper would apply it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec

from meltano_lineage import project
from meltano_lineage.errors import SetupError
from meltano_lineage.singer.catalogs import Catalog
from meltano_lineage.singer.schemas import properties
from meltano_lineage.singer.streammaps.analysis import (
    analyse,
    analyse_inline,
    analyse_transformations,
)
from meltano_lineage.singer.streammaps.lineage import Properties, predict
from meltano_lineage.singer.streammaps.misses import Arriving, Misses, misses, outdented_drops
from meltano_lineage.singer.streammaps.model import StreamMaps
from meltano_lineage.singer.streammaps.renames import (
    RenameSettings,
    conventions,
    merged_renames,
    new_column_name,
    new_stream_name,
    rename_misses,
)
from meltano_lineage.singer.streammaps.routing import matching, routes
from meltano_lineage.singer.streammaps.settings import empty_salts, stray_settings
from meltano_lineage.sources.pipelines.mappings import OUR_MAPPERS, capture_mapping

_Outputs = Iterator[tuple[str, Properties]]


class Streams(NamedTuple):
    passing: list[Arriving]
    names: frozenset[str]
    """Also of those that are not selected."""


@dataclass(frozen=True)
class Step:
    title: str
    misses: Callable[[Arriving], Misses]
    outputs: Callable[[Arriving], _Outputs]
    maps: StreamMaps | None = None
    mistakes: Sequence[SetupError] = ()
    """Those of its settings, whatever the streams are."""
    refuses: bool = False
    """One of our mappers, which knows only the streams that it has been sent so far."""

    @property
    def is_empty(self) -> bool:
        return self.maps == StreamMaps()

    def judge(self, streams: Streams) -> Iterator[tuple[SetupError, bool]]:
        """Each miss, and whether it is one in the light of the whole catalog."""
        for stream in streams.passing:
            found = list(self.misses(replace(stream, other_streams=streams.names)))
            if self.maps:
                found += outdented_drops(self.maps, stream, streams.names)
            yield from ((miss, True) for miss in found)
            if self.refuses and not found:
                for miss in self.misses(Arriving(stream.name, stream.columns)):
                    reason = f"The mapper has no catalog, and may refuse this. {miss.reason}"
                    yield SetupError(reason, miss.fix), False

    def apply(self, streams: Streams) -> Streams:
        passing = [
            Arriving(name, columns, other_columns=stream.other_columns)
            for stream in streams.passing
            for name, columns in self.outputs(stream)
        ]
        unselected = streams.names - {stream.name for stream in streams.passing}
        return Streams(passing, unselected.union(stream.name for stream in passing))


def catalog_streams(catalog: Catalog, extractor: project.Plugin) -> list[Streams]:
    """The streams under their ids and, if the tap may send those instead, under their names."""
    spellings = [{key: key for key in catalog}]
    if extractor.variant != "transferwise" and "pipelinewise" not in (extractor.pip_url or ""):
        names = {key: entry.stream or key for key, entry in catalog.items()}
        spellings += [names] if names not in spellings else []
    return [
        Streams(
            [
                Arriving(names[key], properties(entry.schema), other_columns=entry.unselected)
                for key, entry in catalog.items()
                if entry.selected
            ],
            frozenset(names.values()),
        )
        for names in spellings
    ]


def inline_step(plugin: project.Plugin) -> Step | None:
    """None if a connector's own maps cannot be read."""
    try:
        maps = analyse_inline(plugin.setting, flattens=plugin.type == "extractors")
    except SetupError:
        return None
    config = {name: plugin.setting(name) for name in ("stream_maps", "stream_map_config")}
    return _map_step(plugin.name, maps, list(empty_salts(maps, config)))


def mapping_step(mapping: project.Mapping) -> Step | None:
    """None for a mapper whose behaviour we do not know."""
    title, config = f"The mapping {mapping.name}", mapping.config
    ours, kind = OUR_MAPPERS.search(mapping.mapper.executable), capture_mapping(mapping).kind
    try:
        if ours and ours[1] == "rename":
            return _rename_step(title, msgspec.convert(config, RenameSettings))
        if ours or kind == "meltano-map-transformer":
            maps = analyse(config)
            mistakes = [*stray_settings(config), *empty_salts(maps, config)]
            return _map_step(title, maps, mistakes, is_ours=bool(ours))
        return _map_step(title, analyse_transformations(config)) if kind else None
    except msgspec.ValidationError as error:  # It quotes no value.
        mistake = SetupError(f"The config is not valid: {error}.", "`--about` lists the settings.")
    except SetupError as error:
        mistake = error
    return Step(title, lambda _: iter(()), lambda _: iter(()), mistakes=[mistake])


def _map_step(
    title: str, maps: StreamMaps, mistakes: Sequence[SetupError] = (), *, is_ours: bool = False
) -> Step:
    def outputs(stream: Arriving) -> _Outputs:
        predicted = predict(maps, stream.name, stream.columns)
        for (output, entry), mapped in zip(routes(maps, stream.name), predicted, strict=True):
            gone = {*mapped.dropped, *(entry.dropped if entry and is_ours else ())}
            columns = {**stream.columns, **{n: c.schema for n, c in mapped.columns.items()}}
            if output is not None:
                yield output, {name: schema for name, schema in columns.items() if name not in gone}

    judge = partial(misses, maps, drops_flattened=is_ours)
    return Step(title, judge, outputs, maps, mistakes, is_ours)


def _rename_step(title: str, settings: RenameSettings) -> Step:
    columns, streams = settings.columns or {}, settings.streams or {}
    column_cases = conventions("column_case", settings.column_case)
    stream_cases = conventions("stream_case", settings.stream_case)

    def judge(stream: Arriving) -> Misses:
        if output := new_stream_name(stream.name, streams, stream_cases):
            yield from rename_misses(columns, streams, stream, output)

    def outputs(stream: Arriving) -> _Outputs:
        renames, cases = merged_renames(columns, stream.name), matching(column_cases, stream.name)
        named = {new_column_name(old, renames, cases): s for old, s in stream.columns.items()}
        if output := new_stream_name(stream.name, streams, stream_cases):
            yield output, {name: schema for name, schema in named.items() if name}

    return Step(title, judge, outputs, refuses=True)
