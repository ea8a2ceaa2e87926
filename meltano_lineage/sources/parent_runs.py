"""Makes an orchestrator's run the parent of the Meltano command that it started."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime

from meltano_lineage.core.process import meltano_run
from meltano_lineage.events.parents import parent_from
from meltano_lineage.project import Project
from meltano_lineage.store.runs import Executed, RunStore


def set_parents(
    store: RunStore, finished: Sequence[Executed], project: Project, environment: str | None
) -> None:
    variables = project.variables(environment)
    if parent := parent_from(variables):
        ours = [each for each in finished if each.run.environment in (environment, None)]
        for child in _last_command(ours, project.jobs, variables.get("MELTANO_RUN_ID")):
            store.set_parent(child.run.id, parent)


def _last_command(
    found: Sequence[Executed], jobs: Mapping[str, list[list[str]]], run_id: str | None
) -> list[Executed]:
    """The newly stored runs that belong to the current Meltano command, or else to the last."""
    if running := meltano_run():
        return [each for each in found if running.ran(each.run.started, each.plugins, jobs)]
    if not found:
        return []
    last = max(found, key=_ended)
    wanted = run_id or last.run.meltano_run_id
    # A run id can be given again, and then the same job appears twice under it.
    by_job = {each.job: each for each in found if wanted and each.run.meltano_run_id == wanted}
    if run_id:
        return list(by_job.values())
    ours = list(by_job.values()) or [last]
    began = min(each.run.started for each in ours)
    return [] if any(each not in ours and _ended(each) > began for each in found) else ours


def _ended(evidence: Executed) -> datetime:
    return evidence.run.ended or evidence.run.started
