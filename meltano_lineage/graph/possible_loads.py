"""What a table may hold besides what the graph's edges say.

A loader commits as it goes, so a run that failed may have loaded what it was to load. And a table
keeps the rows of earlier loads, whatever its job masks now.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.kinds import VALUE_KINDS
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.jobs import Job
from meltano_lineage.graph.model import Edge, Node, Stop


def failed_loads(graph: Graph) -> list[Job]:
    """The streams whose latest run failed, where it is known what that run was to load."""
    return [j for j in graph.failed_jobs if "meltano_stream" in j.facets and j.has_known_columns()]


class PossibleEdges:
    """Where failed or earlier loads went beyond the graph: to another column, or without a mask."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._loads: dict[DatasetName, list[Job]] = defaultdict(list)
        for job in (*failed_loads(graph), *graph.earlier_loads):
            for dataset in {*job.inputs, *job.outputs}:
                self._loads[dataset].append(job)
        self._edges_of = cache(lambda dataset: self._new_edges(self._loads.get(dataset, ())))

    def gaps(self) -> list[Gap]:
        return list(map(self._gap, self._new_edges(failed_loads(self._graph))))

    def earlier_rows(self) -> list[Gap]:
        return list(map(self._gap, self._new_edges(self._graph.earlier_loads)))

    def gaps_by_job(self) -> dict[str, list[Gap]]:
        """Without the streams whose columns the graph does not claim to know."""
        known, gaps = set(self._graph.datasets), defaultdict(list)
        for edge in self._new_edges(failed_loads(self._graph)):
            is_traced = all(
                j.has_known_columns() for j in self._graph.jobs_into(edge.target.dataset)
            )
            if is_traced and known & {edge.source.dataset, edge.target.dataset}:
                gaps[edge.job].append(self._gap(edge))
        return gaps

    def out_of(self, node: Node) -> list[Edge]:
        return [edge for edge in self._edges_of(node.dataset) if edge.source == node]

    def into(self, node: Node) -> list[Edge]:
        return [edge for edge in self._edges_of(node.dataset) if edge.target == node]

    def stops(self, node: Node) -> list[Stop]:
        """As `Graph.stops`, but a job does not stop a column that its failed run passed on."""
        gaps = list(map(self.stop, self.out_of(node)))
        passing = {stop.job for stop in gaps}
        return [stop for stop in self._graph.stops(node) if stop.job not in passing] + gaps

    def gaps_above(self, node: Node) -> list[Stop]:
        return [*self._graph.gaps_above(node), *map(self.stop, self.into(node))]

    def _new_edges(self, jobs: Iterable[Job]) -> list[Edge]:
        return list(filter(self._is_new, _value_edges(jobs)))

    def _known_kinds(self, edge: Edge) -> set[str]:
        known = (each for each in self._graph.edges_into(edge.target) if each.source == edge.source)
        return {each.kind for each in known if each.kind in VALUE_KINDS}

    def _is_new(self, edge: Edge) -> bool:
        known = self._known_kinds(edge)
        return not known or (known == {"masked"} and edge.kind != "masked")

    def _gap(self, edge: Edge) -> Gap:
        how = " unmasked" if self._known_kinds(edge) else ""
        load = f"loaded {edge.source}{how} into {edge.target}"
        if not edge.left_behind:
            return Gap(f"A run that failed may have {load}.", "Look at what the table holds.")
        # The rows from a source column that was only renamed must not be deleted for that.
        fix = "Delete or overwrite them and their copies" + (
            "." if how else ", unless they may stay."
        )
        fix += f" Then run `forget {edge.target}`"
        if self._graph.is_planned:
            fix += " where the changed job has run, and commit a new snapshot"
        return Gap(f"An earlier run {load}, and its rows may remain.", f"{fix}.")

    def stop(self, edge: Edge) -> Stop:
        return Stop(edge.job, "not traced", self._gap(edge))


def _value_edges(jobs: Iterable[Job]) -> Iterator[Edge]:
    edges = (edge for job in jobs for table in job.outputs for edge in job.column_edges(table))
    return (edge for edge in edges if edge.kind in VALUE_KINDS)
