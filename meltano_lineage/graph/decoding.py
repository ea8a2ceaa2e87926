"""The parts of an OpenLineage event that the graph reads. Facets stay undecoded until needed."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.core.selectable import Selectable
from meltano_lineage.errors import SetupError
from meltano_lineage.events.facets import LEFT_BEHIND

T = TypeVar("T")
RawFacets = dict[str, Raw]


class RawEntity(Struct, rename="camel", gc=False):
    """A job or a dataset."""

    namespace: str
    name: str
    facets: RawFacets | None = None
    input_facets: RawFacets | None = None
    output_facets: RawFacets | None = None


class RawRun(Struct, rename="camel", gc=False):
    run_id: str
    facets: RawFacets | None = None


class RawEvent(Struct, rename="camel", gc=False):
    event_time: datetime
    event_type: str | None = None
    producer: str | None = None
    run: RawRun | None = None
    job: RawEntity | None = None
    inputs: list[RawEntity] | None = None
    outputs: list[RawEntity] | None = None
    dataset: RawEntity | None = None


class SchemaField(Struct, gc=False):
    name: str
    type: str | None = None
    description: str | None = None


class Transformation(Struct, gc=False):
    type: str = "DIRECT"
    subtype: str | None = None
    description: str | None = None
    masking: bool | None = None


class InputField(Struct, gc=False):
    namespace: str | None = None
    name: str | None = None
    field: str | None = None
    transformations: list[Transformation] | None = None


class FieldLineage(Struct, rename="camel", gc=False):
    input_fields: list[InputField] | None = None
    transformation_type: str | None = None
    transformation_description: str | None = None


class ColumnLineage(Struct):
    fields: dict[str, FieldLineage] | None = None
    dataset: list[InputField] | None = None


class FacetTag(Struct):
    key: str
    value: Any = ""
    field: str | None = None


class FacetOwner(Struct):
    name: str


class FacetAssertion(Struct):
    column: str | None = None
    assertion: str | None = None
    name: str | None = None
    success: bool | None = None
    severity: str | None = None


class Provenance(Struct, rename="camel"):
    """What our own run and job facets have in common."""

    job: str | None = None
    """The job's name without an orchestrator's prefix."""
    command: str | None = None
    location: str | None = None
    learned_from: tuple[str, ...] = ()
    stream: str | None = None
    selectable: Selectable | None = None
    unselected: list[str] = []
    dropped: dict[str, str] = {}
    open_labels: list[FacetTag] = []
    """Labels that the source's columns may have, which are not known."""
    gaps: list[Gap] = []
    is_definition: bool = False
    """The event says what the job is, and not that it ran."""


class LeftTable(Struct):
    """What a job no longer fills of one table, with the columns that it came from."""

    job: str
    output: RawEntity
    inputs: list[RawEntity] = []
    whole: bool = False
    replaced: bool = False
    """Whatever writes the table next makes it anew."""


class LeftBehindFacet(Struct, rename="camel"):
    tables: list[LeftTable] = []
    earlier_rows: list[LeftTable] = []
    ended_jobs: dict[str, Annotated[datetime, Meta(tz=True)]] = {}


def decode_event(place: str, text: bytes) -> RawEvent:
    try:
        return msgspec.json.decode(text, type=RawEvent)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        why = error if isinstance(error, msgspec.DecodeError) else type(error).__name__
        raise SetupError(
            f"{place} is not an OpenLineage event: {why}.", "Correct it or remove it."
        ) from None


def facet(facets: RawFacets | None, key: str, kind: type[T]) -> T:
    """A facet, or an empty one where it is absent or does not follow the spec."""
    try:
        return msgspec.json.decode(facets[key], type=kind) if facets and key in facets else kind()
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return kind()


def provenance(facets: RawFacets | None) -> Provenance:
    ours = (key for key in facets or () if key.startswith("meltano_") and key != LEFT_BEHIND)
    key = next(ours, "")
    return facet(facets, key, Provenance)


def _member(key: str, name: str, kind: type[T]) -> Callable[[RawFacets | None], T | None]:
    """A reader of one member of one facet."""
    struct: Any = msgspec.defstruct(key, [("value", kind | None, None)], rename={"value": name})
    return lambda facets: facet(facets, key, struct).value


schema_fields = _member("schema", "fields", list[SchemaField])
tags = _member("tags", "tags", list[FacetTag])
description = _member("documentation", "description", str)
dataset_type = _member("datasetType", "datasetType", str)
owners = _member("ownership", "owners", list[FacetOwner])
job_type = _member("jobType", "jobType", str)
assertions = _member("dataQualityAssertions", "assertions", list[FacetAssertion])
plugin = _member("meltano_plugin", "plugin", str)
plugin_settings = _member("meltano_plugin", "settings", dict[str, Any])
any_account = _member("meltano_plugin", "anyAccount", DatasetName)
query = _member("sql", "query", str)
processing_type = _member("jobType", "processingType", str)
parent_run = _member("parent", "run", RawRun)
error_message = _member("errorMessage", "message", str)
rows_read = _member("inputStatistics", "rowCount", int)
rows_written = _member("outputStatistics", "rowCount", int)
