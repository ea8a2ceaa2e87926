"""Loaders that write to a database."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from meltano_lineage.core import namespaces
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import MAX_DEPTH, properties
from meltano_lineage.sources.pipelines.connectors import history, layouts, rules
from meltano_lineage.sources.pipelines.connectors import identifiers as ids
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.denesting import DENESTED
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn, Respell
from meltano_lineage.sources.pipelines.connectors.rules import Server, TableLoader

_LOAD_SCHEMA = "$MELTANO_EXTRACT__LOAD_SCHEMA"
_TO_LOAD_SCHEMA = {"default_target_schema": _LOAD_SCHEMA}
_PIPELINEWISE = "default_target_schema|schema schema_mapping"
_SQLALCHEMY = "sqlalchemy_url host port database default_target_schema"


def _pipelinewise_schema(config: Config, stream: str) -> str:
    mapping, schema = config.get("schema_mapping", {}), ids.pipelinewise_split(stream).schema
    if schema not in mapping:
        return config.required("default_target_schema")
    if not mapping[schema]:
        raise config.lacks("usable `target_schema` in `schema_mapping`")
    return str(mapping[schema])


def _sdk_table(respell: Respell) -> Callable[[Config, str], str]:
    return lambda _config, stream: respell(ids.sdk_split(stream).table)


def _sdk_schema(config: Config, stream: str, respell: Respell = ids.sdk_conform) -> str:
    return config.text("default_target_schema") or respell(ids.sdk_split(stream).schema or "")


def _postgres_schema(config: Config, stream: str) -> str:
    if config.get("default_target_schema") is None:
        return "melty"
    return _sdk_schema(config, stream, str) or "public"


def _mssql_schema(config: Config, stream: str) -> str:
    derived = ids.mssql_conform(ids.sdk_split(stream).schema or "public")
    return config.text("default_target_schema") or ("dbo" if derived == "public" else derived)


def _duckdb_catalog(config: Config) -> str:
    path = re.sub("^(md|motherduck):", "", config.required("path", "filepath"))
    return config.text("database", "dbname") or PurePosixPath(path).stem or "my_db"


def _sqlite_namespace(config: Config) -> str:
    file = PurePosixPath(config.absolute(config.required("database")))
    return namespaces.safe(f"sqlite://{file.parent / file.stem}.db")


def _sqlite_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    found = layouts.shortened(schema, MAX_DEPTH, ids.POSTGRES_LIMIT, ids.sqlite_column)
    return layouts.loaded(
        found, {config.text("timestamp_column", default="__loaded_at"): "date-time"}
    )


def _snowflake_table(config: Config, stream: str) -> str:
    raw = config.flag("use_raw_stream_names")
    return ids.sdk_conform(stream if raw else ids.sdk_split(stream).table)


def _snowflake_column(config: Config, name: str) -> str:
    if config.flag("normalise_casing"):
        name = _decamelize(re.sub("[A-Z]{2,}", lambda run: run[0].lower(), name))
    keeps_case = not config.flag("quoted_identifiers_ignore_case", default=True)
    needs_quotes = not re.fullmatch("[a-z_][a-z0-9_$]*", name)
    return name if keeps_case and needs_quotes else name.upper()


def _decamelize(name: str) -> str:
    """As pyhumps does: white space goes, and capitals and hyphens start words."""
    name = re.sub(r"\s+", "", name)
    if not (name.isupper() or name.isnumeric()):
        name = re.sub(r"(?<=[^\-_])(?=[A-Z])", "_", name).lower()
    return name.replace("-", "_")


def _bigquery(project: str) -> Server:
    return Server(lambda _config: namespaces.BIGQUERY, lambda config: config.required(project))


def _z3z1ma_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    if config.flag("denormalized"):
        found = layouts.sdk_flattened(config, schema)
        found = [each for each in found if each.name not in layouts.SDC_TYPES]
        return layouts.loaded(found, {}, lambda name: _z3z1ma_column(config, name))
    data = LoadedColumn("data", "object", None, tuple((name,) for name in properties(schema)))
    added = layouts.sdc(
        "extracted_at", "received_at", "batched_at", "deleted_at", "sequence", "table_version"
    )
    return [data, *layouts.loaded([], added)]


_Z3Z1MA_TRANSFORMS: dict[str, Respell] = {
    "column_name_transforms.snake_case": lambda name: re.sub(
        "((?!^)(?<!_)[A-Z][a-z]+|(?<=[a-z0-9])[A-Z])", r"_\1", name
    ).lower(),
    "column_name_transforms.lower": str.lower,
    "column_name_transforms.add_underscore_when_invalid": ids.underscore_leading_digit,
    "column_name_transforms.replace_period_with_underscore": lambda name: name.replace(".", "_"),
}


def _z3z1ma_column(config: Config, name: str) -> str:
    for setting, transform in _Z3Z1MA_TRANSFORMS.items():
        name = transform(name) if config.flag(setting) else name
    return name


def _adswerve_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    added = {"_time_extracted": "date-time", "_time_loaded": "date-time"}
    return layouts.loaded(
        layouts.top_level(schema),
        added if config.flag("add_metadata_columns") else {},
        lambda name: ids.underscore_leading_digit(re.sub("[-.]", "_", name)),
    )


_pipelinewise = partial(
    TableLoader,
    hub_defaults=_TO_LOAD_SCHEMA,
    schema=_pipelinewise_schema,
    table=lambda _config, stream: ids.pipelinewise_split(stream).table,
)
_PIPELINEWISE_BIGQUERY = TableLoader(
    name="target-bigquery--transferwise",
    version="1.5.0",
    settings=f"project_id {_PIPELINEWISE}",
    server=_bigquery("project_id"),
    schema=_pipelinewise_schema,
    table=lambda _config, stream: ids.bigquery_conform(ids.pipelinewise_split(stream).table),
    layout=layouts.pipelinewise(str, 255, "table_version", respell_part=ids.bigquery_conform),
)

TABLE_LOADERS = (
    TableLoader(
        name="target-postgres--meltanolabs",
        holds=history.POSTGRES,
        sdk=True,
        version="0.8.1",
        observed=True,
        settings=_SQLALCHEMY,
        hub_defaults=_TO_LOAD_SCHEMA,
        server=rules.host_and_port("postgres", "database", url=True),
        schema=_postgres_schema,
        table=_sdk_table(str),
        layout=layouts.sdk(metadata=True),
    ),
    _pipelinewise(
        name="target-postgres--transferwise",
        version="2.1.2",
        observed=True,
        settings=f"host port dbname {_PIPELINEWISE}",
        server=rules.host_and_port("postgres", "dbname"),
        fold=ids.postgres_fold,
        layout=layouts.pipelinewise(ids.postgres_fold, ids.POSTGRES_LIMIT),
    ),
    TableLoader(
        name="target-postgres--datamill-co",
        version="0.2.4",
        observed=True,
        installs=("singer-target-postgres",),
        settings="postgres_host postgres_port postgres_database postgres_schema|schema",
        hub_defaults={"postgres_schema": _LOAD_SCHEMA},
        server=rules.host_and_port("postgres", "postgres_database", prefix="postgres_"),
        schema=lambda config, _stream: config.text("postgres_schema", default="public"),
        table=lambda _config, stream: ids.datamill_conform(stream),
        fold=ids.postgres_cut,
        layout=DENESTED,
    ),
    _pipelinewise(
        name="target-duckdb--jwills",
        version="0.8.0",
        observed=True,
        installs=("target-duckdb",),
        settings=f"path filepath database dbname {_PIPELINEWISE}",
        hub_defaults={
            **_TO_LOAD_SCHEMA,
            "filepath": "${MELTANO_PROJECT_ROOT}/output/warehouse.duckdb",
        },
        server=Server(
            lambda config: namespaces.duckdb(config.required("path", "filepath")), _duckdb_catalog
        ),
        layout=layouts.pipelinewise(str.lower, sys.maxsize),
    ),
    TableLoader(
        name="target-sqlite--meltanolabs",
        version="0.7.0",
        observed=True,
        settings="database",
        hub_defaults={"database": "warehouse"},
        server=Server(_sqlite_namespace, lambda _config: None),
        schema=lambda _config, _stream: None,
        table=lambda _config, stream: ids.sqlite_table(stream),
        layout=layouts.one_table(_sqlite_columns, "timestamp_column"),
    ),
    _pipelinewise(
        name="target-snowflake--transferwise",
        holds=history.PIPELINEWISE_SNOWFLAKE,
        last_release="2.3.0",
        version="2.5.2",
        settings=f"account dbname|database {_PIPELINEWISE}",
        server=rules.snowflake("dbname"),
        fold=str.upper,
        layout=layouts.pipelinewise(str.upper, 255),
    ),
    TableLoader(
        name="target-snowflake--meltanolabs",
        holds=history.SNOWFLAKE,
        sdk=True,
        version="0.20.4",
        settings="account database default_target_schema schema use_raw_stream_names load_method",
        replaces=lambda config: config.text("load_method") == "overwrite",
        server=rules.snowflake("database"),
        schema=lambda config, stream: _sdk_schema(config, stream) or config.required("schema"),
        table=_snowflake_table,
        fold=str.upper,
        layout=layouts.sdk(
            _snowflake_column,
            metadata=True,
            settings="normalise_casing quoted_identifiers_ignore_case",
        ),
    ),
    _pipelinewise(
        name="target-redshift--transferwise",
        version="1.6.0",
        settings=f"host port dbname {_PIPELINEWISE}",
        server=rules.host_and_port("redshift", "dbname"),
        fold=str.lower,  # By default Redshift lowercases even quoted names.
        logged_prefix="stg_",
        layout=layouts.pipelinewise(str.lower, 127),
    ),
    TableLoader(
        name="target-redshift--ticketswap",
        sdk=True,
        version="0.3.2",
        settings="host port dbname default_target_schema",
        hub_defaults=_TO_LOAD_SCHEMA,
        server=rules.host_and_port("redshift", "dbname"),
        schema=lambda config, stream: (
            _sdk_schema(config, stream) or config.required("default_target_schema")
        ),
        table=_sdk_table(ids.sdk_conform),
        fold=str.lower,
        layout=layouts.sdk(lambda _config, name: ids.sdk_conform(name)),
    ),
    TableLoader(
        name="target-bigquery--z3z1ma",
        holds=history.BIGQUERY,
        last_release="0.7.2",
        sdk=True,
        version="0.7.2",
        installs=("z3-target-bigquery",),
        settings="project dataset overwrite upsert",
        replaces=lambda config: config.flag("overwrite") and not config.flag("upsert"),
        server=_bigquery("project"),
        schema=lambda config, _stream: config.required("dataset"),
        table=lambda _config, stream: re.sub("[-. ]", "_", stream.lower()),
        layout=layouts.one_table(
            _z3z1ma_columns, " ".join(["denormalized", layouts.SDK_FLATTENING, *_Z3Z1MA_TRANSFORMS])
        ),
    ),
    TableLoader(
        name="target-bigquery--adswerve",
        version="0.10.2",
        settings="project_id dataset_id table_prefix table_suffix",
        hub_defaults={"dataset_id": _LOAD_SCHEMA},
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
    TableLoader(
        name="target-mssql--storebrand",
        sdk=True,
        version="0.2.1",
        installs=("target-mssql",),
        settings=_SQLALCHEMY,
        server=rules.host_and_port("mssql", "database", url=True),
        schema=_mssql_schema,
        table=_sdk_table(ids.mssql_conform),
        layout=layouts.sdk(lambda _config, name: ids.mssql_conform(name)),
    ),
    TableLoader(
        name="target-mysql--thkwag",
        sdk=True,
        version="0.1.3",
        installs=("thk-target-mysql",),
        settings=_SQLALCHEMY,
        server=rules.host_and_port("mysql", None, url=True),  # A MySQL schema is a database.
        schema=lambda config, stream: (
            _sdk_schema(config, stream, ids.mysql_conform)
            or rules.host_and_port("mysql", "database", url=True).database(config)
        ),
        table=_sdk_table(ids.mysql_conform),
        layout=layouts.sdk(lambda _config, name: ids.mysql_conform(name)),
    ),
    TableLoader(
        name="target-clickhouse--shaped-ai",
        sdk=True,
        version="0.2.5",
        installs=("shaped-target-clickhouse",),
        settings="sqlalchemy_url host port database table_name",
        server=rules.host_and_port("clickhouse", "database", url=True),
        schema=lambda _config, _stream: None,
        table=lambda config, stream: (
            config.text("table_name") or ids.sdk_conform(ids.sdk_split(stream).table)
        ),
        layout=layouts.sdk(lambda _config, name: ids.sdk_conform(name)),
    ),
)
