"""Why datasets cannot be trusted, and how far each cause reaches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from msgspec import Struct

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import Node


class Cause(Struct, frozen=True, cache_hash=True):
    """All the datasets that one failure leaves behind have an equal cause."""

    job: str
    run: str | None
    reason: str
    namespace: str = ""
    """The job's."""


Causes = Mapping[DatasetName, Sequence[Cause]]


def by_cause(troubled: Iterable[Causes]) -> dict[Cause, list[DatasetName]]:
    found: dict[Cause, list[DatasetName]] = defaultdict(list)
    for dataset, causes in (item for each in troubled for item in each.items()):
        for cause in causes:
            found[cause].append(dataset)
    return dict(found)


def downstream(graph: Graph, troubled: Iterable[Causes]) -> dict[DatasetName, list[Cause]]:
    """The causes that reach each dataset from those that it is made from, however far up."""

    @cache
    def made_from(dataset: DatasetName) -> set[DatasetName]:
        edges = graph.edges_out_of(Node.of(dataset))
        return {edge.target.dataset for edge in edges if not edge.left_behind} - {dataset}

    found: dict[DatasetName, list[Cause]] = defaultdict(list)
    for cause, waiting in by_cause(troubled).items():
        reached: set[DatasetName] = set()
        while waiting:
            waiting += (new := made_from(waiting.pop()) - reached)
            reached |= new
        for dataset in reached:
            found[dataset].append(cause)
    return dict(found)
