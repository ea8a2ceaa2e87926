"""The tables or files that a loader writes a stream to, and their columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct, structs

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.core.text import dotted
from meltano_lineage.singer.flattening import SEPARATOR
from meltano_lineage.sources.pipelines.connectors import fallback
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.file_targets import locate_file
from meltano_lineage.sources.pipelines.connectors.layouts import Layout, LoadedColumn, Tables
from meltano_lineage.sources.pipelines.connectors.loads import Loads
from meltano_lineage.sources.pipelines.connectors.lost_values import (
    in_every_header,
    in_header,
    under_header,
    without_garbled,
)
from meltano_lineage.sources.pipelines.connectors.registry import LOADER_RULES, rule_for
from meltano_lineage.sources.pipelines.connectors.rules import FileLoader, LoaderView, TableLoader
from meltano_lineage.sources.pipelines.connectors.versions import check_dataset, shared_columns
from meltano_lineage.store.evidence.pipelines import Connector
from meltano_lineage.store.evidence.runs import LoggedLoad

Located = tuple[DatasetName, LoggedLoad | None]


class LoadedTable(Struct, frozen=True):
    dataset: DatasetName
    columns: list[LoadedColumn] | None
    """None where they are not known."""
    load: LoggedLoad | None = None
    """What the loader logged of this table: its rows are those of every stream loaded there."""
    is_view: bool = False


class StreamTarget(Struct, frozen=True):
    tables: list[LoadedTable]
    """The stream's own table or file, then its child tables or its view."""
    settings: dict[str, Any]
    gaps: tuple[Gap, ...]


def stream_target(
    loader: Connector,
    stream: str,
    schema: JsonSchema | None,
    loads: Loads | Sequence[LoggedLoad] = (),
    *,
    like: str | None = None,
    keys: Sequence[str] = (),
    is_sparse: bool = False,
    header: Sequence[str] | None = None,
) -> StreamTarget:
    """For a run of many streams, build `Loads` once. Child tables repeat the stream's `keys`.

    A record of a stream that `is_sparse` may lack any property but those keys. `header` is
    that of the file which the run wrote, if it was read.
    """
    rule = rule_for(LOADER_RULES, loader, like)
    settings = fallback.shown_settings(loader, rule)
    if rule is None:
        table = LoadedTable(fallback.unknown_dataset(loader, stream), None)
        return StreamTarget([table], settings, (fallback.no_rule(loader),))

    config = Config(loader, rule.allowed)
    index = loads if isinstance(loads, Loads) else Loads(loads)
    layout, gaps = _lay_out(rule, rule.layout, config, stream, schema, keys)
    try:
        if layout and rule.fixed_header and (fixed := rule.fixed_header(config, stream)):
            layout[()] = under_header(fixed, layout[()])
        elif layout and rule.heads_by_first_record and header:
            layout[()], absent = in_header(loader.name, stream, layout[()], set(header))
            gaps += absent
        elif layout and rule.heads_by_first_record and is_sparse:
            layout[()], unsure = in_every_header(loader.name, stream, layout[()], keys)
            gaps += unsure
    except UnresolvedError as error:
        layout, gaps = {}, [error.gap]
    tables = []
    for path in layout or [()]:
        name = SEPARATOR.join((stream, *path))
        try:
            if isinstance(rule, TableLoader):
                dataset, load = _table(rule, config, name, index, gaps)
            else:
                dataset, load = locate_file(rule, config, name, index)
            if load is None:
                check_dataset(rule.holds, config, name)
        except UnresolvedError as error:
            dataset, load = fallback.unlocated_dataset(loader, name), None
            gaps.append(error.gap)
        tables.append(LoadedTable(dataset, layout.get(path), load))
    if view := _view(rule, config, gaps):
        layout, view_gaps = _lay_out(rule, view.layout, config, stream, schema, keys)
        own = tables[0].dataset
        dataset = DatasetName(own.namespace, own.name + view.suffix)
        tables.append(LoadedTable(dataset, layout.get(()), is_view=True))
        gaps += view_gaps
    return StreamTarget(tables, settings, tuple(dict.fromkeys(gaps)))


def replaces_tables(loader: Connector, *, like: str | None = None) -> bool:
    """Whether the loader is known to make its tables or files anew in each run."""
    rule = rule_for(LOADER_RULES, loader, like)
    with suppress(UnresolvedError):
        return bool(rule and rule.replaces and rule.replaces(Config(loader, rule.allowed)))
    return False


def _view(rule: TableLoader | FileLoader, config: Config, gaps: list[Gap]) -> LoaderView | None:
    try:
        if isinstance(rule, TableLoader) and rule.view and rule.view.is_made(config):
            return rule.view
    except UnresolvedError as error:
        gaps.append(error.gap)
    return None


def _lay_out(
    rule: TableLoader | FileLoader,
    layout: Layout,
    config: Config,
    stream: str,
    schema: JsonSchema | None,
    keys: Sequence[str],
) -> tuple[Tables, list[Gap]]:
    plugin = config.connector.name
    if schema is None:
        return {}, []
    try:
        tables = layout.tables(config, schema, keys)
        tables, gaps = shared_columns(rule.holds, config, stream, schema, tables)
        if rule.garbles:
            tables[()], garbled = without_garbled(rule, config, stream, schema, tables[()])
            gaps += garbled
    except UnresolvedError as error:
        return {}, [error.gap]

    for path, columns in tables.items():
        uses = Counter(column.name for column in columns)
        unique = {column.name: column for column in columns}
        for name in (name for name, count in uses.items() if count > 1):
            unique[name] = structs.replace(unique[name], description=None, sources=())
            reason = f"{plugin} gives several properties of {stream} the column name {name}."
            gaps.append(Gap(reason, "Rename or deselect all but one of them."))
        tables[path] = list(unique.values())
    return tables, gaps


def _table(
    rule: TableLoader, config: Config, stream: str, loads: Loads, gaps: list[Gap]
) -> Located:
    table = rule.fold(rule.table(config, stream))
    load = _logged_table(rule, config, stream, table, loads)
    logged = load or LoggedLoad()
    database = logged.database or rule.server.database(config)
    schema = rule.fold(logged.schema or rule.schema(config, stream) or "")
    name = dotted(database, schema, table)
    try:
        return DatasetName(rule.server.namespace(config), name), load
    except UnresolvedError as error:
        if load is None:
            raise
        gaps.append(error.gap)  # The log names the table, but never its server.
        return fallback.unlocated_dataset(config.connector, name), load


def _logged_table(
    rule: TableLoader, config: Config, stream: str, table: str, loads: Loads
) -> LoggedLoad | None:
    name = rule.fold(rule.logged_prefix + table)
    found = [load for load in loads.tables(name) if rule.fold(load.table or "") == name]
    # Where streams go to different schemas, a table of this name may be another stream's.
    loader = config.connector
    mapped = loader.settings.get("schema_mapping") or "schema_mapping" in loader.unresolved
    if len(found) == 1 and not mapped:
        return found[0]
    with suppress(UnresolvedError):
        schema = rule.fold(rule.schema(config, stream) or "")
        found = [load for load in found if rule.fold(load.schema or "") == schema]
        return found[0] if len(found) == 1 else None
    return None
