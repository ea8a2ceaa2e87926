"""Commands about the working tree, before anything runs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.changes import ChangeFormat, DiffFormat, print_changes
from meltano_lineage.cli.runs import emit
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.core.text import counted, printable
from meltano_lineage.errors import UsageError

_ENVIRONMENTS = ("project_dir", "environment", "all_environments")


@scoped(*_ENVIRONMENTS)
def snapshot(scope: Scope) -> None:
    """Write under lineage/ what a plan needs and a clone lacks. Commit it."""
    written = []
    for each in scope.plans():
        files, notes = each.write_snapshot()
        written += [os.path.relpath(file, each.project.root) for file in files]
        for note in notes:
            terminal.warn(str(note))
    terminal.print_lines(map(printable, written))
    changed = f"Updated {counted(len(written), 'file')}. Commit lineage/."
    terminal.say(changed if written else "The snapshot is up to date.")


@scoped(*_ENVIRONMENTS)
def plan(
    base: Annotated[
        str | None,
        typer.Option("--base", metavar="REF", help="A git revision. Default: the last runs."),
    ] = None,
    outfile: Annotated[
        Path | None,
        typer.Option(
            "--outfile", "--output", "-o", metavar="FILE", help="Write the planned events."
        ),
    ] = None,
    output_format: ChangeFormat = DiffFormat.TEXT,
    *,
    scope: Scope,
) -> None:
    """Show what the working tree would change. Exit 1 on a breaking change."""
    if str(outfile) == "-":
        raise UsageError("The changes are printed, so the events need a file.", "Name one.")
    compared = [each.compare(base) for each in scope.plans()]
    if outfile:
        emit((event for each in compared for event in each.planned.events), outfile)
    # Environments that share a source have its changes in common.
    changes = {repr(change): change for each in compared for change in each.changes}
    notes = dict.fromkeys(note for each in compared for note in each.notes)
    print_changes(list(changes.values()), list(notes), output_format)
