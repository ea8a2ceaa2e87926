"""Loaders that write files. Where a stream is a folder of files, the folder is the dataset."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable

from meltano_lineage.core import namespaces
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.core.urls import Url, parse_url
from meltano_lineage.singer import flattening, schemas
from meltano_lineage.sources.pipelines.connectors import history, layouts
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.identifiers import glue_conform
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


def _bucket(scheme: str, setting: str) -> Callable[[Config], str]:
    return lambda config: namespaces.server(scheme, config.required(setting))


def _s3_csv(config: Config) -> str:
    template = _template(config.text("naming_convention", default=f"{STREAM}-{TIME}.csv"))
    folder, slash, name = template.rpartition("/")
    suffix = ".gz" if config.text("compression") == "gzip" else ""
    return folder + slash + config.text("s3_key_prefix") + name + suffix


def _s3_csv_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    metadata = layouts.EARLY_SDC_TYPES | {"_sdc_primary_key": "string"}
    # The header is the first record's keys, and CSV taps send `_sdc_extra` only for overlong rows.
    flat = layouts.flattened_by_value(schema, flattening.MAX_KEY_LENGTH)
    found = [each for each in flat if each.name != "_sdc_extra"]
    if config.flag("add_metadata_columns"):
        return layouts.loaded(found, metadata)
    return layouts.loaded([each for each in found if each.name not in metadata], {})


def _crowemi(config: Config) -> str:
    if config.flag("use_raw_stream_name"):
        return f"{STREAM}.parquet" if config.text("format.format_type") == "parquet" else STREAM
    return config.text("stream_name_path_override", default=STREAM)


def _s3_path(config: Config) -> Url:
    url = parse_url(config.required("s3_path"))
    if not (url and url.host):
        raise config.lacks("bucket in its `s3_path`")
    return url


def _loses_fields(schema: JsonSchema) -> bool:
    """target-s3-parquet fills only an object's first field, and only under a lowercase name."""
    fields = schemas.properties(schema)
    if len(fields) > 1 or any(name != name.lower() for name in fields):
        return True
    return any(map(_loses_fields, (*fields.values(), *schemas.parts(schema))))


def _gcs(config: Config) -> str:
    name = config.text("key_naming_convention", default=f"{STREAM}_{TIME}.jsonl")
    return _template(f"{config.text('key_prefix')}/{name}".replace("//", "/").lstrip("/"))


def _singer_jsonl_bucket(config: Config) -> str | None:
    return _bucket("s3", "s3.bucket")(config) if config.text("destination") == "s3" else None


def _singer_jsonl_directory(config: Config) -> str:
    if config.text("destination") == "s3":
        return config.text("s3.prefix").rstrip("/")
    return config.required("local.folder")


def _singer_jsonl_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    added = layouts.EARLY_SDC_TYPES if config.flag("add_record_metadata", default=True) else {}
    return layouts.loaded(layouts.top_level(schema), added)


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
        settings="destination_path fixed_headers delimiter quotechar",
        hub_defaults={"destination_path": "output"},
        fixed_header=lambda config, stream: config.get("fixed_headers", {}).get(
            stream.replace("/", "_")
        ),
        template=lambda _config: f"{STREAM}-{TIME}.csv",
        heads_by_first_record=True,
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
        name="target-singer-jsonl--kgpayne",
        version="0.1.0",
        observed=True,
        installs=("target-singer-jsonl",),
        settings="destination local.folder s3.bucket s3.prefix AWS_ENDPOINT_URL",
        endpoint="AWS_ENDPOINT_URL",
        bucket=_singer_jsonl_bucket,
        directory=_singer_jsonl_directory,
        template=lambda _config: STREAM,
        layout=layouts.one_table(_singer_jsonl_columns, "add_record_metadata"),
    ),
    FileLoader(
        name="target-s3-csv--transferwise",
        version="2.0.0",
        observed=True,
        settings="s3_bucket s3_key_prefix naming_convention compression aws_endpoint_url",
        endpoint="aws_endpoint_url",
        bucket=_bucket("s3", "s3_bucket"),
        directory=lambda _config: "",
        template=_s3_csv,
        heads_by_first_record=True,
        layout=layouts.one_table(_s3_csv_columns, "add_metadata_columns"),
    ),
    FileLoader(
        name="target-s3--crowemi",
        sdk=True,
        version="1.0.7",
        observed=True,
        settings="cloud_provider.aws.aws_bucket prefix stream_name_path_override "
        "use_raw_stream_name format.format_type cloud_provider.aws.aws_endpoint_override",
        endpoint="cloud_provider.aws.aws_endpoint_override",
        bucket=_bucket("s3", "cloud_provider.aws.aws_bucket"),
        # It writes Python's None into the key where there is no prefix.
        directory=lambda config: f"{config.get('prefix')}/",
        template=_crowemi,
        layout=layouts.adding(
            layouts.sdk(),
            lambda config: (
                {"_PROCESS_DATE": "date-time"} if config.flag("include_process_date") else {}
            ),
            "include_process_date",
        ),
    ),
    FileLoader(
        name="target-s3-parquet--gupy-io",
        sdk=True,
        version="1f5bac2",
        observed=True,
        settings="s3_path athena_database stringify_schema AWS_ENDPOINT_URL",
        endpoint="AWS_ENDPOINT_URL",
        garbles=lambda config, schema: (
            not config.flag("stringify_schema") and _loses_fields(schema)
        ),
        bucket=lambda config: namespaces.server("s3", _s3_path(config).host),
        directory=lambda config: f"{_s3_path(config).path}/{config.required('athena_database')}",
        template=lambda _config: STREAM,
        layout=layouts.adding(
            layouts.sdk(lambda _config, name: glue_conform(name)),
            lambda _config: {"_sdc_started_at": "number"},
        ),
    ),
    FileLoader(
        name="target-gcs--datateer",
        sdk=True,
        version="1.1.0",
        settings="bucket_name key_prefix key_naming_convention",
        hub_defaults={
            "key_prefix": "meltano/${MELTANO_EXTRACT__LOAD_SCHEMA}/",
            "key_naming_convention": "{stream}/export_date={date}/{timestamp}.jsonl",
        },
        bucket=_bucket("gs", "bucket_name"),
        directory=lambda _config: "",
        template=_gcs,
        layout=layouts.sdk(metadata_columns=layouts.EARLY_SDC_TYPES),
    ),
)
