"""Event files: one JSON object a line."""

from __future__ import annotations

from collections.abc import Iterable
from typing import BinaryIO

from meltano_lineage.events.core import Event, encode


def write_events(events: Iterable[Event], stream: BinaryIO) -> int:
    """Write the events and return how many there were."""
    count = 0
    for event in events:
        stream.write(encode(event) + b"\n")
        count += 1
    return count
