"""Joins runs from the log with the project as it is now."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.process import meltano_run
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Plugin, Project, Schedule
from meltano_lineage.project.catalogs import read_catalog
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.streammaps.model import StreamMaps
from meltano_lineage.sources.pipelines.connectors.capturing import capture, unknown
from meltano_lineage.sources.pipelines.mappings import capture_inline_maps, capture_mappings
from meltano_lineage.store.evidence.pipelines import (
    UNKNOWN_PLUGIN,
    Connector,
    InlineMaps,
    PipelineEvidence,
    Setup,
)
from meltano_lineage.store.evidence.runs import PipelineRun, from_root


class SetupCapture:
    """Captures the config and catalog that a run had, once for all runs that share them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._setups: dict[tuple[object, ...], Setup] = {}

    def evidence(self, run: PipelineRun) -> PipelineEvidence:
        run, root = self._name_silent_plugins(run), self._project.root
        run.position = from_root(run.position, root)
        if run.failure:
            run.failure = replace(run.failure, position=from_root(run.failure.position, root))
        traced = [hop.streams for hop in run.hops]
        run.hops = [replace(hop, streams={}) for hop in run.hops]
        if run.command == "el":  # It has a catalog of its own.
            return PipelineEvidence(run, self._setup(run, self._possible_projects(run)))
        running, jobs = meltano_run(), self._project.jobs
        running = (
            running
            if running and running.ran(run.started, (run.extractor, run.loader), jobs)
            else None
        )
        key = (
            tuple(run.possible_environments),
            run.extractor,
            run.loader,
            bool(running),
            msgspec.json.encode(traced),
        )
        if key not in self._setups:
            # A step of the same command has the very variables that the run had.
            setup = self._setup(run, [self._project] if running else self._possible_projects(run))
            commanded = _chains(run, [running.blocks(jobs)], setup) if running else []
            setup.commanded = commanded[0] if len(commanded) == 1 else None
            setup.traced = traced
            self._setups[key] = setup
        return PipelineEvidence(run, self._setups[key])

    def _name_silent_plugins(self, run: PipelineRun) -> PipelineRun:
        """A plugin that logs nothing is known from its schedule, or by having no rival."""
        if run.extractor and run.loader:
            return run
        schedule = self._elt_schedule(run)
        extractor, loader = (schedule.extractor, schedule.loader) if schedule else (None, None)
        return replace(
            run,
            extractor=run.extractor or extractor or self._sole("extractors"),
            loader=run.loader or loader or self._sole("loaders"),
        )

    def _elt_schedule(self, run: PipelineRun) -> Schedule | None:
        return next((s for s in self._project.schedules if s.name == run.state_id), None)

    def _sole(self, plugin_type: str) -> str | None:
        names = [name for name, kind in self._project.plugin_types.items() if kind == plugin_type]
        return names[0] if len(names) == 1 else None

    def _possible_projects(self, run: PipelineRun) -> list[Project]:
        """The project under each schedule that may have started the run. The log names none."""
        project = self._project
        if run.command == "el":
            return [project.under(self._elt_schedule(run))]
        schedules = [
            schedule
            for schedule in project.schedules
            for task in project.jobs.get(schedule.job or "", ())
            if schedule.env and run.extractor in task and run.loader in task
        ]
        return [project.under(schedule) for schedule in (None, *schedules)]

    def _setup(self, run: PipelineRun, projects: list[Project]) -> Setup:
        """What all the candidates agree on."""
        readings = [replace(run, environment=name) for name in run.possible_environments]
        setup, *others = (_capture(project, each) for project in projects for each in readings)
        for other in others:
            setup.extractor = _shared(setup.extractor, other.extractor)
            if setup.loader and other.loader:
                setup.loader = _shared(setup.loader, other.loader)
            setup.extractor_maps = _either(setup.extractor_maps, other.extractor_maps)
            setup.loader_maps = _either(setup.loader_maps, other.loader_maps)
        if len(readings) > 1:
            setup.extractor = replace(setup.extractor, environment_known=False)
            setup.loader = setup.loader and replace(setup.loader, environment_known=False)
        return setup


class _Side(NamedTuple):
    """The extractor's or the loader's side of a run."""

    plugin: Plugin | None
    connector: Connector
    maps: InlineMaps | None


def _capture(project: Project, run: PipelineRun) -> Setup:
    gaps = []
    if is_removed := run.environment and run.environment not in project.environments:
        reason = f"The environment {run.environment} is no longer in the project."
        gaps.append(Gap(reason, "Nothing: its runs keep fallback names."))

    def side(name: str, upstream: Plugin | None = None) -> _Side:
        """A plugin whose settings are broken gets fallback names, and holds no other run back."""
        try:
            if not is_removed and (
                plugin := project.plugin(name, run.environment, extractor=upstream)
            ):
                connector = capture(plugin, project.root)
                return _Side(plugin, connector, capture_inline_maps(plugin))
        except SetupError as error:
            gaps.append(Gap.of(error))
            return _Side(None, unknown(name), InlineMaps([None]))
        return _Side(None, unknown(name), None)

    extractor, source, extractor_maps = side(run.extractor or UNKNOWN_PLUGIN)
    _, target, loader_maps = side(run.loader, extractor) if run.loader else (None, None, None)
    setup = Setup(source, target, {}, extractor_maps, loader_maps, gaps=gaps)
    if run.command == "run":
        setup.mappings, broken = capture_mappings(project, run.environment)
        setup.gaps += broken
        setup.jobs = _chains(run, (task for job in project.jobs.values() for task in job), setup)
    try:
        setup.catalog = _catalog(project, extractor, run) if extractor else {}
    except SetupError as error:
        setup.gaps.append(Gap.of(error))
    return setup


def _chains(run: PipelineRun, commands: Iterable[list[str]], setup: Setup) -> list[list[str]]:
    """Each distinct list of mappings that the commands have between the run's two plugins."""
    found = {}
    for blocks in commands:
        for start in (index + 1 for index, block in enumerate(blocks) if block == run.extractor):
            names = list(takewhile(setup.mappings.__contains__, blocks[start:]))
            if blocks[start + len(names) :][:1] == [run.loader]:
                found[tuple(names)] = names
    return list(found.values())


def _either(one: InlineMaps | None, other: InlineMaps | None) -> InlineMaps | None:
    if one == other:
        return one
    one, other = (maps or InlineMaps([StreamMaps()]) for maps in (one, other))
    return InlineMaps(
        one.readings + other.readings, one.declared or other.declared, one.gaps + other.gaps
    )


def _catalog(project: Project, extractor: Plugin, run: PipelineRun) -> dict[str, CatalogStream]:
    streams = read_catalog(project, extractor, state_id=run.state_id, run_id=run.meltano_run_id)
    return {
        name: entry if entry.selected else dataclasses.replace(entry, schema={}, unselected={})
        for name, entry in (streams or {}).items()
    }


def _shared(one: Connector, other: Connector) -> Connector:
    disputed = {
        name
        for name in one.settings.keys() | other.settings.keys()
        if one.settings.get(name) != other.settings.get(name)
    }
    return replace(
        one,
        settings={name: value for name, value in one.settings.items() if name not in disputed},
        unresolved=other.unresolved | one.unresolved | dict.fromkeys(sorted(disputed), ()),
        scheduled=tuple(sorted(disputed.union(one.scheduled))),
    )
