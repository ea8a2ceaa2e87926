"""A select list as columns: stars expanded, and each column under the name that it gets."""

from __future__ import annotations

import re
from collections.abc import Callable

from sqlglot import exp

from meltano_lineage.sql.context import MAX_COLUMNS, UnsupportedError
from meltano_lineage.sql.expressions import column_field, evaluate, path_value
from meltano_lineage.sql.relations import Relation, Rest, hiding, members_of, side_by_side, unlisted
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.values import SqlField, Value

_WRAPPERS = exp.Paren | exp.Window | exp.Filter | exp.WithinGroup | exp.Bracket | exp.Collate
_POSTGRES_NAMES = {exp.Case: "case", exp.Array: "array", exp.Exists: "exists", exp.Tuple: "row"}


def project(items: list[exp.Expr], scope: SqlScope) -> Relation:
    parts = [Relation()]
    for item in items:
        if (expanded := _expand(item, scope)) is not None:
            parts += [expanded, Relation()]
            continue
        column = _single(item, scope)
        parts[-1].fields.append(column)
        if scope.rules.reuses_aliases and type(item) is exp.Alias:
            scope.aliases[column.key] = column
    relation = side_by_side(parts)
    if len(relation.fields) > MAX_COLUMNS:
        raise UnsupportedError(f"a query in it has more than {MAX_COLUMNS:,} columns")
    scope.context.spend(len(relation.fields))
    return relation


def _single(item: exp.Expr, scope: SqlScope) -> SqlField:
    context = scope.context
    if type(item) is exp.Column and type(item.this) is exp.Identifier:
        return column_field(item, scope)
    if type(item) is exp.Alias and context.rules.key_of(item.args["alias"]) in scope.expressions:
        return scope.named(context.rules.stored(item.args["alias"]))
    value = Value() if _renames_in_doubt(item, scope) else evaluate(item, scope)
    if type(item) is exp.Alias:
        return context.field(context.rules.stored(item.args["alias"]), value)
    return context.field(_default_name(item, scope), value)


def _renames_in_doubt(item: exp.Expr, scope: SqlScope) -> bool:
    """Computing with an earlier alias is common. Renaming it, as in `a AS b, b AS c`, is not:
    that `b` is as likely a column that makes way for the alias.
    """
    if not scope.joined.rests:
        return False
    while isinstance(item, exp.Alias | exp.Cast | exp.Paren):
        item = item.this
    if not isinstance(item, exp.Column) or item.table:
        return False
    context = scope.context
    if in_doubt := scope.alias_or_column(context.rules.key_of(item)):
        context.gap(f"{context.rules.stored(item)} could be a column or an earlier alias.")
    return in_doubt


def _default_name(item: exp.Expr, scope: SqlScope) -> str:
    rules, bare = scope.rules, item.unnest()
    if isinstance(bare, exp.Dot) and isinstance(bare.expression, exp.Identifier):
        return rules.stored(bare.expression)
    if isinstance(bare, exp.Column) and isinstance(bare.this, exp.Identifier):
        return rules.stored(bare)
    if rules.name in {"postgres", "redshift"}:
        return _postgres_name(item, scope) or "?column?"
    if rules.name == "bigquery":
        return ""
    return rules.fold(scope.context.printer.text(item))


def _postgres_name(node: exp.Expr, scope: SqlScope) -> str | None:
    while isinstance(node, _WRAPPERS | exp.Cast | exp.Subquery):
        node = node.this
    if isinstance(node, exp.Select) and node.expressions:
        return _postgres_name(node.expressions[0], scope)
    if isinstance(node, exp.Column | exp.Alias):
        return scope.rules.stored(node.args.get("alias") or node)
    if isinstance(node, exp.Case) and (default := node.args.get("default")):
        return _postgres_name(default, scope) or "case"
    if isinstance(node, exp.Trim) and scope.context.printer.function_name(node) == "trim":
        return {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(
            str(node.args.get("position")), "btrim"
        )
    if type(node) in _POSTGRES_NAMES:
        return _POSTGRES_NAMES[type(node)]
    is_operator = isinstance(node, exp.Binary) and "start" not in node.meta
    if isinstance(node, exp.Func) and not is_operator:
        return scope.context.printer.function_name(node)
    return None


def _expand(item: exp.Expr, scope: SqlScope) -> Relation | None:
    """The columns of an item that may stand for several."""
    if isinstance(item, exp.Star):
        return _star(item, scope.joined, scope)
    if isinstance(item, exp.Column):
        if not isinstance(item.this, exp.Star):
            return None
        return _star(item.this, _starred(list(item.parts[:-1]), scope), scope)
    if isinstance(item, exp.Dot) and isinstance(item.expression, exp.Star):
        row = item.this.unnest()
        if isinstance(row, exp.Column):
            return _star(item.expression, _starred(list(row.parts), scope), scope)
        return _star(item.expression, members_of(evaluate(row, scope)), scope)
    if isinstance(item, exp.Aliases):
        value = evaluate(item.this, scope)
        names = map(scope.rules.stored, item.expressions)
        return Relation([scope.context.field(name, value) for name in names])
    return _duckdb_columns(item, scope) if scope.rules.name == "duckdb" else None


def _starred(qualifier: list[exp.Expr], scope: SqlScope) -> Relation:
    """What `qualifier.*` covers: a table's columns, or the members of a struct."""
    item = scope.item(tuple(map(scope.rules.key_of, qualifier)))
    if item:
        return members_of(item.element) if item.element else item.relation
    return members_of(path_value(qualifier, scope))


def _star(star: exp.Star, relation: Relation, scope: SqlScope) -> Relation:
    context, rules = scope.context, scope.rules
    if not any(star.args.values()):
        return Relation(relation.fields, relation.rests, placed=relation.placed)
    if pattern := star.args.get("ilike"):
        relation = relation.only(_like(pattern.name, re.IGNORECASE))
    relation = _excluding(star.args.get("except_") or [], relation, scope)
    changed = {}
    for item in star.args.get("replace") or ():
        column = _single(item, scope)
        changed[column.key] = column
    for item in star.args.get("rename") or ():
        old = changed.get(rules.key_of(item.this)) or scope.within(
            relation, rules.stored(item.this)
        )
        changed[old.key] = context.field(rules.stored(item.args["alias"]), old.value)
    fields = [changed.get(column.key, column) for column in relation.fields]
    fields += [new for key, new in changed.items() if key not in relation.by_key]
    return Relation(fields, hiding(relation.rests, set(changed)), placed=relation.placed)


def _excluding(names: list[exp.Expr], relation: Relation, scope: SqlScope) -> Relation:
    key_of = scope.rules.key_of
    keys = {key_of(name) for name in names if not name.args.get("table")}
    exact = [column_field(n, scope) for n in names if isinstance(n, exp.Column) and n.table]

    def kept(fields: list[SqlField]) -> list[SqlField]:
        return [f for f in fields if f.key not in keys and not any(f is one for one in exact)]

    placed = len(kept(relation.leading)) if relation.rests else None
    return Relation(kept(relation.fields), hiding(relation.rests, keys), placed=placed)


def _like(pattern: str, flags: int = 0) -> Callable[[str], object]:
    wildcards = {"%": ".*", "_": "."}
    letters = re.sub("%+", "%", pattern)
    return re.compile("".join(wildcards.get(c) or re.escape(c) for c in letters), flags).fullmatch


def _duckdb_columns(item: exp.Expr, scope: SqlScope) -> Relation | None:
    """`COLUMNS(...)` repeats the expression around it for each column that it picks."""
    if isinstance(item, exp.Like | exp.ILike) and isinstance(item.this, exp.Star):
        matches = _like(item.expression.name, re.IGNORECASE * isinstance(item, exp.ILike))
        negated = bool(item.args.get("negate"))
        starred = _star(item.this, scope.joined, scope)
        return starred.only(lambda name: bool(matches(name)) != negated)
    walk = item.walk(prune=lambda node: isinstance(node, exp.Query))
    calls = [node for node in walk if isinstance(node, exp.Columns)]
    if not calls:
        return None
    picked = picked_columns(calls[0].this, scope)
    if calls[0].args.get("unpack"):
        row = {id(call): scope.whole_row(picked) for call in calls}
        return Relation([scope.context.field(item.alias, evaluate(item, scope, row))])
    fields = [
        scope.context.field(
            _columns_name(item.alias, calls[0].this, column.name),
            evaluate(item, scope, dict.fromkeys(map(id, calls), column.value)),
        )
        for column in picked.fields
    ]
    rests = picked.rests if item is calls[0] else [Rest() for _ in picked.rests]
    return Relation(fields, rests, placed=picked.placed)


def picked_columns(selector: exp.Expr, scope: SqlScope) -> Relation:
    if selector.is_string:
        return scope.joined.only(re.compile(selector.name).search)
    if isinstance(selector, exp.Array):
        return Relation([scope.named(name.name) for name in selector.expressions])
    if isinstance(selector, exp.Lambda) and isinstance(selector.this, exp.Like | exp.ILike):
        test = selector.this.copy()
        if isinstance(test.this, exp.Identifier) and test.expression.is_string:
            test.set("this", exp.Star())
            selector = test
    return _expand(selector, scope) or unlisted()


def _columns_name(alias: str, selector: exp.Expr, name: str) -> str:
    match = re.search(selector.name, name) if selector.is_string else None
    groups = [name, *(match.groups("") if match else ())]
    return re.sub(r"\\(\d)", lambda number: groups[int(number[1])], alias) or name
