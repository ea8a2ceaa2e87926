"""Datasets and the standard facets, written so that Marquez keeps all of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from meltano_lineage.datasets import DIRECT_KINDS, Dataset, Origin
from meltano_lineage.events.core import Facet, Facets, facet, present
from meltano_lineage.parents import RunReference

MAX_FIELD_NAME = 255


def is_storable(column: str) -> bool:
    """Marquez refuses a whole event over one blank or overlong field name."""
    return len(column) <= MAX_FIELD_NAME and bool(column.strip())


def dataset_entry(dataset: Dataset, **extra: Facet) -> dict[str, Any]:
    """An element of `inputs` or `outputs`."""
    namespace = dataset.name.namespace
    uri = namespace if ":" in namespace else f"{namespace}:///"
    facets: Facets = {"dataSource": facet("DatasourceDatasetFacet", name=namespace, uri=uri)}
    if dataset.columns is not None:
        fields = [
            present(name=column.name, type=column.type, description=column.description)
            for column in dataset.columns
            if is_storable(column.name)
        ]
        facets["schema"] = facet("SchemaDatasetFacet", fields=fields)
    if dataset.origins or dataset.row_origins:
        facets["columnLineage"] = _column_lineage(dataset)
    if dataset.tags:
        tags = [
            present(key=t.key, value=t.value, source="CONFIG", field=t.column) for t in dataset.tags
        ]
        facets["tags"] = facet("TagsDatasetFacet", tags=tags)
    return {"namespace": namespace, "name": dataset.name.name, "facets": facets | extra}


def _column_lineage(dataset: Dataset) -> Facet:
    fields = {}
    for column, origins in dataset.origins.items():
        if is_storable(column) and (inputs := _input_fields(origins)):
            direct = [origin for origin in origins if origin.kind in DIRECT_KINDS]
            expressions = dict.fromkeys(o.expression for o in origins if o.expression)
            # Marquez's column graph shows only these two, which the spec has deprecated.
            fields[column] = {
                "inputFields": inputs,
                "transformationType": _summary(direct),
                "transformationDescription": ", ".join(expressions) or _summary(direct).lower(),
            }
    return facet(
        "ColumnLineageDatasetFacet",
        fields=fields,
        dataset=_input_fields(dataset.row_origins) or None,
    )


def _summary(direct: list[Origin]) -> str:
    if direct and all(origin.masked for origin in direct):
        return "MASKED"
    return "IDENTITY" if {origin.kind for origin in direct} == {"IDENTITY"} else "TRANSFORMATION"


def _input_fields(origins: Iterable[Origin]) -> list[dict[str, Any]]:
    fields: dict[tuple[object, str], dict[str, Any]] = {}
    for origin in dict.fromkeys(origins):
        if not is_storable(origin.column):
            continue
        source = origin.dataset
        entry = fields.setdefault(
            (source, origin.column),
            {
                "namespace": source.namespace,
                "name": source.name,
                "field": origin.column,
                "transformations": [],
            },
        )
        entry["transformations"].append(
            present(
                type="DIRECT" if origin.kind in DIRECT_KINDS else "INDIRECT",
                subtype=origin.kind,
                description=origin.expression,
                masking=origin.masked,
            )
        )
    return list(fields.values())


def job_type(integration: str, kind: str) -> Facet:
    return facet("JobTypeJobFacet", processingType="BATCH", integration=integration, jobType=kind)


def parent(run: RunReference, root: RunReference | None = None) -> Facet:
    return facet("ParentRunFacet", **_reference(run), root=root and _reference(root))


def _reference(run: RunReference) -> dict[str, Any]:
    return {"run": {"runId": run.run_id}, "job": {"namespace": run.namespace, "name": run.job}}


def error_message(message: str, language: str) -> Facet:
    return facet("ErrorMessageRunFacet", message=message, programmingLanguage=language)


def with_rows_read(entry: dict[str, Any], rows: int | None) -> dict[str, Any]:
    if rows is None:
        return entry
    statistics = facet("InputStatisticsInputDatasetFacet", rowCount=rows)
    return entry | {"inputFacets": {"inputStatistics": statistics}}


def with_rows_written(entry: dict[str, Any], rows: int | None) -> dict[str, Any]:
    if rows is None:
        return entry
    statistics = facet("OutputStatisticsOutputDatasetFacet", rowCount=rows)
    return entry | {"outputFacets": {"outputStatistics": statistics}}
