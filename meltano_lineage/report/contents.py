"""What the page knows, in a form that a browser reads quickly. `page/lineage.js` is its reader.

Datasets and their columns are numbered in one sequence, each dataset just before its columns.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import printable
from meltano_lineage.graph import Edge, Graph, Node, RunSummary
from meltano_lineage.graph.audit import Audit
from meltano_lineage.graph.formats import States
from meltano_lineage.graph.labels import Labels, one_for_each_key
from meltano_lineage.graph.possible_loads import PossibleEdges
from meltano_lineage.report.health import health, judged_datasets
from meltano_lineage.report.text import Json, gap_text, prose


class Notes(Struct, omit_defaults=True, rename="camel"):
    """What only some datasets and columns have."""

    description: str | None = None
    labels: list[str] = []
    stops: list[tuple[str, str]] = []
    left_behind: bool = False
    unmasked: bool = False
    """A failed or an earlier run may have loaded the column without its mask."""


_NO_NOTES = Notes()


def contents(graph: Graph, states: States, audit: Audit, about: Json) -> Iterator[Json]:
    """What the page reads as it opens, then each dataset's column edges, read on demand."""
    columns = _columns(graph)
    columns |= {dataset: [] for dataset in judged_datasets(states, audit) if dataset not in columns}
    nodes = (Node.of(dataset, name) for dataset in columns for name in (None, *columns[dataset]))
    numbers = {node: number for number, node in enumerate(nodes)}
    readers = defaultdict(list)
    for dataset in columns:
        for source in {(e.source.namespace, e.source.name) for e in _into(graph, dataset)}:
            readers[DatasetName(*source)].append(numbers[Node.of(dataset)])
    feeds = (edge for dataset in columns for edge in graph.edges_into(Node.of(dataset)))
    possible = PossibleEdges(graph)
    labels = Labels(graph, possible)
    yield about | {
        "datasets": [_card(graph, d, names, readers[d]) for d, names in columns.items()],
        "notes": {
            numbers[n]: notes
            for d in columns
            for n, notes in _notes(graph, labels, possible, d, columns[d])
        },
        "feeds": _edges(feeds, numbers),
        "runs": [_run(run, numbers) for run in graph.runs],
        "health": health(graph, states, audit, numbers),
    }
    for dataset in columns:
        yield _edges(_into(graph, dataset), numbers)


def _into(graph: Graph, dataset: DatasetName) -> Iterator[Edge]:
    yield from graph.column_edges(dataset)
    yield from graph.exposure_edges(dataset)


def _edges(edges: Iterable[Edge], numbers: dict[Node, int]) -> Json:
    """An edge is its source, target, step and expression. A step is what many edges share."""
    steps: dict[tuple[str, str, str | None], int] = {}
    numbered = []
    for edge in dict.fromkeys(edges):
        step = steps.setdefault((edge.job, edge.kind, edge.location), len(steps))
        numbered.append((numbers[edge.source], numbers[edge.target], step, prose(edge.expression)))
    printed = [(printable(job), kind, prose(location)) for job, kind, location in steps]
    return {"steps": printed, "edges": numbered}


def _columns(graph: Graph) -> dict[DatasetName, list[str]]:
    """Each dataset's columns, with those that only an edge mentions."""
    names: dict[tuple[str, str], dict[str | None, None]] = defaultdict(dict)
    for dataset in graph.datasets:
        names[dataset.namespace, dataset.name] = dict.fromkeys(graph.column_names(dataset))
    for dataset in graph.datasets:
        for edge in graph.column_edges(dataset):
            for node in (edge.source, edge.target):
                names[node.namespace, node.name][node.field] = None
    return {
        DatasetName(*key): [name for name in columns if name is not None]
        for key, columns in names.items()
    }


def _card(graph: Graph, dataset: DatasetName, columns: list[str], readers: list[int]) -> Json:
    info = graph.info(dataset)
    return {
        "namespace": printable(dataset.namespace),
        "name": printable(dataset.name),
        "type": info.type and printable(info.type.lower()),
        "columns": [printable(column) for column in columns],
        "types": [printable(info.types.get(column, "")) for column in columns],
        "readers": readers,  # the datasets whose column edges start here
    }


def _notes(
    graph: Graph, carried: Labels, possible: PossibleEdges, dataset: DatasetName, columns: list[str]
) -> Iterator[tuple[Node, Notes]]:
    info = graph.info(dataset)
    descriptions: dict[str | None, str | None] = {None: info.description}
    descriptions |= {c.name: c.description for c in info.columns or ()}
    for column in (None, *columns):
        node = Node.of(dataset, column)
        description, labels = descriptions.get(column), _labels(carried, node)
        stops = [(printable(stop.job), printable(stop.reason)) for stop in possible.stops(node)]
        unmasked = any(edge.kind != "masked" for edge in possible.into(node))
        notes = Notes(prose(description), labels, stops, graph.is_left_behind(node), unmasked)
        if notes != _NO_NOTES:
            yield node, notes


def _labels(labels: Labels, node: Node) -> list[str]:
    """Without those of a column's own dataset, which are shown on the dataset."""
    whole = Node.of(node.dataset)
    return [
        printable(str(each) + " (masked)" * (each.masked and each.source != node))
        for each in one_for_each_key(labels.of(node), node)
        if node == whole or each.source != whole
    ]


def _run(run: RunSummary, numbers: dict[Node, int]) -> Json:
    return {
        "id": run.id,
        "namespace": printable(run.namespace),
        "job": printable(run.job),
        "result": run.result,
        "started": run.started,
        "seconds": (run.ended - run.started).total_seconds() if run.ended else None,
        "parent": run.parent,
        "isJobGone": run.is_job_gone,
        "rowsRead": run.rows_read,
        "rowsWritten": run.rows_written,
        "error": prose(run.error),
        "gaps": list(map(gap_text, run.gaps)),
        "outputs": [numbers[node] for node in map(Node.of, run.outputs) if node in numbers],
    }
