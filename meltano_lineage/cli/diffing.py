"""The `diff` command."""

from __future__ import annotations

from enum import Enum
from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import RUNS, Scope, report_reading, scoped
from meltano_lineage.errors import UsageError


class DiffFormat(str, Enum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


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
    terminal.print_lines(write[output_format.value](changes))
    if any(change.breaking for change in changes):
        raise typer.Exit(1)
