"""Joins dbt's commands from the log with the artifacts that they left."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from meltano_lineage.core.datasets import Dataset, DatasetName, Gap
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.project import Project
from meltano_lineage.project.unchanged import changed_since
from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.recorder.dbt_records import WORKING_VERBS, ProfileOutput
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest
from meltano_lineage.sources.dbt.assertions import assertions_of, removed_from
from meltano_lineage.sources.dbt.catalog_choice import CatalogChoice, KeptCatalogs
from meltano_lineage.sources.dbt.copies import Copies
from meltano_lineage.sources.dbt.exposures import exposures_of
from meltano_lineage.sources.dbt.locations import Location, locate
from meltano_lineage.sources.dbt.nodes import Describer
from meltano_lineage.sources.dbt.outcomes import NodeOutcome, verb_of
from meltano_lineage.sources.dbt.projects import project_of, recorded_project
from meltano_lineage.sources.dbt.tables import Tables
from meltano_lineage.sources.dbt.target import Target
from meltano_lineage.sources.dbt.unloaded import Declared, UnloadedSources, catalogued_columns
from meltano_lineage.sql import Analyser
from meltano_lineage.store.evidence.dbt import Assertion, DbtEvidence, DbtRun, DbtSetup, NodeRun
from meltano_lineage.store.evidence.runs import Result, from_root

_RESULTS: dict[str, Result] = {"success": "COMPLETE", "started": "ABORT"}
_ADD_RECORDER = "Add the recorder with `meltano invoke lineage:initialize`"


class CommandCapture:
    """`commands` are all the newly read ones. Ask for the evidence of each, oldest first.

    `stored` has the ids of the runs in the store, by dbt's invocation ids.
    """

    def __init__(
        self,
        project: Project,
        commands: Sequence[CommandRun],
        stored: Mapping[str, str],
        kept: KeptCatalogs | None = None,
    ) -> None:
        self._kept = kept = dict(kept or {})
        self._project, self._settings_of = project, SettingsByEnvironment(project)
        self.copies = copies = Copies(project.system_directory, stored)
        self._configured = cache(partial(_configured_project, project))
        self._writers = writers = defaultdict[Path, list[CommandRun]](list)
        # These do not refer to `self`, so that the artifacts leave memory as soon as it does.
        self._target = cache(lambda path: Target(path, writers[path], stored))
        self._catalogs = cache(lambda path: CatalogChoice(path, writers[path], copies.path, kept))
        self._rebuilt: set[DatasetName] = set()
        """Tables that were built again, to columns that are not known."""
        for command in commands:
            with suppress(SetupError):
                self._writers[self._dbt_project(command).target_path].append(command)

    def evidence(
        self,
        command: CommandRun,
        analyser: Analyser,
        failed_tests: Sequence[Assertion] = (),
        declared: Declared = lambda *_: (),
    ) -> DbtEvidence:
        """The columns of each model that was built are added to `analyser.warehouse`."""
        evidence = without_nodes(command, self._project.root)
        try:
            dbt = self._dbt_project(command)
            copy = self.copies.target_of(command, self._writers[dbt.target_path])
            target = copy or self._target(dbt.target_path)
            self._add_nodes(evidence, command, dbt, target, analyser, declared)
            if target.manifest and evidence.setup.manifest_nodes is not None:
                evidence.run.removed_tests = removed_from(target.manifest, failed_tests)
            if (results := target.results_of(command)) and results.results:
                return evidence
        except SetupError as error:
            evidence.run.gaps.append(Gap.of(error))
        evidence.run.is_cut_short = _is_cut_short(evidence.run, command)
        return evidence

    def catalogs_to_keep(self) -> KeptCatalogs:
        """The next call's `kept`."""
        for folder in self._writers:
            self._catalogs(folder).keep()
        return self._kept

    def _dbt_project(self, command: CommandRun) -> DbtProject:
        if command.record:
            return recorded_project(self._project.root, command.record)
        return self._configured(command.plugin, command.environment)

    def _add_nodes(
        self,
        evidence: DbtEvidence,
        command: CommandRun,
        dbt: DbtProject,
        target: Target,
        analyser: Analyser,
        declared: Declared,
    ) -> None:
        run, manifest, results = evidence.run, target.manifest, target.results_of(command)
        run.verb = verb_of(command, results)
        run.invocation_id = results.metadata.invocation_id if results else None
        outcomes, lost, is_whole = target.outcomes(command)
        if results and command.record and command.record.meltano_command == "test":
            # `meltano test` goes on after a failure, and has one exit code for all its plugins.
            run.result = (
                "FAIL" if any(o.status in ("fail", "error") for o in outcomes) else "COMPLETE"
            )
        may_have_worked = run.verb in WORKING_VERBS or (not run.verb and run.result != "COMPLETE")
        if may_have_worked and not is_whole:
            run.gaps.append(_artifacts_gap(command, dbt, target))
        if manifest and (is_whole or outcomes):
            evidence.setup.manifest_nodes = sorted(
                i for i, node in manifest.nodes.items() if node.is_built and not node.is_ephemeral
            )
            # An exposure stays as it was, unless this command describes them all.
            evidence.setup.manifest_nodes += [] if outcomes or lost else sorted(manifest.exposures)
        if not (manifest and (outcomes or lost)):
            return
        target_name = command.target or (results.args.target if results else None)
        read = partial(self._profile_output, command, dbt, target_name)
        location = locate(dbt, manifest.metadata.adapter_type, read)
        run.gaps += [location.gap] if location.gap else []
        warehouse = analyser.warehouse
        untraced = lost + [o.node for o in outcomes if o.node.is_built and location.gap]
        self._forget_columns(untraced, location, warehouse)
        built = [o.node for o in outcomes if o.node.is_built and o.status == "success"]
        catalogued, later, dated = {}, None, []
        if built and (chosen := self._catalogs(dbt.target_path).of(command, dbt, manifest, built)):
            later, shown = (chosen.catalog, built) if chosen.written == "after" else (None, [])
            catalogued = catalogued_columns(chosen.catalog, manifest, location.kind, shown)
            dated = sorted(catalogued) if chosen.written == "at another time" else []
        unloaded = UnloadedSources(manifest, location, warehouse, catalogued, declared, dated=dated)
        tables = Tables(warehouse, location, dbt, self._settings_of(command.environment), unloaded)
        _describe(
            evidence, outcomes, manifest, tables, Describer(manifest, tables, analyser, later)
        )
        evidence.setup.catalogued = unloaded.used
        evidence.setup.dated = [table for table in dated if table in unloaded.used]
        skipped = target.skipped(command)
        run.skipped = [tables.unaliased(Dataset(tables.name_of(node))).name for node in skipped]
        self._rebuilt -= {tables.name_of(o.node) for o in outcomes if o.status == "success"}

    def _profile_output(
        self, command: CommandRun, dbt: DbtProject, target: str | None
    ) -> ProfileOutput | None:
        if record := command.record:
            if target not in (None, record.target):  # `dbt retry` takes the last command's.
                raise SetupError(
                    f"{dbt.plugin} used another target than the one that it was given.",
                    "Give it that target with `--target` or `DBT_TARGET`.",
                )
            return record.output
        files = filter(None, (dbt.profiles_file, dbt.directory / PROJECT_FILE))
        changed = changed_since(self._project, command.started, *files)
        if changed and not self._settings_of(command.environment).assume_unchanged:
            raise SetupError(
                f"{dbt.plugin} ran without the recorder, and {changed.name} has changed since, so "
                "its database is not known.",
                f"{_ADD_RECORDER}, and run it again.",
            )
        return dbt.output(target)

    def _forget_columns(
        self, nodes: list[DbtNode], location: Location, warehouse: Warehouse
    ) -> None:
        """Of tables that were built unseen, unless dbt only added rows. No `*` may rely on them."""
        namespaces = warehouse.namespaces if location.gap else {location.namespace}
        self._rebuilt |= {
            DatasetName(namespace, node.relation)
            for node in nodes
            if node.config.materialized != "incremental"
            for namespace in namespaces
        }
        for name in self._rebuilt:
            if warehouse.find(name):
                warehouse.add(Dataset(name))


def _configured_project(project: Project, name: str, environment: str | None) -> DbtProject:
    plugin = project.plugin(name, environment)
    if plugin is None or environment not in (None, *project.environments):
        raise SetupError(
            f"{name}, or the environment that it ran in, is no longer in the project.",
            "Nothing: its commands are kept without their models.",
        )
    return project_of(project, plugin)


def without_nodes(command: CommandRun, root: Path) -> DbtEvidence:
    run = DbtRun(
        id=command.id,
        started=command.started,
        ended=command.ended,
        result=command.result,
        position=from_root(command.position, root),
        environment=command.environment,
        meltano_run_id=command.meltano_run_id,
        plugin=command.plugin,
        verb=verb_of(command, None),
    )
    if record := command.record:
        run.selection = record.selection
        run.not_started = record.later if run.result != "COMPLETE" else []
    return DbtEvidence(run, DbtSetup())


def _is_cut_short(run: DbtRun, command: CommandRun) -> bool:
    """For a command with no results. What it did not reach is known only if all it reached is."""
    logged = sum(node.kind != "test" for node in command.nodes.values())
    is_known = logged == len(run.nodes) if run.selection else not command.nodes
    return run.result != "COMPLETE" and is_known


def _describe(
    evidence: DbtEvidence,
    outcomes: list[NodeOutcome],
    manifest: Manifest,
    tables: Tables,
    describer: Describer,
) -> None:
    run = evidence.run
    built = {outcome.node.unique_id: outcome for outcome in outcomes if outcome.node.is_built}
    for node in manifest.in_order(outcome.node for outcome in built.values()):
        outcome = built[node.unique_id]
        evidence.setup.nodes[node.unique_id] = describer.transform(outcome, run.verb)
        rows = None if node.config.materialized == "view" else outcome.rows
        result = _RESULTS.get(outcome.status, "FAIL")
        run.nodes.append(NodeRun(node.unique_id, outcome.started, outcome.ended, result, rows))
    evidence.setup.partial = describer.partial
    evidence.setup.nodes |= exposures_of(manifest, tables, run.environment)
    for outcome in outcomes:
        if outcome.node.is_test:
            run.assertions += assertions_of(outcome, manifest, tables, run.verb)


def _artifacts_gap(command: CommandRun, dbt: DbtProject, target: Target) -> Gap:
    if command.is_copied:
        return Gap(
            f"The recorder's copy of the artifacts of {dbt.plugin} is gone, or may be another "
            "command's, so models or tests of that command are left out.",
            "Call lineage more often, on the machine that runs dbt. Give commands that run at the "
            "same time each their own `target_path`.",
        )
    if command.record:
        return Gap(
            f"{dbt.plugin} left no results that could be kept, so anything that it built or tested "
            "may be left out.",
            "Correct any error that dbt logged, and run it again without `--no-write-json`.",
        )
    if target.manifest is None:
        return Gap(
            f"{dbt.plugin} left no manifest.json in {os.path.relpath(target.path, dbt.root)}.",
            "If dbt writes its artifacts elsewhere, set the plugin's `target_path` to that folder.",
        )
    if command.result != "COMPLETE" and not command.nodes:
        return Gap(
            f"{dbt.plugin} stopped before it ran anything, and left another command's artifacts.",
            "Correct the error that dbt logged, and run it again.",
        )
    return Gap(
        f"The artifacts of {dbt.plugin} were overwritten before they were read, so models or "
        "tests of that command are left out.",
        f"{_ADD_RECORDER}, or `lineage:export` to the job, after its dbt commands.",
    )
