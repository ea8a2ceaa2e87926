"""The `audit` command."""

from __future__ import annotations

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.changes import ChangeFormat, DiffFormat
from meltano_lineage.cli.graphs import (
    GRAPH,
    add_labels,
    graph_and_notes,
    settings_of,
)
from meltano_lineage.cli.scope import Scope, scoped


@scoped(*GRAPH)
def audit(
    output_format: ChangeFormat = DiffFormat.TEXT,
    *,
    scope: Scope,
) -> None:
    """Check that labelled values stay out of where the policies forbid them. Exit 1 if not."""
    from meltano_lineage.graph import audit, audit_formats

    settings = settings_of(scope)
    graph, notes, unseen = graph_and_notes(scope)
    if scope.load:
        add_labels(graph, settings)
    found = audit(graph, settings.policies, unseen)
    found.notes += notes
    write = {
        "text": audit_formats.text,
        "markdown": audit_formats.markdown,
        "json": audit_formats.as_json,
    }
    terminal.print_lines(write[output_format.value](graph, found))
    if found.violations:
        raise typer.Exit(1)
