"""A walk as a tree, JSON, Mermaid or DOT. Names stay text in each."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import VALUE_KINDS, Edge, Node, Stop
from meltano_lineage.graph.walks import Walk

Paint = Callable[[str, str], str]
"""Gives text a role: `name`, `aside`, `good` or `notice`."""

_MOST_INDENTED = 200


def plain(text: str, _role: str) -> str:
    return text


def tree(graph: Graph, walk: Walk, *, verbose: bool = False, paint: Paint = plain) -> Iterator[str]:
    def show(*parts: tuple[str | None, str]) -> str:
        return "  ".join(paint(printable(text), role) for text, role in parts if text)

    labels = cache(graph.labels)

    def tags(node: Node) -> str:
        return " ".join(f"{k}:{v}" for k, v in labels(node.dataset).get(node.field, {}).items())

    shown: set[Node] = set()
    for root in walk.roots:
        if root in shown:
            continue
        shown.add(root)
        yield show((str(root), "name"), (root.namespace, "aside"), (tags(root), "notice"))
        if not walk.hops[root] and root not in walk.stops:
            yield f"└─ {show((f'nothing {walk.direction}stream', 'aside'))}"
        waiting = _branches(walk, root, "")
        while waiting:
            indent, last, branch = waiting.pop()
            start, below = (
                f"{indent}{'└─' if last else '├─'} ",
                f"{indent}{'   ' if last else '│  '}",
            )
            if not isinstance(branch, list):
                yield start + show((f"stops: {branch.reason}", "notice"), (branch.job, "aside"))
                continue
            node, edge = walk.far_end(branch[0]), branch[0]
            again = node in shown and bool(walk.hops[node])
            yield start + show(
                (str(node), "name"),
                (_how(branch), "good" if edge.kind == "masked" else ""),
                (
                    "already masked" if walk.masked.get(node) and edge.kind != "masked" else None,
                    "good",
                ),
                (tags(node), "notice"),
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


def table(graph: Graph, walk: Walk, *, paint: Paint = plain) -> Iterator[str]:
    """A listing, under each namespace."""
    namespace = None
    for node in walk.roots:
        if namespace != node.namespace:
            yield paint(printable(namespace := node.namespace), "aside")
        info = graph.info(node.dataset)
        if node.field is None:
            about = (
                "columns not known"
                if info.columns is None
                else counted(len(info.columns), "column")
            )
        else:
            about = info.types.get(node.field, "")
        tags = " ".join(f"{key}:{value}" for key, value in info.labels.get(node.field, {}).items())
        parts = ((str(node), "name"), (about, "aside"), (tags, "notice"))
        yield "  " + "  ".join(paint(printable(text), role) for text, role in parts if text)


def node_json(node: Node) -> dict[str, Any]:
    return {
        "id": node.qualified,
        "kind": "dataset" if node.field is None else "column",
        "namespace": node.namespace,
        "name": node.name,
        "field": node.field,
    }


def as_json(graph: Graph, walk: Walk) -> Iterator[str]:
    def described(node: Node) -> dict[str, Any]:
        info = graph.info(node.dataset)
        return node_json(node) | {
            "type": info.type if node.field is None else info.types.get(node.field),
            "labels": info.labels.get(node.field, {}),
            "masked": walk.masked.get(node),
            "stops": [{"job": s.job, "reason": s.reason} for s in walk.stops.get(node, ())],
        }

    edges = [
        {
            "source": edge.source.qualified,
            "target": edge.target.qualified,
            "job": edge.job,
            "kind": edge.kind,
            "expression": edge.expression,
            "location": edge.location,
            "learnedFrom": edge.learned_from,
        }
        for edge in walk.edges
    ]
    yield json.dumps({"nodes": list(map(described, walk.nodes)), "edges": edges})


def _clusters(walk: Walk) -> tuple[dict[Node, str], dict[DatasetName, list[Node]]]:
    """A safe id for each node, and each dataset's nodes."""
    ids = {node: f"n{number}" for number, node in enumerate(walk.nodes)}
    clusters: dict[DatasetName, list[Node]] = {}
    for node in ids:
        clusters.setdefault(node.dataset, []).append(node)
    return ids, clusters


def _caption(edge: Edge) -> str:
    return edge.job if edge.kind == "feeds" else _how([edge])


def mermaid(_graph: Graph, walk: Walk) -> Iterator[str]:
    def quoted(text: str) -> str:
        return (
            '"'
            + re.sub(r"[^\w ./,()=+-]", lambda c: f"#{ord(c[0])};", printable(text) or " ")
            + '"'
        )

    ids, clusters = _clusters(walk)
    yield "flowchart LR"
    for number, (dataset, nodes) in enumerate(clusters.items()):
        if nodes == [Node.of(dataset)]:
            yield f"  {ids[nodes[0]]}[{quoted(dataset.name)}]"
            continue
        yield f"  subgraph d{number}[{quoted(dataset.name)}]"
        yield from (
            f"    {ids[n]}[{quoted('(rows)' if n.field is None else n.field)}]" for n in nodes
        )
        yield "  end"
    for edge in walk.edges:
        arrow = "-->" if edge.kind in VALUE_KINDS or edge.kind == "feeds" else "-.->"
        yield f"  {ids[edge.source]} {arrow}|{quoted(_caption(edge))}| {ids[edge.target]}"


def dot(_graph: Graph, walk: Walk) -> Iterator[str]:
    def quoted(text: str) -> str:
        return json.dumps(printable(text).replace("&", "&amp;"), ensure_ascii=False)

    ids, clusters = _clusters(walk)
    yield "digraph lineage {"
    yield "  rankdir=LR; node [shape=box];"
    for number, (dataset, nodes) in enumerate(clusters.items()):
        if nodes == [Node.of(dataset)]:
            yield f"  {ids[nodes[0]]} [label={quoted(dataset.name)}];"
            continue
        yield f"  subgraph cluster_{number} {{"
        yield f"    label={quoted(dataset.name)};"
        yield from (
            f"    {ids[n]} [label={quoted('(rows)' if n.field is None else n.field)}];"
            for n in nodes
        )
        yield "  }"
    for edge in walk.edges:
        style = "solid" if edge.kind in VALUE_KINDS or edge.kind == "feeds" else "dashed"
        look = f"label={quoted(_caption(edge))}, style={style}"
        yield f"  {ids[edge.source]} -> {ids[edge.target]} [{look}];"
    yield "}"
