"""What a query gives: columns, each already traced back to the columns of real tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from meltano_lineage.core.datasets import UNTYPED, Kind

Place = tuple[str, str]
"""A table's stored name, and one of its columns."""
Steering = dict[tuple[Place, Kind], None]
"""An ordered set of the columns that steer a value or decide on rows."""

RANK: dict[Kind, int] = {"IDENTITY": 0, "TRANSFORMATION": 1, "AGGREGATION": 2}


class Edge(NamedTuple):
    """How a source column becomes a value."""

    kind: Kind = "IDENTITY"
    masked: bool = False
    step: exp.Expr | None = None

    def then(self, later: Edge) -> Edge:
        """This edge followed by another. The step kept is the one that does the most."""
        kind = later.kind if RANK[later.kind] >= RANK[self.kind] else self.kind
        decisive = later.masked or (kind == later.kind != "IDENTITY" and not self.masked)
        return Edge(kind, self.masked or later.masked, later.step if decisive else self.step)

    def beside(self, other: Edge) -> Edge:
        """Two ways from one column to one value: masked only if both are."""
        strongest = other if RANK[other.kind] > RANK[self.kind] else self
        return Edge(strongest.kind, self.masked and other.masked, strongest.step)


COPY = Edge()
DERIVED = Edge("TRANSFORMATION")


@dataclass(slots=True)
class Value:
    """Values are shared between columns, so only their maker may change them."""

    sources: dict[Place, Edge] = field(default_factory=dict)
    steering: Steering = field(default_factory=dict)
    type: str = UNTYPED
    description: str | None = None
    members: list[Field] | None = None
    """Of a struct that the query built, or of each struct in such an array."""

    def member(self, key: str) -> Value:
        """Where members are not known, each comes from all that the whole comes from."""
        return next((one.value for one in self.members or () if one.key == key), self)

    def absorb(self, other: Value, how: Edge = COPY) -> None:
        for place, edge in other.sources.items():
            if how is not COPY:
                edge = edge.then(how)
            known = self.sources.get(place)
            self.sources[place] = known.beside(edge) if known else edge
        self.steering.update(other.steering)

    def steers(self, kind: Kind) -> Steering:
        """Every column behind this value, as steering something else."""
        places = [*self.sources, *(place for place, _ in self.steering)]
        return {(place, kind): None for place in places}


NULL = Value()


def either(values: Iterable[Value], how: Edge = COPY) -> Value:
    """A value that is any one of these, as in a UNION, or that is made from them."""
    merged = Value()
    given = [value for value in values if value is not NULL]
    for value in given:
        merged.absorb(value, how)
    if how is COPY:
        merged.type = common_type(value.type for value in given)
        descriptions = {value.description for value in given}
        merged.description = descriptions.pop() if len(descriptions) == 1 else None
    if given and all(value.members for value in given):
        merged.members = [
            alike[0]._replace(value=either((one.value for one in alike), how))
            for alike in _alike([value.members or [] for value in given])
        ]
    return merged


def _alike(structs: list[list[Field]]) -> list[list[Field]]:
    """Members that match: by name if all have the same names, else by position."""
    keys = [one.key for one in structs[0]]
    if all(keys) and all({one.key for one in struct} == set(keys) for struct in structs):
        structs = [sorted(struct, key=lambda one: keys.index(one.key)) for struct in structs]
    return [list(members) for members in zip(*structs, strict=False)]


def common_type(types: Iterable[str]) -> str:
    distinct = set(types)
    if distinct == {"integer", "number"}:
        return "number"
    return distinct.pop() if len(distinct) == 1 else UNTYPED


class Field(NamedTuple):
    name: str
    key: str
    value: Value


@dataclass(eq=False)
class Table:
    """A table of the database. Unless it is `known`, its fields are those named so far."""

    name: str
    known: bool = False
    fields: dict[str, Field] = field(default_factory=dict)

    def add(self, name: str, key: str, type_: str = UNTYPED, about: str | None = None) -> Field:
        if key not in self.fields:
            self.fields[key] = Field(name, key, Value({(self.name, name): COPY}, {}, type_, about))
        return self.fields[key]

    def relation(self) -> Relation:
        if self.known:
            return Relation(list(self.fields.values()))
        return Relation([], [Rest(self)], placed=0)


@dataclass(frozen=True, eq=False)
class Rest:
    """Columns that cannot be listed: an unknown table's, or a function's, which share a value."""

    table: Table | None = None
    value: Value | None = None
    without: frozenset[str] = frozenset()


@dataclass(eq=False)
class Relation:
    fields: list[Field] = field(default_factory=list)
    rests: list[Rest] = field(default_factory=list)
    rows: Steering = field(default_factory=dict)
    placed: int | None = None
    """With rests: how many fields come before the first, and so have a certain position."""

    @cached_property
    def by_key(self) -> dict[str, list[Field]]:
        index: dict[str, list[Field]] = {}
        for column in self.fields:
            index.setdefault(column.key, []).append(column)
        return index

    @property
    def leading(self) -> list[Field]:
        return self.fields[: self.placed]

    def having(self, fields: list[Field]) -> Relation:
        """The same relation with as many other fields."""
        return Relation(fields, self.rests, self.rows, self.placed)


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
            source = rest.table or id(rest.value)
            twin = rests.get(source, rest)
            rests[source] = Rest(rest.table, rest.value, rest.without & twin.without)
    whole.rests = list(rests.values())
    return whole


def members_of(value: Value) -> Relation:
    derived = either([value], DERIVED)
    return Relation(derived.members) if derived.members else unlisted(derived)


def unlisted(value: Value | None = None) -> Relation:
    """A relation whose columns are not known. They all have `value`, if that is known."""
    return Relation([], [Rest(value=value)], placed=0)
