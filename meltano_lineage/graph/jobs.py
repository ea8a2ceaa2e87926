"""From a stream of events to each job's latest successful run, and a summary of every run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph import wire
from meltano_lineage.graph.model import Edge, EdgeKind, Node, RunSummary
from meltano_lineage.graph.wire import RawFacets, WireDataset, WireEvent, facet

_RESULTS = {"COMPLETE", "FAIL", "ABORT"}
_DIRECT: dict[str | None, EdgeKind] = {"IDENTITY": "copied", "AGGREGATION": "aggregated"}
_INDIRECT: dict[str | None, EdgeKind] = {
    "JOIN": "join",
    "GROUP_BY": "group",
    "SORT": "sort",
    "WINDOW": "window",
    "CONDITIONAL": "condition",
}


@dataclass(eq=False)
class Job:
    """A job as one run of it, or one job event, shows it. A run's events add up."""

    name: str
    time: datetime
    is_ours: bool = False
    facets: RawFacets = field(default_factory=dict)
    inputs: dict[DatasetName, RawFacets] = field(default_factory=dict)
    outputs: dict[DatasetName, RawFacets] = field(default_factory=dict)
    _edges: dict[DatasetName, list[Edge]] = field(default_factory=dict)

    def add(self, event: WireEvent, time: datetime) -> None:
        is_latest = time >= self.time
        self.time = max(self.time, time)

        def merged(known: RawFacets, new: RawFacets | None) -> RawFacets:
            return known | (new or {}) if is_latest else (new or {}) | known

        self.facets = merged(self.facets, event.job.facets if event.job else None)
        self.facets = merged(self.facets, event.run.facets if event.run else None)
        for known, datasets in ((self.inputs, event.inputs), (self.outputs, event.outputs)):
            for dataset in datasets or ():
                name = DatasetName(dataset.namespace, dataset.name)
                known[name] = merged(known.get(name, {}), dataset.facets)

    @cached_property
    def provenance(self) -> wire.Provenance:
        return wire.provenance(self.facets)

    def reads(self) -> Iterable[DatasetName]:
        """Other producers' column lineage may name datasets that their inputs do not."""
        if self.is_ours:
            return self.inputs
        named = (
            edge.source.dataset for output in self.outputs for edge in self.column_edges(output)
        )
        return dict.fromkeys([*self.inputs, *named])

    def dataset_edges(self, output: DatasetName) -> list[Edge]:
        """With several outputs, column lineage tells which inputs each one has."""
        sources: Iterable[DatasetName] = self.reads()
        if len(self.outputs) > 1 and len(self.inputs) > 1 and (edges := self.column_edges(output)):
            sources = dict.fromkeys(edge.source.dataset for edge in edges)
        return [self._edge(Node.of(source), Node.of(output), "feeds", None) for source in sources]

    def column_edges(self, output: DatasetName) -> list[Edge]:
        if output not in self._edges:
            self._edges[output] = list(dict.fromkeys(self._read_column_edges(output)))
        return self._edges[output]

    def _read_column_edges(self, output: DatasetName) -> Iterator[Edge]:
        lineage = facet(self.outputs[output], "columnLineage", wire.ColumnLineage)
        for column, origins in (lineage.fields or {}).items():
            target = Node(output.namespace, output.name, column)
            for source, steps in _sources(origins.input_fields):
                for step in steps or [_from_older_fields(origins)]:
                    yield self._edge(source, target, _kind(step), step.description)
        for source, steps in _sources(lineage.dataset):
            for step in steps or [wire.Transformation("INDIRECT")]:
                kind = _INDIRECT.get(step.subtype, "filter")
                yield self._edge(source, Node.of(output), kind, step.description)

    @cached_property
    def _learned_from(self) -> tuple[str, ...]:
        return tuple(self.provenance.learned_from)

    def _edge(self, source: Node, target: Node, kind: EdgeKind, expression: str | None) -> Edge:
        location = self.provenance.location
        return Edge(
            source, target, self.name, kind, expression or None, location, self._learned_from
        )


def _sources(
    fields: list[wire.InputField] | None,
) -> Iterator[tuple[Node, list[wire.Transformation] | None]]:
    for each in fields or ():
        if each.namespace and each.name and each.field:
            yield Node(each.namespace, each.name, each.field), each.transformations


def _kind(step: wire.Transformation) -> EdgeKind:
    if step.type == "INDIRECT":
        return _INDIRECT.get(step.subtype, "filter")
    return "masked" if step.masking else _DIRECT.get(step.subtype, "transformed")


def _from_older_fields(origins: wire.FieldLineage) -> wire.Transformation:
    kind = origins.transformation_type
    return wire.Transformation("DIRECT", kind, origins.transformation_description, kind == "MASKED")


class Collector:
    """Takes events in any order. Of a run that a later success has replaced, a summary is left."""

    def __init__(self) -> None:
        self.jobs: dict[tuple[str, str], Job] = {}
        self.runs: dict[str, RunSummary] = {}
        self.datasets: dict[DatasetName, RawFacets] = {}
        self._open: dict[str, Job] = {}
        self._current_runs: dict[tuple[str, str], str] = {}

    def add(self, event: WireEvent) -> None:
        time = event.event_time
        time = time if time.tzinfo else time.replace(tzinfo=timezone.utc)
        if event.job is None:
            if dataset := event.dataset:
                self.datasets[DatasetName(dataset.namespace, dataset.name)] = dataset.facets or {}
            return
        told = wire.provenance(
            (event.job.facets or {}) | (event.run.facets or {} if event.run else {})
        )
        key = (event.job.namespace, told.job or event.job.name)
        run_id = event.run.run_id if event.run else f"{key} at {time}"
        is_ours = (event.producer or "").startswith("urn:meltano-lineage")
        job = self._open.get(run_id) or Job(key[1], time, is_ours)
        self._open[run_id] = job
        job.add(event, time)
        summary = self.runs.setdefault(run_id, RunSummary(run_id, key[1], time))
        _summarise(summary, event, time, told)
        streams = (
            not is_ours
            and facet(job.facets, "jobType", wire.JobType).processing_type == "STREAMING"
        )
        if (summary.result == "COMPLETE" or streams) and (
            job.inputs or job.outputs or not event.run
        ):
            self._succeed(key, run_id, job)
        elif summary.result in ("FAIL", "ABORT"):
            del self._open[run_id]

    def _succeed(self, key: tuple[str, str], run_id: str, job: Job) -> None:
        current = self.jobs.get(key)
        if current is job:
            return
        if current and current.time > job.time:
            del self._open[run_id]
            return
        self._open.pop(self._current_runs.get(key, ""), None)
        self.jobs[key], self._current_runs[key] = job, run_id


def _summarise(
    summary: RunSummary, event: WireEvent, time: datetime, told: wire.Provenance
) -> None:
    summary.started = min(summary.started, time)
    summary.gaps = told.gaps or summary.gaps
    summary.outputs = [
        DatasetName(d.namespace, d.name) for d in event.outputs or ()
    ] or summary.outputs
    if event.run is None:
        summary.result = "COMPLETE"
        return
    if summary.parent is None and (parent := facet(event.run.facets, "parent", wire.Parent).run):
        summary.parent = parent.run_id
    if (result := (event.event_type or "").upper()) in _RESULTS:
        summary.result, summary.ended = result, time
        summary.error = facet(event.run.facets, "errorMessage", wire.ErrorMessage).message
        summary.rows_read = _rows(event.inputs, "inputStatistics")
        summary.rows_written = _rows(event.outputs, "outputStatistics")


def _rows(datasets: list[WireDataset] | None, key: str) -> int | None:
    counts = [
        facet(d.input_facets or d.output_facets, key, wire.Statistics).row_count
        for d in datasets or ()
    ]
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
