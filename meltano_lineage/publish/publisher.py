"""Delivers a destination's pending runs, oldest first."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from meltano_lineage.core.debug import debug
from meltano_lineage.history import History
from meltano_lineage.publish.backlog import Backlog, Outgoing
from meltano_lineage.publish.destination import (
    EVENT_REFUSALS,
    DeliveryError,
    Destination,
)
from meltano_lineage.publish.marquez.destination import fitted_to_marquez
from meltano_lineage.publish.sender import RETRY_WITHIN_SECONDS, Sender
from meltano_lineage.sources.source import Progress
from meltano_lineage.store.database import LOCK_PATIENCE_SECONDS
from meltano_lineage.store.deliveries import Answers, Deliveries, Effort, SetAside
from meltano_lineage.store.runs import Selection

_PAUSES = (0.25, 1.0)
_MOST_PROBES = 256
_TURN_SECONDS = 2.0


@dataclass
class Receipt:
    destination: str
    events: int = 0
    """How many it accepted."""
    set_aside: list[SetAside] = field(default_factory=list)
    """Those that this call set aside."""
    runs_pending: int = 0
    error: DeliveryError | None = None
    """Why delivery stopped."""


def publish(
    history: History,
    destination: Destination,
    selection: Selection,
    *,
    replay: bool = False,
    retry: bool = True,
    deadline: float = math.inf,
    progress: Progress | None = None,
) -> Receipt:
    """Deliver the selected runs' events that the destination has not had, oldest run first.

    With `retry`, that includes those set aside. With a `deadline`, a moment of `time.monotonic`,
    it stops by then, and raises `BusyError` rather than queue behind another publisher.
    """
    turn = min(_TURN_SECONDS, (deadline - time.monotonic()) / 2)
    with history.lock("publish", LOCK_PATIENCE_SECONDS if deadline == math.inf else turn):
        deliveries = history.deliveries(destination.name, selection.environment)
        if replay:
            deliveries.reopen(selection)
        backlog = Backlog(history, deliveries, selection, retry=retry)
        notes = history.marquez_notes(destination.name)
        with fitted_to_marquez(destination, notes, deadline, replay=replay) as fitted:
            publisher = _Publisher(fitted, deliveries, backlog, deadline)
            receipt = publisher.deliver_all(progress)
            publisher.save_effort(history.settings.timeout)
        return receipt


class _Publisher:
    """A refusal may mean an outage, or an event that the server cannot store.

    To learn which, later events are sent early, as probes. A refusal counts against an event only
    once the server has accepted another after it.
    """

    def __init__(
        self, destination: Destination, deliveries: Deliveries, backlog: Backlog, deadline: float
    ) -> None:
        self._deliveries, self._backlog = deliveries, backlog
        self._effort = deliveries.effort()
        self._sender = Sender(destination, self._effort.patience, deadline)
        self._retry_until = (time.monotonic() + deadline) / 2  # The rest is for new events.
        self._receipt = Receipt(destination.name)
        self._set_aside: dict[str, SetAside] = {}
        self._refused_again: list[tuple[Outgoing, str]] = []

    def deliver_all(self, progress: Progress | None) -> Receipt:
        backlog, receipt = self._backlog, self._receipt
        try:
            while backlog.runs or backlog.look():
                self._deliver_run(backlog.runs[0])
                backlog.done.add(backlog.runs.popleft())
                if progress:
                    progress(len(backlog.done), len(backlog.done) + len(backlog.runs))
        except DeliveryError as error:
            receipt.error, receipt.runs_pending = error, len(backlog.runs)
        receipt.set_aside = list(self._set_aside.values())
        return receipt

    def save_effort(self, timeout: float) -> None:
        probes = self._effort.probes
        if isinstance(self._receipt.error, EVENT_REFUSALS):
            probes = min(2 * probes, _MOST_PROBES)
        elif not self._receipt.error:
            probes = Effort().probes
        if (effort := Effort(self._sender.next_patience(timeout), probes)) != self._effort:
            self._deliveries.save_effort(effort)

    def _deliver_run(self, run_id: str) -> None:
        answers = self._deliveries.answers(run_id)
        if answers.is_settled and time.monotonic() > self._retry_until:
            return
        self._sender.require_time()
        events, final = self._backlog.events(run_id)
        may_overlap = True
        for position, outgoing in enumerate(events):
            if may_overlap and outgoing.is_child and self._is_ready_for_several(answers):
                children = [
                    e for e in events[position:] if e.is_child and answers.is_pending(e.key)
                ]
                for accepted in self._sender.send_several(children):
                    self._record_in_order(accepted)
                # What is left after a failure goes one at a time.
                may_overlap, answers = False, self._deliveries.answers(run_id)
            if answers.is_pending(outgoing.key):
                if self._deliver(outgoing):
                    continue
            elif outgoing.key not in answers.to_retry:
                continue
            self._retry(outgoing)
            answers = self._deliveries.answers(run_id)
        if final:
            self._deliveries.settle(run_id)

    def _is_ready_for_several(self, answers: Answers) -> bool:
        """The destination has shown that it is up, and has refused nothing of this run."""
        return self._receipt.events > 0 and not answers.refused and self._sender.takes_several()

    def _deliver(self, outgoing: Outgoing) -> bool:
        """Say whether the event was accepted. If not, it has been set aside."""
        try:
            self._sender.send(outgoing.event, _PAUSES)
        except EVENT_REFUSALS as error:
            if not self._probe(outgoing, error.reason):
                raise
            return False
        self._record_in_order(outgoing)
        return True

    def _record_in_order(self, accepted: Outgoing) -> None:
        if self._backlog.undoes_newer(accepted):
            with self._deliveries.transaction():
                self._record(accepted)
                self._backlog.restore_order(accepted)
        else:
            self._record(accepted)

    def _retry(self, outgoing: Outgoing) -> None:
        is_new = outgoing.key in self._set_aside
        if not is_new and (time.monotonic() > self._retry_until or not self._backlog.retry):
            return
        try:
            self._sender.send(outgoing.event)
        except EVENT_REFUSALS as error:
            if not is_new:
                self._refused_again.append((outgoing, error.reason))
            return
        with self._deliveries.transaction():
            self._record(outgoing)
            self._backlog.restore_order(outgoing)
        self._set_aside.pop(outgoing.key, None)

    def _probe(self, failed: Outgoing, reason: str) -> bool:
        """Say whether a later event passes. If so, those refused before it are set aside."""
        refused = {failed.key: (failed, reason)}
        has_stalled = self._effort.probes > Effort().probes
        # A server that has just taken one event and refused another is up: search further.
        is_up, now = bool(self._set_aside), time.monotonic()
        most = math.inf if is_up else self._effort.probes
        deadline = now + RETRY_WITHIN_SECONDS * (3 if is_up or has_stalled else 1)
        in_order_until = now + RETRY_WITHIN_SECONDS * is_up
        for probe in self._backlog.probes(in_order_until, overtaking=has_stalled):
            if probe.key in refused:
                continue
            try:
                self._sender.send(probe.event)
            except EVENT_REFUSALS as error:
                refused[probe.key] = probe, error.reason
                if len(refused) > most or time.monotonic() > deadline:
                    break
            else:
                with self._deliveries.transaction():
                    self._record(probe)
                    for outgoing, why in refused.values():
                        self._put_aside(outgoing, why)
                return True
        return False

    def _put_aside(self, outgoing: Outgoing, reason: str) -> None:
        debug("event set aside", title=outgoing.title)
        self._deliveries.record(outgoing.run_id, outgoing.key, outgoing.title, reason)
        self._set_aside[outgoing.key] = SetAside(self._receipt.destination, outgoing.title, reason)

    def _record(self, accepted: Outgoing) -> None:
        self._deliveries.record(accepted.run_id, accepted.key)
        self._receipt.events += 1
        while self._refused_again:
            outgoing, reason = self._refused_again.pop()
            self._deliveries.count_retry(outgoing.run_id, outgoing.key, reason)
