"""What differs between two graphs, and what each difference touches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from meltano_lineage.core.datasets import EXPOSURE, DatasetName
from meltano_lineage.core.kinds import UNTYPED, VALUE_KINDS
from meltano_lineage.core.policies import Policy
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import Node
from meltano_lineage.graph.walks import down, exposure

ChangeKind = Literal[
    "added",
    "removed",
    "retyped",
    "renamed",
    "moved",
    "unmasked",
    "masked",
    "rewired",
    "untraced",
    "refused",
]
_STRUCTURAL = ("removed", "retyped", "renamed")
_DISPLAY_TYPES = ("CHART", "DASHBOARD", EXPOSURE)
"""No query reads these, so a change to one breaks nothing."""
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


def diff(old: Graph, new: Graph, policies: Sequence[Policy] = ()) -> list[Change]:
    changes: list[Change] = []
    before, after = (set(filter(graph.is_current, graph.datasets)) for graph in (old, new))
    # A job that has run without success has removed nothing.
    unfinished = {run.job for run in new.runs} - {r.job for r in new.runs if r.result == "COMPLETE"}
    # Nor is it known that a job has, if it has a new gap and has not left the dataset behind.
    obscured = {job for job, _ in new.job_gaps() - old.job_gaps()}
    for dataset in sorted(before | after):
        if dataset in before and dataset in after:
            changes += _column_changes(old, new, dataset)
        elif dataset in after:
            if new.is_written(dataset) or not old.is_left_behind(Node.of(dataset)):
                changes.append(Change("added", Node.of(dataset)))
        elif unfinished.intersection(jobs := old.job_names(dataset)):
            continue
        elif obscured.intersection(jobs) and not new.is_left_behind(Node.of(dataset)):
            if old.is_written(dataset):
                masked = any(all(each.values()) for each in _sources(old, dataset).values())
                changes.append(Change("untraced", Node.of(dataset), breaking=masked))
        else:
            changes.append(Change("removed", Node.of(dataset)))
    for change in changes:
        if change.kind != "added":
            graph = old if change.kind in _STRUCTURAL else new
            values_only = change.kind in ("unmasked", "masked", "retyped")
            change.downstream = down(graph, change.node, values_only=values_only).nodes[1:]
        if change.kind in _STRUCTURAL and old.info(change.node.dataset).type not in _DISPLAY_TYPES:
            # A change to a source breaks nothing unless something is made from it.
            change.breaking = old.is_written(change.node.dataset) or bool(change.downstream)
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
            elif UNTYPED not in (old_type, after[new_name]) and old_type != after[new_name]:
                yield Change("retyped", node, old_type, after[new_name])
        new_names = set(renamed.values())
        for name in (name for name in added if name not in new_names):
            yield Change("added", Node.of(dataset, name), None, after[name])
    if was != now:
        old_names = {renamed.get(name, name): name for name in was}
        yield from _source_changes(old, new, dataset, old_names, was, now)
        for name in sorted(old_names.keys() - now.keys()):
            if after is None or name in after:
                masked = all(was[old_names[name]].values())
                yield Change("untraced", Node.of(dataset, name), breaking=masked)


def _source_changes(
    old: Graph,
    new: Graph,
    dataset: DatasetName,
    old_names: dict[str, str],
    was: _Sources,
    now: _Sources,
) -> Iterator[Change]:
    seen = {name: exposure(old, Node.of(dataset, name)) for name in was}
    shown = {source for each in seen.values() for source, masked in each.items() if not masked}
    hidden = {source for each in seen.values() for source in each} - shown
    for name, sources in now.items():
        node, old_name = Node.of(dataset, name), old_names.get(name, "")
        earlier = was.get(old_name, {})
        if sources == earlier:
            continue
        unmasked = [source for source, masked in exposure(new, node).items() if not masked]
        lost = [s for s in unmasked if s in hidden or seen.get(old_name, {}).get(s)]
        if lost or (earlier and all(earlier.values()) and not any(sources.values())):
            yield Change("unmasked", node, None, _names(sorted(lost or sources, key=str)), True)
        elif earlier and earlier.keys() != sources.keys():
            yield Change("rewired", node, _names(list(earlier)), _names(list(sources)))
        elif earlier:
            yield Change("masked", node)


def _renames(removed: list[str], added: list[str], was: _Sources, now: _Sources) -> dict[str, str]:
    """One column gone and one new with the same sources, where no other shares them."""
    by_sources: dict[frozenset[Node], tuple[list[str], list[str]]] = {}
    for side, (names, sources) in enumerate(((removed, was), (added, now))):
        for name in names:
            if name in sources:
                by_sources.setdefault(frozenset(sources[name]), ([], []))[side].append(name)
    return {gone[0]: come[0] for gone, come in by_sources.values() if len(gone) == len(come) == 1}


def _types(graph: Graph, dataset: DatasetName) -> dict[str, str] | None:
    if (columns := graph.info(dataset).columns) is None:
        return None
    left = graph.columns_left_behind(dataset)
    return {column.name: column.type.lower() for column in columns if column.name not in left}


def _sources(graph: Graph, dataset: DatasetName) -> _Sources:
    sources: _Sources = {}
    for edge in graph.column_edges(dataset):
        if edge.kind in VALUE_KINDS and edge.target.field is not None and not edge.left_behind:
            known = sources.setdefault(edge.target.field, {})
            known[edge.source] = known.get(edge.source, True) and edge.kind == "masked"
    return sources


def _names(nodes: list[Node]) -> str:
    return ", ".join(map(str, nodes))
