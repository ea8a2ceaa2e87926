"""The columns behind one expression, and the part that each of them plays."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from meltano_lineage.core.counts import COUNTS
from meltano_lineage.core.kinds import Kind
from meltano_lineage.sql.keywords import is_keyword, unit_column
from meltano_lineage.sql.lookups import named_table
from meltano_lineage.sql.relations import Relation
from meltano_lineage.sql.scope import SqlScope
from meltano_lineage.sql.types import type_of
from meltano_lineage.sql.values import NULL, Derivation, Indirect, SqlField, Value, either

_HASHES = re.compile(
    r"md5\w*|sha\d*(_?(digest|hex|binary))?|func_sha1|farm_?fingerprint(64)?|digest|hmac|crypt"
    r"|(standard|ora_|fnv_|city|sip|xx|murmur3?_?(32_)?)?hash(\d+|bytes|text|_agg)?"
)
_OTHER_AGGREGATES = re.compile(r"\w+_agg|every|total|product|histogram|arbitrary|count_big")
_NAVIGATION = exp.Lag | exp.Lead | exp.FirstValue | exp.LastValue | exp.NthValue
_ORDER_IS_VALUE = exp.PercentileCont | exp.PercentileDisc | exp.Mode
_INDIRECT_ARGUMENTS: dict[type[exp.Expr], dict[str, Kind]] = {
    exp.Case: {"this": "CONDITIONAL"},
    exp.If: {"this": "CONDITIONAL"},
    exp.Nvl2: {"this": "CONDITIONAL"},
    exp.Filter: {"expression": "CONDITIONAL"},
    exp.ArgMax: {"expression": "CONDITIONAL"},
    exp.ArgMin: {"expression": "CONDITIONAL"},
    exp.HavingMax: {"expression": "CONDITIONAL"},
    exp.Comprehension: {"condition": "CONDITIONAL"},
    exp.Order: {"expressions": "WINDOW"},
    exp.Window: {"partition_by": "WINDOW", "order": "WINDOW", "spec": "WINDOW"},
}
_PICKS = exp.ArrayAgg | exp.AnyValue | exp.ArgMax | exp.ArgMin | exp.First | exp.Last
_MODIFIERS = exp.IgnoreNulls | exp.Order | exp.Limit | exp.HavingMax | exp.Filter | exp.Window
_PASS_THROUGH = _PICKS | _NAVIGATION | _MODIFIERS | exp.Bracket | exp.Paren
_LEAVES = frozenset({exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.Null, exp.JSONPath})


class _Use(NamedTuple):
    """How the part of an expression that is being read reaches its result."""

    derivation: Derivation
    indirect_as: Kind | None = None
    variables: frozenset[str] = frozenset()

    def indirect(self, kind: Kind | None) -> _Use:
        return self if self.indirect_as or not kind else _Use(self.derivation, kind, self.variables)


_Parts = Iterator[tuple[exp.Expr, _Use]]


def evaluate(node: exp.Expr, scope: SqlScope, bound: dict[int, Value] | None = None) -> Value:
    """`bound` gives the values of some nodes, by their id."""
    while type(node) is exp.Paren or type(node) is exp.Alias:
        node = node.this
    if type(node) is exp.Null:
        return NULL
    if bound and id(node) in bound:
        return bound[id(node)]
    if type(node) is exp.Column and type(node.this) is exp.Identifier:
        return column_field(node, scope).value
    if isinstance(node, exp.Query):
        return _scalar(scope.run(node, scope))
    return _Walk(scope, bound or {}).value(node)


def column_field(node: exp.Column, scope: SqlScope) -> SqlField:
    """A column under the name that it has in a select list."""
    parts: list[exp.Expr] = [node.this] if not node.args.get("table") else list(node.parts)
    found, path = scope.column(parts)
    if not path:
        return found
    member = either([_follow(found.value, path, scope)], Derivation("TRANSFORMATION", step=node))
    return scope.context.field(scope.rules.stored(node), member)


def path_value(parts: list[exp.Expr], scope: SqlScope) -> Value:
    found, path = scope.column(parts)
    return _follow(found.value, path, scope)


def _follow(value: Value, path: list[exp.Expr], scope: SqlScope) -> Value:
    for name in path:
        value = value.member(scope.rules.key_of(name))
    return value


def indirect(node: exp.Expr | None, scope: SqlScope, kind: Kind) -> Indirect:
    """The columns of a clause such as WHERE."""
    return evaluate(node, scope).as_indirect(kind) if node else {}


def _scalar(relation: Relation) -> Value:
    value = either(column.value for column in relation.fields)
    if len(relation.fields) > 1:
        value.type, value.members = "object", relation.fields
    return value.depending_on(relation.rows)


class _Walk:
    """Uses its own stack: a chain of a thousand `||` is a tree a thousand deep."""

    def __init__(self, scope: SqlScope, bound: dict[int, Value]) -> None:
        self.scope = scope
        self.found = dict(bound)

    def value(self, root: exp.Expr) -> Value:
        result = Value()
        stack = [(root, _Use(Derivation("TRANSFORMATION", step=root)))]
        while stack:
            node, use = stack.pop()
            value = named_table(node, self.scope) if self.scope.rules.names_tables else None
            if not value and type(node) in _LEAVES:
                continue
            value = value or self.found.get(id(node)) or self._resolve(node, use)
            if value is None:
                stack += reversed(list(self._parts(node, use)))
                continue
            self.found[id(node)] = value
            self.scope.context.spend(1 + len(value.sources) + len(value.indirect))
            if use.indirect_as:
                result.indirect.update(value.as_indirect(use.indirect_as))
            else:
                result.absorb(value, use.derivation)
        result.type = type_of(root, lambda node: self.found.get(id(node), NULL).type)
        result.members = self._members(root)
        return result

    def _members(self, root: exp.Expr) -> list[SqlField] | None:
        """A struct keeps its members apart, also on its way into an array and out again."""
        wholes = []
        for node in _passed_through(root):
            if isinstance(node, exp.Struct):
                whole = Value(members=[self._member(item) for item in node.expressions])
            elif isinstance(node, exp.Array) and node.find(exp.Struct, exp.Select):
                whole = either(evaluate(item, self.scope, self.found) for item in node.expressions)
            else:
                whole = self.found.get(id(node), NULL)
            if not whole.members:
                return None
            self.scope.context.spend(len(whole.members))
            wholes.append(whole)
        aggregates = any(isinstance(node, _PICKS) for node in root.walk())
        kind: Kind = "AGGREGATION" if aggregates else "TRANSFORMATION"
        return either(wholes, Derivation(kind, step=root)).members

    def _member(self, item: exp.Expr) -> SqlField:
        context = self.scope.context
        is_named = isinstance(item, exp.PropertyEQ)
        name = context.rules.stored(item.this if is_named else item)
        name = name if is_named or isinstance(item, exp.Column) else ""
        return context.field(
            name, evaluate(item.expression if is_named else item, self.scope, self.found)
        )

    def _resolve(self, node: exp.Expr, use: _Use) -> Value | None:
        """The value of a node that names columns, or None if its parts have to be read."""
        scope = self.scope
        if isinstance(node, exp.Column):
            return self._column(node, use)
        if isinstance(node, exp.Star):
            return scope.whole_row(_without(scope.joined, node, scope))
        counted = node.this if isinstance(node, exp.Count) else None
        if isinstance(counted, exp.Star | exp.Column) and counted.is_star:
            return NULL
        if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
            return _scalar(Relation(rows=scope.run(node.this, scope).rows))
        if isinstance(node, exp.Query):
            relation = scope.run(node, scope)
            scope.note_hidden(relation.rests)
            return _scalar(relation)
        if isinstance(node, exp.Dot):
            return self._dot(node) or self._dotted_member(node, use)
        if isinstance(node, exp.PositionalColumn):
            return positional(node.this, scope.joined, scope)
        return self._numbered(node, scope.joined)

    def _numbered(self, node: exp.Expr, relation: Relation) -> Value | None:
        """Snowflake's `$1`."""
        is_numbered = isinstance(node, exp.Parameter) and node.this.is_int
        if is_numbered and self.scope.rules.name == "snowflake":
            return positional(node.this, relation, self.scope)
        return None

    def _column(self, node: exp.Column, use: _Use) -> Value:
        scope, rules = self.scope, self.scope.rules
        if use.variables and rules.key_of(node.parts[0]) in use.variables:
            return NULL
        if isinstance(node.this, exp.Identifier):
            return column_field(node, scope).value
        item = scope.item((rules.key_of(node.args["table"]),)) if node.table else None
        if item and isinstance(node.this, exp.Star):
            return scope.whole_row(_without(item.relation, node.this, scope))
        return self._numbered(node.this, item.relation if item else scope.joined) or NULL

    def _dot(self, node: exp.Dot) -> Value | None:
        """PostgreSQL's `(t).x`, which reads one column and not the whole row."""
        row = node.this.unnest()
        if not isinstance(row, exp.Column) or row.table or row is node.this:
            return None
        rules = self.scope.rules
        item = self.scope.item((rules.key_of(row),))
        if item and rules.key_of(row) not in self.scope.joined.by_key:
            return self.scope.member(item, rules.stored(node.expression)).value
        return None

    def _dotted_member(self, node: exp.Dot, use: _Use) -> Value | None:
        if use.variables or type(node.expression) is not exp.Identifier:
            return None
        return _follow(evaluate(node.this, self.scope), [node.expression], self.scope)

    def _parts(self, node: exp.Expr, use: _Use) -> _Parts:
        if isinstance(node, exp.Func):
            use = _through(node, use)
        if (picked := _member_name(node)) and type(node.this) is exp.Column and not use.variables:
            key = self.scope.rules.key(picked)
            self.found[id(node.this)] = evaluate(node.this, self.scope).member(key)
        if special := list(self._special_parts(node, use)):
            yield from special
            return
        if type(node) is exp.Anonymous and self.scope.names_expression(f"{node.name}()"):
            yield exp.column(f"{node.name}()"), use
        if unit := unit_column(node, self.scope.rules, self.scope.context.printer.source):
            yield unit, use
        called = self._called(node)
        roles = _INDIRECT_ARGUMENTS.get(type(node), {})
        for name, argument in node.args.items():
            for part in argument if type(argument) is list else (argument,):
                if isinstance(part, exp.Expr) and not is_keyword(
                    part, node, called, self.scope.rules
                ):
                    yield part, use.indirect(roles.get(name))
        if isinstance(node, exp.Window):
            yield from self._named_windows(node, use)

    def _called(self, node: exp.Expr) -> str:
        """A function's name, if it is written as a call."""
        is_call = isinstance(node, exp.Anonymous) or (
            isinstance(node, exp.Func) and "start" in node.meta
        )
        return self.scope.context.printer.function_name(node) if is_call else ""

    def _special_parts(self, node: exp.Expr, use: _Use) -> _Parts:
        if isinstance(node, exp.DecodeCase):
            last = len(node.expressions) - 1
            for at, part in enumerate(node.expressions):
                is_result = at > 1 and (at % 2 == 0 or at == last)
                yield part, use if is_result else use.indirect("CONDITIONAL")
        elif isinstance(node, exp.WithinGroup) and isinstance(node.this, _ORDER_IS_VALUE):
            for part in node.expression.expressions:
                yield part, _through(node.this, use)
        elif isinstance(node, exp.Comprehension):
            names = {self.scope.rules.key_of(node.expression)}
            inside = use._replace(variables=use.variables | names)
            yield node.args["iterator"], use
            yield node.this, inside
            if condition := node.args.get("condition"):
                yield condition, inside.indirect("CONDITIONAL")
        elif isinstance(node, exp.Dot) and isinstance(node.this, exp.Identifier):
            # In DuckDB's `email.lower()`, sqlglot leaves the column as a bare name.
            is_call = self.scope.rules.name == "duckdb" and isinstance(node.expression, exp.Func)
            if is_call and self.scope.rules.key_of(node.this) in self.scope.joined.by_key:
                yield exp.Column(this=node.this.copy()), use
                yield node.expression, use

    def _named_windows(self, node: exp.Expr, use: _Use) -> _Parts:
        seen = set()
        while (name := node.args.get("alias")) and name.name not in seen:
            seen.add(name.name)
            node = self.scope.windows.get(self.scope.rules.key_of(name), exp.Null())
            for part in [*(node.args.get("partition_by") or ()), node.args.get("order")]:
                if part:
                    yield part, use.indirect("WINDOW")


def positional(number: exp.Expr, relation: Relation, scope: SqlScope) -> Value:
    at, leading = int(number.name) - 1, relation.leading
    if 0 <= at < len(leading):
        return leading[at].value
    if len(relation.rests) == 1 and relation.rests[0].value:
        return relation.rests[0].value
    scope.context.gap("A column is used by its position, which is not known.")
    return Value()


def _through(call: exp.Expr, use: _Use) -> _Use:
    """How the arguments of a call reach the result."""
    name = call.name.lower() if isinstance(call, exp.Anonymous) else call.key
    hashes = bool(_HASHES.fullmatch(name))
    aggregates = (isinstance(call, exp.AggFunc) and not isinstance(call, _NAVIGATION)) or bool(
        _OTHER_AGGREGATES.fullmatch(name)
    )
    how = use.derivation
    if how.counted or not (hashes or aggregates):
        return use
    if aggregates and COUNTS.fullmatch(name):
        return use._replace(derivation=Derivation("AGGREGATION", True, call, counted=True))
    kind = "AGGREGATION" if aggregates else how.kind
    return use._replace(derivation=Derivation(kind, how.masked or hashes, how.step))


def _passed_through(root: exp.Expr) -> Iterator[exp.Expr]:
    """The parts of an expression that may become its value unchanged."""
    stack: list[exp.Expr | None] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, _PASS_THROUGH) and not _member_name(node):
            stack += [node.args.get("default"), node.this]
        elif isinstance(node, exp.Coalesce):
            stack += [*node.expressions, node.this]
        elif isinstance(node, exp.Case):
            stack += [node.args.get("default"), *node.args["ifs"]]
        elif isinstance(node, exp.If):
            stack += [node.args.get("false"), node.args["true"]]
        elif node and not isinstance(node, exp.Null):
            yield node


def _member_name(node: exp.Expr) -> str | None:
    """The `a` of `s['a']`, `s:a.b` and `s ->> 'a'`."""
    if isinstance(node, exp.Bracket):
        return next((key.name for key in node.expressions if key.is_string), None)
    if isinstance(node, exp.JSONExtract | exp.JSONExtractScalar) and not node.expressions:
        steps = node.expression.expressions if isinstance(node.expression, exp.JSONPath) else []
        return next((step.name for step in steps[1:2] if isinstance(step, exp.JSONPathKey)), None)
    return None


def _without(relation: Relation, star: exp.Star, scope: SqlScope) -> Relation:
    left_out = set(map(scope.rules.key_of, star.args.get("except_") or ()))
    return relation.having(relation.without(left_out).fields)
