"""A walk as a tree, JSON, Mermaid or DOT. Names stay text in each."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import asdict

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.kinds import VALUE_KINDS
from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels, NodeLabel, one_for_each_key
from meltano_lineage.graph.model import Edge, Node, Stop
from meltano_lineage.graph.possible_loads import PossibleEdges
from meltano_lineage.graph.status import DatasetStatus
from meltano_lineage.graph.walks import Walk

Paint = Callable[[str, str], str]
"""Gives text a role: `name`, `aside`, `good` or `notice`."""
States = Mapping[DatasetName, DatasetStatus]
_NO_STATES: States = {}
_Pair = tuple[str, str]

_MOST_INDENTED = 200
_MOST_INHERITED = 3
LEFT_BEHIND_MARK = "left behind: no longer filled"


def plain(text: str, _role: str) -> str:
    return text


def _line(paint: Paint, *parts: tuple[str | None, str]) -> str:
    """Each part is a text, left out if empty, and its role."""
    return "  ".join(paint(printable(text), role) for text, role in parts if text)


def _tags(labels: Labels, node: Node) -> tuple[str, str]:
    return labels_text(labels.of(node), node), "notice"


def labels_text(labels: Sequence[NodeLabel], node: Node) -> str:
    """A node's own labels, then the first few that it inherits."""
    labels = one_for_each_key(labels, node)
    own = [str(each) for each in labels if each.source == node]
    others = [
        str(each) + " (masked)" * (each.masked and each.source.dataset != node.dataset)
        for each in labels
        if each.source != node
    ]
    if len(others) > _MOST_INHERITED + 1:
        others[_MOST_INHERITED:] = [f"and {len(others) - _MOST_INHERITED:,} more"]
    return " ".join([*own, *(["inherits", *others] if others else ())])


def _mark(is_left_behind: bool) -> tuple[str | None, str]:
    return LEFT_BEHIND_MARK if is_left_behind else None, "notice"


def _is_only_edge_left(graph: Graph, edge: Edge) -> bool:
    """Whether another job now fills what this edge left behind."""
    return edge.left_behind and not graph.is_left_behind(edge.target)


def _stop(stop: Stop) -> str:
    return f"gap: {stop.gap.reason}" if stop.gap else f"stops: {stop.reason}"


def _state(states: States, node: Node) -> tuple[str | None, str]:
    found = states.get(node.dataset)
    return found.state if found and found.state != "ok" else None, "notice"


def tree(
    graph: Graph,
    walk: Walk,
    *,
    verbose: bool = False,
    paint: Paint = plain,
    states: States = _NO_STATES,
) -> Iterator[str]:
    show, labels = partial(_line, paint), Labels(graph, PossibleEdges(graph))
    shown: set[Node] = set()
    for root in walk.roots:
        if root in shown:
            continue
        shown.add(root)
        yield show(
            (str(root), "name"),
            (root.namespace, "aside"),
            _state(states, root),
            _mark(graph.is_left_behind(root)),
            _tags(labels, root),
        )
        is_orphan = walk.direction == "up" and graph.is_left_behind(root)  # Its job is gone.
        if not (walk.hops[root] or root in walk.stops or is_orphan):
            yield f"└─ {show((f'nothing {walk.direction}stream', 'aside'))}"
        waiting = _branches(walk, root, "")
        while waiting:
            indent, last, branch = waiting.pop()
            start = indent + ("└─ " if last else "├─ ")
            below = indent + ("   " if last else "│  ")
            if not isinstance(branch, list):
                yield start + show((_stop(branch), "notice"), (branch.job, "aside"))
                continue
            node, edge = walk.far_end(branch[0]), branch[0]
            masked_earlier = walk.masked.get(node) and edge.kind != "masked"
            again = node in shown and bool(walk.hops[node])
            yield start + show(
                (str(node), "name"),
                (_how(branch), "good" if edge.kind == "masked" else ""),
                ("already masked" if masked_earlier else None, "good"),
                _state(states, node),
                _mark(graph.is_left_behind(node) or _is_only_edge_left(graph, edge)),
                _tags(labels, node),
                (f"[{', '.join(filter(None, (edge.job, edge.location)))}]", "aside"),
                ("(see above)" if again else None, "aside"),
            )
            if verbose:
                learned = "; ".join(edge.learned_from) or "an event"
                yield below + show((f"in {node.namespace}, learned from {learned}", "aside"))
            if node not in shown:
                shown.add(node)
                waiting += _branches(walk, node, below[-3 * _MOST_INDENTED :])


def _branches(walk: Walk, node: Node, indent: str) -> list[tuple[str, bool, list[Edge] | Stop]]:
    """In reverse, to be popped. Edges between the same two nodes in one job share a branch."""
    together: dict[tuple[Node, str], list[Edge]] = {}
    for edge in walk.hops[node]:
        together.setdefault((walk.far_end(edge), edge.job), []).append(edge)
    branches: list[list[Edge] | Stop] = [*together.values(), *walk.stops.get(node, ())]
    return [(indent, place == 0, branch) for place, branch in enumerate(reversed(branches))]


def _how(edges: list[Edge]) -> str:
    kinds = ", ".join(dict.fromkeys(edge.kind for edge in edges if edge.kind != "feeds"))
    expressions = dict.fromkeys(e.expression for e in edges if e.expression and e.kind != "copied")
    return f"{kinds}: {'; '.join(expressions)}" if expressions else kinds


def table(
    graph: Graph, walk: Walk, *, paint: Paint = plain, states: States = _NO_STATES
) -> Iterator[str]:
    """A listing, under each namespace."""
    namespace, labels = None, Labels(graph, PossibleEdges(graph))
    for node in walk.roots:
        if namespace != node.namespace:
            yield paint(printable(namespace := node.namespace), "aside")
        info = graph.info(node.dataset)
        if node.field is not None:
            about = info.types.get(node.field, "")
        elif info.columns is None:
            about = "columns not known"
        else:
            about = counted(len(info.columns), "column")
            left = len(graph.columns_left_behind(node.dataset))
            about += f", {left:,} left behind" if left and not graph.is_left_behind(node) else ""
        marks = _state(states, node), _mark(graph.is_left_behind(node)), _tags(labels, node)
        yield "  " + _line(paint, (str(node), "name"), (about, "aside"), *marks)


def node_json(node: Node) -> dict[str, Any]:
    return {
        "id": node.qualified,
        "kind": "dataset" if node.field is None else "column",
        "namespace": node.namespace,
        "name": node.name,
        "field": node.field,
    }


def labels_json(labels: Sequence[NodeLabel], node: Node) -> dict[str, Any]:
    inherited = [
        {"key": x.key, "value": x.value, "source": x.source.qualified, "masked": x.masked}
        for x in labels
        if x.source != node
    ]
    return {
        "labels": {x.key: x.value for x in one_for_each_key(labels, node)},
        "inheritedLabels": inherited,
    }


def described(
    graph: Graph, labels: Labels, node: Node, masked: bool | None, stops: Sequence[Stop] = ()
) -> dict[str, Any]:
    info = graph.info(node.dataset)
    return node_json(node) | {
        "type": info.type if node.field is None else info.types.get(node.field),
        **labels_json(labels.of(node), node),
        "masked": masked,
        "leftBehind": graph.is_left_behind(node),
        "stops": [{"job": s.job, "reason": s.reason} for s in stops],
        "gaps": [{"job": s.job, **asdict(s.gap)} for s in stops if s.gap],
    }


def as_json(graph: Graph, walk: Walk, *, states: States = _NO_STATES) -> Iterator[str]:
    labels = Labels(graph, PossibleEdges(graph))
    nodes = [
        described(graph, labels, node, walk.masked.get(node), walk.stops.get(node, ()))
        | {"state": found.state if (found := states.get(node.dataset)) else None}
        for node in walk.nodes
    ]
    edges = [
        {
            "source": edge.source.qualified,
            "target": edge.target.qualified,
            "job": edge.job,
            "kind": edge.kind,
            "expression": edge.expression,
            "location": edge.location,
            "learnedFrom": edge.learned_from,
            "leftBehind": edge.left_behind,
        }
        for edge in walk.edges
    ]
    yield json.dumps({"nodes": nodes, "edges": edges})


def mermaid(_graph: Graph, walk: Walk) -> Iterator[str]:
    def quoted(text: str) -> str:
        escaped = re.sub(r"[^\w ./,()=+-]", lambda c: f"#{ord(c[0])};", printable(text) or " ")
        return f'"{escaped}"'

    arrows = ("{0} -->|{2}| {1}", "{0} -.->|{2}| {1}")
    yield "flowchart LR"
    yield from _drawing(walk, quoted, "{}[{}]", ("subgraph d{}[{}]", "end"), arrows)


def dot(_graph: Graph, walk: Walk) -> Iterator[str]:
    def quoted(text: str) -> str:
        return json.dumps(printable(text).replace("&", "&amp;"), ensure_ascii=False)

    group = ("subgraph cluster_{} {{\n    label={};", "}")
    arrows = ("{} -> {} [label={}, style=solid];", "{} -> {} [label={}, style=dashed];")
    yield "digraph lineage {\n  rankdir=LR; node [shape=box];"
    yield from _drawing(walk, quoted, "{} [label={}];", group, arrows)
    yield "}"


def _drawing(
    walk: Walk, quote: Callable[[str], str], box: str, group: _Pair, arrows: _Pair
) -> Iterator[str]:
    """Fill in the templates for a box, a group's start and end, and a solid and a dashed arrow."""
    ids = {node: f"n{number}" for number, node in enumerate(walk.nodes)}
    by_dataset: dict[DatasetName, list[Node]] = {}
    for node in ids:
        by_dataset.setdefault(node.dataset, []).append(node)
    for number, (dataset, nodes) in enumerate(by_dataset.items()):
        if nodes == [Node.of(dataset)]:
            yield "  " + box.format(ids[nodes[0]], quote(dataset.name))
            continue
        yield "  " + group[0].format(number, quote(dataset.name))
        for node in nodes:
            label = "(rows)" if node.field is None else node.field
            yield "    " + box.format(ids[node], quote(label))
        yield "  " + group[1]
    for edge in walk.edges:
        arrow = arrows[0] if edge.kind in VALUE_KINDS or edge.kind == "feeds" else arrows[1]
        caption = edge.job if edge.kind == "feeds" else _how([edge])
        caption += " (left behind)" * edge.left_behind
        yield "  " + arrow.format(ids[edge.source], ids[edge.target], quote(caption))
