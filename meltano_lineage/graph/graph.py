"""Datasets and the jobs between them. Columns are decoded only where a question leads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache

from meltano_lineage.core.datasets import EXPOSURE, Column, DatasetName, Gap, Tag
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.events import Event, encode
from meltano_lineage.events.files import read_event_texts
from meltano_lineage.graph import decoding
from meltano_lineage.graph.decoding import RawFacets, schema_fields
from meltano_lineage.graph.jobs import Collector, Job
from meltano_lineage.graph.left_behind import FormerJob, take_left_behind
from meltano_lineage.graph.model import DatasetInfo, Edge, Node, Stop

_EdgesByColumn = dict[str | None, list[Edge]]


class Graph:
    """A job's edges are those of its latest successful run, and those to what it left behind."""

    def __init__(self, events: Iterable[tuple[str, bytes]]) -> None:
        """Takes the place of each event, for error messages, and its JSON."""
        collected = Collector()
        for place, text in events:
            collected.add(decoding.decode_event(place, text))
        self._former, self.earlier_loads = take_left_behind(collected)
        """What jobs once loaded into columns that they now mask, or fill from other sources."""
        self.runs = sorted(collected.runs.values(), key=lambda run: run.started)
        """Every run, oldest first. A job event counts as one, unless it is an exposure's."""
        self.is_planned = any(run.block and run.block.is_planned for run in self.runs)
        """It has the events of a plan, which have not run."""
        self._described = collected.datasets
        self._unplaced = [
            job
            for job in (*collected.commands.values(), *collected.jobs.values())
            if not job.inputs and job.provenance.gaps
        ]
        self.jobs = list(collected.jobs.values())
        self.failed_jobs = [
            job
            for key, job in collected.failed.items()
            if job.time >= collected.jobs.get(key, job).time
        ]
        """The runs that failed since their job last completed, if it ever has."""
        self._more_tags: dict[DatasetName, list[Tag]] = {}
        self._index(self.jobs)

    def _index(self, jobs: list[Job]) -> None:
        self._writers: dict[DatasetName, list[Job]] = defaultdict(list)
        self._readers: dict[DatasetName, list[Job]] = defaultdict(list)
        self._exposures: dict[DatasetName, list[Job]] = defaultdict(list)
        for job in sorted(jobs, key=lambda job: job.time):
            for name in job.outputs:
                self._writers[name].append(job)
            for name in job.reads():
                self._readers[name].append(job)
                if job.kind == EXPOSURE:
                    self._exposures[name].append(job)
        self._former_writers: dict[DatasetName, list[FormerJob]] = defaultdict(list)
        self._former_readers: dict[DatasetName, list[FormerJob]] = defaultdict(list)
        for job in self._former:
            self._add_former(job)
        current = {*self._described, *self._writers, *self._readers}
        self.datasets = sorted(current.union(self._former_writers, self._former_readers))
        self.info = cache(self._info)
        self._left_columns = cache(self._find_left_columns)
        self._into = cache(self._index_into)
        self._out_of = cache(self._index_out_of)

    @classmethod
    def from_events(cls, events: Iterable[Event]) -> Graph:
        return cls((f"Event {n}", encode(event)) for n, event in enumerate(events, 1))

    @classmethod
    def load(cls, *sources: str) -> Graph:
        """Merge event files: paths, globs, `-` or fsspec URLs, gzipped or not."""
        return cls(text for source in sources for text in read_event_texts(str(source)))

    def with_jobs(self, jobs: list[Job]) -> Graph:
        """A graph that has the edges of these runs too."""
        wider = copy(self)
        wider._index([*self.jobs, *jobs])
        return wider

    def with_renamed(self, jobs: list[Job]) -> Graph:
        """A graph that has each of its jobs replaced, by one whose inputs may have other names."""
        other = copy(self)
        other.jobs, other._former = jobs, list(map(copy, self._former))
        other._more_tags = dict(self._more_tags)
        for job, now in zip(self.jobs, jobs, strict=True):
            for was, name in zip(job.inputs, now.inputs, strict=True):
                other._more_tags.setdefault(name, self._more_tags.get(was, []))
        other._index(jobs)
        return other

    def add_tags(self, dataset: DatasetName, tags: Iterable[Tag]) -> None:
        """Beside those that the events give. Call it before any question."""
        self._more_tags.setdefault(dataset, []).extend(tags)

    def is_written(self, dataset: DatasetName) -> bool:
        return dataset in self._writers

    def is_current(self, dataset: DatasetName) -> bool:
        """Whether the dataset is in the graph, and not only for what is left behind."""
        is_used = dataset in self._described or bool(self._jobs(dataset))
        return is_used and not self.is_left_behind(Node.of(dataset))

    def is_left_behind(self, node: Node) -> bool:
        """Whether a table or column still exists, though no job fills it any more."""
        former = self._former_writers.get(node.dataset, ())
        if not self.is_written(node.dataset) and any(job.is_whole for job in former):
            return True
        return bool(former) and node.field in self._left_columns(node.dataset)

    def can_forget(self, node: Node) -> bool:
        """Whether it is left behind, or is a column with rows from an earlier load."""
        loads = (job for job in self.earlier_loads if node.dataset in job.outputs)
        edges = (edge for job in loads for edge in job.column_edges(node.dataset))
        return self.is_left_behind(node) or any(edge.target == node for edge in edges)

    def columns_left_behind(self, dataset: DatasetName) -> set[str]:
        if dataset not in self._former_writers:
            return set()
        names = self.info(dataset).types
        return {name for name in names if self.is_left_behind(Node.of(dataset, name))}

    def job_names(self, dataset: DatasetName) -> list[str]:
        return [job.name for job in self._jobs(dataset)]

    def job_gaps(self) -> set[tuple[str, str]]:
        """The reason for each gap, after its job's name."""
        return {(job.name, g.reason) for job in self.jobs for g in job.provenance.gaps}

    def column_names(self, dataset: DatasetName) -> list[str]:
        """Every column that any event mentions, those that selection removed included."""
        names = [f.name for facets in self._facets(dataset) for f in schema_fields(facets) or ()]
        for job in self._readers.get(dataset, ()):
            names += job.provenance.unselected
        if not all(job.is_ours for job in self._jobs(dataset)):
            names += filter(None, [*self._into(dataset), *self._out_of(dataset)])
        return list(dict.fromkeys(names))

    def labels(self, dataset: DatasetName) -> dict[str | None, dict[str, str]]:
        """By column; None for the dataset's own."""
        labels: dict[str | None, dict[str, str]] = {}
        for tag in self.tags(dataset):
            labels.setdefault(tag.column, {})[tag.key] = tag.value
        return labels

    def tags(self, dataset: DatasetName) -> list[Tag]:
        """All that any job gives it, though two may give one key different values."""
        tags = (tag for facets in self._facets(dataset) for tag in decoding.tags(facets) or ())
        given = (Tag.of(tag.key, tag.value, tag.field) for tag in tags)
        return list(dict.fromkeys([*given, *self._more_tags.get(dataset, ())]))

    def type_of(self, dataset: DatasetName) -> str | None:
        return next(filter(None, map(decoding.dataset_type, self._facets(dataset))), None)

    def any_account(self, dataset: DatasetName) -> DatasetName | None:
        """For an API's stream: its name without the account."""
        return next(filter(None, map(decoding.any_account, self._facets(dataset))), None)

    def owners(self, dataset: DatasetName) -> list[str]:
        owners = next(filter(None, map(decoding.owners, self._facets(dataset))), ())
        return [owner.name for owner in owners]

    def declarations(self, dataset: DatasetName) -> object:
        """Equal in two graphs only where the dataset's columns and their sources are."""
        writers = [(job.is_ours, job.outputs[dataset]) for job in self._writers.get(dataset, ())]
        former = [job.is_whole for job in self._former_writers.get(dataset, ())]
        return writers, former, self._facets(dataset)

    def jobs_from(self, dataset: DatasetName) -> list[Job]:
        """Those that read it, or did and have left something behind."""
        return self._all_readers(dataset)

    def jobs_into(self, dataset: DatasetName) -> list[Job]:
        """Those that write it now."""
        return self._writers.get(dataset, [])

    def former_jobs_into(self, dataset: DatasetName) -> Sequence[FormerJob]:
        """Those that have left it, or some of its columns, behind."""
        return self._former_writers.get(dataset, ())

    def unplaced_jobs(self) -> list[Job]:
        """The jobs and commands of which a gap hides the inputs."""
        return self._unplaced

    def is_extracted(self, dataset: DatasetName) -> bool:
        return any("meltano_stream" in job.facets for job in self._readers.get(dataset, ()))

    def view_gap(self, dataset: DatasetName) -> Stop | None:
        """For an extracted view that no job defines."""
        if self.is_written(dataset) or not self.is_extracted(dataset):
            return None
        if "VIEW" not in map(decoding.dataset_type, self._read_facets(dataset)):
            return None
        gap = Gap(
            f"{dataset.name} is a view, so its origin is not known.",
            "Label its columns too, or put its definition in a folder of the `sql` setting.",
        )
        return Stop(self._readers[dataset][-1].name, "a view, whose origin is not known", gap)

    def edges_into(self, node: Node) -> Sequence[Edge]:
        if node.field is not None:
            return self._into(node.dataset).get(node.field, ())
        writers = self._all_writers(node.dataset)
        return [edge for job in writers for edge in job.dataset_edges(node.dataset)]

    def edges_out_of(self, node: Node) -> Sequence[Edge]:
        if node.field is not None:
            edges = self._out_of(node.dataset).get(node.field, ())
            if exposures := self._exposures.get(node.dataset):
                return [*edges, *(edge for job in exposures for edge in job.exposure_edges(node))]
            return edges
        return [
            edge
            for job in self._all_readers(node.dataset)
            for output in job.outputs
            for edge in job.dataset_edges(output)
            if edge.source == node
        ]

    def row_edges(self, dataset: DatasetName) -> Sequence[Edge]:
        """From the columns that decide which rows a dataset has."""
        return self._into(dataset).get(None, ())

    def column_edges(self, dataset: DatasetName) -> Iterator[Edge]:
        """Into a dataset's columns and rows."""
        for job in self._all_writers(dataset):
            yield from job.column_edges(dataset)

    def exposure_edges(self, dataset: DatasetName) -> Iterator[Edge]:
        """Into an exposure, from each known column of the tables that it depends on."""
        for job in self._writers.get(dataset, ()):
            for table in job.inputs if job.kind == EXPOSURE else ():
                for column in self.column_names(table):
                    yield from job.exposure_edges(Node.of(table, column))

    def stops(self, node: Node) -> list[Stop]:
        """At the jobs that read a node and are not known to pass it on."""
        stops, column = [], node.field or ""
        for job in self._readers.get(node.dataset, ()):
            known, reason = job.provenance, None
            if column in known.unselected:
                reason = "not selected"
            elif column in known.dropped:
                reason = f"dropped by {known.dropped[column]}"
            elif not known.gaps:
                continue
            edges = [edge for edge in self.edges_out_of(node) if edge.job == job.name]
            # Where a gap hides the loaded columns, this one may be left behind among them.
            if reason and (not known.gaps or job.has_known_columns()):
                if not any(edge.left_behind for edge in edges):
                    stops.append(Stop(job.name, reason))
            elif all(edge.left_behind for edge in edges):
                stops.append(_gap(job))
        return stops

    def gaps_above(self, node: Node) -> list[Stop]:
        """At the jobs that write a node, where a gap hides what they make it from."""
        if view := self.view_gap(node.dataset):
            return [view]
        return [
            _gap(job)
            for job in self._writers.get(node.dataset, ())
            if job.provenance.gaps and all(e.job != job.name for e in self.edges_into(node))
        ]

    def hidden_jobs(self, node: Node, direction: str) -> list[Stop]:
        """The gaps that hide which datasets a job has, where the node may be one of them."""
        if direction == "down":
            return [_gap(job) for job in self._unplaced if "meltano_pipeline" not in job.facets]
        if self.is_extracted(node.dataset) or self._all_writers(node.dataset):
            return []
        return [_gap(job) for job in self._unplaced if not job.outputs]

    def _add_former(self, job: FormerJob) -> None:
        [output] = job.outputs
        job.successors = self._writers.get(output, [])
        if not (job.is_replaced and job.successors):
            self._former_writers[output].append(job)
            for name in job.inputs:
                self._former_readers[name].append(job)

    def _find_left_columns(self, dataset: DatasetName) -> dict[str, Column]:
        left = _columns([job.outputs[dataset] for job in self._former_writers.get(dataset, ())])
        filled = {column.name for column in _columns(self._written_facets(dataset)) or ()}
        return {column.name: column for column in left or () if column.name not in filled}

    def _all_writers(self, dataset: DatasetName) -> list[Job]:
        return [*self._writers.get(dataset, ()), *self._former_writers.get(dataset, ())]

    def _all_readers(self, dataset: DatasetName) -> list[Job]:
        return [*self._readers.get(dataset, ()), *self._former_readers.get(dataset, ())]

    def _jobs(self, dataset: DatasetName) -> list[Job]:
        return [*self._writers.get(dataset, ()), *self._readers.get(dataset, ())]

    def _written_facets(self, dataset: DatasetName) -> list[RawFacets]:
        described = [self._described[dataset]] if dataset in self._described else []
        return described + [job.outputs[dataset] for job in self._writers.get(dataset, ())]

    def _read_facets(self, dataset: DatasetName) -> list[RawFacets]:
        return [job.inputs.get(dataset, {}) for job in self._readers.get(dataset, ())]

    def _facets(self, dataset: DatasetName) -> list[RawFacets]:
        former = [job.outputs[dataset] for job in self._former_writers.get(dataset, ())]
        former += [job.inputs[dataset] for job in self._former_readers.get(dataset, ())]
        return self._written_facets(dataset) + self._read_facets(dataset) + former

    def _info(self, dataset: DatasetName) -> DatasetInfo:
        columns = _columns(self._written_facets(dataset))
        if dataset in self._former_writers and (columns or not self.is_written(dataset)):
            columns = [*(columns or ()), *self._left_columns(dataset).values()] or None
        if columns is None:
            columns = _columns(self._read_facets(dataset))
        if not all(job.is_ours for job in self._writers.get(dataset, ())):
            # Other producers' schemas may list only the columns that somebody documented.
            declared = {column.name for column in columns or ()}
            if more := [name for name in self._into(dataset) if name and name not in declared]:
                columns = (columns or []) + [Column(name, UNTYPED) for name in more]
        facets = self._facets(dataset)
        description = next(filter(None, map(decoding.description, facets)), None)
        kind = self.type_of(dataset)
        owners = self.owners(dataset)
        return DatasetInfo(dataset, columns, self.labels(dataset), description, kind, owners)

    def _index_into(self, dataset: DatasetName) -> _EdgesByColumn:
        edges: _EdgesByColumn = {}
        for edge in self.column_edges(dataset):
            edges.setdefault(edge.target.field, []).append(edge)
        return edges

    def _index_out_of(self, dataset: DatasetName) -> _EdgesByColumn:
        edges: _EdgesByColumn = {}
        for job in self._all_readers(dataset):
            for output in job.outputs:
                for edge in job.column_edges(output):
                    source = edge.source
                    if source.name == dataset.name and source.namespace == dataset.namespace:
                        edges.setdefault(source.field, []).append(edge)
        return edges


def _gap(job: Job) -> Stop:
    return Stop(job.name, "not traced, for a gap that `check` explains", job.provenance.gaps[0])


def _columns(declarations: list[RawFacets]) -> list[Column] | None:
    schemas = [fields for fields in map(schema_fields, declarations) if fields is not None]
    columns: dict[str, Column] = {}
    for field in (field for fields in schemas for field in fields):
        column = Column(field.name, field.type or UNTYPED, field.description)
        if (known := columns.get(field.name)) and known.type != column.type:
            types = "|".join(sorted({*known.type.split("|"), *column.type.split("|")} - {UNTYPED}))
            column = Column(field.name, types, field.description or known.description)
        columns[field.name] = column
    return list(columns.values()) if schemas else None
