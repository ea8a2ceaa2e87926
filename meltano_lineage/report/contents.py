"""What the page knows, in a form that a browser reads quickly. `page/lineage.js` is its reader.

Datasets and their columns are numbered in one sequence, each dataset just before its columns.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import printable
from meltano_lineage.graph import Edge, Graph, Node, RunSummary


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
    readers: list[int]
    """The datasets whose column edges start here."""


class Edges(Struct):
    steps: list[tuple[str, str, str | None]]
    """What many edges share: job, kind and the location of the job's code."""
    edges: list[tuple[int, int, int, str | None]]
    """Source, target, step and expression."""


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
    """What the page reads as it opens."""

    datasets: list[Card]
    notes: dict[int, Notes]
    feeds: Edges
    runs: list[Run]


def contents(graph: Graph) -> Iterator[Contents | Edges]:
    """The contents, then each dataset's column edges, which the page reads only on demand."""
    columns = _columns(graph)
    nodes = (Node.of(dataset, name) for dataset in columns for name in (None, *columns[dataset]))
    numbers = {node: number for number, node in enumerate(nodes)}
    readers = defaultdict(list)
    for dataset in columns:
        for source in {(e.source.namespace, e.source.name) for e in graph.column_edges(dataset)}:
            readers[DatasetName(*source)].append(numbers[Node.of(dataset)])
    yield Contents(
        [_card(graph, dataset, names, readers[dataset]) for dataset, names in columns.items()],
        {
            numbers[node]: notes
            for dataset, names in columns.items()
            for node, notes in _notes(graph, dataset, names)
        },
        _edges((e for dataset in columns for e in graph.edges_into(Node.of(dataset))), numbers),
        [_run(run, numbers) for run in graph.runs],
    )
    for dataset in columns:
        yield _edges(graph.column_edges(dataset), numbers)


def _edges(edges: Iterable[Edge], numbers: dict[Node, int]) -> Edges:
    steps: dict[tuple[str, str, str | None], int] = {}
    numbered = []
    for edge in dict.fromkeys(edges):
        step = steps.setdefault((edge.job, edge.kind, edge.location), len(steps))
        numbered.append((numbers[edge.source], numbers[edge.target], step, _prose(edge.expression)))
    return Edges([(printable(job), kind, _prose(where)) for job, kind, where in steps], numbered)


def _columns(graph: Graph) -> dict[DatasetName, list[str]]:
    """Each dataset's columns, with those that only an edge mentions."""
    names: dict[tuple[str, str], dict[str | None, None]] = defaultdict(dict)
    for dataset in graph.datasets:
        names[dataset.namespace, dataset.name] = dict.fromkeys(graph.column_names(dataset))
    for dataset in graph.datasets:
        for edge in graph.column_edges(dataset):
            for end in (edge.source, edge.target):
                names[end.namespace, end.name][end.field] = None
    return {
        DatasetName(*key): [name for name in columns if name is not None]
        for key, columns in names.items()
    }


def _card(graph: Graph, dataset: DatasetName, columns: list[str], readers: list[int]) -> Card:
    info = graph.info(dataset)
    return Card(
        printable(dataset.namespace),
        printable(dataset.name),
        info.type and printable(info.type.lower()),
        [printable(column) for column in columns],
        [printable(info.types.get(column, "")) for column in columns],
        readers,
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
