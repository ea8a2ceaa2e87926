"""What the commands that ask the graph have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import RUNS, Scope, report_reading
from meltano_lineage.errors import NoProjectError, UsageError

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import DatasetName, Gap
    from meltano_lineage.graph import DatasetStatus, Graph, Node
    from meltano_lineage.settings import Settings

GRAPH = ("load", *RUNS, "since", "planned")
"""The options of `Scope` that choose a graph."""

Nodes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NODE]...", help="A dataset or dataset.column, a dotted suffix of one, or a glob."
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY:VALUE", help="The nodes with this label. Repeatable."),
]


def graph_of(scope: Scope, recent: int = 0) -> Graph:
    from meltano_lineage.graph import Graph

    if scope.planned:
        graph, notes, _ = graph_and_notes(scope)
        for note in notes:
            terminal.warn(str(note))
        return graph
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


def graph_and_states(scope: Scope) -> tuple[Graph, dict[DatasetName, DatasetStatus]]:
    """A plan has no states, as nothing in it has run."""
    from meltano_lineage.graph import status

    graph = graph_of(scope, recent=1)
    return graph, {} if scope.planned else status(graph)


def graph_and_notes(scope: Scope) -> tuple[Graph, list[Gap], list[Gap]]:
    """With each job's latest run, though it failed. A plan also has `notes` and `unseen`."""
    from meltano_lineage.graph import Graph

    if not scope.planned:
        return graph_of(scope, recent=1), [], []
    planned = [plan.planned() for plan in scope.plans()]
    return (
        Graph.from_events(event for each in planned for event in each.events),
        list(dict.fromkeys(note for each in planned for note in each.notes)),
        list(dict.fromkeys(note for each in planned for note in each.unseen)),
    )


def settings_of(scope: Scope) -> Settings:
    """Those of the project or, where event files are read outside one, of the variables."""
    from meltano_lineage.settings.utility import SettingsByEnvironment, settings_without_project

    try:
        project = scope.project()
    except NoProjectError:
        if scope.project_dir:
            raise
        return settings_without_project()
    return SettingsByEnvironment(project)(scope.environment_of(project))


def add_labels(graph: Graph, settings: Settings) -> None:
    """An event file may be older than a rule of the `labels` setting, or another producer's."""
    from meltano_lineage.core.datasets import Dataset
    from meltano_lineage.settings.labels import label

    for name in graph.datasets if settings.labels else ():
        label(settings, dataset := Dataset(name), graph.column_names(name))
        graph.add_tags(name, dataset.tags)


def chosen(
    graph: Graph, names: list[str] | None, labels: list[str] | None, *, inherited: bool = False
) -> list[Node]:
    from meltano_lineage.graph import find_all, with_label

    named = [node for name in names or () for node in find_all(graph, name)]
    return named + [
        node for label in labels or () for node in with_label(graph, label, inherited=inherited)
    ]
