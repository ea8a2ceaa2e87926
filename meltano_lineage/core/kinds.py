"""Kinds of edge, and of column. The recorder uses these, so they need no library."""

from __future__ import annotations

from typing import Any, Literal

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
EdgeKind = (
    SourceKind
    | Literal["aggregated", "join", "group", "filter", "sort", "window", "feeds", "depends"]
)
"""In the graph. `depends` leads from any column of a table to an exposure of that table."""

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
