"""Airbyte's sources of databases and files, as tap-airbyte-wrapper runs them.

The wrapper names a stream by its table alone, and merges tables of one name from several schemas.
So a table is known only where the settings allow just one schema.
"""

from __future__ import annotations

import posixpath

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import dotted
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.sources.pipelines.connectors.rules import Entry, Extractor, Locate

IMAGE = "airbyte_spec.image"
"""The setting that says which source the wrapper runs."""

_SERVER = "host port database"
_SERVICE = "connection_data.service_name connection_data.sid"


def _own(settings: str) -> list[str]:
    return [f"airbyte_config.{name}" for name in settings.split()]


def _required(config: Config, settings: str) -> str:
    return config.required(*_own(settings))


def _server(scheme: str, config: Config) -> str:
    return namespaces.server(scheme, _required(config, "host"), config.text(*_own("port")))


def _in_database(scheme: str) -> Locate:
    return lambda config, stream, _entry: DatasetName(
        _server(scheme, config), dotted(_required(config, "database"), stream)
    )


def _in_schema(scheme: str, database: str = "database") -> Locate:
    def dataset(config: Config, stream: str, _entry: Entry) -> DatasetName:
        schemas = config.get("airbyte_config.schemas", [])
        if len(schemas) != 1:
            raise config.lacks("single entry in `airbyte_config.schemas`")
        name = dotted(_required(config, database), str(schemas[0]), stream)
        return DatasetName(_server(scheme, config), name)

    return dataset


def _snowflake(config: Config, stream: str, _entry: Entry) -> DatasetName:
    account = _required(config, "host").partition(".snowflakecomputing.")[0]
    schema = dotted(_required(config, "database"), _required(config, "schema")).upper()
    return DatasetName(namespaces.snowflake(account), dotted(schema, stream))


def _elasticsearch(config: Config, stream: str, _entry: Entry) -> DatasetName:
    return DatasetName(namespaces.server("elasticsearch", _required(config, "endpoint")), stream)


def _s3(config: Config, stream: str, _entry: Entry) -> DatasetName:
    """Before version 4, its settings were under `provider`."""
    endpoint = config.text(*_own("endpoint provider.endpoint"))
    namespace = namespaces.s3(_required(config, "bucket provider.bucket"), endpoint)
    prefix = config.text(*_own("provider.path_prefix"))
    return DatasetName(namespace, posixpath.join(prefix.strip("/"), stream))


def _source(name: str, settings: str, dataset: Locate, *, observed: bool = False) -> Extractor:
    return Extractor(
        name=f"tap-{name}--airbyte",
        sdk=True,
        version="0.7.0",
        observed=observed,
        installs=(f"airbyte/source-{name}",),
        settings=" ".join(_own(settings)),
        dataset=dataset,
        adds=("_ab_",),
        is_sparse=True,  # Its database sources leave out each column that is null.
    )


AIRBYTE_SOURCES = (
    _source("postgres", f"{_SERVER} schemas", _in_schema("postgres")),
    _source("mssql", f"{_SERVER} schemas", _in_schema("mssql")),
    _source("redshift", f"{_SERVER} schemas", _in_schema("redshift")),
    _source("oracle", f"host port schemas {_SERVICE}", _in_schema("oracle", _SERVICE)),
    _source("mysql", _SERVER, _in_database("mysql")),
    _source("mongodb", _SERVER, _in_database("mongodb")),
    _source("snowflake", "host database schema", _snowflake),
    _source("elasticsearch", "endpoint", _elasticsearch),
    _source(
        "s3",
        "bucket endpoint provider.bucket provider.endpoint provider.path_prefix",
        _s3,
        observed=True,
    ),
)
