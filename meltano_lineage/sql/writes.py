"""INSERT, UPDATE, MERGE and DELETE, mapped to the columns of their target."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from meltano_lineage.sql.context import UnsupportedError, Write
from meltano_lineage.sql.expressions import evaluate, indirect
from meltano_lineage.sql.from_clause import add_item, add_joins, merged, names_of
from meltano_lineage.sql.projections import project
from meltano_lineage.sql.relations import Relation, Table, side_by_side
from meltano_lineage.sql.scope import FromItem, SqlScope
from meltano_lineage.sql.values import Indirect, SqlField, Value, either

CHANGES = exp.Insert | exp.Update | exp.Merge | exp.Delete | exp.MultitableInserts


class _Target:
    """A table that is being changed, and the values that its columns have been given."""

    def __init__(self, node: exp.Expr, scope: SqlScope) -> None:
        context = self.context = scope.context
        self.listed: list[exp.Expr] = []
        if isinstance(node, exp.Schema):
            node, self.listed = node.this, node.expressions
        may_be_cte = scope.rules.is_tsql and not node.args.get("db")
        if may_be_cte and scope.rules.key_of(node.this) in scope.ctes:
            raise UnsupportedError("it changes a table through a CTE")
        self.table = table = context.find(node)
        self.relation = table.relation() if isinstance(table, Table) else table.relation
        names = names_of(node, self.table, scope)
        if alias := node.args.get("alias"):
            names = (context.rules.key_of(alias.this),)
            self.listed = self.listed or alias.columns
        self.item = FromItem(names, self.relation)
        self.fields: dict[str, SqlField] = {}
        self.rows: Indirect = {}

    def enter(self, scope: SqlScope) -> None:
        """Let expressions use its columns. That alone does not make it an input."""
        scope.items.append(self.item)
        scope.joined = side_by_side([scope.joined, self.relation])

    def assign(self, name: str, value: Value) -> None:
        column = self.context.field(name, value)
        if earlier := self.fields.get(column.key):
            column = earlier._replace(value=either([earlier.value, value]))
        elif known := self.relation.by_key.get(column.key):
            column = known[0]._replace(value=value)
        self.fields[column.key] = column

    def fill(self, names: list[exp.Expr], given: Relation, scope: SqlScope) -> None:
        """Assign by position: to the columns named, or else to the table's own."""
        stored = list(map(self.context.rules.stored, names))
        if not names:
            stored = [column.name for column in self.relation.leading]
            if self.relation.rests and len(stored) < len(given.fields) + len(given.rests):
                what = self.table.name if isinstance(self.table, Table) else "a temporary table"
                self.context.gap(
                    f"The order of the columns of {what} is not known, and the INSERT names none.",
                    "List the columns in the INSERT, or make the table's columns known.",
                )
        scope.note_hidden(given.rests)
        values = [column.value for column in given.leading]
        if given.rests:
            values += [Value()] * (len(names) - len(values))
        for name, value in zip(stored, values, strict=False):
            self.assign(name, value)

    def fill_by_name(self, given: Relation, scope: SqlScope) -> None:
        scope.note_hidden(given.rests)
        for column in given.fields:
            if self.relation.rests or column.key in self.relation.by_key:
                self.assign(column.name, column.value)

    def set(self, assignment: exp.Expr, scope: SqlScope) -> None:
        left, right = assignment.this, assignment.expression
        if not isinstance(assignment, exp.EQ):
            raise UnsupportedError("an assignment in it is not understood")
        if isinstance(left, exp.Tuple | exp.Paren):
            self.fill(left.expressions or [left.this], _row(right, scope), scope)
        elif column := left.find(exp.Column):
            # In `SET address.city = ...` the column is the first part.
            parts = column.parts
            is_member = len(parts) > 1 and not scope.item((scope.rules.key_of(parts[-2]),))
            name = self.context.rules.stored(parts[0] if is_member else parts[-1])
            self.assign(name, evaluate(right, scope))

    def finish(self) -> None:
        context, table = self.context, self.table
        written = Relation(list(self.fields.values()), rows=self.rows)
        if isinstance(table, Table):
            context.writes.append(Write(table, written, dict(context.reads)))
            return
        for column in table.relation.fields:
            if column.value.sources or column.value.indirect or column.key not in self.fields:
                self.assign(column.name, column.value)
        order = dict.fromkeys([*table.relation.by_key, *self.fields])
        table.relation = replace(
            table.relation,
            fields=[self.fields[key] for key in order],
            rows=table.relation.rows | self.rows,
        )
        table.reads.update(context.reads)
        table.gaps = list(dict.fromkeys([*table.gaps, *context.gaps]))


def change(node: exp.Expr, scope: SqlScope) -> Relation:
    """Record what a statement writes, and give the columns of its RETURNING."""
    if isinstance(node, exp.MultitableInserts):
        _insert_into_many(node, scope)
        return Relation()
    if isinstance(node, exp.Insert):
        targets = [_insert(node, scope)]
    elif isinstance(node, exp.Merge):
        targets = [_merge(node, scope)]
    else:
        targets = _update_or_delete(node, scope)
    for target in targets:
        target.finish()
    returning = node.args.get("returning")
    if returning and returning.args.get("into"):
        scope.context.gap(
            "The rows that OUTPUT writes into another table are not followed.",
            "Write them with an INSERT of its own.",
        )
    if not returning or not isinstance(node.parent, exp.CTE):
        return Relation()
    if isinstance(node, exp.Insert):
        scope = scope.inner()
        targets[0].enter(scope)
        scope.context.reads.clear()
    scope.context.read(targets[0].table)
    rows = {} if isinstance(node, exp.Insert) else targets[0].rows
    return replace(project(returning.expressions, scope), rows=rows)


def load_files(node: exp.Expr, by_name: list[Relation], scope: SqlScope) -> None:
    """Fill a table, or the columns listed after it, from those files whose columns match."""
    target = _Target(node, scope)
    target.fill(target.listed, Relation([SqlField("", "", Value())] * len(target.listed)), scope)
    wanted = {
        column.name.lower(): column.name
        for column in (target.fields.values() or target.relation.fields)
    }
    for file in by_name:
        if not target.listed:
            scope.note_hidden(target.relation.rests)
        for column in file.fields:
            if name := wanted.get(column.name.lower()):
                target.assign(name, column.value)
    target.finish()


def _row(node: exp.Expr, scope: SqlScope) -> Relation:
    if isinstance(node, exp.Query):
        row = scope.run(node, scope)
        return row.having([f._replace(value=f.value.depending_on(row.rows)) for f in row.fields])
    cells = node.expressions if isinstance(node, exp.Tuple | exp.Anonymous) else [node]
    return Relation([SqlField("", "", evaluate(cell, scope)) for cell in cells])


def _insert(node: exp.Insert, scope: SqlScope) -> _Target:
    target = _Target(node.this, scope)
    query = node.expression or node.args.get("source")
    given = scope.run(query, scope) if query else Relation()
    target.rows.update(given.rows)
    if node.args.get("by_name"):
        target.fill_by_name(given, scope)
    else:
        target.fill(target.listed or _partitions_last(node, target), given, scope)
    conflict = node.args.get("conflict")
    if query and conflict and conflict.expressions:
        _upsert(conflict, query, target, scope.inner())
    return target


def _partitions_last(node: exp.Insert, target: _Target) -> list[exp.Expr]:
    """Hive's and Spark's order of columns under PARTITION, less those that it gives a value."""
    clause = node.args.get("partition") or node.this.args.get("partition")
    if not clause or target.relation.rests or target.context.rules.is_mysql:
        return []
    named = {target.context.rules.key_of(c) for c in clause.find_all(exp.Column)}
    others = [exp.to_identifier(f.name, True) for f in target.relation.fields if f.key not in named]
    return [*others, *(part for part in clause.expressions if isinstance(part, exp.Column))]


def _upsert(conflict: exp.Expr, query: exp.Expr, target: _Target, scope: SqlScope) -> None:
    context, rules = scope.context, scope.rules
    unset = [
        f._replace(value=Value()) for f in target.relation.fields if f.key not in target.fields
    ]
    proposed = Relation([*target.fields.values(), *unset])
    if conflict.args.get("duplicate") and isinstance(query, exp.Select):
        # MySQL lets the assignments use the tables of the query.
        if clause := query.args.get("from_"):
            add_item(clause.this, scope)
        add_joins(query.args.get("joins"), scope)
    target.enter(scope)
    name = rules.key(rules.fold(query.alias or "excluded"))
    scope.items.append(FromItem((name,), proposed))
    for call in list(conflict.find_all(exp.Anonymous)):
        if call.name.upper() == "VALUES":
            call.replace(exp.column(call.expressions[0].name, table=name))
    for assignment in conflict.expressions:
        target.set(assignment, scope)
    target.rows.update(indirect(conflict.args.get("where"), scope, "FILTER"))
    context.spend(len(proposed.fields))


def _insert_into_many(node: exp.Expr, scope: SqlScope) -> None:
    """Snowflake's and Oracle's INSERT ALL and INSERT FIRST."""
    given = scope.joined = scope.run(node.args["source"], scope)
    condition: Indirect = {}
    for branch in node.expressions:
        condition = indirect(branch.expression, scope, "FILTER") or condition
        target = _Target(branch.this.this, scope)
        values = branch.this.expression
        target.fill(target.listed, scope.run(values, scope) if values else given, scope)
        target.rows = given.rows | condition
        target.finish()


def _update_or_delete(node: exp.Expr, scope: SqlScope) -> list[_Target]:
    rules = scope.rules
    clause = node.args.get("from_")
    items: list[exp.Expr] = [clause.this] if clause else list(node.args.get("using") or ())
    named = (node.args.get("tables") or [node.this])[0]
    if node.this and node.this is not named:
        items.insert(0, node.this)
    # T-SQL and MySQL name the target again, or by its alias, among the joined tables.
    tables = [t for item in items for t in [item, *(j.this for j in item.args.get("joins") or ())]]
    repeated = _target_among(named, tables, scope) if rules.is_tsql or rules.is_mysql else None
    target = _Target(repeated or named, scope)
    with scope.context.reading() as reads:
        if not repeated:
            target.enter(scope)
            add_joins(named.args.get("joins"), scope)
        for item in items:
            add_item(item, scope)
    if repeated and isinstance(target.table, Table):
        reads.pop(target.table.name, None)
    scope.context.reads.update(reads)
    targets = _assign_all(node.expressions, target, named, scope)
    rows = scope.joined.rows | indirect(node.args.get("where"), scope, "FILTER")
    for one in targets:
        one.rows = rows
    return targets


def _assign_all(
    assignments: list[exp.Expr], first: _Target, named: exp.Expr, scope: SqlScope
) -> list[_Target]:
    """MySQL's UPDATE may set the columns of any table that it joins."""
    joined = [j.this for j in named.args.get("joins") or () if isinstance(j.this, exp.Table)]
    others = [
        _Target(table, scope)
        for table in joined
        if scope.rules.is_mysql and (scope.rules.key_of(table.this) not in scope.ctes)
    ]
    for assignment in assignments:
        _owner(assignment.this, [first, *others], scope).set(assignment, scope)
    changed = [target for target in others if target.fields]
    if changed:
        scope.context.read(first.table)
    return [first, *changed] if first.fields or not changed else changed


def _owner(column: exp.Expr, targets: list[_Target], scope: SqlScope) -> _Target:
    if len(targets) == 1:
        return targets[0]
    key_of = scope.rules.key_of
    if qualifier := column.args.get("table"):
        owners = [target for target in targets if target.item.names[-1] == key_of(qualifier)]
    else:
        owners = [target for target in targets if key_of(column) in target.relation.by_key]
        owners = owners or [target for target in targets if target.relation.rests]
    if len(owners) != 1:
        raise UnsupportedError(f"it is not known which table's column {column.name} it sets")
    return owners[0]


def _target_among(named: exp.Expr, tables: list[exp.Expr], scope: SqlScope) -> exp.Expr | None:
    context = scope.context
    for table in tables:
        if not named.args.get("db") and table.alias.lower() == named.name.lower():
            if not isinstance(table, exp.Table):
                raise UnsupportedError("it changes a table through a subquery")
            return table
    plain = [t for t in tables if isinstance(t, exp.Table) and t.name.lower() == named.name.lower()]
    return next((table for table in plain if context.find(table) is context.find(named)), None)


def _merge(node: exp.Merge, scope: SqlScope) -> _Target:
    target = _Target(node.this, scope)
    incoming = scope.inner()
    add_item(node.args["using"], incoming)
    existing = scope.inner()
    target.enter(existing)
    shared = list(map(scope.rules.stored, node.args.get("using_cond") or ()))
    scope.items = [target.item, *incoming.items]
    scope.joined = merged(target.relation, incoming.joined, shared, "", scope)
    target.rows = scope.joined.rows | indirect(node.args.get("on"), scope, "JOIN")
    incoming.outer = existing.outer = scope.outer
    for when in node.args["whens"].expressions:
        unmatched = existing if when.args.get("source") else incoming
        sees = scope if when.args.get("matched") else unmatched
        action = when.args["then"]
        for condition in (when.args.get("condition"), action.args.get("where")):
            target.rows.update(indirect(condition, sees, "FILTER"))
        if isinstance(action, exp.Insert | exp.Update):
            _merge_action(action, target, incoming.joined, sees)
    return target


def _merge_action(action: exp.Expr, target: _Target, incoming: Relation, scope: SqlScope) -> None:
    columns = action.this.expressions if isinstance(action.this, exp.Tuple) else []
    words = [*columns, *action.expressions, action.this]
    if any(isinstance(word, exp.Star) or (word and word.alias.lower() == "name") for word in words):
        target.fill_by_name(incoming, scope)
    elif isinstance(action, exp.Update) and action.expressions:
        for assignment in action.expressions:
            target.set(assignment, scope)
    elif action.expression:
        target.fill(columns, _row(action.expression, scope), scope)
    else:
        target.fill([], incoming, scope)
