"""Whether labelled values reach the places that a policy forbids."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.core.datasets import DatasetName, Gap, Tag
from meltano_lineage.core.globs import matches
from meltano_lineage.core.policies import Policy
from meltano_lineage.errors import UsageError
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels, NodeLabel
from meltano_lineage.graph.model import Node, Stop
from meltano_lineage.graph.onward import ANYWHERE, Held, Onward
from meltano_lineage.graph.possible_loads import PossibleEdges, failed_loads
from meltano_lineage.graph.walks import up

_MOST_IN_FULL = 10
"""After this many columns, each that enters an untraced dataset gets one violation for all that
lies beyond it. Else one gap could make a violation of every pair of column and place."""
_POLICY_FIX = (
    "Add one to the `policies` setting, or outside a project to LINEAGE_POLICIES: docs/audit.md."
)
_LABEL = "label:"
_Trail = dict[Held, tuple[Held | None, Stop | None]]
"""Everywhere that a value is, each with the step before and the first doubt on the way."""


class Violation(Struct):
    policy: str
    kind: Literal["reaches", "untraced"]
    source: Node
    target: Node
    """A whole dataset where it is not known which column."""
    path: list[Node]
    masked: bool = False
    doubt: Stop | None = None
    """The first gap on an untraced path."""
    other_targets: frozenset[Node] = frozenset()
    """Those beyond the same gap that have no violation of their own for this source."""


class Verdict(Struct):
    policy: Policy
    forbidden: list[DatasetName] = []
    violations: list[Violation] = []
    proofs: dict[Node, str] = {}
    """If there is no violation: for each column where the label starts, what keeps it out."""
    left_behind: list[Node] = []
    """The tables and columns, forbidden or not, that are no longer filled and hold its values."""
    unmatched: list[Gap] = []
    """Its label and places that match nothing."""


class Audit(Struct):
    verdicts: list[Verdict]
    notes: list[Gap]
    """What the verdicts do not cover."""

    @property
    def violations(self) -> list[Violation]:
        return [violation for verdict in self.verdicts for violation in verdict.violations]


def audit(graph: Graph, policies: Sequence[Policy], unseen_jobs: Sequence[Gap] = ()) -> Audit:
    """Judge each policy. One whose label or place matches nothing is an error.

    `unseen_jobs` are the gaps for jobs that the graph lacks, which may copy any table anywhere.

    >>> audit(graph, [Policy("no-pii", "pii:true", ["*.marts.*"], unless="masked")]).violations
    """
    if not policies:
        raise UsageError("There is no policy.", _POLICY_FIX)
    verdicts = judge(graph, policies, unseen_jobs=unseen_jobs)
    if unmatched := [gap for verdict in verdicts for gap in verdict.unmatched]:
        fixes = dict.fromkeys(gap.fix for gap in unmatched)
        raise UsageError(" ".join(gap.reason for gap in unmatched), " ".join(fixes))
    _add_possible_loads(graph, verdicts)
    forbidden = {dataset for verdict in verdicts for dataset in verdict.forbidden}
    return Audit(verdicts, list(dict.fromkeys(_notes(graph, sorted(forbidden)))))


def judge(
    graph: Graph,
    policies: Sequence[Policy],
    labels: Labels | None = None,
    unseen_jobs: Sequence[Gap] = (),
) -> list[Verdict]:
    labels = labels or Labels(graph)
    onward = Onward(graph, labels, unseen_jobs)
    return [_Judge(graph, labels, onward, policy).verdict() for policy in policies]


def unmatched(graph: Graph, policies: Sequence[Policy]) -> list[Gap]:
    """The labels and places of policies that match nothing, as notes for a diff."""
    labels = Labels(graph)
    judges = (_Judge(graph, labels, Onward(graph, labels), policy) for policy in policies)
    return [gap for each in judges for gap in each.unmatched()]


def _add_possible_loads(graph: Graph, verdicts: list[Verdict]) -> None:
    """What a run that failed, or an earlier one, may have left in a table is untraced."""
    failed = failed_loads(graph)
    if not (failed or graph.earlier_loads):
        return
    doubts = {
        table: Stop(job.name, "not traced", _incomplete(job.name))
        for job in failed
        for table in job.outputs
    }
    possible = PossibleEdges(graph)

    def doubt_at(node: Node) -> Stop | None:
        return doubts.get(node.dataset) or next(map(possible.stop, possible.into(node)), None)

    policies = [verdict.policy for verdict in verdicts]
    wider = judge(graph.with_jobs([*failed, *graph.earlier_loads]), policies)
    for verdict, other in zip(verdicts, wider, strict=True):
        known = {(each.source, each.target) for each in verdict.violations}
        for each in other.violations:
            doubt = next(filter(None, map(doubt_at, each.path)), None)
            if doubt and (each.source, each.target) not in known:
                verdict.violations.append(replace(each, kind="untraced", doubt=doubt))
                verdict.proofs = {}


class _Judge:
    def __init__(self, graph: Graph, labels: Labels, onward: Onward, policy: Policy) -> None:
        self._graph, self._labels, self._onward, self._policy = graph, labels, onward, policy
        self._places = {
            place: [dataset for dataset in graph.datasets if self._is_at(dataset, place)]
            for place in policy.never_in
        }
        self._forbidden = {dataset for found in self._places.values() for dataset in found}
        self._labelled = list(dict.fromkeys(self._find_labelled()))
        self._followed: Counter[Held] = Counter()
        self._beyond = cache(self._find_beyond)

    def verdict(self) -> Verdict:
        verdict = Verdict(self._policy, sorted(self._forbidden), unmatched=list(self.unmatched()))
        reached: dict[Node, bool] = {}  # Whether it holds the values in a form that matters.
        # A labelled column that gets all its values from labelled ones starts nothing new.
        labelled = sorted(self._labelled, key=lambda each: self._inherits(each[0]))
        for start, doubt in (*labelled, *self._unknown_tables()):
            node = start.node
            if node in reached and self._inherits(start):
                continue
            if node.field is not None and self._is_absent(node):
                verdict.proofs[node] = "the table has no such column"
                continue
            masked = node.field is not None and self._labels.is_masked(node)
            trail, crowded = self._follow(start._replace(masked=masked), doubt, _MOST_IN_FULL)
            for held in (held for held in trail if held.is_certain):
                reached[held.node] = reached.get(held.node) or not self._is_allowed(held)
            verdict.violations += self._violations(node, trail, crowded)
            if not verdict.violations:
                verdict.proofs[node] = self._proof(node, trail)
        if verdict.violations:
            verdict.proofs = {}
            verdict.violations.sort(key=lambda each: (each.kind, each.masked))
        left = (self._left_behind(node) for node, matters in reached.items() if matters)
        verdict.left_behind = list(dict.fromkeys(filter(None, left)))
        return verdict

    def unmatched(self) -> Iterator[Gap]:
        policy, graph = self._policy, self._graph
        if not self._labelled:
            known = sorted({f"{t.key}:{t.value}" for d in graph.datasets for t in graph.tags(d)})
            listed = f"There are: {', '.join(known[:20])}. " if known else ""
            yield Gap(
                f"Nothing has the label `{policy.label}` of the policy {policy.name}.",
                f"{listed}Check the `labels` setting. A stream that is never loaded has no labels.",
            )
        for place in (place for place, found in self._places.items() if not found):
            yield Gap(
                f"No dataset matches `{place}` of the policy {policy.name}.",
                "`list` shows the datasets. A glob must match a whole name.",
            )

    def _is_at(self, dataset: DatasetName, place: str) -> bool:
        if place.startswith(_LABEL):
            labels = self._labels.of(Node.of(dataset))
            return any(each.matches(place.removeprefix(_LABEL)) for each in labels)
        names = filter(None, (dataset, self._graph.any_account(dataset)))
        return any(matches(place.lower(), n.namespace.lower(), n.name.lower()) for n in names)

    def _find_labelled(self) -> Iterator[tuple[Held, Stop | None]]:
        graph, wanted = self._graph, self._policy.label
        for dataset in graph.datasets:
            whole = Node.of(dataset)
            for column, labels in self._labels.given(dataset).items():
                for each in (each for each in labels if each.matches(wanted)):
                    names = [column] if column else graph.column_names(dataset)
                    yield from ((Held(Node.of(dataset, n), part=each.part), None) for n in names)
                    if not names:
                        yield Held(whole), None
            for job in graph.jobs_from(dataset):
                tags = (Tag.of(tag.key, tag.value) for tag in job.provenance.open_labels)
                if any(NodeLabel(tag.key, tag.value, whole).matches(wanted) for tag in tags):
                    gap = next(iter(job.provenance.gaps), None)
                    yield Held(whole, is_certain=False), Stop(job.name, "not traced", gap)

    def _unknown_tables(self) -> Iterator[tuple[Held, Stop]]:
        """One that is left behind with columns that were never known may hold anything."""
        graph = self._graph
        for table in (each for each in graph.datasets if graph.is_left_behind(Node.of(each))):
            for job in graph.former_jobs_into(table):
                if not job.has_known_columns():
                    doubt = Stop(job.name, "not traced", _unknown_content(table))
                    yield Held(Node.of(table), is_certain=False), doubt
                    break

    def _inherits(self, start: Held) -> bool:
        is_column = start.node.field is not None
        return is_column and self._labels.is_inherited(start.node, self._policy.label)

    def _is_absent(self, column: Node) -> bool:
        """Whether a column is only documented, as one that the pipeline leaves out may be."""
        writers = self._graph.jobs_into(column.dataset)
        is_known = all(
            j.is_ours and j.has_known_columns() and not j.provenance.gaps for j in writers
        )
        return (
            bool(writers)
            and is_known
            and column.field not in self._graph.info(column.dataset).types
        )

    def _follow(
        self, start: Held, doubt: Stop | None, most: int | None = None
    ) -> tuple[_Trail, list[Held]]:
        """It ends at, and also gives, the untraced datasets that `most` columns have passed."""
        trail: _Trail = {start: (None, doubt)}
        waiting, crowded = deque([start]), []
        while waiting:
            held = waiting.popleft()
            if not held.is_certain and self._is_allowed(held):
                continue
            if most and not held.is_certain and held.node.field is None:
                self._followed[held] += 1
                if self._followed[held] > most:
                    crowded.append(held)
                    continue
            for step in self._onward.steps(held):
                if step.held not in trail:
                    trail[step.held] = held, trail[held][1] or step.doubt
                    waiting.append(step.held)
        return trail, crowded

    def _find_beyond(self, held: Held) -> Violation | None:
        """One for all past an untraced dataset, which is the same for each column in it."""
        found = self._violations(held.node, *self._follow(held, None))
        if not (found := [each for each in found if each.target != held.node]):
            return None
        return replace(found[0], other_targets=frozenset(each.target for each in found[1:]))

    def _is_allowed(self, held: Held) -> bool:
        return held.masked and self._policy.unless == "masked"

    def _violations(self, source: Node, trail: _Trail, crowded: list[Held]) -> list[Violation]:
        held = [each for each in trail if not self._is_allowed(each)]
        inside = [each for each in held if each.node.dataset in self._forbidden]
        certain = {each.node.dataset for each in inside if each.is_certain}
        ends: dict[Node, Held] = {}
        for each in sorted(inside, key=lambda each: (not each.is_certain, each.masked)):
            if each.is_certain or each.node.field or each.node.dataset not in certain:
                ends.setdefault(each.node, each)
        further = [
            _continued(source, trail, gap, rest)
            for gap in crowded
            if (rest := self._beyond(gap)) and (rest.other_targets or rest.target not in ends)
        ]
        if self._forbidden and not (ends or further):  # The one with no name may be any of them.
            ends = {Node.of(min(self._forbidden)): e for e in held if e.node == ANYWHERE}
        return [self._violation(source, at, end, trail) for at, end in ends.items()] + further

    def _violation(self, source: Node, target: Node, end: Held, trail: _Trail) -> Violation:
        path = _path(trail, end) + [target] * (end.node == ANYWHERE)
        kind: Literal["reaches", "untraced"] = "reaches" if end.is_certain else "untraced"
        name = self._policy.name
        return Violation(name, kind, source, target, path, end.masked, trail[end][1])

    def _proof(self, source: Node, trail: _Trail) -> str:
        stops = [stop.reason for stop in self._graph.stops(source) if not stop.gap]
        if stops and len(trail) == 1:
            return ", ".join(dict.fromkeys(stops))
        if any(held.node.dataset in self._forbidden for held in trail):
            return "arrives only masked"
        if not all(held.is_certain for held in trail):
            if all(self._is_allowed(held) for held in trail if not held.is_certain):
                return "is masked before any gap"
            return "meets a gap, from which nothing leads to a forbidden dataset"
        others = list(dict.fromkeys(str(held.node) for held in trail if held.node != source))
        if len(others) > 3:
            others[2:] = [f"{len(others) - 2:,} more places that are allowed"]
        return f"goes only to {', '.join(others)}" if others else "nothing is made from it"

    def _left_behind(self, node: Node) -> Node | None:
        return next(filter(self._graph.is_left_behind, (Node.of(node.dataset), node)), None)


def _path(trail: _Trail, end: Held | None) -> list[Node]:
    path = []
    while end:
        path.append(end.node)
        end = trail[end][0]
    return [node for node in reversed(path) if node != ANYWHERE]


def _continued(source: Node, trail: _Trail, gap: Held, rest: Violation) -> Violation:
    """`rest` starts at `gap`, which the source's trail leads to."""
    path = _path(trail, trail[gap][0]) + rest.path
    return replace(rest, source=source, path=path, doubt=trail[gap][1])


def _notes(graph: Graph, forbidden: list[DatasetName]) -> Iterator[Gap]:
    """About the forbidden datasets and all that they are made from."""
    datasets = [node.dataset for node in up(graph, *map(Node.of, forbidden)).hops]
    latest = {run.job: run.result for run in graph.runs if run.result != "RUNNING"}
    for dataset in datasets:
        if (view := graph.view_gap(dataset)) and view.gap:
            yield view.gap
        if graph.is_left_behind(Node.of(dataset)) and not any(graph.column_edges(dataset)):
            yield _unknown_content(dataset)
        for job in graph.jobs_into(dataset):
            if latest.get(job.name, "COMPLETE") != "COMPLETE":
                yield _incomplete(job.name)


def _incomplete(job: str) -> Gap:
    reason = f"The latest run of {job} did not complete, and may have written more."
    return Gap(reason, "Run it again: only a complete run shows what it writes.")


def _unknown_content(dataset: DatasetName) -> Gap:
    reason = f"{dataset.name} is left behind, and it is not known what it holds."
    return Gap(reason, "Drop it, and say so with `forget`.")
