"""What a statement writes and reads, as datasets."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from meltano_lineage.core.counts import is_count
from meltano_lineage.core.datasets import Column, Dataset, Origin
from meltano_lineage.sql.context import Context, Write
from meltano_lineage.sql.model import PIVOTED, Statement
from meltano_lineage.sql.parsing import Parsed
from meltano_lineage.sql.relations import Relation, Rest, Table
from meltano_lineage.sql.values import Derivation, SqlField, Value

_column = lru_cache(maxsize=4096)(Column)
"""Most columns pass through many statements unchanged, and those share them."""


def describe(write: Write, parsed: Parsed, context: Context) -> Statement:
    """Also lets the statements that follow know the columns of a table that was made."""
    statement = Statement(
        line=parsed.line,
        sql=parsed.sql,
        gaps=list(context.gaps),
        replaces=write.replaces,
        alters=write.alters,
    )
    reads, table = dict(write.reads), write.table
    if table:
        relation = write.relation
        if (write.replaces or not table.known) and (shown := _without_pivoted(relation, context)):
            relation = shown
            statement.gaps.append(PIVOTED)
        fields = _distinct(relation.fields, context)
        origins = {f.name: _origins(f.value, context) for f in fields}
        own = context.dataset(table.name)
        if any(one.dataset == own for found in origins.values() for one in found):
            reads.setdefault(table.name, table)
        if write.replaces:
            statement.defines_output = context.define(table.name, relation.having(fields)).known
        elif table.known:
            statement.defines_output = True
            fields = list(
                (table.fields | {f.key: table.fields.get(f.key, f) for f in fields}).values()
            )
        statement.output = Dataset(
            own,
            _columns(fields),
            {name: found for name, found in origins.items() if found},
            [
                Origin(context.dataset(name), column, kind)
                for (name, column), kind in relation.rows
                if name in reads
            ],
            type=write.type,
        )
    statement.inputs = [_input(read, context) for read in reads.values()]
    return statement


def _without_pivoted(relation: Relation, context: Context) -> Relation | None:
    """None if no column is named by a value. What feeds those that are still reaches the table."""
    hidden = [f for f in relation.fields if f.name in context.named_by_values]
    if not hidden:
        return None
    rows = dict(relation.rows)
    for column in hidden:
        rows.update(column.value.as_indirect("CONDITIONAL"))
    shown = [f for f in relation.fields if f.name not in context.named_by_values]
    return Relation(shown, [*relation.rests, Rest()], rows, 0)


def _input(table: Table, context: Context) -> Dataset:
    return Dataset(context.dataset(table.name), _columns(table.fields.values()))


def _columns(fields: Iterable[SqlField]) -> list[Column] | None:
    return [_column(name, value.type, value.description) for name, _, value in fields] or None


def _distinct(fields: list[SqlField], context: Context) -> list[SqlField]:
    """A table has each name once, so a query's nameless and repeated columns are numbered."""
    taken = {column.key for column in fields}
    distinct: dict[str, SqlField] = {}
    counts: dict[str, int] = {}
    for column in fields:
        name, is_free = column.name, bool(column.name) and column.key not in distinct
        while not is_free:
            count = counts[name] = counts.get(name, 0) + 1
            column = context.field(f"{name}_{count}" if name else f"f{count - 1}_", column.value)
            is_free = column.key not in taken and column.key not in distinct
        distinct[column.key] = column
    return list(distinct.values())


def _origins(value: Value, context: Context) -> list[Origin]:
    origins = [
        Origin(context.dataset(table), column, how.kind, how.masked, _described(how, context))
        for (table, column), how in value.sources.items()
    ]
    return origins + [
        Origin(context.dataset(place[0]), place[1], kind)
        for place, kind in value.indirect
        if place not in value.sources
    ]


def _described(how: Derivation, context: Context) -> str | None:
    """The graph tells a count by this text, so one that was cut short must still read as one."""
    text = context.printer.text(how.step) if how.step else None
    return "count(...)" if how.counted and not is_count(text) else text
