"""The `diff` command."""

from __future__ import annotations

from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.changes import ChangeFormat, DiffFormat, print_changes
from meltano_lineage.cli.graphs import policies_of
from meltano_lineage.cli.scope import RUNS, Scope, report_reading, scoped
from meltano_lineage.errors import UsageError


@scoped("load", *RUNS)
def diff(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[OLD NEW]", help="Two event files.")
    ] = None,
    output_format: ChangeFormat = DiffFormat.TEXT,
    *,
    scope: Scope,
) -> None:
    """Compare two event files, or each pipeline's last two runs. Exit 1 on a breaking change."""
    from meltano_lineage.graph import Graph, diff
    from meltano_lineage.graph.audit import unmatched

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
    policies = policies_of(scope)
    print_changes(diff(old, new, policies), unmatched(new, policies), output_format)
