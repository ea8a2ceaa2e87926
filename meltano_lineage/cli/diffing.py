"""The `diff` command."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.changes import ChangeFormat, DiffFormat, print_changes
from meltano_lineage.cli.graphs import add_labels, settings_of
from meltano_lineage.cli.scope import RUNS, Scope, View, report_reading, scoped
from meltano_lineage.core.process import meltano_run
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.events import Event


@scoped("load", *RUNS)
def diff(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[OLD NEW]", help="Two event files.")
    ] = None,
    output_format: ChangeFormat = DiffFormat.TEXT,
    job: Annotated[
        str | None,
        typer.Option("--job", metavar="NAME", help="Only this Meltano job, or this pipeline."),
    ] = None,
    *,
    scope: Scope,
) -> None:
    """Compare two event files, or each pipeline's last two runs. Exit 1 on a breaking change."""
    from meltano_lineage.graph import Graph, diff
    from meltano_lineage.graph.audit import unmatched
    from meltano_lineage.graph.changes import uncompared
    from meltano_lineage.graph.possible_loads import PossibleEdges

    if len(files or ()) != 2 and (files or scope.load):
        raise UsageError("`diff` compares two files.", "Give OLD and NEW; --load adds to both.")
    if files and job:
        raise UsageError("--job chooses among a project's runs.", "Leave it out with OLD and NEW.")
    if files:
        old, new = (Graph.load(*scope.load or (), file) for file in files)
    else:
        with scope.view("skip") as view:
            report_reading(view)
            old = Graph.from_events(_earlier_events(view, job))
            new = Graph.from_events(view.history.current_events(view.selection, 1))
    policies = (settings := settings_of(scope)).policies
    for graph in (old, new) if files and policies else ():
        add_labels(graph, settings)
    notes = unmatched(new, policies) + uncompared(old, new) + PossibleEdges(new).gaps()
    print_changes(diff(old, new, policies), notes, output_format)


def _earlier_events(view: View, job: str | None) -> Iterator[Event]:
    """As a block of `meltano run`, and with no `job`, only that command's runs are taken back."""
    from msgspec.structs import replace

    history, selection, *_ = view
    if not job and (command := meltano_run()):
        if not (ran := history.jobs_run_by(command, selection)):
            terminal.say("This command has run nothing yet, so there is nothing to compare.")
        return history.events_before(command.started, selection, ran)
    jobs = history.jobs_named(job, selection) if job else None
    if not history.has_completed(replace(selection, jobs=jobs), 2):
        subject = f"Nothing of {job}" if job else "No job"
        terminal.say(f"{subject} has completed twice yet, so there is nothing to compare.")
    return history.previous_events(selection, jobs)
