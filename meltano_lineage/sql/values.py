"""What a query gives: columns, each already traced back to the columns of real tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from meltano_lineage.core.kinds import UNTYPED, Kind

Place = tuple[str, str]
"""A table's stored name, and one of its columns."""
Indirect = dict[tuple[Place, Kind], None]
"""An ordered set of the columns that affect a value or the rows without being copied."""

RANK: dict[Kind, int] = {"IDENTITY": 0, "TRANSFORMATION": 1, "AGGREGATION": 2}


class Derivation(NamedTuple):
    """How a source column becomes a value."""

    kind: Kind = "IDENTITY"
    masked: bool = False
    step: exp.Expr | None = None
    counted: bool = False
    """It is masked by a count, which keeps nothing of the value. That call is then its step."""

    def then(self, later: Derivation) -> Derivation:
        """This derivation followed by another. The step kept is the one that does the most."""
        if self.counted or later.counted:
            return later if later.counted else self
        kind = later.kind if RANK[later.kind] >= RANK[self.kind] else self.kind
        decisive = later.masked or (kind == later.kind != "IDENTITY" and not self.masked)
        return Derivation(kind, self.masked or later.masked, later.step if decisive else self.step)

    def beside(self, other: Derivation) -> Derivation:
        """Two ways from one column to one value: masked only if both are."""
        strongest = other if RANK[other.kind] > RANK[self.kind] else self
        # The graph tells a count by its step, so that must not stand for a way that keeps more.
        shown = strongest if self.counted == other.counted else other if self.counted else self
        masked, counted = self.masked and other.masked, self.counted and other.counted
        return Derivation(strongest.kind, masked, shown.step, counted)


COPY = Derivation()
DERIVED = Derivation("TRANSFORMATION")


@dataclass(slots=True)
class Value:
    """Values are shared between columns, so only the code that made one may change it."""

    sources: dict[Place, Derivation] = field(default_factory=dict)
    indirect: Indirect = field(default_factory=dict)
    type: str = UNTYPED
    description: str | None = None
    members: list[SqlField] | None = None
    """Of a struct that the query built, or of each struct in such an array."""

    def member(self, key: str) -> Value:
        """Where members are not known, each comes from all that the whole comes from."""
        return next((one.value for one in self.members or () if one.key == key), self)

    def absorb(self, other: Value, how: Derivation = COPY) -> None:
        for place, derivation in other.sources.items():
            if how is not COPY:
                derivation = derivation.then(how)
            known = self.sources.get(place)
            self.sources[place] = known.beside(derivation) if known else derivation
        self.indirect.update(other.indirect)

    def as_indirect(self, kind: Kind) -> Indirect:
        """Every column behind this value, as an indirect origin of something else."""
        places = [*self.sources, *(place for place, _ in self.indirect)]
        return {(place, kind): None for place in places}

    def depending_on(self, rows: Indirect) -> Value:
        """A subquery's value, which also depends on the columns that decide its rows."""
        conditions: Indirect = {(place, "CONDITIONAL"): None for place, _ in rows}
        return replace(self, indirect=self.indirect | conditions)


NULL = Value()


def either(values: Iterable[Value], how: Derivation = COPY) -> Value:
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


def _alike(structs: list[list[SqlField]]) -> list[list[SqlField]]:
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


class SqlField(NamedTuple):
    name: str
    key: str
    value: Value
