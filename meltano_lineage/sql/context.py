"""What a script has established so far, and what its current statement has read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from sqlglot import exp

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.files import public_name
from meltano_lineage.core.warehouse import sure_columns
from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.model import GIVE_COLUMNS, Lookup, Session
from meltano_lineage.sql.pieces import Piece
from meltano_lineage.sql.relations import Relation, Table, unlisted
from meltano_lineage.sql.text import Printer
from meltano_lineage.sql.values import SqlField, Value

MAX_COLUMNS = 20_000
MAX_WORK = 5_000_000
"""Columns and edges handled for one statement."""


_TRIGGER_TABLES = ("inserted", "deleted")
_TRIGGER_ROWS = Gap(
    "The rows that a trigger runs for are not followed.", "Select them from their table instead."
)
_DECORATORS = {
    "bigquery": re.compile(r"\$(\d+|__\w+__)$|@-?\d+(--?\d*)?$"),
    "databricks": re.compile(r"@(v\d+|\d{17})$"),
}
"""What names one partition or one version of a table."""
_dataset_name = lru_cache(maxsize=1024)(DatasetName)
"""All the edges from a table share its name."""


class UnsupportedError(Exception):
    """A statement cannot be followed. The message says why, and quotes no literal."""


@dataclass(eq=False)
class Derived:
    """A CTE or a temporary table: what it holds, and which tables that came from."""

    relation: Relation
    reads: dict[str, Table] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    used: bool = False


@dataclass
class Write:
    """One effect of a statement. With no table, it is a query's result."""

    table: Table | None
    relation: Relation
    reads: dict[str, Table]
    replaces: bool = False
    type: str | None = None
    alters: bool = False


class Context:
    def __init__(self, rules: Rules, session: Session, lookup: Lookup, script: str) -> None:
        self.rules = rules
        self.printer = Printer(rules, script)
        self.namespace = session.namespace
        self.database = session.database
        self.search_path = [session.schema] if session.schema else []
        self.temporary: dict[str, Derived] = {}
        self.variables: frozenset[str] = frozenset()
        self._routine = 0
        self._outside = self.database, self.search_path
        self.named_by_values: set[str] = set()
        """The columns that a PIVOT named after its values, and that no SQL has spelled."""
        self._lookup = lookup
        self._tables: dict[str, Table] = {}
        self._files: dict[str, DatasetName] = {}
        self.begin()

    def enter(self, piece: Piece) -> None:
        """Go to where a statement stands. What a routine sets holds only inside it."""
        self.variables, self.printer.source = piece.variables, piece.source
        if piece.routine == self._routine:
            return
        if self._routine and self.rules.is_tsql:  # Its routines cannot change the database.
            self.temporary = {k: v for k, v in self.temporary.items() if k not in _TRIGGER_TABLES}
        elif self._routine:
            self.database, self.search_path = self._outside
        self._routine = piece.routine
        self._outside = self.database, self.search_path
        for name in _TRIGGER_TABLES if piece.in_trigger else ():
            self.temporary[name] = Derived(unlisted(Value()), gaps=[_TRIGGER_ROWS])

    def begin(self) -> None:
        """Start on the next statement."""
        self.reads: dict[str, Table] = {}
        self.gaps: dict[Gap, None] = {}
        self.writes: list[Write] = []
        self.ctes: list[Derived] = []
        self._work = 0

    def gap(self, reason: str, fix: str = GIVE_COLUMNS) -> None:
        self.gaps[Gap(reason, fix)] = None

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise UnsupportedError(f"it takes more than {MAX_WORK:,} steps to follow")

    def field(self, name: str, value: Value) -> SqlField:
        return SqlField(name, self.rules.key(name), value)

    @contextmanager
    def reading(self) -> Iterator[dict[str, Table]]:
        """Collect the tables read in a block, apart from the rest of the statement's."""
        outer, self.reads = self.reads, {}
        try:
            yield self.reads
        finally:
            self.reads = outer

    def read(self, table: Table | Derived) -> Relation:
        if isinstance(table, Table):
            self.reads[table.name] = table
            return table.relation()
        table.used = True
        self.reads.update(table.reads)
        self.gaps.update(dict.fromkeys(table.gaps))
        return table.relation

    def parts(self, node: exp.Expr) -> list[str]:
        """A table's name as it is stored, before defaults. T-SQL's `db..t` has an empty part."""
        if isinstance(node.this, exp.DynamicIdentifier) and node.this.this.is_string:
            node = exp.to_table(node.this.name, dialect=self.rules.dialect)
        names = node.parts if isinstance(node, exp.Table) else []
        if not names or not all(isinstance(name, exp.Identifier) for name in names):
            raise UnsupportedError("a table's name is only known when it runs")
        parts = [self.rules.stored(name) for name in names]
        parts[-1] = public_name(parts[-1]) if "://" in parts[-1] else parts[-1]  # Spark's paths.
        if decorator := _DECORATORS.get(self.rules.name):
            parts[-1] = decorator.sub("", parts[-1])
        if node.args.get("catalog") and not node.args.get("db"):
            parts.insert(1, "")
        if names[-1].args.get("temporary") or names[-1].args.get("global_"):
            parts[-1] = "#" + parts[-1]
        return parts

    def temporary_key(self, node: exp.Expr) -> str:
        if isinstance(node.this, exp.Parameter):
            return "@" + node.this.name.lower()
        parts = self.parts(node)
        in_temporary_schema = len(parts) == 2 and parts[0].lower() in self.rules.temporary_schemas
        if in_temporary_schema or parts[-1].startswith("#"):
            parts = parts[-1:]
        # Elsewhere, these live in no schema.
        if self.rules.name in {"snowflake", "clickhouse"} or self.rules.is_mysql:
            return self.rules.key(self._candidates(parts)[0])
        return self.rules.key(".".join(parts))

    def find(self, node: exp.Expr) -> Table | Derived:
        """The temporary or real table that a name stands for."""
        key = self.temporary_key(node)
        if key in self.temporary:
            return self.temporary[key]
        if key.startswith(("#", "@")):
            raise UnsupportedError(f"the temporary table {key} is made elsewhere")
        names = self._candidates(self.parts(node))
        tables = [self.table(name) for name in names]
        found = next((table for table in tables if table.known), None)
        if found is None and len(tables) > 1:
            raise UnsupportedError(f"it is not known which of {' and '.join(names)} exists")
        return found or tables[0]

    def created(self, node: exp.Expr) -> Table:
        return self.table(self.full_name(node))

    def full_name(self, node: exp.Expr) -> str:
        return self._candidates(self.parts(node))[0]

    def file(self, dataset: DatasetName) -> Table:
        """A file or a stage, as a table under a name that no table has."""
        name = dataset.name
        if dataset.namespace != self.namespace:
            name = f"{dataset.namespace}/{name.lstrip('/')}"
        self._files[name] = dataset
        return self.table(name)

    def dataset(self, table: str) -> DatasetName:
        return self._files.get(table) or _dataset_name(self.namespace, table)

    def table(self, name: str) -> Table:
        key = self._table_key(name)
        if key not in self._tables:
            file = self._files.get(name)
            known = self._lookup(file or name, self.rules.tables_ignore_case and not file)
            table = self._tables[key] = Table(known.name.name if known and not file else name)
            table.known = bool(known and known.columns)
            table.listed = [
                table.add(column.name, self.rules.key(column.name), column.type, column.description)
                for column in sure_columns(known)
            ]
        return self._tables[key]

    def define(self, name: str, relation: Relation | None) -> Table:
        """Give a table these columns from now on. None forgets them."""
        table = Table(name, known=relation is not None and not relation.rests)
        for column in relation.fields if relation else ():
            table.add(column.name, column.key, column.value.type, column.value.description)
        self._tables[self._table_key(name)] = table
        return table

    def _table_key(self, name: str) -> str:
        return name.lower() if self.rules.tables_ignore_case and name not in self._files else name

    def _candidates(self, parts: list[str]) -> list[str]:
        """The full names that these parts may stand for, in the order they are searched."""
        schemas = self.search_path
        if self.rules.name_parts == 2:
            default = schemas[0] if schemas else self.database
            return [".".join([default, *parts] if default and len(parts) == 1 else parts)]
        if len(parts) > 2:
            return [".".join(part or self.rules.default_schema or "dbo" for part in parts)]
        database = [self.database] if self.database else []
        if len(parts) == 1:
            return [".".join([*database, schema, *parts]) for schema in schemas] or parts
        if self.rules.name == "duckdb" and parts[0].lower() == (self.database or "").lower():
            return [".".join([*database, (schemas or [self.rules.default_schema])[0], parts[1]])]
        return [".".join([*database, *parts])]
