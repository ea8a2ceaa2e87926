"""Which datasets cannot be trusted, and why. The summary, `status` and the page all ask here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timezone
from typing import Literal

from msgspec import Struct, field

from meltano_lineage.core.datasets import EXPOSURE, DatasetName
from meltano_lineage.graph.causes import Cause, Causes, downstream
from meltano_lineage.graph.failures import failures
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import Node, RunSummary
from meltano_lineage.graph.rows import Past, RowHistory
from meltano_lineage.graph.schedules import ScheduleRuns, missed

State = Literal["failed", "abandoned", "late", "stale", "unusual", "ok"]
STATES: tuple[State, ...] = ("failed", "abandoned", "late", "stale", "unusual", "ok")
"""A dataset has the first that applies."""


class DatasetStatus(Struct):
    dataset: DatasetName
    state: State = "ok"
    last_loaded: datetime | None = None
    """When its latest complete load or build ended."""
    last_good: datetime | None = None
    """The same, but where a test fails: the last load that passed it, if that is known."""
    rows: int | None = None
    """Of that latest load."""
    usual_rows: int | None = None
    causes: list[Cause] = field(default_factory=list)
    """Those of its state. A stale dataset has the causes of what is upstream."""


def status(
    graph: Graph,
    *,
    now: datetime | None = None,
    schedules: Sequence[ScheduleRuns] = (),
    past: Past | None = None,
) -> dict[DatasetName, DatasetStatus]:
    """The state of every dataset that a job writes, failed to write or tests. Exposures have none.

    >>> [each.dataset.name for each in status(graph).values() if each.state != "ok"]
    ['warehouse.raw.orders', 'warehouse.main.revenue']
    """
    if graph.is_planned:
        return {}
    loads, failing = _loads(graph), failures(graph)
    found: dict[State, Causes] = {
        "failed": failing.datasets,
        "abandoned": _abandoned(graph),
    }
    stale = downstream(graph, found.values())
    # Where dbt never started, the models over a failed load are stale. The others have failed.
    if unbuilt := {n: causes for n, causes in failing.not_started.items() if n not in stale}:
        found["failed"] = unbuilt | failing.datasets
        stale = downstream(graph, found.values())
    found["late"] = _late(graph, loads, schedules, now or datetime.now(timezone.utc), stale)
    found["stale"] = downstream(graph, found.values()) if found["late"] else stale
    usual, found["unusual"] = _unusual(loads, RowHistory(graph.runs, past))
    names = {*filter(graph.is_written, graph.datasets)}.union(*found.values())
    states = {}
    for name in sorted(names):
        if any(job.kind == EXPOSURE for job in graph.jobs_into(name)):
            continue
        each = states[name] = DatasetStatus(name)
        if own := loads.get(name):
            each.last_loaded = each.last_good = own[-1].ended
            each.rows, each.usual_rows = own[-1].rows.get(name), usual[name]
            if name in failing.last_passed:
                passed = failing.last_passed[name]
                good = (run.last_seen for run in own if passed and run.last_seen <= passed)
                each.last_good = max(good, default=None)
        for state in STATES:
            if causes := found.get(state, {}).get(name):
                each.state, each.causes = state, list(causes)
                break
    return states


def _loads(graph: Graph) -> dict[DatasetName, list[RunSummary]]:
    """The complete runs that wrote each dataset, in the order of their ends."""
    loads: dict[DatasetName, list[RunSummary]] = defaultdict(list)
    complete = (run for run in graph.runs if run.ended and not run.has_failed)
    for run in sorted(complete, key=lambda run: run.last_seen):
        for dataset in run.outputs:
            loads[dataset].append(run)
    return loads


def _late(
    graph: Graph,
    loads: Mapping[DatasetName, list[RunSummary]],
    schedules: Sequence[ScheduleRuns],
    now: datetime,
    held_up: Collection[DatasetName],
) -> Causes:
    """A table that a failed block has `held_up` is stale, not late: its schedule did run."""
    found: dict[DatasetName, list[Cause]] = defaultdict(list)
    for schedule in schedules:
        cause = None
        for miss in missed(schedule, now):
            for name, own in loads.items():
                is_own = own[-1].parent in miss.block.current and graph.is_written(name)
                if is_own and not (miss.stopped_by and name in held_up):
                    run = own[-1]
                    cause = cause or Cause(
                        miss.block.job, miss.block.run, miss.reason, run.namespace
                    )
                    found[name] += [cause] * (cause not in found[name])
    return found


def _unusual(
    loads: Mapping[DatasetName, list[RunSummary]], history: RowHistory
) -> tuple[dict[DatasetName, int | None], Causes]:
    """Each dataset's usual rows too."""
    usual, found = {}, {}
    for name, (*_, last) in loads.items():
        usual[name], is_unusual = history.judge(last, name)
        if is_unusual:
            whole, is_low = history.whole(last), last.rows[name] < (usual[name] or 0)
            reason = f"The run wrote far {'fewer' if is_low else 'more'} rows than usual."
            found[name] = [Cause(whole.job, whole.id, reason, whole.namespace)]
    return usual, found


def _abandoned(graph: Graph) -> Causes:
    found = {}
    for dataset in graph.datasets:
        readers = (job for job in graph.jobs_from(dataset) if not job.is_left_behind)
        if graph.is_left_behind(Node.of(dataset)) and any(job.kind != "TEST" for job in readers):
            reason = f"The job no longer writes `{dataset.name}`, which is still read."
            former = graph.former_jobs_into(dataset)
            found[dataset] = [Cause(job.name, job.run_id, reason, job.namespace) for job in former]
    return found
