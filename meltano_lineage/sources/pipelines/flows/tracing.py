"""Compose a run's evidence into flows, hop by hop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from itertools import product
from typing import NamedTuple

import msgspec

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.events.facets import MAPS_DISAGREE
from meltano_lineage.settings import Settings
from meltano_lineage.settings.labels import label, label_fields, open_labels
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.flows.candidates import EXACT_FIX, Candidates, Chain
from meltano_lineage.sources.pipelines.flows.drift import (
    Drift,
    catalog_title,
    logged_drift,
    with_catalog_title,
)
from meltano_lineage.sources.pipelines.flows.endpoints import Extraction, Loading
from meltano_lineage.sources.pipelines.flows.hops import Hop, TracedStream
from meltano_lineage.sources.pipelines.flows.model import EXTRACTOR, Flow, Output, Routes
from meltano_lineage.sources.pipelines.flows.needs import selectable
from meltano_lineage.sources.pipelines.flows.paths import (
    Stage,
    StreamPath,
    agreement,
    follow,
    stops,
)
from meltano_lineage.sources.pipelines.flows.proven import proven
from meltano_lineage.sources.pipelines.flows.reconciling import Reconciler
from meltano_lineage.sources.pipelines.flows.rows import record_count
from meltano_lineage.sources.pipelines.flows.streams import (
    SHOW_COLUMNS_FIX,
    SyncedStreams,
    extractor_output,
    logged_columns,
)
from meltano_lineage.store.evidence.pipelines import PipelineEvidence

_REMEMBERED_SHAPES = 64


class Tracer:
    """Traces each distinct shape of run once."""

    def __init__(self, settings_of: Callable[[str | None], Settings]) -> None:
        self._settings_of = settings_of
        self._routes: dict[Hashable, tuple[Routes, str]] = {}

    def routes(self, evidence: PipelineEvidence) -> Routes:
        shape, title = _shape(evidence), catalog_title(evidence)
        if (known := self._routes.get(shape)) is None:
            if len(self._routes) == _REMEMBERED_SHAPES:
                del self._routes[next(iter(self._routes))]
            settings = self._settings_of(evidence.run.environment)
            known = self._routes[shape] = _routes(proven(evidence, settings), settings), title
        elif known[1] != title:
            known = self._routes[shape] = with_catalog_title(*known, title), title
        return known[0]


def _routes(evidence: PipelineEvidence, settings: Settings) -> Routes:
    """Source columns that only the loader's lines reveal take a second pass through the maps."""
    trace = _Trace(evidence, settings, {})
    routes = trace.routes()
    return _Trace(evidence, settings, trace.revised).routes() if trace.revised else routes


def _shape(evidence: PipelineEvidence) -> Hashable:
    """All that tracing reads of a run, but for the date in its catalog's title."""
    run = evidence.run
    columns = tuple(run.columns_read), frozenset(run.columns_written)  # Sinks log in any order.
    return (
        evidence.setup.digest,
        columns,
        msgspec.json.encode(
            (
                (
                    run.environment,
                    run.extractor,
                    run.state_id_suffix,
                    run.result == "COMPLETE",
                    run.sources,
                    run.targets,
                    run.versions,
                ),
                (run.mappers, run.mappings, run.processes, run.announced),
                [(hop.mapper, hop.mapping) for hop in run.hops],
                (run.reconciled, run.catalog_cached, run.catalog_discovered is None),
                [
                    [
                        (
                            name,
                            list(a.metrics),
                            bool(record_count(a)),
                            a.schema,
                            a.tagged,
                            a.from_change_log,
                            a.vanished,
                        )
                        for name, a in side.items()
                    ]
                    for side in (run.extracted, run.loaded)
                ],
                [(load.database, load.schema, load.table, load.path) for load in run.loads],
            )
        ),
    )


class _Trial(NamedTuple):
    """Every stream of the run, taken along one candidate chain of maps."""

    mappers: Chain
    paths: list[StreamPath]
    contradictions: int
    unexplained: set[str]
    """Streams that the loader received and that no path brings."""


class _Trace:
    def __init__(
        self, evidence: PipelineEvidence, settings: Settings, revised: dict[str, Drift]
    ) -> None:
        self._evidence = evidence
        self._run, self._setup, self._settings = evidence.run, evidence.setup, settings
        self._candidates = Candidates(evidence, settings)
        self._loading = Loading(evidence, settings)
        self._output = extractor_output(evidence, self._candidates)
        extraction = Extraction(evidence, settings)
        self._rule = extraction.rule
        synced = SyncedStreams(evidence, self._output, self._rule, self._loading, self._is_unmapped)
        self._streams, self._gaps = list(synced), synced.gaps
        self._drifts = logged_drift(self._run, self._streams, synced.index)
        self._drifts.update(revised)
        self._starts = [extraction.start(each, self._drifts[each.id]) for each in self._streams]
        self.revised: dict[str, Drift] = {}

    def routes(self) -> Routes:
        tried = self._best_trials()
        first = self._candidates.first_traced()
        for index, (flow, start) in enumerate(self._starts):
            paths = [each.paths[index] for each in tried]
            self._note_hops(flow, start, paths)
            entry = self._streams[index].entry
            flow.selectable = selectable(entry, start, paths, self._setup)
            for stream in self._outputs(flow, paths):
                self._loading.finish(flow, stream, entry.keys if entry else ())
            if first and not self._setup.extractor_maps:
                flow.received_as = start.name
        flows = [flow for flow, _ in self._starts]
        if self._run.reconciled:
            self._reconcile(flows)
        for (flow, start), synced in zip(self._starts, self._streams, strict=True):
            self._label(flow, start, synced.entry)
            if not set(flow.source_gaps).issuperset(flow.gaps):
                flow.selectable = None
        _drop_shared_counts([output for flow in flows for output in flow.outputs])
        names = [[hop.name for hop in each.mappers] for each in tried]
        certain = [name for name in names[0] if name and all(name in other for other in names)]
        return Routes(flows, certain, self._run_gaps())

    def _label(self, flow: Flow, start: TracedStream, entry: CatalogStream | None) -> None:
        settings, source = self._settings, flow.source
        alias = flow.extractor.any_account
        label(settings, source, flow.unselected, alias)
        is_obeyed = entry and not (self._rule and self._rule.emits_unselected)
        removed = entry.unselected_fields if entry and is_obeyed else []
        left_out = {c: entry.unselected[c] for c in flow.unselected} if entry else {}
        columns = left_out | (start.properties or {})
        flow.unselected = flow.unselected + label_fields(settings, source, columns, removed, alias)
        flow.open_labels = open_labels(settings, source, alias)
        for output in flow.outputs:
            label(settings, output.dataset)

    def _reconcile(self, flows: list[Flow]) -> None:
        reconciler = Reconciler(self._evidence, self._loading, flows, self._drifts)
        rediscovers = bool(self._rule and self._rule.rediscovers)
        for flow, stream in zip(flows, self._streams, strict=True):
            is_settled = stream.logged is not None or bool(self._drifts[stream.id].queried)
            reconciler.correct(flow, is_settled=is_settled, rediscovers=rediscovers)
            entry = stream.entry
            is_table = entry and entry.table_name and (entry.schema_name or entry.database_name)
            flow.follows_catalog = bool(is_table) and not rediscovers
        self._gaps += reconciler.gaps()
        self.revised = reconciler.revised

    def _is_unmapped(self, stream: str) -> bool:
        """Whether the extractor's own maps leave a stream as it is."""
        return not any(hop.touches(stream) for hops in self._candidates.extractor for hop in hops)

    def _best_trials(self) -> list[_Trial]:
        """The candidates that the log contradicts least."""
        candidates = self._candidates
        combinations = product(candidates.extractor, candidates.mappers, candidates.loader)
        tried = [self._try(*combination) for combination in combinations]
        fewest = min(each.contradictions for each in tried)
        best = [each for each in tried if each.contradictions == fewest]
        for each in (each for each in tried if each.contradictions > fewest):
            mappings = [hop.title for hop in each.mappers]
            debug("candidate rejected", mappings=mappings, contradictions=each.contradictions)
        if best[0].unexplained and not any(path.lost for path in best[0].paths):
            # Something that the config does not show has renamed streams.
            return [self._try((), (Hop(None, "a map that is not in the config", False),), ())]
        return best

    def _try(self, extractor: Chain, mappers: Chain, loader: Chain) -> _Trial:
        run, loading = self._run, self._loading
        stages: list[Stage] = [
            (extractor, self._output.get if extractor else None),
            (mappers, (lambda name: logged_columns(run.loaded.get(name))) if mappers else None),
            (loader, None),
        ]
        paths = [follow(start, stages) for _, start in self._starts]
        names = {stream.name for path in paths for stream in path.outputs}
        unexplained = loading.received - names
        if not (extractor or mappers or loader):
            unexplained -= self._setup.catalog.keys()
        absent = [
            stream
            for (flow, _), path in zip(self._starts, paths, strict=True)
            if run.result == "COMPLETE" and record_count(run.extracted.get(flow.logged_as))
            for stream in path.outputs
            if stream.counted_by == EXTRACTOR
            and loading.names_streams()
            and not loading.named(stream.name)
        ]
        contradictions = sum(path.contradictions for path in paths) + len(absent)
        if not any(path.lost for path in paths):
            contradictions += len(unexplained) + len(
                {*run.loads} - set(map(loading.load_of, names))
            )
        return _Trial(mappers, paths, contradictions, unexplained)

    def _note_hops(self, flow: Flow, start: TracedStream, paths: list[StreamPath]) -> None:
        flow.refusal = next((gap for path in paths for gap in path.refusals), None)
        flow.gaps += [flow.refusal] if flow.refusal else []
        distinct = {tuple(hop for hop, _ in path.steps): path for path in paths}
        first, *others = (stops(start, path) for path in distinct.values())
        flow.dropped = {c: by for c, by in first.items() if all(o.get(c) == by for o in others)}
        for hop in dict.fromkeys(hop for hops in distinct for hop in hops):
            if hop.evidence:
                flow.learned.append(hop.evidence)
            else:
                flow.gaps.append(
                    Gap(
                        f"What {hop.title} does to the streams is not known.",
                        "Have the mapper log lineage lines, as mapper-lineage does, or say in the "
                        "`connectors` setting which mapper it is `like`.",
                    )
                )

    def _outputs(self, flow: Flow, paths: list[StreamPath]) -> list[TracedStream]:
        """The streams that surely reached the loader."""
        agreed, whole = agreement([path.outputs for path in paths])
        if not whole:
            reason = f"{MAPS_DISAGREE} {flow.stream}."
            flow.gaps.append(Gap(reason, EXACT_FIX))
        loading = self._loading
        if loading.names_streams() and any(not hop.evidence for p in paths for hop, _ in p.steps):
            agreed = [stream for stream in agreed if loading.named(stream.name)]
        flow.is_lost = not agreed and any(p.lost or p.outputs for p in paths)
        if flow.is_lost and not flow.gaps:
            flow.gaps.append(Gap(f"It is not known where {flow.stream} went.", EXACT_FIX))
        return agreed

    def _run_gaps(self) -> list[Gap]:
        gaps = [*self._setup.gaps, *self._candidates.gaps, *self._gaps]
        if not self._run.extractor or not self._run.loader:
            silent = "loader" if self._run.extractor else "extractor"
            fix = "Use `meltano run` with state updates, on Meltano 3.4 or later."
            gaps.append(Gap(f"The log does not name the {silent}.", fix))
        is_silent = self._run.result == "COMPLETE" and not (self._streams or self._setup.catalog)
        if is_silent and self._run.reconciled and not gaps:
            reason = f"{self._run.extractor} has no catalog and logged none of its streams."
            gaps.append(Gap(reason, SHOW_COLUMNS_FIX))
        return gaps


def _drop_shared_counts(outputs: list[Output]) -> None:
    """A count that covers several streams belongs to none of them."""
    for counter in ("counted_as", "counted_by", "load"):
        uses = Counter(getattr(output, counter) for output in outputs)
        for output in outputs:
            if (count := getattr(output, counter)) != EXTRACTOR and uses[count] > 1:
                setattr(output, counter, None)
