"""An extractor's streams and columns before `select`, and its catalog under any config."""

from __future__ import annotations

import dataclasses
import fnmatch
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.project import Plugin, Project
from meltano_lineage.project.catalogs import find_catalog, read_document
from meltano_lineage.project.selection import SelectRules
from meltano_lineage.singer.catalogs import (
    Catalog,
    CatalogStream,
    Marks,
    is_selected,
    narrowed,
    streams_of,
)
from meltano_lineage.singer.schemas import outline, properties
from meltano_lineage.sources.pipelines.flows.drift import UNTYPED_COLUMN
from meltano_lineage.sources.pipelines.flows.hops import Properties
from meltano_lineage.sources.pipelines.flows.model import Flow, Routes
from meltano_lineage.store.evidence.pipelines import PipelineEvidence

_FORCED = ("automatic", "unsupported")


class DiscoveredStream(Struct, omit_defaults=True):
    """The part of a `CatalogStream` that no selection changes."""

    stream: str | None = None
    table_name: str | None = None
    schema_name: str | None = None
    database_name: str | None = None
    is_view: bool = False
    keys: list[str] = field(default_factory=list)
    replication_keys: list[str] = field(default_factory=list)
    schema: JsonSchema = field(default_factory=dict)
    """With all its columns. Empty for a stream that only a run's record shows, unselected."""
    inclusion: dict[str, str] = field(default_factory=dict)
    """By breadcrumb, where the tap does not leave the choice to `select`."""

    def __post_init__(self) -> None:
        require_outline(self.schema)

    @classmethod
    def of(cls, entry: CatalogStream, inclusion: dict[str, str]) -> DiscoveredStream:
        found = msgspec.convert(entry, cls, from_attributes=True)
        found.inclusion = inclusion
        return found

    def set_columns(self, columns: Properties) -> None:
        self.schema = {**self.schema, "properties": columns}


Discovered = dict[str, DiscoveredStream]


def require_outline(schema: JsonSchema) -> None:
    """For a snapshot's schemas, whose inside the decoder does not check."""
    if outline(schema) != schema:
        raise ValueError("A schema has an unknown member, or one of the wrong type")


def discover(
    project: Project, extractor: Plugin, last: tuple[PipelineEvidence, Routes] | None
) -> Discovered | None:
    """From the newest catalog on disk, corrected by what the `last` run has shown since."""
    run = last[0].run if last else None
    own = run and find_catalog(project, extractor, state_id=run.state_id, run_id=run.meltano_run_id)
    paths = [file.path for file in (find_catalog(project, extractor), own) if file]
    if not paths:
        return None
    path = max(paths, key=_written)
    found = _from_file(path)
    if last and run and run.ended and _written(path) <= run.ended.timestamp():
        _correct(found, *last)
    return found


def from_record(evidence: PipelineEvidence, routes: Routes) -> Discovered:
    """For want of a file: a record has the columns of the selected streams only."""
    found = {}
    for name, entry in sorted(evidence.setup.catalog.items()):
        forced = entry.keys if entry.automatic is None else entry.automatic
        found[name] = DiscoveredStream.of(entry, {f"properties.{k}": "automatic" for k in forced})
        if entry.selected:
            found[name].set_columns(properties(entry.schema) | entry.unselected)
    _correct(found, evidence, routes)
    return found


def logged_columns(evidence: PipelineEvidence, flow: Flow) -> Properties | None:
    """What the tap sent, where SCHEMA messages or lineage lines show it."""
    activity, traced = evidence.run.extracted.get(flow.logged_as), evidence.setup.traced
    if evidence.setup.extractor_maps:
        return None
    if activity and activity.schema is not None:
        return properties(activity.schema)
    mappings = traced[0].get(flow.received_as) if flow.received_as and traced else None
    return mappings[0].input if mappings else None


def selected(discovered: Discovered, extractor: Plugin) -> Catalog:
    """The catalog as Meltano would give it to the tap: after `schema`, `select` and `metadata`."""
    streams = {
        name: replace(each, inclusion=dict(each.inclusion)) for name, each in discovered.items()
    }
    for stream, overrides in _matching(streams, extractor.setting("_schema")):
        _override_schema(stream, overrides)
    for stream, metadata in _matching(streams, extractor.setting("_metadata")):
        if isinstance(keys := metadata.get("table-key-properties"), list):
            stream.keys = list(map(str, keys))
        if isinstance(key := metadata.get("replication-key"), str):
            stream.replication_keys = [key]
    marks = {name: _marks(each) for name, each in streams.items()}
    rules = SelectRules.of(extractor)
    rules.apply(marks)
    return {name: _selected(name, each, marks[name]) for name, each in streams.items()}


def _written(path: Path) -> float:
    return path.stat().st_mtime


def _from_file(path: Path) -> Discovered:
    inclusion: dict[str, dict[str, str]] = {}

    def select_all(streams: dict[str, Marks]) -> None:
        for name, marks in streams.items():
            forced = (
                (breadcrumb, each.pop("inclusion", None)) for breadcrumb, each in marks.items()
            )
            inclusion[name] = {breadcrumb: kind for breadcrumb, kind in forced if kind in _FORCED}
            for each in marks.values():
                each["selected"] = True

    catalog = streams_of(read_document(path), select_all)
    return {name: DiscoveredStream.of(catalog[name], inclusion[name]) for name in sorted(catalog)}


def _correct(found: Discovered, evidence: PipelineEvidence, routes: Routes) -> None:
    """Some taps send what the source has now, whatever a cached catalog says."""
    for flow in routes.flows:
        known, given = found.get(flow.stream), evidence.setup.catalog.get(flow.stream)
        if not (known and given) or flow.source.columns is None or evidence.run.sources:
            continue
        listed = properties(known.schema)
        sent = {*(c.name for c in flow.source.columns), *flow.added_by_tap}
        logged = logged_columns(evidence, flow) or {}
        if not logged and sent == properties(given.schema).keys():
            continue
        # What `select` has cut out of an object is still in the source.
        typed = {name: schema for name, schema in logged.items() if "properties" not in schema}
        kept = (name for name in listed if name in sent or name not in properties(given.schema))
        added = (column.name for column in flow.source.columns if column.name not in listed)
        columns = {
            name: typed.get(name, listed.get(name, logged.get(name, UNTYPED_COLUMN)))
            for name in (*kept, *added)
        }
        known.set_columns(columns)


def _matching(streams: Discovered, extra: Any) -> Iterator[tuple[DiscoveredStream, dict[str, Any]]]:
    for pattern, block in extra.items() if isinstance(extra, dict) else ():
        for name in fnmatch.filter(streams, pattern) if isinstance(block, dict) else ():
            yield streams[name], block


def _override_schema(known: DiscoveredStream, overrides: dict[str, Any]) -> None:
    """A column that only the config has gets no metadata from the tap, and so is always sent."""
    columns = dict(properties(known.schema))
    for pattern, schema in overrides.items():
        if pattern not in columns and not pattern.startswith(("*", "?", "[", "]")):
            columns[pattern], known.inclusion[f"properties.{pattern}"] = {}, "automatic"
        columns |= dict.fromkeys(fnmatch.filter(columns, pattern), outline(schema))
    known.set_columns(columns)


def _marks(known: DiscoveredStream) -> Marks:
    marks: Marks = {breadcrumb: {} for breadcrumb in ("", *_breadcrumbs(known.schema, ""))}
    return marks | {breadcrumb: {"inclusion": kind} for breadcrumb, kind in known.inclusion.items()}


def _breadcrumbs(schema: JsonSchema, prefix: str) -> Iterator[str]:
    for name, child in properties(schema).items():
        yield (breadcrumb := f"{prefix}properties.{name}")
        if "properties" in child:
            yield from _breadcrumbs(child, f"{breadcrumb}.")


def _selected(name: str, known: DiscoveredStream, marks: Marks) -> CatalogStream:
    whole = CatalogStream(name, **{k: v for k, v in asdict(known).items() if k != "inclusion"})
    if is_selected(marks[""], otherwise=False):
        return narrowed(whole, marks)
    return dataclasses.replace(whole, selected=False, deselected=True, schema={})
