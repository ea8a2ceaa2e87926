"""The events that a destination has yet to get, and which of them may change places."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from meltano_lineage.events import Event
from meltano_lineage.history import History
from meltano_lineage.store.deliveries import Deliveries
from meltano_lineage.store.runs import Selection

_NEXT_FEW = 3


class Outgoing(NamedTuple):
    """An event to deliver, and the stored run that it belongs to."""

    run_id: str
    event: Event
    subject: str
    """The run that the event is about: the stored one, or a child such as a stream."""
    is_start: bool
    key: str

    @classmethod
    def of(cls, run_id: str, event: Event, *, is_alone: bool) -> Outgoing:
        """A definition is one event, whose run id is not the stored one."""
        subject = run_id if is_alone else event["run"]["runId"]
        is_start = event["eventType"] == "START"
        return cls(run_id, event, subject, is_start, f"{subject} {'start' if is_start else 'end'}")

    @property
    def is_child(self) -> bool:
        return self.subject != self.run_id

    @property
    def job(self) -> tuple[str, str]:
        return self.event["job"]["namespace"], self.event["job"]["name"]

    @property
    def title(self) -> str:
        return f"{self.event['eventType']} of {self.job[1]} at {self.event['eventTime']}"


class Backlog:
    """Marquez takes a run's state, and a job's edges, from the event that it received last."""

    def __init__(
        self, history: History, deliveries: Deliveries, selection: Selection, *, retry: bool
    ) -> None:
        self._history, self._deliveries, self._selection = history, deliveries, selection
        self.retry = retry
        self.done: set[str] = set()
        self.runs: deque[str] = deque()
        """Oldest first. The first is being delivered."""
        self._repeats: set[str] = set()
        self._overtaken: set[str] = set()
        self.events = lru_cache(maxsize=8)(self._read_events)
        self._ends = cache(self._read_ends)

    def look(self) -> bool:
        """Find the runs that are due. Another process may have added some since the last look."""
        starts = self._deliveries.pending(self._selection)
        if self.retry:
            starts |= self._deliveries.to_retry(self._selection)
        self.runs = deque(sorted(starts.keys() - self.done, key=lambda run: (starts[run], run)))
        if self.runs:
            latest = self._deliveries.latest_answered()
            self._overtaken |= {run for run in self.runs if starts[run] < latest}
        return bool(self.runs)

    def undoes_newer(self, outgoing: Outgoing) -> bool:
        """Whether it comes after a newer end of its job, and has other datasets or columns."""
        if outgoing.run_id not in self._overtaken or not (shape := _shape(outgoing.event)):
            return False
        for run_id in self._deliveries.newer(outgoing.run_id):
            end = self._ends(run_id).get(outgoing.job)
            if end and self._deliveries.answers(run_id).is_accepted(end):
                newest = next(each for each in self.events(run_id)[0] if each.key == end)
                return _shape(newest.event) != shape
        return False

    def probes(self, in_order_until: float, *, overtaking: bool) -> Iterator[Outgoing]:
        """Pending events to send early, some more than once.

        First come the next ones, then those without datasets, which are the likeliest to pass. With
        `overtaking`, the last are those that other events should precede.
        """
        for position, outgoing in enumerate(self._harmless()):
            if position >= _NEXT_FEW and time.monotonic() > in_order_until:
                break
            yield outgoing
        yield from (outgoing for outgoing in self._harmless() if not outgoing.is_child)
        yield from self._harmless()
        if overtaking:
            yield from self._pending()

    def restore_order(self, late: Outgoing) -> None:
        """Have the ends that an accepted event should have preceded sent again after it."""
        own_end = f"{late.subject} end"
        if late.is_start and self._deliveries.answers(late.run_id).is_accepted(own_end):
            self._repeat(late.run_id, own_end)
        for run_id in self._deliveries.newer(late.run_id):
            if end := self._ends(run_id).get(late.job):
                answers = self._deliveries.answers(run_id)
                if answers.is_accepted(end):
                    self._repeat(run_id, end)
                    break
                if end in self._repeats and answers.is_pending(end):
                    break

    def _repeat(self, run_id: str, key: str) -> None:
        self._deliveries.repeat(run_id, key, (each.key for each in self.events(run_id)[0]))
        self._repeats.add(key)
        self.done.discard(run_id)
        if run_id not in self.runs:
            current = self.runs[0]
            self.look()
            self.runs = deque([current, *(run for run in self.runs if run != current)])

    def _harmless(self) -> Iterator[Outgoing]:
        """Each job's next event and any START, but no child ahead of its parent's START."""
        jobs, unstarted = set(), set()
        for outgoing in self._pending():
            if outgoing.run_id not in unstarted and (outgoing.is_start or outgoing.job not in jobs):
                yield outgoing
            jobs.add(outgoing.job)
            if outgoing.is_start and not outgoing.is_child:
                unstarted.add(outgoing.run_id)

    def _pending(self) -> Iterator[Outgoing]:
        for run_id in self.runs:
            answers = self._deliveries.answers(run_id)
            if not answers.is_settled:
                yield from (p for p in self.events(run_id)[0] if answers.is_pending(p.key))

    def _read_events(self, run_id: str) -> tuple[list[Outgoing], bool]:
        """A run's events, and whether they are its last."""
        events, final = self._history.deliverable(run_id)
        return [Outgoing.of(run_id, event, is_alone=len(events) == 1) for event in events], final

    def _read_ends(self, run_id: str) -> dict[tuple[str, str], str]:
        return {each.job: each.key for each in self.events(run_id)[0] if not each.is_start}


def _shape(event: Event) -> list[object]:
    return [
        (side, entry["namespace"], entry["name"], entry.get("facets", {}).get("schema"))
        for side in ("inputs", "outputs")
        for entry in event.get(side, ())
    ]
