"""Joins dbt's command blocks from the log with the artifacts that they left."""

from __future__ import annotations

import os
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from meltano_lineage.core.datasets import Dataset, Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.project import Project
from meltano_lineage.settings import Settings, SettingsByEnvironment
from meltano_lineage.sources.dbt.artifacts import Manifest
from meltano_lineage.sources.dbt.assertions import assertions_of
from meltano_lineage.sources.dbt.locations import locate
from meltano_lineage.sources.dbt.nodes import Describer
from meltano_lineage.sources.dbt.outcomes import WORKING_VERBS, NodeOutcome, verb_of
from meltano_lineage.sources.dbt.projects import DbtProject, project_of
from meltano_lineage.sources.dbt.tables import Tables
from meltano_lineage.sources.dbt.target import Target
from meltano_lineage.sql import Analyser
from meltano_lineage.store.evidence.dbt import DbtEvidence, DbtRun, DbtSetup, NodeRun
from meltano_lineage.store.evidence.runs import Result, from_root

_RESULTS: dict[str, Result] = {"success": "COMPLETE", "started": "ABORT"}


def capture(project: Project, commands: list[CommandRun], analyser: Analyser) -> list[DbtEvidence]:
    """One piece of evidence for each of the newly read blocks, which come oldest first.

    The columns of each model that was built are added to `analyser.warehouse`.
    """

    @cache
    def dbt_project(name: str, environment: str | None) -> DbtProject:
        plugin = project.plugin(name, environment)
        if plugin is None or environment not in (None, *project.environments):
            raise SetupError(
                f"{name}, or the environment that it ran in, is no longer in the project.",
                "Nothing: its commands are kept without their models.",
            )
        return project_of(project, plugin)

    evidence = {command.id: _without_nodes(command, project.root) for command in commands}
    writers: dict[Path, list[CommandRun]] = defaultdict(list)
    located = []
    for command in commands:
        try:
            dbt = dbt_project(command.plugin, command.environment)
            writers[dbt.target_path].append(command)
            located.append((command, dbt))
        except SetupError as error:
            evidence[command.id].run.gaps.append(Gap.of(error))

    @cache
    def target(path: Path) -> Target | Gap:
        try:
            return Target(path, writers[path])
        except SetupError as error:
            return Gap.of(error)

    settings_of = SettingsByEnvironment(project)
    for command, dbt in located:
        if isinstance(found := target(dbt.target_path), Gap):
            evidence[command.id].run.gaps.append(found)
        else:
            settings = settings_of(command.environment)
            _add_nodes(evidence[command.id], command, dbt, found, analyser, settings)
    return list(evidence.values())


def _without_nodes(command: CommandRun, root: Path) -> DbtEvidence:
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
    return DbtEvidence(run, DbtSetup())


def _add_nodes(
    evidence: DbtEvidence,
    command: CommandRun,
    dbt: DbtProject,
    target: Target,
    analyser: Analyser,
    settings: Settings,
) -> None:
    run, manifest, results = evidence.run, target.manifest, target.results_of(command)
    run.verb = verb_of(command, results)
    outcomes, lost, is_whole = target.outcomes(command)
    may_have_worked = run.verb in WORKING_VERBS or (not run.verb and run.result != "COMPLETE")
    if may_have_worked and not is_whole:
        run.gaps.append(_artifacts_gap(command, dbt, target))
    if manifest and (is_whole or outcomes):
        evidence.setup.manifest_nodes = sorted(
            i for i, node in manifest.nodes.items() if node.is_built and not node.is_ephemeral
        )
    if not (manifest and (outcomes or lost)):
        return
    target_name = command.target or (results.args.target if results else None)
    location = locate(dbt, manifest.metadata.adapter_type, target_name)
    run.gaps += [location.gap] if location.gap else []
    tables = Tables(analyser.warehouse, location, dbt, settings)
    describer = Describer(manifest, tables, analyser)
    for node in lost:  # Its columns may have changed, unless dbt only added rows.
        if node.config.materialized != "incremental":
            tables.written(Dataset(tables.name_of(node)))
    for outcome in _built_in_order(outcomes, manifest):
        node = outcome.node
        evidence.setup.nodes[node.unique_id] = describer.transform(outcome, run.verb)
        rows = None if node.config.materialized == "view" else outcome.rows
        result = _RESULTS.get(outcome.status, "FAIL")
        run.nodes.append(NodeRun(node.unique_id, outcome.started, outcome.ended, result, rows))
    evidence.setup.partial = describer.partial
    for outcome in outcomes:
        if outcome.node.resource_type in ("test", "unit_test"):
            run.assertions += assertions_of(outcome, manifest, tables)


def _built_in_order(outcomes: list[NodeOutcome], manifest: Manifest) -> list[NodeOutcome]:
    """Each after those that it reads, in an order that does not depend on dbt's threads."""
    built = {o.node.unique_id: o for o in outcomes if o.node.is_built}
    graph = {i: [p.unique_id for p in manifest.parents(built[i].node)] for i in sorted(built)}
    return [built[i] for i in TopologicalSorter(graph).static_order() if i in built]


def _artifacts_gap(command: CommandRun, dbt: DbtProject, target: Target) -> Gap:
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
        "Add `lineage:publish` or `lineage:export` to the job, after its dbt commands.",
    )
