"""The tables that the same job now writes under another name."""

from __future__ import annotations

from collections import Counter

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import DISPLAY_TYPES

_Making = tuple[frozenset[str], frozenset[DatasetName]]


def moves(old: Graph, new: Graph) -> dict[DatasetName, DatasetName]:
    """One table gone and one new with the same jobs and sources, where no other shares them."""
    gone, come = _only_in(old, new), _only_in(new, old)
    arrivals = _unique({dataset: _making(new, dataset) for dataset in come})
    waiting = _unique({dataset: _making(old, dataset) for dataset in gone} if come else {})
    moved: dict[DatasetName, DatasetName] = {}
    while waiting:  # Its sources may have moved too, as when a whole schema does.
        count = len(waiting)
        for (jobs, sources), dataset in list(waiting.items()):
            for read in (sources, frozenset(moved.get(source, source) for source in sources)):
                if dataset not in moved and (jobs, read) in arrivals:
                    moved[dataset] = arrivals.pop((jobs, read))
                    del waiting[jobs, sources]
        if len(waiting) == count:
            break
    return moved


def _only_in(graph: Graph, other: Graph) -> list[DatasetName]:
    datasets = (d for d in graph.datasets if graph.is_written(d) and not other.is_written(d))
    return [dataset for dataset in datasets if graph.type_of(dataset) not in DISPLAY_TYPES]


def _making(graph: Graph, dataset: DatasetName) -> _Making:
    """A dbt model's job is named after its schema, so its file stands for it."""
    jobs = graph.jobs_into(dataset)
    names = (
        (job.provenance.location or job.name) if job.kind in ("MODEL", "SEED") else job.name
        for job in jobs
    )
    edges = (edge for job in jobs for edge in job.dataset_edges(dataset))
    return frozenset(names), frozenset(edge.source.dataset for edge in edges) - {dataset}


def _unique(makings: dict[DatasetName, _Making]) -> dict[_Making, DatasetName]:
    uses = Counter(makings.values())
    return {making: dataset for dataset, making in makings.items() if uses[making] == 1}
