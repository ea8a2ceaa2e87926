"""One record for each kind of database, shared by connectors, dbt, SQL files and BI servers."""

from __future__ import annotations

from functools import cache
from typing import Literal, NamedTuple


class DatabaseKind(NamedTuple):
    scheme: str
    """What its namespaces start with."""
    dialect: str
    """sqlglot's name for its SQL."""
    port: int | None = None
    default_schema: str | None = None
    case: Literal["exact", "ignored", "upper"] = "ignored"
    """In table names. With `upper`, tools spell as they like what is stored in upper case."""
    aliases: str = ""
    """Its other names as a dbt adapter, a SQLAlchemy driver or a dialect, separated by spaces."""


DATABASES = (
    DatabaseKind("awsathena", "athena", aliases="athena"),
    DatabaseKind("bigquery", "bigquery", case="exact", aliases="bq googlesql"),
    DatabaseKind("clickhouse", "clickhouse", 8123, case="exact", aliases="clickhousedb"),
    DatabaseKind("databricks", "databricks"),
    DatabaseKind("dremio", "dremio"),
    DatabaseKind("duckdb", "duckdb", default_schema="main", aliases="motherduck"),
    DatabaseKind("fabric-warehouse", "tsql", default_schema="dbo", case="exact", aliases="fabric"),
    DatabaseKind("arn:aws:glue", "spark", aliases="glue"),
    DatabaseKind("kafka", "", 9092),
    DatabaseKind("mongodb", "", 27017),
    DatabaseKind(
        "mssql", "tsql", 1433, "dbo", aliases="tsql transactsql sqlserver azuresql synapse"
    ),
    DatabaseKind("mysql", "mysql", 3306, case="exact", aliases="mariadb"),
    DatabaseKind("oracle", "oracle", 1521, case="exact"),
    DatabaseKind(
        "postgres", "postgres", 5432, "public", "exact", "postgresql pg pgsql psql greenplum"
    ),
    DatabaseKind("presto", "presto", aliases="watsonx_presto"),
    DatabaseKind("redshift", "redshift", 5439, "public"),
    DatabaseKind("snowflake", "snowflake", default_schema="PUBLIC", case="upper"),
    DatabaseKind("spark", "spark", aliases="spark2 sparksql"),
    DatabaseKind("sqlite", "sqlite", aliases="sqlite3"),
    DatabaseKind("trino", "trino"),
)
_BY_NAME = {name: kind for kind in DATABASES for name in (kind.scheme, *kind.aliases.split())}


def named(name: str) -> DatabaseKind:
    """By scheme or alias. For any other database, the name is taken as its scheme and dialect."""
    return _BY_NAME.get(name) or DatabaseKind(name, name, case="exact")


@cache
def of_namespace(namespace: str) -> DatabaseKind:
    found = (kind for kind in DATABASES if f"{namespace}:".startswith(f"{kind.scheme}:"))
    return next(found, None) or named(namespace.partition(":")[0])
