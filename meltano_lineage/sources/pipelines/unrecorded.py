"""A run's setup from the project's files, for a run that has no record."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from itertools import takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.process import MeltanoRun, meltano_run
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Plugin, Project, Schedule
from meltano_lineage.project.catalogs import find_catalog
from meltano_lineage.project.unchanged import changed_at, changed_since
from meltano_lineage.singer.catalogs import as_supplied
from meltano_lineage.singer.streammaps.model import StreamMaps
from meltano_lineage.sources.pipelines.connectors.capturing import capture, unknown
from meltano_lineage.sources.pipelines.mappings import capture_inline_maps, capture_mappings
from meltano_lineage.store.evidence.pipelines import (
    UNKNOWN_PLUGIN,
    Connector,
    InlineMaps,
    Setup,
)
from meltano_lineage.store.evidence.runs import PipelineRun


class UnrecordedRuns:
    """Reads the files once for all the runs that share them. `vouched` is `assume_unchanged`."""

    def __init__(self, project: Project, vouched: Callable[[str | None], bool]) -> None:
        self._project, self._vouched = project, vouched
        self._without_catalog: dict[Hashable, tuple[Setup, Project]] = {}
        self._setups: dict[Hashable, tuple[Setup, float]] = {}

    def setup(self, run: PipelineRun) -> tuple[Hashable, Setup]:
        """The files as they are, with what may have changed since. Equal keys mean equal setups."""
        project, running = self._project, meltano_run()
        if len(set(run.mappings)) < len(run.mappings):
            run.mappings = []  # Meltano logs a mapper's second mapping under the first one's name.
        if running and not running.ran(run.started, (run.extractor, run.loader), project.jobs):
            running = None
        key, setup, catalog_written = self._with_catalog(run, running)
        if setup.basis is None or not (run.first_output or run.result == "COMPLETE"):
            return key, replace(setup, basis=None, changed=None)  # Or it has no streams to name.
        file = changed_since(project, run.started)
        changed = os.path.relpath(file, project.root) if file else setup.changed
        is_later = catalog_written > (run.first_output or run.ended or run.started).timestamp()
        return (key, changed, is_later), replace(setup, changed=changed, catalog_changed=is_later)

    def _with_catalog(
        self, run: PipelineRun, running: MeltanoRun | None
    ) -> tuple[Hashable, Setup, float]:
        """A key, the setup, and when its catalog was written. Each `el` run has its own catalog."""
        schedule = self._elt_schedule(run) if run.command == "el" else None
        started_by = run.command, schedule and schedule.name, bool(running)
        key = (*run.possible_environments, run.extractor, run.loader, started_by)
        if key in self._setups:
            return key, *self._setups[key]
        if key not in self._without_catalog:
            self._without_catalog[key] = self._from_files(run, running)
        config, project = self._without_catalog[key]
        setup = replace(config, gaps=config.gaps.copy())
        written = _add_catalog(setup, project, run)
        if run.command == "el":
            return (key, msgspec.json.encode((setup.catalog, setup.gaps))), setup, written
        self._setups[key] = setup, written
        return key, setup, written

    def _from_files(self, run: PipelineRun, running: MeltanoRun | None) -> tuple[Setup, Project]:
        """All but the catalog, and the project in which to look for that."""
        # A step of the same command has the very variables that the run had.
        project = self._project
        projects = [project] if running else self._possible_projects(run)
        setup = self._agreed(run, projects)
        commanded = _chains(run, [running.blocks(project.jobs)], setup) if running else []
        setup.commanded = commanded[0] if len(commanded) == 1 else None
        if not self._vouched(run.environment):
            bare = [each.from_files_alone() for each in projects[:1]]
            if not running and self._agreed(run, bare) != self._agreed(run, projects[:1]):
                setup.changed = "a variable of the shell, or a setting in Meltano's database"
            setup.basis = "files"
        return setup, projects[0]

    def name_silent_plugins(self, run: PipelineRun) -> PipelineRun:
        """A plugin that logs nothing is known from its schedule, or as the only one of its type."""
        if run.extractor and run.loader:
            return run
        if changed_since(self._project, run.started) and not self._vouched(run.environment):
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

    def _agreed(self, run: PipelineRun, projects: list[Project]) -> Setup:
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


def _add_catalog(setup: Setup, project: Project, run: PipelineRun) -> float:
    """Give the time at which it was written, or 0 if no later run can have rewritten it."""
    if not setup.extractor.defined:
        return 0
    try:
        extractor = project.plugin(setup.extractor.name, run.possible_environments[0])
        file = extractor and find_catalog(
            project, extractor, state_id=run.state_id, run_id=run.meltano_run_id
        )
        setup.catalog = (file and file.read()) or {}
        if extractor and extractor.setting("_catalog"):
            setup.catalog = as_supplied(setup.catalog)
    except SetupError as error:
        setup.gaps.append(Gap.of(error))
        return 0
    return changed_at(project, file.path) if file and file.is_shared else 0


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
