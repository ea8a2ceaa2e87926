"""The command by which a user says that something left behind has been dropped."""

from __future__ import annotations

from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, report_reading, scoped
from meltano_lineage.errors import UsageError


@scoped("project_dir", "environment", "all_environments")
def forget(
    nodes: Annotated[
        list[str],
        typer.Argument(
            metavar="NODE...", help="A dataset or dataset.column, or a dotted suffix of one."
        ),
    ],
    *,
    scope: Scope,
) -> None:
    """Say that columns or tables which were left behind have been dropped."""
    from meltano_lineage.graph import Graph, find

    if scope.load or scope.log_files or scope.since:
        raise UsageError(
            "`forget` changes the project's own history.",
            "Leave out --load, --log-file and --since.",
        )
    with scope.view("skip") as view:
        report_reading(view)
        graph = Graph.from_events(view.history.current_events(view.selection))
        found = list(dict.fromkeys(find(graph, name) for name in nodes))
        view.history.forget(found, view.selection)
    for node in found:
        terminal.say(f"Forgot {node}.")
