"""How a loader lays a stream's properties out as columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer import flattening
from meltano_lineage.singer.flattening import FlatProperty, PropertyPath
from meltano_lineage.singer.schemas import MAX_DEPTH, json_types, type_name
from meltano_lineage.sources.pipelines.connectors.config import Config

Respell = Callable[[str], str]

SDC_TYPES = {
    "_sdc_extracted_at": "date-time",
    "_sdc_received_at": "date-time",
    "_sdc_batched_at": "date-time",
    "_sdc_deleted_at": "date-time",
    "_sdc_sequence": "integer",
    "_sdc_table_version": "integer",
    "_sdc_sync_started_at": "integer",
}
# Loaders copy this one from the record, and overwrite the others.
_PASSED_THROUGH = "_sdc_deleted_at"


class LoadedColumn(Struct, frozen=True):
    name: str
    type: str
    description: str | None = None
    sources: tuple[PropertyPath, ...] = ()
    """The stream properties that it holds: none for a column that the loader adds."""


Tables = dict[PropertyPath, list[LoadedColumn]]
"""Columns by table: `()` is the stream's own, and an array's path is its child table."""


class Layout(NamedTuple):
    tables: Callable[[Config, JsonSchema, Sequence[str]], Tables]
    """Takes the settings, the stream's schema and its key properties."""
    settings: str = ""


def one_table(
    columns: Callable[[Config, JsonSchema], list[LoadedColumn]], settings: str = ""
) -> Layout:
    return Layout(lambda config, schema, _keys: {(): columns(config, schema)}, settings)


def sdc(*names: str) -> dict[str, str]:
    return {f"_sdc_{name}": SDC_TYPES[f"_sdc_{name}"] for name in names}


def loaded(
    found: Iterable[FlatProperty], added: Mapping[str, str], respell: Respell = str
) -> list[LoadedColumn]:
    """The stream's properties, then the columns that the loader adds, by name and type."""
    kept = [each for each in found if each.name not in added or each.name == _PASSED_THROUGH]
    names = {each.name for each in kept}
    return [
        LoadedColumn(respell(name), type_name(schema), schema.get("description"), (path,))
        for name, path, schema in kept
    ] + [LoadedColumn(respell(name), kind) for name, kind in added.items() if name not in names]


def top_level(schema: JsonSchema) -> list[FlatProperty]:
    return flattening.flatten(schema, 0)


UNCHANGED = one_table(lambda _config, schema: loaded(top_level(schema), {}))

SDK_FLATTENING = (
    "flattening_enabled flattening_max_depth flattening_separator flattening_max_key_length"
)


def sdk_flattened(config: Config, schema: JsonSchema) -> list[FlatProperty]:
    if not config.flag("flattening_enabled"):
        return top_level(schema)
    return flattening.flatten(
        schema,
        config.number("flattening_max_depth"),
        config.text("flattening_separator", default=flattening.SEPARATOR),
        config.number("flattening_max_key_length", flattening.MAX_KEY_LENGTH),
    )


def sdk(
    respell: Callable[[Config, str], str] = lambda _config, name: name,
    *,
    metadata: bool = False,
    flatten: Callable[[Config, JsonSchema], list[FlatProperty]] = sdk_flattened,
    settings: str = "",
) -> Layout:
    """A loader built on the Singer SDK. `metadata` is its default for `add_record_metadata`."""

    def columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
        found = flatten(config, schema)
        if config.flag("add_record_metadata", default=metadata):
            return loaded(found, SDC_TYPES, lambda name: respell(config, name))
        found = [each for each in found if each.name not in SDC_TYPES]
        return loaded(found, {}, lambda name: respell(config, name))

    return one_table(columns, f"add_record_metadata {SDK_FLATTENING} {settings}")


def shortened(
    schema: JsonSchema, depth: int, limit: int, respell_part: Respell = str
) -> list[FlatProperty]:
    """The flattening that the SDK inherited, which also drops untyped properties."""
    return [
        FlatProperty(
            flattening.flat_name([*map(respell_part, path)], max_key_length=limit), path, leaf
        )
        for path, leaf in flattening.leaves(schema, depth)
        if leaf.keys() - {"description"} and not flattening.is_dropped(leaf)
    ]


def pipelinewise(
    respell: Respell, limit: int, *more_metadata: str, respell_part: Respell = str
) -> Layout:
    """A PipelineWise loader, which shortens names of `limit` characters or more."""

    def columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
        depth = config.number("data_flattening_max_level")
        found = shortened(schema, depth, limit, respell_part)
        # Records are flattened by value, which leaves the column of an open object empty.
        empty = {
            (path,)
            for _, path, leaf in found
            if len(path) <= depth and "object" in json_types(leaf)
        }
        metadata = config.flag("add_metadata_columns") or config.flag("hard_delete")
        added = sdc("extracted_at", "batched_at", "deleted_at", *more_metadata)
        return [
            structs.replace(column, sources=()) if column.sources in empty else column
            for column in loaded(found, added if metadata else {}, respell)
        ]

    return one_table(columns, "data_flattening_max_level add_metadata_columns hard_delete")


def flattened_by_value(schema: JsonSchema, limit: int) -> list[FlatProperty]:
    """For loaders that flatten records: an open object's columns depend on the data."""
    return [
        FlatProperty(flattening.flat_name(path, max_key_length=limit), path, leaf)
        for path, leaf in flattening.leaves(schema, MAX_DEPTH)
        if "object" not in json_types(leaf)
    ]
