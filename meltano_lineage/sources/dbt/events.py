"""A dbt command as events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from meltano_lineage.core.datasets import Dataset, DatasetName
from meltano_lineage.core.transforms import Transform
from meltano_lineage.events import facets
from meltano_lineage.events.envelope import (
    Event,
    Facet,
    Facets,
    child_run_id,
    facet,
    present,
    run_event,
    timestamp,
)
from meltano_lineage.events.hierarchy import RunHierarchy
from meltano_lineage.sources.dbt.assertions import without_arguments
from meltano_lineage.sources.stored_literals import with_blanked_copies
from meltano_lineage.sources.transform_events import EventParts, TransformEntries
from meltano_lineage.store.evidence.dbt import Assertion, DbtEvidence
from meltano_lineage.store.evidence.runs import PLANNED
from meltano_lineage.store.left_behind import owner_of


def dbt_events(
    evidence: DbtEvidence,
    entries: TransformEntries,
    exposures: Iterable[Transform],
    left_behind: Facets,
    unreached: Facet,
) -> Iterator[Event]:
    """The command as a parent, with a run for each node and for each tested dataset."""
    run, settings = evidence.run, entries.settings
    hierarchy = RunHierarchy(run.id, settings.job_namespace, owner_of(evidence), evidence.parent)
    described = facet(
        "MeltanoCommandRunFacet",
        job=hierarchy.plain_name,
        environment=run.environment,
        plugin=run.plugin,
        command=run.verb,
        meltanoRunId=run.meltano_run_id,
        log=str(run.position),
        isPlanned=run.position == PLANNED or None,
        gaps=facets.gaps(run.gaps),
    )
    own: Facets = {"meltano_command": described} | hierarchy.own_facets
    job = hierarchy.job(facets.job_type("DBT", "JOB"))
    started, ended = timestamp(run.started), timestamp(run.ended)
    failure = {"errorMessage": facets.error_message(f"dbt failed. See {run.position}.", "SQL")}

    def child(
        key: str, parts: EventParts, times: tuple[str, str], result: str, ending: EventParts
    ) -> Iterator[Event]:
        entry = {"runId": child_run_id(run.id, key), "facets": hierarchy.child_facets}
        yield run_event("START", times[0], entry, *parts)
        if result != "COMPLETE":
            entry = entry | {"facets": hierarchy.child_facets | failure}
        yield run_event(result, times[1], entry, *ending)

    yield run_event("START", started, {"runId": run.id, "facets": own}, job, [], [])
    built: Iterable[Transform] = (evidence.setup.nodes[node.node] for node in run.nodes)
    if evidence.setup.manifest_nodes is None:  # As in store format 1.
        built = with_blanked_copies(built)
    for node, transform in zip(run.nodes, built, strict=True):
        parts = entries.parts(transform, transform.name)
        counted = parts._replace(
            outputs=[facets.with_rows_written(o, node.rows) for o in parts.outputs]
        )
        yield from child(
            node.node, parts, (timestamp(node.started), timestamp(node.ended)), node.result, counted
        )
    tested: dict[tuple[str, DatasetName], list[Assertion]] = {}
    for each in map(without_arguments, run.assertions):
        tested.setdefault((each.job or format_1_tests_job(each.dataset), each.dataset), []).append(
            each
        )
    for (name, dataset), assertions in tested.items():
        test = Transform(name=name, integration="DBT", kind="TEST", inputs=[Dataset(dataset)])
        parts = entries.parts(test, test.name)
        judged = parts._replace(inputs=[_with_assertions(parts.inputs[0], assertions)])
        passed = not any(each.is_failure for each in assertions)
        yield from child(
            test.name, parts, (started, ended), "COMPLETE" if passed else "FAIL", judged
        )
    for exposure in exposures:
        yield entries.definition_event(exposure, exposure.name, run.ended)
    removed = [
        {"namespace": name.namespace, "name": name.name, "test": test.name}
        for test in map(without_arguments, run.removed_tests)
        for name in [entries.name(test.dataset)]
    ]
    own = own | {"meltano_command": described | unreached | present(removedTests=removed or None)}
    own = own if run.result == "COMPLETE" else own | failure
    yield run_event(run.result, ended, {"runId": run.id, "facets": own | left_behind}, job, [], [])


def format_1_tests_job(dataset: DatasetName) -> str:
    return f"{dataset.name}.test"


def _with_assertions(entry: dict[str, Any], assertions: list[Assertion]) -> dict[str, Any]:
    results = [
        present(
            assertion=a.assertion,
            success=a.success,
            column=a.column,
            severity=a.severity,
            name=a.name,
        )
        for a in assertions
    ]
    quality = {
        "dataQualityAssertions": facet("DataQualityAssertionsDatasetFacet", assertions=results)
    }
    # The spec has it among the input facets; openlineage-dbt, and so its readers, among both.
    return entry | {"facets": entry["facets"] | quality, "inputFacets": quality}
