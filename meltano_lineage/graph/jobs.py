"""From a stream of events to each job's latest successful run, and a summary of every run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from typing import ClassVar

from msgspec import Raw
from msgspec.structs import replace

from meltano_lineage.core.counts import is_count
from meltano_lineage.core.datasets import EXPOSURE, DatasetName
from meltano_lineage.core.kinds import EdgeKind, edge_kind
from meltano_lineage.events.facets import LEFT_BEHIND
from meltano_lineage.graph import decoding
from meltano_lineage.graph.decoding import InputField, RawEvent, RawFacets, Transformation
from meltano_lineage.graph.model import BlockFacet, DataTest, Edge, Node, RunSummary

_RESULTS = {"COMPLETE", "FAIL", "ABORT"}
_BLOCK_FACETS = {"meltano_pipeline", "meltano_command"}


@dataclass(eq=False)
class Job:
    """A job as one run of it, or one job event, shows it. A run's events add up."""

    name: str
    run_id: str
    time: datetime
    is_ours: bool = False
    facets: RawFacets = field(default_factory=dict)
    inputs: dict[DatasetName, RawFacets] = field(default_factory=dict)
    outputs: dict[DatasetName, RawFacets] = field(default_factory=dict)
    _edges: dict[DatasetName, list[Edge]] = field(default_factory=dict)
    is_left_behind: ClassVar[bool] = False

    def add(self, event: RawEvent, time: datetime) -> None:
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
    def provenance(self) -> decoding.Provenance:
        return decoding.provenance(self.facets)

    @cached_property
    def kind(self) -> str | None:
        """Such as STREAM, MODEL or EXPOSURE."""
        return decoding.job_type(self.facets)

    def exposure_edges(self, column: Node) -> list[Edge]:
        """An exposure does not say which columns of its tables it uses."""
        outputs = self.outputs if self.kind == EXPOSURE else ()
        return [self._edge(column, Node.of(o), "depends", "on the whole table") for o in outputs]

    def reads(self) -> Iterable[DatasetName]:
        """Other producers' column lineage may name datasets that their inputs do not."""
        if self.is_ours:
            return self.inputs
        named = (
            edge.source.dataset for output in self.outputs for edge in self.column_edges(output)
        )
        return dict.fromkeys([*self.inputs, *named])

    def has_known_columns(self) -> bool:
        """Whether it is known what it writes, and with which columns."""
        return bool(self.outputs) and all("schema" in facets for facets in self.outputs.values())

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
        lineage = decoding.facet(self.outputs[output], "columnLineage", decoding.ColumnLineage)
        for column, origins in (lineage.fields or {}).items():
            target = Node(output.namespace, output.name, column)
            for source, steps in _sources(origins.input_fields):
                for step in steps or [_from_older_fields(origins)]:
                    kind = edge_kind(step.subtype, step.type != "INDIRECT", step.masking)
                    edge = self._edge(source, target, kind, step.description)
                    counts = kind == "masked" and _only_counts(step)
                    yield replace(edge, kind="aggregated", counts=True) if counts else edge
        for source, steps in _sources(lineage.dataset):
            for step in steps or [Transformation()]:
                kind = edge_kind(step.subtype, direct=False)
                yield self._edge(source, Node.of(output), kind, step.description)

    def _edge(self, source: Node, target: Node, kind: EdgeKind, expression: str | None) -> Edge:
        location, learned_from = self.provenance.location, self.provenance.learned_from
        return Edge(
            source,
            target,
            self.name,
            kind,
            expression or None,
            location,
            learned_from,
            self.is_left_behind,
        )


def _sources(fields: list[InputField] | None) -> Iterator[tuple[Node, list[Transformation] | None]]:
    for each in fields or ():
        if each.namespace and each.name and each.field:
            yield Node(each.namespace, each.name, each.field), each.transformations


def _only_counts(step: Transformation) -> bool:
    return step.subtype == "AGGREGATION" and is_count(step.description)


def _from_older_fields(origins: decoding.FieldLineage) -> Transformation:
    kind = origins.transformation_type
    return Transformation("DIRECT", kind, origins.transformation_description, kind == "MASKED")


class Collector:
    """Takes events in any order. Keeps each job's latest successful run, and all summaries."""

    def __init__(self) -> None:
        self.jobs: dict[tuple[str, str], Job] = {}
        self.failed: dict[tuple[str, str], Job] = {}
        """The latest run of each job that did not complete."""
        self.runs: dict[str, RunSummary] = {}
        self.datasets: dict[DatasetName, RawFacets] = {}
        self.left_behind: dict[tuple[str, str], tuple[RunSummary, Raw | None]] = {}
        """For each of our jobs without datasets: its latest run, and that run's facet."""
        self.commands: dict[tuple[str, str, str | None], Job] = {}
        """The latest complete run of each of dbt's commands, and of each pipeline."""
        self._open: dict[str, Job] = {}

    def add(self, event: RawEvent) -> None:
        time = event.event_time
        time = time if time.tzinfo else time.replace(tzinfo=timezone.utc)
        if event.job is None:
            if dataset := event.dataset:
                self.datasets[DatasetName(dataset.namespace, dataset.name)] = dataset.facets or {}
            return
        run_facets = event.run.facets if event.run else None
        provenance = decoding.provenance((event.job.facets or {}) | (run_facets or {}))
        if provenance.is_definition:
            event.run = None  # It counts as a job event does.
        key = (event.job.namespace, provenance.job or event.job.name)
        run_id = event.run.run_id if event.run else f"{key} at {time}"
        is_ours = (event.producer or "").startswith("urn:meltano-lineage")
        job = self._open[run_id] = self._open.get(run_id) or Job(key[1], run_id, time, is_ours)
        job.add(event, time)
        summary = self.runs.setdefault(run_id, RunSummary(run_id, key[1], time, namespace=key[0]))
        summary.kind = summary.kind or decoding.job_type(event.job.facets)
        summary.gaps = provenance.gaps or summary.gaps
        _summarise(summary, event, time)
        if not event.run and job.kind == EXPOSURE:  # Each dbt command states it again.
            del self.runs[run_id]
        if is_ours and event.run and summary.ended == time and not (job.inputs or job.outputs):
            self._keep_parent(key, job, summary)
        is_streaming = not is_ours and decoding.processing_type(job.facets) == "STREAMING"
        describes_job = job.inputs or job.outputs or not event.run
        if (summary.result == "COMPLETE" or is_streaming) and describes_job:
            self._keep_latest(key, job)
        elif summary.result in ("FAIL", "ABORT"):
            del self._open[run_id]
            if job.time >= self.failed.get(key, job).time:
                self.failed[key] = job

    def _keep_parent(self, key: tuple[str, str], job: Job, summary: RunSummary) -> None:
        if key not in self.left_behind or summary.started >= self.left_behind[key][0].started:
            self.left_behind[key] = (summary, job.facets.get(LEFT_BEHIND))
        command = (*key, job.provenance.command)
        if summary.result == "COMPLETE" and job.time >= self.commands.get(command, job).time:
            self.commands[command] = job

    def _keep_latest(self, key: tuple[str, str], job: Job) -> None:
        current = self.jobs.setdefault(key, job)
        if current is not job:
            older, self.jobs[key] = (job, current) if current.time > job.time else (current, job)
            self._open.pop(older.run_id, None)


def _summarise(summary: RunSummary, event: RawEvent, time: datetime) -> None:
    summary.started = min(summary.started, time)
    if event.outputs:
        summary.outputs = [DatasetName(d.namespace, d.name) for d in event.outputs]
    if event.inputs:
        summary.inputs = [DatasetName(d.namespace, d.name) for d in event.inputs]
    if event.run is None:
        summary.result = "COMPLETE"
        return
    result = (event.event_type or "").upper()
    if result in _RESULTS or not summary.ended:
        for key in _BLOCK_FACETS.intersection(event.run.facets or ()):
            summary.block = decoding.facet(event.run.facets, key, BlockFacet)
    if summary.parent is None and (parent := decoding.parent_run(event.run.facets)):
        summary.parent = parent.run_id
    if result in _RESULTS:
        summary.result, summary.ended = result, time
        summary.error = decoding.error_message(event.run.facets)
        read = _counts(decoding.rows_read, event.inputs)
        summary.rows = _counts(decoding.rows_written, event.outputs)
        summary.rows_read = sum(read.values()) if read else None
        summary.rows_written = sum(summary.rows.values()) if summary.rows else None
        summary.tests = list(_tests([*(event.inputs or ()), *(event.outputs or ())]))


def _counts(
    rows: Callable[[RawFacets | None], int | None], datasets: list[decoding.RawEntity] | None
) -> dict[DatasetName, int]:
    counts: dict[DatasetName, int] = {}
    for dataset in datasets or ():
        if (count := rows(dataset.input_facets or dataset.output_facets)) is not None:
            name = DatasetName(dataset.namespace, dataset.name)
            counts[name] = counts.get(name, 0) + count
    return counts


def _tests(datasets: list[decoding.RawEntity]) -> Iterator[DataTest]:
    for dataset in datasets:
        for test in (
            decoding.assertions(dataset.input_facets) or decoding.assertions(dataset.facets) or ()
        ):
            name = test.name or " of ".join(filter(None, (test.assertion, test.column)))
            has_failed = test.success is False and (test.severity or "").lower() != "warn"
            yield DataTest(DatasetName(dataset.namespace, dataset.name), name, has_failed)
