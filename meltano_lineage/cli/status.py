"""The `status` command."""

from __future__ import annotations

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.changes import ChangeFormat, DiffFormat
from meltano_lineage.cli.graphs import GRAPH, Labels, Nodes, chosen, graph_and_states
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.errors import UsageError


@scoped(*(option for option in GRAPH if option != "planned"))
def status(
    nodes: Nodes = None,
    labels: Labels = None,
    output_format: ChangeFormat = DiffFormat.TEXT,
    *,
    scope: Scope,
) -> None:
    """Say which tables cannot be trusted, why, and what they affect. Exit 1 unless all are ok."""
    from meltano_lineage.graph import status_formats

    graph, states = graph_and_states(scope)
    if graph.is_planned:
        raise UsageError(
            "These are the events of a plan, which has not run.", "Load those of runs."
        )
    only = {node.dataset for node in chosen(graph, nodes, labels, inherited=True)}
    report = status_formats.StatusReport.of(graph, states, only or None)
    write = {
        "text": status_formats.text,
        "markdown": status_formats.markdown,
        "json": status_formats.as_json,
    }
    terminal.print_lines(write[output_format.value](report))
    if not report.is_ok:
        raise typer.Exit(1)
