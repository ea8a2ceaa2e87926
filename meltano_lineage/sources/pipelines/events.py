"""A pipeline run and its stream runs as events.

Marquez joins every input of a job to every output, so the pipeline's job has no datasets and each
stream has a job of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from meltano_lineage.events import facets
from meltano_lineage.events.envelope import (
    Event,
    Facet,
    Facets,
    child_run_id,
    facet,
    run_event,
    timestamp,
)
from meltano_lineage.events.hierarchy import RunHierarchy
from meltano_lineage.sources.pipelines.flows.model import Flow, Routes
from meltano_lineage.sources.pipelines.flows.rows import rows_loaded, rows_read
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import PLANNED, Failure

_PIPELINE = facets.job_type("MELTANO", "PIPELINE")
_STREAM = facets.job_type("MELTANO", "STREAM")

_Entry = dict[str, Any]


def pipeline_events(
    evidence: PipelineEvidence, routes: Routes, namespace: str, left_behind: Facets, latest: Facet
) -> Iterator[Event]:
    """The pipeline's START, each stream's START and end, then the pipeline's end.

    `latest` has more members for the facet of the pipeline's last event.
    """
    run = evidence.run
    hierarchy = RunHierarchy(run.id, namespace, evidence.job, evidence.parent)
    job = hierarchy.job(_PIPELINE)
    own: Facets = {
        "meltano_pipeline": _pipeline_facet(evidence, routes, hierarchy)
    } | hierarchy.own_facets
    failure: Facets = {}
    if run.failure:
        failure["errorMessage"] = facets.error_message(describe_failure(run.failure), "python")
    logged_at = "a plan" if run.position == PLANNED else f"the run at {run.position}"
    started = timestamp(run.started)
    ended = timestamp(run.ended or run.started) if run.result != "RUNNING" else None
    last = own | {"meltano_pipeline": own["meltano_pipeline"] | latest}

    yield run_event(
        "START", started, {"runId": run.id, "facets": own if ended else last}, job, [], []
    )
    for flow, source, targets, described in _entries(routes):
        if flow.is_lost and run.result != "COMPLETE":
            continue  # Its end would erase the edges of the last good run.
        run_id = child_run_id(run.id, flow.stream)
        stream_job = hierarchy.job(_STREAM, flow.stream)
        activity = run.extracted.get(flow.logged_as)
        described = described | {
            "metrics": activity.metrics if activity else {},
            "learnedFrom": [logged_at, *described["learnedFrom"]],
        }
        if hierarchy.plain_name:
            described["job"] = f"{evidence.job}.{flow.stream}"
        stream_facets = hierarchy.child_facets | {"meltano_stream": described}
        stream_run = {"runId": run_id, "facets": stream_facets}
        yield run_event("START", started, stream_run, stream_job, [source], targets)
        if ended:
            yield run_event(
                run.result,
                ended,
                {"runId": run_id, "facets": stream_facets | failure},
                stream_job,
                [facets.with_rows_read(source, rows_read(run, flow))],
                [
                    facets.with_rows_written(target, rows_loaded(run, flow, output))
                    for target, output in zip(targets, flow.outputs, strict=True)
                ],
            )
    if ended:
        own = last | failure | left_behind
        yield run_event(run.result, ended, {"runId": run.id, "facets": own}, job, [], [])


def describe_failure(failure: Failure) -> str:
    details = [
        failure.plugin,
        None if failure.exit_code is None else f"exit code {failure.exit_code}",
        failure.exception,
    ]
    aside = f" ({', '.join(filter(None, details))})" if any(details) else ""
    return f"{failure.cause.rstrip('.')}{aside}. See {failure.position}."


def _pipeline_facet(evidence: PipelineEvidence, routes: Routes, hierarchy: RunHierarchy) -> Facet:
    run = evidence.run
    always = {"environment": run.environment, "extractor": run.extractor, "loader": run.loader}
    return always | facet(
        "MeltanoPipelineRunFacet",
        job=hierarchy.plain_name,
        mappers=run.mappers,
        mappings=routes.mappings,
        command=run.command,
        stateId=run.state_id,
        meltanoRunId=run.meltano_run_id,
        log=str(run.position),
        isPlanned=run.position == PLANNED or None,
        gaps=facets.gaps(routes.gaps),
    )


@lru_cache(maxsize=64)
def _entries(routes: Routes) -> list[tuple[Flow, _Entry, list[_Entry], Facet]]:
    """The parts of the stream events that are equal in every run of one shape."""
    return [
        (
            flow,
            facets.dataset_entry(flow.source, meltano_plugin=facets.plugin(*flow.extractor)),
            [
                facets.dataset_entry(out.dataset, meltano_plugin=facets.plugin(*out.loader))
                for out in flow.outputs
            ],
            facet(
                "MeltanoStreamRunFacet",
                stream=flow.stream,
                unselected=flow.unselected or None,
                dropped=flow.dropped or None,
                openLabels=[{"key": t.key, "value": t.value} for t in flow.open_labels] or None,
                selectable=msgspec.to_builtins(flow.selectable),
                learnedFrom=list(dict.fromkeys(flow.learned)),
                gaps=facets.gaps(flow.gaps),
            ),
        )
        for flow in routes.flows
    ]
