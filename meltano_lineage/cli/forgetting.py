"""The command by which a user says that something left behind has been dropped."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, report_reading, scoped
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.graph import Graph, Node


@scoped("project_dir", "environment", "all_environments")
def forget(
    nodes: Annotated[
        list[str],
        typer.Argument(
            metavar="NODE...",
            help="A dataset or dataset.column, a dotted suffix of one, or a glob.",
        ),
    ],
    *,
    scope: Scope,
) -> None:
    """Say that columns or tables which were left behind, or old rows, are gone."""
    from meltano_lineage.graph import Graph

    if scope.load or scope.log_files or scope.since:
        raise UsageError(
            "`forget` changes the project's own history.",
            "Leave out --load, --log-file and --since.",
        )
    with scope.view("skip") as view:
        report_reading(view)
        graph = Graph.from_events(view.history.current_events(view.selection))
        found = list(dict.fromkeys(node for name in nodes for node in _meant(graph, name)))
        view.history.forget(found, view.selection)
    for node in found:
        terminal.say(f"Forgot {node}.")


def _meant(graph: Graph, name: str) -> list[Node]:
    """Of a glob's nodes, those that are left behind. With none, `forget` refuses the first."""
    from meltano_lineage.graph import find_all

    found = find_all(graph, name)
    return list(filter(graph.can_forget, found)) or found
