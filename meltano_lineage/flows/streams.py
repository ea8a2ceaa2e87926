"""Which streams a run synced, and with which columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from meltano_lineage.datasets import JsonSchema
from meltano_lineage.evidence import Evidence
from meltano_lineage.flows.rows import record_count
from meltano_lineage.project.catalogs import CatalogStream


class SyncedStream(NamedTuple):
    id: str
    logged_as: str
    entry: CatalogStream | None
    logged_schema: JsonSchema | None


def synced_streams(evidence: Evidence) -> Iterator[SyncedStream]:
    run, catalog = evidence.run, evidence.setup.catalog
    uses = Counter(entry.stream for entry in catalog.values())
    by_name = {e.stream: e for e in catalog.values() if uses[e.stream] == 1} | catalog
    synced: dict[str, SyncedStream] = {}
    for name, activity in run.extracted.items():
        entry = by_name.get(name)
        # An unselected parent is walked for its children, and a timer may be tagged with a URL.
        emitted = record_count(activity) or activity.schema is not None or name in run.loaded
        if catalog and not emitted and not (entry and entry.selected):
            continue
        stream = SyncedStream(entry.id if entry else name, name, entry, activity.schema)
        if twin := synced.get(stream.id):  # logged under both its id and its name
            stream = stream._replace(
                logged_as=twin.logged_as if record_count(activity) is None else name,
                logged_schema=stream.logged_schema or twin.logged_schema,
            )
        synced[stream.id] = stream
    if synced:
        yield from synced.values()
    elif run.result == "COMPLETE":  # a tap that names no stream has synced its selection
        for entry in catalog.values():
            if entry.selected:
                yield SyncedStream(entry.id, entry.id, entry, None)
