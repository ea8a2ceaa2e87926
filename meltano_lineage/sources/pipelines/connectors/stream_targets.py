"""The tables or files that a loader writes a stream to, and their columns."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct, structs

from meltano_lineage.core import namespaces
from meltano_lineage.core.databases import dotted
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.flattening import SEPARATOR
from meltano_lineage.sources.pipelines.connectors import fallback
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn, Tables
from meltano_lineage.sources.pipelines.connectors.loads import TIME_STAMP, Loads
from meltano_lineage.sources.pipelines.connectors.registry import LOADER_RULES, rule_for
from meltano_lineage.sources.pipelines.connectors.rules import STREAM, TIME, FileLoader, TableLoader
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


class StreamTarget(Struct, frozen=True):
    tables: list[LoadedTable]
    """The stream's own table or file, then its child tables."""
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
) -> StreamTarget:
    """For a run of many streams, build `Loads` once. Child tables repeat the stream's `keys`."""
    rule = rule_for(LOADER_RULES, loader, like)
    settings = fallback.shown_settings(loader, rule)
    if rule is None:
        table = LoadedTable(fallback.unknown_dataset(loader, stream), None)
        return StreamTarget([table], settings, (fallback.no_rule(loader),))

    config = Config(loader, rule.allowed)
    index = loads if isinstance(loads, Loads) else Loads(loads)
    layout, gaps = _lay_out(rule, config, stream, schema, keys)
    tables = []
    for path in layout or [()]:
        name = SEPARATOR.join((stream, *path))
        try:
            if isinstance(rule, TableLoader):
                dataset, load = _table(rule, config, name, index)
            else:
                dataset, load = _file(rule, config, name, index)
            if load is None:
                check_dataset(rule.holds, config, name)
        except UnresolvedError as error:
            dataset, load = fallback.unlocated_dataset(loader, name), None
            gaps.append(error.gap)
        tables.append(LoadedTable(dataset, layout.get(path), load))
    return StreamTarget(tables, settings, tuple(dict.fromkeys(gaps)))


def replaces_tables(loader: Connector, *, like: str | None = None) -> bool:
    """Whether the loader is known to make its tables or files anew in each run."""
    rule = rule_for(LOADER_RULES, loader, like)
    with suppress(UnresolvedError):
        return bool(rule and rule.replaces and rule.replaces(Config(loader, rule.allowed)))
    return False


def _lay_out(
    rule: TableLoader | FileLoader,
    config: Config,
    stream: str,
    schema: JsonSchema | None,
    keys: Sequence[str],
) -> tuple[Tables, list[Gap]]:
    plugin = config.connector.name
    if schema is None:
        return {}, []
    if rule.layout is None:
        reason = f"The rule for {plugin} does not say how it names columns."
        return {}, [Gap(reason, "Its datasets are linked without columns; nothing needs changing.")]
    try:
        tables = rule.layout.tables(config, schema, keys)
        tables, gaps = shared_columns(rule.holds, config, stream, schema, tables)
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


def _table(rule: TableLoader, config: Config, stream: str, loads: Loads) -> Located:
    table = rule.fold(rule.table(config, stream))
    load = _logged_table(rule, config, stream, table, loads)
    logged = load or LoggedLoad()
    database = logged.database or rule.server.database(config)
    schema = rule.fold(logged.schema or rule.schema(config, stream) or "")
    return DatasetName(rule.server.namespace(config), dotted(database, schema, table)), load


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


def _file(rule: FileLoader, config: Config, stream: str, loads: Loads) -> Located:
    template = rule.template(config)
    name = _unstamped(template).replace(STREAM, stream)
    load, logged_directory = _logged_file(template, stream, loads)
    if rule.bucket:
        key = posixpath.join(rule.directory(config), name).strip("/")
        return DatasetName(namespaces.server("s3", config.required(rule.bucket)), key), load
    directory = logged_directory or rule.directory(config)
    return DatasetName(namespaces.FILE, config.absolute(posixpath.join(directory, name))), load


def _logged_file(template: str, stream: str, loads: Loads) -> tuple[LoggedLoad | None, str]:
    """The stream's logged files as one load, and their directory if they agree on it."""
    segment = next((part for part in template.split("/") if STREAM in part), None)
    if segment is None:
        return None, ""
    name = TIME_STAMP.join(re.escape(part.replace(STREAM, stream)) for part in template.split(TIME))
    found = [
        (load, match[1] or "")
        for load in loads.files(segment.replace(TIME, "").replace(STREAM, stream))
        if (match := re.fullmatch(f"(.*/)?{name}", load.path or ""))
    ]
    if len({directory for _, directory in found}) != 1:
        return None, ""
    counts = [load.rows for load, _ in found if load.rows is not None]
    load, directory = found[-1]
    return structs.replace(load, rows=sum(counts) if counts else None), directory


def _unstamped(template: str) -> str:
    """Take out each time stamp with its separator, and any folder or file named by time alone."""
    time = re.escape(TIME)
    segments = (re.sub(rf"[-_.]{time}|{time}[-_]?", "", part) for part in template.split("/"))
    kept = [
        segment
        for segment, original in zip(segments, template.split("/"), strict=True)
        if segment == original or not re.fullmatch(r"(\.\w+)*|\w+=", segment)
    ]
    return "/".join(kept)
