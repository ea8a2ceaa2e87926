"""The flows of a run, checked against the tables and columns that its loader logged."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from meltano_lineage.core.datasets import Column, Dataset, Gap
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.literals import STARS
from meltano_lineage.singer.flattening import SEPARATOR
from meltano_lineage.sources.pipelines.connectors.identifiers import postgres_cut, postgres_fold
from meltano_lineage.sources.pipelines.flows.column_lists import ColumnLists
from meltano_lineage.sources.pipelines.flows.drift import Drift, refresh_fix, unsettled
from meltano_lineage.sources.pipelines.flows.endpoints import Loading
from meltano_lineage.sources.pipelines.flows.model import Flow, Output
from meltano_lineage.sources.pipelines.flows.streams import SHOW_COLUMNS_FIX
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import LoggedColumns

_MOST_NAMED = 5
_UNEXPLAINED_FIX = (
    f"{SHOW_COLUMNS_FIX} If the loader names tables in its own way, see `like` in the "
    "`connectors` setting."
)


class Reconciler:
    def __init__(
        self,
        evidence: PipelineEvidence,
        loading: Loading,
        flows: list[Flow],
        drifts: dict[str, Drift],
    ) -> None:
        self._evidence, self._run, self._loading = evidence, evidence.run, loading
        self._outputs = [output for flow in flows for output in flow.outputs]
        self._drifts = drifts
        self.revised: dict[str, Drift] = {}
        """The streams whose source, by the loader's lines, has other columns than were traced."""
        self._lists = ColumnLists(self._run.columns_written, self._outputs, loading.received)

    def correct(self, flow: Flow, *, is_settled: bool, rediscovers: bool) -> None:
        """`is_settled` says that the log already shows which columns the tap sent."""
        drift = self._drifts[flow.stream]
        is_inherited = drift.is_inherited
        is_listed = False
        for output in flow.outputs:
            lists = [each for each in self._lists.of[output] if not (each.earlier and is_settled)]
            if lists and output.dataset.columns is not None:
                verb = "wrote" if self._loading.heads_by_first_record else "logged"
                flow.learned.append(f"the columns that {self._run.loader} {verb}")
                is_inherited |= self._correct(flow, output, lists)
                is_listed |= any(each.kind == "all" and not each.earlier for each in lists)
        is_unsure = not self._lists.unsure.isdisjoint(flow.outputs)
        may_differ = is_unsure or ((rediscovers or is_inherited) and not is_listed)
        if may_differ and self._run.catalog_cached and not is_settled and flow.source.columns:
            flow.gaps.append(unsettled(self._evidence, flow.stream))

    def gaps(self) -> Iterator[Gap]:
        """For what the loader logged and no flow explains."""
        loading, loader = self._loading, self._run.loader
        streams = {output.stream for output in self._outputs}
        if names := (loading.received | self._run.targets.keys()) - streams:
            reason = f"No stream is known to explain what {loader} received as {_some(names)}."
            yield Gap(reason, _UNEXPLAINED_FIX)
        if not loading.has_rule:
            return  # Its datasets have fallback names, which is a gap already.
        tables = loading.unexplained()
        columns: list[str] = []
        for logged in self._lists.unplaced:
            if logged.stream in loading.received:
                continue
            if place := logged.stream or ".".join(logged.table):
                tables.append(place)
            else:
                columns += (name for name in logged.names if not _is_metadata(name))
        if tables:
            reason = f"{loader} wrote {_some(tables)}, which no stream is known to explain."
            yield Gap(reason, _UNEXPLAINED_FIX)
        if columns:
            reason = f"{loader} wrote a table that no stream matches, with {_some(columns)}."
            yield Gap(reason, self._columns_fix())

    def _columns_fix(self) -> str:
        return refresh_fix(self._evidence) if self._run.catalog_cached else SHOW_COLUMNS_FIX

    def _correct(self, flow: Flow, output: Output, lists: list[LoggedColumns]) -> bool:
        """Give the output the logged columns. Tell whether that rests on an earlier run."""
        dataset, drift = output.dataset, self._drifts[flow.stream]
        gone = set(map(postgres_fold, drift.removed))
        written = {
            name: each.earlier
            for each in reversed(lists)
            for name in each.names
            if name != STARS and not (each.earlier and postgres_fold(name) in gone)
        }
        predicted = {column.name: column for column in dataset.columns or ()}
        # SQL may spell a name in another case, unless the loader keeps each as it is.
        fold = postgres_cut if self._loading.keeps_names else postgres_fold
        expected = set(map(fold, predicted))
        new = [name for name in written if fold(name) not in expected]
        absent = []
        if whole := [each for each in lists if each.kind == "all"]:
            present = set(map(fold, written))
            absent = [name for name in predicted if fold(name) not in present]
        self._revise(flow, dataset, new, absent)
        dataset.columns = [column for name, column in predicted.items() if name not in absent]
        dataset.columns += [Column(self._loading.column_name(name), UNTYPED) for name in new]
        dataset.origins = {c: found for c, found in dataset.origins.items() if c not in absent}
        if unexplained := [name for name in new if not _is_metadata(name)]:
            self._add_gap(flow, dataset, unexplained)
        return any(written[name] for name in unexplained) or bool(
            absent and all(each.earlier for each in whole)
        )

    def _add_gap(self, flow: Flow, dataset: Dataset, names: list[str]) -> None:
        reason = (
            f"{self._run.loader} wrote {_some(names)} to {dataset.name.name}, "
            "and nothing shows from which source column."
        )
        flow.gaps.append(Gap(reason, self._columns_fix()))
        # It may be one that was said to go no further.
        folded = set(map(postgres_fold, names))
        flow.unselected = [c for c in flow.unselected if postgres_fold(c) not in folded]
        flow.dropped = {c: by for c, by in flow.dropped.items() if postgres_fold(c) not in folded}

    def _revise(self, flow: Flow, dataset: Dataset, new: list[str], absent: list[str]) -> None:
        """Where every map is known, a difference at the loader is one at the source."""
        run, setup, drift = self._run, self._evidence.setup, self._drifts[flow.stream]
        if drift.queried or (setup.basis != "record" and (run.mappers or setup.mappings)):
            return
        added = dict.fromkeys(filter(None, (self._source_of(flow, name) for name in new)))
        removed = {
            origin.column
            for name in (absent if run.catalog_cached else ())
            for origin in dataset.origins.get(name, ())
            if origin.kind == "IDENTITY"
        }
        if added or removed:
            lists = (each for output in flow.outputs for each in self._lists.of[output])
            self.revised[flow.stream] = replace(
                drift,
                added=drift.added | added,
                removed=drift.removed | removed,
                is_inherited=any(each.earlier for each in lists),
            )

    def _source_of(self, flow: Flow, name: str) -> str | None:
        """A name that the loader may have respelled, flattened or made up does not tell."""
        if not self._loading.keeps_names:
            sent = [c for c in flow.unselected if postgres_fold(c) == postgres_fold(name)]
            return sent[0] if len(sent) == 1 else None
        is_new = self._run.catalog_cached and not (name.startswith("_") or SEPARATOR in name)
        return name if is_new or name in flow.unselected else None


def _is_metadata(name: str) -> bool:
    return name.lower().startswith("_sdc_")


def _some(names: Collection[str]) -> str:
    listed = sorted(set(names))
    more = f" and {len(listed) - _MOST_NAMED} more" if len(listed) > _MOST_NAMED else ""
    return ", ".join(listed[:_MOST_NAMED]) + more
