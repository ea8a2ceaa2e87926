"""The pipelines that a project's jobs and schedules run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from meltano_lineage.project import Project, Schedule

Ends = tuple[str, str]
"""An extractor and a loader."""


class Configured(NamedTuple):
    extractor: str
    loader: str
    mappings: list[str]
    schedule: Schedule | None = None

    @property
    def ends(self) -> Ends:
        return self.extractor, self.loader


def configured_pipelines(project: Project) -> Iterator[Configured]:
    """A job that has schedules runs with the `env` of each."""
    for job, tasks in project.jobs.items():
        schedules = [each if each.env else None for each in project.schedules if each.job == job]
        for pipeline in _pipelines([block for task in tasks for block in task], project):
            yield from (pipeline._replace(schedule=each) for each in schedules or [None])
    for each in project.schedules:
        if each.extractor and each.loader and not each.job:
            yield Configured(each.extractor, each.loader, [], each if each.env else None)


def _pipelines(blocks: list[str], project: Project) -> Iterator[Configured]:
    start = None
    for index, block in enumerate(blocks):
        if project.plugin_types.get(block) == "extractors":
            start = index
        elif project.plugin_types.get(block) == "loaders" and start is not None:
            yield Configured(blocks[start], block, blocks[start + 1 : index])
            start = None


def unknown_blocks(project: Project) -> Iterator[tuple[str, str]]:
    """Each job with a block that is no plugin, mapping or job. Meltano refuses all of that job."""
    mappings = (name for m in project.names("mappers") for name in project.mapping_names(m))
    known = {*project.plugin_types, *project.jobs, *mappings}
    for job, tasks in project.jobs.items():
        blocks = dict.fromkeys(block for task in tasks for block in task)
        yield from ((job, b) for b in blocks if known.isdisjoint((b, b.partition(":")[0])))
