"""Which events of one run may be on their way at the same time."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from meltano_lineage.publish.backlog import Outgoing

_LOOK_AHEAD = 32


class Unsent:
    """Events in order. Each waits for the earlier ones that share its job or a dataset."""

    def __init__(self, events: Iterable[Outgoing]) -> None:
        self._events = {outgoing.key: outgoing for outgoing in events}

    def take(self, in_flight: Iterable[Outgoing]) -> Outgoing | None:
        """Remove and give the first event that need not wait."""
        busy = {name for outgoing in in_flight for name in _names(outgoing)}
        for outgoing in islice(self._events.values(), _LOOK_AHEAD):
            if busy.isdisjoint(names := _names(outgoing)):
                return self._events.pop(outgoing.key)
            busy |= names
        return None


def _names(outgoing: Outgoing) -> set[tuple[str, ...]]:
    entries = (*outgoing.event.get("inputs", ()), *outgoing.event.get("outputs", ()))
    return {("job", *outgoing.job), *(("dataset", e["namespace"], e["name"]) for e in entries)}
