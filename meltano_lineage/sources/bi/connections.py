"""Where a BI server's database is, in the names that loaders and dbt give it."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from meltano_lineage.core import databases, namespaces
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.urls import Url
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import DatabaseRule

_Rule = TypeVar("_Rule", bound=DatabaseRule)
_SUPPORTED = {
    *("postgres", "redshift", "mysql", "mssql", "oracle", "clickhouse", "trino", "presto"),
    *("databricks", "awsathena", "snowflake", "bigquery", "duckdb", "sqlite"),
}
UNKNOWN = databases.DatabaseKind("", "duckdb")
"""DuckDB's dialect is close to the standard, and keeps names as they are spelled."""


class DatabasePlace(NamedTuple):
    """What is not known is empty."""

    kind: databases.DatabaseKind
    namespace: str
    database: str
    schema: str


class RuleSetting(NamedTuple):
    """The setting in which a user says where one server's databases are."""

    title: str
    key: str

    def entry(self, label: str, namespace: str, more: str = "") -> str:
        rule = f"{{match: {label!r}, namespace: {namespace}{more}}}"
        return f"`{rule}` to `{self.key}` in `{self.title.lower()}`."

    def namespace_gap(self, warehouse: Warehouse, label: str, table: DatasetName) -> Gap | None:
        """A server often reaches a database by another host name than Meltano does."""
        if table.namespace in warehouse.namespaces:
            return None
        return warehouse.namespace_gap(self.title, table, lambda ns: f"add {self.entry(label, ns)}")


def locate(
    driver: str | None, url: Url | None, rule: DatabaseRule | None, warehouse: Warehouse
) -> DatabasePlace:
    """`url` has SQLAlchemy's form. The user's rule wins over it."""
    driver = (driver or (rule.namespace if rule else "")).partition(":")[0].partition("+")[0]
    kind = known if (known := databases.named(driver)).scheme in _SUPPORTED else UNKNOWN
    namespace, defaults = _read_url(kind.scheme, url) if url and kind.scheme else ("", [])
    namespace = namespaces.safe(rule.namespace) if rule else namespace
    if namespace and kind.dialect not in {"duckdb", "sqlite"}:
        namespace = _as_the_project_spells(namespace, warehouse)
    database, schema, *_ = *defaults, "", ""
    database = (rule and rule.database) or database
    return DatabasePlace(kind, namespace, database, schema or kind.default_schema or "")


def first_rule(rules: Iterable[_Rule], label: str) -> _Rule | None:
    return next((rule for rule in rules if matches(label, rule.match)), None)


def matches(title: str, glob: str) -> bool:
    """In any letter case. A title such as `[EU] Sales` also matches itself."""
    title, glob = title.strip().casefold(), glob.strip().casefold()
    return title == glob or fnmatchcase(title, glob)


def is_behind_tunnel(url: Url, tunnel: object) -> bool:
    """Through a tunnel, `localhost` is the SSH server, whose name is not known here."""
    return bool(tunnel) and url.host in {"localhost", "127.0.0.1"}


def _read_url(scheme: str, url: Url) -> tuple[str, list[str]]:
    """A connection's namespace, which is empty if not known, and its database and schema."""
    path, parts = url.path.removeprefix("/"), unquote(url.path).split("/")[1:3]
    port = None if scheme in {"databricks", "awsathena"} else url.port
    server = url.host and namespaces.server(scheme, url.host, port)
    match scheme:
        case "snowflake":
            return namespaces.snowflake(url.host.removesuffix(".snowflakecomputing.com")), parts
        case "bigquery":
            return namespaces.BIGQUERY, [url.host, path]
        case "duckdb":
            return path and namespaces.duckdb(path), [PurePosixPath(path.removeprefix("md:")).stem]
        case "sqlite":
            return namespaces.safe(f"sqlite://{path}"), []
        case "awsathena":
            return server, ["awsdatacatalog", path]
    return server, [] if scheme in {"oracle", "databricks"} else parts


def _as_the_project_spells(namespace: str, warehouse: Warehouse) -> str:
    """Letter case means nothing in a host's or a Snowflake account's name."""
    alike = [each for each in warehouse.namespaces if each.lower() == namespace.lower()]
    return alike[0] if len(alike) == 1 else namespace
