"""Leaves out of a run's end the costly facets that its START has just given.

Marquez adds up a run's events, yet in each it spends a statement on every field, and two on every
column's lineage. What stays is needed. An output's schema identifies its version. The START dates
that version, and a version's lineage is what Marquez had by that date.
"""

from __future__ import annotations

from typing import Any

from meltano_lineage.events import Event

_NEEDED_ONCE = {"inputs": "schema", "outputs": "columnLineage"}


def without_repeats(end: Event, start: Event) -> Event:
    """A copy, since events share their dictionaries. An end that differs in these stays whole."""
    if _columns(end) != _columns(start):
        return end
    return end | {
        side: [_without(facet, entry) for entry in end[side]]
        for side, facet in _NEEDED_ONCE.items()
        if end.get(side)
    }


def _columns(event: Event) -> list[object]:
    return [
        (side, entry["namespace"], entry["name"], entry.get("facets", {}).get(facet))
        for side in _NEEDED_ONCE
        for entry in event.get(side, ())
        for facet in _NEEDED_ONCE.values()
    ]


def _without(facet: str, entry: dict[str, Any]) -> dict[str, Any]:
    return entry | {"facets": {k: v for k, v in entry.get("facets", {}).items() if k != facet}}
