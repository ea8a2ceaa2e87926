"""mapper-lineage: the Singer SDK's stream maps and flattening, with their lineage logged."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from meltano_lineage.protocol import StreamMapping
from meltano_lineage.singer.flattening import flatten
from meltano_lineage.singer.schemas import outline, properties
from meltano_lineage.singer.streammaps import analysis, routing
from meltano_lineage.singer.streammaps.lineage import describe, removed
from meltano_lineage.singer.streammaps.misses import Arriving, misses, refuse
from meltano_lineage.singer.streammaps.model import StreamMap, StreamMapError
from meltano_lineage.singer.streammaps.routing import Route
from meltano_lineage.singer.streammaps.settings import SETTINGS, empty_salts, stray_settings
from meltano_lineage_mappers.config import checked_settings
from meltano_lineage_mappers.expressions import Expressions
from meltano_lineage_mappers.flattening import Flattener
from meltano_lineage_mappers.messages import StreamSchema, warn
from meltano_lineage_mappers.plans import OutputStream, StreamPlan
from meltano_lineage_mappers.schemas import mapped_schema
from meltano_lineage_mappers.values import Record

_KEYS = "__key_properties__"
_PLAIN_NAME = re.compile(r"[\w .-]+")
_CALL = re.compile(r"\w\(")


class _FakerSettings(msgspec.Struct):
    seed: Any = None
    locale: str | list[str] | None = None


class _Settings(msgspec.Struct):
    stream_maps: dict[str, Any] | None = None
    stream_map_config: dict[str, Any] | None = None
    faker_config: _FakerSettings | None = None
    flattening_enabled: bool | None = None
    flattening_max_depth: Any = None
    flattening_max_key_length: Any = None
    flattening_separator: Any = None


class StreamMapPlanner:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self._settings = checked_settings(config, _Settings)
        refuse(stray_settings(config))
        for name in (name for name in config if name not in SETTINGS):
            warn(f"`{name}` is not a setting of mapper-lineage.")
        maps = analysis.analyse(config)
        refuse(empty_salts(maps, config))
        self._seen: set[str] = set()
        self._maps = replace(maps, entries=list(map(_named_plainly, maps.entries)))
        self._definitions = self._settings.stream_maps or {}
        entries = [entry for entry in self._maps.entries if not entry.removes]
        self._expressions = {e.key: Expressions(e, self._definitions[e.key]) for e in entries}
        self._uses_fake = any(each.uses_fake for each in self._expressions.values())
        for entry in entries:
            self._keys(entry, [])
        for entry in self._maps.entries:
            is_named = entry.source is None and not routing.is_glob(entry)
            if is_named and routing.routes(self._maps, entry.key)[0].entry is not entry:
                warn(f"The stream map `{entry.key}` never applies: a later one matches its stream.")

    def plan(self, source: StreamSchema) -> StreamPlan:
        routes = self._routes(source.stream)
        self._seen.add(source.stream)
        arriving = Arriving(source.stream, source.outlined_columns(), self._seen)
        refuse(misses(self._maps, arriving, drops_flattened=True))
        # The SDK starts Faker's sequence again whenever a mapped stream sends its SCHEMA.
        restarts_faker = self._uses_fake and routes[0].entry is not None
        return StreamPlan(
            [self._route(route, source) for route in routes], reusable=not restarts_faker
        )

    def output_names(self, stream: str) -> list[str]:
        return [route.output for route in self._routes(stream) if route.output is not None]

    def senders(self, output: str) -> list[str]:
        found = []
        for entry in self._maps.entries:
            pattern = entry.source or entry.key
            with suppress(StreamMapError):  # An alias's expression may not suit a glob's own text.
                if (
                    routing.routes(replace(self._maps, entries=[entry]), pattern)[-1].output
                    == output
                ):
                    found.append(pattern)
        return list(dict.fromkeys(found))

    def _routes(self, stream: str) -> list[Route]:
        routes = routing.routes(self._maps, stream)
        for output, entry in routes:
            if entry and output and output == entry.alias and _CALL.search(output):
                raise StreamMapError(
                    f"`__alias__` in the stream map `{entry.key}` uses a name that it cannot see.",
                    "Give a plain name, or an expression of __stream_name__.",
                )
        return routes

    def unmatched(self, streams: list[str]) -> list[str]:
        entries = self._maps.entries
        return [e.key for e in entries if not any(routing.matches(e, s) for s in streams)]

    def _route(
        self, route: Route, source: StreamSchema
    ) -> tuple[StreamMapping, OutputStream | None]:
        inputs = source.outlined_columns()
        if route.output is None:
            return removed(source.stream, inputs), None
        output = OutputStream(source, passes_batches=True)
        if route.entry:
            output = self._mapped(route.entry, source, route.output)
        dropped = route.entry.dropped if route.entry else []
        known = set(inputs)
        if self._maps.flattening:
            before = output.schema.schema
            flattener = Flattener(source.stream, before, self._maps.flattening, set(dropped))
            known |= flattener.names
            columns = [c._replace(schema=outline(c.schema)) for c in flattener.columns.values()]
            is_flat = properties(flattener.schema) == properties(before)
            output = replace(
                output,
                schema=replace(output.schema, schema=flattener.schema),
                flattener=flattener,
                passes_batches=output.passes_batches and is_flat,
            )
        else:
            columns = flatten(outline(output.schema.schema), max_depth=0)
        if route.entry and inputs:
            self._check_names(route.entry, source, output, known)
        return describe(route, source.stream, inputs, columns), output

    def _mapped(self, entry: StreamMap, source: StreamSchema, name: str) -> OutputStream:
        expressions, declared = self._expressions[entry.key], properties(source.schema)
        keys = self._keys(entry, source.key_properties)
        for key in set(keys or ()).intersection(entry.dropped):
            raise StreamMapError(
                f"The stream map `{entry.key}` drops `{key}`, a key of stream `{source.stream}`.",
                f"Name the new keys in `{_KEYS}`, or set it to [].",
            )
        constants = {
            "config": self._settings.stream_map_config or {},
            "__stream_name__": name,
            "__original_stream_name__": source.stream,
            **({"fake": self._faker()} if self._uses_fake else {}),
        }
        optional = routing.is_glob(entry) or not declared
        keep, writes, reads = expressions.bind(source, optional, constants, self._maps.flattening)
        flattens = self._maps.flattening is not None
        schema = mapped_schema(
            source, entry, keys or [], expressions.trees, constants, flattens=flattens
        )
        return OutputStream(
            StreamSchema(name, schema, keys, source.bookmark_properties),
            keep,
            _copier(entry, keys or []),
            writes,
            drops_empty=True,
            states_keys=_KEYS in self._definitions[entry.key],
            reads=reads,
            passes_batches=not (entry.columns or entry.filter or entry.drops_others),
        )

    def _keys(self, entry: StreamMap, default: list[str] | None) -> list[str] | None:
        keys = self._definitions[entry.key].get(_KEYS, default)
        try:
            return None if analysis.is_null(keys) else msgspec.convert(keys, list[str])
        except msgspec.ValidationError:
            raise StreamMapError(
                f"`{_KEYS}` in the stream map `{entry.key}` is not a list of names.",
                "Write it as [id].",
            ) from None

    def _check_names(
        self, entry: StreamMap, source: StreamSchema, output: OutputStream, known: set[str]
    ) -> None:
        columns = known.intersection(entry.columns) | set(properties(output.schema.schema))
        for key in self._keys(entry, None) or ():
            if key not in columns and (entry.drops_others or key not in known):
                raise StreamMapError(
                    f"The key `{key}` in the stream map `{entry.key}` is no column of its output.",
                    f"Correct `{_KEYS}`, or add the column.",
                )
        lacks = f"stream `{source.stream}` does not declare"
        for name, original in output.writes.items():
            if isinstance(original, str) and original not in known:
                warn(f"`{name}` in the stream map `{entry.key}` copies a column that {lacks}.")
        for name in () if routing.is_glob(entry) else entry.dropped:
            if name not in known:
                warn(f"The stream map `{entry.key}` drops `{name}`, which {lacks}.")

    def _faker(self) -> Any:
        from faker import Faker

        settings = self._settings.faker_config or _FakerSettings()
        try:
            if settings.seed is not None:
                Faker.seed(settings.seed)
            return Faker(settings.locale)
        except (AttributeError, TypeError):
            raise StreamMapError(
                "Faker does not accept the seed or locale in `faker_config`.",
                "Use a whole number or text, and a locale such as en_US.",
            ) from None


def _named_plainly(entry: StreamMap) -> StreamMap:
    """The SDK evaluates every alias, so that `2024-10` becomes 2014."""
    if entry.alias and _PLAIN_NAME.fullmatch(entry.alias) and "__stream_name__" not in entry.alias:
        return replace(entry, alias=repr(entry.alias))
    return entry


def _copier(entry: StreamMap, keys: Collection[str]) -> Callable[[Record], Record]:
    dropped = entry.dropped

    def only_keys(record: Record) -> Record:
        return {key: record[key] for key in keys if key in record}

    def all_but_dropped(record: Record) -> Record:
        copied = record.copy()
        for name in dropped:
            copied.pop(name, None)
        return copied

    return only_keys if entry.drops_others else all_but_dropped if dropped else dict.copy
