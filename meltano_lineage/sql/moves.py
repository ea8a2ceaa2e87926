"""Statements that give a table's rows to another with no query: renames, swaps and partitions."""

from __future__ import annotations

from sqlglot import exp

from meltano_lineage.sql.context import Context, Derived, UnsupportedError, Write
from meltano_lineage.sql.relations import Relation, Table
from meltano_lineage.sql.scope import SqlScope


def rename_table(old: exp.Expr, new: exp.Expr, context: Context, keeps_schema: bool) -> None:
    table = context.find(old)
    if isinstance(table, Derived):
        del context.temporary[context.temporary_key(old)]
        context.temporary[context.temporary_key(new)] = table
        return
    made = context.created(new)
    if keeps_schema and not new.args.get("db"):
        made = context.table(".".join([*table.name.split(".")[:-1], *context.parts(new)]))
    relation = table.relation()
    context.writes.append(Write(made, relation, {table.name: table}, replaces=True))
    context.define(table.name, None)
    # A later rename in the same statement may move it on.
    context.define(made.name, relation)


def swap_tables(one: exp.Expr, other: exp.Expr, context: Context) -> None:
    first, second = _real(one, context), _real(other, context)
    for source, target in ((first, second), (second, first)):
        context.writes.append(Write(target, source.relation(), {source.name: source}, True))


def move_rows(origin: exp.Expr, destination: exp.Expr, scope: SqlScope) -> None:
    """Columns match by name. Oracle matches them by position."""
    context = scope.context
    source, target = _real(origin, context), _real(destination, context)
    fields = list(source.fields.values()) if source.known else []
    if context.rules.name == "oracle":
        own = target.relation()
        fields = [a._replace(value=b.value) for a, b in zip(own.fields, fields, strict=False)]
        scope.note_hidden(own.rests)
    elif target.known:
        own_fields = target.fields
        fields = [own_fields[f.key]._replace(value=f.value) for f in fields if f.key in own_fields]
    scope.note_hidden(source.relation().rests)
    context.writes.append(Write(target, Relation(fields), {source.name: source}))


def _real(node: exp.Expr, context: Context) -> Table:
    table = context.find(node)
    if isinstance(table, Derived):
        raise UnsupportedError("it moves the rows of a temporary table")
    return table
