"""The parts of an OpenLineage event that the graph reads. Facets stay undecoded until needed."""

from __future__ import annotations

from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from meltano_lineage.core.datasets import Gap

T = TypeVar("T")
RawFacets = dict[str, Raw]


class Named(Struct, gc=False):
    namespace: str
    name: str
    facets: RawFacets | None = None


class WireDataset(Named, rename="camel", gc=False):
    input_facets: RawFacets | None = None
    output_facets: RawFacets | None = None


class Run(Struct, rename="camel", gc=False):
    run_id: str
    facets: RawFacets | None = None


class WireEvent(Struct, rename="camel", gc=False):
    event_time: datetime
    event_type: str | None = None
    producer: str | None = None
    run: Run | None = None
    job: Named | None = None
    inputs: list[WireDataset] | None = None
    outputs: list[WireDataset] | None = None
    dataset: WireDataset | None = None


class Field(Struct, gc=False):
    name: str
    type: str | None = None
    description: str | None = None


class Schema(Struct):
    fields: list[Field] | None = None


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


class Tag(Struct):
    key: str
    value: Any = ""
    field: str | None = None


class Tags(Struct):
    tags: list[Tag] | None = None


class Documentation(Struct):
    description: str | None = None


class DatasetType(Struct, rename="camel"):
    dataset_type: str | None = None


class JobType(Struct, rename="camel"):
    processing_type: str | None = None


class Statistics(Struct, rename="camel"):
    row_count: int | None = None


class ErrorMessage(Struct):
    message: str | None = None


class Parent(Struct):
    run: Run | None = None


class Provenance(Struct, rename="camel"):
    """What our own run and job facets have in common."""

    job: str | None = None
    """The job's name without an orchestrator's prefix."""
    location: str | None = None
    learned_from: list[str] = []
    unselected: list[str] = []
    dropped: dict[str, str] = {}
    gaps: list[Gap] = []


decode_event = msgspec.json.Decoder(WireEvent).decode


def facet(facets: RawFacets | None, key: str, kind: type[T]) -> T:
    """A facet, or an empty one where it is absent or does not follow the spec."""
    if facets and key in facets:
        try:
            return msgspec.json.decode(facets[key], type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return kind()
    return kind()


def provenance(facets: RawFacets | None) -> Provenance:
    key = next((key for key in facets or () if key.startswith("meltano_")), "")
    return facet(facets, key, Provenance)
