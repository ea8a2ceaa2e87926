"""States as text, JSON or markdown. One cause is one entry, however many datasets it has."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph.causes import Cause, by_cause, downstream
from meltano_lineage.graph.failures import Failures, failures
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.markdown import Section, code, comment, folded, row, sentence
from meltano_lineage.graph.model import DISPLAY_TYPES, Node, RunSummary
from meltano_lineage.graph.status import STATES, DatasetStatus, State

_MOST_LISTED = 20
T = TypeVar("T")


class Trouble(NamedTuple):
    cause: Cause
    datasets: list[DatasetStatus]
    affected: list[DatasetName]
    """What is made from them: exposures, dashboards and charts first."""


@dataclass
class StatusReport:
    graph: Graph
    states: Mapping[DatasetName, DatasetStatus]
    datasets: list[DatasetStatus]
    """Those that were asked about."""
    troubles: list[Trouble]
    """Also the failing jobs of which no dataset is known."""
    failing: Failures
    """Of the whole graph."""

    @classmethod
    def of(
        cls,
        graph: Graph,
        states: Mapping[DatasetName, DatasetStatus],
        only: Collection[DatasetName] | None = None,
    ) -> StatusReport:
        """With `only`, it is about those datasets. An exposure stands for its tables."""
        shown = list(states.values())
        if only is not None:
            exposures = (
                job for name in only if name not in states for job in graph.jobs_into(name)
            )
            names = {*only, *(table for job in exposures for table in job.inputs)}
            shown = [each for each in shown if each.dataset in names]
        causes = {each.dataset: each.causes for each in shown}
        # Unusual rows make nothing stale, but are worth knowing for those who read them.
        reached = by_cause([downstream(graph, [causes])])
        order = cache(lambda name: (graph.type_of(name) not in DISPLAY_TYPES, name))
        troubles = []
        for cause, members in by_cause([causes]).items():
            own = [states[name] for name in members if states[name].state != "stale"]
            affected = {*members, *reached.get(cause, ())} - {each.dataset for each in own}
            troubles.append(Trouble(cause, own, sorted(affected, key=order)))
        troubles.sort(key=lambda each: STATES.index(_state_of(each)))
        failing = failures(graph)
        if only is None:
            known = {(each.cause.namespace, each.cause.job) for each in troubles}
            troubles += (Trouble(c, [], []) for job, c in failing.jobs.items() if job not in known)
        return cls(graph, states, shown, troubles, failing)

    @property
    def failed_jobs(self) -> list[Cause]:
        named = {(each.cause.namespace, each.cause.job) for each in self.troubles}
        return [cause for job, cause in self.failing.jobs.items() if job in named]

    @property
    def reservations(self) -> list[str]:
        """What no dataset's state shows, such as `1 job failed`."""
        failed = sum(not (each.datasets or each.affected) for each in self.troubles)
        dead = len(self.failing.may_be_dead)
        counts = (
            (failed, "job", "failed"),
            (dead, "run", "may be dead"),
            (len(self.failing.in_doubt) - dead, "run", "unfinished"),
        )
        return [f"{counted(count, noun)} {state}" for count, noun, state in counts if count]

    def name_of(self, dataset: DatasetName) -> str:
        """With its namespace, where another dataset has the same name."""
        return Node.of(dataset).qualified if self._uses[dataset.name] > 1 else dataset.name

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(dataset.name for dataset in self.states)

    @cached_property
    def is_merged(self) -> bool:
        return len({run.namespace for run in self.graph.runs}) > 1

    @property
    def has_evidence(self) -> bool:
        """A definition, such as a SQL file's, does not tell whether anything ran."""
        return any(each.last_loaded or each.causes for each in self.datasets)

    @property
    def is_ok(self) -> bool:
        return self.has_evidence and not self.troubles


def text(report: StatusReport) -> Iterator[str]:
    return map(printable, _text(report))


def _text(report: StatusReport) -> Iterator[str]:
    for trouble in report.troubles:
        cause = trouble.cause
        yield f"{_job(report, cause)}: {cause.reason}"
        yield from _indented(
            trouble.datasets,
            lambda each: f"{each.state}  {report.name_of(each.dataset)}  {_about(report, each)}",
        )
        yield from _indented(
            trouble.affected, lambda name: f"{_effect(report, name)}  {_reader(report, name)}"
        )
        if not (trouble.datasets or trouble.affected):
            yield "  Its tables are not known."
        yield ""
    yield from (_unfinished(report, run) for run in report.failing.in_doubt)
    yield _verdict(report)


def _indented(items: Sequence[T], line: Callable[[T], str]) -> Iterator[str]:
    return (f"  {each}" for each in _first(items, line))


def _first(items: Sequence[T], line: Callable[[T], str]) -> list[str]:
    more = len(items) - _MOST_LISTED
    return [
        *map(line, items[:_MOST_LISTED]),
        *[f"and {more:,} more: `list` marks all"] * (more > 0),
    ]


def markdown(report: StatusReport) -> Iterator[str]:
    def described(each: DatasetStatus) -> str:
        name = code(report.name_of(each.dataset))
        return f"**{each.state}** {name} {sentence(_about(report, each))}"

    rows = (
        row(
            f"{code(_job(report, each.cause))}<br>{sentence(each.cause.reason)}",
            folded(_first(each.datasets, described)),
            folded(_first(each.affected, lambda name: code(_reader(report, name)))),
        )
        for each in report.troubles
    )
    notes = [f"- {sentence(_unfinished(report, run))}" for run in report.failing.in_doubt]
    sections = [
        Section("causes", len(report.troubles), rows, ("Cause", "Datasets", "Affects")),
        Section("runs that may be dead", len(notes), notes),
    ]
    return comment(f"**{_verdict(report)}**", sections)


def as_json(report: StatusReport) -> Iterator[str]:
    datasets = [
        {
            "namespace": each.dataset.namespace,
            "name": each.dataset.name,
            "state": each.state,
            "lastLoaded": each.last_loaded and each.last_loaded.isoformat(),
            "lastGood": each.last_good and each.last_good.isoformat(),
            "rows": each.rows,
            "usualRows": each.usual_rows,
            "owners": report.graph.owners(each.dataset),
            "causes": list(map(_cause_json, each.causes)),
        }
        for each in report.datasets
    ]
    unfinished = [
        {
            "job": run.job,
            "run": run.id,
            "namespace": run.namespace,
            "started": run.started.isoformat(),
            "lastAlive": run.last_seen.isoformat(),
            "heartbeatStopped": run.block and run.block.heartbeat_stopped,
        }
        for run in report.failing.unfinished
    ]
    failed = list(map(_cause_json, report.failed_jobs))
    yield json.dumps({"datasets": datasets, "failedJobs": failed, "unfinished": unfinished})


def _cause_json(cause: Cause) -> dict[str, Any]:
    return {
        "job": cause.job,
        "run": cause.run,
        "reason": cause.reason,
        "namespace": cause.namespace,
    }


def _verdict(report: StatusReport) -> str:
    if not report.has_evidence:
        return "No load or build is on record, so no state is known."
    states = [each.state for each in report.datasets]
    total = counted(len(states), "dataset")
    if any(state != "ok" for state in states):
        counts = (f"{states.count(state):,} {state}" for state in STATES if state in states)
        return f"Of {total}: {', '.join(counts)}."
    latest = max(each.last_loaded for each in report.datasets if each.last_loaded)
    but = f", but {' and '.join(report.reservations)}" if report.reservations else ""
    return f"{total} ok{but}. The latest load ended {_moment(latest)}."


def _unfinished(report: StatusReport, run: RunSummary) -> str:
    job, silence = _job(report, run), f"no sign of life since {_moment(run.last_seen)}"
    if run.block and run.block.heartbeat_stopped:
        return f"{job} may be dead: it has shown {silence}."
    return f"{job} is unfinished: it is still running or may be dead, with {silence}."


def _state_of(trouble: Trouble) -> State:
    return trouble.datasets[0].state if trouble.datasets else "stale"


def _job(report: StatusReport, of: Cause | RunSummary) -> str:
    """With its namespace, where several projects are merged."""
    return f"{of.namespace}/{of.job}" if report.is_merged and of.namespace else of.job


def _about(report: StatusReport, each: DatasetStatus) -> str:
    return _loads(each) + _owners(report, each.dataset)


def _loads(each: DatasetStatus) -> str:
    if each.last_loaded is None:
        return "no complete load on record"
    when = f"last good {_moment(each.last_good)}" if each.last_good else ""
    if each.last_good != each.last_loaded:
        when = ", ".join(filter(None, (when, f"loaded {_moment(each.last_loaded)}")))
    rows = "" if each.rows is None else f", {counted(each.rows, 'row')}"
    return when + rows + ("" if each.usual_rows is None else f" (usually {each.usual_rows:,})")


def _owners(report: StatusReport, name: DatasetName) -> str:
    owners = report.graph.owners(name)
    return f"  owner: {', '.join(owners)}" if owners else ""


def _effect(report: StatusReport, name: DatasetName) -> str:
    found = report.states.get(name)
    return "stale" if found and found.state == "stale" else "affects"


def _reader(report: StatusReport, name: DatasetName) -> str:
    kind = report.graph.type_of(name)
    aside = f" ({kind.lower()})" if kind and kind in DISPLAY_TYPES else ""
    return report.name_of(name) + aside + _owners(report, name)


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC"
