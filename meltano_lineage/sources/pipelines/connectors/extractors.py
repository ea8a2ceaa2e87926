"""Extractors that read a database or a queue. An API's tap needs no rule."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import dotted
from meltano_lineage.sources.pipelines.connectors import rules
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.rules import Entry, Extractor, Locate, Server
from meltano_lineage.sources.pipelines.connectors.versions import Versions

_SQLALCHEMY = "sqlalchemy_url host port database"
_REDSHIFT = rules.host_and_port("redshift", "dbname")


def _tables(
    server: Server, id_parts: str = "schema-table", fold: Callable[[str], str] = str
) -> Locate:
    """A SQL tap whose stream ids read as `id_parts`. The catalog outranks the id."""

    def dataset(config: Config, stream: str, entry: Entry) -> DatasetName:
        parts = _id_parts(config, stream, entry, id_parts.split("-"))
        database = parts.get("database") or server.database(config)
        name = dotted(database, fold(parts.get("schema", "")), fold(parts["table"]))
        return DatasetName(server.namespace(config), name)

    return dataset


def _id_parts(config: Config, stream: str, entry: Entry, labels: list[str]) -> dict[str, str]:
    parts = stream.split("-")
    if entry and entry.table_name and stream.endswith(f"-{entry.table_name}"):
        qualifier = stream.removesuffix(f"-{entry.table_name}")
        parts = [*qualifier.split("-", len(labels) - 2), entry.table_name]
    found = dict(zip(labels, parts, strict=True)) if len(parts) == len(labels) else {}
    if entry:
        listed = {
            "database": entry.database_name,
            "schema": entry.schema_name,
            "table": entry.table_name,
        }
        found |= {label: name for label in labels if (name := listed[label])}
    if len(found) < len(labels):
        raise _not_in_catalog(config, stream)
    return found


def _not_in_catalog(config: Config, stream: str) -> UnresolvedError:
    plugin = config.connector.name
    return UnresolvedError(
        f"No catalog of {plugin} says which table the stream {stream} is.",
        "Run lineage straight after the pipeline, while Meltano still has its catalog.",
    )


def _snowflake_fold(name: str) -> str:
    """SQLAlchemy reports Snowflake's ordinary, uppercase names in lowercase."""
    return name.upper() if re.fullmatch("[a-z_][a-z0-9_$]*", name) else name


def _collection(config: Config, stream: str, entry: Entry) -> str:
    if config.flag("include_schemas_in_destination_stream_name"):
        return stream
    return (entry and entry.stream) or stream.removeprefix(f"{config.text('database')}-")


def _mongodb_namespace(config: Config) -> str:
    if config.flag("srv"):
        return namespaces.safe(f"mongodb://{config.required('host')}")
    return _first_server("mongodb", config.required("host"), config.text("port"))


def _z3z1ma_collection(config: Config, stream: str, entry: Entry) -> DatasetName:
    if not (entry and entry.database_name and entry.table_name):
        raise _not_in_catalog(config, stream)
    config.refuse("mongo_file_location", instead="mongo")
    namespace = _first_server("mongodb", config.required("mongo.host"), config.text("mongo.port"))
    return DatasetName(namespace, dotted(entry.database_name, entry.table_name))


def _first_server(scheme: str, servers: str, port: str = "") -> str:
    first = servers.split(",")[0]
    host, colon, own_port = first.rpartition(":")
    return namespaces.server(scheme, *((host, own_port) if colon else (first, port)))


def _bigquery_table(config: Config, stream: str, _entry: Entry) -> DatasetName:
    table = str(config.item("streams", "name", stream).get("table") or "").replace("`", "")
    if not re.fullmatch(r"[\w-]+[.:]\w+\.[\w*-]+", table):
        raise config.lacks("`project.dataset.table` in `streams` for each stream")
    return DatasetName(namespaces.BIGQUERY, table.replace(":", "."))


def _redshift_table(config: Config, stream: str, _entry: Entry) -> DatasetName:
    """The stream's id is the table's full name. The catalog's `schema-name` is the table's."""
    return DatasetName(_REDSHIFT.namespace(config), stream)


def _duckdb_table(config: Config, stream: str, entry: Entry) -> DatasetName:
    path, parts = config.required("path"), _id_parts(config, stream, entry, ["schema", "table"])
    name = dotted(PurePosixPath(path).stem, parts["schema"], parts["table"])
    return DatasetName(namespaces.duckdb(path), name)


def _dynamodb_table(config: Config, stream: str, _entry: Entry) -> DatasetName:
    """Where the account is secret or local, the plugin's name keeps it apart from others."""
    connector = config.connector
    account = not config.flag("use_local_dynamo") and connector.settings.get("account_id")
    owner = str(account).replace("-", "") if account else config.stand_in
    namespace = f"dynamodb://{config.required('region_name')}/{owner}"
    return DatasetName(namespaces.safe(namespace), stream)


def _db2_stream(config: Config, stream: str, _entry: Entry) -> str:
    underscored = config.flag("include_schemas_in_destination_stream_name")
    return stream.replace("-", "_") if underscored else stream


DATABASE_EXTRACTORS = (
    Extractor(
        name="tap-postgres--meltanolabs",
        sdk=True,
        version="0.10.0",
        observed=True,
        settings=_SQLALCHEMY,
        dataset=_tables(rules.host_and_port("postgres", "database", url=True)),
    ),
    Extractor(
        name="tap-postgres--transferwise",
        version="2.1.0",
        observed=True,
        settings="host port dbname",
        dataset=_tables(rules.host_and_port("postgres", "dbname")),
        holds=(Versions("1.1.8", dataset=lambda _config, _stream: True),),
        emits_unselected=True,
        rediscovers=True,
        counts_all=False,
    ),
    Extractor(
        name="tap-mysql--transferwise",
        version="1.6.0",
        settings="host port",
        dataset=_tables(rules.host_and_port("mysql", None), "database-table"),
        observed=True,
        counts_all=False,
    ),
    Extractor(
        name="tap-mysql--meltanolabs",
        sdk=True,
        version="0c5a02f",
        observed=True,
        settings=_SQLALCHEMY,
        dataset=_tables(rules.host_and_port("mysql", None, url=True)),
    ),
    Extractor(
        name="tap-mssql--wintersrd",
        version="2.6.5",
        installs=("tap-mssql", "wintersrd/pipelinewise-tap-mssql"),
        settings="host port database",
        dataset=_tables(rules.host_and_port("mssql", "database")),
        rediscovers=True,
    ),
    Extractor(
        name="tap-mssql--buzzcutnorman",
        sdk=True,
        version="0.1.1",
        settings="host port database",
        dataset=_tables(rules.host_and_port("mssql", "database")),
    ),
    Extractor(
        name="tap-oracle--transferwise",
        version="1.0.1",
        settings="host port sid",
        dataset=_tables(rules.host_and_port("oracle", "sid")),
        counts_all=False,
    ),
    Extractor(
        name="tap-oracle--s7clarke10",
        version="2.0.1",
        installs=("s7clarke10/pipelinewise-tap-oracle",),
        settings="host port service_name sid",
        dataset=_tables(
            Server(
                rules.host_and_port("oracle", None).namespace,
                lambda config: config.required("service_name", "sid"),
            )
        ),
        counts_all=False,
    ),
    Extractor(
        name="tap-db2--mjsqu",
        version="7483c4e",
        settings="hostname port database include_schemas_in_destination_stream_name",
        dataset=_tables(
            Server(
                lambda config: namespaces.server(
                    "db2", config.required("hostname"), config.text("port")
                ),
                lambda config: config.required("database"),
            )
        ),
        message_stream=_db2_stream,
        rediscovers=True,
    ),
    Extractor(
        name="tap-redshift--monad-inc",
        version="1.0.0b9",
        observed=True,
        settings="host port dbname",
        dataset=_redshift_table,
        message_stream=lambda _config, stream, entry: (
            (entry and entry.stream) or stream.split(".", 2)[-1]
        ),
    ),
    Extractor(
        name="tap-athena--meltanolabs",
        sdk=True,
        version="1.1.0",
        settings="aws_region",
        dataset=_tables(
            Server(
                lambda config: namespaces.server(
                    "awsathena", f"athena.{config.required('aws_region')}.amazonaws.com"
                ),
                lambda _config: "awsdatacatalog",
            )
        ),
    ),
    Extractor(
        name="tap-duckdb--meltanolabs",
        sdk=True,
        version="0.0.1",
        observed=True,
        settings="path",
        dataset=_duckdb_table,
    ),
    Extractor(
        name="tap-dynamodb--singer-io",
        is_sparse=True,
        version="1.4.0",
        observed=True,
        installs=("tap-dynamodb",),
        settings="account_id region_name use_local_dynamo",
        dataset=_dynamodb_table,
    ),
    Extractor(
        name="tap-snowflake--transferwise",
        version="3.0.0",
        settings="account dbname",
        dataset=_tables(rules.snowflake("dbname"), "database-schema-table"),
    ),
    Extractor(
        name="tap-snowflake--meltanolabs",
        sdk=True,
        version="0.5.6",
        settings="account database",
        dataset=_tables(rules.snowflake("database"), fold=_snowflake_fold),
    ),
    Extractor(
        name="tap-mongodb--transferwise",
        is_sparse=True,
        version="1.5.0",
        settings="host port srv database include_schemas_in_destination_stream_name",
        dataset=_tables(Server(_mongodb_namespace, lambda _config: None), "database-table"),
        message_stream=_collection,
        adds=("_sdc_deleted_at",),
        observed=True,
        counts_all=False,
    ),
    Extractor(
        name="tap-mongodb--z3z1ma",
        is_sparse=True,
        sdk=True,
        version="0.4.6",
        observed=True,
        installs=("z3-tap-mongodb",),
        settings="mongo.host mongo.port mongo_file_location",
        dataset=_z3z1ma_collection,
    ),
    Extractor(
        name="tap-bigquery--anelendata",
        is_sparse=True,
        version="0.3.10",
        installs=("tap-bigquery",),
        settings="streams",
        dataset=_bigquery_table,
    ),
    Extractor(
        name="tap-kafka--transferwise",
        is_sparse=True,
        version="8.2.1",
        settings="bootstrap_servers",
        dataset=lambda config, stream, _entry: DatasetName(
            _first_server("kafka", config.required("bootstrap_servers")), stream
        ),
    ),
)
