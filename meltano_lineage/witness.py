"""Joins runs from the log with the project as it is now."""

from __future__ import annotations

import os

from msgspec.structs import replace

from meltano_lineage import connectors
from meltano_lineage.caller import meltano_run
from meltano_lineage.connectors import Connector
from meltano_lineage.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.evidence import UNKNOWN_PLUGIN, Evidence, Setup
from meltano_lineage.logs.runs import LogPosition, PipelineRun
from meltano_lineage.project import Plugin, Project, Schedule
from meltano_lineage.project.catalogs import CatalogStream, read_catalog


class Witness:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._setups: dict[tuple[object, ...], Setup] = {}

    def evidence(self, run: PipelineRun) -> Evidence:
        run = self._name_silent_plugins(run)
        run.position = self._from_root(run.position)
        if run.failure:
            run.failure = replace(run.failure, position=self._from_root(run.failure.position))
        if run.command == "el":  # It has a catalog of its own.
            return Evidence(run, self._setup(run, self._possible_projects(run)))
        caller = meltano_run()
        is_ours = bool(caller and caller.ran(run, self._project.jobs))
        key = (run.environment, run.extractor, run.loader, is_ours)
        if key not in self._setups:
            # A step of the same command has the very variables that the run had.
            projects = [self._project] if is_ours else self._possible_projects(run)
            self._setups[key] = self._setup(run, projects)
        return Evidence(run, self._setups[key])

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

    def _from_root(self, position: LogPosition) -> LogPosition:
        root = f"{self._project.root}{os.sep}"
        return LogPosition(position.file.removeprefix(root), position.line)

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
        setup, *others = (_capture(project, run) for project in projects)
        for other in others:
            setup.extractor = _shared(setup.extractor, other.extractor)
            if setup.loader and other.loader:
                setup.loader = _shared(setup.loader, other.loader)
            setup.inline_maps |= other.inline_maps
        return setup


def _capture(project: Project, run: PipelineRun) -> Setup:
    extractor = loader = None
    gaps = []
    if run.environment and run.environment not in project.environments:
        reason = f"The environment {run.environment} is no longer in the project."
        gaps.append(Gap(reason, "Nothing: its runs keep fallback names."))
    else:
        extractor = project.plugin(run.extractor or "", run.environment)
        loader = project.plugin(run.loader or "", run.environment, extractor=extractor)

    def connector(plugin: Plugin | None, name: str) -> Connector:
        return connectors.capture(plugin, project.root) if plugin else connectors.unknown(name)

    setup = Setup(
        extractor=connector(extractor, run.extractor or UNKNOWN_PLUGIN),
        loader=connector(loader, run.loader) if run.loader else None,
        inline_maps=bool(extractor and extractor.setting("flattening_enabled"))
        or any(plugin and plugin.setting("stream_maps") for plugin in (extractor, loader)),
        gaps=gaps,
    )
    try:
        setup.catalog = _catalog(project, extractor, run) if extractor else {}
    except SetupError as error:
        setup.gaps.append(Gap(error.reason, error.fix))
    return setup


def _catalog(project: Project, extractor: Plugin, run: PipelineRun) -> dict[str, CatalogStream]:
    streams = read_catalog(project, extractor, state_id=run.state_id, run_id=run.meltano_run_id)
    return {
        name: entry if entry.selected else replace(entry, schema={}, unselected={})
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
