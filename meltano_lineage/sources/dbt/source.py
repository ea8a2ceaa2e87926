"""The dbt commands in the project's log as a source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import cache, partial

from meltano_lineage.core.datasets import EXPOSURE, Gap
from meltano_lineage.core.text import counted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import PartlyKnown, Warehouse
from meltano_lineage.errors import SetupError
from meltano_lineage.events import Event
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.dbt.events import dbt_events
from meltano_lineage.sources.dbt.filling import note_built
from meltano_lineage.sources.snapshot import part_name
from meltano_lineage.sources.source import Audience, Finding, LatestRun, Planning, Refresh, Summary
from meltano_lineage.sources.transform_events import TransformEntries
from meltano_lineage.sources.unreached import unreached
from meltano_lineage.store.clock import possible_starts
from meltano_lineage.store.evidence.dbt import Assertion, DbtEvidence, DbtRun
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.runs import Selection

_MOST_AT_ONCE = 4
_CATALOGS = "dbt catalogs"


class DbtSource:
    name = DbtEvidence.source
    is_remote = False

    def __init__(self, context: SourceContext) -> None:
        self._context = context
        self._entries = cache(
            lambda name, plugin: TransformEntries(context.settings_of(name), plugin)
        )

    def refresh(self, refresh: Refresh) -> None:
        context, ended = self._context, self._context.log.ended_commands
        if not ended:
            return
        from meltano_lineage.sources.dbt.capture import CommandCapture
        from meltano_lineage.sources.dbt.catalog_choice import KeptCatalogs

        starts = possible_starts([command.started for command in ended])
        commands = [ended[i] for i in sorted(range(len(starts)), key=starts.__getitem__)]
        stored = {
            run.invocation_id: run.id
            for run in self._last_runs(max(command.ended for command in commands))
            if run.invocation_id
        }
        project, database = refresh.project_now(), context.runs.database
        kept = database.document(_CATALOGS, KeptCatalogs) or {}
        capture = CommandCapture(project, commands, stored, kept)
        with ExitStack() as stack:
            analysers = {
                name: stack.enter_context(context.analyser(self.name, name, Warehouse()))
                for name in {command.environment for command in commands}
            }
            for command in commands:  # Each is stored before the next, which may read its tables.
                environment, analyser = command.environment, analysers[command.environment]
                analyser.warehouse = context.warehouse(
                    environment, definitions=False, until=command.started
                )
                declared = partial(context.declared_tables, project, environment, command.started)
                evidence = capture.evidence(
                    command, analyser, self._failed_tests(command), declared
                )
                context.log.save([evidence], position=False)
                refresh.finished.append(evidence)
        if (catalogs := capture.catalogs_to_keep()) != kept:
            database.save_document(_CATALOGS, catalogs)
        context.log.save_commands_as_stored()
        # Otherwise, a later call will read these commands again.
        if context.log.one_off_runs is None and database.is_kept and not database.is_standing_in:
            for command in commands:
                capture.copies.delete(command)

    def events(self, stored: DbtEvidence, audience: Audience) -> Iterator[Event]:
        """Teams that leave dbt's events to dbt-ol still have its models in the local graph."""
        entries = self._entries(stored.run.environment, stored.run.plugin)
        if entries.settings.dbt_events or audience == "graph":
            left_behind = self._context.left_behind.facets(stored, audience)
            exposures = _exposures(stored)
            if audience == "delivery" and _knows_exposures(stored):
                exposures = _changes(self._exposures_before(stored), exposures)
            missed = unreached(self._context, stored)
            yield from dbt_events(stored, entries, exposures.values(), left_behind, missed)

    def gaps(self, stored: DbtEvidence) -> list[Gap]:
        ended = self._context.left_behind.ended_jobs(stored)
        return stored.run.gaps + [
            Gap(f"{node.location or node.name}: {gap.reason}", gap.fix)
            for node in stored.setup.nodes.values()
            if node.name not in ended
            for gap in node.gaps
        ]

    def add_tables(self, stored: DbtEvidence, warehouse: Warehouse) -> None:
        for node in stored.parts:
            for table in stored.setup.nodes[node].outputs:
                warehouse.add(PartlyKnown.of(table) if node in stored.setup.partial else table)

    def note_filled(
        self, runs: Iterable[DbtEvidence], filled: FilledTables
    ) -> Iterator[DbtEvidence]:
        return note_built(runs, filled)

    def summary(self, stored: DbtEvidence) -> Summary:
        run, tests = stored.run, stored.run.assertions
        passed = sum(test.success for test in tests)
        parts = [
            run.nodes and f"{len(stored.parts):,} of {counted(len(run.nodes), 'table')} built",
            run.skipped and f"{len(run.skipped):,} skipped",
            tests and f"{passed:,} of {counted(len(tests), 'test')} passed",
        ]
        detail = ", ".join(part for part in parts if isinstance(part, str)) or "No results"
        times = run.started, run.ended
        return Summary(LatestRun(run.id, stored.job, run.result, *times, detail=detail))

    def row_counts(self, stored: DbtEvidence) -> dict[str, list[int | None]]:
        built = (node for node in stored.run.nodes if node.result == "COMPLETE")
        return {stored.setup.nodes[node.node].name: [node.rows] for node in built}

    def check(self, selection: Selection) -> Iterator[Finding]:
        if selection.ids is not None:  # Named logs need not be all that dbt did.
            return
        from meltano_lineage.sources.dbt.unseen import last_builds, unseen_gap

        running = self._context.log.running
        project = self._context.settings_of.project
        for file, written in last_builds(project, selection.environment):
            is_seen = any(written <= run.ended for run in self._last_runs(written))
            is_due = any(c.is_dbt and c.started <= written for c in running)
            if not (is_seen or is_due or (selection.since and written < selection.since)):
                yield Finding(unseen_gap(file, written))

    def update_snapshot(self, planning: Planning) -> None:
        from meltano_lineage.sources.dbt.planning.known import KnownDbt
        from meltano_lineage.sources.dbt.planning.updating import DbtUpdate
        from meltano_lineage.sources.dbt.projects import find_projects

        runs = self._context.runs
        found = runs.each(runs.current(Selection(environment=planning.environment, kind="dbt")))
        current = [each for each in found if isinstance(each, DbtEvidence)]
        projects = find_projects(planning.project, planning.environment)
        parts = [part_name(planning.environment, "dbt", dbt.plugin) for dbt in projects]
        gone = planning.snapshot.others(part_name(planning.environment, "dbt"), parts)
        left = [each for name in gone if (each := planning.snapshot.get(name, KnownDbt))]
        for name in gone:
            planning.snapshot.put(name, None)
        for dbt in projects:
            try:
                own = [each for each in current if each.run.plugin == dbt.plugin]
                renamed = next((each for each in left if each.project == dbt.name), None)
                vouched = self._context.settings.assume_unchanged
                DbtUpdate(planning, dbt, own, renamed, vouched=vouched).apply()
            except SetupError as error:
                planning.notes.append(Gap.of(error))

    def plan(self, planning: Planning) -> Iterator[DbtEvidence]:
        from meltano_lineage.sources.dbt.planning.building import PlannedBuild
        from meltano_lineage.sources.dbt.planning.known import KnownDbt
        from meltano_lineage.sources.dbt.projects import find_projects

        context, environment = self._context, planning.environment
        for dbt in find_projects(planning.project, environment):
            part = part_name(environment, "dbt", dbt.plugin)
            if (known := planning.snapshot.get(part, KnownDbt)) is None:
                continue
            with context.analyser(self.name, environment, planning.warehouse) as analyser:
                declared = partial(context.declared_tables, planning.project, environment, None)
                build = PlannedBuild(planning, dbt, known, context.settings, analyser, declared)
                planning.snapshot.put(part, built := build.build())
            yield build.evidence(built)

    def _exposures_before(self, command: DbtEvidence) -> dict[str, Transform]:
        """Those of its plugin's last command that knew them."""
        runs, run = self._context.runs, command.run
        selection = Selection(
            environment=run.environment,
            kind="dbt",
            until=run.started,
            ids=self._context.log.one_off_runs,
        )
        last = runs.last(selection, _MOST_AT_ONCE)
        for _, run_id in sorted(((at, i) for job in last for i, at in job.items()), reverse=True):
            each = runs.get(run_id) if run_id != run.id else None
            if (
                isinstance(each, DbtEvidence)
                and (each.run.environment, each.run.plugin) == (run.environment, run.plugin)
                and (each.run.started, run_id) < (run.started, run.id)
                and _knows_exposures(each)
            ):
                return _exposures(each)
        return {}

    def _failed_tests(self, command: CommandRun) -> list[Assertion]:
        """Of the same plugin, in runs that still have the last word on something."""
        runs, ids = self._context.runs, self._context.log.one_off_runs
        earlier = Selection(
            environment=command.environment, kind="dbt", until=command.started, ids=ids
        )
        return [
            test
            for each in runs.each(runs.with_verdicts(earlier, failed=True))
            if isinstance(each, DbtEvidence) and each.run.plugin == command.plugin
            for test in each.run.assertions
            if test.is_failure
        ]

    def _last_runs(self, until: datetime) -> Iterator[DbtRun]:
        """The last few that each job had started by then, as runs of one job can overlap."""
        runs = self._context.runs
        for starts in runs.last(Selection(kind="dbt", until=until), _MOST_AT_ONCE):
            yield from (each.run for each in runs.each(starts) if isinstance(each, DbtEvidence))


def _knows_exposures(command: DbtEvidence) -> bool:
    """One with no results only lists those of its manifest."""
    listed, nodes = command.setup.manifest_nodes, command.setup.nodes
    return listed is not None and all(i in nodes for i in listed if i.startswith("exposure."))


def _exposures(command: DbtEvidence) -> dict[str, Transform]:
    return {node.name: node for node in command.setup.nodes.values() if node.kind == EXPOSURE}


def _changes(before: dict[str, Transform], now: dict[str, Transform]) -> dict[str, Transform]:
    gone = {name: job.without_datasets() for name, job in before.items() if name not in now}
    return gone | {name: job for name, job in now.items() if job != before.get(name)}
