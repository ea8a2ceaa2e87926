"""A planned dbt command: every model, over the tables that the planned pipelines load."""

from __future__ import annotations

from datetime import datetime

import msgspec
from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, Gap, Origin
from meltano_lineage.core.literals import BLANK
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import PartlyKnown, sure_columns
from meltano_lineage.recorder.dbt_projects import DbtProject
from meltano_lineage.recorder.dbt_records import ProfileOutput
from meltano_lineage.settings import Settings
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, Metadata
from meltano_lineage.sources.dbt.assertions import assertions_of
from meltano_lineage.sources.dbt.exposures import exposures_of
from meltano_lineage.sources.dbt.locations import locate
from meltano_lineage.sources.dbt.nodes import Describer
from meltano_lineage.sources.dbt.outcomes import NodeOutcome
from meltano_lineage.sources.dbt.planning.known import (
    NEEDS_LITERALS,
    OUTDATED,
    CompiledDbt,
    KnownDbt,
    KnownNode,
    without_code,
)
from meltano_lineage.sources.dbt.tables import Tables
from meltano_lineage.sources.dbt.unloaded import Declared, UnloadedSources
from meltano_lineage.sources.source import Planning
from meltano_lineage.sql import Analyser
from meltano_lineage.store.evidence.dbt import DbtEvidence, DbtRun, DbtSetup, NodeRun
from meltano_lineage.store.evidence.runs import PLANNED, digest_of


class PlannedBuild:
    def __init__(
        self,
        planning: Planning,
        dbt: DbtProject,
        known: KnownDbt,
        settings: Settings,
        analyser: Analyser,
        declared: Declared,
    ) -> None:
        self._planning, self._known, self._warehouse = planning, known, analyser.warehouse
        location = locate(dbt, known.adapter, lambda: _profile(dbt, known))
        self._manifest = _manifest(known, planning.started)
        unloaded = UnloadedSources(
            self._manifest, location, self._warehouse, known.catalogued, declared, dated=known.dated
        )
        self._tables = Tables(self._warehouse, location, dbt, settings, unloaded)
        self._describer = Describer(self._manifest, self._tables, analyser)

    def build(self) -> KnownDbt:
        """The project with the lineage that it would have. It holds no compiled SQL."""
        known, manifest, tables = self._known, self._manifest, self._tables
        runnable = (n for n in manifest.nodes.values() if n.is_built and not n.is_ephemeral)
        built = {
            n.unique_id: self._build(known.nodes[n.unique_id]) for n in manifest.in_order(runnable)
        }
        nodes = {
            i: built.get(i) or replace(n, node=without_code(n.node)) for i, n in known.nodes.items()
        }
        exposures, assertions = known.exposures, known.assertions
        if isinstance(known, CompiledDbt):
            exposures = exposures_of(manifest, tables, self._planning.environment)
            tests = (
                n for _, n in sorted(known.manifest.by_id.items()) if "test" in n.resource_type
            )
            assertions = [
                a
                for n in tests
                for a in assertions_of(self._outcome(n), manifest, tables, known.verb)
            ]
        return KnownDbt(
            adapter=known.adapter,
            project=known.project,
            verb=known.verb,
            profile=known.profile,
            cloned_profile=known.cloned_profile,
            files=known.files,
            nodes=nodes,
            exposures=exposures,
            assertions=assertions,
            catalogued=known.catalogued,
            dated=known.dated,
        )

    def evidence(self, built: KnownDbt) -> DbtEvidence:
        now, plugin = self._planning.started, self._tables.project.plugin
        lineage = {i: each.lineage for i, each in built.nodes.items() if each.lineage}
        for i in (i for i in lineage if built.nodes[i].is_outdated):
            lineage[i] = replace(lineage[i], gaps=[OUTDATED])
        gaps = [gap] if (gap := self._tables.location.gap) else []
        inlined = (n for i, n in built.nodes.items() if n.is_outdated and i not in lineage)
        gaps += (Gap(f"{each.node.file}: {OUTDATED.reason}", OUTDATED.fix) for each in inlined)
        run = DbtRun(
            id=self._planning.run_id(f"{self._planning.environment}.{plugin}"),
            started=now,
            ended=now,
            result="COMPLETE",
            position=PLANNED,
            environment=self._planning.environment,
            plugin=plugin,
            verb=built.verb,
            nodes=[NodeRun(node, now, now, "COMPLETE") for node in lineage],
            assertions=built.assertions,
            gaps=gaps,
        )
        partial = [node for node in lineage if built.nodes[node].is_partial]
        setup = DbtSetup(lineage | built.exposures, partial=partial, manifest_nodes=list(lineage))
        return DbtEvidence(run, setup)

    def _build(self, known: KnownNode) -> KnownNode:
        """A model is resolved again only if it is newly compiled, or its inputs have changed."""
        node, before, tables = known.node, known.lineage, self._tables
        for parent in self._manifest.parents(node):
            tables.declare(parent)
        own = tables.name_of(node)
        table = before.outputs[0] if before and before.outputs[0].name == own else None
        if table:  # An incremental model keeps the columns that it has.
            tables.written(table, is_whole=not known.is_partial)
        if before and table and known.reads and known.reads == self._reads(before):
            return known
        outcome = self._outcome(node, node.compiled_code or (before.sql if before else None))
        lineage = self._describer.transform(outcome, self._known.verb)
        if before and table and not node.compiled_code and BLANK in (before.sql or ""):
            if self._needs_literals(before, lineage):
                tables.written(table, is_whole=not known.is_partial)
                gaps = list(dict.fromkeys([*before.gaps, NEEDS_LITERALS]))
                return replace(known, node=without_code(node), lineage=replace(before, gaps=gaps))
            self._keep_types(before, lineage.outputs[0])
        if table and not isinstance(self._known, CompiledDbt):
            lineage.outputs[0].owners = table.owners
        is_partial = self._describer.partial[-1:] == [node.unique_id]
        return KnownNode(
            without_code(node), lineage, self._reads(lineage), is_partial, known.is_outdated
        )

    def _needs_literals(self, before: Transform, now: Transform) -> bool:
        """A literal may name a table or choose columns. Blanked SQL then loses them."""
        old, kept = before.outputs[0], {column.name for column in now.outputs[0].columns or ()}
        lost = (c.name for c in old.columns or () if c.name not in kept and c.name in old.origins)
        return any(BLANK.strip("'") in each.name.name for each in now.inputs) or any(
            all(map(self._column_of, old.origins[name])) for name in lost
        )

    def _keep_types(self, before: Transform, table: Dataset) -> None:
        """A long number is blanked to a string, which does not retype the column that it fills."""
        old = before.outputs[0]
        types = {(t.name, c.name): c.type for t in before.inputs for c in t.columns or ()}
        had = {column.name: column.type for column in old.columns or ()}

        def is_same(origin: Origin) -> bool:
            column = self._column_of(origin)
            return column is not None and column.type == types.get((origin.dataset, origin.column))

        for at, column in enumerate(columns := table.columns or []):
            origins = table.origins.get(column.name, [])
            if origins == old.origins.get(column.name, []) and all(map(is_same, origins)):
                columns[at] = replace(column, type=had.get(column.name, column.type))

    def _column_of(self, origin: Origin) -> Column | None:
        columns = sure_columns(self._warehouse.find(origin.dataset))
        return next((column for column in columns if column.name == origin.column), None)

    def _reads(self, lineage: Transform) -> str:
        tables = (self._warehouse.find(each.name) for each in lineage.inputs)
        columns = [
            [(c.name, c.type) for c in sure_columns(t)] + [("*", "")] * isinstance(t, PartlyKnown)
            for t in tables
        ]
        return digest_of(msgspec.json.encode(columns))[:12]

    def _outcome(self, node: DbtNode, sql: str | None = None) -> NodeOutcome:
        return NodeOutcome(node, "success", self._planning.started, self._planning.started, sql=sql)


def _profile(dbt: DbtProject, known: KnownDbt) -> ProfileOutput | None:
    here = dbt.output()
    return known.profile if known.profile and here == known.cloned_profile else here


def _manifest(known: KnownDbt, now: datetime) -> Manifest:
    nodes = {i: each.node for i, each in known.nodes.items() if each.node.is_built}
    sources = {i: each.node for i, each in known.nodes.items() if i not in nodes}
    if isinstance(known, CompiledDbt):
        return replace(known.manifest, nodes=nodes, sources=sources)
    return Manifest(Metadata(now, None, known.adapter, known.project), nodes, sources)
