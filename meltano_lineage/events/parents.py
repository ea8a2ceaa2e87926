"""An orchestrator's run, as the parent of the pipeline runs that it started."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

import msgspec
from msgspec import Struct

from meltano_lineage.core import namespaces


class RunReference(Struct, frozen=True):
    namespace: str
    job: str
    run_id: str


class Parent(Struct, frozen=True):
    run: RunReference
    root: RunReference


def parent_from(variables: Mapping[str, str]) -> Parent | None:
    """Read the variables that openlineage-dbt reads. As there, a malformed one is ignored."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        parent = msgspec.json.decode(variables["OPENLINEAGE_CONTEXT"])["parent"]
        run, root = (
            _reference(part["job"]["namespace"], part["job"]["name"], part["run"]["runId"])
            for part in (parent, parent.get("root") or parent)
        )
        return Parent(run, root)
    if own := _from_id(variables.get("OPENLINEAGE_PARENT_ID", "")):
        return Parent(own, _from_id(variables.get("OPENLINEAGE_ROOT_PARENT_ID", "")) or own)
    return None


def _from_id(text: str) -> RunReference | None:
    try:
        return _reference(*text.strip().rsplit("/", 2))
    except (ValueError, TypeError):
        return None


def _reference(namespace: str, job: str, run_id: str) -> RunReference:
    if not (namespace.strip() and job.strip()):
        raise ValueError
    return RunReference(namespaces.safe(namespace), job, str(UUID(run_id)))
