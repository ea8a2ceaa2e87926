"""Each pipeline's latest run, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from rich import box
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import View
from meltano_lineage.datasets import DatasetName
from meltano_lineage.events.pipelines import describe_failure
from meltano_lineage.evidence import Evidence
from meltano_lineage.flows import Flow, rows_loaded, rows_read
from meltano_lineage.logs.runs import PipelineRun
from meltano_lineage.text import counted, printable

_RESULT_STYLES = {"COMPLETE": "green", "FAIL": "red", "ABORT": "yellow", "RUNNING": "cyan"}


def one_line(view: View) -> str:
    latest = [view.history.routes(run) for run in view.history.runs.latest(view.selection)]
    streams = sum(len(routes.flows) for routes in latest)
    gaps = sum(len(routes.all_gaps()) for routes in latest)
    return (
        f"Lineage is up to date: {counted(len(latest), 'pipeline')}, "
        f"{counted(streams, 'stream')}, {counted(gaps, 'gap')}."
    )


def print_summary(view: View) -> None:
    console, gaps = terminal.console(), 0
    for evidence in view.history.runs.latest(view.selection):
        routes = view.history.routes(evidence)
        gaps += len(routes.all_gaps())
        for part in _pipeline(evidence, routes.flows, f"{view.history.project.root}/"):
            console.print(part)
        console.print()
    if gaps:
        console.print(
            f"{counted(gaps, 'gap')} in this lineage: see `meltano invoke lineage check`.",
            style="yellow",
        )


def _pipeline(evidence: Evidence, flows: list[Flow], root: str) -> Iterator[RenderableType]:
    run = evidence.run
    took = f", {_duration(run.ended - run.started)}" if run.ended else ""
    yield Text.assemble(
        (printable(evidence.job), "bold"),
        (f"  {run.result}  ", f"bold {_RESULT_STYLES[run.result]}"),
        (f"{run.started.astimezone():%Y-%m-%d %H:%M:%S %Z}{took}", "dim"),
    )
    if run.failure:
        yield Text(f"  {printable(describe_failure(run.failure))}", "red")
    if flows:
        sources = {flow.source.name.namespace: None for flow in flows}
        targets = {out.dataset.name.namespace: None for flow in flows for out in flow.outputs}
        route = f"  {', '.join(sources)} → {', '.join(targets) or '?'}"
        yield Text(printable(route.replace(root, "")), "dim")
        yield Padding(_streams(run, flows, root), (0, 1), expand=False)


def _streams(run: PipelineRun, flows: list[Flow], root: str) -> Table:
    def name(dataset: DatasetName) -> Text:
        return Text(printable(dataset.name.removeprefix(root)))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("Stream", "Source", "Destination"):
        table.add_column(heading, overflow="fold")
    for heading in ("Read", "Loaded", "Columns"):
        table.add_column(heading, justify="right")
    for flow in flows:
        stream, source = Text(printable(flow.stream)), name(flow.source.name)
        read = _number(rows_read(run, flow))
        if not flow.outputs:
            table.add_row(stream, source, "-", read, "-", "-")
        for output in flow.outputs:
            columns = output.dataset.columns
            table.add_row(
                stream,
                source,
                name(output.dataset.name),
                read,
                _number(rows_loaded(run, flow, output)),
                _number(None if columns is None else len(columns)),
            )
    return table


def _number(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
