"""The dbt commands in the project's log as a source."""

from __future__ import annotations

from collections.abc import Iterator

from meltano_lineage.core.datasets import Dataset, Gap
from meltano_lineage.core.text import counted
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.events import Event
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.dbt.events import dbt_events
from meltano_lineage.sources.source import Audience, Finding, LatestRun, Refresh, Summary
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.runs import Selection


class DbtSource:
    name = DbtEvidence.source
    is_remote = False

    def __init__(self, context: SourceContext) -> None:
        self._context = context

    def refresh(self, refresh: Refresh) -> None:
        context, state = self._context, self._context.log.state
        if not state.commands:
            return
        from meltano_lineage.sources.dbt.capture import capture

        found = []
        # Artifacts belong to the last block, and may serve the blocks just before it.
        for environment in dict.fromkeys(command.environment for command in state.commands):
            commands = [command for command in state.commands if command.environment == environment]
            built = (c for c in commands if any(n.kind != "test" for n in c.nodes.values()))
            until = max((command.started for command in built), default=commands[-1].started)
            warehouse = context.warehouse(environment, definitions=False, until=until)
            with context.analyser(self.name, environment, warehouse) as analyser:
                found += capture(refresh.project_now(), commands, analyser)
        state.commands = []
        context.log.save(found)
        refresh.finished += found

    def events(self, stored: DbtEvidence, audience: Audience) -> Iterator[Event]:
        """Teams that leave dbt's events to dbt-ol still have its models in the local graph."""
        settings = self._context.settings_of(stored.run.environment)
        if settings.dbt_events or audience == "graph":
            yield from dbt_events(stored, settings)

    def gaps(self, stored: DbtEvidence) -> list[Gap]:
        return stored.run.gaps + [
            Gap(f"{node.location or node.name}: {gap.reason}", gap.fix)
            for node in stored.setup.nodes.values()
            for gap in node.gaps
        ]

    def add_tables(self, stored: DbtEvidence, warehouse: Warehouse) -> None:
        for node in stored.parts:
            for table in stored.setup.nodes[node].outputs:
                warehouse.add(Dataset(table.name) if node in stored.setup.partial else table)

    def summary(self, stored: DbtEvidence) -> Summary:
        run, tests = stored.run, stored.run.assertions
        passed = sum(test.success for test in tests)
        parts = [
            run.nodes and f"{len(stored.parts):,} of {counted(len(run.nodes), 'table')} built",
            tests and f"{passed:,} of {counted(len(tests), 'test')} passed",
        ]
        detail = ", ".join(part for part in parts if isinstance(part, str)) or "No results"
        return Summary(LatestRun(stored.job, run.result, run.started, run.ended, detail=detail))

    def check(self, selection: Selection) -> Iterator[Finding]:
        yield from ()
