"""The lineage that a project's files would give, before anything runs.

A plan is a run that has not happened: each source makes evidence from the config and the snapshot,
and that evidence takes the way of any other to events.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import counted
from meltano_lineage.events import Event
from meltano_lineage.graph import Change, Graph, Node, diff, down
from meltano_lineage.graph.audit import unmatched
from meltano_lineage.graph.changes import uncompared
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.project.revisions import Revision
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.dbt.planning.base import update_base
from meltano_lineage.sources.pipelines.planning.known import share_pipelines
from meltano_lineage.sources.registry import SOURCES
from meltano_lineage.sources.snapshot import (
    CATALOGS,
    FOLDER,
    Snapshot,
    part_name,
    snapshot_command,
    snapshot_fix,
)
from meltano_lineage.sources.source import Finding, Planning, Servers
from meltano_lineage.store.evidence.definitions import Definition
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.runs import Stored

if TYPE_CHECKING:
    from typing_extensions import Self

_Filled = dict[str, FilledTables]
_MOST_NAMED = 10


@dataclass
class Planned:
    """The events that the next runs would give. They are for questions, never for publishing."""

    events: list[Event]
    notes: list[Gap] = field(default_factory=list)
    """What could not be judged."""
    unseen: list[Gap] = field(default_factory=list)
    """Those of the notes that stand for jobs which may read anything, for `audit` and `unused`."""

    @cached_property
    def graph(self) -> Graph:
        return Graph.from_events(self.events)


@dataclass
class Comparison:
    planned: Planned
    changes: list[Change]
    notes: list[Gap]


class Plan:
    """One environment of the working tree. Use it as a context manager.

    >>> with Plan(Project.find()) as plan:  # doctest: +SKIP
    ...     breaking = [change for change in plan.compare("origin/main").changes if change.breaking]
    """

    def __init__(
        self, project: Project, environment: str | None = None, *, is_only_environment: bool = True
    ) -> None:
        self.project = project = project.without_exports()  # They would hide a base's settings.
        self.environment = environment = environment or project.active_environment
        self._is_only_environment = is_only_environment
        self._history = History(project, environment=environment)
        self._context = SourceContext(project, environment, (), SOURCES, for_plan=True)
        self._tables = part_name(environment, "tables")
        self._clock = datetime.now(timezone.utc)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._history.close()
        self._context.runs.database.close()

    def planned(self) -> Planned:
        head = self._working_tree()
        self._start_from(head.snapshot)
        return self._planned(head)

    def compare(self, base: str | None = None) -> Comparison:
        """With the plan of a git revision, or else with the last runs."""
        head = self._working_tree()
        if base is None:
            selection = self._history.select(self.environment)
            old = Graph.from_events(self._history.current_events(selection))
            if not old.datasets:
                reason = "There is no run to compare with, so everything is new."
                head.notes.append(Gap(reason, "Compare with a git revision: `--base main`."))
            self._start_from(head.snapshot)
            return self._comparison(old, head)
        with TemporaryDirectory() as folder:
            head.base = self._revision(base, Path(folder), head)
            old = self._planned(head.base).graph if head.base else Graph(())
            return self._comparison(old, head)

    def write_snapshot(self) -> tuple[list[Path], list[Gap]]:
        """Give the files that changed, and what the snapshot still lacks."""
        head = self._working_tree("latest")
        self._start_from(head.snapshot)
        notes = self._planned(head).notes
        return head.snapshot.write(), notes

    def snapshot_findings(self) -> Iterator[Finding]:
        """What `write_snapshot` would change. Only a catalog that is behind is a problem."""
        head = self._working_tree()
        self._start_from(head.snapshot)
        self._evidence(head)
        for name in head.snapshot.outdated():
            is_catalog = name.startswith(CATALOGS)
            if is_catalog or head.snapshot.text(name):
                newer = "the catalog" if is_catalog else "the project's last runs or its manifest"
                reason = f"The snapshot's {FOLDER}/{name}.json is behind {newer}."
                fix = f"Run {snapshot_command(self.environment)}, and commit it."
                yield Finding(Gap(reason, fix), is_problem=is_catalog)

    def _planning(self, project: Project) -> Planning:
        snapshot = Snapshot(project)
        return Planning(project, self.environment, snapshot, self._clock, self._is_only_environment)

    def _working_tree(self, servers: Servers = "skip") -> Planning:
        """Its snapshot is the committed one, with what this machine knows better."""
        head, history = self._planning(self.project), self._history
        if history.has_evidence():
            head.notes += history.refresh(servers=servers, draft=True).warnings
        history.update_snapshot(head)
        if filled := history.filled():
            ordered = {owner: replace(each, latest=None) for owner, each in sorted(filled.items())}
            head.snapshot.put(
                self._tables, (head.snapshot.get(self._tables, _Filled) or {}) | ordered
            )
        return head

    def _revision(self, name: str, folder: Path, head: Planning) -> Planning | None:
        revision = Revision(self.project, name, folder)
        if (project := revision.project()) is None:
            return None
        settings = SettingsByEnvironment(project)(self.environment)
        catalogs = (
            each.setting("_catalog") for each in project.plugins("extractors", self.environment)
        )
        revision.copy([FOLDER, *(each.path for each in settings.sql), *filter(None, catalogs)])
        base = self._planning(project)
        if not base.snapshot.has(self.environment):
            lacked = f"{name} has no snapshot" + (
                f" of {self.environment}" * bool(self.environment)
            )
            reason = f"{lacked}, so changes to sources and models may not have been judged."
            head.notes.append(Gap(reason, snapshot_fix(self.environment)))
        self._start_from(base.snapshot)
        remote = (source for source in self._context.sources.values() if source.is_remote)
        _share(head, base, {part_name(self.environment, source.name) for source in remote})
        update_base(base, head, revision)
        names = {policy.name for policy in self._context.settings.policies}
        for policy in (each for each in settings.policies if each.name not in names):
            reason = f"The policy {policy.name} is gone, so it was not checked."
            head.notes.append(Gap(reason, "Put it back, unless that is meant."))
        return base

    def _start_from(self, snapshot: Snapshot) -> None:
        """Tables keep the columns that the next run no longer fills."""
        self._context.left_behind.store.start_from(snapshot.get(self._tables, _Filled) or {})

    def _evidence(self, planning: Planning) -> list[Stored]:
        context, stored = self._context, list[Stored]()
        planning.started = self._clock = max(
            datetime.now(timezone.utc), self._clock + timedelta(milliseconds=1)
        )
        for source in context.sources.values():
            planning.warehouse = context.tables_of(stored)
            stored += (found := list(source.plan(planning)))
            context.left_behind.note([each for each in found if not isinstance(each, Definition)])
        return stored

    def _planned(self, planning: Planning) -> Planned:
        sources, stored = self._context.sources, self._evidence(planning)
        events = [event for each in stored for event in sources[each.source].events(each, "graph")]
        gaps = (gap for each in stored for gap in sources[each.source].gaps(each))
        return Planned(
            events, _folded([*planning.notes, *planning.unseen, *gaps]), _folded(planning.unseen)
        )

    def _comparison(self, old: Graph, head: Planning) -> Comparison:
        planned = self._planned(head)
        changes = diff(old, planned.graph, policies := self._context.settings.policies)
        refused_before = head.base.refused if head.base else {}
        for table in sorted(head.refused.keys() - refused_before.keys()):
            touched = down(old, node := Node.of(table)).nodes[1:]
            changes.insert(0, Change("refused", node, None, head.refused[table], True, touched))
        notes = unmatched(planned.graph, policies) + uncompared(old, planned.graph)
        return Comparison(planned, changes, notes + planned.notes)


def _share(head: Planning, base: Planning, readings: set[str]) -> None:
    """Give the base what it lacks. A server's drift is a change only if the snapshots differ."""
    new, old = head.snapshot, base.snapshot
    for name, value in new.updated().items():
        is_servers = name.startswith(CATALOGS) or name in readings
        if is_servers and value and (text := old.text(name)):
            if new.text(name) in (text, None):
                old.put(name, value)
            else:
                new.revert(name)
    old.fall_back_on(new)
    share_pipelines(head, base)


def _folded(notes: list[Gap]) -> list[Gap]:
    """A few of the notes that have one fix stand for them all."""
    by_fix: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        by_fix.setdefault(note.fix, []).append(note.reason)
    folded: list[Gap] = []
    for fix, reasons in by_fix.items():
        if (rest := len(reasons) - _MOST_NAMED) > 1:
            reasons[_MOST_NAMED:] = [f"{counted(rest, 'more gap')} of this kind."]
        folded += (Gap(reason, fix) for reason in reasons)
    return folded
