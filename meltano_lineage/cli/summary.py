"""Each job's latest run, for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import View
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import counted, printable
from meltano_lineage.sources.source import LatestRun, StreamRow
from meltano_lineage.store.deliveries import SetAside

_SEE_CHECK = "see `meltano invoke lineage check`"
_RESULT_STYLES = {"COMPLETE": "green", "FAIL": "red", "ABORT": "yellow", "RUNNING": "cyan"}


def one_line(view: View) -> str:
    latest = list(view.history.summaries(view.selection))
    pipelines = [s.run.streams for s, _ in latest if s.run and s.run.streams is not None]
    streams = sum(len({row.stream for row in rows}) for rows in pipelines)
    set_aside = view.history.set_aside(view.selection)
    return (
        f"Lineage is up to date: {counted(len(pipelines), 'pipeline')}, "
        f"{counted(streams, 'stream')}, {counted(sum(len(gaps) for _, gaps in latest), 'gap')}."
    ) + (f" {_undelivered(set_aside)}" if set_aside else "")


def _undelivered(set_aside: list[SetAside]) -> str:
    more = f" and {len(set_aside) - 1:,} more" if set_aside[1:] else ""
    return printable(f"Set aside, and not delivered: {set_aside[0].event}{more}; {_SEE_CHECK}.")


def print_summary(view: View) -> None:
    console, gaps = terminal.console(), 0
    nouns: Counter[str] = Counter()
    for summary, found in view.history.summaries(view.selection):
        gaps += len(found)
        if summary.noun:
            nouns[summary.noun] += 1
        if summary.run:
            console.print(Group(*_run(summary.run, f"{view.history.project.root}/")))
            console.print()
    if nouns:
        console.print(f"Also in the graph: {', '.join(counted(n, k) for k, n in nouns.items())}.")
    if gaps:
        console.print(f"{counted(gaps, 'gap')} in this lineage: {_SEE_CHECK}.", style="yellow")
    if set_aside := view.history.set_aside(view.selection):
        console.print(_undelivered(set_aside), style="yellow")


def _run(run: LatestRun, root: str) -> Iterator[RenderableType]:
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
    if run.result == "RUNNING":
        yield Text("  A killed run logs no end: it turns ABORT when its heartbeat is stale.", "dim")
    if run.streams:
        sources = {row.source.namespace: None for row in run.streams}
        targets = {row.target.namespace: None for row in run.streams if row.target}
        route = f"  {', '.join(sources)} → {', '.join(targets) or '?'}"
        yield Text(printable(route.replace(root, "")), "dim")
        yield Padding(_streams(run.streams, root), (0, 1), expand=False)


def _streams(rows: list[StreamRow], root: str) -> Table:
    def name(dataset: DatasetName) -> Text:
        return Text(printable(dataset.name.removeprefix(root)))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("Stream", "Source", "Destination"):
        table.add_column(heading, overflow="fold")
    for heading in ("Read", "Loaded", "Columns"):
        table.add_column(heading, justify="right")
    for row in rows:
        stream, source, read = Text(printable(row.stream)), name(row.source), _number(row.read)
        if row.target:
            loaded, columns = _number(row.loaded), _number(row.columns)
            table.add_row(stream, source, name(row.target), read, loaded, columns)
        else:
            table.add_row(stream, source, "-", read, "-", "-")
    return table


def _number(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
