"""Loaders that write to a database other than BigQuery."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from meltano_lineage.core import namespaces
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import MAX_DEPTH
from meltano_lineage.sources.pipelines.connectors import history, layouts, rules
from meltano_lineage.sources.pipelines.connectors import identifiers as ids
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.denesting import DENESTED
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn, Respell
from meltano_lineage.sources.pipelines.connectors.rules import Server, TableLoader

_TO_LOAD_SCHEMA = {"default_target_schema": rules.LOAD_SCHEMA}
_SQLALCHEMY = "sqlalchemy_url host port database default_target_schema"


def _sdk_table(respell: Respell) -> Callable[[Config, str], str]:
    return lambda _config, stream: respell(ids.sdk_split(stream).table)


def _sdk_schema(config: Config, stream: str, respell: Respell = ids.sdk_conform) -> str:
    return config.text("default_target_schema") or respell(ids.sdk_split(stream).schema or "")


def _postgres_schema(config: Config, stream: str) -> str:
    if config.get("default_target_schema") is None:
        return "melty"
    return _sdk_schema(config, stream, str) or "public"


def _mssql_split(config: Config, stream: str) -> ids.StreamParts:
    """The prefix goes before the whole stream, so it lands on a schema if the stream has one."""
    return ids.sdk_split(config.text("table_prefix") + stream)


def _mssql_schema(config: Config, stream: str) -> str:
    derived = ids.mssql_conform(_mssql_split(config, stream).schema or "public")
    return config.text("default_target_schema") or ("dbo" if derived == "public" else derived)


def _duckdb_catalog(config: Config) -> str:
    path = re.sub("^(md|motherduck):", "", config.required("path", "filepath"))
    return config.text("database", "dbname") or PurePosixPath(path).stem or "my_db"


def _sqlite_namespace(config: Config) -> str:
    file = PurePosixPath(config.absolute(config.required("database")))
    return namespaces.safe(f"sqlite://{file.parent / file.stem}.db")


def _sqlite_columns(config: Config, schema: JsonSchema) -> list[LoadedColumn]:
    found = layouts.shortened(
        layouts.typed_leaves(schema, MAX_DEPTH), ids.POSTGRES_LIMIT, ids.sqlite_column
    )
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


_pipelinewise = partial(
    TableLoader,
    hub_defaults=_TO_LOAD_SCHEMA,
    schema=rules.pipelinewise_schema,
    table=lambda _config, stream: ids.pipelinewise_split(stream).table,
)
_duckdb = partial(
    _pipelinewise,
    observed=True,
    settings=f"path filepath database dbname {rules.PIPELINEWISE_SCHEMA}",
    hub_defaults={**_TO_LOAD_SCHEMA, "filepath": "${MELTANO_PROJECT_ROOT}/output/warehouse.duckdb"},
    server=Server(
        lambda config: namespaces.duckdb(config.required("path", "filepath")), _duckdb_catalog
    ),
    layout=layouts.pipelinewise(str.lower, sys.maxsize, leaves=layouts.typed_leaves_and_unions),
)
_mssql = partial(
    TableLoader,
    sdk=True,
    settings=f"{_SQLALCHEMY} table_prefix",
    server=rules.host_and_port("mssql", "database", url=True),
    schema=_mssql_schema,
    table=lambda config, stream: ids.mssql_conform(_mssql_split(config, stream).table),
    layout=layouts.sdk(lambda _config, name: ids.mssql_conform(name)),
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
        settings=f"host port dbname {rules.PIPELINEWISE_SCHEMA}",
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
        hub_defaults={"postgres_schema": rules.LOAD_SCHEMA},
        server=rules.host_and_port("postgres", "postgres_database", prefix="postgres_"),
        schema=lambda config, _stream: config.text("postgres_schema", default="public"),
        table=lambda _config, stream: ids.datamill_conform(stream),
        fold=ids.postgres_cut,
        layout=DENESTED,
    ),
    _duckdb(name="target-duckdb--meltanolabs", version="0.9.0"),
    _duckdb(
        name="target-duckdb--jwills",
        version="0.8.0",
        installs=("target-duckdb",),
        holds=history.DUCKDB,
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
        settings=f"account dbname|database {rules.PIPELINEWISE_SCHEMA}",
        server=rules.snowflake("dbname"),
        fold=str.upper,
        layout=layouts.pipelinewise(str.upper, 255, leaves=layouts.all_leaves),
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
        settings=f"host port dbname {rules.PIPELINEWISE_SCHEMA}",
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
    _mssql(name="target-mssql--meltanolabs", version="0.1.5"),
    _mssql(name="target-mssql--storebrand", version="0.2.1", installs=("target-mssql",)),
    TableLoader(
        name="target-mysql--thkwag",
        sdk=True,
        version="0.1.3",
        observed=True,
        installs=("thk-target-mysql",),
        settings=_SQLALCHEMY,
        server=rules.host_and_port("mysql", None, url=True),  # A MySQL schema is a database.
        schema=lambda config, stream: (
            _sdk_schema(config, stream, ids.mysql_conform)
            or rules.host_and_port("mysql", "database", url=True).database(config)
        ),
        table=_sdk_table(ids.mysql_conform),
        layout=layouts.sdk(
            lambda _config, name: ids.mysql_conform(name), metadata_columns=layouts.EARLY_SDC_TYPES
        ),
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
