"""The extract-load runs in the project's log as a source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache

from meltano_lineage.core.datasets import Dataset, Gap
from meltano_lineage.core.process import meltano_run
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.events import Event
from meltano_lineage.events.envelope import Facet, present, timestamp
from meltano_lineage.logs.system_database import heartbeat_of
from meltano_lineage.project import Project
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.pipelines.capture import SetupCapture
from meltano_lineage.sources.pipelines.events import describe_failure, pipeline_events
from meltano_lineage.sources.pipelines.filling import note_loaded, replaces_own
from meltano_lineage.sources.pipelines.flows.model import Flow, Routes
from meltano_lineage.sources.pipelines.flows.rows import rows_loaded, rows_read, uncounted
from meltano_lineage.sources.pipelines.flows.tracing import Tracer
from meltano_lineage.sources.source import (
    Audience,
    Finding,
    LatestRun,
    Planning,
    Refresh,
    StreamRow,
    Summary,
)
from meltano_lineage.sources.unreached import unreached
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import PipelineRun
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.runs import Selection

_MOST_BLOCKS = 500
"""How many of the newest runs are kept in memory, to be given an orchestrator's run as parent."""


class PipelineSource:
    name = PipelineEvidence.source
    is_remote = False

    def __init__(self, context: SourceContext) -> None:
        self._context = context
        self._routes = Tracer(context.settings_of).routes
        self._last_read: tuple[Project, datetime] | None = None

    def refresh(self, refresh: Refresh) -> None:
        self._last_read = refresh.project, datetime.now(timezone.utc)
        log, settings_of = self._context.log, self._context.settings_of
        capture = cache(lambda: SetupCapture(refresh.project_now(), settings_of, self._routes))
        for batch in log.read(refresh):
            log.save(found := [capture().evidence(run) for run in batch])
            refresh.finished += (each for each in found if each.run.result != "RUNNING")
            del refresh.finished[:-_MOST_BLOCKS]

    def events(self, stored: PipelineEvidence, audience: Audience) -> Iterator[Event]:
        namespace = self._context.settings_of(stored.run.environment).job_namespace
        left_behind = self._context.left_behind.facets(stored, audience)
        latest = unreached(self._context, stored)
        if stored.has_every_stream:
            latest["everyStream"] = True
        if stored.run.result in ("FAIL", "ABORT"):
            is_removed = audience == "graph" and self._has_removed_plugin(stored)
            latest |= present(
                filteredOut=stored.filtered_out or None, pluginRemoved=is_removed or None
            )
        if stored.run.result == "RUNNING" and audience != "delivery":
            latest = self._signs_of_life(stored.run, wait=audience == "graph" and not meltano_run())
        routes = self._routes(stored)
        if audience == "delivery" and stored.run.result in ("FAIL", "ABORT") and not routes.flows:
            routes = Routes(self._unstarted_flows(stored), routes.mappings, routes.gaps)
        events = pipeline_events(stored, routes, namespace, left_behind, latest)
        if audience != "delivery" or stored.run.result != "RUNNING":
            return events
        # Datasets may still change, and Marquez would keep the wrong ones beside the right.
        return iter([next(events)] if all(stored.plugins) else [])

    def _unstarted_flows(self, failed: PipelineEvidence) -> list[Flow]:
        """Those of the last complete run, but for any that this run's catalog does not select.

        A catalog shows a failure only on the jobs that have a run, and a pipeline's own job is not
        in its graph. The streams keep their datasets, or Marquez would erase their edges.
        """
        runs, catalog = self._context.runs, failed.setup.catalog
        earlier = Selection(
            until=failed.run.started, ids=self._context.log.one_off_runs, jobs=[failed.job]
        )
        return [
            replace(uncounted(flow), learned=[f"the last complete run, at {last.run.position}"])
            for starts in runs.last(earlier, 1, complete=True)
            for last in runs.each(starts)
            if isinstance(last, PipelineEvidence)
            for flow in self._routes(last).flows
            if not catalog or (flow.stream in catalog and catalog[flow.stream].selected)
        ]

    def _has_removed_plugin(self, stored: PipelineEvidence) -> bool:
        """A project without extractors only reads another's log."""
        known = self._context.settings_of.project.plugin_types
        names = filter(None, stored.plugins)
        return "extractors" in known.values() and any(name not in known for name in names)

    def _signs_of_life(self, run: PipelineRun, *, wait: bool) -> Facet:
        database = self._context.settings_of.project.system_database
        beat, has_stopped = heartbeat_of(database, run, wait=wait) or (None, None)
        last = max(filter(None, (beat, run.last_logged)), default=None)
        return present(lastAlive=last and timestamp(last), heartbeatStopped=has_stopped)

    def gaps(self, stored: PipelineEvidence) -> list[Gap]:
        return self._routes(stored).all_gaps()

    def add_tables(self, stored: PipelineEvidence, warehouse: Warehouse) -> None:
        loader = stored.setup.loader
        replaces = loader and replaces_own(
            loader, self._context.settings_of(stored.run.environment)
        )
        for flow in self._routes(stored).flows:
            for output in flow.outputs:
                if replaces:
                    warehouse.remove(output.located)
                table = Dataset(output.located, output.dataset.columns)
                warehouse.add_loaded(f"{stored.job}.{flow.stream}", table, output.dataset.name)

    def note_filled(
        self, runs: Iterable[PipelineEvidence], filled: FilledTables
    ) -> Iterator[PipelineEvidence]:
        return note_loaded(
            runs, filled, self._routes, self._context.settings_of(filled.environment)
        )

    def summary(self, stored: PipelineEvidence) -> Summary:
        run = stored.run
        failure = describe_failure(run.failure) if run.failure else None
        streams = [row for flow in self._routes(stored).flows for row in _rows(run, flow)]
        times = run.started, run.ended
        return Summary(LatestRun(run.id, stored.job, run.result, *times, failure, streams=streams))

    def row_counts(self, stored: PipelineEvidence) -> dict[str, list[int | None]]:
        run = stored.run
        return {
            f"{stored.job}.{flow.stream}": [rows_loaded(run, flow, out) for out in flow.outputs]
            for flow in (self._routes(stored).flows if run.result == "COMPLETE" else ())
        }

    def check(self, selection: Selection) -> Iterator[Finding]:
        from meltano_lineage.sources.pipelines import checks
        from meltano_lineage.sources.pipelines.map_checks import map_findings

        latest = checks.latest_runs(self._context, selection)
        yield from checks.unrecorded(self._context, latest)
        yield from checks.cached_catalogs(latest, self._routes)
        if self._last_read:
            yield from map_findings(self._last_read[0], latest, selection.environment)
            yield from checks.unlogged(self._context, *self._last_read, selection)

    def update_snapshot(self, planning: Planning) -> None:
        from meltano_lineage.sources.pipelines.planning.known import update_pipelines

        update_pipelines(planning, self._context, self._routes)

    def plan(self, planning: Planning) -> list[PipelineEvidence]:
        from meltano_lineage.sources.pipelines.planning.runs import PipelinePlanner

        planned = PipelinePlanner(planning, self._context.left_behind.store).runs()
        for routes in map(self._routes, planned):
            for flow in routes.flows:
                for dataset in [output.dataset for output in flow.outputs] or [flow.source]:
                    planning.refused |= {dataset.name: flow.refusal.reason} if flow.refusal else {}
        return planned


def _rows(run: PipelineRun, flow: Flow) -> Iterator[StreamRow]:
    row = StreamRow(flow.stream, flow.source.name, None, rows_read(run, flow))
    if not flow.outputs:
        yield row
    for output in flow.outputs:
        columns = output.dataset.columns
        yield row._replace(
            target=output.dataset.name,
            loaded=rows_loaded(run, flow, output),
            columns=None if columns is None else len(columns),
        )
