"""Commands that ask the graph."""

from __future__ import annotations

from contextlib import suppress
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.graphs import GRAPH, Labels, Nodes, chosen, graph_and_states
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.graph import Graph, Node, Walk
    from meltano_lineage.graph.formats import States

_STYLES = {"name": "1", "aside": "2", "good": "32", "notice": "33"}


class GraphFormat(str, Enum):
    TREE = "tree"
    JSON = "json"
    MERMAID = "mermaid"
    DOT = "dot"


Format = Annotated[
    GraphFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
]


@scoped(*GRAPH)
def walk(
    context: typer.Context,
    nodes: Nodes = None,
    labels: Labels = None,
    depth: Annotated[
        int | None, typer.Option("--depth", min=0, help="At most this many hops. Default: all.")
    ] = None,
    values_only: Annotated[
        bool, typer.Option("--values-only", help="Leave out filters, joins and conditions.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Say where each hop is known from.")
    ] = False,
    output_format: Format = GraphFormat.TREE,
    *,
    scope: Scope,
) -> None:
    from meltano_lineage.graph import down, up

    if not nodes and not labels:
        raise UsageError(
            f"`{context.info_name}` has nowhere to start.", "Give a NODE or a --label."
        )
    graph, states, starts = _graph_with(scope, nodes, labels)
    follow = up if context.info_name == "up" else down
    found = follow(graph, *starts, depth=depth, values_only=values_only)
    _print_walk(graph, states, found, output_format, verbose=verbose)


@scoped(*GRAPH)
def list_nodes(
    nodes: Nodes = None,
    labels: Labels = None,
    columns: Annotated[bool, typer.Option("--columns", help="Each dataset's columns too.")] = False,
    output_format: Format = GraphFormat.TREE,
    *,
    scope: Scope,
) -> None:
    """List the datasets, or the named ones with their columns."""
    from meltano_lineage.graph import Node, listing

    graph, states = graph_and_states(scope)
    listed = []
    for node in chosen(graph, nodes, labels, inherited=True) or map(Node.of, graph.datasets):
        listed.append(node)
        if node.field is None and (columns or nodes):
            listed += [Node.of(node.dataset, name) for name in graph.column_names(node.dataset)]
    _print_walk(graph, states, listing(graph, listed), output_format)


def _graph_with(
    scope: Scope, names: list[str] | None, labels: list[str] | None
) -> tuple[Graph, States, list[Node]]:
    """The graph and the named nodes. What `diff` calls removed is found in the graph before."""
    from meltano_lineage.graph import Graph
    from meltano_lineage.graph.possible_loads import failed_loads

    graph, states = graph_and_states(scope)
    try:
        return graph, states, chosen(graph, names, labels)
    except UsageError:
        with suppress(UsageError):
            starts = chosen(wider := graph.with_jobs(failed_loads(graph)), names, labels)
            if new := [node for node in starts if not _holds(graph, node)]:
                terminal.say(f"Only a run that failed has {new[0]}. This is what it was to load.")
                return wider, states, starts
        if scope.load or scope.log_files or scope.planned:
            raise
        with scope.view("skip") as view, suppress(UsageError):
            earlier = Graph.from_events(view.history.previous_events(view.selection))
            starts = chosen(earlier, names, labels)
            if gone := [node for node in starts if not _holds(graph, node)]:
                terminal.say(f"{gone[0]} went with the latest run. This is the graph before it.")
                return earlier, {}, starts
        raise


def _holds(graph: Graph, node: Node) -> bool:
    return node.dataset in graph.datasets and node.field in (
        None,
        *graph.column_names(node.dataset),
    )


def _print_walk(
    graph: Graph, states: States, found: Walk, output_format: GraphFormat, *, verbose: bool = False
) -> None:
    from meltano_lineage.graph import formats

    paint = _paint if terminal.has_colour() else formats.plain
    if output_format is GraphFormat.JSON:
        terminal.print_lines(formats.as_json(graph, found, states=states))
    elif output_format is not GraphFormat.TREE:
        write = {"mermaid": formats.mermaid, "dot": formats.dot}
        terminal.print_lines(write[output_format.value](graph, found))
    elif found.direction == "list":
        terminal.print_lines(formats.table(graph, found, paint=paint, states=states))
    else:
        terminal.print_lines(
            formats.tree(graph, found, verbose=verbose, paint=paint, states=states)
        )


def _paint(text: str, role: str) -> str:
    return f"\x1b[{_STYLES[role]}m{text}\x1b[0m" if role else text
