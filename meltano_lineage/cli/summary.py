"""Each pipeline's latest run, for a terminal."""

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
from meltano_lineage.datasets import DatasetName
from meltano_lineage.dbt.evidence import DbtEvidence, DbtRun
from meltano_lineage.events.pipelines import describe_failure
from meltano_lineage.evidence.definitions import Definition
from meltano_lineage.evidence.pipelines import Evidence
from meltano_lineage.flows import Flow, rows_loaded, rows_read
from meltano_lineage.logs.runs import PipelineRun
from meltano_lineage.text import counted, printable

_DEFINED = {
    "QUERY": "SQL statement",
    "DATASET": "Superset dataset",
    "CHART": "chart",
    "DASHBOARD": "dashboard",
}
_RESULT_STYLES = {"COMPLETE": "green", "FAIL": "red", "ABORT": "yellow", "RUNNING": "cyan"}


def one_line(view: View) -> str:
    latest = list(view.history.runs.latest(view.selection))
    routes = [view.history.routes(each) for each in latest if isinstance(each, Evidence)]
    streams = sum(len(each.flows) for each in routes)
    gaps = sum(len(view.history.gaps_of(each)) for each in latest)
    return (
        f"Lineage is up to date: {counted(len(routes), 'pipeline')}, "
        f"{counted(streams, 'stream')}, {counted(gaps, 'gap')}."
    )


def print_summary(view: View) -> None:
    console, history, gaps = terminal.console(), view.history, 0
    defined: Counter[str] = Counter()
    for stored in history.runs.latest(view.selection):
        gaps += len(history.gaps_of(stored))
        if isinstance(stored, Definition):
            transform = stored.setup.transform
            defined[_DEFINED[transform.kind]] += bool(transform.outputs)
            continue
        console.print(_heading(stored))
        if isinstance(stored, Evidence):
            flows = history.routes(stored).flows
            console.print(Group(*_pipeline(stored.run, flows, f"{history.project.root}/")))
        else:
            console.print(_dbt(stored.run))
        console.print()
    if defined.total():
        console.print(
            f"Also in the graph: {', '.join(counted(n, k) for k, n in defined.items() if n)}."
        )
    if gaps:
        advice = "see `meltano invoke lineage check`"
        console.print(f"{counted(gaps, 'gap')} in this lineage: {advice}.", style="yellow")


def _heading(stored: Evidence | DbtEvidence) -> Text:
    run = stored.run
    took = f", {_duration(run.ended - run.started)}" if run.ended else ""
    return Text.assemble(
        (printable(stored.job), "bold"),
        (f"  {run.result}  ", f"bold {_RESULT_STYLES[run.result]}"),
        (f"{run.started.astimezone():%Y-%m-%d %H:%M:%S %Z}{took}", "dim"),
    )


def _dbt(run: DbtRun) -> Text:
    built = sum(node.result == "COMPLETE" for node in run.nodes)
    passed = sum(assertion.success for assertion in run.assertions)
    parts = [
        f"{built:,} of {counted(len(run.nodes), 'table')} built" if run.nodes else "",
        f"{passed:,} of {counted(len(run.assertions), 'test')} passed" if run.assertions else "",
    ]
    return Text(f"  {', '.join(filter(None, parts)) or 'No results'}")


def _pipeline(run: PipelineRun, flows: list[Flow], root: str) -> Iterator[RenderableType]:
    if run.failure:
        yield Text(f"  {printable(describe_failure(run.failure))}", "red")
    if run.result == "RUNNING":
        yield Text("  A killed run logs no end: it turns ABORT when its heartbeat is stale.", "dim")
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
