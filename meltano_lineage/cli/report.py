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
    graph_and_states,
    settings_of,
)
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.core.text import counted
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import Gap
    from meltano_lineage.graph import Graph
    from meltano_lineage.graph.audit import Audit
    from meltano_lineage.graph.formats import States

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
    from meltano_lineage.report import render

    require_replaceable(outfile)
    states: States = {}
    if scope.planned:
        graph, notes, unseen = graph_and_notes(scope)
    else:
        (graph, states), notes, unseen = graph_and_states(scope, _RECENT_RUNS), [], []
    for note in notes:
        terminal.warn(str(note))
    recent = None if scope.load or scope.planned else _RECENT_RUNS
    page = render(graph, states=states, audit=_audit(scope, graph, notes, unseen), recent=recent)
    with replacing(outfile) as stream:
        stream.write(page.encode())
    terminal.say(f"Wrote {counted(len(graph.datasets), 'dataset')} to {outfile}.")


def _audit(scope: Scope, graph: Graph, notes: list[Gap], unseen: list[Gap]) -> Audit | None:
    """What `audit` finds. Where it would refuse, the page says why."""
    from meltano_lineage.core.datasets import Gap
    from meltano_lineage.graph.audit import Audit, audit

    settings = settings_of(scope)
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
