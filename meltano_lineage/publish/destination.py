"""What the publisher needs of a destination, and how a delivery can fail."""

from __future__ import annotations

from typing import Protocol

from meltano_lineage.errors import LineageError
from meltano_lineage.events import Event


class Destination(Protocol):
    name: str
    """Its identity in the store and in messages. It holds no credentials."""

    def send(self, event: Event) -> None:
        """Return only once the event is accepted; otherwise raise a `DeliveryError`."""

    def close(self) -> None: ...


class DeliveryError(LineageError):
    """An event was not accepted. The subclasses say whether to try again."""


class OutageError(DeliveryError):
    """The destination may well take the event later."""

    def __init__(self, reason: str, retry_after: float | None = 0) -> None:
        super().__init__(reason, "What is pending goes out with the next publish.")
        self.retry_after = retry_after
        """Seconds to wait at least. None where trying again now could deliver the event twice."""


class ServerFaultError(OutageError):
    """A 500, which Marquez answers both in an outage and to an event that it cannot store."""


class RejectedError(DeliveryError):
    """The destination will never take this event."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, "It is set aside; --replay sends it again.")


class RefusedError(DeliveryError):
    """The address or the credentials are wrong, so no event can pass."""
