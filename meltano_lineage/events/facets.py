"""Datasets and the standard facets, written so that Marquez keeps all of them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap, Origin
from meltano_lineage.core.kinds import DIRECT_KINDS, Kind
from meltano_lineage.events.envelope import Facet, Facets, facet, present

MAX_FIELD_NAME = 255
LEFT_BEHIND = "meltano_leftBehind"
MAPS_DISAGREE = "The maps that may have run disagree about"
"""Starts the one gap of a stream under which its loaded columns are listed, but not all of them."""
UNREAD_HEADER = "writes only the columns of the first record of"
"""Is in the gap of a stream whose file may have more columns than are listed."""
_ROWS_READ = facet("InputStatisticsInputDatasetFacet")
_ROWS_WRITTEN = facet("OutputStatisticsOutputDatasetFacet")


def _is_storable(column: str) -> bool:
    """Marquez refuses a whole event over one blank or overlong field name."""
    return len(column) <= MAX_FIELD_NAME and bool(column.strip())


def plugin(
    name: str, variant: str | None, settings: dict[str, Any], any_account: DatasetName | None
) -> Facet:
    return facet(
        "MeltanoPluginDatasetFacet",
        plugin=name,
        variant=variant,
        settings=settings,
        anyAccount=any_account and {"namespace": any_account.namespace, "name": any_account.name},
    )


def dataset_entry(dataset: Dataset, **extra: Facet) -> dict[str, Any]:
    """An element of `inputs` or `outputs`."""
    namespace = dataset.name.namespace
    uri = namespace if ":" in namespace else f"{namespace}:///"
    facets: Facets = {"dataSource": facet("DatasourceDatasetFacet", name=namespace, uri=uri)}
    if dataset.columns is not None:
        fields = [
            {"name": column.name, "type": column.type, "description": column.description}
            if column.description
            else {"name": column.name, "type": column.type}
            for column in dataset.columns
            if _is_storable(column.name)
        ]
        facets["schema"] = facet("SchemaDatasetFacet", fields=fields)
    if dataset.origins or dataset.row_origins:
        facets["columnLineage"] = _column_lineage(dataset)
    if description := dataset.description:
        facets["documentation"] = facet("DocumentationDatasetFacet", description=description)
    if dataset.type:
        facets["datasetType"] = facet("DatasetTypeDatasetFacet", datasetType=dataset.type)
    if dataset.owners:
        owners = [{"name": name} for name in dataset.owners]
        facets["ownership"] = facet("OwnershipDatasetFacet", owners=owners)
    if dataset.tags:
        tags = [
            present(key=t.key, value=t.value, source="CONFIG", field=t.column) for t in dataset.tags
        ]
        facets["tags"] = facet("TagsDatasetFacet", tags=tags)
    return {"namespace": namespace, "name": dataset.name.name, "facets": facets | extra}


def _column_lineage(dataset: Dataset) -> Facet:
    fields = {}
    for column, origins in dataset.origins.items():
        if _is_storable(column) and (inputs := _input_fields(origins)):
            steps = [(origin.kind, origin.masked, origin.expression) for origin in origins]
            fields[column] = {"inputFields": inputs, **_older_fields(*steps)}
    rows = _input_fields(dataset.row_origins)
    return facet("ColumnLineageDatasetFacet", fields=fields, dataset=rows or None)


@lru_cache(maxsize=1024)
def _older_fields(*steps: tuple[Kind, bool, str | None]) -> dict[str, str]:
    """Marquez's column graph shows only these two, which the spec has deprecated."""
    direct = [(kind, masked) for kind, masked, _ in steps if kind in DIRECT_KINDS]
    summary = "IDENTITY" if {kind for kind, _ in direct} == {"IDENTITY"} else "TRANSFORMATION"
    if direct and all(masked for _, masked in direct):
        summary = "MASKED"
    expressions = ", ".join(dict.fromkeys(filter(None, (step[2] for step in steps))))
    return {
        "transformationType": summary,
        "transformationDescription": expressions or summary.lower(),
    }


def _input_fields(origins: Iterable[Origin]) -> list[dict[str, Any]]:
    steps: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for origin in origins:
        known = steps.setdefault((origin.dataset.namespace, origin.dataset.name, origin.column), [])
        if (step := _transformation(origin.kind, origin.masked, origin.expression)) not in known:
            known.append(step)
    return [
        {"namespace": namespace, "name": name, "field": column, "transformations": transformations}
        for (namespace, name, column), transformations in steps.items()
        if _is_storable(column)
    ]


@lru_cache(maxsize=1024)
def _transformation(kind: Kind, masked: bool, expression: str | None) -> dict[str, Any]:
    direct = "DIRECT" if kind in DIRECT_KINDS else "INDIRECT"
    return present(type=direct, subtype=kind, description=expression, masking=masked)


def job_type(integration: str, kind: str) -> Facet:
    return facet("JobTypeJobFacet", processingType="BATCH", integration=integration, jobType=kind)


def gaps(found: Iterable[Gap]) -> list[dict[str, str]] | None:
    return [{"reason": gap.reason, "fix": gap.fix} for gap in dict.fromkeys(found)] or None


def error_message(message: str, language: str) -> Facet:
    return facet("ErrorMessageRunFacet", message=message, programmingLanguage=language)


def with_rows_read(entry: dict[str, Any], rows: int | None) -> dict[str, Any]:
    if rows is None:
        return entry
    return {**entry, "inputFacets": {"inputStatistics": {**_ROWS_READ, "rowCount": rows}}}


def with_rows_written(entry: dict[str, Any], rows: int | None) -> dict[str, Any]:
    if rows is None:
        return entry
    return {**entry, "outputFacets": {"outputStatistics": {**_ROWS_WRITTEN, "rowCount": rows}}}
