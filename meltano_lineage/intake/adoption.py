"""Which of the runs that have just finished an orchestrator's run is the parent of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from meltano_lineage.caller import meltano_run
from meltano_lineage.dbt.evidence import DbtEvidence
from meltano_lineage.evidence.parents import parent_from
from meltano_lineage.evidence.pipelines import Evidence
from meltano_lineage.project import Project
from meltano_lineage.store import RunStore


class _Block(NamedTuple):
    """A block of a Meltano command."""

    id: str
    job: str
    started: datetime
    ended: datetime
    meltano_run_id: str | None
    plugins: tuple[str | None, ...]


def give_parent(
    store: RunStore,
    finished: Sequence[Evidence | DbtEvidence],
    project: Project,
    environment: str | None,
) -> None:
    variables = project.variables(environment)
    if parent := parent_from(variables):
        ours = [_block(each) for each in finished if each.run.environment in (environment, None)]
        for adopted in _just_finished(ours, project.jobs, variables.get("MELTANO_RUN_ID")):
            store.set_parent(adopted.id, parent)


def _block(ran: Evidence | DbtEvidence) -> _Block:
    run = ran.run
    plugins = (
        (ran.run.extractor, ran.run.loader) if isinstance(ran, Evidence) else (ran.run.plugin,)
    )
    ended = run.ended or run.started
    return _Block(run.id, ran.job, run.started, ended, run.meltano_run_id, plugins)


def _just_finished(
    runs: Sequence[_Block], jobs: Mapping[str, list[list[str]]], run_id: str | None
) -> list[_Block]:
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
