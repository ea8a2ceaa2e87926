"""An orchestrator's run, as the parent of the pipeline runs that it started."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from msgspec import Struct

from meltano_lineage import namespaces
from meltano_lineage.caller import meltano_run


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


class Finished(NamedTuple):
    """A block of a Meltano command."""

    id: str
    job: str
    started: datetime
    ended: datetime
    meltano_run_id: str | None
    plugins: tuple[str | None, ...]


def just_finished(
    runs: Sequence[Finished], jobs: Mapping[str, list[list[str]]], run_id: str | None
) -> list[Finished]:
    """Of the runs that are new to the store, those of the command that came right before us."""
    if caller := meltano_run():
        return [run for run in runs if caller.ran(run.started, run.plugins, jobs)]
    if not runs:
        return []
    last = max(runs, key=lambda run: run.ended)
    wanted = run_id or last.meltano_run_id
    # A run id can be given again, and then the same job appears twice under it.
    command = list(
        {run.job: run for run in runs if wanted and run.meltano_run_id == wanted}.values()
    )
    if run_id:
        return command
    ours = command or [last]
    began = min(run.started for run in ours)
    return [] if any(run not in ours and run.ended > began for run in runs) else ours
