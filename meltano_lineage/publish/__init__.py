"""Delivery of events: in order, once, and only counted when the other side has accepted them."""

from meltano_lineage.publish.configuration import open_destinations
from meltano_lineage.publish.destination import Destination, RefusedError
from meltano_lineage.publish.publisher import Receipt, publish

__all__ = ["Destination", "Receipt", "RefusedError", "open_destinations", "publish"]
