"""How a loader lays a stream's properties out as columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer import flattening
from meltano_lineage.singer.flattening import FlatProperty, PropertyPath
from meltano_lineage.singer.schemas import MAX_DEPTH, json_types, properties, type_name
from meltano_lineage.sources.pipelines.connectors.config import Config

Respell = Callable[[str], str]
Leaves = list[tuple[PropertyPath, JsonSchema]]

SDC_TYPES = {
    "_sdc_extracted_at": "date-time",
    "_sdc_received_at": "date-time",
    "_sdc_batched_at": "date-time",
    "_sdc_deleted_at": "date-time",
    "_sdc_sequence": "integer",
    "_sdc_table_version": "integer",
    "_sdc_sync_started_at": "integer",
}
EARLY_SDC_TYPES = {name: SDC_TYPES[name] for name in SDC_TYPES if name != "_sdc_sync_started_at"}
_OPAQUE_OR_OBJECT = {"string", "array", "object"}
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
    metadata_columns: Mapping[str, str] = SDC_TYPES,
    flatten: Callable[[Config, JsonSchema], list[FlatProperty]] = sdk_flattened,
    settings: str = "",
) -> Layout:
    """A loader built on the Singer SDK. `metadata` is its default for `add_record_metadata`."""

    def columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
        found = flatten(config, schema)
        if config.flag("add_record_metadata", default=metadata):
            return loaded(found, metadata_columns, lambda name: respell(config, name))
        found = [each for each in found if each.name not in metadata_columns]
        return loaded(found, {}, lambda name: respell(config, name))

    return one_table(columns, f"add_record_metadata {SDK_FLATTENING} {settings}")


def adding(
    layout: Layout, added: Callable[[Config], Mapping[str, str]], settings: str = ""
) -> Layout:
    """`layout` and more columns of the loader's own, which overwrite properties of their name."""

    def columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
        own = added(config)
        kept = (each for each in layout.tables(config, schema, ())[()] if each.name not in own)
        return [*kept, *loaded((), own)]

    return one_table(columns, f"{layout.settings} {settings}")


def typed_leaves(schema: JsonSchema, depth: int) -> Leaves:
    """The flattening that the SDK inherited, which also drops untyped properties."""
    return [
        (path, leaf)
        for path, leaf in flattening.leaves(schema, depth)
        if leaf.keys() - {"description"} and not flattening.is_dropped(leaf)
    ]


def typed_leaves_and_unions(schema: JsonSchema, depth: int) -> Leaves:
    """As `typed_leaves`, but every `anyOf` is a column."""
    typed = {path for path, _ in typed_leaves(schema, depth)}
    leaves = flattening.leaves(schema, depth)
    return [(path, leaf) for path, leaf in leaves if path in typed or "anyOf" in leaf]


def all_leaves(schema: JsonSchema, depth: int, parent: PropertyPath = ()) -> Leaves:
    """Drops nothing, and opens an `anyOf` if an object comes before any string or array in it."""
    found = []
    for name, child in properties(schema).items():
        branches = [child] if "type" in child else child.get("anyOf", ())
        chosen = next((each for each in branches if {*json_types(each)} & _OPAQUE_OR_OBJECT), {})
        is_object = {*json_types(chosen)} & _OPAQUE_OR_OBJECT == {"object"}
        if depth > 0 and is_object and "properties" in chosen:
            found += all_leaves(chosen, depth - 1, (*parent, name))
        else:
            found.append(((*parent, name), child))
    return found


def shortened(leaves: Leaves, limit: int, respell_part: Respell = str) -> list[FlatProperty]:
    return [
        FlatProperty(
            flattening.flat_name([*map(respell_part, path)], max_key_length=limit), path, leaf
        )
        for path, leaf in leaves
    ]


def pipelinewise(
    respell: Respell,
    limit: int,
    *more_metadata: str,
    respell_part: Respell = str,
    leaves: Callable[[JsonSchema, int], Leaves] = typed_leaves,
) -> Layout:
    """A PipelineWise loader, which shortens names of `limit` characters or more."""

    def columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
        depth = config.number("data_flattening_max_level")
        found = shortened(leaves(schema, depth), limit, respell_part)
        # Records are flattened by value, which leaves the column of an open object empty.
        empty = {
            (path,) for _, path, leaf in found if len(path) <= depth and type_name(leaf) == "object"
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
    found = shortened(all_leaves(schema, MAX_DEPTH), limit)
    return [each for each in found if "object" not in type_name(each.schema).split("|")]
