"""How loaders' names have changed between versions, from their own source."""

from __future__ import annotations

import re

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import json_types, properties
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.versions import Versions


def _is_default_metadata(config: Config, column: LoadedColumn, _schema: JsonSchema) -> bool:
    return not column.sources and config.get("add_record_metadata") is None


def _is_not_uppercased(_config: Config, column: LoadedColumn, _schema: JsonSchema) -> bool:
    return any(column.name != "__".join(path).upper() for path in column.sources)


def _is_not_snake_case(_config: Config, column: LoadedColumn, _schema: JsonSchema) -> bool:
    return not all(_is_snake_case(part) for path in column.sources for part in path)


def _is_snake_case(name: str) -> bool:
    return bool(re.fullmatch("[a-z][a-z0-9_]*", name))


def _is_untyped(_config: Config, column: LoadedColumn, schema: JsonSchema) -> bool:
    """Whether its property, or an object around that, is `{}` or a union."""
    for part in column.sources[0] if column.sources else ():
        schema = properties(schema).get(part, {})
        is_mixed = "properties" in schema and {"string", "array"} & {*json_types(schema)}
        if "type" not in schema or is_mixed:
            return True
    return False


POSTGRES = (
    Versions("0.0.5", column=_is_default_metadata),
    # Earlier ones had no default schema.
    Versions("0.0.6", dataset=lambda config, _: config.get("default_target_schema") is None),
)
SNOWFLAKE = (
    # Earlier ones let the SDK respell names.
    Versions(
        "0.2",
        dataset=lambda _config, stream: not all(map(_is_snake_case, stream.split("-"))),
        column=_is_not_snake_case,
    ),
    # Earlier ones ignore the settings that change names.
    Versions(
        "0.19",
        dataset=lambda config, stream: "-" in stream and config.flag("use_raw_stream_names"),
        column=_is_not_uppercased,
    ),
)
PIPELINEWISE_SNOWFLAKE = (Versions("2.5.2", column=_is_untyped),)
DUCKDB = (Versions("0.4.4", column=_is_untyped),)
BIGQUERY = (
    # Releases replace only `-` and `.`, and the first ones not even those. Git is ahead of 0.7.2.
    Versions("0.6.2", dataset=lambda _config, stream: bool(re.search("[-.]", stream))),
    Versions(
        "0.7.2+git",
        dataset=lambda _config, stream: bool(re.search(r"[^\w.-]", stream, re.ASCII)),
        column=lambda _config, column, _schema: column.name == "_sdc_sync_started_at",
    ),
)
# Earlier ones know only `output_path_prefix`, which they put before the name without a slash.
CSV = (
    Versions(
        "0.1",
        dataset=lambda config, _stream: bool(
            config.text("output_path", "destination_path")
            or config.text("output_path_prefix").rpartition("/")[2]
        ),
    ),
)
