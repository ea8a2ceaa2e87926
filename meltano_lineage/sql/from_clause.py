"""FROM: tables, subqueries and the joins between them."""

from __future__ import annotations

from sqlglot import exp

from meltano_lineage.sql.context import Derived
from meltano_lineage.sql.expressions import indirect
from meltano_lineage.sql.functions import navigated, table_function
from meltano_lineage.sql.pivots import pivoted
from meltano_lineage.sql.relations import Relation, Table, hiding, side_by_side, unlisted
from meltano_lineage.sql.scope import FromItem, SqlScope
from meltano_lineage.sql.values import DERIVED, SqlField, Value, either

_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".xlsx")


def add_item(node: exp.Expr, scope: SqlScope) -> None:
    """Bring an item of FROM, and any joins that hang on it, into scope."""
    scope.joined = side_by_side([scope.joined, _item(node, scope)])


def add_joins(joins: list[exp.Expr] | None, scope: SqlScope) -> None:
    for join in joins or ():
        scope.joined = _join(scope.joined, join, scope)


def renamed(relation: Relation, names: list[exp.Expr], scope: SqlScope) -> Relation:
    """A relation under a column list, such as the `(a, b)` of `t(a, b)`."""
    if not names:
        return relation
    context, leading = scope.context, relation.leading
    stored = [context.rules.stored(name) for name in names]
    fields = [context.field(name, old.value) for name, old in zip(stored, leading, strict=False)]
    if len(names) <= len(leading) or not relation.rests:
        return relation.having(fields + relation.fields[len(fields) :])
    shared = relation.rests[0].value if len(relation.rests) == 1 else None
    if not shared:
        scope.note_hidden(relation.rests)
    fields += [context.field(name, shared or Value()) for name in stored[len(fields) :]]
    return Relation(fields, rows=relation.rows)


def _item(node: exp.Expr, scope: SqlScope) -> Relation:
    if isinstance(node, exp.Final):  # It only merges rows.
        node = node.this
    first = len(scope.items)
    is_bracketed = isinstance(node, exp.Subquery) and not node.alias
    if is_bracketed and isinstance(node.this, exp.Table | exp.Subquery):
        relation = _item(node.this, scope)
    else:
        scope.items.append(_leaf(node, scope))
        relation = scope.items[-1].relation
    relation = _pivots(node, relation, first, scope)
    for join in node.args.get("joins") or ():
        relation = _join(relation, join, scope)
    return relation


def _pivots(node: exp.Expr, relation: Relation, first: int, scope: SqlScope) -> Relation:
    for pivot in node.args.get("pivots") or ():
        inner = scope.inner()
        inner.items, inner.joined = scope.items[first:], relation
        relation = pivoted(pivot, inner)
        names = scope.items[-1].names
        if alias := pivot.args.get("alias"):
            names = (scope.rules.key_of(alias.this),)
            relation = renamed(relation, alias.columns, scope)
        scope.items[first:] = [FromItem(names, relation)]
    return relation


def _leaf(node: exp.Expr, scope: SqlScope) -> FromItem:
    rules = scope.rules
    alias = node.args.get("alias")
    if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        alias = alias or node.this.args.get("alias")
    if found := navigated(node, scope):
        return found
    if isinstance(node, exp.Table) and not _is_call(node.this):
        names, relation = _table(node, scope)
    elif isinstance(node, exp.Subquery | exp.Values):
        # Only these two let a subquery see the items before it without the word LATERAL.
        sees_siblings = rules.name in {"duckdb", "snowflake"} or isinstance(node, exp.Values)
        around = (
            scope if sees_siblings else SqlScope(scope.context, scope.run, scope.ctes, scope.outer)
        )
        body = node.this if isinstance(node, exp.Subquery) else node
        names, relation = (), scope.run(body, around)
    elif isinstance(node.this, exp.Query | exp.Values):
        names, relation = (), scope.run(node.this, scope)
    else:
        return table_function(node, scope)
    if isinstance(alias, exp.TableAlias):
        names = (rules.key_of(alias.this),) if alias.this else names
        relation = renamed(relation, alias.columns, scope)
    return FromItem(names, relation)


def _is_call(node: exp.Expr | None) -> bool:
    if isinstance(node, exp.Dot):
        node = node.expression
    return node is None or (
        isinstance(node, exp.Func) and not isinstance(node, exp.DynamicIdentifier)
    )


def _table(node: exp.Table, scope: SqlScope) -> tuple[tuple[str, ...], Relation]:
    context, rules = scope.context, scope.rules
    is_file = rules.name == "duckdb" and (
        "/" in node.name or node.name.lower().endswith(_FILE_ENDINGS)
    )
    if is_file or isinstance(node.this, exp.Var | exp.Literal):
        context.gap("A file or a stage is read, which is not followed.", "Load it into a table.")
        return (), unlisted(Value())
    key = rules.key_of(node.this)
    if not node.db and key in scope.ctes:
        return (key,), context.read(scope.ctes[key])
    if not node.db and key.lower() == "dual":
        return (), Relation()
    table = context.find(node)
    return names_of(node, table, scope), context.read(table)


def names_of(node: exp.Expr, table: Table | Derived, scope: SqlScope) -> tuple[str, ...]:
    """What may qualify the columns of a table that has no alias."""
    if isinstance(table, Derived):
        return (scope.rules.key_of(node.this),)
    return tuple(map(scope.rules.key, table.name.split(".")))


def _join(left: Relation, join: exp.Expr, scope: SqlScope) -> Relation:
    if not isinstance(join, exp.Join):
        return side_by_side([left, _item(join, scope)])
    before, first = scope.joined, len(scope.items)
    scope.joined = left
    right = _item(join.this, scope)
    shared = list(map(scope.rules.stored, join.args.get("using") or ()))
    if join.method == "NATURAL":
        shared = [column.name for column in left.fields if column.key in right.by_key]
        scope.note_hidden(left.rests + right.rests)
    both = merged(left, right, shared, join.side, scope)
    scope.joined = both
    for clause in ("on", "match_condition"):
        both.rows.update(indirect(join.args.get(clause), scope, "JOIN"))
    scope.context.spend(len(both.fields) + len(both.rows))
    if join.kind in {"SEMI", "ANTI"}:
        del scope.items[first:]
        both = Relation(left.fields, left.rests, both.rows, left.placed)
    both = _pivots(join, both, 0, scope)
    scope.joined = before
    return both


def merged(
    left: Relation, right: Relation, shared: list[str], side: str, scope: SqlScope
) -> Relation:
    """Two relations joined, with one column for each name of USING."""
    both = side_by_side([left, right])
    if not shared:
        return both
    keys: dict[str, SqlField] = {}
    for name in shared:
        ours, theirs = scope.within(left, name), scope.within(right, name)
        both.rows.update(ours.value.as_indirect("JOIN") | theirs.value.as_indirect("JOIN"))
        value = theirs.value if side == "RIGHT" else ours.value
        if side == "FULL":
            value = either([ours.value, theirs.value], DERIVED)
            value.type = ours.value.type
        keys[ours.key] = ours._replace(value=value)
    others = [column for column in right.fields if column.key not in keys]
    if scope.rules.name in {"duckdb", "sqlite"} and not left.rests:
        fields = [keys.get(column.key, column) for column in left.fields]
    else:
        fields = [*keys.values(), *(column for column in left.fields if column.key not in keys)]
    return Relation(
        fields + others, hiding(both.rests, set(keys)), both.rows, 0 if both.rests else None
    )
