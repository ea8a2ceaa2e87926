"""What the page knows, in a form that a browser reads quickly. `page/lineage.js` is its reader.

Datasets and their columns are numbered in one sequence, each dataset just before its columns.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from meltano_lineage.datasets import DatasetName
from meltano_lineage.graph import Edge, Graph, Node, RunSummary
from meltano_lineage.text import printable


class Notes(Struct, omit_defaults=True):
    """What only some datasets and columns have."""

    description: str | None = None
    labels: list[str] = []
    stops: list[tuple[str, str]] = []


class Card(Struct):
    namespace: str
    name: str
    type: str | None
    columns: list[str]
    types: list[str]


class Hop(Struct, frozen=True, omit_defaults=True):
    """An edge without its ends, which many edges share."""

    job: str
    kind: str
    expression: str | None = None
    location: str | None = None


class Run(Struct, omit_defaults=True, rename="camel"):
    id: str
    job: str
    result: str
    started: datetime
    seconds: float | None
    parent: str | None
    rows_read: int | None
    rows_written: int | None
    error: str | None
    gaps: list[tuple[str, str]]
    outputs: list[int]


class Contents(Struct):
    datasets: list[Card]
    notes: dict[int, Notes]
    hops: list[Hop]
    edges: list[int]
    """Three numbers each: source, target and hop."""
    runs: list[Run]


def contents(graph: Graph) -> Contents:
    edges = [
        edge
        for dataset in graph.datasets
        for edge in (*graph.edges_into(Node.of(dataset)), *graph.column_edges(dataset))
    ]
    numbers: dict[Node, int] = {}
    notes: dict[int, Notes] = {}
    cards = []
    for dataset, columns in _columns(graph, edges).items():
        cards.append(_card(graph, dataset, columns))
        for column in (None, *columns):
            numbers[Node.of(dataset, column)] = len(numbers)
        notes |= {numbers[node]: noted for node, noted in _notes(graph, dataset, columns)}

    hops: dict[tuple[str, str, str | None, str | None], int] = {}
    numbered: list[int] = []
    for edge in edges:
        hop = hops.setdefault((edge.job, edge.kind, edge.expression, edge.location), len(hops))
        numbered += (numbers[edge.source], numbers[edge.target], hop)
    return Contents(
        cards,
        notes,
        [Hop(printable(job), kind, _prose(how), _prose(where)) for job, kind, how, where in hops],
        numbered,
        [_run(run, numbers) for run in graph.runs],
    )


def _columns(graph: Graph, edges: Iterable[Edge]) -> dict[DatasetName, list[str]]:
    """Each dataset's columns, with those that only an edge mentions."""
    names: dict[tuple[str, str], dict[str | None, None]] = defaultdict(dict)
    for dataset in graph.datasets:
        names[dataset.namespace, dataset.name] = dict.fromkeys(graph.column_names(dataset))
    for edge in edges:
        for end in (edge.source, edge.target):
            names[end.namespace, end.name][end.field] = None
    # What a job was to write belongs on the page even if the job has never succeeded.
    for run in graph.runs:
        for dataset in run.outputs if run.result in ("FAIL", "ABORT") else ():
            names.setdefault((dataset.namespace, dataset.name), {})
    return {
        DatasetName(*key): [name for name in columns if name is not None]
        for key, columns in names.items()
    }


def _card(graph: Graph, dataset: DatasetName, columns: list[str]) -> Card:
    info = graph.info(dataset)
    return Card(
        printable(dataset.namespace),
        printable(dataset.name),
        info.type and printable(info.type.lower()),
        [printable(column) for column in columns],
        [printable(info.types.get(column, "")) for column in columns],
    )


def _notes(graph: Graph, dataset: DatasetName, columns: list[str]) -> Iterator[tuple[Node, Notes]]:
    info = graph.info(dataset)
    descriptions: dict[str | None, str | None] = {None: info.description}
    descriptions |= {c.name: c.description for c in info.columns or ()}
    for column in (None, *columns):
        node = Node.of(dataset, column)
        description, labels = descriptions.get(column), info.labels.get(column, {})
        stops = [(printable(stop.job), printable(stop.reason)) for stop in graph.stops(node)]
        if description or labels or stops:
            pairs = [printable(f"{key}:{value}") for key, value in labels.items()]
            yield node, Notes(_prose(description), pairs, stops)


def _run(run: RunSummary, numbers: dict[Node, int]) -> Run:
    return Run(
        run.id,
        printable(run.job),
        run.result,
        run.started,
        (run.ended - run.started).total_seconds() if run.ended else None,
        run.parent,
        run.rows_read,
        run.rows_written,
        _prose(run.error),
        [(printable(gap.reason), printable(gap.fix)) for gap in run.gaps],
        [numbers[node] for node in map(Node.of, run.outputs) if node in numbers],
    )


def _prose(text: str | None) -> str | None:
    """Text that may keep its lines."""
    return text and "\n".join(map(printable, text.expandtabs(4).splitlines()))
