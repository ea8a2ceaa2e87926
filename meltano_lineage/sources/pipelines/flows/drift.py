"""How a stream's columns differ from its catalog, which Meltano may have cached long ago."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import properties
from meltano_lineage.sources.pipelines.flows.catalog_index import CatalogIndex
from meltano_lineage.sources.pipelines.flows.hops import Properties
from meltano_lineage.sources.pipelines.flows.model import Routes
from meltano_lineage.sources.pipelines.flows.streams import SyncedStream
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import PipelineRun

UNTYPED_COLUMN: JsonSchema = {"type": []}
"""Unlike an empty schema, which some loaders drop."""


@dataclass
class Drift:
    queried: dict[str, None] | None = None
    """The columns in the tap's query."""
    added: dict[str, None] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)
    """Those that this stream or another has lost."""
    is_inherited: bool = False
    """Some of this was logged by an earlier run."""

    def apply(self, columns: Properties, unselected: Properties) -> Properties:
        known = columns | unselected
        sent = [name for name in known if name in (self.queried or columns)]
        return {
            name: known.get(name, UNTYPED_COLUMN)
            for name in (*sent, *(self.queried or ()), *self.added)
            if name not in self.removed
        }


def logged_drift(
    run: PipelineRun, streams: Iterable[SyncedStream], index: CatalogIndex
) -> dict[str, Drift]:
    """What the tap itself said, by stream id."""
    drifts: dict[str, Drift] = defaultdict(Drift)
    for logged in run.columns_read:
        if len(entries := index.find(logged.stream, logged.table)) == 1:
            drift, names = drifts[entries[0].id], dict.fromkeys(logged.names)
            if logged.kind == "all":
                drift.queried = (drift.queried or {}) | names
            elif not logged.earlier:
                drift.added |= names
            elif drift.queried is None and names.keys() - drift.added.keys():
                drift.added, drift.is_inherited = drift.added | names, True
    missing = Counter(each.names for each in run.columns_read if each.kind == "missing")
    for gone, times in missing.items():
        _remove(set(gone), times, streams, drifts)
    return drifts


def _remove(
    gone: set[str], times: int, streams: Iterable[SyncedStream], drifts: dict[str, Drift]
) -> None:
    """The tap logs these once for each table that has lost them, and does not name the table."""
    candidates = []
    for stream in streams:
        if stream.entry and gone <= properties(stream.entry.schema).keys():
            sent = drifts[stream.id].queried or stream.logged
            if sent is None:
                candidates.append(drifts[stream.id])
            elif gone.isdisjoint(sent):
                times -= 1
    for drift in candidates if times > 0 else ():
        (drift.removed if len(candidates) <= times else drift.doubtful).update(gone)


def catalog_title(evidence: PipelineEvidence) -> str:
    """The catalog that a run had, with its age. Without a record, the log may not show all."""
    run, is_recorded = evidence.run, evidence.setup.basis == "record"
    if not run.catalog_cached:
        return "the catalog"
    if run.catalog_discovered is None:
        return f"a catalog that {'is' if is_recorded else 'may be'} older than the run"
    time = f"{run.catalog_discovered:%Y-%m-%d %H:%M} UTC"
    return f"the catalog discovered at {time}{'' if is_recorded else ' or later'}"


def with_catalog_title(routes: Routes, old: str, new: str) -> Routes:
    """The routes of a run that differs only in when its catalog was discovered."""
    flows = [
        replace(
            flow,
            learned=[new if each == old else each for each in flow.learned],
            gaps=[Gap(gap.reason.replace(old, new), gap.fix) for gap in flow.gaps],
        )
        for flow in routes.flows
    ]
    return replace(routes, flows=flows)


def refresh_fix(evidence: PipelineEvidence) -> str:
    fix = (
        f"Set `use_cached_catalog: false` for {evidence.run.extractor} in meltano.yml, "
        "or run it with `--refresh-catalog` after each change of the source."
    )
    if evidence.run.catalog_discovered is None:
        fix += " If its `catalog` names a file, remove that setting."
    return fix


def unsettled(evidence: PipelineEvidence, stream: str) -> Gap:
    return Gap(
        f"{evidence.run.extractor} may have read other columns of {stream} than those of "
        f"{catalog_title(evidence)}, and the run's log does not list them.",
        refresh_fix(evidence),
    )
