"""Statements that create or drop tables, or that change the defaults for their names."""

from __future__ import annotations

import re
from dataclasses import replace

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.context import Context, Derived, Write
from meltano_lineage.sql.from_clause import renamed
from meltano_lineage.sql.relations import Relation, side_by_side, unlisted
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.types import declared_type
from meltano_lineage.sql.values import Value

_READS_ELSEWHERE = re.compile(
    "distributed|merge|mrg_myisam|federated|buffer|dictionary|mysql|postgresql|kafka|s3|url",
    re.IGNORECASE,
)
_CREATES_TEMPORARY = re.compile(
    r"create (or replace |local |global )*(temp|temporary|volatile) (table|view) "
    r"(if not exists )?(?P<name>\w+)",
    re.IGNORECASE,
)


def create(node: exp.Create, scope: SqlScope) -> None:
    context = scope.context
    table, listed = node.this, []
    if isinstance(table, exp.Schema):
        table, listed = table.this, table.expressions
    properties = node.args["properties"].expressions if node.args.get("properties") else []
    temporary = any(isinstance(one, exp.TemporaryProperty) for one in properties)
    clone = node.args.get("clone")
    if to := next((one for one in properties if isinstance(one, exp.ToTableProperty)), None):
        _feed(table, to.this, node.expression, scope)
        return
    if context.rules.name == "clickhouse" and isinstance(node.expression, exp.Table):
        # `CREATE TABLE a AS b` copies no rows.
        properties, node = [exp.LikeProperty(this=node.expression), *properties], exp.Create()
    _note_outside_rows(properties, context)
    if query := clone.this if clone else node.expression:
        columns: list[exp.Expr] = [
            one for one in listed if isinstance(one, exp.Identifier | exp.ColumnDef)
        ]
        relation = _filled(scope.run(query, scope), columns, scope)
    elif node.args.get("exists") and not temporary and context.created(table).known:
        return
    else:
        relation = _declared([*properties, *listed], scope)
    store(table, relation, context, temporary, "VIEW" if node.kind == "VIEW" else None)


def _feed(view: exp.Expr, table: exp.Expr, query: exp.Expr, scope: SqlScope) -> None:
    """ClickHouse's `MATERIALIZED VIEW ... TO` inserts by name, and then reads as that table."""
    context = scope.context
    table = table.this if isinstance(table, exp.Schema) else table
    scope.run(exp.Insert(this=table, expression=query, by_name=True), scope)
    with context.reading() as reads:
        relation = context.read(context.find(table))
    context.temporary[context.temporary_key(view)] = Derived(relation, reads)


def _note_outside_rows(properties: list[exp.Expr], context: Context) -> None:
    engines = [one.this.name for one in properties if isinstance(one, exp.EngineProperty)]
    if any(_READS_ELSEWHERE.fullmatch(engine) for engine in engines):
        context.gap(
            "The table's engine takes its rows from elsewhere, which is not followed.",
            "Read the tables behind it, or a view of them.",
        )


def store(
    node: exp.Expr, relation: Relation, context: Context, temporary: bool, kind: str | None = None
) -> None:
    """Make a table that holds this relation."""
    key = context.temporary_key(node)
    if temporary or key.startswith(("#", "@")):
        context.temporary[key] = Derived(relation, dict(context.reads), list(context.gaps))
    else:
        context.writes.append(Write(context.created(node), relation, context.reads, True, kind))


def _filled(relation: Relation, columns: list[exp.Expr], scope: SqlScope) -> Relation:
    """A query's result under the column list of its CREATE."""
    if scope.rules.is_mysql and any(column.args.get("kind") for column in columns):
        # MySQL matches them by name, and puts those that the query lacks first.
        declared = _declared(columns, scope).fields
        extra = Relation([column for column in declared if column.key not in relation.by_key])
        return side_by_side([extra, relation])
    relation = renamed(relation, list(columns), scope)
    fields = [
        old._replace(value=described(column, old.value))
        for column, old in zip(columns, relation.fields, strict=False)
    ]
    return relation.having(fields + relation.fields[len(fields) :])


def described(column: exp.Expr, value: Value) -> Value:
    kind, comment = column.args.get("kind"), column.find(exp.CommentColumnConstraint)
    return replace(
        value,
        type=declared_type(kind) if kind else value.type,
        description=comment.name if comment else value.description,
    )


def _declared(items: list[exp.Expr], scope: SqlScope) -> Relation:
    context, parts = scope.context, []
    for item in items:
        if isinstance(item, exp.ColumnDef | exp.Identifier):
            column = context.field(context.rules.stored(item), described(item, Value()))
            parts.append(Relation([column]))
        elif isinstance(item, exp.LikeProperty | exp.InheritsProperty | exp.PartitionedOfProperty):
            with context.reading():
                models = [
                    scope.run(table, scope)
                    for table in item.expressions or [item.this]
                    if isinstance(table, exp.Table)
                ] or [scope.run(item.this, scope)]
            for model in models:
                empty = [f._replace(value=Value(type=f.value.type)) for f in model.fields]
                parts.append(unlisted() if model.rests else Relation(empty))
    return side_by_side(parts or [unlisted()])


def declare(node: exp.Declare, scope: SqlScope) -> None:
    """T-SQL's table variables are temporary tables."""
    for item in node.expressions:
        names = item.this if isinstance(item.this, list) else [item.this]
        if isinstance(columns := item.args.get("kind"), exp.Schema):
            store(
                exp.Table(this=names[0]), _declared(columns.expressions, scope), scope.context, True
            )


def note_lost_temporary(tokens: list[Token], context: Context) -> None:
    """A temporary table whose CREATE was left out must not pass for a real table later."""
    head = " ".join(token.text for token in tokens[:12])
    if made := _CREATES_TEMPORARY.match(head):
        name = exp.table_(made["name"])
        context.temporary[context.temporary_key(name)] = Derived(unlisted())


def drop(node: exp.Drop, context: Context) -> None:
    if node.kind in {"TABLE", "VIEW"}:
        for table in node.args.get("tables") or [node.this]:
            context.temporary.pop(context.temporary_key(table), None)


def use(node: exp.Use, context: Context) -> None:
    rules, kind = context.rules, node.text("kind").upper()
    if kind not in {"", "DATABASE", "SCHEMA", "CATALOG"} or not node.this:
        return
    *database, last = context.parts(node.this)
    names_database = (
        kind == "CATALOG" or rules.is_tsql or (rules.name == "snowflake" and kind != "SCHEMA")
    )
    if database:
        context.database, context.search_path = database[0], [last]
    elif names_database or last == context.database:
        context.database = last
        if rules.name in {"snowflake", "duckdb"}:
            context.search_path = [rules.default_schema]
    else:
        context.search_path = [last]


def search_path(tokens: list[Token], context: Context) -> list[str] | None:
    """The schemas of `SET search_path`, read from its tokens since sqlglot parses few forms."""
    words = [token.text.lower() for token in tokens[:4]]
    if words[0] != "set" or not {"search_path", "schema"} & set(words[1:3]):
        return None
    rules, schemas = context.rules, []
    start = 2 if words[1] in {"search_path", "schema"} else 3
    for token in tokens[start:]:
        if token.token_type is TokenType.STRING:
            schemas += [name.strip() for name in token.text.split(",")]
        elif token.token_type is TokenType.IDENTIFIER:
            schemas.append(token.text)
        elif token.text.lower() not in {"to", "=", ","}:
            schemas.append(rules.fold(token.text))
    return [name for name in schemas if name not in {"$user", "pg_catalog", "pg_temp", ""}]
