"""Where a value goes from a node: along the edges, and wherever a gap leaves that open."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.file_names import is_file, is_stage
from meltano_lineage.events.facets import MAPS_DISAGREE
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.jobs import Job
from meltano_lineage.graph.labels import Labels, Part
from meltano_lineage.graph.model import Node, Stop
from meltano_lineage.graph.reads import open_table_names

ANYWHERE = Node("", "")
"""A dataset that no event names."""


class Held(NamedTuple):
    """A value in a column or, where the node is a dataset, in some column of it."""

    node: Node
    masked: bool = False
    part: Part = None
    is_certain: bool = True


class _Step(NamedTuple):
    held: Held
    doubt: Stop | None = None
    """Why it is not known whether the value takes this step."""


class Onward:
    def __init__(self, graph: Graph, labels: Labels, unseen_jobs: Sequence[Gap] = ()) -> None:
        self._graph, self._labels, self._unseen_jobs = graph, labels, unseen_jobs
        self._open_places = cache(self._find_open_places)
        self._linked = cache(self._find_linked)

    def steps(self, held: Held) -> Iterator[_Step]:
        node = held.node
        if node == ANYWHERE:
            doubts: list[tuple[Node, Stop | None]] = [(root, None) for root in self._roots]
        else:
            yield from self._along_edges(held)
            doubts = list(self._doubts(node))
        for place, doubt in doubts:
            yield _Step(Held(place, held.masked, is_certain=False), doubt)

    def _along_edges(self, held: Held) -> Iterator[_Step]:
        if held.node.field is None:
            for output, is_masked in self._linked(held.node.dataset).items():
                yield _Step(Held(output, held.masked or is_masked, is_certain=False))
            return
        for edge in self._graph.edges_out_of(held.node):
            if edge.carries_values and (passed := self._labels.passed(edge, held.part)):
                masked = held.masked or edge.kind == "masked"
                is_certain = held.is_certain and passed.is_certain
                doubt = None if passed.is_certain else _inside(edge.job, edge.source)
                yield _Step(Held(edge.target, masked, passed.part, is_certain), doubt)

    def _find_linked(self, dataset: DatasetName) -> dict[Node, bool]:
        """The datasets that get any of its values, and whether they get all of those masked."""
        linked: dict[Node, bool] = {}
        for job in self._graph.jobs_from(dataset):
            for output in job.outputs:
                edges = (e for e in job.column_edges(output) if e.source.name == dataset.name)
                if kinds := {
                    e.kind for e in edges if e.source.dataset == dataset and e.carries_values
                }:
                    node = Node.of(output)
                    linked[node] = linked.get(node, True) and kinds == {"masked"}
        return linked

    def _doubts(self, node: Node) -> Iterator[tuple[Node, Stop | None]]:
        graph, dataset = self._graph, node.dataset
        for job in graph.jobs_from(dataset):
            places = self._open_places(job, dataset)
            if "meltano_stream" in job.facets and node.field is not None:
                stop = next((s for s in graph.stops(node) if s.job == job.name), None)
                if stop and not stop.gap:
                    continue
                if stop and not places:
                    places = [(Node.of(output), stop) for output in job.outputs]
            yield from places
        if graph.is_written(dataset) or not graph.is_extracted(dataset):
            yield from self._unplaced
        if is_file(dataset) and graph.is_written(dataset):
            yield from self._same_files(dataset)
        for twin, doubt in self._twins.get(dataset.name.casefold(), ()):
            if twin != dataset and graph.is_written(dataset):
                yield Node.of(twin), doubt

    def _same_files(self, file: DatasetName) -> Iterator[tuple[Node, Stop]]:
        """Written files may be read by a prefix, through a stage, or as an external table."""
        graph = self._graph
        for other in self._copied_files:
            if other != file and _may_overlap(file, other):
                yield Node.of(other), _other_name(graph.jobs_into(file), file)
        if not any("meltano_stream" in job.facets for job in graph.jobs_into(file)):
            tables = (root for root in self._roots if not is_file(root.dataset))
            yield from ((root, _other_name(graph.jobs_into(file), file)) for root in tables)

    @cached_property
    def _copied_files(self) -> list[DatasetName]:
        """Those that something other than an extractor reads."""
        graph = self._graph
        return [
            file
            for file in filter(is_file, graph.datasets)
            if any("meltano_stream" not in job.facets for job in graph.jobs_from(file))
        ]

    def _find_open_places(self, job: Job, dataset: DatasetName) -> list[tuple[Node, Stop]]:
        """Where a job may put the values of a dataset that it reads, beyond its edges."""
        if "meltano_stream" in job.facets:
            return list(self._open_in_stream(job))
        gaps, source = job.provenance.gaps, Node.of(dataset)
        places: list[tuple[Node, Stop]] = []
        if gaps and not job.outputs:
            places.append((ANYWHERE, _gap(job)))
        for output in job.outputs:
            facets = job.outputs[output]
            if gaps:
                places.append((Node.of(output), _gap(job)))
            elif "columnLineage" not in facets and not (job.is_ours and "schema" in facets):
                places.append((Node.of(output), _no_lineage(job, output)))
            elif not job.is_ours and any(e.source == source for e in job.dataset_edges(output)):
                places += ((c, _no_lineage(job, output)) for c in self._sourceless(job, output))
        return places

    def _open_in_stream(self, job: Job) -> Iterator[tuple[Node, Stop]]:
        """Most of a stream's gaps, such as a stale catalog, leave its known columns exact."""
        graph, gaps = self._graph, job.provenance.gaps
        if gaps and not job.outputs:
            yield ANYWHERE, _gap(job)
        disagreement = next((gap for gap in gaps if gap.reason.startswith(MAPS_DISAGREE)), None)
        for output, facets in job.outputs.items():
            doubt = _gap(job, disagreement) if gaps else _no_lineage(job, output)
            if disagreement or "schema" not in facets:
                yield Node.of(output), doubt
            elif gaps:
                columns = self._sourceless(job, output)
                yield from ((c, doubt) for c in columns if not (c.field or "").startswith("_"))
            # A table with a fallback name may be one that others read under its real name.
            is_unlocated = "schema" not in facets or not _is_location(output.namespace)
            if gaps and is_unlocated and not graph.jobs_from(output):
                yield from ((root, doubt) for root in self._roots)
        for pipeline in self._pipelines:
            if job.name.startswith(f"{pipeline.name}."):
                places = (*map(Node.of, job.outputs), *self._roots)
                yield from ((place, _gap(pipeline)) for place in places)

    def _sourceless(self, job: Job, output: DatasetName) -> list[Node]:
        traced = {edge.target.field for edge in job.column_edges(output)}
        columns = (Node.of(output, name) for name in self._graph.info(output).types)
        return [c for c in columns if c.field not in traced and not self._graph.is_left_behind(c)]

    @cached_property
    def _roots(self) -> list[Node]:
        """The tables that are read, of which it is not known what fills them."""
        graph = self._graph
        return [
            Node.of(dataset)
            for dataset in graph.datasets
            if not (graph.is_written(dataset) or graph.is_extracted(dataset))
            and not (dataset.namespace == namespaces.FILE or graph.is_left_behind(Node.of(dataset)))
        ]

    @cached_property
    def _twins(self) -> dict[str, list[tuple[DatasetName, Stop]]]:
        """By name, the roots whose reader has a gap: it may spell the namespace in its own way."""
        twins: dict[str, list[tuple[DatasetName, Stop]]] = {}
        for root in self._roots:
            readers = self._graph.jobs_from(root.dataset)
            if job := next((job for job in readers if job.provenance.gaps), None):
                doubt = _gap(job, job.provenance.gaps[-1])
                twins.setdefault(root.name.casefold(), []).append((root.dataset, doubt))
        return twins

    @cached_property
    def _pipelines(self) -> list[Job]:
        """Those with a gap of the run as a whole."""
        return [job for job in self._graph.unplaced_jobs() if "meltano_pipeline" in job.facets]

    @cached_property
    def _unplaced(self) -> list[tuple[Node, Stop]]:
        """A job whose inputs are not known may read any table."""
        jobs = [job for job in self._graph.unplaced_jobs() if job not in self._pipelines]
        jobs += filter(open_table_names, self._graph.jobs)
        places = {
            place: _gap(job) for job in jobs for place in [*map(Node.of, job.outputs)] or [ANYWHERE]
        }
        for gap in self._unseen_jobs:
            places.setdefault(ANYWHERE, Stop("not planned", "not traced", gap))
        return list(places.items())


def _is_location(namespace: str) -> bool:
    return "://" in namespace or namespace in (namespaces.FILE, namespaces.BIGQUERY)


def _may_overlap(one: DatasetName, other: DatasetName) -> bool:
    if one.namespace != other.namespace:
        return is_stage(one) or is_stage(other)
    first, second = sorted((one.name.strip("/"), other.name.strip("/")), key=len)
    return second.startswith(first)


def _other_name(writers: Iterable[Job], file: DatasetName) -> Stop:
    reason = f"The files of {file.name} may be read under another name."
    gap = Gap(reason, "Keep the column out of them, or mask it before.")
    return Stop(next((job.name for job in writers), file.name), "not traced", gap)


def _gap(job: Job, gap: Gap | None = None) -> Stop:
    return Stop(job.name, "not traced", gap or job.provenance.gaps[0])


def _no_lineage(job: Job, output: DatasetName) -> Stop:
    reason = f"{job.name} does not say from which columns it fills {output.name}."
    return _gap(job, Gap(reason, "Keep the column out of what it reads, or mask it before."))


def _inside(job: str, column: Node) -> Stop:
    gap = Gap(
        f"The value is one field inside {column}, and it is not known which fields are taken out.",
        "Deselect or mask it before it is loaded, or have the loader flatten the column.",
    )
    return Stop(job, "not traced", gap)
