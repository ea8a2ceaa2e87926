"""Commands that ask the graph."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import RUNS, Scope, report_reading, scoped
from meltano_lineage.core.text import counted
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.graph import Graph, Node, Walk

_REPORTED_RUNS = 20
_STYLES = {"name": "1", "aside": "2", "good": "32", "notice": "33"}


class GraphFormat(str, Enum):
    TREE = "tree"
    JSON = "json"
    MERMAID = "mermaid"
    DOT = "dot"


class DiffFormat(str, Enum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


Nodes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NODE]...", help="A dataset or dataset.column, or a dotted suffix of one."
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY:VALUE", help="The nodes with this label. Repeatable."),
]
Format = Annotated[
    GraphFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
]


@scoped("load", *RUNS, "since")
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
    graph, starts = _graph_with(scope, nodes, labels)
    follow = up if context.info_name == "up" else down
    found = follow(graph, *starts, depth=depth, values_only=values_only)
    _print_walk(graph, found, output_format, verbose=verbose)


@scoped("load", *RUNS, "since")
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

    graph = _graph(scope)
    listed = []
    for node in _chosen(graph, nodes, labels) or map(Node.of, graph.datasets):
        listed.append(node)
        if node.field is None and (columns or nodes):
            listed += [Node.of(node.dataset, name) for name in graph.column_names(node.dataset)]
    _print_walk(graph, listing(graph, listed), output_format)


@scoped("load", *RUNS)
def diff(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[OLD NEW]", help="Two event files.")
    ] = None,
    output_format: Annotated[
        DiffFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = DiffFormat.TEXT,
    *,
    scope: Scope,
) -> None:
    """Compare two event files, or each pipeline's last two runs. Exit 1 on a breaking change."""
    from meltano_lineage.graph import Graph, change_formats, diff

    if len(files or ()) != 2 and (files or scope.load):
        raise UsageError("`diff` compares two files.", "Give OLD and NEW; --load adds to both.")
    if files:
        old, new = (Graph.load(*scope.load or (), file) for file in files)
    else:
        with scope.view("skip") as view:
            report_reading(view)
            if not view.history.has_completed(view.selection, 2):
                terminal.say("No job has completed twice yet, so there is nothing to compare.")
            old = Graph.from_events(view.history.previous_events(view.selection))
            new = Graph.from_events(view.history.current_events(view.selection))
    changes = diff(old, new)
    write = {
        "text": change_formats.text,
        "markdown": change_formats.markdown,
        "json": change_formats.as_json,
    }
    _print(write[output_format.value](changes))
    if any(change.breaking for change in changes):
        raise typer.Exit(1)


@scoped("load", *RUNS, "since")
def report(
    outfile: Annotated[
        Path, typer.Option("--outfile", "--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("lineage.html"),
    *,
    scope: Scope,
) -> None:
    """Write the graph and the run history as one self-contained web page."""
    from meltano_lineage.core.files import replacing
    from meltano_lineage.core.outfiles import require_replaceable
    from meltano_lineage.report import render

    require_replaceable(outfile)
    graph = _graph(scope, recent=_REPORTED_RUNS)
    page = render(graph)
    with replacing(outfile) as stream:
        stream.write(page.encode())
    terminal.say(f"Wrote {counted(len(graph.datasets), 'dataset')} to {outfile}.")


def _graph(scope: Scope, recent: int = 0) -> Graph:
    from meltano_lineage.graph import Graph

    if scope.load:
        if scope.environment or scope.log_files or scope.since:
            raise UsageError(
                "--environment, --log-file and --since choose among a project's runs.",
                "Leave them out with --load.",
            )
        return Graph.load(*scope.load)
    with scope.view("any") as view:
        report_reading(view)
        history, selection, _ = view
        graph = Graph.from_events(history.current_events(selection, recent))
        is_empty = not graph.datasets and not history.has_completed(selection, 1)
        if is_empty and history.count_by_environment(selection):
            terminal.say("No run has completed yet, and only those that do enter the graph.")
        return graph


def _graph_with(
    scope: Scope, names: list[str] | None, labels: list[str] | None
) -> tuple[Graph, list[Node]]:
    """The graph and the named nodes. What `diff` calls removed is found in the graph before."""
    from meltano_lineage.graph import Graph

    graph = _graph(scope)
    try:
        return graph, _chosen(graph, names, labels)
    except UsageError:
        if scope.load or scope.log_files:
            raise
        with scope.view("skip") as view, suppress(UsageError):
            earlier = Graph.from_events(view.history.previous_events(view.selection))
            starts = _chosen(earlier, names, labels)
            if gone := [node for node in starts if not _holds(graph, node)]:
                terminal.say(f"{gone[0]} went with the latest run. This is the graph before it.")
                return earlier, starts
        raise


def _holds(graph: Graph, node: Node) -> bool:
    return node.dataset in graph.datasets and node.field in (
        None,
        *graph.column_names(node.dataset),
    )


def _chosen(graph: Graph, names: list[str] | None, labels: list[str] | None) -> list[Node]:
    from meltano_lineage.graph import find, with_label

    named = [find(graph, name) for name in names or ()]
    return named + [node for label in labels or () for node in with_label(graph, label)]


def _print_walk(
    graph: Graph, found: Walk, output_format: GraphFormat, *, verbose: bool = False
) -> None:
    from meltano_lineage.graph import formats

    paint = _paint if terminal.has_colour() else formats.plain
    if output_format is not GraphFormat.TREE:
        write = {"json": formats.as_json, "mermaid": formats.mermaid, "dot": formats.dot}
        _print(write[output_format.value](graph, found))
    elif found.direction == "list":
        _print(formats.table(graph, found, paint=paint))
    else:
        _print(formats.tree(graph, found, verbose=verbose, paint=paint))


def _paint(text: str, role: str) -> str:
    return f"\x1b[{_STYLES[role]}m{text}\x1b[0m" if role else text


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
