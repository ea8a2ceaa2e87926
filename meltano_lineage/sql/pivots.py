"""PIVOT and UNPIVOT, as clauses and as DuckDB's statements. The scope holds what is pivoted."""

from __future__ import annotations

from itertools import product

from sqlglot import exp

from meltano_lineage.sql.context import MAX_COLUMNS, UnsupportedError
from meltano_lineage.sql.expressions import evaluate
from meltano_lineage.sql.projections import picked_columns, project
from meltano_lineage.sql.relations import Relation, Rest
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.values import SqlField, Value, either


def pivoted(pivot: exp.Expr, scope: SqlScope) -> Relation:
    return _unpivot(pivot, scope) if pivot.args.get("unpivot") else _pivot(pivot, scope)


def _pivot(pivot: exp.Expr, scope: SqlScope) -> Relation:
    context, given = scope.context, scope.joined
    if pivot.this:
        axes, measures = pivot.expressions, pivot.args.get("using") or [exp.Count(this=exp.Star())]
    else:
        axes, measures = pivot.args["fields"], pivot.expressions
    keys = [axis.this if isinstance(axis, exp.In) else axis for axis in axes]
    values = [either([evaluate(measure, scope)]) for measure in measures]
    for value, key in product(values, keys):
        value.indirect.update(evaluate(key, scope).as_indirect("CONDITIONAL"))
    used = {
        context.rules.key_of(column)
        for part in [*keys, *measures]
        for column in part.find_all(exp.Column)
    }
    kept = given.without(used)
    if group := pivot.args.get("group"):
        kept = project(group.expressions, scope)
    rows = dict(given.rows)
    for column in kept.fields:
        rows.update(column.value.as_indirect("GROUP_BY"))
    names = _pivot_names(axes, measures, scope)
    if names is None:
        rest = Rest(value=values[0] if len(values) == 1 else None)
        return Relation(kept.fields, [*kept.rests, rest], rows, len(kept.leading))
    if not all(item.args.get("alias") for axis in axes for item in axis.expressions):
        context.named_by_values.update(names)
    made = [context.field(name, values[at % len(values)]) for at, name in enumerate(names)]
    return Relation(kept.fields + made, kept.rests, rows, kept.placed)


def _pivot_names(
    axes: list[exp.Expr], measures: list[exp.Expr], scope: SqlScope
) -> list[str] | None:
    """A name for each value and measure, or None where the data decides on them."""
    rules, printer = scope.rules, scope.context.printer
    labels: list[list[str]] = []
    size = len(measures)
    for axis in axes:
        listed = axis.expressions if isinstance(axis, exp.In) else []
        if not listed or isinstance(listed[0], exp.PivotAny | exp.Query):
            return None
        labels.append([_label(item, scope) for item in listed])
        size *= len(listed)
    if size > MAX_COLUMNS:
        raise UnsupportedError(f"a pivot in it has more than {MAX_COLUMNS:,} columns")
    suffixes = [
        rules.stored(measure.args["alias"])
        if measure.alias
        else printer.text(measure) * (len(measures) > 1)
        for measure in measures
    ]
    order = -1 if rules.name == "bigquery" else 1
    return [
        "_".join(filter(None, ["_".join(label), suffix][::order]))
        for label in product(*labels)
        for suffix in suffixes
    ]


def _label(item: exp.Expr, scope: SqlScope) -> str:
    rules = scope.rules
    if alias := item.args.get("alias"):
        return rules.stored(alias)
    if isinstance(item, exp.Column):
        return rules.stored(item)
    if item.is_string and rules.name in {"snowflake", "oracle"}:
        return f"'{item.name}'"
    if item.is_number and rules.name == "bigquery":
        return f"_{item.name}"
    return rules.fold(item.name or scope.context.printer.text(item))


def _unpivot(pivot: exp.Expr, scope: SqlScope) -> Relation:
    context, rules = scope.context, scope.rules
    if pivot.this:
        into = pivot.args.get("into")
        items = pivot.expressions
        label = into.this if into else exp.to_identifier("name")
        targets = into.expressions if into else [exp.to_identifier("value")]
    else:
        items, label = pivot.args["fields"][0].expressions, pivot.args["fields"][0].this
        targets = [name for target in pivot.expressions for name in _members(target)]
    groups: list[list[SqlField]] = []
    for item in items:
        if isinstance(item, exp.Columns):
            picked = picked_columns(item.this, scope)
            scope.note_hidden(picked.rests)
            groups += [[column] for column in picked.fields]
        else:
            groups.append(project(_members(item), scope).fields)
    kept = scope.joined.without({column.key for group in groups for column in group})
    name = [context.field(rules.stored(label), Value(type="string"))]
    values = [
        context.field(rules.stored(target), either(group[at].value for group in groups))
        for at, target in enumerate(targets)
    ]
    made = values + name if rules.is_tsql or rules.name == "bigquery" else name + values
    return Relation(kept.fields + made, kept.rests, scope.joined.rows, kept.placed)


def _members(item: exp.Expr) -> list[exp.Expr]:
    item = (item.this if isinstance(item, exp.Alias) else item).unnest()
    return list(item.expressions) if isinstance(item, exp.Tuple) else [item]
