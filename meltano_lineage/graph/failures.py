"""The failures that no later run has made good, and the datasets that each one leaves behind it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import Invoked, JobKey, RunSummary

_NODE_KINDS = {"MODEL", "SEED", "SNAPSHOT"}
_BUILT_BY = {"run": {"MODEL"}, "seed": {"SEED"}, "snapshot": {"SNAPSHOT"}, "build": _NODE_KINDS}
"""The kinds of node that each of dbt's commands builds."""


class Cause(Struct, frozen=True, cache_hash=True):
    """Why datasets cannot be trusted. All that one run leaves in one state share an equal cause."""

    job: str
    run: str | None
    reason: str
    namespace: str = ""
    """The job's."""


@dataclass
class Failures:
    """What is failing now."""

    jobs: dict[JobKey, Cause] = field(default_factory=dict)
    """By namespace and name. A pipeline stands for its streams, and a model for its command."""
    datasets: dict[DatasetName, list[Cause]] = field(default_factory=dict)
    unfinished: list[RunSummary] = field(default_factory=list)
    """Each job's latest run, where that has no end. It is still running, or it is dead."""

    def add(self, cause: Cause, datasets: list[DatasetName]) -> None:
        self.jobs[cause.namespace, cause.job] = cause
        for dataset in datasets:
            if cause not in (causes := self.datasets.setdefault(dataset, [])):
                causes.append(cause)


def failures(graph: Graph) -> Failures:
    """What is failing now, by job and by dataset."""
    runs, found = _Runs(graph), Failures()
    for key, last in runs.last.items():
        datasets = runs.outputs.get(key, [])
        if datasets and (failed := runs.failure_of(last)):
            if unmended := [name for name in datasets if not runs.is_mended(name, last, failed)]:
                found.add(_cause(failed), unmended)
        elif not datasets and runs.is_failing_alone(last):
            found.add(_cause(last), [])
    for run, tests in runs.failed_tests():
        for dataset, names in tests.items():
            listed = ", ".join(f"`{name}`" for name in names)
            reason = f"The test{'s' * (len(names) > 1)} {listed} failed."
            found.add(Cause(run.job, run.id, reason, run.namespace), [dataset])
    latest = {run.job_key: run for run in graph.runs if not run.is_job_gone}
    found.unfinished = [
        run for run in latest.values() if run.result == "RUNNING" and not runs.block_of(run)
    ]
    return found


def _cause(run: RunSummary) -> Cause:
    plain = "The run failed." if run.result == "FAIL" else "The run was stopped."
    return Cause(run.job, run.id, run.error or plain, run.namespace)


def _end(run: RunSummary) -> datetime:
    return run.ended or run.started


class _Runs:
    """The runs that have ended, of the jobs that are still in their projects."""

    def __init__(self, graph: Graph) -> None:
        self._by_id = {run.id: run for run in graph.runs}
        self._ended = sorted((r for r in graph.runs if r.ended and not r.is_job_gone), key=_end)
        self.last: dict[JobKey, RunSummary] = {}
        self.outputs: dict[JobKey, list[DatasetName]] = {}
        """Those of each job's last complete run, and of its failed runs since."""
        self._loads: dict[DatasetName, dict[JobKey, RunSummary]] = defaultdict(dict)
        self._parts: dict[str, list[RunSummary]] = defaultdict(list)
        for run in graph.runs:
            if block := self.block_of(run):
                self._parts[block.id].append(run)
        for run in self._ended:
            self.last[run.job_key] = run
            known = self.outputs.get(run.job_key, [])
            if run.has_failed:
                self.outputs[run.job_key] = list(dict.fromkeys([*known, *run.outputs]))
                continue
            self.outputs[run.job_key] = run.outputs or known
            for dataset in run.outputs:
                self._loads[dataset][run.job_key] = run
        self._blocks = [run for run in self.last.values() if run.block]
        cut_short = (run for run in self._ended if self._is_cut_short(run))
        self._cut_short = list({(r.job_key, r.block): r for r in cut_short}.values())

    def block_of(self, run: RunSummary) -> RunSummary | None:
        """The run of the pipeline or dbt command that a stream, node or test was part of."""
        parent = self._by_id.get(run.parent or "")
        return parent if parent and parent.block and not run.block else None

    def failure_of(self, last: RunSummary) -> RunSummary | None:
        """The latest run that should have done a job's work, where that run failed."""
        block = self.block_of(last)
        for failed in sorted(self._cut_short, key=_end, reverse=True) if block else ():
            is_later = failed is not block and _end(failed) > _end(last)
            if is_later and block and _would_have_run(failed, block, last):
                return failed
        if not last.has_failed:
            return None
        return block if block and block.has_failed and last.kind == "STREAM" else last

    def is_mended(self, dataset: DatasetName, last: RunSummary, failed: RunSummary) -> bool:
        """Whether another job has since built the table anew, or loaded it from the same source."""
        return any(
            load.namespace == last.namespace
            and _end(load) > _end(failed)
            and (load.kind in _NODE_KINDS or (load.inputs and load.inputs == last.inputs))
            for load in self._loads[dataset].values()
        )

    def is_failing_alone(self, last: RunSummary) -> bool:
        """For a job without outputs: whether it failed, and no other job's run accounts for it."""
        if not last.has_failed or self.block_of(last) or any(t.has_failed for t in last.tests):
            return False
        if last.block and not self._is_cut_short(last):
            return False
        return not any(
            not run.has_failed and _end(run) > _end(last) and _repeats(run, last)
            for run in self._blocks
        )

    def failed_tests(self) -> Iterator[tuple[RunSummary, dict[DatasetName, list[str]]]]:
        """By the run that each test last had."""
        latest: dict[tuple[str, DatasetName, str], tuple[RunSummary, bool]] = {}
        for run in self._ended:
            for test in sorted(run.tests, key=lambda test: test.has_failed):  # Names may repeat.
                latest[run.namespace, test.dataset, test.name] = run, test.has_failed
        by_run: dict[str, dict[DatasetName, list[str]]] = defaultdict(lambda: defaultdict(list))
        for (_, dataset, name), (run, has_failed) in latest.items():
            if has_failed:
                by_run[run.id][dataset].append(name)
        return ((self._by_id[run], tests) for run, tests in by_run.items())

    def _is_cut_short(self, run: RunSummary) -> bool:
        """dbt goes on after a node fails, and says which nodes it skips. A pipeline just ends."""
        if not (run.block and run.has_failed):
            return False
        is_explained = any(part.result == "FAIL" for part in self._parts[run.id])
        return run.kind == "PIPELINE" or run.result == "ABORT" or not is_explained


def _would_have_run(failed: RunSummary, block: RunSummary, part: RunSummary) -> bool:
    """Whether a failed block was to do the work that `part` did in `block`."""
    if failed.kind == "PIPELINE":
        return _repeats(block, failed)
    verb = (failed.block or Invoked()).command or "build"
    return _has_plugins_of(block, failed) and part.kind in _BUILT_BY.get(verb, ())


def _repeats(run: RunSummary, failed: RunSummary) -> bool:
    """Whether one block does what a failed one was to do."""
    if not (run.block and failed.block and _has_plugins_of(run, failed)):
        return False
    if failed.kind == "PIPELINE":
        return run.job == failed.job or not (failed.block.extractor and failed.block.loader)
    verb, covered = run.block.command, {None, *_BUILT_BY, "test"}
    return failed.block.command in (covered if verb == "build" else (None, verb))


def _has_plugins_of(run: RunSummary, failed: RunSummary) -> bool:
    """A run that failed early may not name all of its plugins."""
    ours, theirs = run.block or Invoked(), failed.block or Invoked()
    return (
        (run.namespace, run.kind) == (failed.namespace, failed.kind)
        and (ours.environment, ours.plugin) == (theirs.environment, theirs.plugin)
        and theirs.extractor in (None, ours.extractor)
        and theirs.loader in (None, ours.loader)
    )
