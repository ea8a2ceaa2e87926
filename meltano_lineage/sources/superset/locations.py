"""Which of our tables a Superset dataset stands for. A new kind of database is one row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.namespaces import Url
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.superset.client import Client, Json
from meltano_lineage.sql.dialects import Rules, rules_for
from meltano_lineage.sql.model import Session


def _database_and_schema(url: Url) -> list[str]:
    return unquote(url.path).split("/")[1:3]


class _Backend(NamedTuple):
    dialect: str
    namespace: Callable[[Url], str | None]
    default_schema: str | None = None
    defaults: Callable[[Url], list[str]] = _database_and_schema


def _server(scheme: str) -> Callable[[Url], str | None]:
    return lambda url: url.host and namespaces.server(scheme, url.host, url.port)


def _host(scheme: str) -> Callable[[Url], str | None]:
    return lambda url: url.host and namespaces.server(scheme, url.host)


def _file(url: Url) -> str:
    return url.path.removeprefix("/")


_BACKENDS = {
    "postgres": _Backend("postgres", _server("postgres"), "public"),
    "redshift": _Backend("redshift", _server("redshift"), "public"),
    "mysql": _Backend("mysql", _server("mysql")),
    "mssql": _Backend("tsql", _server("mssql"), "dbo"),
    "oracle": _Backend("oracle", _server("oracle"), defaults=lambda _: []),
    "clickhouse": _Backend("clickhouse", _server("clickhouse")),
    "trino": _Backend("trino", _server("trino")),
    "presto": _Backend("presto", _server("presto")),
    "databricks": _Backend("databricks", _host("databricks"), defaults=lambda _: []),
    "awsathena": _Backend(
        "athena", _host("awsathena"), defaults=lambda url: ["awsdatacatalog", _file(url)]
    ),
    "snowflake": _Backend(
        "snowflake",
        lambda url: namespaces.snowflake(url.host.removesuffix(".snowflakecomputing.com")),
        "PUBLIC",
    ),
    "bigquery": _Backend(
        "bigquery", lambda _: namespaces.BIGQUERY, defaults=lambda url: [url.host, _file(url)]
    ),
    "duckdb": _Backend(
        "duckdb",
        lambda url: _file(url) and namespaces.duckdb(_file(url)),
        "main",
        lambda url: [PurePosixPath(_file(url).removeprefix("md:")).stem],
    ),
    "sqlite": _Backend(
        "sqlite", lambda url: namespaces.safe(f"sqlite://{_file(url)}"), defaults=lambda _: []
    ),
}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "clickhousedb": "clickhouse"}
_UNKNOWN = _Backend("duckdb", lambda _: None, defaults=lambda _: [])
"""DuckDB's dialect is close to the standard, and keeps names as they are spelled."""


@dataclass(frozen=True)
class Place:
    """Where a dataset's SQL runs."""

    session: Session
    """Its namespace is empty where that is not known."""
    gap: Gap | None = None

    @property
    def rules(self) -> Rules:
        return rules_for(self.session.dialect)

    def stored(self, name: str) -> str:
        return _stored(name, self.rules)


def _stored(name: str, rules: Rules) -> str:
    """Superset leaves a lower-case name unquoted, which Snowflake and Oracle read in upper case."""
    return rules.fold(name) if name.islower() else name


class Locator:
    """A dataset is given as the API has it, in a list or alone."""

    def __init__(self, client: Client, server: SupersetServer, warehouse: Warehouse) -> None:
        self._server, self._warehouse = server, warehouse
        self._connection = cache(lambda number: _connection(client, number))

    def table_of(self, dataset: Json) -> DatasetName | None:
        """None for a virtual dataset, or where `place_of` has a gap."""
        place = self.place_of(dataset)
        if dataset.get("sql") or place.gap:
            return None
        session = place.session
        parts = [*_qualifiers(session), place.stored(dataset["table_name"])]
        name = DatasetName(session.namespace, ".".join(filter(None, parts)))
        known = self._warehouse.find(name, ignore_case=place.rules.tables_ignore_case)
        return known.name if known else name

    def place_of(self, dataset: Json) -> Place:
        label = dataset["database"]["database_name"]
        rules = self._server.databases
        rule = next((rule for rule in rules if matches(label, rule.match)), None)
        url = self._connection(dataset["database"]["id"])
        kind = url.scheme if url else dataset["database"].get("backend")
        kind = (kind or (rule.namespace if rule else "")).partition(":")[0].partition("+")[0]
        backend = _BACKENDS.get(_OTHER_NAMES.get(kind, kind), _UNKNOWN)
        namespace = namespaces.safe(rule.namespace) if rule else url and backend.namespace(url)
        if namespace and backend.dialect not in {"duckdb", "sqlite"}:
            namespace = self._as_the_project_spells(namespace)

        database, schema, *_ = *(backend.defaults(url) if url else []), "", ""
        database = dataset.get("catalog") or (rule and rule.database) or database
        schema = dataset.get("schema") or schema or backend.default_schema or ""
        if backend.dialect == "sqlite":
            database = schema = ""
        elif backend.dialect == "duckdb" and "." in schema:  # Its driver lists `database.schema`.
            database, _, schema = schema.replace('"', "").rpartition(".")
        spelt = (_stored(part, rules_for(backend.dialect)) or None for part in (database, schema))
        session = Session(backend.dialect, namespace or "", *spelt)

        is_whole = all(_qualifiers(session)) or backend is _UNKNOWN or dataset.get("sql")
        if not namespace:
            reason = f"Superset does not show this user where its database {label!r} is."
            return Place(session, Gap(reason, _rule_for(label, "<namespace>")))
        if not is_whole:
            reason = f"The dataset {dataset['table_name']!r} lacks its database or schema."
            fix = f"Choose them in Superset, or give `database` for {label!r} in `databases`."
            return Place(session, Gap(reason, fix))
        return Place(session)

    def doubt(self, dataset: Json, table: DatasetName) -> Gap | None:
        """Superset often reaches a database by another host name than Meltano does."""
        others = self._namespaces.get(table.name.casefold())
        label = dataset["database"]["database_name"]
        if not others or table.namespace in self._known_namespaces:
            return None
        return Gap(
            f"Superset reads {table.name} at {table.namespace}; the project has it at {others[0]}.",
            f"{_rule_for(label, others[0])} Do so only if they are one database.",
        )

    def _as_the_project_spells(self, namespace: str) -> str:
        """Letter case means nothing in a host's or a Snowflake account's name."""
        alike = [known for known in self._known_namespaces if known.lower() == namespace.lower()]
        return alike[0] if len(alike) == 1 else namespace

    @cached_property
    def _namespaces(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for table in sorted(self._warehouse.names()):
            found.setdefault(table.name.casefold(), []).append(table.namespace)
        return found

    @cached_property
    def _known_namespaces(self) -> set[str]:
        return {table.namespace for table in self._warehouse.names()}


def matches(title: str, glob: str) -> bool:
    """In any letter case. A title such as `[EU] Sales` also matches itself."""
    title, glob = title.strip().casefold(), glob.strip().casefold()
    return title == glob or fnmatchcase(title, glob)


def _qualifiers(session: Session) -> list[str | None]:
    if session.dialect == "sqlite":
        return []
    if rules_for(session.dialect).name_parts == 2:
        return [session.schema or session.database]
    return [session.database, session.schema]


def _connection(client: Client, database: int) -> Url | None:
    """Only those who may edit a database see its connection."""
    connection = client.if_allowed(f"/database/{database}/connection") or {}
    url = namespaces.parse_url(connection.get("sqlalchemy_uri") or "")
    is_far_end = url and connection.get("ssh_tunnel") and url.host in {"localhost", "127.0.0.1"}
    return None if is_far_end else url


def _rule_for(label: str, namespace: str) -> str:
    return f"Add `{{match: {label!r}, namespace: {namespace}}}` to `databases` in `superset`."
