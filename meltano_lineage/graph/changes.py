"""What differs between two graphs, and what each difference touches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, cached_property, reduce
from typing import Literal, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.core.datasets import EXPOSURE, DatasetName, Gap
from meltano_lineage.core.kinds import UNTYPED, VALUE_KINDS
from meltano_lineage.core.policies import Policy
from meltano_lineage.events.facets import UNREAD_HEADER
from meltano_lineage.graph.accounts import with_accounts_of
from meltano_lineage.graph.audit import Violation, judge
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels, NodeLabel
from meltano_lineage.graph.model import DISPLAY_TYPES, Node
from meltano_lineage.graph.moves import moves
from meltano_lineage.graph.walks import down, exposure

ChangeKind = Literal[
    "added",
    "removed",
    "retyped",
    "renamed",
    "moved",
    "unmasked",
    "masked",
    "rewired",
    "untraced",
    "exposed",
    "refused",
]
_T = TypeVar("_T")
_STRUCTURAL = ("removed", "retyped", "renamed", "moved")
_FINAL_TYPES = ("DASHBOARD", EXPOSURE)
_Types = dict[str, str]
_Form = Literal["counted", "masked", "clear"]
_FORMS: tuple[_Form, ...] = get_args(_Form)
"""From the one that shows least of a value."""
_Sources = dict[str, dict[Node, _Form]]
"""For each column, its value sources and the form in which it has each."""


class Change(Struct):
    kind: ChangeKind
    node: Node
    """As the old graph names it, where it has it."""
    old: str | None = None
    new: str | None = None
    breaking: bool = False
    downstream: list[Node] = []
    displays: list[Node] = []
    """The dashboards and exposures that it touches."""
    labels: list[NodeLabel] = []
    violations: list[Violation] = []
    """Those that the old graph does not have."""

    @property
    def policies(self) -> list[str]:
        """The names of those that it breaks."""
        return list(dict.fromkeys(violation.policy for violation in self.violations))


def diff(old: Graph, new: Graph, policies: Sequence[Policy] = ()) -> list[Change]:
    """A new column or path that breaks one of the policies is a breaking change."""
    old = with_accounts_of(old, new)
    comparison = _Comparison(old, new)
    changes = list(comparison.changes())
    labels = {old: Labels(old), new: Labels(new)}
    if violations := _violations(new, policies, labels[new]):
        known = _violations(old, policies, labels[old])
        _blame(changes, list(comparison.new_violations(known, violations)), comparison.in_new)
    for change in changes:
        is_structural = change.kind in _STRUCTURAL
        graph, node = (old, change.node) if is_structural else (new, comparison.in_new(change.node))
        change.labels = [
            replace(each, source=change.node) if each.source == node else each
            for each in labels[graph].of(node)
        ]
        if change.kind != "added" or change.violations:
            values_only = change.kind in ("unmasked", "masked", "retyped", "added", "exposed")
            change.downstream = down(graph, node, values_only=values_only).nodes[1:]
            datasets = dict.fromkeys(each.dataset for each in change.downstream)
            change.displays = [Node.of(d) for d in datasets if graph.type_of(d) in _FINAL_TYPES]
        if is_structural and old.type_of(node.dataset) not in DISPLAY_TYPES:
            # A change to a source breaks nothing unless something is made from it.
            change.breaking |= old.is_written(node.dataset) or bool(change.downstream)
    return changes


def uncompared(old: Graph, new: Graph) -> list[Gap]:
    """What `diff` leaves out, as notes."""
    return list(_unread_headers(old, new).values())


def _unread_headers(old: Graph, new: Graph) -> dict[str, Gap]:
    """By job, where just one graph has this gap. Only the columns of both can be compared."""
    was, now = (
        {j.name: gap for j in g.jobs for gap in j.provenance.gaps if UNREAD_HEADER in gap.reason}
        for g in (old, new)
    )
    in_both = {job.name for job in old.jobs} & {job.name for job in new.jobs}
    return {job: (was | now)[job] for job in sorted((was.keys() ^ now.keys()) & in_both)}


def _violations(graph: Graph, policies: Sequence[Policy], labels: Labels) -> list[Violation]:
    return [each for verdict in judge(graph, policies, labels) for each in verdict.violations]


def _blame(
    changes: list[Change], violations: list[Violation], in_new: Callable[[Node], Node]
) -> None:
    """Give each violation to the last change on its path, or else to one of its own."""
    by_node = {in_new(c.node): c for c in reversed(changes) if c.kind not in ("removed", "masked")}
    by_node |= {change.node: change for change in changes if change.kind == "unmasked"}
    for violation in violations:
        nodes = (
            each for node in reversed(violation.path) for each in (node, Node.of(node.dataset))
        )
        if (change := next(filter(None, map(by_node.get, nodes)), None)) is None:
            changes.append(change := Change("exposed", violation.target))
            by_node[violation.target] = change
        change.breaking = True
        change.violations.append(violation)


class _Comparison:
    def __init__(self, old: Graph, new: Graph) -> None:
        self._old, self._new = old, new
        self._before, self._after = (set(filter(g.is_current, g.datasets)) for g in (old, new))
        self._moves = {
            dataset: target
            for dataset, target in moves(old, new).items()
            if new.is_left_behind(Node.of(dataset))
            or self._obscured.isdisjoint(job.name for job in old.jobs_into(dataset))
        }
        self._renames: dict[Node, str] = {}

    def in_new(self, node: Node) -> Node:
        """What the new graph calls a node of the old one, by the changes so far."""
        dataset = self._moves.get(node.dataset, node.dataset)
        return Node.of(dataset, self._renames.get(node, node.field))

    def changes(self) -> Iterator[Change]:
        old, new, moved_to = self._old, self._new, set(self._moves.values())
        for dataset in sorted(self._before | self._after):
            node = Node.of(dataset)
            if target := self._moves.get(dataset):
                is_near = target.namespace == dataset.namespace
                was, now = (str(n) if is_near else n.qualified for n in (node, Node.of(target)))
                yield Change("moved", node, was, now)
                yield from self._column_changes(dataset, target)
            elif dataset in moved_to:
                continue
            elif dataset not in self._before:
                if new.is_written(dataset) or not old.is_left_behind(node):
                    yield Change("added", node)
            elif dataset not in self._after or old.is_written(dataset) > new.is_written(dataset):
                yield from self._loss(dataset)
            elif old.declarations(dataset) != new.declarations(dataset):
                yield from self._column_changes(dataset, dataset)

    def new_violations(self, known: list[Violation], found: list[Violation]) -> Iterator[Violation]:
        """A label may move along a path, so a known violation is one from any column on it."""
        earlier: dict[tuple[str, Node], list[Violation]] = defaultdict(list)
        for each in known:
            for source in {*each.path, *map(self.in_new, each.path)}:
                earlier[each.policy, source].append(each)

        @cache
        def by_both_names(nodes: frozenset[Node]) -> frozenset[Node]:
            return nodes.union(map(self.in_new, nodes))

        @cache
        def targets(policy: str, source: Node, kind: str) -> list[frozenset[Node]]:
            """In groups, as many sources share their `other_targets`."""
            own = earlier.get((policy, source), [])
            named = {each.target for each in own if each.kind == kind}
            if kind == "reaches":
                return [by_both_names(frozenset(named))]
            # A dataset that it was known to reach is no news as one that it may reach.
            named.update(Node.of(each.target.dataset) for each in own if each.kind == "reaches")
            groups = {frozenset(named), *(each.other_targets for each in own)}
            return list(map(by_both_names, groups))

        @cache
        def without(nodes: frozenset[Node], others: frozenset[Node]) -> frozenset[Node]:
            return nodes - others

        for each in found:
            groups = sorted(targets(each.policy, each.source, each.kind), key=len, reverse=True)
            is_known = any(each.target in group for group in groups)
            if not is_known or reduce(without, groups, each.other_targets):
                yield each

    @cached_property
    def _unfinished(self) -> set[str]:
        runs = self._new.runs
        return {run.job for run in runs} - {run.job for run in runs if run.result == "COMPLETE"}

    @cached_property
    def _obscured(self) -> set[str]:
        return {job for job, _ in self._new.job_gaps() - self._old.job_gaps()}

    @cached_property
    def _cut_at_star(self) -> set[str]:
        """The jobs that newly have a `*` whose columns are not all known."""
        gaps = self._new.job_gaps() - self._old.job_gaps()
        return {job for job, reason in gaps if reason.startswith("* stands for")}

    @cached_property
    def _unread(self) -> set[str]:
        return set(_unread_headers(self._old, self._new))

    def _has_unread_header(self, dataset: DatasetName) -> bool:
        return any(job.name in self._unread for job in self._new.jobs_into(dataset))

    def _may_have_more_columns(self, dataset: DatasetName) -> bool:
        """Those of a table that nothing writes are known only from its readers."""
        writers = [job.name for job in self._new.jobs_into(dataset)]
        jobs = writers if self._new.is_written(dataset) else self._new.job_names(dataset)
        return not self._cut_at_star.isdisjoint(jobs)

    def _loss(self, dataset: DatasetName) -> Iterator[Change]:
        """For a dataset that is gone, or that is still read though nothing writes it any more."""
        old, node = self._old, Node.of(dataset)
        writers = [job.name for job in old.jobs_into(dataset)]
        jobs = writers if dataset in self._after else old.job_names(dataset)
        if self._unfinished.intersection(jobs):
            return  # A job that has run without success has removed nothing.
        if not self._obscured.intersection(jobs) or self._new.is_left_behind(node):
            yield Change("removed", node)
        elif writers:  # Under a new gap, it is not known that the job has removed it.
            masked = any(map(_is_masked, _sources(old, dataset).values()))
            yield Change("untraced", node, breaking=masked)

    def _comparable(
        self, dataset: DatasetName, target: DatasetName
    ) -> tuple[_Types | None, _Types | None, _Sources, _Sources]:
        """The old and the new types and sources, without the differences that are no change."""
        before, after = _types(self._old, dataset), _types(self._new, target)
        was, now = _sources(self._old, dataset), _sources(self._new, target)
        if self._moves:
            was = {name: self._as_read_now(of, now.get(name, {})) for name, of in was.items()}
        if before and after and self._has_unread_header(target):
            before, was = _only(before, after), _only(was, after)
            after, now = _only(after, before), _only(now, before)
        if before and after and self._may_have_more_columns(target):
            after = before | after
        return before, after, was, now

    def _column_changes(self, dataset: DatasetName, target: DatasetName) -> Iterator[Change]:
        before, after, was, now = self._comparable(dataset, target)
        renamed: dict[str, str] = {}
        if before is not None and after is not None:
            removed = [name for name in before if name not in after]
            added = [name for name in after if name not in before]
            renamed = _renames(removed, added, was, now)
            self._renames |= {Node.of(dataset, name): to for name, to in renamed.items()}
            for name, old_type in before.items():
                node, new_name = Node.of(dataset, name), renamed.get(name, name)
                if name in renamed:
                    yield Change("renamed", node, name, new_name)
                if new_name not in after:
                    yield Change("removed", node, old_type)
                elif UNTYPED not in (old_type, after[new_name]) and old_type != after[new_name]:
                    yield Change("retyped", node, old_type, after[new_name])
            new_names = set(renamed.values())
            for name in (name for name in added if name not in new_names):
                yield Change("added", Node.of(target, name), None, after[name])
        if was != now:
            old_names = {renamed.get(name, name): name for name in was}
            seen = {name: exposure(self._old, Node.of(dataset, name)) for name in was}
            yield from _source_changes(self._new, target, old_names, seen, was, now)
            for name in sorted(old_names.keys() - now.keys()):
                if after is None or name in after:
                    masked = _is_masked(was[old_names[name]])
                    yield Change("untraced", Node.of(target, name), breaking=masked)

    def _as_read_now(self, sources: dict[Node, _Form], now: dict[Node, _Form]) -> dict[Node, _Form]:
        """To follow a source that has moved is no change."""
        moved = {s: Node.of(self._moves.get(s.dataset, s.dataset), s.field) for s in sources}
        return {s if s in now else moved[s]: form for s, form in sources.items()}


def _source_changes(
    new: Graph,
    dataset: DatasetName,
    old_names: dict[str, str],
    seen: dict[str, dict[Node, bool]],
    was: _Sources,
    now: _Sources,
) -> Iterator[Change]:
    """`seen` has the whole upstream of each old column, and whether it was masked."""
    shown = {source for each in seen.values() for source, masked in each.items() if not masked}
    hidden = {source for each in seen.values() for source in each} - shown
    for name, sources in now.items():
        node, old_name = Node.of(dataset, name), old_names.get(name, "")
        earlier = was.get(old_name, {})
        if sources == earlier:
            continue
        unmasked = [source for source, masked in exposure(new, node).items() if not masked]
        lost = [s for s in unmasked if s in hidden or seen.get(old_name, {}).get(s)]
        lost = lost or [s for s in sources if (earlier.get(s), sources[s]) == ("counted", "clear")]
        if lost or (_is_masked(earlier) and {*sources.values()} == {"clear"}):
            yield Change("unmasked", node, None, _names(sorted(lost or sources, key=str)), True)
        elif earlier and earlier.keys() != sources.keys():
            yield Change("rewired", node, _names(list(earlier)), _names(list(sources)))
        elif earlier:
            yield Change("masked", node)


def _renames(removed: list[str], added: list[str], was: _Sources, now: _Sources) -> dict[str, str]:
    """One column gone and one new with the same sources, where no other shares them."""
    by_sources: dict[frozenset[Node], tuple[list[str], list[str]]] = {}
    for side, (names, sources) in enumerate(((removed, was), (added, now))):
        for name in names:
            if name in sources:
                by_sources.setdefault(frozenset(sources[name]), ([], []))[side].append(name)
    return {gone[0]: come[0] for gone, come in by_sources.values() if len(gone) == len(come) == 1}


def _types(graph: Graph, dataset: DatasetName) -> _Types | None:
    if (columns := graph.info(dataset).columns) is None:
        return None
    left = graph.columns_left_behind(dataset)
    return {column.name: column.type.lower() for column in columns if column.name not in left}


def _sources(graph: Graph, dataset: DatasetName) -> _Sources:
    sources: _Sources = {}
    for edge in graph.column_edges(dataset):
        if edge.kind in VALUE_KINDS and edge.target.field is not None and not edge.left_behind:
            known = sources.setdefault(edge.target.field, {})
            form: _Form
            form = "counted" if edge.counts else "masked" if edge.kind == "masked" else "clear"
            known[edge.source] = max(known.get(edge.source, form), form, key=_FORMS.index)
    return sources


def _only(by_column: dict[str, _T], columns: Collection[str]) -> dict[str, _T]:
    return {name: each for name, each in by_column.items() if name in columns}


def _is_masked(sources: dict[Node, _Form]) -> bool:
    return {*sources.values()} - {"counted"} == {"masked"}


def _names(nodes: list[Node]) -> str:
    return ", ".join(map(str, nodes))
