"""What may be claimed of a loader that does not write all that a stream's schema declares."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce

from msgspec import structs

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.core.literals import STARS
from meltano_lineage.events.facets import UNREAD_HEADER
from meltano_lineage.singer.flattening import PropertyPath
from meltano_lineage.singer.schemas import properties
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.rules import Loader

_HEADER_FIX = "Use a loader that takes its header from the schema, such as MeltanoLabs' target-csv."


def in_every_header(
    plugin: str, stream: str, columns: list[LoadedColumn], always_sent: Collection[str]
) -> tuple[list[LoadedColumn], list[Gap]]:
    """The columns that any first record gives. An object may be null, and so lack its fields."""
    sure = {(name,) for name in always_sent}
    kept = [column for column in columns if sure.issuperset(column.sources)]
    if len(kept) == len(columns):
        return kept, []
    reason = f"{plugin} {UNREAD_HEADER} {stream}, which may lack some."
    return kept, [Gap(reason, _HEADER_FIX)]


def in_header(
    plugin: str, stream: str, columns: list[LoadedColumn], header: Collection[str]
) -> tuple[list[LoadedColumn], list[Gap]]:
    """The columns that a file has. The others are a gap: later rows hold their values unnamed."""
    kept = [column for column in columns if column.name in header]
    absent = [column.name for column in columns if column.name not in header]
    faults = [f"without {', '.join(absent)}"] if absent else []
    faults += ["with names that are not declared"] if STARS in header else []
    reasons = (f"{plugin} gave {stream} a header {each}, from its first record." for each in faults)
    return kept, [Gap(reason, _HEADER_FIX) for reason in reasons]


def under_header(header: list[str], columns: list[LoadedColumn]) -> list[LoadedColumn]:
    """A name that the stream lacks is an empty column."""
    by_name = {column.name: column for column in columns}
    return [by_name.get(name) or LoadedColumn(name, "string") for name in dict.fromkeys(header)]


def without_garbled(
    rule: Loader, config: Config, stream: str, schema: JsonSchema, columns: list[LoadedColumn]
) -> tuple[list[LoadedColumn], list[Gap]]:
    """The columns, with no source for those that the loader may leave empty."""

    def is_garbled(path: PropertyPath) -> bool:
        leaf = reduce(lambda parent, name: properties(parent).get(name, {}), path, schema)
        return bool(rule.garbles and rule.garbles(config, leaf))

    if not (names := [c.name for c in columns if any(map(is_garbled, c.sources))]):
        return columns, []
    gap = Gap(
        f"{config.connector.name} leaves fields empty in these columns of {stream}: "
        f"{', '.join(names)}.",
        "Set its `stringify_schema`, or flatten the stream.",
    )
    return [structs.replace(c, sources=()) if c.name in names else c for c in columns], [gap]
