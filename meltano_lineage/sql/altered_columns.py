"""The actions of ALTER TABLE that add, drop, rename or recompute columns."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.context import Derived, UnsupportedError, Write
from meltano_lineage.sql.ddl import described
from meltano_lineage.sql.expressions import evaluate
from meltano_lineage.sql.from_clause import names_of
from meltano_lineage.sql.outline import Outline, split, unbracketed
from meltano_lineage.sql.parsing import parse_tokens
from meltano_lineage.sql.relations import Relation, hiding
from meltano_lineage.sql.scope import FromItem, SqlScope
from meltano_lineage.sql.values import SqlField, Value

_VERB = r"(?P<verb>ADD|DROP|RENAME|CHANGE|ALTER|MODIFY|CLEAR|MATERIALIZE|SET UNUSED) "
_NOISE = r"(COLUMNS? )?(IF (NOT )?EXISTS )?"
_COMPUTED = (
    r"\S+ (\S+ )*?(USING|MATERIALIZED|ALIAS|DEFAULT(?! AS)|AS(?! IDENTITY| ROW)) "
    r"(?P<value>.+?)((STORED|VIRTUAL|PERSISTED|NOT NULL|COMMENT|CODEC|FIRST|AFTER|PRIMARY KEY"
    r"|UNIQUE|CHECK|REFERENCES|CONSTRAINT|ON UPDATE|ENCODE|WITH VALUES|TTL|NULL) .*)?$"
)
_NOT_COLUMNS = (
    r"(\S+ )?(IF (NOT )?EXISTS )?(SUB)?PARTITIONS? |MODIFY QUERY |ADD FILES \(\) |UPDATE "
    r"|SET (?!UNUSED )|REPLACE COLUMNS "
)
_KEEPS_NAME = r"\S+ (COMMENT ' |(SET|DROP|TYPE|AFTER) \S+ |FIRST $)"
"""Spark's CHANGE may give no second name."""


class AlteredColumns:
    """A table's columns, as the actions of one statement leave them."""

    def __init__(self, node: exp.Expr, scope: SqlScope) -> None:
        self._node, self._scope, self._context = node, scope, scope.context
        self._verb = ""
        self._relation: Relation | None = None
        self._computed: set[str] = set()
        """The keys of the columns that take their values from others."""

    def apply(self, action: Outline) -> None:
        """In `ADD a int, b int`, an action with no verb has that of the one before."""
        found = action.match(f"({_VERB})?{_NOISE}")
        self._verb = (found and found.text("verb")) or self._verb
        if not found or not self._verb or action.match(_NOT_COLUMNS):
            raise UnsupportedError("what it does to the table is not understood")
        listed = Outline(found.rest)
        for item in split(unbracketed(listed.units[0])) if listed.match(r"\(\) ") else [found.rest]:
            self._apply(Outline(item))

    def _apply(self, item: Outline) -> None:
        name, verb = item.units[0], self._verb
        if verb in {"DROP", "SET UNUSED"}:
            if len(name) == 1:
                self._drop(self._stored(name))
        elif verb == "RENAME" or item.match(r"\S+ RENAME TO \S+ $"):
            self.rename(self._stored(name), self._stored(item.units[-1]))
        elif verb == "CHANGE" and not (self._is_spark() and item.match(_KEEPS_NAME)):
            self.rename(self._stored(name), self._stored(item.units[1]))
            self._define(Outline(item.tokens[1:]))
        elif len(name) == 1:  # A member of a struct leaves its column as it is.
            self._define(item)

    def _is_spark(self) -> bool:
        return self._scope.rules.name in {"spark", "spark2", "databricks"}

    def rename(self, old: str, new: str) -> None:
        if old == new:
            return
        before = self._scope.within(self._columns(), old)
        renamed = self._context.field(new, before.value)
        self._put(renamed, self._position(before.key))
        if renamed.key != before.key:
            self._drop(old)
            self._computed.add(renamed.key)

    def finish(self) -> None:
        if self._relation is None:
            return
        context, relation = self._context, self._relation
        table = context.find(self._node)
        if isinstance(table, Derived):
            table.relation = relation
            return
        fields = [
            column
            if column.key in self._computed
            else column._replace(value=replace(column.value, sources={}))
            for column in relation.fields
        ]
        # The table before the change is the input.
        reads = {table.name: table} if self._computed else {}
        context.writes.append(Write(table, Relation(fields), reads, table.known, alters=True))

    def _define(self, definition: Outline) -> None:
        context, name = self._context, self._stored(definition.units[0])
        column = context.field(name, Value())
        existing = self._columns(changes=False).by_key.get(column.key)
        value = self._value(definition)
        place = definition.match(r".* (FIRST |AFTER (?P<after>\S+ ))$")
        if self._verb == "ADD" and not existing:
            column = column._replace(value=self._declared(definition, value or Value()))
        elif value or (existing and place):
            column = existing[0] if existing else column
            column = column._replace(value=value or column.value)
        else:
            return
        if value:
            self._computed.add(column.key)
        position = self._position(column.key)
        if place:
            self._drop(name)
            after = place["after"] and context.rules.key(self._stored(place["after"]))
            position = self._position(after) + 1 if after else 0
        self._put(column, position)

    def _value(self, definition: Outline) -> Value | None:
        """What a column is computed from, if that is any other column."""
        found = definition.match(_COMPUTED)
        # Only ClickHouse computes a new column's default from the row.
        is_default = definition.match(".* DEFAULT ") and (
            self._verb != "ADD" or self._scope.rules.name != "clickhouse"
        )
        if not found or is_default or definition.match(".* (MASKING POLICY|MASK) "):
            return None
        scope, relation = self._scope.inner(), self._columns(changes=False)
        names = names_of(self._node, self._context.find(self._node), scope)
        scope.items, scope.joined = [FromItem(names, relation)], relation
        value = evaluate(self._parse("SELECT", found["value"]).expressions[0], scope)
        own = self._context.rules.key(self._stored(definition.units[0]))
        others = [place for place, _ in value.as_indirect("FILTER")]
        return value if any(scope.rules.key(name) != own for _, name in others) else None

    def _declared(self, definition: Outline, value: Value) -> Value:
        found = definition.match(r"(?P<column>(\S+ )*?)(FIRST |AFTER \S+ )?$")
        try:
            tree = self._parse("CREATE TABLE t (", found["column"] if found else [], ")")
        except UnsupportedError:
            return value  # Only its type is lost.
        return described(tree.this.expressions[0], value)

    def _parse(self, before: str, tokens: list[Token], after: str = "") -> exp.Expr:
        rules = self._scope.rules
        tokens = rules.dialect.tokenize(before) + tokens + rules.dialect.tokenize(after)
        return parse_tokens(tokens, self._context.printer.source, rules)

    def _stored(self, name: list[Token]) -> str:
        if len(name) > 1:
            raise UnsupportedError("it renames a member of a column")
        quoted = name[0].token_type in {TokenType.IDENTIFIER, TokenType.STRING}
        return self._scope.rules.stored(exp.Identifier(this=name[0].text, quoted=quoted))

    def _columns(self, changes: bool = True) -> Relation:
        if self._relation is not None:
            return self._relation
        table = self._context.find(self._node)
        relation = table.relation if isinstance(table, Derived) else table.relation()
        if changes:
            self._relation = relation
        return relation

    def _position(self, key: str) -> int:
        keys = [column.key for column in self._columns().fields]
        return keys.index(key) if key in keys else len(keys)

    def _put(self, column: SqlField, position: int) -> None:
        relation = self._columns()
        fields = [other for other in relation.fields if other.key != column.key]
        self._relation = relation.having([*fields[:position], column, *fields[position:]])

    def _drop(self, name: str) -> None:
        relation, key = self._columns(), self._scope.rules.key(name)
        fields = [column for column in relation.fields if column.key != key]
        self._relation = Relation(
            fields, hiding(relation.rests, {key}), relation.rows, 0 if relation.rests else None
        )
