"""Loaded tables and columns that nothing reads, and the `select` lines that stop loading them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct, field

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.kinds import VALUE_KINDS
from meltano_lineage.core.selectable import Selectable
from meltano_lineage.graph import decoding
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.jobs import Job
from meltano_lineage.graph.model import Edge, Node
from meltano_lineage.graph.reads import Reads
from meltano_lineage.singer.schemas import is_metadata

UNSEEN_READERS = (
    "queries run by hand or by other programs",
    "BI tools that are neither a source nor a dbt exposure",
    "Superset's row-level security, annotation layers, alerts, and charts on no chosen dashboard",
    "dbt models and tests that have not run",
    "dbt's hooks, operations, metrics and freshness checks, and its tests' arguments",
)
_NO_KEYS = "its keys are not known; a run with the recorder and a catalog shows them"


class SelectLine(Struct, frozen=True, order=True):
    """An entry for an extractor's `select`."""

    extractor: str
    pattern: str


class UnusedNode(Struct):
    node: Node
    select: list[SelectLine] = field(default_factory=list)
    """Together they stop loading it, and nothing that is used."""
    reason: str | None = None
    """Why there is no such line."""


class Unused(Struct):
    nodes: list[UnusedNode]
    """Tables that nothing reads, and the unread columns of the others."""
    not_judged: dict[DatasetName, str]
    """Loaded tables that count as used for want of evidence, each with what is missing."""
    notes: list[str]


def unused(graph: Graph, unseen_jobs: Sequence[Gap] = ()) -> Unused:
    """What pipelines still load, and no job of the graph reads.

    `unseen_jobs` are the gaps for jobs that the graph lacks, which may read any table.
    """
    return _Search(graph).result(unseen_jobs)


class _Search:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._reads = graph, Reads(graph)
        self._loads: dict[DatasetName, list[Job]] = defaultdict(list)
        self._sharing: dict[object, list[Job]] = defaultdict(list)
        for job in graph.jobs:
            if job.provenance.stream is not None:
                for table in job.outputs:
                    self._loads[table].append(job)
                for key in _selected_by(job):
                    self._sharing[key].append(job)
        self._unused: dict[Node, None] = {}
        self._not_judged: dict[DatasetName, str] = {}
        self._fed = cache(self._find_fed)

    def result(self, unseen_jobs: Sequence[Gap]) -> Unused:
        hidden = (job for job in self._graph.unplaced_jobs() if _may_read_anything(job))
        notes = [f"{job.name} may read any table: {job.provenance.gaps[0]}" for job in hidden]
        if notes := notes + list(map(str, unseen_jobs)):
            return Unused([], dict.fromkeys(sorted(self._loads), "a gap hides its readers"), notes)
        for table in sorted(self._loads):
            self._judge(table)
        read = {table.namespace for table in self._loads if self._reads.has_reader(table)}
        unread = sorted({node.namespace for node in self._unused} - read)
        notes = [
            f"No reader of any table loaded into {namespace} is known." for namespace in unread
        ]
        return Unused(list(map(self._with_lines, self._unused)), self._not_judged, notes)

    def _judge(self, table: DatasetName) -> None:
        loads = self._loads[table]
        if reader := self._reads.untraced.get(table):
            self._not_judged[table] = f"{reader} may read any of it"
        elif not all(map(_is_traced, loads)):
            self._not_judged[table] = "its load has a gap, which `check` explains"
        elif view := self._read_view_of(table):
            self._not_judged[table] = f"it is read through {view.name}"
        elif not self._reads.has_reader(table):
            self._unused[Node.of(table)] = None
        elif any(job.provenance.selectable is None for job in loads):
            self._not_judged[table] = _NO_KEYS
        else:
            needed = {name for job in loads for name in _needed_columns(job, table)}
            fields = (f for job in loads for f in decoding.schema_fields(job.outputs[table]) or ())
            for name in (each.name for each in fields):
                if name not in needed and not self._reads.is_read(table, name):
                    self._unused[Node.of(table, name)] = None

    def _read_view_of(self, table: DatasetName) -> DatasetName | None:
        """A view that the table's loader makes over it, and that something reads."""
        for job in self._loads[table]:
            for name, facets in job.outputs.items():
                is_view = name != table and decoding.dataset_type(facets) == "VIEW"
                if is_view and (self._reads.has_reader(name) or name in self._reads.untraced):
                    return name
        return None

    def _with_lines(self, node: Node) -> UnusedNode:
        lines: set[SelectLine] = set()
        for job in self._loads[node.dataset]:
            found = self._lines(job, node)
            if isinstance(found, str):
                return UnusedNode(node, reason=found)
            lines.update(found)
        if not lines:
            return UnusedNode(node, reason="a plugin adds it")
        return UnusedNode(node, sorted(lines))

    def _lines(self, job: Job, node: Node) -> list[SelectLine] | str:
        """What stops one job from loading a node, or why nothing can."""
        extractor, sharing = _extractor(job), self._sharing_with(job)
        if job.provenance.selectable is None or extractor is None:
            return _NO_KEYS
        if job.provenance.selectable.has_catalog_file:
            return "deselect it in the extractor's `catalog` file"
        if not all(map(_is_traced, sharing)):
            return "a gap hides where else its stream goes"
        stream = _literal(job.provenance.stream or "").replace(".", "\\.")
        if node.field is None:
            if all(Node.of(table) in self._unused for each in sharing for table in each.outputs):
                return [SelectLine(extractor, f"!{stream}.*")]
            return "its stream also feeds a table that is used"
        if is_metadata(node.field.lower()):
            return []
        lines = []
        for column in self._fed(job)[1].get(node, ()):
            if reason := self._why_kept(sharing, column):
                return reason
            if not (pattern := _property_pattern(job, column)):
                return "no pattern matches its source alone"
            lines.append(SelectLine(extractor, f"!{stream}.{pattern}"))
        return lines

    def _why_kept(self, sharing: list[Job], column: str) -> str | None:
        for job in sharing:
            if (known := job.provenance.selectable) is None:
                return _NO_KEYS
            if column in known.mapped:
                return "a mapping makes it"
            if column in known.keys or column in known.replication_keys:
                return "its source is a key"
            if column in known.always_sent:
                return "the extractor always sends it"
            for target in self._fed(job)[0].get(column, ()):
                if target not in self._unused and Node.of(target.dataset) not in self._unused:
                    return "its source also feeds a column that is used"
        return None

    def _find_fed(self, job: Job) -> tuple[dict[str, list[Node]], dict[Node, list[str]]]:
        """What each source column feeds, and the reverse."""
        targets, sources = defaultdict(list), defaultdict(list)
        for edge in (edge for table in job.outputs for edge in job.column_edges(table)):
            targets[edge.source.field or ""].append(edge.target)
            sources[edge.target].append(edge.source.field or "")
        return targets, sources

    def _sharing_with(self, job: Job) -> list[Job]:
        return list(dict.fromkeys(each for key in _selected_by(job) for each in self._sharing[key]))


def _extractor(job: Job) -> str | None:
    return next(map(decoding.plugin, job.inputs.values()), None)


def _selected_by(job: Job) -> list[object]:
    """A `select` applies to every pipeline of its extractor, and of those that inherit from it."""
    return [(_extractor(job), job.provenance.stream), *job.inputs]


def _may_read_anything(job: Job) -> bool:
    return "meltano_pipeline" not in job.facets and not decoding.query(job.facets)


def _is_traced(job: Job) -> bool:
    """Beside `selectable`, a gap is only about the source's name."""
    return job.provenance.selectable is not None or not job.provenance.gaps


def _needed_columns(job: Job, table: DatasetName) -> Iterator[str]:
    """The loaded columns that are keys, or that the pipeline's maps and filters read."""
    known = job.provenance.selectable or Selectable()
    keys = {*known.keys, *known.replication_keys}
    names = set(map(_letters, [*keys, *known.mapped]))
    sources: dict[str | None, list[Edge]] = defaultdict(list)
    for edge in job.column_edges(table):
        sources[edge.target.field].append(edge)
    for column in decoding.schema_fields(job.outputs[table]) or ():
        values = {e.source.field for e in sources[column.name] if e.kind in VALUE_KINDS}
        if _letters(column.name) in names or (values and values <= keys):
            yield column.name


def _letters(name: str) -> str:
    """What stays of a name when a loader changes its case and separators."""
    return re.sub(r"[\W_]", "", name).casefold() or name


def _literal(name: str) -> str:
    """Meltano expands variables in a pattern, and then matches it as a glob."""
    return re.sub(r"[*?[$\\]", r"[\g<0>]", name)


def _property_pattern(job: Job, column: str) -> str | None:
    """A dot always leads into a nested property, so only `?` can stand for one."""
    names = (job.provenance.selectable or Selectable()).properties
    pattern = _literal(name := names.get(column, column)).replace(".", "?")
    if "." in name:
        fields = (f for facets in job.inputs.values() for f in decoding.schema_fields(facets) or ())
        if sum(fnmatchcase(names.get(f.name, f.name), pattern) for f in fields) > 1:
            return None
    return pattern
