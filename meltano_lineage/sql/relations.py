"""Tables and query results: the columns that can be listed, and the rest that cannot."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.sql.values import COPY, DERIVED, Indirect, SqlField, Value, either


@dataclass(eq=False)
class Table:
    """A table of the database. Unless it is `known`, its fields are those named so far."""

    name: str
    known: bool = False
    fields: dict[str, SqlField] = field(default_factory=dict)
    listed: list[SqlField] = field(default_factory=list)
    """Unless it is `known`: the columns that it is sure to have, whatever the SQL names."""

    def add(self, name: str, key: str, type_: str = UNTYPED, about: str | None = None) -> SqlField:
        if key not in self.fields:
            self.fields[key] = SqlField(
                name, key, Value({(self.name, name): COPY}, {}, type_, about)
            )
        return self.fields[key]

    def relation(self) -> Relation:
        if self.known:
            return Relation(list(self.fields.values()))
        return Relation(list(self.listed), [Rest(self)], placed=0)


@dataclass(frozen=True, eq=False)
class Rest:
    """Columns that cannot be listed: an unknown table's, or a function's, which share a value."""

    table: Table | None = None
    value: Value | None = None
    without: frozenset[str] = frozenset()


@dataclass(eq=False)
class Relation:
    fields: list[SqlField] = field(default_factory=list)
    rests: list[Rest] = field(default_factory=list)
    rows: Indirect = field(default_factory=dict)
    placed: int | None = None
    """With rests: how many fields come before the first, and so have a certain position."""

    @cached_property
    def by_key(self) -> dict[str, list[SqlField]]:
        index: dict[str, list[SqlField]] = {}
        for column in self.fields:
            index.setdefault(column.key, []).append(column)
        return index

    @property
    def leading(self) -> list[SqlField]:
        return self.fields[: self.placed]

    def having(self, fields: list[SqlField]) -> Relation:
        """The same relation with as many other fields."""
        return Relation(fields, self.rests, self.rows, self.placed)

    def only(self, keeps: Callable[[str], object]) -> Relation:
        """The columns whose names pass a test. Their positions are no longer certain."""
        fields = [column for column in self.fields if keeps(column.name)]
        return Relation(fields, self.rests, placed=0 if self.rests else None)

    def without(self, keys: set[str]) -> Relation:
        fields = [column for column in self.fields if column.key not in keys]
        return Relation(fields, hiding(self.rests, keys), placed=0 if self.rests else None)


def hiding(rests: list[Rest], keys: set[str]) -> list[Rest]:
    return [Rest(rest.table, rest.value, rest.without | keys) for rest in rests]


def side_by_side(parts: Iterable[Relation]) -> Relation:
    whole = Relation()
    rests: dict[object, Rest] = {}
    for part in parts:
        if whole.placed is None and part.placed is not None:
            whole.placed = len(whole.fields) + part.placed
        whole.fields += part.fields
        whole.rows.update(part.rows)
        for rest in part.rests:
            # One rest for each table, or CTEs that join each other would double them.
            owner = rest.table or id(rest.value)
            earlier = rests.get(owner, rest)
            rests[owner] = Rest(rest.table, rest.value, rest.without & earlier.without)
    whole.rests = list(rests.values())
    return whole


def members_of(value: Value) -> Relation:
    derived = either([value], DERIVED)
    return Relation(derived.members) if derived.members else unlisted(derived)


def unlisted(value: Value | None = None) -> Relation:
    """A relation whose columns are not known. They all have `value`, if that is known."""
    return Relation([], [Rest(value=value)], placed=0)
