"""Whether a load's row count is far outside the history of its own stream or model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from statistics import median_low
from typing import NamedTuple

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph.model import JobKey, RunSummary

MOST_RUNS = 400
"""How many of the last runs of a pipeline, or of a dbt plugin, are its history."""
_RECENT = 14
"""How many earlier loads give the usual count."""
_ENOUGH = 5
_FACTOR = 10
_MANY = 20
"""Fewer rows than this can be missing by chance."""
_ALIKE = 3
"""Counts within this factor of each other are alike."""
_PRECEDENTS = (0, 21, 150, 300)
"""At each of these lengths of history, a drop needs one more precedent to be ordinary."""

RowCounts = Mapping[str, Sequence[int | None]]
"""For each job that completed in one run, the rows of each of its outputs."""
Past = Callable[[RunSummary], Iterable[RowCounts]]
"""The runs before one of a pipeline or of dbt, newest first, from among its `MOST_RUNS`."""


class Judgement(NamedTuple):
    usual: int | None = None
    is_unusual: bool = False


class RowHistory:
    """Takes earlier counts from `past` or, without it, from the runs."""

    def __init__(self, runs: Sequence[RunSummary], past: Past | None = None) -> None:
        self._runs = {run.id: run for run in runs}
        self._past = past or self._past_in_runs
        self._counts: dict[str, dict[str, Sequence[int | None]]] = {}
        self._by_job: dict[JobKey, dict[str, RunSummary]] = {}
        for run in () if past else runs:
            whole = self.whole(run)
            self._by_job.setdefault(whole.job_key, {})[whole.id] = whole
            if run.result == "COMPLETE" and run.rows:
                self._counts.setdefault(whole.id, {})[run.job] = [*map(run.rows.get, run.outputs)]

    def judge(self, run: RunSummary, output: DatasetName) -> Judgement:
        """What a complete run wrote to one of its outputs."""
        return judge(run.rows.get(output), self._earlier(run, run.outputs.index(output)))

    def _earlier(self, run: RunSummary, output: int) -> Iterator[int]:
        for counts in self._past(self.whole(run)):
            rows = counts.get(run.job, ())
            if len(rows) == len(run.outputs) and (count := rows[output]) is not None:
                yield count

    def whole(self, run: RunSummary) -> RunSummary:
        """The pipeline or command that a stream or model is part of."""
        parent = self._runs.get(run.parent or "")
        return parent if parent and parent.block and not run.block else run

    def _past_in_runs(self, whole: RunSummary) -> Iterator[RowCounts]:
        for run in islice(reversed(self._by_job[whole.job_key].values()), MOST_RUNS):
            if run.started < whole.started:
                yield self._counts.get(run.id, {})


def judge(rows: int | None, earlier: Iterable[int]) -> Judgement:
    """`earlier` is newest first, and is read only as far as is needed.

    A count is unusual if it is ten times the usual or a tenth of it, and has no precedent. The
    loads just before it are none: a drop that lasts is unusual until it has become the usual.
    """
    if rows is None:
        return Judgement()
    counts = iter(earlier)
    recent = list(islice(counts, _RECENT))
    if not recent:
        return Judgement()
    usual = median_low(recent)
    is_low = usual >= _MANY and rows * _FACTOR <= usual
    is_high = usual > 0 and rows >= max(usual, _MANY) * _FACTOR
    if not (is_low or is_high):
        return Judgement(usual)

    def is_alike(count: int) -> bool:
        if is_high:
            return count * _ALIKE >= rows
        return count <= max(rows * _ALIKE, _MANY / _ALIKE)

    lasted = next((n for n, count in enumerate(recent) if not is_alike(count)), _RECENT)
    if lasted >= _RECENT // 2 or len(recent) - lasted < _ENOUGH:
        return Judgement(usual)
    before: Iterable[int] = chain(recent[lasted:], counts)
    if is_high:  # The first load is often a full one, and no precedent.
        before = (count for count, _ in pairwise(before))
        return Judgement(usual, not any(map(is_alike, before)))
    seen = low = precedents = 0
    for count in before:
        seen, low = seen + 1, low + is_alike(count)
        if count * _ALIKE >= usual:  # Only a drop is a precedent, not a time before it grew.
            precedents = low
        if precedents >= len(_PRECEDENTS):
            break
    return Judgement(usual, precedents < sum(seen >= length for length in _PRECEDENTS))
