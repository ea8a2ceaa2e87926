"""The `report` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.graphs import (
    GRAPH,
    add_labels,
    graph_and_notes,
    graph_and_view,
    settings_of,
    states_of,
)
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.core.text import counted
from meltano_lineage.errors import SetupError, UsageError

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import Gap
    from meltano_lineage.graph import Graph
    from meltano_lineage.graph.audit import Audit

_RECENT_RUNS = 20


@scoped(*GRAPH)
def report(
    outfile: Annotated[
        Path, typer.Option("--outfile", "--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("lineage.html"),
    *,
    scope: Scope,
) -> None:
    """Write the graph, its states and the run history as one self-contained web page."""
    from meltano_lineage.core.files import replacing
    from meltano_lineage.core.outfiles import require_replaceable

    require_replaceable(outfile)
    graph, page = _planned_page(scope) if scope.planned else _page(scope)
    with replacing(outfile) as stream:
        stream.write(page.encode())
    terminal.say(f"Wrote {counted(len(graph.datasets), 'dataset')} to {outfile}.")


def _page(scope: Scope) -> tuple[Graph, str]:
    from meltano_lineage.report import render

    with graph_and_view(scope, _RECENT_RUNS) as (graph, view):
        states = states_of(graph, view)
        jobs = view.history.meltano_jobs(view.selection) if view else None
    audit, recent = _audit(scope, graph, [], []), _RECENT_RUNS if view else None
    return graph, render(graph, states=states, audit=audit, recent=recent, meltano_jobs=jobs)


def _planned_page(scope: Scope) -> tuple[Graph, str]:
    from meltano_lineage.report import render

    graph, notes, unseen = graph_and_notes(scope)
    for note in notes:
        terminal.warn(str(note))
    return graph, render(graph, planned=True, audit=_audit(scope, graph, notes, unseen))


def _audit(scope: Scope, graph: Graph, notes: list[Gap], unseen: list[Gap]) -> Audit | None:
    """What `audit` finds. Where it would refuse, the page says why."""
    from meltano_lineage.core.datasets import Gap
    from meltano_lineage.graph.audit import Audit, audit

    try:
        settings = settings_of(scope)
    except SetupError as error:
        if not scope.load or scope.project_dir:
            raise
        # Event files need no project, and this one was only found in the working directory.
        terminal.warn(f"The page has no policies. {error}")
        return Audit([], [Gap("The policies could not be read.", "`audit` says why.")])
    if not settings.policies:
        return None
    if scope.load:
        add_labels(graph, settings)
    try:
        found = audit(graph, settings.policies, unseen)
    except UsageError as error:
        return Audit([], [Gap(error.reason, error.fix)])
    found.notes += notes
    return found
