"""What dbt has built, and which of its nodes have left the project."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from meltano_lineage.core.datasets import Column, Dataset
from meltano_lineage.sources.dbt.events import format_1_tests_job
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.evidence.tables import FilledTable, FilledTables


def note_built(commands: Iterable[DbtEvidence], filled: FilledTables) -> Iterator[DbtEvidence]:
    """Bring `filled` up to date, and yield each command that may have changed it."""
    for evidence in commands:
        filled.plugin, filled.latest = evidence.run.plugin, evidence.run.started
        _note_nodes(evidence, filled)
        _note_removed(evidence, filled)
        yield evidence


def _note_nodes(evidence: DbtEvidence, filled: FilledTables) -> None:
    built, tables = set(evidence.parts), {each.table.name: each for each in filled.tables}
    by_job = {each.job: each for each in filled.tables if not each.is_left}
    for node, transform in evidence.setup.nodes.items():
        jobs = [transform.name]
        if evidence.setup.manifest_nodes is None:  # As in store format 1.
            jobs += (format_1_tests_job(output.name) for output in transform.outputs)
        _note_jobs(filled, node, jobs)
        for output in transform.outputs if node in built else ():
            if before := by_job.get(transform.name):
                before.is_left = True  # It stays only if the node now has another alias.
            known = None if node in evidence.setup.partial else output.columns
            table = Dataset(output.name, known and [Column(c.name, c.type) for c in known])
            tables[output.name] = FilledTable(transform.name, table, is_replaced=True)
            filled.note_filled(transform.name, output.name)
    filled.tables = list(tables.values())
    for test in evidence.run.assertions:
        if test.job and test.node and not test.node.startswith("source."):
            _note_jobs(filled, test.node, [test.job])


def _note_jobs(filled: FilledTables, node: str, jobs: list[str]) -> None:
    filled.nodes[node] = list(dict.fromkeys([*filled.nodes.get(node, ()), *jobs]))
    for job in jobs:
        filled.note_filled(job)


def _note_removed(evidence: DbtEvidence, filled: FilledTables) -> None:
    if (present := evidence.setup.manifest_nodes) is None:
        return
    removed = sorted(filled.nodes.keys() - {*present, *evidence.setup.nodes})
    jobs = {job for node in removed for job in filled.nodes.pop(node)}
    jobs -= {job for each in filled.nodes.values() for job in each}  # A renamed node's tests.
    filled.ended |= dict.fromkeys(sorted(jobs), evidence.run.started)
    for each in filled.tables:
        each.is_left |= each.job in jobs
