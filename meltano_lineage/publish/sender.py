"""Sends single events within the time that a publish has."""

from __future__ import annotations

import time
from collections.abc import Sequence

from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.events import Event
from meltano_lineage.publish.destination import (
    Destination,
    NoAnswerError,
    OutageError,
    OutOfTimeError,
)

RETRY_WITHIN_SECONDS = 4.0  # With a last attempt that cannot connect, that stays under ten.
_PATIENCE_STEP = 4
_MOST_PATIENCE = _PATIENCE_STEP**6
_SPARE_SECONDS = 0.25


class Sender:
    def __init__(self, destination: Destination, patience: float, deadline: float) -> None:
        self._destination, self._patience, self._deadline = destination, patience, deadline
        self._slowest = 0.0
        self._is_unanswered = False

    def send(self, event: Event, pauses: Sequence[float] = ()) -> None:
        """Try once, and once more after each pause for as long as there is an outage."""
        deadline = min(time.monotonic() + RETRY_WITHIN_SECONDS, self._deadline)
        for pause in pauses:
            try:
                return self._send_once(event)
            except OutageError as error:
                wait = None if error.retry_after is None else max(pause, error.retry_after)
                if wait is None or time.monotonic() + wait > deadline:
                    raise
                time.sleep(wait)
        return self._send_once(event)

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
        began = time.monotonic()
        try:
            with interrupted_at(self._deadline):
                self._destination.send(event, self._patience)
        except Overdue:
            name, seconds = self._destination.name, self._deadline - began
            raise NoAnswerError(f"{name} did not answer in the {seconds:.0f} s left.") from None
        except NoAnswerError:
            self._is_unanswered = True
            raise
        self._slowest = max(self._slowest, time.monotonic() - began)
