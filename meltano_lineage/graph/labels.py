"""Labels follow the values of their columns downstream."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import Edge, Node
from meltano_lineage.graph.possible_loads import PossibleEdges

Part = tuple[str, ...] | None
"""The field that holds a value inside a column: empty if not known, None for the whole column."""

_CONTAINER = re.compile(r"object|json|variant|super|struct|record|array|map|\[\]")
_PACKING = re.compile(
    r"(json\w*_(object|array|agg)\w*|to_json\w*|row_to_json|object_construct\w*|struct\w*)\(",
    re.IGNORECASE,
)


class NodeLabel(Struct, frozen=True, gc=False):
    key: str
    value: str
    source: Node
    """The column or dataset that was given the label."""
    masked: bool = False
    """Whether every path from there masks the values."""
    part: Part = None

    def __str__(self) -> str:
        return f"{self.key}:{self.value}"

    def matches(self, wanted: str) -> bool:
        """`key:value`, or with no colon any value for `key`."""
        spellings = (self.key, str(self), f"{self.key}: {self.value}")
        return wanted.strip().casefold() in map(str.casefold, spellings)


class Passed(NamedTuple):
    part: Part
    is_certain: bool = True


class _Column(NamedTuple):
    labels: dict[tuple[str, str, Part], NodeLabel]
    has_bare_source: bool
    has_masked_source: bool


class Labels:
    """Each node's labels: its own, its dataset's, and those of the columns that it is made from.

    >>> [str(label) for label in Labels(graph).of(find(graph, "marts.people.ssn"))]
    ['pii:true']
    """

    def __init__(self, graph: Graph, possible: PossibleEdges | None = None) -> None:
        """With `possible`, a mask does not count where a failed run went without it."""
        self._graph, self._possible = graph, possible
        self._columns: dict[Node, _Column] = {}
        self.given = cache(self._given)
        """A dataset's own labels by column, and under None those of the dataset."""

    def of(self, node: Node) -> list[NodeLabel]:
        """Its own first, then those that columns were given, then those that datasets were."""
        if node.field is None:
            return self.given(node.dataset).get(None, [])
        if not self._has_any:
            return []
        labels = sorted(
            self._column(node).labels.values(),
            key=lambda each: (each.source != node, each.source.field is None, each.masked),
        )
        distinct: dict[tuple[str, str], NodeLabel] = {}
        for each in labels:
            distinct.setdefault((each.key, each.value), each)
        return list(distinct.values())

    def carrying(self, wanted: str) -> list[Node]:
        """The datasets with a label, and the other datasets' columns that have or inherit it."""
        found = []
        for dataset in self._graph.datasets:
            if self._has(Node.of(dataset), wanted):
                found.append(Node.of(dataset))
            else:
                columns = (Node.of(dataset, name) for name in self._graph.column_names(dataset))
                found += (column for column in columns if self._has(column, wanted))
        return found

    def is_masked(self, column: Node) -> bool:
        """Whether every path from where its values start masks them."""
        known = self._column(column)
        return known.has_masked_source and not known.has_bare_source

    def is_inherited(self, column: Node, wanted: str) -> bool:
        """Whether all of a column's values come from columns that have the label."""
        sources = [self.of(edge.source) for edge in self._value_edges(column)]
        return bool(sources) and all(
            any(each.matches(wanted) and each.part is None for each in labels) for labels in sources
        )

    def passed(self, edge: Edge, part: Part) -> Passed | None:
        """Where a value at `part` of an edge's source is in its target. None if it is not there."""
        if edge.kind == "copied":
            return Passed(part)
        if part is None:
            return Passed(() if self._packs(edge) else None)
        column, *path = (edge.expression or "").split(".")
        if not (part and path and column == edge.source.field and all(map(str.isidentifier, path))):
            return Passed(None, is_certain=False)
        if any(a.casefold() != b.casefold() for a, b in zip(path, part, strict=False)):
            return None
        return Passed(part[len(path) :] or None)

    def _packs(self, edge: Edge) -> bool:
        """Whether the target holds the source as one field among others."""
        source, target = (
            _CONTAINER.search(self._graph.info(n.dataset).types.get(n.field or "", "").lower())
            for n in (edge.source, edge.target)
        )
        return bool((target and not source) or _PACKING.match(edge.expression or ""))

    def _has(self, node: Node, wanted: str) -> bool:
        return any(each.matches(wanted) for each in self.of(node))

    @cached_property
    def _has_any(self) -> bool:
        return any(map(self.given, self._graph.datasets))

    def _given(self, dataset: DatasetName) -> dict[str | None, list[NodeLabel]]:
        tags = self._graph.tags(dataset)
        names = self._graph.column_names(dataset) if any(tag.column for tag in tags) else []
        spelled = {name.casefold(): name for name in names} | {name: name for name in names}
        given: dict[str | None, list[NodeLabel]] = {}
        for tag in tags:
            column, part = _place(tag.column, spelled) if tag.column else (None, None)
            label = NodeLabel(tag.key, tag.value, Node.of(dataset, column), part=part)
            given.setdefault(column, []).append(label)
        return given

    def _value_edges(self, column: Node) -> list[Edge]:
        edges = self._graph.edges_into(column)
        if self._possible and (unmasked := {e.source: e for e in self._possible.into(column)}):
            edges = [unmasked.get(e.source, e) if e.kind == "masked" else e for e in edges]
        return [edge for edge in edges if edge.carries_values and edge.source != column]

    def _column(self, column: Node) -> _Column:
        if column not in self._columns:
            order = list(self._sources_first(column))
            is_settled = False
            while not is_settled:  # A second pass changes something only in a cycle.
                is_settled = True
                for node, edges in order:
                    known = self._combine(node, edges)
                    is_settled &= known == self._columns.get(node)
                    self._columns[node] = known
        return self._columns[column]

    def _sources_first(self, column: Node) -> Iterator[tuple[Node, list[Edge]]]:
        """The column and those above it that are not done yet, each with its value edges."""
        seen: set[Node] = set()
        waiting: list[tuple[Node, list[Edge] | None]] = [(column, None)]
        while waiting:
            node, edges = waiting.pop()
            if edges is not None:
                yield node, edges
            elif node not in seen and node not in self._columns:
                seen.add(node)
                waiting.append((node, edges := self._value_edges(node)))
                waiting += ((edge.source, None) for edge in edges)

    def _combine(self, node: Node, edges: list[Edge]) -> _Column:
        sources = [(e, self._columns[e.source]) for e in edges if e.source in self._columns]
        is_bare = not edges or any(e.kind != "masked" and s.has_bare_source for e, s in sources)
        is_masked = any(e.kind == "masked" or s.has_masked_source for e, s in sources)
        is_bare = is_bare or (is_masked and bool(self._graph.gaps_above(node)))
        given = self.given(node.dataset)
        labels: dict[tuple[str, str, Part], NodeLabel] = {}
        for each in (*given.get(node.field, ()), *given.get(None, ())):
            own = replace(each, masked=True) if is_masked and not is_bare else each
            labels.setdefault((each.key, each.value, each.part), own)
        earlier = self._columns[node].labels.values() if node in self._columns else ()
        for each in (*earlier, *(x for edge, s in sources for x in self._over(edge, s))):
            known = labels.setdefault((each.key, each.value, each.part), each)
            if known.masked and not each.masked and known.source.dataset != node.dataset:
                labels[each.key, each.value, each.part] = each
        return _Column(labels, is_bare, is_masked)

    def _over(self, edge: Edge, source: _Column) -> Iterator[NodeLabel]:
        for each in source.labels.values():
            if edge.kind == "copied":
                yield each
            elif (passed := self.passed(edge, each.part)) and passed.is_certain:
                yield replace(each, masked=each.masked or edge.kind == "masked", part=passed.part)


def one_for_each_key(labels: Sequence[NodeLabel], node: Node) -> list[NodeLabel]:
    """The node's own value, else its dataset's, else the first that it inherits."""
    chosen: dict[str, NodeLabel] = {}
    for each in sorted(labels, key=lambda each: each.source.dataset != node.dataset):
        chosen.setdefault(each.key, each)
    return [each for each in labels if chosen[each.key] is each]


def _place(name: str, spelled: dict[str, str]) -> tuple[str, Part]:
    """The column that a tag names, and the field inside it."""
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        outer = ".".join(parts[:end])
        if column := spelled.get(outer) or spelled.get(outer.casefold()):
            return column, tuple(parts[end:]) or None
    return name, None
