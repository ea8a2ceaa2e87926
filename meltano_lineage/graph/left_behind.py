"""What jobs have left behind, as jobs of its own beside those that still run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.events.facets import LEFT_BEHIND
from meltano_lineage.graph import decoding
from meltano_lineage.graph.decoding import LeftTable
from meltano_lineage.graph.jobs import Collector, Job
from meltano_lineage.graph.model import Edge, JobKey, RunSummary


@dataclass(eq=False)
class FormerJob(Job):
    """The part of a job that once filled a table, or some of its columns."""

    is_left_behind = True
    namespace: str = ""
    is_whole: bool = False
    is_replaced: bool = False
    successors: list[Job] = field(default_factory=list)
    """The jobs that write the table now. An edge that one of them has is not left behind."""

    def dataset_edges(self, output: DatasetName) -> list[Edge]:
        current = {edge.source for job in self.successors for edge in job.dataset_edges(output)}
        return [edge for edge in super().dataset_edges(output) if edge.source not in current]

    def _read_column_edges(self, output: DatasetName) -> Iterator[Edge]:
        current = {
            (e.source, e.target) for job in self.successors for e in job.column_edges(output)
        }
        edges = super()._read_column_edges(output)
        return (edge for edge in edges if (edge.source, edge.target) not in current)


def take_left_behind(collected: Collector) -> tuple[list[FormerJob], list[Job]]:
    """The former jobs and the earlier loads.

    Also takes out of `collected` the jobs that have left their project.
    """
    former: list[FormerJob] = []
    earlier: list[Job] = []
    ended: dict[JobKey, datetime] = {}
    for (namespace, _), (owner, raw) in collected.left_behind.items():
        left = decoding.facet(
            {LEFT_BEHIND: raw} if raw else None, LEFT_BEHIND, decoding.LeftBehindFacet
        )
        former += (_former_job(table, owner) for table in left.tables)
        earlier += (_former_job(table, owner) for table in left.earlier_rows)
        for name, since in left.ended_jobs.items():
            ended[namespace, name] = since
            for jobs in (collected.jobs, collected.failed):
                if (job := jobs.get((namespace, name))) and job.time <= since:
                    del jobs[namespace, name]
    for run in collected.runs.values() if ended else ():
        run.is_job_gone = run.job_key in ended and run.started < ended[run.job_key]
    return former, earlier


def _former_job(table: LeftTable, owner: RunSummary) -> FormerJob:
    """`owner` is the latest run of its pipeline or dbt plugin."""
    job = FormerJob(table.job, owner.id, owner.started, True, namespace=owner.namespace)
    job.is_whole, job.is_replaced = table.whole, table.replaced
    for known, datasets in ((job.inputs, table.inputs), (job.outputs, [table.output])):
        known |= {DatasetName(each.namespace, each.name): each.facets or {} for each in datasets}
    return job
