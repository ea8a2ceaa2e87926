"""An API's stream whose name changed only in how it tells accounts apart is the same dataset."""

from __future__ import annotations

from dataclasses import replace

import msgspec

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph import decoding
from meltano_lineage.graph.decoding import RawFacets
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.jobs import Job


def with_accounts_of(old: Graph, new: Graph) -> Graph:
    """The old graph, with such streams under the names that the new one has for them."""
    readers = [job for job in new.jobs if any(map(decoding.any_account, job.inputs.values()))]
    by_name = {job.name: job for job in readers}
    by_output = {output: job for job in readers for output in job.outputs}
    kept = {job.name for job in new.jobs}

    def successor(job: Job) -> Job | None:
        """A renamed plugin has other jobs, which fill the same tables."""
        if job.name in kept:
            return by_name.get(job.name)
        return next(filter(None, map(by_output.get, job.outputs)), None)

    jobs = [_renamed(job, now) if (now := successor(job)) else job for job in old.jobs]
    return (
        old if all(a is b for a, b in zip(jobs, old.jobs, strict=True)) else old.with_renamed(jobs)
    )


def _renamed(job: Job, successor: Job) -> Job:
    if len(job.inputs) != 1 or len(successor.inputs) != 1:
        return job
    [(was, before)], [(now, after)] = job.inputs.items(), successor.inputs.items()
    if was == now or not _is_same(was, before, after):
        return job
    outputs = {name: _read_from(facets, now) for name, facets in job.outputs.items()}
    return replace(job, inputs={now: before}, outputs=outputs, _edges={})


def _is_same(was: DatasetName, before: RawFacets, after: RawFacets) -> bool:
    """It had no account in its name, or it had the plugin's and no setting says otherwise."""
    general = decoding.any_account(after)
    if decoding.any_account(before) is None:
        return was == general
    is_alike = decoding.plugin_settings(before) == decoding.plugin_settings(after)
    return is_alike and decoding.any_account(before) == general


def _read_from(output: RawFacets, source: DatasetName) -> RawFacets:
    lineage = decoding.facet(output, "columnLineage", decoding.ColumnLineage)
    columns = (column.input_fields for column in (lineage.fields or {}).values())
    for origin in (origin for each in (*columns, lineage.dataset) for origin in each or ()):
        origin.namespace, origin.name = source.namespace, source.name
    return output | {"columnLineage": msgspec.Raw(msgspec.json.encode(lineage))}
