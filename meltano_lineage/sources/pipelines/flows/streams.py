"""Which streams a run synced, and what the log shows of their columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.schemas import properties
from meltano_lineage.sources.pipelines.flows.candidates import Candidates
from meltano_lineage.sources.pipelines.flows.hops import Properties
from meltano_lineage.sources.pipelines.flows.rows import record_count
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import StreamActivity


class SyncedStream(NamedTuple):
    id: str
    logged_as: str
    entry: CatalogStream | None
    logged: Properties | None
    """Its columns before any map, where the log shows them."""


def logged_columns(activity: StreamActivity | None) -> Properties | None:
    return properties(activity.schema) if activity and activity.schema is not None else None


def extractor_output(evidence: PipelineEvidence, candidates: Candidates) -> dict[str, Properties]:
    """The streams that left the extractor, where SCHEMA messages or lineage lines show them."""
    first = candidates.first_traced()
    shown = {name: logged_columns(activity) for name, activity in evidence.run.extracted.items()}
    shown |= {name: first.received(name) for name in first.streams} if first else {}
    return {name: columns for name, columns in shown.items() if columns is not None}


def synced_streams(
    evidence: PipelineEvidence, output: dict[str, Properties], is_unmapped: Callable[[str], bool]
) -> Iterator[SyncedStream]:
    run, catalog = evidence.run, evidence.setup.catalog
    uses = Counter(entry.stream for entry in catalog.values())
    by_name = {e.stream: e for e in catalog.values() if uses[e.stream] == 1} | catalog
    synced: dict[str, SyncedStream] = {}
    for name in dict.fromkeys([*run.extracted, *output, *run.sources]):
        entry, activity = by_name.get(name), run.extracted.get(name) or StreamActivity()
        selected = bool(entry and entry.selected)
        if evidence.setup.extractor_maps and name in output and not (selected or activity.metrics):
            continue  # a name that the tap's own maps made
        # An unselected parent is walked for its children, and a timer may be tagged with a URL.
        if catalog and not (selected or record_count(activity) or name in output):
            continue
        logged = output.get(name) if is_unmapped(name) else None
        stream = SyncedStream(entry.id if entry else name, name, entry, logged)
        if twin := synced.get(stream.id):  # logged under both its id and its name
            stream = stream._replace(
                logged_as=twin.logged_as if record_count(activity) is None else name,
                logged=twin.logged if logged is None else logged,
            )
        synced[stream.id] = stream
    # A tap that counts nothing has synced its selection, unless we saw all that it sent.
    counts = any(activity.metrics for activity in run.extracted.values())
    if run.result == "COMPLETE" and not counts and (not output or evidence.setup.extractor_maps):
        for entry in catalog.values():
            if entry.selected:
                synced.setdefault(entry.id, SyncedStream(entry.id, entry.id, entry, None))
    yield from synced.values()
