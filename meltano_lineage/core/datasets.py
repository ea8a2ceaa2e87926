"""The words that every part shares: datasets, their columns, kinds of edge, and gaps."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from meltano_lineage.errors import LineageError

JsonSchema = dict[str, Any]

# An edge's kind has three sets of names. All are fixed, as they are stored or printed.
Kind = Literal[
    "IDENTITY",
    "TRANSFORMATION",
    "AGGREGATION",
    "JOIN",
    "GROUP_BY",
    "FILTER",
    "SORT",
    "WINDOW",
    "CONDITIONAL",
]
"""In events and the store: OpenLineage's subtypes. Masking is a flag beside them."""
SourceKind = Literal["copied", "transformed", "masked", "condition"]
"""In lineage lines: what one step of a mapper can do."""
EdgeKind = SourceKind | Literal["aggregated", "join", "group", "filter", "sort", "window", "feeds"]
"""In the graph."""

# A direct source gives a column its value. An indirect one chooses the value or the rows.
_DIRECT: dict[str | None, EdgeKind] = {
    "IDENTITY": "copied",
    "TRANSFORMATION": "transformed",
    "AGGREGATION": "aggregated",
}
_INDIRECT: dict[str | None, EdgeKind] = {
    "JOIN": "join",
    "GROUP_BY": "group",
    "FILTER": "filter",
    "SORT": "sort",
    "WINDOW": "window",
    "CONDITIONAL": "condition",
}
DIRECT_KINDS = frozenset(_DIRECT)
VALUE_KINDS = frozenset({*_DIRECT.values(), "masked"})

UNTYPED = "any"
"""The type of a column whose type is not known."""


def edge_kind(subtype: str | None, direct: bool, masked: bool | None = None) -> EdgeKind:
    """The graph's kind for a subtype, which another producer may have left out or made up."""
    if not direct:
        return _INDIRECT.get(subtype, "filter")
    return "masked" if masked else _DIRECT.get(subtype, "transformed")


def kind_after(kind: Kind, step: SourceKind) -> Kind:
    """An origin's kind after one more step of a mapper."""
    if step == "copied":
        return kind
    return "TRANSFORMATION" if step != "condition" and kind in DIRECT_KINDS else "CONDITIONAL"


def through(inner: SourceKind, outer: SourceKind) -> SourceKind:
    """The kind of a source that reaches a value in two steps."""
    ranked: tuple[SourceKind, ...] = ("condition", "masked", "transformed", "copied")
    return min(inner, outer, key=ranked.index)


class DatasetName(Struct, frozen=True, order=True):
    """A dataset's identity in OpenLineage."""

    namespace: str
    name: str


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str
    description: str | None = None


class Origin(Struct, frozen=True, omit_defaults=True):
    """An upstream column, and how it reaches a column or the rows of a dataset."""

    dataset: DatasetName
    column: str
    kind: Kind = "IDENTITY"
    masked: bool = False
    expression: str | None = None


class Tag(Struct, frozen=True):
    key: str
    value: str
    column: str | None = None


class Dataset(Struct, omit_defaults=True):
    """A dataset as one job sees it. `columns` is None where they are not known."""

    name: DatasetName
    columns: list[Column] | None = None
    origins: dict[str, list[Origin]] = field(default_factory=dict)
    """By column name."""
    row_origins: list[Origin] = field(default_factory=list)
    """Columns that decide which rows there are: filters, joins, grouping."""
    tags: list[Tag] = field(default_factory=list)
    description: str | None = None
    type: str | None = None
    """OpenLineage's dataset type, such as VIEW or DASHBOARD."""


class Gap(Struct, frozen=True, order=True):
    """Something left out because the evidence does not prove it, and how to close it."""

    reason: str
    fix: str

    @classmethod
    def of(cls, error: LineageError) -> Gap:
        """An error that costs only a part of the lineage."""
        return cls(error.reason, error.fix)

    def __str__(self) -> str:
        return f"{self.reason} {self.fix}"
