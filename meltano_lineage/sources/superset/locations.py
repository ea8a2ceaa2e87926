"""Which of the project's tables a Superset dataset is."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from meltano_lineage.core import databases, namespaces
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.core.urls import Url, parse_url
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.superset.client import Client, Json
from meltano_lineage.sql.dialects import Rules, rules_for
from meltano_lineage.sql.model import Session

_SUPPORTED = {
    *("postgres", "redshift", "mysql", "mssql", "oracle", "clickhouse", "trino", "presto"),
    *("databricks", "awsathena", "snowflake", "bigquery", "duckdb", "sqlite"),
}
_UNKNOWN = databases.DatabaseKind("", "duckdb")
"""DuckDB's dialect is close to the standard, and keeps names as they are spelled."""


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
        name = databases.dotted(*_qualifiers(session), place.stored(dataset["table_name"]))
        table = DatasetName(session.namespace, name)
        known = self._warehouse.find(table, ignore_case=place.rules.tables_ignore_case)
        return known.name if known else table

    def place_of(self, dataset: Json) -> Place:
        label = dataset["database"]["database_name"]
        rules = self._server.databases
        rule = next((rule for rule in rules if matches(label, rule.match)), None)
        url = self._connection(dataset["database"]["id"])
        driver = url.scheme if url else dataset["database"].get("backend")
        driver = (driver or (rule.namespace if rule else "")).partition(":")[0].partition("+")[0]
        kind = known if (known := databases.named(driver)).scheme in _SUPPORTED else _UNKNOWN
        debug("Superset database", name=label, database=kind.scheme, has_rule=bool(rule))
        namespace, defaults = _read_url(kind.scheme, url) if url and kind.scheme else ("", [])
        namespace = namespaces.safe(rule.namespace) if rule else namespace
        if namespace and kind.dialect not in {"duckdb", "sqlite"}:
            namespace = self._as_the_project_spells(namespace)

        database, schema, *_ = *defaults, "", ""
        database = dataset.get("catalog") or (rule and rule.database) or database
        schema = dataset.get("schema") or schema or kind.default_schema or ""
        if kind.dialect == "sqlite":
            database = schema = ""
        elif kind.dialect == "duckdb" and "." in schema:  # Its driver lists `database.schema`.
            database, _, schema = schema.replace('"', "").rpartition(".")
        spelt = (_stored(part, rules_for(kind.dialect)) or None for part in (database, schema))
        session = Session(kind.dialect, namespace, *spelt)

        is_whole = all(_qualifiers(session)) or kind is _UNKNOWN or dataset.get("sql")
        if not namespace:
            reason = f"Superset does not show this user where its database {label!r} is."
            return Place(session, Gap(reason, f"Add {_rule_for(label, '<namespace>')}"))
        if not is_whole:
            reason = f"The dataset {dataset['table_name']!r} lacks its database or schema."
            fix = f"Choose them in Superset, or give `database` for {label!r} in `databases`."
            return Place(session, Gap(reason, fix))
        return Place(session)

    def namespace_gap(self, dataset: Json, table: DatasetName) -> Gap | None:
        """Superset often reaches a database by another host name than Meltano does."""
        warehouse, label = self._warehouse, dataset["database"]["database_name"]
        if table.namespace in warehouse.namespaces:
            return None
        return warehouse.namespace_gap("Superset", table, lambda ns: f"add {_rule_for(label, ns)}")

    def _as_the_project_spells(self, namespace: str) -> str:
        """Letter case means nothing in a host's or a Snowflake account's name."""
        alike = [n for n in self._warehouse.namespaces if n.lower() == namespace.lower()]
        return alike[0] if len(alike) == 1 else namespace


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
    url = parse_url(connection.get("sqlalchemy_uri") or "")
    # Through a tunnel, `localhost` is the SSH server, whose name is not known here.
    is_tunnelled = url and connection.get("ssh_tunnel") and url.host in {"localhost", "127.0.0.1"}
    return None if is_tunnelled else url


def _rule_for(label: str, namespace: str) -> str:
    return f"`{{match: {label!r}, namespace: {namespace}}}` to `databases` in `superset`."
