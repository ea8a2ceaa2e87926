"""Loaders that write to BigQuery."""

from __future__ import annotations

import re
from dataclasses import replace

from meltano_lineage.core import namespaces
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import is_metadata, json_types, properties
from meltano_lineage.sources.pipelines.connectors import history, layouts, rules
from meltano_lineage.sources.pipelines.connectors import identifiers as ids
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.layouts import (
    EARLY_SDC_TYPES,
    LoadedColumn,
    Respell,
)
from meltano_lineage.sources.pipelines.connectors.rules import LoaderView, Server, TableLoader

_Z3Z1MA_TRANSFORMS: dict[str, Respell] = {
    "column_name_transforms.snake_case": lambda name: re.sub(
        "((?!^)(?<!_)[A-Z][a-z]+|(?<=[a-z0-9])[A-Z])", r"_\1", name
    ).lower(),
    "column_name_transforms.lower": str.lower,
    "column_name_transforms.add_underscore_when_invalid": ids.underscore_leading_digit,
    "column_name_transforms.replace_period_with_underscore": lambda name: name.replace(".", "_"),
}


def _bigquery(project: str) -> Server:
    return Server(lambda _config: namespaces.BIGQUERY, lambda config: config.required(project))


def _z3z1ma_column(config: Config, name: str) -> str:
    for setting, transform in _Z3Z1MA_TRANSFORMS.items():
        name = transform(name) if config.flag(setting) else name
    return name


def _z3z1ma_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    if config.flag("denormalized"):
        found = layouts.sdk_flattened(config, schema)
        return layouts.loaded(found, layouts.SDC_TYPES, lambda name: _z3z1ma_column(config, name))
    packed = tuple((name,) for name in properties(schema) if name not in EARLY_SDC_TYPES)
    beside = (each for each in layouts.top_level(schema) if each.name in EARLY_SDC_TYPES)
    return [LoadedColumn("data", "object", None, packed), *layouts.loaded(beside, EARLY_SDC_TYPES)]


def _z3z1ma_view_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    """The view unpacks `data`. It hides other `_sdc_` properties, and renames no array."""
    found = []
    for each in layouts.sdk_flattened(config, schema):
        if "array" in json_types((each.schema.get("anyOf") or [each.schema])[0]):
            name = each.name
        else:
            name = _z3z1ma_column(config, each.name)
        if each.name in EARLY_SDC_TYPES or not is_metadata(each.name):
            found.append(each._replace(name=name))
    return layouts.loaded(found, EARLY_SDC_TYPES)


def _adswerve_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    added = {"_time_extracted": "date-time", "_time_loaded": "date-time"}
    return layouts.loaded(
        layouts.top_level(schema),
        added if config.flag("add_metadata_columns") else {},
        lambda name: ids.underscore_leading_digit(re.sub("[-.]", "_", name)),
    )


_PIPELINEWISE_BIGQUERY = TableLoader(
    name="target-bigquery--transferwise",
    version="1.5.0",
    settings=f"project_id {rules.PIPELINEWISE_SCHEMA}",
    server=_bigquery("project_id"),
    schema=rules.pipelinewise_schema,
    table=lambda _config, stream: ids.bigquery_conform(ids.pipelinewise_split(stream).table),
    layout=layouts.pipelinewise(str, 255, "table_version", respell_part=ids.bigquery_conform),
)

BIGQUERY_LOADERS = (
    TableLoader(
        name="target-bigquery--z3z1ma",
        sdk=True,
        version="090dad0",
        holds=history.BIGQUERY,
        last_release="0.7.2",
        installs=("z3-target-bigquery",),
        settings="project dataset overwrite upsert generate_view",
        replaces=lambda config: config.flag("overwrite") and not config.flag("upsert"),
        server=_bigquery("project"),
        schema=lambda config, _stream: config.required("dataset"),
        table=lambda _config, stream: re.sub("[^a-z0-9_]", "_", stream.lower()),
        layout=layouts.one_table(
            _z3z1ma_columns, " ".join(["denormalized", layouts.SDK_FLATTENING, *_Z3Z1MA_TRANSFORMS])
        ),
        view=LoaderView(
            "_view",
            lambda config: config.flag("generate_view") and not config.flag("denormalized"),
            layouts.one_table(_z3z1ma_view_columns),
        ),
    ),
    TableLoader(
        name="target-bigquery--adswerve",
        version="0.10.2",
        settings="project_id dataset_id table_prefix table_suffix",
        hub_defaults={"dataset_id": rules.LOAD_SCHEMA},
        server=_bigquery("project_id"),
        schema=lambda config, _stream: config.required("dataset_id"),
        table=lambda config, stream: (
            config.text("table_prefix") + stream + config.text("table_suffix")
        ),
        layout=layouts.one_table(_adswerve_columns, "add_metadata_columns"),
    ),
    _PIPELINEWISE_BIGQUERY,
    replace(
        _PIPELINEWISE_BIGQUERY,
        name="target-bigquery--jmriego",
        installs=("jmriego/pipelinewise-target-bigquery",),
    ),
)
