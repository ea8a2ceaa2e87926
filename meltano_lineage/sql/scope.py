"""Which column a name stands for, in one SELECT and those around it."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from meltano_lineage.core.literals import BLANK
from meltano_lineage.sql.context import Context, Derived
from meltano_lineage.sql.relations import Relation, Rest
from meltano_lineage.sql.values import DERIVED, SqlField, Value, either

_SEQUENCE_VALUES = {"nextval", "currval"}
_ALSO_COLUMNS = {"level", "default", "rownum"}
_MONEY = re.compile(r"\$\d")
_QUALIFY = "Qualify it with its table, or make the tables' columns known."


class FromItem(NamedTuple):
    """An item of FROM."""

    names: tuple[str, ...]
    """The keys of its alias, or of the parts of its table's name."""
    relation: Relation
    element: Value | None = None
    """For an array's element: the value of any member that it may have."""


@dataclass
class SqlScope:
    context: Context
    run: Callable[[exp.Expr, SqlScope], Relation]
    """Resolves a query that is nested in this scope."""
    ctes: ChainMap[str, Derived] = field(default_factory=ChainMap)
    outer: SqlScope | None = None
    items: list[FromItem] = field(default_factory=list)
    joined: Relation = field(default_factory=Relation)
    """What `*` gives."""
    aliases: dict[str, SqlField] = field(default_factory=dict)
    """Names from the select list that may be used at this point."""
    expressions: dict[str, Callable[[SqlScope], Value]] = field(default_factory=dict)
    """ClickHouse's aliases and scalar WITH, usable anywhere in their query. A lambda is `f()`."""
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    has_levels: bool = False
    """Under CONNECT BY, LEVEL is no column."""
    reads_own_table: bool = False
    """In `(SELECT max(x) FROM t)`, x is taken to be t's even if t's columns are not known."""

    def __post_init__(self) -> None:
        self.rules = self.context.rules

    def inner(self) -> SqlScope:
        return SqlScope(self.context, self.run, self.ctes, self)

    def outwards(self) -> Iterator[SqlScope]:
        scope: SqlScope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def item(self, qualifier: tuple[str, ...]) -> FromItem | None:
        for scope in self.outwards():
            for item in scope.items:
                shared = min(len(qualifier), len(item.names))
                if (
                    shared
                    and item.names[-shared:] == qualifier[-shared:]
                    and (shared == len(qualifier) or shared > 1)
                ):
                    return item
        return None

    def column(self, parts: list[exp.Expr]) -> tuple[SqlField, list[exp.Expr]]:
        """The column that a dotted name starts with, and the members of it that follow."""
        rules = self.rules
        if len(parts) > 1:
            keys = tuple(map(rules.key_of, parts))
            for length in range(len(parts) - 1, 0, -1):
                if item := self.item(keys[:length]):
                    name = rules.stored(parts[length])
                    if keys[length] not in item.relation.by_key and self._is_system(name):
                        return self.context.field(name, Value()), []
                    return self.member(item, name), parts[length + 1 :]
            if self._is_no_path(keys):
                return self.context.field(rules.stored(parts[-1]), Value()), []
            if not rules.has_structs and keys[0] not in self.joined.by_key:
                return self.missing(".".join(map(rules.stored, parts))), []
        elif parts[0].name.lower() in rules.bare_calls and not parts[0].args.get("quoted"):
            return self.context.field(rules.stored(parts[0]), Value()), []
        elif rules.is_tsql and _MONEY.match(parts[0].name) and not parts[0].args.get("quoted"):
            return self.context.field(BLANK, Value(type="number")), []
        elif rules.name == "sqlite" and self._is_text(parts[0]):
            self.context.printer.quoted_texts.add(parts[0].sql("sqlite", comments=False))
            return self.context.field(BLANK, Value(type="string")), []
        return self.named(rules.stored(parts[0])), parts[1:]

    def _is_no_path(self, keys: tuple[str, ...]) -> bool:
        """A record's field, a parameter under its routine's name, or a sequence's value."""
        if keys[0] in self.joined.by_key:
            return False
        is_variable = not self.context.variables.isdisjoint({keys[0], f"{keys[0]}."})
        return is_variable or keys[-1].lower() in _SEQUENCE_VALUES

    def _is_text(self, name: exp.Expr) -> bool:
        """SQLite takes `"word"` for text if no column has that name."""
        if not self.context.printer.is_double_quoted(name):
            return False
        key, scopes = self.rules.key_of(name), list(self.outwards())
        rests = [rest for scope in scopes for rest in _open_to(scope.joined, key)]
        if any(key in scope.joined.by_key or key in scope.aliases for scope in scopes) or any(
            rest.table and key in rest.table.fields for rest in rests
        ):
            return False
        if rests and not _stands_as_value(name.parent or name):
            return False
        self.context.gap(
            "A word in double quotes is no known column, and was taken for text.",
            "Put text in single quotes, and a table's name before a column.",
        )
        return True

    def member(self, item: FromItem, name: str) -> SqlField:
        if item.element and self.rules.key(name) not in item.relation.by_key:
            return self.context.field(name, item.element.member(self.rules.key(name)))
        return self.within(item.relation, name)

    def within(self, relation: Relation, name: str) -> SqlField:
        key = self.rules.key(name)
        if found := relation.by_key.get(key):
            return self._only(found)
        return self._among(_open_to(relation, key), name, key)

    def named(self, name: str) -> SqlField:
        """The column that an unqualified name stands for."""
        key = self.rules.key(name)
        rests: list[Rest] = []
        if self.rules.is_mysql and key in self.context.variables:  # There, it outranks a column.
            return SqlField(name, key, Value())
        for scope in self.outwards():
            if value := self._expanded(scope, key):
                return SqlField(name, key, value)
            found, hidden = scope.joined.by_key.get(key), _open_to(scope.joined, key)
            if found:
                return self._ambiguous(name) if rests else self._only(found)
            seen = any(rest.table and key in rest.table.fields for rest in hidden)
            if not seen and not rests and (other := scope._not_a_column(name, key)):
                return other
            rests += hidden
            if rests and (scope.reads_own_table or seen):
                break
        elements = [item.element for item in self.items if item.element]
        is_own = self.reads_own_table and not self.joined.rests
        if (is_own or not rests) and len(elements) == 1:
            return self.context.field(name, elements[0].member(key))
        return self._among(rests, name, key)

    def _expanded(self, owner: SqlScope, key: str) -> Value | None:
        """A named expression outranks a column, except inside itself."""
        if key not in owner.expressions or (owner is not self and key in self.joined.by_key):
            return None
        expand = owner.expressions.pop(key)
        try:
            return expand(self)
        finally:
            owner.expressions[key] = expand

    def names_expression(self, key: str) -> bool:
        return any(key in scope.expressions for scope in self.outwards())

    def _is_system(self, name: str) -> bool:
        """Whether it is a pseudo-column, even after a table's name."""
        name = name.lower()
        return name in self.rules.pseudo_columns and name not in _ALSO_COLUMNS

    def alias_or_column(self, key: str) -> bool:
        """Whether an alias may be outranked by a column of a table whose columns are not known."""
        tables = [rest.table for rest in _open_to(self.joined, key) if rest.table]
        return (
            key in self.aliases
            and key not in self.joined.by_key
            and bool(tables)
            and not any(key in table.fields for table in tables)
        )

    def whole_row(self, relation: Relation) -> Value:
        values = [column.value for column in relation.fields]
        values += [rest.value for rest in relation.rests if rest.value]
        self.note_hidden([rest for rest in relation.rests if not rest.value])
        row = either(values, DERIVED)
        row.members = None if relation.rests else relation.fields
        return row

    def note_hidden(self, rests: list[Rest]) -> None:
        for rest in rests:
            what = rest.table.name if rest.table else "a function, a file or a pivot"
            self.context.gap(f"* stands for the columns of {what}, which are not known.")

    def missing(self, name: str) -> SqlField:
        self.context.gap(
            f"Column {name} is in none of the tables that it could come from.",
            "Check its spelling and quoting, and that the tables' known columns are up to date.",
        )
        return self.context.field(name.rpartition(".")[2], Value())

    def _not_a_column(self, name: str, key: str) -> SqlField | None:
        if key in self.aliases:
            return self.aliases[key]
        if key in self.context.variables:
            return SqlField(name, key, Value())
        may_be_column = name.lower() == "level" and self.joined.rests and not self.has_levels
        if name.lower() in self.rules.pseudo_columns and not may_be_column:
            return SqlField(name, key, Value())
        for item in self.items:
            # An unknown table `status` may well have a column `status`; an alias hardly does.
            unknown = any(rest.table for rest in item.relation.rests)
            if item.names[-1:] == (key,) and not (unknown and _is_named(item, key)):
                return SqlField(name, key, self.whole_row(item.relation))
        return None

    def _only(self, found: list[SqlField]) -> SqlField:
        first = found[0]
        if len(found) > 1 and any(other.value != first.value for other in found):
            return self._ambiguous(first.name)
        return first

    def _among(self, rests: list[Rest], name: str, key: str) -> SqlField:
        if not rests:
            return self.missing(name)
        if len({rest.table or id(rest.value) for rest in rests}) > 1:
            return self._ambiguous(name)
        if rests[0].table:
            return rests[0].table.add(name, key)
        if rests[0].value is None:
            self.context.gap(f"Column {name} comes from a query whose columns are not known.")
        return SqlField(name, key, rests[0].value or Value())

    def _ambiguous(self, name: str) -> SqlField:
        self.context.gap(f"Column {name} could belong to more than one table.", _QUALIFY)
        return self.context.field(name, Value())


def _stands_as_value(node: exp.Expr) -> bool:
    """Where text is usual: after an operator, in a list, or as a later argument or a result."""
    parent = node.parent
    if isinstance(parent, exp.Binary) and node.arg_key == "this":
        other = parent.expression
        return isinstance(other, exp.Column) and not other.this.args.get("quoted")
    if isinstance(parent, exp.If) and isinstance(parent.parent, exp.Case) and parent.parent.this:
        return True  # `CASE a WHEN "x"` compares.
    is_operand = isinstance(parent, exp.Binary | exp.Predicate | exp.Func | exp.Tuple)
    return is_operand and node.arg_key != "this" and not isinstance(parent, exp.Connector)


def _open_to(relation: Relation, key: str) -> list[Rest]:
    return [rest for rest in relation.rests if key not in rest.without]


def _is_named(item: FromItem, key: str) -> bool:
    """Whether the name is more than a short alias, as the `t` of `to_json(t)` is."""
    return len(key) > 3 or any(
        rest.table and rest.table.name.lower().rpartition(".")[2] == key.lower()
        for rest in item.relation.rests
    )
