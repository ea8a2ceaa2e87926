"""The envelope of an event, and facets in general."""

from __future__ import annotations

import hashlib
import re
import uuid
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec

from meltano_lineage import __version__

Event = dict[str, Any]
Facet = dict[str, Any]
Facets = dict[str, Facet]
_Json = dict[str, Any]
_Bytes = TypeVar("_Bytes", bytes, bytearray)

PRODUCER = f"urn:meltano-lineage:{__version__}"

_SPEC = "https://openlineage.io/spec"
_RUN_EVENT = f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"
_FACET_SCHEMAS = {
    name: f"{_SPEC}/facets/{version}/{name}.json#/$defs/{name}"
    for name, version in {
        "ColumnLineageDatasetFacet": "1-2-0",
        "DataQualityAssertionsDatasetFacet": "1-1-0",
        "DatasetTypeDatasetFacet": "1-0-1",
        "DatasourceDatasetFacet": "1-0-1",
        "DocumentationDatasetFacet": "1-1-0",
        "DocumentationJobFacet": "1-1-0",
        "ErrorMessageRunFacet": "1-0-1",
        "InputStatisticsInputDatasetFacet": "1-0-0",
        "JobDependenciesRunFacet": "1-0-1",
        "JobTypeJobFacet": "2-0-4",
        "OutputStatisticsOutputDatasetFacet": "1-0-2",
        "OwnershipDatasetFacet": "1-0-1",
        "ParentRunFacet": "1-2-0",
        "ProcessingEngineRunFacet": "1-1-1",
        "SchemaDatasetFacet": "1-2-0",
        "SQLJobFacet": "1-1-0",
        "TagsDatasetFacet": "1-0-0",
        "TagsJobFacet": "1-0-0",
    }.items()
}
_ESCAPED_NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")
_encode = msgspec.json.Encoder().encode


def facet(kind: str, /, **members: Any) -> Facet:
    """A facet of the spec, or of ours. Members that are None are left out."""
    schema = _FACET_SCHEMAS.get(kind) or f"urn:meltano-lineage:facets:1-0-0:{kind}"
    return {"_producer": PRODUCER, "_schemaURL": schema} | present(**members)


def present(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")


def run_event(
    event_type: str, time: str, run: _Json, job: _Json, inputs: list[_Json], outputs: list[_Json]
) -> Event:
    engine = _processing_engine(job["facets"]["jobType"]["integration"])
    return {
        "eventType": event_type,
        "run": run | {"facets": run["facets"] | {"processing_engine": engine}},
        "eventTime": time,
        "job": job,
        "inputs": inputs,
        "outputs": outputs,
        "producer": PRODUCER,
        "schemaURL": _RUN_EVENT,
    }


@cache
def _processing_engine(integration: str) -> Facet:
    """DataHub refuses a run without one. The spec requires a version, which logs do not have."""
    return facet("ProcessingEngineRunFacet", name=integration.lower(), version="unknown")


def content_run_id(content: object) -> str:
    """A version 5 UUID that is equal wherever the content is, whichever release wrote it."""
    text = _encode(content).decode().replace(PRODUCER, "")
    return str(uuid.uuid5(uuid.NAMESPACE_URL, text))


def child_run_id(parent: str, name: str) -> str:
    """A version 7 UUID with its parent's time, the same on every machine."""
    tail = hashlib.sha256(f"{parent}/{name}".encode()).hexdigest()
    return f"{parent[:14]}7{tail[:3]}-8{tail[3:6]}-{tail[6:18]}"


def encode(event: Event) -> bytes:
    """Compact JSON, without NUL."""
    return without_nul(_encode(event))


def without_nul(body: _Bytes) -> _Bytes | bytes:
    """In JSON, a NUL becomes U+FFFD, since Marquez's database refuses it."""
    if b"\\" in body and b"\\u0000" in body:  # One byte is found ten times as fast.
        return _ESCAPED_NUL.sub(rb"\1\\ufffd", body)
    return body
