"""Delivers a destination's pending runs, one event at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from meltano_lineage.core.debug import debug
from meltano_lineage.events import Event
from meltano_lineage.history import History
from meltano_lineage.publish.destination import (
    DeliveryError,
    Destination,
    OutageError,
    RejectedError,
    ServerFaultError,
)
from meltano_lineage.store.deliveries import Deliveries, SetAside
from meltano_lineage.store.runs import Selection

_PAUSES = (0.25, 1.0)
_MOST_PROBES = 4
_RETRY_WITHIN_SECONDS = 4.0  # With a last attempt that cannot connect, that stays under ten.
_Progress = Callable[[int, int], None]


@dataclass
class Receipt:
    destination: str
    events: int = 0
    """How many it accepted."""
    set_aside: list[SetAside] = field(default_factory=list)
    runs_pending: int = 0
    error: DeliveryError | None = None
    """Why delivery stopped."""


def publish(
    history: History,
    destination: Destination,
    selection: Selection,
    *,
    replay: bool = False,
    progress: _Progress | None = None,
) -> Receipt:
    """Deliver the selected runs' events that the destination has not had, oldest run first."""
    with history.lock("publish"):
        deliveries = history.deliveries(destination.name, selection.environment)
        if replay:
            deliveries.reopen(selection)
        return _Publisher(history, destination, deliveries).deliver_all(selection, progress)


class _Pending(NamedTuple):
    """An event to deliver, and the stored run that it belongs to."""

    run_id: str
    event: Event
    key: str
    is_start: bool
    is_child: bool
    """The event is about a child of the stored run, such as a stream."""

    @classmethod
    def of(cls, run_id: str, event: Event) -> _Pending:
        subject = event["run"]["runId"] if "run" in event else run_id
        is_start = event.get("eventType") == "START"
        key = f"{subject} {'start' if is_start else 'end'}"
        return cls(run_id, event, key, is_start, subject != run_id)


class _Publisher:
    """A 500 may mean an outage, or an event that the server cannot store.

    To learn which, a later event is sent early, as a probe. If the server accepts that one, the
    failed event gets one more try and is then set aside.
    """

    def __init__(self, history: History, destination: Destination, deliveries: Deliveries) -> None:
        self._history, self._destination, self._deliveries = history, destination, deliveries
        self._receipt = Receipt(destination.name)
        self._sent_early: set[str] = set()

    def deliver_all(self, selection: Selection, progress: _Progress | None) -> Receipt:
        runs = self._deliveries.pending(selection)
        for position, run_id in enumerate(runs):
            try:
                self._deliver_run(run_id, islice(runs.items(), position + 1, None))
            except DeliveryError as error:
                self._receipt.error, self._receipt.runs_pending = error, len(runs) - position
                break
            if progress:
                progress(position + 1, len(runs))
        return self._receipt

    def _pending(self, run_id: str) -> tuple[list[_Pending], bool]:
        """A run's unanswered events, and whether they are its last."""
        events, final = self._history.deliverable(run_id)
        answered = self._deliveries.answered(run_id)
        pending = (_Pending.of(run_id, event) for event in events)
        return [each for each in pending if each.key not in answered], final

    def _deliver_run(self, run_id: str, later_runs: Iterator[tuple[str, str]]) -> None:
        events, final = self._pending(run_id)
        server_is_up = False
        for position, pending in enumerate(events):
            if pending.key in self._sent_early:
                continue
            try:
                self._deliver(pending, server_is_up=server_is_up)
            except ServerFaultError:
                probes = self._probes(pending, events[position + 1 :], later_runs)
                if (probe := self._first_accepted(probes)) is None:
                    raise
                # A parent's event is the last probe there is, so it counts for the rest of the run.
                server_is_up = not probe.is_child
                self._deliver(pending, server_is_up=True, pauses=())
        if final:
            self._deliveries.settle(run_id)

    def _deliver(
        self, pending: _Pending, *, server_is_up: bool, pauses: Sequence[float] = _PAUSES
    ) -> None:
        """Get the event accepted or set aside."""
        event = pending.event
        try:
            self._send(event, pauses)
        except (RejectedError, ServerFaultError) as error:
            if isinstance(error, ServerFaultError) and not server_is_up:
                raise
            kind, job = event.get("eventType", "event"), event["job"]["name"]
            title = f"{kind} of {job} at {event['eventTime']}"
            why = "rejected" if isinstance(error, RejectedError) else "500, but a later one passed"
            debug("event set aside", title=title, why=why)
            self._deliveries.record(pending.run_id, pending.key, title, error.reason)
            self._receipt.set_aside.append(SetAside(self._destination.name, title, error.reason))
        else:
            self._deliveries.record(pending.run_id, pending.key)
            self._receipt.events += 1

    def _send(self, event: Event, pauses: Sequence[float]) -> None:
        deadline = time.monotonic() + _RETRY_WITHIN_SECONDS
        for pause in pauses:
            try:
                return self._destination.send(event)
            except OutageError as error:
                wait = None if error.retry_after is None else max(pause, error.retry_after)
                if wait is None or time.monotonic() + wait > deadline:
                    raise
                time.sleep(wait)
        return self._destination.send(event)

    def _probes(
        self, failed: _Pending, rest: list[_Pending], later_runs: Iterator[tuple[str, str]]
    ) -> Iterator[_Pending]:
        """Later events that change no edge or state by arriving before the failed one."""
        if failed.is_child:
            rest = [each for each in rest if each.key not in self._sent_early]
            yield from islice((each for each in rest if each.is_start), 1)
            yield from (each for each in rest if not each.is_child)
        tried: set[str] = set()
        for run_id, job in later_runs:
            for first in self._pending(run_id)[0][:1] if job not in tried else ():
                if not first.is_child and (first.is_start or "run" not in first.event):
                    tried.add(job)
                    yield first

    def _first_accepted(self, probes: Iterator[_Pending]) -> _Pending | None:
        deadline = time.monotonic() + _RETRY_WITHIN_SECONDS
        for probe in islice(probes, _MOST_PROBES):
            try:
                self._destination.send(probe.event)
            except (RejectedError, ServerFaultError):
                if time.monotonic() > deadline:
                    break
            else:
                self._deliveries.record(probe.run_id, probe.key)
                self._sent_early.add(probe.key)
                self._receipt.events += 1
                return probe
        return None
