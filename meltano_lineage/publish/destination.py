"""What the publisher needs of a destination, and how a delivery can fail."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from meltano_lineage.errors import LineageError
from meltano_lineage.events import Event

_LONGEST_WAIT_SECONDS = 300
_STAYS_PENDING = "What is pending goes out with the next publish."


class Destination(Protocol):
    name: str
    """Its identity in the store and in messages. It holds no credentials."""

    def send(self, event: Event, patience: float) -> None:
        """Return only once the event is accepted; otherwise raise a `DeliveryError`.

        Wait for the answer `patience` times as long as the timeout.
        """

    def close(self) -> None: ...


@runtime_checkable
class ParallelDestination(Destination, Protocol):
    """Its `send` is these three steps, of which only `post` may leave the calling thread."""

    def takes_several(self) -> bool:
        """Whether events of other jobs and datasets may be posted while one awaits its answer."""

    def prepare(self, event: Event) -> Event: ...

    def post(self, prepared: Event, patience: float) -> None: ...

    def note_accepted(self, prepared: Event) -> None: ...


def longer(timeout: float, patience: float) -> float:
    """How many seconds to wait for an answer."""
    return max(timeout, min(timeout * patience, _LONGEST_WAIT_SECONDS))


class DeliveryError(LineageError):
    """An event was not accepted. The subclasses say whether to try again."""


class OutageError(DeliveryError):
    """The destination may well take the event later."""

    def __init__(self, reason: str, retry_after: float | None = 0) -> None:
        super().__init__(reason, _STAYS_PENDING)
        self.retry_after = retry_after
        """Seconds to wait at least. None where trying again now could deliver the event twice."""


class NoAnswerError(OutageError):
    """The destination may have the event, or may only be slow."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, None)


class OutOfTimeError(DeliveryError):
    """The caller's deadline leaves no time for another event."""

    def __init__(self, needed: float) -> None:
        super().__init__("The time for publishing is used up.", _STAYS_PENDING)
        self.needed = needed
        """The seconds that one more event may take."""


class ServerFaultError(OutageError):
    """A 500, which Marquez answers both in an outage and to an event that it cannot store."""


class RejectedError(DeliveryError):
    """The destination blames the event, as a broken gateway does for every event."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, _STAYS_PENDING)


EVENT_REFUSALS = (RejectedError, ServerFaultError)
"""These are the event's fault only if another event passes."""


class RefusedError(DeliveryError):
    """The address or the credentials are wrong, so no event can pass."""
