"""How each database spells names, and where its name resolution differs from the others'."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.dialects.dialect import Dialect
from sqlglot.tokens import Tokenizer

from meltano_lineage.core import databases
from meltano_lineage.errors import UsageError
from meltano_lineage.sql.pseudo_columns import bare_calls, pseudo_columns

_MYSQL = {"mysql", "doris", "starrocks", "singlestore"}
_SPARK = {"spark", "spark2", "databricks", "hive"}
_PRESTO = {"presto", "trino", "athena"}
_TSQL = {"tsql", "fabric"}


class Rules:
    def __init__(self, name: str) -> None:
        self.name = name
        self.dialect = Dialect.get_or_raise(name)
        strategy = self.dialect.normalization_strategy.name
        self.default_schema = databases.named(name).default_schema or ""
        self.is_tsql = name in _TSQL
        self.is_mysql = name in _MYSQL
        self.ignores_case = "INSENSITIVE" in strategy or self.is_mysql
        """For columns and aliases."""
        self.tables_ignore_case = "INSENSITIVE" in strategy and name != "bigquery"
        self.name_parts = 2 if self.is_mysql or name in {"clickhouse", "oracle", "sqlite"} else 3
        self.has_structs = name in {"bigquery", "duckdb", "redshift", "clickhouse"} | (
            _SPARK | _PRESTO
        )
        self.reuses_aliases = name not in {"postgres", "bigquery", "oracle"} | (
            _MYSQL | _PRESTO | _TSQL
        )
        """An alias may be used later in its own select list, and in WHERE."""
        self.bare_calls = bare_calls(name)
        self.pseudo_columns = pseudo_columns(name)
        self.names_tables = name in {"clickhouse", "sqlite"}
        """An expression may name a table, as in `x IN t`."""
        temp = ["temp"] if name in {"duckdb", "sqlite"} else []
        self.temporary_schemas = {"pg_temp", "_session", *temp}
        self.has_json_arrow = self.is_mysql or name in {"postgres", "duckdb", "sqlite"}
        self.recursive_is_optional = self.is_tsql or name in {"snowflake", "oracle", "sqlite"}
        """A CTE may read itself without the word RECURSIVE."""
        folds: dict[str, Callable[[str], str]] = {"LOWERCASE": str.lower, "UPPERCASE": str.upper}
        self._quoted: Callable[[str], str] = str.lower if name in {"redshift", *_PRESTO} else str
        self.fold = folds.get(strategy, self._quoted)
        """An unquoted name as it is stored."""
        self.key: Callable[[str], str] = str.lower if self.ignores_case else str
        """What two stored names share when the database takes them for the same."""

    def tokenizer(self) -> Tokenizer:
        """One that does not swallow all that follows words such as REPLACE, PRINT or END."""
        tokenizer = self.dialect.tokenizer()
        # Athena's hands a script to Hive's or Trino's.
        inner = [getattr(tokenizer, f"_{name}_tokenizer", tokenizer) for name in ("hive", "trino")]
        for each in (tokenizer, *inner):
            each._core.commands = set()
        return tokenizer

    def stored(self, name: exp.Expr) -> str:
        """An identifier, or the last part of a column, as the database stores it."""
        if isinstance(name, exp.Column | exp.ColumnDef):
            name = name.this
        if isinstance(name, exp.Identifier):
            text: str = name.args["this"]
            return self._quoted(text) if name.args.get("quoted") else self.fold(text)
        return self._quoted(name.name) if name.is_string else self.fold(name.name)

    def key_of(self, name: exp.Expr) -> str:
        return self.key(self.stored(name))


@cache
def rules_for(dialect: str) -> Rules:
    name = "".join(filter(str.isalnum, dialect.lower()))
    name = name if name in DIALECT_MODULE_NAMES else databases.named(name).dialect
    if name not in DIALECT_MODULE_NAMES:
        raise UsageError(
            f"{dialect!r} is not a known SQL dialect.",
            f"Use one of: {', '.join(sorted(DIALECT_MODULE_NAMES))}.",
        )
    return Rules(name)
