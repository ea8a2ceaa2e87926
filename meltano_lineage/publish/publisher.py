"""Delivers a destination's pending runs, one event at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from meltano_lineage.events import Event
from meltano_lineage.history import History
from meltano_lineage.publish.destination import (
    DeliveryError,
    Destination,
    OutageError,
    RejectedError,
    ServerFaultError,
)
from meltano_lineage.store import Deliveries, Selection, SetAside

_PAUSES = (0.25, 1.0)
_MOST_PROBES = 4
_RETRY_WITHIN_SECONDS = 4.0  # With a last attempt that cannot connect, that stays under ten.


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
    progress: Callable[[int, int], None] | None = None,
) -> Receipt:
    """Deliver the selected runs' events that the destination has not had, oldest run first."""
    with history.lock("publish"):
        deliveries = history.deliveries(destination.name, selection.environment)
        if replay:
            deliveries.reopen(selection)
        return _Delivery(history, destination, deliveries).deliver_all(
            deliveries.pending(selection), progress
        )


class _Parcel(NamedTuple):
    """An event, and the stored run that it belongs to."""

    run_id: str
    event: Event

    @property
    def subject(self) -> str:
        """The run that the event is about, which may be a child of the stored one."""
        subject: str = self.event["run"]["runId"] if "run" in self.event else self.run_id
        return subject

    @property
    def is_about_parent(self) -> bool:
        return self.subject == self.run_id

    @property
    def is_start(self) -> bool:
        return self.event.get("eventType") == "START"

    @property
    def title(self) -> str:
        event = self.event
        return (
            f"{event.get('eventType', 'event')} of {event['job']['name']} at {event['eventTime']}"
        )

    @property
    def key(self) -> str:
        return f"{self.subject} {'start' if self.is_start else 'end'}"


class _Delivery:
    def __init__(self, history: History, destination: Destination, deliveries: Deliveries) -> None:
        self._history, self._destination, self._deliveries = history, destination, deliveries
        self._receipt = Receipt(destination.name)
        self._answered_early: set[str] = set()

    def deliver_all(
        self, pending: dict[str, str], progress: Callable[[int, int], None] | None
    ) -> Receipt:
        for position, run_id in enumerate(pending):
            try:
                self._deliver_run(run_id, islice(pending.items(), position + 1, None))
            except DeliveryError as error:
                self._receipt.error, self._receipt.runs_pending = error, len(pending) - position
                break
            if progress:
                progress(position + 1, len(pending))
        return self._receipt

    def _parcels(self, run_id: str) -> tuple[list[_Parcel], bool]:
        """A run's unanswered events, and whether they are its last."""
        events, final = self._history.deliverable(run_id)
        answered = self._deliveries.answered(run_id)
        parcels = (_Parcel(run_id, event) for event in events)
        return [parcel for parcel in parcels if parcel.key not in answered], final

    def _deliver_run(self, run_id: str, later_runs: Iterator[tuple[str, str]]) -> None:
        parcels, final = self._parcels(run_id)
        vouched_for = False
        for position, parcel in enumerate(parcels):
            if parcel.key in self._answered_early:
                continue
            try:
                self._deliver(parcel, last_chance=vouched_for)
            except ServerFaultError:
                probe = self._first_to_pass(
                    self._probes(parcel, parcels[position + 1 :], later_runs)
                )
                if probe is None:
                    raise
                # A parent's event is the last resort, so it answers for the rest of this run.
                vouched_for = probe.is_about_parent
                self._deliver(parcel, last_chance=True, pauses=())
        if final:
            self._deliveries.settle(run_id)

    def _deliver(
        self, parcel: _Parcel, *, last_chance: bool, pauses: Sequence[float] = _PAUSES
    ) -> None:
        """Get the event accepted or set aside."""
        try:
            self._send(parcel.event, pauses)
        except (RejectedError, ServerFaultError) as error:
            if isinstance(error, ServerFaultError) and not last_chance:
                raise
            title = parcel.title
            self._deliveries.record(parcel.run_id, parcel.key, title, error.reason)
            self._receipt.set_aside.append(SetAside(self._destination.name, title, error.reason))
        else:
            self._deliveries.record(parcel.run_id, parcel.key)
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
        self, suspect: _Parcel, rest: list[_Parcel], later_runs: Iterator[tuple[str, str]]
    ) -> Iterator[_Parcel]:
        """Later events that can overtake the suspect and change no edge or state by it."""
        if not suspect.is_about_parent:
            rest = [parcel for parcel in rest if parcel.key not in self._answered_early]
            yield from islice((parcel for parcel in rest if parcel.is_start), 1)
            yield from (parcel for parcel in rest if parcel.is_about_parent)
        tried: set[str] = set()
        for run_id, job in later_runs:
            for parcel in self._parcels(run_id)[0][:1] if job not in tried else ():
                if parcel.is_about_parent and (parcel.is_start or "run" not in parcel.event):
                    tried.add(job)
                    yield parcel

    def _first_to_pass(self, probes: Iterator[_Parcel]) -> _Parcel | None:
        """Tell a server that is unwell from an event that it cannot store."""
        deadline = time.monotonic() + _RETRY_WITHIN_SECONDS
        for probe in islice(probes, _MOST_PROBES):
            try:
                self._destination.send(probe.event)
            except (RejectedError, ServerFaultError):
                if time.monotonic() > deadline:
                    break
            else:
                self._deliveries.record(probe.run_id, probe.key)
                self._answered_early.add(probe.key)
                self._receipt.events += 1
                return probe
        return None
