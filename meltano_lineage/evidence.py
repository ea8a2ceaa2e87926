"""What must be kept of a run before logs rotate, catalogs are rewritten and config changes."""

from __future__ import annotations

import hashlib
import os
from functools import cached_property

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from meltano_lineage import connectors
from meltano_lineage.connectors import Connector
from meltano_lineage.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.runs import LogPosition, PipelineRun
from meltano_lineage.parents import Parent
from meltano_lineage.project import Plugin, Project
from meltano_lineage.project.catalogs import CatalogStream, read_catalog

UNKNOWN_PLUGIN = "unknown"


class Setup(Struct, dict=True, omit_defaults=True):
    """The project's side of a run. Most runs of a pipeline share one."""

    extractor: Connector
    loader: Connector | None = None
    catalog: dict[str, CatalogStream] = field(default_factory=dict)
    inline_maps: bool = False
    gaps: list[Gap] = field(default_factory=list)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:32]


class Evidence(Struct):
    """Everything that the events of one pipeline run are made from."""

    run: PipelineRun
    setup: Setup
    parent: Parent | None = None

    @property
    def job(self) -> str:
        run = self.run
        prefix = f"{run.environment}." if run.environment else ""
        suffix = f"-{run.state_id_suffix}" if run.state_id_suffix else ""
        return (
            f"{prefix}{run.extractor or UNKNOWN_PLUGIN}-to-{run.loader or UNKNOWN_PLUGIN}{suffix}"
        )


class Witness:
    """Joins runs from the log with the project as it is now."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._setups: dict[tuple[str | None, ...], Setup] = {}

    def evidence(self, run: PipelineRun) -> Evidence:
        run = self._name_silent_plugins(run)
        run.position = self._from_root(run.position)
        if run.failure:
            run.failure = replace(run.failure, position=self._from_root(run.failure.position))
        own_catalog = run.meltano_run_id if run.command == "el" else None
        key = (run.environment, run.extractor, run.loader, own_catalog)
        setup = self._setups.get(key) or self._setup(run)
        if own_catalog is None:
            self._setups[key] = setup
        return Evidence(run, setup)

    def _name_silent_plugins(self, run: PipelineRun) -> PipelineRun:
        """A plugin that logs nothing is known from its schedule, or by having no rival."""
        if run.extractor and run.loader:
            return run
        schedule = next((s for s in self._project.schedules if s.name == run.state_id), None)
        return replace(
            run,
            extractor=run.extractor
            or (schedule and schedule.extractor)
            or self._sole("extractors"),
            loader=run.loader or (schedule and schedule.loader) or self._sole("loaders"),
        )

    def _from_root(self, position: LogPosition) -> LogPosition:
        return LogPosition(
            position.file.removeprefix(f"{self._project.root}{os.sep}"), position.line
        )

    def _sole(self, plugin_type: str) -> str | None:
        names = [name for name, kind in self._project.plugin_types.items() if kind == plugin_type]
        return names[0] if len(names) == 1 else None

    def _setup(self, run: PipelineRun) -> Setup:
        project = self._project
        extractor = loader = None
        if run.environment is None or run.environment in project.environments:
            if run.extractor:
                extractor = project.plugin(run.extractor, run.environment)
            if run.loader:
                loader = project.plugin(run.loader, run.environment, extractor=extractor)
        setup = Setup(
            extractor=self._connector(extractor, run.extractor or UNKNOWN_PLUGIN),
            loader=self._connector(loader, run.loader) if run.loader else None,
            inline_maps=bool(extractor and extractor.setting("flattening_enabled"))
            or any(plugin and plugin.setting("stream_maps") for plugin in (extractor, loader)),
        )
        if extractor:
            try:
                setup.catalog = self._catalog(extractor, run)
            except SetupError as error:
                setup.gaps.append(Gap(error.reason, error.fix))
        return setup

    def _connector(self, plugin: Plugin | None, name: str) -> Connector:
        return (
            connectors.capture(plugin, self._project.root) if plugin else connectors.unknown(name)
        )

    def _catalog(self, extractor: Plugin, run: PipelineRun) -> dict[str, CatalogStream]:
        catalog = read_catalog(
            self._project, extractor, state_id=run.state_id, run_id=run.meltano_run_id
        )
        return {
            name: entry if entry.selected else replace(entry, schema={}, unselected={})
            for name, entry in (catalog.streams if catalog else {}).items()
        }
