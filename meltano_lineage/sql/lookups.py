"""Tables and dictionaries that an expression names where a column could stand."""

from __future__ import annotations

import re

from sqlglot import exp

from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.values import Value

_LOOKS_UP = re.compile(r"dict(get\w*|has|isin|ionary)|joinget(ornull)?", re.IGNORECASE)
_NAME = re.compile(r"\w+(\.\w+)?")


def named_table(node: exp.Expr, scope: SqlScope) -> Value | None:
    """For the `t` of `x IN t` and of ClickHouse's `dictGet(t, ...)`. None for any other node."""
    call, context = node.parent, scope.context
    if isinstance(call, exp.In) and node.arg_key == "field" and _is_table(node, scope):
        return scope.whole_row(scope.run(_table(node), scope.inner()))
    if not isinstance(call, exp.Anonymous) or not _LOOKS_UP.fullmatch(call.name):
        return None
    if node is not call.expressions[0]:
        return None
    if _is_table(node, scope) or (node.is_string and _NAME.fullmatch(node.name)):
        context.read(context.find(_table(node)))
    context.gap(
        f"What {call.name} takes from its dictionary is not traced to a column.",
        "Join the dictionary instead.",
    )
    return Value()


def _is_table(node: exp.Expr, scope: SqlScope) -> bool:
    if not isinstance(node, exp.Column):
        return False
    key = scope.rules.key_of(node.parts[0])
    is_column = any(key in outer.joined.by_key for outer in scope.outwards())
    return not (is_column or scope.item((key,)) or scope.names_expression(key))


def _table(node: exp.Expr) -> exp.Table:
    if isinstance(node, exp.Column):
        return exp.Table(this=node.this.copy(), db=node.args.get("table") and node.parts[-2].copy())
    database, _, name = node.name.rpartition(".")
    return exp.table_(name, database or None)
