"""The `unused` command."""

from __future__ import annotations

from enum import Enum
from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.graphs import GRAPH, graph_and_notes
from meltano_lineage.cli.scope import Scope, scoped


class UnusedFormat(str, Enum):
    TEXT = "text"
    JSON = "json"


@scoped(*GRAPH)
def unused(
    output_format: Annotated[
        UnusedFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = UnusedFormat.TEXT,
    *,
    scope: Scope,
) -> None:
    """List the loaded tables and columns that nothing reads, with `select` lines to stop them."""
    from meltano_lineage.graph import unused, unused_formats

    graph, notes, unseen = graph_and_notes(scope)
    found = unused(graph, unseen)
    found.notes += (str(note) for note in notes if note not in unseen)
    if scope.since:
        found.notes.append("Jobs that have not run since then are not counted as readers.")
    write = unused_formats.as_json if output_format is UnusedFormat.JSON else unused_formats.text
    terminal.print_lines(write(found))
