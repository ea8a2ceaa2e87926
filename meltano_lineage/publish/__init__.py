"""Delivery of events: in order, once, and only counted when the other side has accepted them."""

from meltano_lineage.publish.configuration import open_destinations
from meltano_lineage.publish.destination import (
    DeliveryError,
    Destination,
    OutageError,
    RefusedError,
)
from meltano_lineage.publish.publisher import Receipt, publish

__all__ = [
    "DeliveryError",
    "Destination",
    "OutageError",
    "Receipt",
    "RefusedError",
    "open_destinations",
    "publish",
]
