"""Each job's latest run, for a terminal, without the failures that others have made good."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from meltano_lineage.cli import terminal
from meltano_lineage.cli.graphs import states_of
from meltano_lineage.cli.scope import View
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph import Graph
from meltano_lineage.graph.status import STATES
from meltano_lineage.graph.status_formats import StatusReport
from meltano_lineage.sources.source import LatestRun, StreamRow
from meltano_lineage.store.deliveries import SetAside

_SEE_CHECK = "see `meltano invoke lineage check`"
_SEE_STATUS = "see `meltano invoke lineage status`"
_HEADINGS = ("Stream", "Source", "Destination", "Read", "Loaded", "Columns")
_COLUMN_GAP = 3
_RESULT_STYLES = {"COMPLETE": "green", "FAIL": "red", "ABORT": "yellow", "RUNNING": "cyan"}


def one_line(view: View, deadline: float = math.inf) -> str:
    """For a step of a job. States are left out if they would hold it up, or fail it."""
    latest = list(view.history.summaries(view.selection))
    pipelines = [s.run.streams for s, _ in latest if s.run and s.run.streams is not None]
    streams = sum(len({row.stream for row in rows}) for rows in pipelines)
    set_aside = view.history.set_aside(view.selection)
    counts = (
        f"Lineage is up to date: {counted(len(pipelines), 'pipeline')}, "
        f"{counted(streams, 'stream')}, {counted(sum(len(gaps) for _, gaps in latest), 'gap')}."
    )
    try:
        with interrupted_at(deadline):
            troubles = _troubles(_status(view))
    except (Overdue, Exception):  # `status` has the time, and explains the error.
        troubles = f"States were not worked out: {_SEE_STATUS}."
    notes = (troubles, _undelivered(set_aside) if set_aside else None)
    return " ".join(filter(None, (counts, *notes)))


def _status(view: View) -> StatusReport:
    graph = Graph.from_events(view.history.current_events(view.selection, recent=1))
    return StatusReport.of(graph, states_of(graph, view))


def _troubles(report: StatusReport) -> str | None:
    states = Counter(each.state for each in report.datasets)
    counts = [f"{states[state]:,} {state}" for state in STATES if states[state] and state != "ok"]
    if counts:
        counts[0] = f"Of {counted(len(report.datasets), 'dataset')}, {counts[0]}"
    counts += report.reservations
    return f"{', '.join(counts)}: {_SEE_STATUS}." if counts else None


def _undelivered(set_aside: list[SetAside]) -> str:
    more = f" and {len(set_aside) - 1:,} more" if set_aside[1:] else ""
    return printable(f"Set aside, and not delivered: {set_aside[0].event}{more}; {_SEE_CHECK}.")


def print_summary(view: View) -> None:
    console, gaps = terminal.console(), 0
    nouns: Counter[str] = Counter()
    report, root = _status(view), f"{view.history.project.root}/"
    silent = {run.id: run.last_seen for run in report.failing.may_be_dead}
    summaries = list(view.history.summaries(view.selection))
    newest = max((each.run.started for each, _ in summaries if each.run), default=None)
    for summary, found in summaries:
        gaps += len(found)
        if summary.noun:
            nouns[summary.noun] += 1
        if (run := summary.run) is None:
            continue
        has_failed = run.result in ("FAIL", "ABORT")
        is_made_good = has_failed and run.id not in report.failing.runs and run.started != newest
        if not is_made_good:
            console.print(Group(*_run(run, silent.get(run.id), root, console)))
            console.print()
    if nouns:
        console.print(f"Also in the graph: {', '.join(counted(n, k) for k, n in nouns.items())}.")
    if troubles := _troubles(report):
        console.print(troubles, style="red")
    if gaps:
        console.print(f"{counted(gaps, 'gap')} in this lineage: {_SEE_CHECK}.", style="yellow")
    if set_aside := view.history.set_aside(view.selection):
        console.print(_undelivered(set_aside), style="yellow")


def _run(
    run: LatestRun, silent_since: datetime | None, root: str, console: Console
) -> Iterator[RenderableType]:
    took = f", {_duration(run.ended - run.started)}" if run.ended else ""
    yield Text.assemble(
        (printable(run.job), "bold"),
        (f"  {run.result}  ", f"bold {_RESULT_STYLES[run.result]}"),
        (f"{run.started.astimezone():%Y-%m-%d %H:%M:%S %Z}{took}", "dim"),
    )
    if run.failure:
        yield Text(f"  {printable(run.failure)}", "red")
    if run.detail:
        yield Text(f"  {run.detail}")
    if silent_since:
        since = f"{silent_since.astimezone():%Y-%m-%d %H:%M:%S %Z}"
        yield Text(f"  It may be dead: no sign of life since {since}.", "yellow")
    if run.streams:
        sources = {row.source.namespace: None for row in run.streams}
        targets = {row.target.namespace: None for row in run.streams if row.target}
        route = f"  {', '.join(sources)} → {', '.join(targets) or '?'}"
        yield Text(printable(route.replace(root, "")), "dim")
        yield _streams(run.streams, root, console)


def _streams(rows: list[StreamRow], root: str, console: Console) -> RenderableType:
    """A table where it fits without breaking a name, and else a few lines for each stream."""
    cells = [_cells(row, root) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(_HEADINGS, *cells, strict=True)]
    if sum(widths) + _COLUMN_GAP * len(widths) + 1 > console.width:
        return Group(*(line for row in cells for line in _stacked(*row)))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for position, heading in enumerate(_HEADINGS):
        table.add_column(heading, justify="left" if position < 3 else "right")
    for row in cells:
        table.add_row(*map(Text, row))
    return Padding(table, (0, 1), expand=False)


def _cells(row: StreamRow, root: str) -> list[str]:
    def name(dataset: DatasetName) -> str:
        return printable(dataset.name.removeprefix(root))

    start, read = [printable(row.stream), name(row.source)], _number(row.read)
    if not row.target:
        return [*start, "-", read, "-", "-"]
    return [*start, name(row.target), read, _number(row.loaded), _number(row.columns)]


def _stacked(
    stream: str, source: str, target: str, read: str, loaded: str, columns: str
) -> Iterator[RenderableType]:
    counts = f"{read} read" + ("" if loaded == "-" else f", {loaded} loaded, {columns} columns")
    yield Padding.indent(Text.assemble(stream, (f"  {counts}", "dim")), 2)
    yield Padding.indent(Text(f"{source} → {target}"), 4)


def _number(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
