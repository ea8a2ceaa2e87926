"""Extractors that read a database, files or a queue. An API's tap needs no rule."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable

from meltano_lineage.core import namespaces
from meltano_lineage.core.databases import dotted
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.urls import parse_url, without_tokens
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.connectors import rules
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.rules import Extractor, Server
from meltano_lineage.sources.pipelines.connectors.versions import Versions

Entry = CatalogStream | None
Locate = Callable[[Config, str, Entry], DatasetName]
_SQLALCHEMY = "sqlalchemy_url host port database"
_OBJECT_STORES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs"}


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


def _files(config: Config, path: str | None, prefix: str | None = "") -> DatasetName:
    """A local path or a URL. None is a value that could not be kept."""
    if not path or prefix is None:
        raise config.lacks("path, free of credentials, for each stream")
    url = parse_url(without_tokens(path))  # An earlier release kept them.
    if url is None or url.scheme == "file":
        local = url.host + url.path if url else path
        return DatasetName(namespaces.FILE, config.absolute(posixpath.join(local, prefix)))
    key = "/".join(filter(None, (url.path.strip("/"), prefix.strip("/"))))
    if store := _OBJECT_STORES.get(url.scheme):
        return DatasetName(namespaces.server(store, url.host), key)
    scheme = namespaces.FILE if url.scheme in ("sftp", "ssh", "scp", "ftp") else url.scheme
    return DatasetName(namespaces.safe(f"{scheme}://{url.address}"), f"/{key}")


def _searched(key: str, root: Callable[[Config], str] | None = None) -> Locate:
    """A tap whose `tables` search a folder by pattern, so tables can share the folder."""

    def dataset(config: Config, stream: str, _entry: Entry) -> DatasetName:
        table = config.item("tables", key, stream)
        path = root(config) if root else table.get("path")
        folder = _files(config, path, table.get("search_prefix", ""))
        return DatasetName(folder.namespace, posixpath.join(folder.name, stream))

    return dataset


EXTRACTORS = (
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
        name="tap-oracle--transferwise",
        version="1.0.1",
        settings="host port sid",
        dataset=_tables(rules.host_and_port("oracle", "sid")),
        counts_all=False,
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
        version="1.5.0",
        settings="host port srv database include_schemas_in_destination_stream_name",
        dataset=_tables(Server(_mongodb_namespace, lambda _config: None), "database-table"),
        message_stream=_collection,
        counts_all=False,
    ),
    Extractor(
        name="tap-mongodb--z3z1ma",
        sdk=True,
        version="0.4.5",
        installs=("z3-tap-mongodb",),
        settings="mongo.host mongo.port",
        dataset=_z3z1ma_collection,
    ),
    Extractor(
        name="tap-bigquery--anelendata",
        version="0.3.10",
        installs=("tap-bigquery",),
        settings="streams",
        dataset=_bigquery_table,
    ),
    Extractor(
        name="tap-kafka--transferwise",
        version="8.2.1",
        settings="bootstrap_servers",
        dataset=lambda config, stream, _entry: DatasetName(
            _first_server("kafka", config.required("bootstrap_servers")), stream
        ),
    ),
    Extractor(
        name="tap-csv--meltanolabs",
        sdk=True,
        version="1.2.0",
        observed=True,
        settings="files",
        dataset=lambda config, stream, _entry: _files(
            config, config.item("files", "entity", stream).get("path")
        ),
    ),
    Extractor(
        name="tap-jsonl--pypi",
        sdk=True,
        version="0.3.1",
        installs=("tap-jsonl",),
        settings="path",
        dataset=lambda config, _stream, _entry: _files(config, config.required("path")),
    ),
    Extractor(
        name="tap-spreadsheets-anywhere--ets",
        version="0.2.0",
        installs=("tap-spreadsheets-anywhere",),
        settings="tables",
        dataset=_searched("name"),
    ),
    Extractor(
        name="tap-s3-csv--transferwise",
        version="3.0.1",
        settings="bucket tables",
        dataset=_searched("table_name", lambda config: f"s3://{config.required('bucket')}"),
    ),
    Extractor(
        name="tap-sftp--meltanolabs",
        version="2.2.0",
        settings="host port tables",
        dataset=_searched("table_name", lambda config: f"sftp://{config.required('host')}"),
    ),
)
