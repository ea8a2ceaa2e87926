"""Sends events within the time that a publish has."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.events import Event
from meltano_lineage.publish.backlog import Outgoing
from meltano_lineage.publish.destination import (
    DeliveryError,
    Destination,
    NoAnswerError,
    OutageError,
    OutOfTimeError,
    ParallelDestination,
    RejectedError,
)
from meltano_lineage.publish.independence import Unsent

RETRY_WITHIN_SECONDS = 4.0  # With a last attempt that cannot connect, that stays under ten.
_PATIENCE_STEP = 4
_MOST_PATIENCE = _PATIENCE_STEP**6
_SPARE_SECONDS = 0.25
_AT_ONCE = 4


class _Answer(NamedTuple):
    outgoing: Outgoing
    prepared: Event
    error: Exception | None


class Sender:
    def __init__(self, destination: Destination, patience: float, deadline: float) -> None:
        self._destination, self._patience, self._deadline = destination, patience, deadline
        self._slowest = 0.0
        self._is_unanswered = False

    def send(self, event: Event, pauses: Sequence[float] = ()) -> None:
        """Try once, and once more after each pause for as long as there is an outage."""
        deadline = self._last_retry()
        for pause in pauses:
            try:
                return self._send_once(event)
            except OutageError as error:
                _wait_out(error, pause, deadline)
        return self._send_once(event)

    def send_several(self, events: Sequence[Outgoing]) -> Iterator[Outgoing]:
        """Try independent events at once, and give each as it is accepted.

        After a failure none is begun, and those in flight are awaited. It is raised unless `send`
        may try the event again.
        """
        destination = self._destination
        assert isinstance(destination, ParallelDestination)
        unsent, answers = Unsent(events), SimpleQueue[_Answer]()
        in_flight: dict[str, Outgoing] = {}
        errors: list[Exception] = []
        while True:
            has_room = not errors and answers.empty() and len(in_flight) < _AT_ONCE
            if has_room and (outgoing := unsent.take(in_flight.values())):
                try:
                    self._begin(destination, outgoing, answers)
                    in_flight[outgoing.key] = outgoing
                except DeliveryError as error:
                    errors.append(error)
            elif in_flight:
                answer = self._next_answer(answers)
                del in_flight[answer.outgoing.key]
                if answer.error:
                    errors.append(answer.error)
                else:
                    destination.note_accepted(answer.prepared)
                    yield answer.outgoing
            else:
                return self._recover(errors)

    def takes_several(self) -> bool:
        destination = self._destination
        return isinstance(destination, ParallelDestination) and destination.takes_several()

    def next_patience(self, timeout: float) -> float:
        """More after a missing answer, and the least again once answers come in time."""
        if self._is_unanswered:
            return min(self._patience * _PATIENCE_STEP, _MOST_PATIENCE)
        return 1 if 0 < self._slowest < timeout / 2 else self._patience

    def require_time(self) -> None:
        """Stop early, since an event whose answer is cut off has to be sent again."""
        needed = 1.5 * self._slowest + _SPARE_SECONDS
        if time.monotonic() + needed > self._deadline:
            raise OutOfTimeError(needed)

    def _send_once(self, event: Event) -> None:
        self.require_time()
        with self._until_deadline(), self._timed():
            self._destination.send(event, self._patience)

    def _begin(
        self, destination: ParallelDestination, outgoing: Outgoing, answers: SimpleQueue[_Answer]
    ) -> None:
        self.require_time()
        with self._until_deadline():
            prepared = destination.prepare(outgoing.event)

        def post() -> None:
            try:
                with self._timed():  # A server with one core answers each that much later.
                    destination.post(prepared, self._patience * _AT_ONCE)
            except Exception as error:
                answers.put(_Answer(outgoing, prepared, error))
            else:
                answers.put(_Answer(outgoing, prepared, None))

        # Not in a pool, whose threads would keep the process past its deadline.
        threading.Thread(target=post, daemon=True).start()

    def _next_answer(self, answers: SimpleQueue[_Answer]) -> _Answer:
        began = time.monotonic()
        with suppress(Empty):
            return answers.get(timeout=min(max(self._deadline - began, 0), threading.TIMEOUT_MAX))
        raise self._cut_off(began)

    def _recover(self, errors: Sequence[Exception]) -> None:
        deadline = self._last_retry()
        for error in errors:
            if not isinstance(error, OutageError | RejectedError):
                raise error
        if outages := [error for error in errors if isinstance(error, OutageError)]:
            worst = max(outages, key=lambda e: math.inf if e.retry_after is None else e.retry_after)
            _wait_out(worst, 0, deadline)

    def _last_retry(self) -> float:
        return min(time.monotonic() + RETRY_WITHIN_SECONDS, self._deadline)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except NoAnswerError:
            self._is_unanswered = True
            raise
        self._slowest = max(self._slowest, time.monotonic() - began)

    @contextmanager
    def _until_deadline(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            with interrupted_at(self._deadline):
                yield
        except Overdue:
            raise self._cut_off(began) from None

    def _cut_off(self, began: float) -> NoAnswerError:
        name, seconds = self._destination.name, max(self._deadline - began, 0)
        return NoAnswerError(f"{name} did not answer in the {seconds:.0f} s left.")


def _wait_out(outage: OutageError, pause: float, deadline: float) -> None:
    """Raise it where the next try would come too late, or could deliver the event twice."""
    wait = None if outage.retry_after is None else max(pause, outage.retry_after)
    if wait is None or time.monotonic() + wait > deadline:
        raise outage
    time.sleep(wait)
