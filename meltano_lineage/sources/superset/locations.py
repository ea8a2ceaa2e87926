"""Which of the project's tables a Superset dataset is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.core.text import dotted
from meltano_lineage.core.urls import Url, parse_url
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import SupersetServer
from meltano_lineage.sources.bi.api import Json
from meltano_lineage.sources.bi.connections import (
    UNKNOWN,
    RuleSetting,
    first_rule,
    is_behind_tunnel,
    locate,
)
from meltano_lineage.sources.superset.client import Client
from meltano_lineage.sql.dialects import Rules, rules_for
from meltano_lineage.sql.model import Session

_RULES = RuleSetting("Superset", "databases")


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
        name = dotted(*_qualifiers(session), place.stored(dataset["table_name"]))
        table = DatasetName(session.namespace, name)
        known = self._warehouse.find(table, ignore_case=place.rules.tables_ignore_case)
        return known.name if known else table

    def place_of(self, dataset: Json) -> Place:
        label = dataset["database"]["database_name"]
        rule = first_rule(self._server.databases, label)
        url = self._connection(dataset["database"]["id"])
        driver = url.scheme if url else dataset["database"].get("backend")
        kind, namespace, database, schema = locate(driver, url, rule, self._warehouse)
        debug("Superset database", name=label, database=kind.scheme, has_rule=bool(rule))

        database, schema = dataset.get("catalog") or database, dataset.get("schema") or schema
        if kind.dialect == "sqlite":
            database = schema = ""
        elif kind.dialect == "duckdb" and "." in schema:  # Its driver lists `database.schema`.
            database, _, schema = schema.replace('"', "").rpartition(".")
        spelt = (_stored(part, rules_for(kind.dialect)) or None for part in (database, schema))
        session = Session(kind.dialect, namespace, *spelt)

        is_whole = all(_qualifiers(session)) or kind is UNKNOWN or dataset.get("sql")
        if not namespace:
            reason = f"Superset does not show this user where its database {label!r} is."
            return Place(session, Gap(reason, f"Add {_RULES.entry(label, '<namespace>')}"))
        if not is_whole:
            reason = f"The dataset {dataset['table_name']!r} lacks its database or schema."
            fix = f"Choose them in Superset, or give `database` for {label!r} in `databases`."
            return Place(session, Gap(reason, fix))
        return Place(session)

    def namespace_gap(self, dataset: Json, table: DatasetName) -> Gap | None:
        return _RULES.namespace_gap(self._warehouse, dataset["database"]["database_name"], table)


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
    return None if url and is_behind_tunnel(url, connection.get("ssh_tunnel")) else url
