"""The row counts of earlier runs, without their events. Each run's are worked out once."""

from __future__ import annotations

from collections.abc import Iterator

from meltano_lineage.graph.model import RunSummary
from meltano_lineage.graph.rows import MOST_RUNS, RowCounts
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.store.runs import ROW_COUNTS, Selection

_AT_ONCE = 16
_Counts = dict[str, list[int | None]]


class StoredPast:
    def __init__(self, context: SourceContext, selection: Selection) -> None:
        self._context, self._selection = context, selection
        self._earlier: dict[str, list[str]] = {}
        self._counts: dict[str, _Counts] = {}

    def __call__(self, whole: RunSummary) -> Iterator[RowCounts]:
        if whole.id not in self._earlier:
            last = self._context.runs.last_of_owner(whole.job, self._selection, MOST_RUNS)
            started = whole.started.timestamp()
            self._earlier[whole.id] = [run for run, at in last.items() if at < started]
        earlier = self._earlier[whole.id]
        for position, run in enumerate(earlier):
            if run not in self._counts:
                self._read(earlier[position : position + _AT_ONCE])
            yield self._counts[run]

    def _read(self, ids: list[str]) -> None:
        runs, new = self._context.runs, {}
        for run in ids:
            counts = runs.database.document(ROW_COUNTS + run, _Counts)
            if counts is None and (stored := runs.get(run)):
                counts = self._context.sources[stored.source].row_counts(stored)
                if stored.run.result != "RUNNING" and self._selection.ids is None:
                    new[run] = counts
            self._counts[run] = counts or {}
        if new:
            with runs.database.transaction():
                for run, counts in new.items():
                    runs.database.save_document(ROW_COUNTS + run, counts)
