"""Where a data source's queries run, and in which dialect."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from meltano_lineage.core import databases
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.core.text import dotted
from meltano_lineage.core.urls import Url, parse_url
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import DataSourceRule
from meltano_lineage.sources.bi.connections import (
    UNKNOWN,
    RuleSetting,
    first_rule,
    is_behind_tunnel,
    locate,
)
from meltano_lineage.sources.redash.answers import DataSource
from meltano_lineage.sql.dialects import rules_for
from meltano_lineage.sql.model import Session

RULES = RuleSetting("Redash", "data_sources")
EXCLUDE_FIX = "If it reads none of the project's tables, add its name to `exclude` in `redash`."

_DRIVERS = {
    **dict.fromkeys(("cockroach", "risingwave"), "postgres"),
    **dict.fromkeys(("rds_mysql", "memsql"), "mysql"),
    "redshift_iam": "redshift",
    "mssql_odbc": "mssql",
    "bigquery_gce": "bigquery",
}
"""The types that `core.databases` does not know by their own name."""
_SEARCH_PATH = re.compile(r"search[_-]path=((?:\\+ |[^\s'&])+)", re.IGNORECASE)
_NAME = re.compile(r'"([^"]+)"|([\w$]+)')
_SNOWFLAKE_HOST = re.compile(r"([\w.-]+?)(\.privatelink)?\.snowflakecomputing\.com", re.IGNORECASE)


@dataclass(frozen=True)
class Connection:
    label: str
    session: Session | None
    """None where its queries are not known to be SQL."""
    gap: Gap | None = None
    """Why none of its tables can be named."""
    name_parts: int = 1
    """How many a table's whole name has."""
    preamble: str = ""
    """SQL that has the effect of the connection's options."""
    lowers_columns: bool = False

    def gap_of(self, table: DatasetName) -> Gap | None:
        """Why a table of its SQL cannot be named."""
        if self.gap or table.name.count(".") + 1 >= self.name_parts:
            return self.gap
        entry = RULES.entry(self.label, table.namespace, ", database: <name>")
        return Gap(f"The database or schema of {table.name} is not known.", f"Add {entry}")


def connection_of(
    source: DataSource, rules: Sequence[DataSourceRule], warehouse: Warehouse
) -> Connection:
    label, options = source.name, source.options or {}
    rule = first_rule(rules, label)
    driver = databases.named(_DRIVERS.get(source.type, source.type)).scheme
    url = _url(driver, options) if options else None
    url = None if url and is_behind_tunnel(url, options.get("ssh_tunnel")) else url
    kind, namespace, database, schema = locate(driver, url, rule, warehouse)
    debug("Redash data source", name=label, database=kind.scheme, has_rule=bool(rule))

    if source.syntax != "sql":
        reason = f"Its data source {label!r} has no SQL, so what it reads is not known."
        return Connection(label, None, Gap(reason, EXCLUDE_FIX))
    if kind is UNKNOWN and not rule:
        reason = f"The language of its data source {label!r}, of type {source.type}, is not known."
        fix = f"If that is SQL, add {RULES.entry(label, '<namespace>')} {EXCLUDE_FIX}"
        return Connection(label, None, Gap(reason, fix))

    spelling = rules_for(kind.dialect)
    if kind.dialect == "oracle":
        schema = str(options.get("user", ""))
    parts = [database, (rule and rule.schema) or schema]
    if kind.case == "upper" or kind.dialect == "oracle":  # Others take them as they are spelled.
        parts = [part.strip('"') if '"' in part else spelling.fold(part) for part in parts]
    session = Session(kind.dialect, namespace, *(part or None for part in parts))
    if not namespace:
        reason = f"Redash does not show this user where its data source {label!r} is."
        entry = RULES.entry(label, "<namespace>", ", database: <name>")
        return Connection(label, session, Gap(reason, f"Add {entry}"))
    has_path = kind.dialect in {"postgres", "redshift"} and not (rule and rule.schema)
    schemas = _search_path(options, DatasetName(namespace, database), warehouse) if has_path else []
    path = ", ".join(f'"{each}"' for each in schemas)
    return Connection(
        label,
        session,
        name_parts=1 if kind is UNKNOWN or kind.dialect == "sqlite" else spelling.name_parts,
        preamble=f"SET search_path TO {path}; " if schemas not in ([], ["public"]) else "",
        lowers_columns=bool(options.get("lower_case_columns")),
    )


def _search_path(
    options: Mapping[str, Any], database: DatasetName, warehouse: Warehouse
) -> list[str]:
    """The schemas of bare table names. `$user` counts where the project has such a schema."""
    *_, path = "$user,public", *_SEARCH_PATH.findall(unquote(str(options.get("dsn"))))
    names = [quoted or bare.lower() for quoted, bare in _NAME.findall(path.replace("\\", ""))]
    user = str(options.get("user")).replace('"', "")
    has_own = any(
        table.namespace == database.namespace and table.name.startswith(f"{database.name}.{user}.")
        for table in warehouse.names()
    )
    return [user if name == "$user" else name for name in names if has_own or name != "$user"]


def _snowflake_account(account: str, region: str, host: str) -> str:
    """With its region, which only the host may name."""
    account = dotted(account, "" if region == "us-west" else region)
    own = _SNOWFLAKE_HOST.fullmatch(host)
    return own[1] if own and own[1].lower().startswith(f"{account.lower()}.") else account


def _url(driver: str, options: Mapping[str, Any]) -> Url | None:
    """The options that say where it is, in SQLAlchemy's form. The defaults are Redash's."""

    def option(name: str, default: str = "") -> str:
        return str(options.get(name) or default).strip()

    host, port, path = option("host") or option("server"), option("port"), [option("dbname")]
    match driver:
        case "mysql" | "mssql":
            path = [option("db")]
        case "trino":
            port, path = port or "8080", [option("catalog"), option("schema")]
        case "presto":
            port, path = port or "8080", [option("catalog", "hive"), option("schema", "default")]
        case "clickhouse":
            url = parse_url(option("url", "http://127.0.0.1:8123"))
            host, port = (url.host, str(url.port or "")) if url else ("", "")
        case "awsathena":
            host = option("region") and f"athena.{option('region')}.amazonaws.com"
            path = [option("schema", "default")]
        case "snowflake":
            host = _snowflake_account(option("account"), option("region"), host)
            path = re.findall(r'"[^"]+"|[^.]+', option("database"))  # It may name a schema too.
        case "bigquery":
            host = option("projectId")
        case "oracle" if host.lower() == "_useservicename":
            host = ""
        case "duckdb" | "sqlite":
            file = option("dbpath", ":memory:").partition("?")[0]
            return None if file == ":memory:" else Url(driver, "", None, f"/{file}")
    if re.search(r"[@;=?]|://", host):  # A pasted connection string, which may hold a password.
        return None
    whole_path = "".join(f"/{quote(part, safe='')}" for part in path)
    return Url(driver, host, int(port) if port.isdecimal() else None, whole_path) if host else None
