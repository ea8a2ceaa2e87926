"""Everything upstream or downstream of some nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from meltano_lineage.core.kinds import VALUE_KINDS
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import Edge, Node, Stop
from meltano_lineage.graph.possible_loads import PossibleEdges


@dataclass
class Walk:
    direction: Literal["up", "down", "list"]
    roots: list[Node]
    hops: dict[Node, Sequence[Edge]] = field(default_factory=dict)
    """Every node reached, nearest first, with the edges that lead on from it."""
    stops: dict[Node, list[Stop]] = field(default_factory=dict)
    masked: dict[Node, bool] = field(default_factory=dict)
    """For each column that the roots' values reach: whether every path there masks them."""

    @property
    def nodes(self) -> list[Node]:
        nodes = (node for edge in self.edges for node in (edge.source, edge.target))
        return list(dict.fromkeys([*self.hops, *nodes]))

    @property
    def edges(self) -> list[Edge]:
        return list(dict.fromkeys(edge for edges in self.hops.values() for edge in edges))

    def far_end(self, edge: Edge) -> Node:
        return edge.target if self.direction == "down" else edge.source


def up(graph: Graph, *nodes: Node, depth: int | None = None, values_only: bool = False) -> Walk:
    """What the nodes are made from. A column also depends on what decides its dataset's rows."""

    def step(node: Node) -> Sequence[Edge]:
        rows = () if node.field is None else graph.row_edges(node.dataset)
        return [*graph.edges_into(node), *rows]

    walk = _walk(Walk("up", list(dict.fromkeys(nodes))), step, depth, values_only)
    _add_stops(walk, graph, PossibleEdges(graph).gaps_above, step)
    return walk


def down(graph: Graph, *nodes: Node, depth: int | None = None, values_only: bool = False) -> Walk:
    """What is made from the nodes. A column that decides a dataset's rows affects all of it."""
    walk = _walk(Walk("down", list(dict.fromkeys(nodes))), graph.edges_out_of, depth, values_only)
    possible = PossibleEdges(graph)
    _add_stops(walk, graph, possible.stops, graph.edges_out_of)
    columns = [root for root in walk.roots if root.field is not None]
    reached = _reach(graph.edges_out_of, columns)

    def is_origin(root: Node) -> bool:
        """False for a root that gets all its values from other roots: it may be masked."""
        sources = {edge.source for edge in graph.edges_into(root) if edge.carries_values}
        return not sources - {root} or not sources <= reached

    def any_step(node: Node) -> Sequence[Edge]:
        return [*graph.edges_out_of(node), *possible.out_of(node)]

    origins = list(filter(is_origin, columns)) or columns
    unmasked = _reach(any_step, origins, unmasked_only=True)
    walk.masked = {node: node not in unmasked for node in reached if node in walk.hops}
    return walk


def exposure(graph: Graph, column: Node) -> dict[Node, bool]:
    """Each column that a column's values come from, and whether every path from it masks them."""
    unmasked = _reach(graph.edges_into, [column], unmasked_only=True)
    sources = _reach(graph.edges_into, [column]) - {column}
    return {node: node not in unmasked for node in sources}


def listing(graph: Graph, nodes: Iterable[Node]) -> Walk:
    """The nodes, and the edges among them."""
    walk = Walk("list", list(dict.fromkeys(nodes)))
    listed = set(walk.roots)
    for node in walk.roots:
        walk.hops[node] = [edge for edge in graph.edges_into(node) if edge.source in listed]
    return walk


def _walk(
    walk: Walk, step: Callable[[Node], Sequence[Edge]], depth: int | None, values_only: bool
) -> Walk:
    level = walk.roots
    walk.hops = dict.fromkeys(level, ())
    while level and depth != 0:
        for node in level:
            edges = step(node)
            if values_only and node.field is not None:
                edges = [e for e in edges if e.kind in VALUE_KINDS or e.kind == "depends"]
            walk.hops[node] = edges
        nodes = (walk.far_end(edge) for node in level for edge in walk.hops[node])
        level = list(dict.fromkeys(node for node in nodes if node not in walk.hops))
        walk.hops |= dict.fromkeys(level, ())
        depth = None if depth is None else depth - 1
    return walk


def _add_stops(
    walk: Walk,
    graph: Graph,
    stops_at: Callable[[Node], list[Stop]],
    step: Callable[[Node], Sequence[Edge]],
) -> None:
    """That a root has no edge at all is a claim, which a job with unknown datasets leaves open."""
    walk.stops = {node: stops for node in walk.hops if (stops := stops_at(node))}
    for root in walk.roots:
        if not (root in walk.stops or step(root)) and (
            gaps := graph.hidden_jobs(root, walk.direction)
        ):
            walk.stops[root] = gaps


def _reach(
    step: Callable[[Node], Sequence[Edge]], starts: list[Node], *, unmasked_only: bool = False
) -> set[Node]:
    reached, waiting = set(starts), list(starts)
    while waiting:
        edges = (edge for edge in step(waiting.pop()) if edge.carries_values)
        followed = (edge for edge in edges if not (unmasked_only and edge.kind == "masked"))
        nodes = {node for edge in followed for node in (edge.source, edge.target)}
        waiting += nodes - reached
        reached |= nodes
    return reached
