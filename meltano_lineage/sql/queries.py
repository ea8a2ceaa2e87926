"""Queries: SELECT, set operations, VALUES and the CTEs before them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from meltano_lineage.core.kinds import Kind
from meltano_lineage.sql.context import Derived, UnsupportedError
from meltano_lineage.sql.expressions import evaluate, indirect, positional
from meltano_lineage.sql.from_clause import add_item, add_joins, renamed
from meltano_lineage.sql.pivots import pivoted
from meltano_lineage.sql.projections import project
from meltano_lineage.sql.relations import Relation, Rest
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.values import Indirect, SqlField, Value, either
from meltano_lineage.sql.writes import CHANGES, change


def resolve(node: exp.Expr, outer: SqlScope) -> Relation:
    """The columns that a query gives. A statement that changes a table gives its RETURNING."""
    scope = with_ctes(node, outer)
    if isinstance(node, exp.Select):
        return _select(node, scope)
    if isinstance(node, exp.SetOperation):
        return _limited(node, _combine(node, scope), scope)
    if isinstance(node, exp.Values):
        return _values(node, scope)
    if isinstance(node, CHANGES):
        return change(node, scope)
    if isinstance(node, exp.Pivot):
        add_item(node.this, scope)
        return pivoted(node, scope)
    if isinstance(node, exp.Table | exp.Final) or node.args.get("joins") or node.args.get("pivots"):
        add_item(node, scope)
        return scope.joined
    if isinstance(node, exp.Subquery | exp.Paren):
        return _limited(node, resolve(node.this, scope), scope)
    raise UnsupportedError("it holds a kind of query that is not understood")


def with_ctes(node: exp.Expr, outer: SqlScope) -> SqlScope:
    """A new scope in which a node's CTEs can be read. Each is resolved once."""
    scope, context = outer.inner(), outer.context
    clause = node.args.get("with_")
    if not clause:
        return scope
    scope.ctes = outer.ctes.new_child()
    may_recurse = clause.args.get("recursive") or context.rules.recursive_is_optional
    for cte in clause.expressions:
        alias = cte.args["alias"]
        key = context.rules.key_of(alias.this)
        if cte.args.get("scalar"):
            _name_expression(key, cte.this, scope)
            continue
        with context.reading() as reads:
            if may_recurse and _reads_itself(cte.this.unnest(), key, scope):
                relation = _recursive(cte.this.unnest(), key, alias.columns, scope)
            else:
                relation = renamed(resolve(cte.this, scope), alias.columns, scope)
        scope.ctes[key] = Derived(relation, reads)
        if not isinstance(cte.this, CHANGES):
            context.ctes.append(scope.ctes[key])
    return scope


def _name_expression(key: str, expression: exp.Expr, scope: SqlScope) -> None:
    """ClickHouse's `WITH x + 1 AS y`. sqlglot reads the arrow of a lambda there as JSON's."""
    expression = expression.copy()
    arrow = expression.find(exp.JSONExtract)
    if arrow and "start" not in arrow.meta:
        key += "()"
        parameters = {column.name for column in arrow.this.find_all(exp.Column)}
        for column in list(expression.find_all(exp.Column)):
            if column.parts[0].name in parameters:
                column.replace(exp.to_identifier(column.name))
    scope.expressions[key] = partial(evaluate, expression)


def _branches(node: exp.Expr) -> tuple[exp.Expr, list[exp.SetOperation]]:
    """The first query of a chain of set operations, and each operation after it."""
    operations: list[exp.SetOperation] = []
    while isinstance(node, exp.SetOperation) and not (operations and node.args.get("with_")):
        operations.append(node)
        node = node.this
    return node, operations[::-1]


def _reads_itself(body: exp.Expr, key: str, scope: SqlScope) -> bool:
    return any(
        not table.db and table.this and scope.rules.key_of(table.this) == key
        for operation in _branches(body)[1]
        for table in operation.expression.find_all(exp.Table)
    )


def _recursive(body: exp.Expr, key: str, names: list[exp.Expr], scope: SqlScope) -> Relation:
    """Feed a CTE its own columns until no more sources turn up."""

    def reach(relation: Relation) -> object:
        return set(relation.rows), [
            (
                {place: derivation[:2] for place, derivation in value.sources.items()},
                set(value.indirect),
            )
            for _, _, value in relation.fields
        ]

    relation = renamed(resolve(_branches(body)[0], with_ctes(body, scope)), names, scope)
    while True:
        scope.ctes[key] = Derived(relation)
        before, relation = relation, renamed(resolve(body, scope), names, scope)
        if reach(before) == reach(relation):
            return relation


def _select(node: exp.Select, scope: SqlScope) -> Relation:
    rules, clauses = scope.rules, node.args
    if from_ := clauses.get("from_"):
        add_item(from_.this, scope)
    if rules.name == "clickhouse":
        scope.expressions |= _named_expressions(node, scope)
    add_joins(clauses.get("joins"), scope)
    add_joins(clauses.get("laterals"), scope)
    if clauses.get("match"):
        raise UnsupportedError("MATCH_RECOGNIZE is not understood")
    scope.windows = {rules.key_of(window.this): window for window in clauses.get("windows") or ()}
    scope.has_levels = bool(clauses.get("connect"))
    scope.reads_own_table = not _is_correlated(node) or _selects_its_own(node)
    result = project(node.expressions, scope)
    if clauses.get("kind") == "VALUE" and (members := result.fields[0].value.members):
        result = Relation(members)
    scope.reads_own_table = not _is_correlated(node)
    rows = dict(scope.joined.rows)
    for clause in ("where", "prewhere", "connect"):
        rows.update(indirect(clauses.get(clause), scope, "FILTER"))
    scope.aliases = {
        key: found[0] for key, found in result.by_key.items() if key not in scope.joined.by_key
    }
    if group := clauses.get("group"):
        rows.update(_grouping(group, node, result, scope))
    for clause in ("having", "qualify"):
        rows.update(indirect(clauses.get(clause), scope, "FILTER"))
    if (distinct := clauses.get("distinct")) and (on := distinct.args.get("on")):
        rows.update(_keys(on.expressions or [on.unnest()], result, scope, "GROUP_BY", True))
    result.rows = rows
    scope.context.spend(len(rows))
    return _limited(node, result, scope)


def _named_expressions(node: exp.Select, scope: SqlScope) -> dict[str, Callable[[SqlScope], Value]]:
    def in_own_query(expression: exp.Expr, _: SqlScope) -> Value:
        scope.context.spend(100)
        return evaluate(expression, scope)

    parts = filter(None, [*node.expressions, node.args.get("where")])
    return {
        scope.rules.key_of(named.args["alias"]): partial(in_own_query, named.this)
        for part in parts
        for named in part.walk(prune=lambda inner: isinstance(inner, exp.Query | exp.Star))
        if type(named) is exp.Alias
    }


def _is_correlated(node: exp.Expr) -> bool:
    """Whether a query is in a place where it commonly uses the columns of the query around it."""
    while isinstance(node.parent, exp.Subquery | exp.SetOperation):
        node = node.parent
    return not isinstance(node.parent, exp.From | exp.Join | exp.CTE | exp.Insert | exp.Merge)


def _selects_its_own(node: exp.Select) -> bool:
    """A subquery is not there to give back one outer column, or to sum up outer columns alone."""
    if len(node.expressions) > 1:
        return False
    item = node.expressions[0]
    if len({column.parts[0].name.lower() for column in item.find_all(exp.Column)}) == 1:
        return True
    return isinstance(item.unalias(), exp.AggFunc) and not node.args.get("where")


def _grouping(group: exp.Expr, node: exp.Select, result: Relation, scope: SqlScope) -> Indirect:
    keys = list(group.iter_expressions())
    if group.args.get("all") and not keys:
        keys = [item for item in node.expressions if not item.find(exp.AggFunc, exp.Window)]
    return _keys(keys, result, scope, "GROUP_BY", scope.rules.name == "bigquery")


def _keys(
    keys: list[exp.Expr], result: Relation, scope: SqlScope, kind: Kind, aliases_first: bool
) -> Indirect:
    """The columns behind GROUP BY or ORDER BY, which may also name or number the result's."""
    rows: Indirect = {}
    for key in keys:
        name = scope.rules.key_of(key) if type(key) is exp.Column and not key.table else ""
        if isinstance(key, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            rows.update(_keys(key.expressions, result, scope, kind, aliases_first))
        elif isinstance(key, exp.Literal) and key.is_int:
            rows.update(positional(key, result, scope).as_indirect(kind))
        elif aliases_first and name and name in result.by_key:
            rows.update(result.by_key[name][0].value.as_indirect(kind))
        else:
            rows.update(indirect(key, scope, kind))
    return rows


def _limited(node: exp.Expr, result: Relation, scope: SqlScope) -> Relation:
    """ORDER BY decides on rows only where some are cut off."""
    order, distinct = node.args.get("order"), node.args.get("distinct")
    picks_first = isinstance(distinct, exp.Distinct) and distinct.args.get("on")
    if not order or not (node.args.get("limit") or node.args.get("offset") or picks_first):
        return result
    if not isinstance(node, exp.Select):
        scope.joined = result
    keys = [ordered.this for ordered in order.expressions]
    if isinstance(keys[0], exp.Var):  # ORDER BY ALL
        return replace(result, rows=result.rows | scope.whole_row(result).as_indirect("SORT"))
    return replace(result, rows=result.rows | _keys(keys, result, scope, "SORT", True))


def _values(node: exp.Values, scope: SqlScope) -> Relation:
    rules = scope.rules
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    return Relation(
        [
            scope.context.field(
                f"col{at}" if rules.name == "duckdb" else rules.fold(f"column{at + 1}"),
                either(evaluate(cell, scope) for cell in cells),
            )
            for at, cells in enumerate(zip(*rows, strict=False))
        ]
    )


def _combine(node: exp.SetOperation, scope: SqlScope) -> Relation:
    first, operations = _branches(node)
    start = resolve(first, scope)
    # The branches' values are collected and merged once, so a long chain takes linear time.
    columns = [[column] for column in start.fields]
    result = replace(start, rows=dict(start.rows))
    for operation in operations:
        other = resolve(operation.expression, scope)
        result.rows.update(other.rows)
        if isinstance(operation, exp.Except):
            result.rows.update(scope.whole_row(other).as_indirect("FILTER"))
            for column in columns:
                result.rows.update(either(one.value for one in column).as_indirect("FILTER"))
        elif operation.args.get("by_name"):
            columns = _by_name(operation, columns, result, other, scope)
        else:
            for column, match in zip(columns[: result.placed], other.leading, strict=False):
                column.append(match)
            scope.note_hidden(result.rests + other.rests)
    return result.having(
        [column[0]._replace(value=either(one.value for one in column)) for column in columns]
    )


def _by_name(
    operation: exp.SetOperation,
    columns: list[list[SqlField]],
    result: Relation,
    other: Relation,
    scope: SqlScope,
) -> list[list[SqlField]]:
    by_key = {column[0].key: column for column in columns}
    ours = list(by_key)
    for column in other.fields:
        by_key.setdefault(column.key, []).append(column)
    if result.rests or other.rests:
        scope.note_hidden(result.rests + other.rests)
        result.rests, result.placed = [Rest()], len(ours) if not result.rests else 0
    if listed := operation.args.get("on"):
        keys = [scope.rules.key_of(name) for name in listed]
    elif operation.kind == "INNER":
        keys = [key for key in ours if key in other.by_key]
    else:
        keys = ours if operation.side == "LEFT" else list(by_key)
    return [by_key[key] for key in keys if key in by_key]
