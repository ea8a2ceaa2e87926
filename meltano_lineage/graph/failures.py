"""The failures that no later run has made good, and the datasets that each one affects."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph.causes import Cause, downstream
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.model import BlockFacet, JobKey, Node, RunSummary

_REPLACING_KINDS = ("MODEL", "SEED", "SNAPSHOT")
_PARTS_OF_BUILD = ("run", "seed", "snapshot", "test", "compile", "parse")
_JUDGING_COMMANDS = ("build", "run", "seed", "snapshot", "test", "source")
"""After any other of dbt's commands has failed, such as `debug`, any that completes will do."""
_MOST_NAMED_TESTS = 5


@dataclass
class Failures:
    """What is failing now."""

    jobs: dict[JobKey, Cause] = field(default_factory=dict)
    """By namespace and name. A pipeline stands for its streams, and a model for its command."""
    datasets: dict[DatasetName, list[Cause]] = field(default_factory=dict)
    not_started: dict[DatasetName, list[Cause]] = field(default_factory=dict)
    """The tables of dbt commands that never started, because an earlier block failed."""
    last_passed: dict[DatasetName, datetime | None] = field(default_factory=dict)
    """For each dataset with failing tests: when they last passed, if that is known."""
    unfinished: list[RunSummary] = field(default_factory=list)
    """Each job's latest run, and each dbt command's, where that has no end."""
    runs: set[str] = field(default_factory=set)
    """The ids of the runs that are the causes, and of those that they are part of."""

    @property
    def may_be_dead(self) -> list[RunSummary]:
        """The unfinished runs whose heartbeat has stopped."""
        return [run for run in self.unfinished if run.block and run.block.heartbeat_stopped]

    @property
    def in_doubt(self) -> list[RunSummary]:
        """The unfinished pipelines and dbt commands that no heartbeat shows to be alive."""
        return [r for r in self.unfinished if r.block and r.block.heartbeat_stopped is not False]


def failures(graph: Graph) -> Failures:
    """What is failing now, by job and by dataset.

    >>> list(failures(graph).jobs)
    [('meltano', 'dev.tap-orders-to-target-duckdb')]
    """
    runs, found = _Runs(graph), Failures()

    def add(cause: Cause, names: Iterable[DatasetName], to: dict[DatasetName, list[Cause]]) -> None:
        for name in names:
            found.jobs[cause.namespace, cause.job] = cause
            found.runs |= runs.with_parent(cause.run)
            if cause not in (causes := to.setdefault(name, [])):
                causes.append(cause)

    for failed, names in runs.failed_writes():
        add(runs.cause(failed), names, found.datasets)
    for run, dataset, tests, passed in runs.failed_tests():
        add(Cause(run.job, run.id, _tests_failed(tests), run.namespace), [dataset], found.datasets)
        known = found.last_passed.get(dataset, passed)
        found.last_passed[dataset] = known and passed and min(known, passed)
    unreached = runs.unreached()
    above = downstream(graph, [found.datasets]) if unreached else {}
    for name, (failed, has_started) in unreached.items():
        if any(runs.is_later_write(cause.run, failed) for cause in found.datasets.get(name, ())):
            continue  # It has been tried since, and has a failure of its own.
        if not has_started:
            add(runs.cause(failed), [name], found.not_started)
            continue
        # dbt skips what is made from a failed node, so that node is the cause.
        parts = [cause for cause in above.get(name, ()) if runs.is_part(cause.run, failed)]
        for cause in parts or [runs.cause(failed)]:
            add(cause, [name], found.datasets)
    for cause in map(runs.cause, runs.failing_alone()):
        found.jobs.setdefault((cause.namespace, cause.job), cause)
        found.runs |= runs.with_parent(cause.run)
    found.unfinished = runs.unfinished()
    return found


def _tests_failed(names: list[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in names[:_MOST_NAMED_TESTS])
    if (more := len(names) - _MOST_NAMED_TESTS) > 0:
        listed += f" and {more:,} more"
    return f"The test{'s' * (len(names) > 1)} {listed} failed."


class _Runs:
    """The runs that have ended, in that order, of the jobs that are still in their projects."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._by_id = graph, {run.id: run for run in graph.runs}
        self._ended = [run for run in graph.runs if run.ended and not run.is_job_gone]
        self._ended.sort(key=lambda run: run.last_seen)
        self.last = {run.job_key: run for run in self._ended}
        self._outputs: dict[JobKey, list[DatasetName]] = {}
        """Those of each job's last complete run, and of its failed runs since."""
        self._loads: dict[DatasetName, dict[JobKey, RunSummary]] = defaultdict(dict)
        for run in self._ended:
            known = self._outputs.get(run.job_key, [])
            if run.has_failed:
                self._outputs[run.job_key] = list(dict.fromkeys([*known, *run.outputs]))
                continue
            self._outputs[run.job_key] = run.outputs or known
            for dataset in run.outputs:
                self._loads[dataset][run.job_key] = run
        self._failed = [(run, run.block) for run in self._ended if run.block and run.has_failed]
        self._complete = _latest(run for run in self._ended if run.block and not run.has_failed)
        self._whole = {run.job_key: run for run in self._ended if _facet(run).every_stream}
        self._with_failed_parts = {run.parent for run in graph.runs if run.result == "FAIL"}
        self._parts_in_error = Counter(
            parent for parent, _ in {(r.parent, r.job_key) for r in graph.runs if r.has_failed}
        )
        """For each run, how many of its jobs failed or were stopped."""
        self._missed: dict[JobKey, list[RunSummary]] = defaultdict(list)
        """For each pipeline, the failed runs that were its own or kept it from starting."""
        for failed, facet in self._failed:
            jobs = [failed.job, *(later.job for later in facet.not_started)]
            if failed.kind == "PIPELINE" and not (facet.extractor and facet.loader):
                jobs += (run.job for run in self.last.values() if _may_be_same(run, failed))
            for job in dict.fromkeys(jobs):
                self._missed[failed.namespace, job].append(failed)
        self._with_tables = {
            block.job_key
            for key, last in self.last.items()
            if last.kind == "STREAM" and self._outputs[key] and (block := self.block_of(last))
        }
        """The pipelines of which a table is known."""

    def block_of(self, run: RunSummary) -> RunSummary | None:
        """The run of the pipeline or dbt command that a stream, node or test was part of."""
        parent = self._by_id.get(run.parent or "")
        return parent if parent and parent.block and not run.block else None

    def with_parent(self, run_id: str | None) -> set[str]:
        return {each for each in (run_id, run_id and self._by_id[run_id].parent) if each}

    def unfinished(self) -> list[RunSummary]:
        return [
            run
            for run in _latest(run for run in self._graph.runs if not run.is_job_gone)
            if run.result == "RUNNING"
            and not self.block_of(run)
            and not (run.block and self._is_repeated(run))
        ]

    def is_part(self, run_id: str | None, block: RunSummary) -> bool:
        return run_id is not None and self._by_id[run_id].parent == block.id

    def is_later_write(self, run_id: str | None, block: RunSummary) -> bool:
        run = self._by_id.get(run_id or "")
        return bool(run and run.outputs and run.started > block.last_seen)

    def cause(self, run: RunSummary) -> Cause:
        """Another producer's error text may hold row data, so it is not repeated."""
        is_ours = run.block or self.block_of(run)
        run, error = (run, run.error) if is_ours else (self._standing_for(run), None)
        plain = "The run failed." if run.result == "FAIL" else "The run was stopped."
        return Cause(run.job, run.id, error or plain, run.namespace)

    def _standing_for(self, run: RunSummary) -> RunSummary:
        """Another producer's failed run stands for its parts, where several of them failed."""
        found, seen = run, {run.id}
        while (parent := self._by_id.get(run.parent or "")) and parent.has_failed:
            if parent.id in seen:
                break
            seen.add(parent.id)
            run, found = parent, parent if self._parts_in_error[parent.id] > 1 else found
        return found

    def failed_writes(self) -> Iterator[tuple[RunSummary, list[DatasetName]]]:
        """For each job, the failed run that last should have done its work, and what it writes."""
        for key, last in self.last.items():
            failed = last if last.has_failed else None
            if last.kind == "STREAM" and (block := self.block_of(last)):
                failed = self._missed_since(last, block) or (failed and block)
                if failed and self._is_whole_since(block, failed):
                    continue
            if failed:
                names = self._outputs[key]
                yield failed, [n for n in names if not self._is_redone(n, failed, last.inputs)]

    def unreached(self) -> dict[DatasetName, tuple[RunSummary, bool]]:
        """Each table not built since a run left it out, with whether dbt had started."""
        found: dict[DatasetName, tuple[RunSummary, bool]] = {}
        for run, facet in self._failed:
            for later in facet.not_started:
                for name in (table.dataset for table in later.tables):
                    if name not in found or self._is_settled(name, found[name][0]):
                        found[name] = run, False
            found |= {table.dataset: (run, True) for table in facet.unbuilt}
        return {name: each for name, each in found.items() if not self._is_settled(name, each[0])}

    def failed_tests(self) -> Iterator[tuple[RunSummary, DatasetName, list[str], datetime | None]]:
        """By the run and dataset that they last failed on, with when they had all last passed."""
        failing: dict[tuple[str, DatasetName, str], str] = {}
        passed: dict[tuple[str, DatasetName, str], datetime] = {}
        for run in self._ended:
            for gone in run.block.removed_tests if run.block else ():
                failing.pop((run.namespace, gone.dataset, gone.test or ""), None)
            # Two tests may share a name.
            names = {(test.dataset, test.name) for test in run.tests if test.has_failed}
            for test in run.tests:
                if (key := (run.namespace, test.dataset, test.name))[1:] in names:
                    failing[key] = run.id
                else:
                    failing.pop(key, None)
                    passed[key] = run.last_seen
        together = defaultdict(list)
        for key, run_id in failing.items():
            together[run_id, key[1]].append(key)
        for (run_id, dataset), keys in together.items():
            since = min(passed[key] for key in keys) if all(k in passed for k in keys) else None
            yield self._by_id[run_id], dataset, [key[2] for key in keys], since

    def failing_alone(self) -> Iterator[RunSummary]:
        """Newest first."""
        last = sorted(_latest(self._ended), key=lambda run: run.last_seen, reverse=True)
        return filter(self._is_failing_alone, last)

    def _is_failing_alone(self, last: RunSummary) -> bool:
        """Whether a job's last run failed, where no dataset can tell when that is made good."""
        if not last.has_failed or self._outputs[last.job_key] or self.block_of(last):
            return False
        if not last.block:
            has_failed_test = any(test.has_failed for test in last.tests)
            return not (
                has_failed_test or self._parts_in_error[last.id] or self._is_passed_by(last)
            )
        if last.job_key in self._with_tables or last.block.plugin_removed:
            return False
        is_dbt = last.kind != "PIPELINE"
        if is_dbt and (last.block.unbuilt or last.id in self._with_failed_parts):
            return False
        return not self._is_repeated(last)

    def _is_repeated(self, block: RunSummary) -> bool:
        """Whether a pipeline or dbt command that does the same has since completed."""
        since = block.last_seen
        return any(
            run.last_seen > since and (block.ended or run.started > since) and _repeats(run, block)
            for run in self._complete
        )

    def _is_passed_by(self, part: RunSummary) -> bool:
        """Whether the job that a run was part of has since run without it, and completed."""
        parent = self._by_id.get(part.parent or "")
        again = self.last.get(parent.job_key) if parent else None
        return again is not None and not again.has_failed and again.started > part.last_seen

    def _missed_since(self, stream: RunSummary, pipeline: RunSummary) -> RunSummary | None:
        """The last of the failed runs since a stream's own that were to load it."""
        name = stream.job.removeprefix(f"{pipeline.job}.")
        for failed in reversed(self._missed.get(pipeline.job_key, ())):
            if failed.last_seen <= stream.last_seen:
                break
            if failed.job != pipeline.job or name not in _facet(failed).filtered_out:
                return failed
        return None

    def _is_whole_since(self, pipeline: RunSummary, failed: RunSummary) -> bool:
        """A stream that a later run of every stream lacks is no longer one of the pipeline's."""
        whole = self._whole.get(pipeline.job_key)
        return whole is not None and whole.last_seen > failed.last_seen

    def _is_redone(self, name: DatasetName, failed: RunSummary, inputs: list[DatasetName]) -> bool:
        """Whether a job has since built the table anew, or loaded it from the same source."""
        return any(
            load.namespace == failed.namespace
            and load.last_seen > failed.last_seen
            and (load.kind in _REPLACING_KINDS or (inputs and load.inputs == inputs))
            for load in self._loads.get(name, {}).values()
        )

    def _is_settled(self, name: DatasetName, failed: RunSummary) -> bool:
        """Whether a table that a run left out has since been built, or has left the project."""
        if self._graph.is_written(name):
            return self._is_redone(name, failed, [])
        return self._graph.is_left_behind(Node.of(name)) or any(
            run.last_seen > failed.last_seen
            and _facet(run).command in ("run", "build")
            and _facet(run).environment == _facet(failed).environment
            and run.namespace == failed.namespace
            for run in self._complete
        )


def _facet(run: RunSummary) -> BlockFacet:
    return run.block or BlockFacet()


def _latest(runs: Iterable[RunSummary]) -> list[RunSummary]:
    """The last of each job. All of a dbt plugin's commands are one job, and each has its own."""
    last = {(run.job_key, run.kind != "PIPELINE" and _facet(run).command): run for run in runs}
    return list(last.values())


def _repeats(run: RunSummary, failed: RunSummary) -> bool:
    """Whether one pipeline or dbt command does what a failed one was to do."""
    ours, theirs = _facet(run), _facet(failed)
    if not _may_be_same(run, failed):
        return False
    if failed.kind == "PIPELINE":
        return run.job == failed.job or not (theirs.extractor and theirs.loader)
    is_covered = ours.command == "build" and theirs.command in _PARTS_OF_BUILD
    return is_covered or theirs.command == ours.command or theirs.command not in _JUDGING_COMMANDS


def _may_be_same(run: RunSummary, failed: RunSummary) -> bool:
    """Whether it has all the plugins that a failed run names."""
    ours, theirs = _facet(run), _facet(failed)
    return (
        (run.namespace, run.kind) == (failed.namespace, failed.kind)
        and (ours.environment, ours.plugin) == (theirs.environment, theirs.plugin)
        and theirs.extractor in (None, ours.extractor)
        and theirs.loader in (None, ours.loader)
    )
