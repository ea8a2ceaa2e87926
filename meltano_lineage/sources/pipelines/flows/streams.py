"""Which streams a run synced, and what the log shows of their columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from meltano_lineage.core.datasets import Gap
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.schemas import properties
from meltano_lineage.sources.pipelines.connectors.rules import Extractor
from meltano_lineage.sources.pipelines.flows.candidates import Candidates
from meltano_lineage.sources.pipelines.flows.catalog_index import CatalogIndex
from meltano_lineage.sources.pipelines.flows.hops import Properties
from meltano_lineage.sources.pipelines.flows.rows import record_count
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import StreamActivity

if TYPE_CHECKING:
    from meltano_lineage.sources.pipelines.flows.endpoints import Loading

SHOW_COLUMNS_FIX = (
    "Add a mapping of mapper-lineage with `config: {stream_maps: {}}` to the "
    "pipeline: it changes nothing, and logs the columns."
)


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


class SyncedStreams:
    """A name that the tap counted is a stream unless the catalog or the loader says otherwise."""

    def __init__(
        self,
        evidence: PipelineEvidence,
        output: dict[str, Properties],
        rule: Extractor | None,
        loading: Loading,
        is_unmapped: Callable[[str], bool],
    ) -> None:
        self._run, self._setup, self._output = evidence.run, evidence.setup, output
        self._rule, self._loading, self._is_unmapped = rule, loading, is_unmapped
        self.index = CatalogIndex(evidence.setup.catalog)
        self.gaps: list[Gap] = []
        self._synced: dict[str, SyncedStream] = {}
        self._doubtful: list[SyncedStream] = []
        self._vanished: set[str] = set()
        for name in dict.fromkeys([*self._run.extracted, *output, *self._run.sources]):
            self._read(name, self._run.extracted.get(name) or StreamActivity())
        self._add_uncounted()
        if self._run.reconciled:
            self._ask_loader()

    def __iter__(self) -> Iterator[SyncedStream]:
        return iter(self._synced.values())

    def _read(self, name: str, activity: StreamActivity) -> None:
        run, output = self._run, self._output
        entries = self.index.find(name, activity.tagged)
        if activity.vanished:
            self._vanished.update(entry.id for entry in entries if len(entries) == 1)
            return
        if len(entries) > 1:  # The count may be of any of these, or of all.
            self._add_selected(entries if run.result == "COMPLETE" else ())
            return
        entry = entries[0] if entries else None
        selected = bool(entry and entry.selected)
        if self._setup.extractor_maps and name in output and not (selected or activity.metrics):
            return  # a name that the tap's own maps made
        # An unselected parent is walked for its children, and a timer may be tagged with a URL.
        if self._setup.catalog and not (selected or record_count(activity) or name in output):
            return
        bare = activity.tagged[-1] if activity.tagged else name
        own = entry.id if entry else bare if bare in run.loaded or bare in output else name
        logged = output.get(name) if self._is_unmapped(name) else None
        stream = SyncedStream(own, name, entry, logged)
        is_shown = selected or name in output or own in output or name in run.sources
        if run.reconciled and not is_shown and (entry or activity.tagged):
            self._doubtful.append(stream)
            return
        if twin := self._synced.get(own):  # logged under both its id and its name
            stream = stream._replace(
                logged_as=twin.logged_as if record_count(activity) is None else name,
                logged=twin.logged if logged is None else logged,
            )
        self._synced[own] = stream

    def _add_selected(self, entries: Iterable[CatalogStream]) -> None:
        for entry in entries:
            if entry.selected and entry.id not in self._vanished:
                self._synced.setdefault(entry.id, SyncedStream(entry.id, entry.id, entry, None))

    def _add_uncounted(self) -> None:
        """A tap that need not count has synced its selection, unless we saw all that it sent."""
        run, rule = self._run, self._rule
        counted = {name for name, activity in run.extracted.items() if activity.metrics}
        if run.reconciled:
            counted &= {stream.logged_as for stream in self if rule is None or rule.counts_all}
        if run.result == "COMPLETE" and not counted and not self._is_all_shown():
            self._add_selected(self._setup.catalog.values())

    def _is_all_shown(self) -> bool:
        return bool(self._output) and not self._setup.extractor_maps

    def _ask_loader(self) -> None:
        """What the loader names was synced, unless another stream accounts for that table."""
        loading = self._loading
        taken = {loading.load_of(stream.id) for stream in self}

        def is_named(stream: str) -> bool:
            load = loading.load_of(stream)
            return loading.named(stream) and (load is None or load not in taken)

        if not self._is_all_shown():
            others = (e for e in self._setup.catalog.values() if e.id not in self._synced)
            self._add_selected([e for e in others if e.selected and is_named(e.id)])
        for stream in self._doubtful:
            if is_named(stream.id) or not self._is_contradicted(stream):
                self._synced.setdefault(stream.id, stream)
            elif not (loading.accounts_for_all() or self._is_all_shown()):
                self.gaps.append(
                    Gap(
                        f"{self._run.extractor} counted rows of {stream.id}, "
                        "which is not a selected stream of its catalog.",
                        SHOW_COLUMNS_FIX,
                    )
                )

    def _is_contradicted(self, stream: SyncedStream) -> bool:
        """Without a catalog, only by rows that nothing further on has seen under this name."""
        run, setup = self._run, self._setup
        if setup.catalog:
            return True
        if run.result != "COMPLETE" or not record_count(run.extracted.get(stream.logged_as)):
            return False
        is_mapped = run.mappers or setup.extractor_maps or setup.loader_maps
        return self._is_all_shown() or (self._loading.accounts_for_all() and not is_mapped)
