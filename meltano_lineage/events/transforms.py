"""SQL statements, charts and dbt commands as events."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from meltano_lineage import naming
from meltano_lineage.datasets import Dataset, DatasetName, Origin
from meltano_lineage.dbt.evidence import Assertion, DbtEvidence
from meltano_lineage.events import facets
from meltano_lineage.events.core import (
    Event,
    Facets,
    child_run_id,
    facet,
    job_event,
    present,
    run_event,
    timestamp,
)
from meltano_lineage.events.family import Family
from meltano_lineage.labels import label
from meltano_lineage.settings import Settings
from meltano_lineage.transforms import Transform

_Entry = dict[str, Any]


class _Parts(NamedTuple):
    job: _Entry
    inputs: list[_Entry]
    outputs: list[_Entry]


class _Namer:
    """Applies the user's overrides and labels, which may have changed since the job was stored."""

    def __init__(self, settings: Settings, plugin: str | None = None) -> None:
        self._settings, self._plugin = settings, plugin
        self._names: dict[DatasetName, DatasetName] = {}

    def name(self, name: DatasetName) -> DatasetName:
        if name not in self._names:
            self._names[name] = naming.name_table(self._settings, self._plugin, name)
        return self._names[name]

    def entry(self, dataset: Dataset) -> _Entry:
        named = replace(
            dataset,
            name=self.name(dataset.name),
            origins={column: self._origins(of) for column, of in dataset.origins.items()},
            row_origins=self._origins(dataset.row_origins),
        )
        label(self._settings, named)
        return facets.dataset_entry(named)

    def _origins(self, origins: list[Origin]) -> list[Origin]:
        return [replace(origin, dataset=self.name(origin.dataset)) for origin in origins]

    def parts(self, transform: Transform, name: str) -> _Parts:
        tags = [
            {"key": tag.key, "value": tag.value, "source": transform.integration}
            for tag in transform.tags
        ]
        described = transform.description
        job_facets = present(
            jobType=facets.job_type(transform.integration, transform.kind),
            sql=facet("SQLJobFacet", query=transform.sql) if transform.sql else None,
            documentation=facet("DocumentationJobFacet", description=described)
            if described
            else None,
            tags=facet("TagsJobFacet", tags=tags) if tags else None,
            meltano_transform=facet(
                "MeltanoTransformJobFacet",
                location=transform.location,
                learnedFrom=transform.learned,
                gaps=facets.gaps(transform.gaps),
            ),
        )
        return _Parts(
            {"namespace": self._settings.job_namespace, "name": name, "facets": job_facets},
            list(map(self.entry, transform.inputs)),
            list(map(self.entry, transform.outputs)),
        )


def definition_event(transform: Transform, name: str, time: datetime, settings: Settings) -> Event:
    return job_event(timestamp(time), *_Namer(settings).parts(transform, name))


def dbt_events(evidence: DbtEvidence, settings: Settings) -> Iterator[Event]:
    """The command as a parent, with a run for each node and for each tested dataset."""
    run, namer = evidence.run, _Namer(settings, evidence.run.plugin)
    own_name = ".".join(filter(None, (run.environment, run.plugin)))
    family = Family(run.id, settings.job_namespace, own_name, evidence.parent)
    described = facet(
        "MeltanoCommandRunFacet",
        job=family.plain_name,
        environment=run.environment,
        plugin=run.plugin,
        command=run.verb,
        meltanoRunId=run.meltano_run_id,
        log=str(run.position),
        gaps=facets.gaps(run.gaps),
    )
    own: Facets = {"meltano_command": described} | family.own_facets
    job = family.job(facets.job_type("DBT", "JOB"))
    started, ended = timestamp(run.started), timestamp(run.ended)
    failure = {"errorMessage": facets.error_message(f"dbt failed. See {run.position}.", "SQL")}

    def child(
        key: str, parts: _Parts, times: tuple[str, str], result: str, ending: _Parts
    ) -> Iterator[Event]:
        entry = {"runId": child_run_id(run.id, key), "facets": family.child_facets}
        yield run_event("START", times[0], entry, *parts)
        if result != "COMPLETE":
            entry = entry | {"facets": family.child_facets | failure}
        yield run_event(result, times[1], entry, *ending)

    yield run_event("START", started, {"runId": run.id, "facets": own}, job, [], [])
    for node in run.nodes:
        transform = evidence.setup.nodes[node.node]
        parts = namer.parts(transform, transform.name)
        counted = parts._replace(
            outputs=[facets.with_rows_written(o, node.rows) for o in parts.outputs]
        )
        yield from child(
            node.node, parts, (timestamp(node.started), timestamp(node.ended)), node.result, counted
        )
    tested: dict[DatasetName, list[Assertion]] = {}
    for assertion in run.assertions:
        tested.setdefault(assertion.dataset, []).append(assertion)
    for dataset, assertions in tested.items():
        test = Transform(
            name=f"{dataset.name}.test", integration="DBT", kind="TEST", inputs=[Dataset(dataset)]
        )
        parts = namer.parts(test, test.name)
        judged = parts._replace(inputs=[_with_assertions(parts.inputs[0], assertions)])
        passed = all(each.success or each.severity == "warn" for each in assertions)
        yield from child(
            test.name, parts, (started, ended), "COMPLETE" if passed else "FAIL", judged
        )
    own = own if run.result == "COMPLETE" else own | failure
    yield run_event(run.result, ended, {"runId": run.id, "facets": own}, job, [], [])


def _with_assertions(entry: _Entry, assertions: list[Assertion]) -> _Entry:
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
