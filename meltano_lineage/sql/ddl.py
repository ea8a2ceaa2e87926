"""Statements that create or drop tables, or that change the defaults for their names."""

from __future__ import annotations

import re
from dataclasses import replace

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.context import Context, Derived, Write
from meltano_lineage.sql.expressions import evaluate
from meltano_lineage.sql.from_clause import names_of, renamed
from meltano_lineage.sql.locations import locate
from meltano_lineage.sql.moves import move_rows
from meltano_lineage.sql.relations import Relation, side_by_side, unlisted
from meltano_lineage.sql.scope import FromItem, SqlScope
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
        if _places(properties):
            context.gap(
                "The table's rows are also files at its location, which is not followed.",
                "Read the table, and not its files.",
            )
    elif node.args.get("exists") and not temporary and context.created(table).known:
        return
    else:
        relation = _declared([*properties, *listed], scope)
        if node.kind != "VIEW":
            _create_empty(table, relation, [*properties, *listed], temporary, scope)
            return
    store(table, relation, context, temporary, "VIEW" if node.kind == "VIEW" else None)


def _create_empty(
    node: exp.Expr, relation: Relation, items: list[exp.Expr], temporary: bool, scope: SqlScope
) -> None:
    """A table with no query may still compute columns, or share its rows with a parent."""
    context = scope.context
    _read_outside_files(items, context)
    formulas = {scope.rules.key_of(c): found for c in items if (found := _formula(c, scope))}
    parents = [
        (parent.this if isinstance(parent, exp.Schema) else parent, one)
        for one in items
        if isinstance(one, exp.InheritsProperty | exp.PartitionedOfProperty)
        for parent in one.expressions or [one.this]
    ]
    if temporary or context.temporary_key(node).startswith("#"):
        if formulas or parents:
            context.gap(
                "A temporary table's generated columns and parents are not followed.",
                "Compute the columns where the table is filled.",
            )
        store(node, relation, context, True)
        return
    table = context.define(context.created(node).name, relation)
    own = scope.inner()
    own.joined = table.relation()
    own.items = [FromItem(names_of(node, table, scope), own.joined)]
    values = {key: evaluate(formula, own) for key, formula in formulas.items()}
    for parent, link in parents:
        if isinstance(link, exp.PartitionedOfProperty):  # Rows put into the parent land here.
            values |= {f.key: f.value for f in context.read(context.find(parent)).fields}
    fields = [
        f._replace(value=replace(values[f.key], type=f.value.type, description=f.value.description))
        if f.key in values
        else f
        for f in relation.fields
    ]
    context.writes.append(Write(table, relation.having(fields), context.reads, replaces=True))
    for parent, _ in parents:
        move_rows(node, parent, scope)


def _places(properties: list[exp.Expr]) -> list[exp.Expr]:
    """Where a table keeps its files, if its statement says so."""
    options = [o for p in properties if isinstance(p, exp.OptionsProperty) for o in p.expressions]
    return [
        one.args.get("value") or one.this
        for one in (*properties, *options)
        if isinstance(one, exp.LocationProperty)
        or (type(one) is exp.Property and one.name.lower() in {"path", "uris", "location"})
    ]


def _read_outside_files(properties: list[exp.Expr], context: Context) -> None:
    """An external table shows the rows of files."""
    places = _places(properties)
    for place in places:
        for text in [one.name for one in place.find_all(exp.Literal)] or [place.name]:
            if file := locate(text, False, context):
                context.read(context.file(file))
    if places or any(isinstance(one, exp.ExternalProperty) for one in properties):
        context.gap(
            "The table shows the rows of files, whose columns are not followed.",
            "Load them with Meltano, or copy them into a table by name.",
        )


def _formula(column: exp.Expr, scope: SqlScope) -> exp.Expr | None:
    """What a column is computed from, if that names any column."""
    for constraint in column.args.get("constraints") or ():
        kind = constraint.args.get("kind") or constraint
        is_default = isinstance(kind, exp.DefaultColumnConstraint)
        formula: exp.Expr | None = None
        if isinstance(kind, exp.GeneratedAsIdentityColumnConstraint):
            formula = kind.expression
        elif isinstance(kind, exp.ComputedColumnConstraint) or (
            is_default and scope.rules.name in {"clickhouse", "mysql", "snowflake"}
        ):
            formula = kind.this
        if formula and formula.find(exp.Column):
            return formula
    return None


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
    whole = side_by_side(parts or [unlisted()])
    # A column that a table both inherits and declares is one column.
    return whole.having([same[0] for same in whole.by_key.values()])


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
    elif names_database or (rules.name == "duckdb" and last == context.database):
        context.database = last
        if rules.name in {"snowflake", "duckdb"}:
            context.search_path = [rules.default_schema]
        elif kind == "CATALOG":
            context.search_path = ["default"]
        elif rules.is_tsql:
            context.search_path = context.search_path or ["dbo"]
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
