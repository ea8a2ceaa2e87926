"""What `check` says of the pipelines, apart from the gaps of their runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import cast

from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.logs.state_ids import RUN_STATE_ID, apply_state_id
from meltano_lineage.logs.system_database import RunRow, SystemDatabase
from meltano_lineage.project import Project
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.pipelines.flows.drift import catalog_title, refresh_fix
from meltano_lineage.sources.pipelines.flows.model import Routes
from meltano_lineage.sources.pipelines.flows.proven import UNRECORDED_FIX
from meltano_lineage.sources.source import Finding
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import LogPosition, PipelineRun
from meltano_lineage.store.runs import Selection

_UNLOGGED_FIX = (
    "Start Meltano in the project's folder, or with `--cwd`, and with the project's logging "
    "config. If the run went to another log, add that to the `log_files` setting."
)


def latest_runs(context: SourceContext, selection: Selection) -> list[PipelineEvidence]:
    found = context.runs.latest(replace(selection, kind="pipeline"))
    return cast("list[PipelineEvidence]", list(found))


def unrecorded(context: SourceContext, latest: list[PipelineEvidence]) -> Iterator[Finding]:
    for stored in latest:
        if stored.setup.basis == "files":
            reason = (
                f"The latest run of {stored.job} has no record, so a one-off variable or a silent "
                "mapper would not show."
            )
            vouched = context.settings_of(stored.run.environment).assume_unchanged
            yield Finding(Gap(reason, UNRECORDED_FIX), is_problem=not vouched)


def cached_catalogs(
    latest: list[PipelineEvidence], routes: Callable[[PipelineEvidence], Routes]
) -> Iterator[Finding]:
    """Advice, as the lineage is true to what such a tap was told to read."""
    for stored in {each.run.extractor: each for each in latest}.values():
        if stored.run.catalog_cached and any(f.follows_catalog for f in routes(stored).flows):
            reason = (
                f"{stored.run.extractor} last ran with {catalog_title(stored)}, "
                "which lacks any change to the database since."
            )
            yield Finding(Gap(reason, refresh_fix(stored)), is_problem=False)


def unlogged(
    context: SourceContext, project: Project, read: datetime, selection: Selection
) -> Iterator[Finding]:
    """Each pipeline whose latest run is in Meltano's database, and not in the log as `read`."""
    if selection.ids is not None or (since := _logged_since(context, read)) is None:
        return
    since = max(since, selection.since or since)
    rows = SystemDatabase(project.system_database).latest_rows(since, read, context.log.dry_runs)
    latest = [stored.run for stored in latest_runs(context, Selection())] if rows else []
    for row in rows:
        named = RUN_STATE_ID.fullmatch(row.state_id)
        if named and selection.environment not in (None, named[1]):
            continue
        if context.runs.database.is_shared and read < row.alive_until:
            continue  # Its worker has yet to store it.
        if not (_is_followed(row, latest, project) or _is_stored(context, row)):
            reason = (
                f"Meltano's database has a run of {row.state_id}, started at "
                f"{row.started:%Y-%m-%d %H:%M} UTC, that is not in the log."
            )
            yield Finding(Gap(reason, _UNLOGGED_FIX))


def _logged_since(context: SourceContext, now: datetime) -> datetime | None:
    """From when on the store should have every run: its history outlasts the log's files."""
    first = context.runs.first_start("pipeline")
    if first and (days := context.settings.retention_days):
        first = max(first, now - timedelta(days=days))
    return min(filter(None, (first, context.log.oldest)), default=None)


def _is_followed(row: RunRow, latest: list[PipelineRun], project: Project) -> bool:
    """Whether the latest run of some job is this one, or a later one of the same pipeline."""
    is_run = RUN_STATE_ID.fullmatch(row.state_id)
    own = PipelineRun(
        id=row.run_id,
        started=row.started,
        position=LogPosition("", 0),
        command="run" if is_run else "el",
        state_id=row.state_id,
    )
    apply_state_id(own, project.plugin_types)
    return any(
        row.fits(run)
        or (
            run.started > row.started
            and own.extractor
            and (run.extractor, run.loader) == (own.extractor, own.loader)
            and run.state_id_suffix == own.state_id_suffix
            and own.environment in (None, run.environment)
        )
        for run in latest
    )


def _is_stored(context: SourceContext, row: RunRow) -> bool:
    window = Selection(kind="pipeline", since=row.earliest_line, until=row.alive_until)
    runs = context.runs.each(context.runs.all(window))
    return any(row.fits(cast("PipelineEvidence", stored).run) for stored in runs)
