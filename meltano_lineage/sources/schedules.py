"""The project's schedules, each with the pipelines and dbt commands that it is taken to run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import cache
from statistics import median_low

from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.graph.schedules import BlockRuns, ScheduleRuns, cron_of, is_followed
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.project import Project, Schedule
from meltano_lineage.sources.job_names import jobs_among
from meltano_lineage.sources.schedule_changes import added_at
from meltano_lineage.store.runs import Executed, RunStore, Selection

_RUNS = 50
_TIMED_RUNS = 5


def schedules_of(
    project: Project, runs: RunStore, selection: Selection, running: Sequence[CommandRun]
) -> tuple[list[ScheduleRuns], list[Gap]]:
    """Those that the selected environments seem to run, and why any cannot be read."""
    found: list[ScheduleRuns] = []
    problems: list[Gap] = []
    everywhere = replace(selection, environment=None)
    latest = cache(lambda: _latest_by_environment(runs, everywhere))
    block = cache(lambda jobs: _block(runs, replace(everywhere, jobs=jobs)))
    for entry in project.schedules:
        try:
            cron, start = cron_of(entry.name, entry.interval), _start_date(entry)
        except SetupError as error:
            problems.append(Gap.of(error))
            continue
        if cron is None:
            continue
        since = added_at(runs.database, entry)
        each = {
            environment: ScheduleRuns(
                entry.name,
                cron,
                [
                    block(jobs)._replace(busy_since=_busy_since(running, environment, plugins))
                    for jobs, plugins in _jobs(entry, project, executed)
                ],
                max(since, start or since),
            )
            for environment, executed in latest().items()
        }
        wanted = selection.environment
        found += (each[e] for e in _run_in(entry, each) if not (wanted and e) or e == wanted)
    return found, problems


def _run_in(entry: Schedule, each: dict[str | None, ScheduleRuns]) -> list[str | None]:
    """The environment that it names, else those that follow it, else all that may."""
    if named := entry.env.get("MELTANO_ENVIRONMENT"):
        return [named] if named in each else []
    followed = {environment: is_followed(schedule) for environment, schedule in each.items()}
    return [e for e in each if followed[e]] or [e for e in each if followed[e] is None]


def _latest_by_environment(
    runs: RunStore, selection: Selection
) -> dict[str | None, list[Executed]]:
    latest: dict[str | None, list[Executed]] = {}
    for stored in runs.latest(replace(selection, jobs=runs.executed_jobs())):
        if isinstance(stored, Executed):
            latest.setdefault(stored.run.environment, []).append(stored)
    return latest


def _jobs(
    entry: Schedule, project: Project, latest: Sequence[Executed]
) -> Iterator[tuple[frozenset[str], list[str]]]:
    """For each block: the jobs of which any run counts as its own, and the plugins up to it."""
    names = [name for task in project.jobs.get(entry.job or "", ()) for name in task]
    if not entry.job and entry.transform != "only":
        names = [entry.extractor or "", entry.loader or ""]
    start, plugins = 0, [name.partition(":")[0] for name in names]
    for end, name in enumerate(names):
        kind = project.plugin_types.get(plugins[end])
        start = end if kind == "extractors" else start
        words = [names[start], name] if kind == "loaders" else [name]
        if jobs := jobs_among(words, latest):
            yield frozenset(jobs), plugins[: end + 1]


def _busy_since(
    running: Sequence[CommandRun], environment: str | None, plugins: list[str]
) -> datetime | None:
    own = (c for c in running if c.plugin in plugins and c.environment in (None, environment))
    return max((command.started for command in own), default=None)


def _block(runs: RunStore, selection: Selection) -> BlockRuns:
    starts = {run: at for last in runs.last(selection, _RUNS) for run, at in last.items()}
    ordered = sorted(starts, key=starts.__getitem__)[-_RUNS:]
    job, result = runs.job_and_result(ordered[-1])
    timed = runs.last(selection, _TIMED_RUNS, complete=True)
    durations = [median_low(map(runs.duration, last)) for last in timed]
    return BlockRuns(
        job,
        ordered[-1],
        result,
        [datetime.fromtimestamp(starts[run], timezone.utc) for run in ordered],
        max(durations, default=timedelta()),
        runs.current(selection).keys(),
    )


def _start_date(entry: Schedule) -> datetime | None:
    if not entry.start_date:
        return None
    from dateutil.parser import isoparse

    try:
        start = isoparse(entry.start_date.replace(" ", "T", 1))
    except (ValueError, OverflowError):
        raise SetupError(
            f"The `start_date` of the schedule `{entry.name}` is not a date, "
            "so its tables are never called late.",
            "Write it as 2027-01-31, or remove it.",
        ) from None
    return start if start.tzinfo else start.replace(tzinfo=timezone.utc)
