"""How many rows a flow moved in one run."""

from __future__ import annotations

from dataclasses import replace

from meltano_lineage.sources.pipelines.flows.model import Flow, Output
from meltano_lineage.store.evidence.runs import PipelineRun, StreamActivity


def record_count(activity: StreamActivity | None) -> int | None:
    count = activity.metrics.get("record_count") if activity else None
    return None if count is None else int(count)


def rows_read(run: PipelineRun, flow: Flow) -> int | None:
    if flow.received_as and (rows := run.hops[0].read.get(flow.received_as)) is not None:
        return rows
    return record_count(run.extracted.get(flow.logged_as))


def took_rows(run: PipelineRun, output: Output) -> bool:
    """Whether the loader logged a load, a count or a batch, as even a failed run may.

    The SDK's loaders time each batch as they write it, and log their counts only much later.
    """
    activity = run.loaded.get(output.counted_as or "")
    return output.load is not None or bool(activity and any(activity.metrics.values()))


def rows_loaded(run: PipelineRun, flow: Flow, output: Output) -> int | None:
    if output.load is not None and (rows := run.loads[output.load].rows) is not None:
        return rows
    if run.result != "COMPLETE":
        return None  # a loader counts rows as they arrive, before it has written them
    if output.counted_as and (rows := record_count(run.loaded.get(output.counted_as))) is not None:
        return rows
    if isinstance(output.counted_by, tuple):
        hop, stream, name = output.counted_by
        return run.hops[hop].written.get(stream, {}).get(name)
    return rows_read(run, flow) if output.counted_by else None


def uncounted(flow: Flow) -> Flow:
    """The flow without the places of its run's counts, so that it can describe another run."""
    outputs = [replace(each, counted_as=None, load=None, counted_by=None) for each in flow.outputs]
    return replace(flow, received_as=None, outputs=outputs)
