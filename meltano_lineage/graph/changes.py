"""What differs between two graphs, and what each difference touches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from meltano_lineage.datasets import DatasetName
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import VALUE_KINDS, Node
from meltano_lineage.graph.walks import down

ChangeKind = Literal["added", "removed", "retyped", "renamed", "unmasked", "rewired"]
_Sources = dict[str, dict[Node, bool]]
"""For each column, its value sources and whether each one is masked."""


class Change(Struct):
    kind: ChangeKind
    node: Node
    """As the old graph names it, where it has it."""
    old: str | None = None
    new: str | None = None
    breaking: bool = False
    downstream: list[Node] = []


def diff(old: Graph, new: Graph) -> list[Change]:
    changes: list[Change] = []
    before, after = set(old.datasets), set(new.datasets)
    for dataset in sorted(before | after):
        if dataset in before and dataset in after:
            changes += _column_changes(old, new, dataset)
        else:
            changes.append(Change("added" if dataset in after else "removed", Node.of(dataset)))
    for change in changes:
        if change.kind == "added":
            continue
        graph = new if change.kind in ("unmasked", "rewired") else old
        walk = down(graph, change.node, values_only=change.kind in ("unmasked", "retyped"))
        change.downstream = walk.nodes[1:]
        # A change to a source breaks nothing unless something is made from it.
        is_used = old.is_written(change.node.dataset) or bool(change.downstream)
        change.breaking = change.kind != "rewired" and is_used
    return changes


def _column_changes(old: Graph, new: Graph, dataset: DatasetName) -> Iterator[Change]:
    before, after = _types(old, dataset), _types(new, dataset)
    was, now = _sources(old, dataset), _sources(new, dataset)
    renamed: dict[str, str] = {}
    if before is not None and after is not None:
        removed = [name for name in before if name not in after]
        added = [name for name in after if name not in before]
        renamed = _renames(removed, added, was, now)
        for name, old_type in before.items():
            node, new_name = Node.of(dataset, name), renamed.get(name, name)
            if name in renamed:
                yield Change("renamed", node, name, new_name)
            if new_name not in after:
                yield Change("removed", node, old_type)
            elif "any" not in (old_type, after[new_name]) and old_type != after[new_name]:
                yield Change("retyped", node, old_type, after[new_name])
        new_names = set(renamed.values())
        yield from (
            Change("added", Node.of(dataset, n), None, after[n])
            for n in added
            if n not in new_names
        )
    yield from _source_changes(dataset, {renamed.get(name, name): was[name] for name in was}, now)


def _source_changes(dataset: DatasetName, was: _Sources, now: _Sources) -> Iterator[Change]:
    seen = [(source, masked) for sources in was.values() for source, masked in sources.items()]
    always_masked = {s for s, masked in seen if masked} - {s for s, masked in seen if not masked}
    for name, sources in now.items():
        node, earlier = Node.of(dataset, name), was.get(name, {})
        bare = [
            s
            for s, masked in sources.items()
            if not masked and (s in always_masked or earlier.get(s))
        ]
        if bare:
            yield Change("unmasked", node, None, _names(bare))
        elif earlier and earlier.keys() != sources.keys():
            yield Change("rewired", node, _names(list(earlier)), _names(list(sources)))


def _renames(removed: list[str], added: list[str], was: _Sources, now: _Sources) -> dict[str, str]:
    """One column gone and one new with the same sources, where no other shares them."""
    by_sources: dict[frozenset[Node], tuple[list[str], list[str]]] = {}
    for side, (names, sources) in enumerate(((removed, was), (added, now))):
        for name in names:
            if name in sources:
                by_sources.setdefault(frozenset(sources[name]), ([], []))[side].append(name)
    return {gone[0]: come[0] for gone, come in by_sources.values() if len(gone) == len(come) == 1}


def _types(graph: Graph, dataset: DatasetName) -> dict[str, str] | None:
    columns = graph.info(dataset).columns
    return None if columns is None else {column.name: column.type.lower() for column in columns}


def _sources(graph: Graph, dataset: DatasetName) -> _Sources:
    sources: _Sources = {}
    for edge in graph.column_edges(dataset):
        if edge.kind in VALUE_KINDS and edge.target.field is not None:
            known = sources.setdefault(edge.target.field, {})
            known[edge.source] = known.get(edge.source, True) and edge.kind == "masked"
    return sources


def _names(nodes: list[Node]) -> str:
    return ", ".join(map(str, nodes))
