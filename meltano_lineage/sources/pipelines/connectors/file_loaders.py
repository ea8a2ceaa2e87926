"""Loaders that write files. Where a stream is a folder of files, the folder is the dataset."""

from __future__ import annotations

import re
import sys

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer import flattening
from meltano_lineage.sources.pipelines.connectors import history, layouts
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.rules import STREAM, TIME, FileLoader


def _template(scheme: str) -> str:
    return re.sub(r"\{(timestamp|datestamp|date)\}", TIME, scheme.replace("{stream_name}", STREAM))


def _jsonl(config: Config) -> str:
    stamp = f"-{TIME}" if config.flag("do_timestamp_file", default=True) else ""
    name = config.text("custom_name", default=STREAM)
    return f"{name}{stamp}.jsonl"


def _csv(config: Config) -> str:
    return _template(config.text("file_naming_scheme", default=f"{STREAM}.csv"))


def _parquet(config: Config) -> str:
    return STREAM if config.flag("streams_in_separate_folder") else f"{STREAM}-{TIME}.parquet"


def _s3_csv(config: Config) -> str:
    template = _template(config.text("naming_convention", default=f"{STREAM}-{TIME}.csv"))
    folder, slash, name = template.rpartition("/")
    return folder + slash + config.text("s3_key_prefix") + name


def _s3_csv_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    metadata = layouts.sdc(
        "batched_at", "deleted_at", "extracted_at", "received_at", "sequence", "table_version"
    ) | {"_sdc_primary_key": "string"}
    found = layouts.flattened_by_value(schema, flattening.MAX_KEY_LENGTH)
    if config.flag("add_metadata_columns"):
        return layouts.loaded(found, metadata)
    return layouts.loaded([each for each in found if each.name not in metadata], {})


FILE_LOADERS = (
    FileLoader(
        name="target-jsonl--andyh1203",
        version="0.1.4",
        observed=True,
        installs=("target-jsonl", "andyhuynh3/target-jsonl"),
        settings="destination_path custom_name do_timestamp_file",
        hub_defaults={"destination_path": "output", "do_timestamp_file": False},
        template=_jsonl,
        layout=layouts.UNCHANGED,
    ),
    FileLoader(
        name="target-csv--meltanolabs",
        holds=history.CSV,
        sdk=True,
        version="0.5.0",
        observed=True,
        settings="output_path destination_path output_path_prefix file_naming_scheme",
        directory=lambda config: config.text(
            "output_path", "destination_path", "output_path_prefix"
        ),
        template=_csv,
        replaces=lambda config: TIME not in _csv(config),
        layout=layouts.sdk(),
    ),
    FileLoader(
        name="target-csv--hotgluexyz",
        version="0.3.11",
        observed=True,
        settings="destination_path",
        hub_defaults={"destination_path": "output"},
        template=lambda _config: f"{STREAM}-{TIME}.csv",
        layout=layouts.UNCHANGED,
    ),
    FileLoader(
        name="target-parquet--automattic",
        sdk=True,
        version="1.1.2",
        observed=True,
        settings="destination_path",
        directory=lambda config: config.text("destination_path", default="output"),
        template=lambda _config: STREAM,
        layout=layouts.sdk(
            flatten=lambda config, schema: flattening.flatten(
                schema, config.number("max_flatten_level", 100)
            ),
            settings="max_flatten_level",
        ),
    ),
    FileLoader(
        name="target-parquet--estrategiahq",
        version="0.2.2",
        observed=True,
        settings="destination_path streams_in_separate_folder",
        template=_parquet,
        layout=layouts.one_table(
            lambda _config, schema: layouts.loaded(
                layouts.flattened_by_value(schema, sys.maxsize), {}
            )
        ),
    ),
    FileLoader(
        name="target-s3-csv--transferwise",
        version="2.0.0",
        settings="s3_bucket s3_key_prefix naming_convention",
        bucket="s3_bucket",
        directory=lambda _config: "",
        template=_s3_csv,
        layout=layouts.one_table(_s3_csv_columns, "add_metadata_columns"),
    ),
    FileLoader(
        name="target-s3--crowemi",
        sdk=True,
        version="1.0.7",
        settings="cloud_provider.aws.aws_bucket prefix stream_name_path_override",
        bucket="cloud_provider.aws.aws_bucket",
        directory=lambda config: config.text("prefix"),
        template=lambda config: config.text("stream_name_path_override", default=STREAM),
        layout=None,
    ),
)
