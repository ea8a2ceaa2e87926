"""Which tables and columns are read. Where that is in doubt, they are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import filter as matching

from meltano_lineage.core.datasets import EXPOSURE, DatasetName
from meltano_lineage.graph import decoding
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.jobs import Job
from meltano_lineage.sql.model import IGNORED, has_ignored

_NAME = r"""(?:[\w$]+|"[^"]+"|`[^`]+`)"""
_MENTION = re.compile(rf"(\bas\s+)?({_NAME}(?:\.{_NAME})*)(\s*\()?")
_TABLE = re.compile(rf"(?:\bfrom|\bjoin)\s+(?:{_NAME}\.)*({_NAME})(?=(?:\s+(?:as\s+)?({_NAME}))?)")
_FROM_CLAUSE = re.compile(r"\bfrom\b(?:(?!\b(?:select|where|by|having|limit)\b).)*", re.DOTALL)
_LISTED_TABLE = re.compile(rf"(?:\bfrom\b|\bjoin\b|,)\s*(?:{_NAME}\.)*({_NAME})")
_STAR = rf"(?:{_NAME}\.)?\*"
_SET_OPERATION = r"\b(?:union|intersect|minus|except(?!\s*\(\s*(?!select\b)\w))\b"
_WHOLE_ROWS = re.compile(
    rf"""
    \bselect\s+distinct\s+(?!on\b)(?:(?:(?!\bfrom\b).)*?,\s*)?{_STAR}
    | {_SET_OPERATION}(?:\s+(?:all|distinct))?[\s(]*select\s+{_STAR}
    | \bselect\s+{_STAR}\s+from\b(?:(?!\bselect\b).)*?{_SET_OPERATION}
    """,
    re.VERBOSE | re.DOTALL,
)
"""A `*` whose every column is compared, or lined up with another query's, even if none is kept."""


def open_table_names(job: Job) -> list[str]:
    """Globs for the tables of a job's SQL whose own names depend on a parameter."""
    if not (job.provenance.gaps and has_ignored(sql := decoding.query(job.facets) or "")):
        return []
    clauses = _FROM_CLAUSE.findall(sql.casefold())
    names = (_parts(name)[-1] for clause in clauses for name in _LISTED_TABLE.findall(clause))
    return [name.replace(IGNORED, "*") for name in names if has_ignored(name)]


class Reads:
    def __init__(self, graph: Graph) -> None:
        self.untraced: dict[DatasetName, str] = {}
        """The tables that a job may read any column of, each with such a job."""
        self._columns: dict[DatasetName, set[str]] = defaultdict(set)
        self._by_table_name: dict[str, list[DatasetName]] = defaultdict(list)
        self._graph = graph
        for dataset in graph.datasets:
            self._by_table_name[_table_name(dataset)].append(dataset)
        for job in graph.jobs:
            self._add(job, has_failed=False)
        for job in graph.failed_jobs:
            self._add(job, has_failed=True)

    def has_reader(self, table: DatasetName) -> bool:
        return table in self._columns or table in self.untraced

    def is_read(self, table: DatasetName, column: str) -> bool:
        return table in self.untraced or column.casefold() in self._columns.get(table, ())

    def _add(self, job: Job, *, has_failed: bool) -> None:
        if job.kind == "TEST":
            self._add_tests(job)
            return
        sql, known = (decoding.query(job.facets) or "").casefold(), job.provenance
        read: dict[DatasetName, set[str]] = {table: set() for table in job.reads()}
        for edge in (edge for output in job.outputs for edge in job.column_edges(output)):
            read.setdefault(edge.source.dataset, set()).add(edge.source.field or "")
        is_traced = not (has_failed or known.gaps) and (job.has_known_columns() or not job.is_ours)
        is_traced = is_traced and not _WHOLE_ROWS.search(sql)
        mentions = _Mentions(sql)
        for table, columns in read.items():
            if not is_traced or not (columns or job.is_ours):
                self.untraced.setdefault(table, job.name)
            if needed := known.selectable:
                columns.update(needed.keys, needed.replication_keys, needed.mapped)
            self._columns[table].update(map(str.casefold, columns), mentions.of(table))
        if (known.gaps and known.stream is None) or job.kind == EXPOSURE:
            self._add_namesakes(job, mentions)

    def _add_tests(self, job: Job) -> None:
        """A test of no column, or of an expression, may read any."""
        for table, facets in job.inputs.items():
            tested = {(each.column or "").casefold() for each in decoding.assertions(facets) or ()}
            self._columns[table] |= tested
            if not tested or tested - set(map(str.casefold, self._graph.column_names(table))):
                self.untraced.setdefault(table, job.name)

    def _add_namesakes(self, job: Job, mentions: _Mentions) -> None:
        """A gap may hide a table of the job's SQL, give it another namespace, or leave it open."""
        unwritten = (table for table in job.inputs if not self._graph.is_written(table))
        fitting = (n for glob in open_table_names(job) for n in matching(self._by_table_name, glob))
        for name in {*mentions.names, *map(_table_name, unwritten), *fitting}:
            for table in self._by_table_name.get(name, ()):
                self.untraced.setdefault(table, job.name)


class _Mentions:
    """SQL that names a column needs it, even where it gives no edge, as in a CTE's spare column."""

    def __init__(self, sql: str) -> None:
        self._qualifiers: dict[str, set[str]] = defaultdict(set)
        self._tables: dict[str, set[str]] = defaultdict(set)
        self.names: set[str] = set()
        for is_alias, path, is_call in _MENTION.findall(sql):
            parts = [part for name in re.findall(_NAME, path) for part in _parts(name)]
            self.names.update(parts)
            if not (is_alias or is_call):
                for qualifier, name in zip(["", *parts], parts, strict=False):
                    self._qualifiers[name].add(qualifier)
        defined = set(re.findall(r"\b(\w+)\W? as (?:\w+ ){0,2}\(", " ".join(sql.split())))
        for table, alias in _TABLE.findall(sql):
            name = _parts(table)[-1]
            self._tables[_parts(alias)[-1]].add("" if name in defined else name)
            self._tables[name].add("" if name in defined else name)

    def of(self, table: DatasetName) -> Iterator[str]:
        """The names that may be its columns: all but those that another table qualifies."""
        ours = {"", _table_name(table)}
        for name, qualifiers in self._qualifiers.items():
            if any(not q or not ours.isdisjoint(self._tables.get(q, ours)) for q in qualifiers):
                yield name


def _parts(name: str) -> list[str]:
    """BigQuery quotes a dotted name as one."""
    return name.strip("`").split(".") if name.startswith("`") else [name.strip('"')]


def _table_name(dataset: DatasetName) -> str:
    return dataset.name.rpartition(".")[2].casefold()
