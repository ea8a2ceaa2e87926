"""What the commands that ask the graph have in common."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import RUNS, Scope, View, report_reading
from meltano_lineage.errors import NoProjectError, UsageError

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import DatasetName, Gap
    from meltano_lineage.graph import DatasetStatus, Graph, Node
    from meltano_lineage.settings import Settings

    States = dict[DatasetName, DatasetStatus]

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
    with graph_and_view(scope, recent) as (graph, _):
        return graph


def graph_and_states(scope: Scope, recent: int = 1) -> tuple[Graph, States]:
    """A plan has no runs, and so no states."""
    with graph_and_view(scope, recent) as (graph, view):
        return graph, {} if scope.planned else states_of(graph, view)


def states_of(graph: Graph, view: View | None) -> States:
    """With a project's schedules and earlier runs. The graph must have each job's latest run."""
    from meltano_lineage.graph import status

    if view is None:
        return status(graph)
    schedules, problems = view.history.schedules(view.selection)
    for problem in problems:
        terminal.warn(str(problem))
    return status(graph, schedules=schedules, past=view.history.past(view.selection))


@contextmanager
def graph_and_view(scope: Scope, recent: int) -> Iterator[tuple[Graph, View | None]]:
    from meltano_lineage.graph import Graph

    if scope.planned:
        graph, notes, _ = graph_and_notes(scope)
        for note in notes:
            terminal.warn(str(note))
        yield graph, None
        return
    if scope.load:
        if scope.environment or scope.log_files or scope.since:
            raise UsageError(
                "--environment, --log-file and --since choose among a project's runs.",
                "Leave them out with --load.",
            )
        yield Graph.load(*scope.load), None
        return
    with scope.view("any") as view:
        report_reading(view)
        history, selection, *_ = view
        graph = Graph.from_events(history.current_events(selection, recent))
        is_empty = not graph.datasets and not history.has_completed(selection, 1)
        if is_empty and history.count_by_environment(selection):
            terminal.say("No run has completed yet, and only those that do enter the graph.")
        yield graph, view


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
        label(settings, dataset := Dataset(name), graph.column_names(name), graph.any_account(name))
        graph.add_tags(name, dataset.tags)


def chosen(
    graph: Graph, names: list[str] | None, labels: list[str] | None, *, inherited: bool = False
) -> list[Node]:
    from meltano_lineage.graph import find_all, with_label

    named = [node for name in names or () for node in find_all(graph, name)]
    return named + [
        node for label in labels or () for node in with_label(graph, label, inherited=inherited)
    ]
