"""Runs that were logged by a clock that was ahead.

Left as they are, they would be the latest until that day comes. Once a run with a possible date
follows, they are moved to just before it, which is their order in the log.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from meltano_lineage.core.debug import debug
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.left_behind import LeftBehindStore, owner_of
from meltano_lineage.store.runs import Executed, RunStore

_TOLERANCE = timedelta(minutes=10)
_STEP = timedelta(milliseconds=1)
_FEW = 10


def possible_starts(starts: Sequence[datetime]) -> list[datetime]:
    """Starts in the order of their log, with those of the future put in their place."""
    horizon, following, found = _horizon(), None, []
    for start in reversed(starts):
        if start <= horizon:
            following = start
        elif following:
            following = start = following - _STEP
        found.append(start)
    return found[::-1]


def correct_dates(
    runs: RunStore, left_behind: LeftBehindStore, batch: Sequence[Executed], *, one_off: bool
) -> None:
    """Correct the stored runs, and the finished ones of a batch that is about to be stored."""
    if not (new := [each for each in batch if each.run.result != "RUNNING"]):
        return
    stored = [] if one_off else runs.logged_after(_horizon())
    if len(stored) > _FEW and 2 * len(stored) > runs.count():
        return  # It is more likely our own clock that is behind.
    both = [*stored, *new]
    for index, start in enumerate(possible_starts([each.run.started for each in both])):
        if (logged := both[index].run.started) != start:
            debug("run dated anew", run=both[index].run.id, logged=logged.isoformat())
            _move(both[index], start)
            if index < len(stored):
                runs.update_date(both[index])
                left_behind.update_date(owner_of(both[index]), logged, start)


def _horizon() -> datetime:
    return datetime.now(timezone.utc) + _TOLERANCE


def _move(stored: Executed, start: datetime) -> None:
    """Its length is lost, since it has to end before the next run starts."""
    run = stored.run
    run.started = start
    if run.ended:
        run.ended = start
    for node in stored.run.nodes if isinstance(stored, DbtEvidence) else ():
        node.started = node.ended = start
