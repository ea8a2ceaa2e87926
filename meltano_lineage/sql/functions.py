"""Functions in FROM: UNNEST, FLATTEN and their like. Their columns come from their arguments."""

from __future__ import annotations

import re
from dataclasses import replace

from sqlglot import exp

from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.sql.expressions import evaluate
from meltano_lineage.sql.relations import Relation, members_of, unlisted
from meltano_lineage.sql.scope import FromItem, SqlScope
from meltano_lineage.sql.types import declared_type
from meltano_lineage.sql.values import DERIVED, SqlField, Value, either

_COLUMNS = {
    r"flatten": "seq key path index value this",
    r"(strtok_)?split_to_table": "seq index value",
    r"jsonb?_each(_text)?|each": "key value",
    r"jsonb?_array_elements(_text)?|string_split": "value",
    r"openjson": "key value type",
    r"explode(_outer)?": "col",
    r"posexplode(_outer)?": "pos col",
}
_ONE_COLUMN = re.compile(
    r"unnest|range|generate_(series|subscripts)|(regexp_split|string)_to_table|regexp_matches"
    r"|jsonb?_(object_keys|path_query)"
)
_BUILT_IN = re.compile("|".join([*_COLUMNS, _ONE_COLUMN.pattern, "generator"]))


def table_function(node: exp.Expr, scope: SqlScope) -> FromItem:
    context, rules = scope.context, scope.rules
    call = node if isinstance(node, exp.Unnest) else node.this or node
    call = call.expression if isinstance(call, exp.Dot) else call
    alias = node.args.get("alias") or call.args.get("alias") or exp.TableAlias()
    if isinstance(call, exp.Unnest) and rules.name == "bigquery":
        offset = call.args.get("offset")
        return _element(call.expressions[0], next(iter(alias.columns), None), offset, scope)
    name = "unnest" if isinstance(call, exp.Unnest) else context.printer.function_name(call)
    label = rules.stored(alias.this) if alias.this else rules.fold(name)
    whole = replace(evaluate(call, scope), type=UNTYPED)
    fields = _own_columns(call, name, label, whole, scope)
    listed = [
        context.field(
            rules.stored(column),
            replace(
                fields[at].value if at < len(fields) else whole,
                type=declared_type(column.args.get("kind")),
            ),
        )
        for at, column in enumerate(alias.columns)
    ]
    offset = call.args.get("offset") or node.args.get("ordinality")
    if offset and (isinstance(offset, exp.Expr) or len(listed) <= len(fields)):
        counter = rules.stored(offset) if isinstance(offset, exp.Expr) else "ordinality"
        listed += [*fields[len(listed) :], context.field(counter, replace(whole, type="integer"))]
    fields = listed + fields[len(listed) :]
    if not whole.sources and not _BUILT_IN.fullmatch(name):
        context.gap(
            f"What the table function {name} reads is not followed.",
            "Select from a table or a view instead.",
        )
    is_element = name == "unnest" and rules.has_structs
    relation = Relation(fields) if fields else unlisted(whole)
    return FromItem((rules.key(label),), relation, whole if is_element else None)


def navigated(node: exp.Expr, scope: SqlScope) -> FromItem | None:
    """Redshift's `FROM customers c, c.orders o AT i`, which unnests a column."""
    if isinstance(node, exp.Pivot) and isinstance(node.this, exp.AtIndex | exp.Alias):
        node = node.this
    index = None
    if isinstance(node, exp.AtIndex):
        node, index = node.this, node.expression
    if isinstance(node, exp.Alias):
        return _element(node.this, node.args["alias"], index, scope)
    rules = scope.rules
    if isinstance(node, exp.Table) and node.db and rules.name in {"redshift", "bigquery"}:
        item = scope.item((rules.key_of(node.parts[0]),))
        if item and len(item.names) == 1:
            path = exp.Column(this=node.parts[1].copy(), table=node.parts[0].copy())
            alias = node.args.get("alias")
            return _element(path, alias.this if alias else node.parts[-1], index, scope)
    if isinstance(node, exp.Unnest) and rules.name == "redshift" and not node.alias:
        return _element(node.expressions[0], node.args["alias"].columns[0], index, scope)
    return None


def _element(array: exp.Expr, alias: exp.Expr | None, index: object, scope: SqlScope) -> FromItem:
    """An array whose alias names the element, not a table."""
    context, rules = scope.context, scope.rules
    value = either([evaluate(array, scope)], DERIVED._replace(step=array.parent or array))
    relation = Relation([context.field(rules.stored(alias), value)]) if alias else members_of(value)
    if index:
        name = rules.stored(index) if isinstance(index, exp.Expr) else "offset"
        relation.fields.append(context.field(name, replace(value, type="integer")))
    return FromItem((rules.key_of(alias),) if alias else (), relation, value)


def _own_columns(
    call: exp.Expr, name: str, label: str, whole: Value, scope: SqlScope
) -> list[SqlField]:
    context, rules = scope.context, scope.rules
    if isinstance(call, exp.Unnest) and len(call.expressions) > 1:
        step = DERIVED._replace(step=call)
        return [context.field(name, either([evaluate(a, scope)], step)) for a in call.expressions]
    if calls := call.args.get("rows_from"):
        return [column for one in calls for column in table_function(one, scope).relation.fields]
    if declared := list(call.find_all(exp.OpenJSONColumnDef, exp.JSONColumnDef, bfs=False)):
        return [
            context.field(rules.stored(c.this), replace(whole, type=declared_type(c.args["kind"])))
            for c in declared
            if c.this and "kind" in c.args
        ]
    if _ONE_COLUMN.fullmatch(name):
        return [context.field(name if rules.name == "duckdb" else label, whole)]
    columns = next((v for pattern, v in _COLUMNS.items() if re.fullmatch(pattern, name)), "")
    return [
        context.field(rules.fold(column), Value(type="integer") if column == "seq" else whole)
        for column in columns.split()
    ]
