"""Whether a schedule's runs have stopped coming. Cron expressions are read in UTC."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from typing import NamedTuple

from meltano_lineage.errors import SetupError

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_NEVER = ("", "@once", "@manual", "@none")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_LEAST_PATIENCE = timedelta(hours=1)
_LONGEST_RUN = timedelta(days=1)
"""A run that has not ended by then no longer holds off `late`, unless that is usual for it."""
_CLOCK_ERROR = timedelta(seconds=30)
_ENOUGH_PERIODS = 5


class BlockRuns(NamedTuple):
    """A pipeline or a dbt command that a schedule runs, as the history knows it."""

    job: str
    run: str
    """The id of its latest run."""
    result: str
    starts: Sequence[datetime]
    """Of its last runs, oldest first."""
    duration: timedelta
    """The usual one."""
    current: Collection[str] = ()
    """The ids of those of its runs that last wrote a table."""
    busy_since: datetime | None = None
    """The start of a command that is under way, at or before this block. It is not yet a run."""


class ScheduleRuns(NamedTuple):
    """One of Meltano's schedules in one environment."""

    name: str
    cron: str
    blocks: Sequence[BlockRuns]
    """In the order in which they run."""
    since: datetime | None = None
    """It was not due before."""


class Missed(NamedTuple):
    schedule: ScheduleRuns
    block: BlockRuns
    due: datetime
    """The first time that was missed."""
    stopped_by: BlockRuns | None
    """The earlier block that failed, if the schedule did run."""

    @property
    def reason(self) -> str:
        due = f"The schedule `{self.schedule.name}` was due at {self.due:%Y-%m-%d %H:%M} UTC"
        if self.stopped_by:
            return f"{due}, and its run ended when `{self.stopped_by.job}` failed."
        return f"{due}, and no run has come since."


def cron_of(name: str, interval: str | None) -> str | None:
    """A schedule's `interval` as the cron library takes it. None if it is never due."""
    text = (interval or "").strip().lower()
    if text in _NEVER:
        return None
    from cronsim import CronSim, CronSimError

    fields = _ALIASES.get(text, text).replace("?", "*").split()
    try:
        if len(fields) != 5:
            raise CronSimError("it needs five fields")
        cron = " ".join([*fields[:4], re.sub(r"(\w+)-(\w+)(?![\w/])", _unwrapped, fields[4])])
        CronSim(cron, datetime.now(timezone.utc))
    except CronSimError as error:
        raise SetupError(
            f"The `interval` of the schedule `{name}` is not valid ({str(error).lower()}), "
            "so its tables are never called late.",
            "Use a cron expression such as `0 6 * * *`, or an alias such as `@daily`.",
        ) from None
    return cron


def missed(schedule: ScheduleRuns, now: datetime) -> Iterator[Missed]:
    """The blocks that have not run since they were due, though there was ample time."""
    patience = max(_LEAST_PATIENCE, 2 * sum((b.duration for b in schedule.blocks), timedelta()))
    for position, block in enumerate(schedule.blocks):
        last = block.starts[-1]
        due = _due(schedule.cron, max(last + _CLOCK_ERROR, schedule.since or last))
        if due is None or now <= due + patience:
            continue
        if now <= due + patience + max(_steady_delays(schedule.cron, block), default=timedelta()):
            continue
        *earlier, _ = so_far = schedule.blocks[: position + 1]
        running = [block.busy_since, *(b.starts[-1] for b in so_far if b.result == "RUNNING")]
        if any(start and now - start < max(_LONGEST_RUN, patience) for start in running):
            continue
        came = [b for b in earlier if b.starts[-1] + _CLOCK_ERROR >= due]
        if came and all(b.result == "COMPLETE" for b in came) and _has_just_ended(came, due, now):
            continue
        failed = (b for b in came if b.result in ("FAIL", "ABORT"))
        yield Missed(schedule, block, due, next(failed, None))


def is_followed(schedule: ScheduleRuns) -> bool | None:
    """Whether the runs come at the schedule's pace, not by hand. None with too few to tell."""
    verdicts = set()
    for block in schedule.blocks:
        periods, steady = len(_delays(schedule.cron, block)), _steady_delays(schedule.cron, block)
        if len(steady) >= max(2, periods // 3):
            return True
        verdicts.add(periods >= _ENOUGH_PERIODS)
    return False if verdicts == {True} else None


def _has_just_ended(came: list[BlockRuns], due: datetime, now: datetime) -> bool:
    """Whether a run that started late is on its way here. Each day's is not, when it never is."""
    latest = max(came, key=lambda block: block.starts[-1])
    is_first = sum(start + _CLOCK_ERROR >= due for start in latest.starts) == 1
    return is_first and now < latest.starts[-1] + 2 * latest.duration + _LEAST_PATIENCE


def _delays(cron: str, block: BlockRuns) -> dict[datetime, timedelta]:
    """For each time that was due and had a run, how long after it the first one started."""
    delays: dict[datetime, timedelta] = {}
    for start in block.starts:
        if due := _due(cron, start + _CLOCK_ERROR, reverse=True):
            delays.setdefault(due, start - due)
    return delays


def _steady_delays(cron: str, block: BlockRuns) -> list[timedelta]:
    """The delays that are much like that of the time due just before."""
    return [
        max(delay, before)
        for (previous, before), (due, delay) in pairwise(_delays(cron, block).items())
        if abs(delay - before) <= _LEAST_PATIENCE and _due(cron, previous) == due
    ]


def _due(cron: str, moment: datetime, *, reverse: bool = False) -> datetime | None:
    """The next time due after a moment or, in `reverse`, the last before it."""
    from cronsim import CronSim

    try:
        return next(CronSim(cron, moment.astimezone(timezone.utc), reverse), None)
    except (OverflowError, ValueError):  # A `start_date` at the end of the calendar.
        return None


def _unwrapped(days: re.Match[str]) -> str:
    """Meltano accepts a range such as `fri-mon`, which the library does not."""
    first, last = (str(_WEEKDAYS.index(d)) if d in _WEEKDAYS else d for d in days.groups())
    return f"{first}-7,0-{last}" if first > last else days[0]
