"""The next run of each pipeline, by the project's files and the snapshot."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Plugin
from meltano_lineage.project.catalogs import CatalogFile
from meltano_lineage.project.selection import SelectRules
from meltano_lineage.singer.catalogs import Catalog, CatalogStream, as_supplied
from meltano_lineage.sources.pipelines.connectors.capturing import unknown
from meltano_lineage.sources.pipelines.flows.planned import PlannedSetup
from meltano_lineage.sources.pipelines.planning.configured import (
    Configured,
    configured_pipelines,
    unknown_blocks,
)
from meltano_lineage.sources.pipelines.planning.discovered import Discovered, selected
from meltano_lineage.sources.pipelines.planning.known import (
    KnownPipeline,
    known_pipelines,
    plugins_of,
)
from meltano_lineage.sources.pipelines.planning.maps import planned_inline_maps, planned_mapping
from meltano_lineage.sources.pipelines.planning.variables import (
    overridden_settings,
    planned_connector,
)
from meltano_lineage.sources.snapshot import catalog_name
from meltano_lineage.sources.source import Planning
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import PLANNED, PipelineRun, StreamActivity
from meltano_lineage.store.left_behind import LeftBehindStore

_NO_DISCOVERY = ("stream_map", "flattening_", "faker_config")
"""The start of the settings that change what a tap sends, and not what it discovers."""


class PipelinePlanner:
    def __init__(self, planning: Planning, filled: LeftBehindStore) -> None:
        self._planning, self._project, self._filled = planning, planning.project, filled
        self._known = known_pipelines(planning)

    def runs(self) -> list[PipelineEvidence]:
        for job, block in unknown_blocks(self._project):
            reason = f"The job {job} would not start: the project has no {block}."
            self._note(reason, "Add it, or take it out of the job.")
        planned: dict[str, PipelineEvidence] = {}
        for known, ways in self._pipelines():
            digests: set[str] = set()
            for way in ways:
                if (evidence := self._run(known, way)) and evidence.setup.digest not in digests:
                    digests.add(evidence.setup.digest)
                    _name_apart(evidence, way, planned)
                    planned[evidence.job] = evidence
        for evidence in self._with_ended(planned):
            evidence.run.id = self._planning.run_id(evidence.job)
        return list(planned.values())

    def _pipelines(self) -> Iterator[tuple[KnownPipeline, list[Configured]]]:
        """Each pipeline, with the ways in which it is run. That of its last run comes first."""
        configured, base = list(configured_pipelines(self._project)), self._planning.base
        were_in_jobs = {each.ends for each in configured_pipelines(base.project)} if base else set()
        known = {each.ends for each in self._known}
        new = dict.fromkeys(each.ends for each in configured if each.ends not in known)
        suffix = self._project.state_id_suffix(self._planning.environment)
        added = [KnownPipeline(*ends, state_id_suffix=suffix) for ends in new]
        for pipeline in (*self._known, *added):
            ways = [each for each in configured if each.ends == pipeline.ends]
            if not (ways or pipeline.in_job or pipeline.ends in were_in_jobs):
                ways = [Configured(*pipeline.ends, pipeline.mappings)]
            yield pipeline, sorted(ways, key=lambda way: way.mappings != pipeline.mappings)

    def _run(self, known: KnownPipeline, way: Configured) -> PipelineEvidence | None:
        environment = self._planning.environment if known.has_environment else None
        try:
            setup = self._setup(known, way, environment)
        except SetupError as error:
            setup = PlannedSetup(unknown(way.extractor), unknown(way.loader), basis="record")
            setup.gaps.append(Gap.of(error))
        if setup is None:
            return None
        run = self._empty_run(way.extractor, way.loader, environment, known.state_id_suffix)
        names = [name for name, entry in setup.catalog.items() if entry.selected]
        streams = dict.fromkeys(names) if setup.catalog else known.streams
        run.extracted = {
            name: StreamActivity(schema=schema, from_change_log=name in known.change_log)
            for name, schema in streams.items()
        }
        run.sources = {name: each for name, each in known.sources.items() if name in streams}
        run.targets = known.targets
        if not (setup.catalog or streams or setup.gaps):
            reason = f"The streams of {way.extractor} are not known."
            fix = f"Run it, or `meltano select {way.extractor} --list`, then take a snapshot."
            setup.gaps.append(Gap(reason, fix))
        return PipelineEvidence(run, setup)

    def _setup(
        self, known: KnownPipeline, way: Configured, environment: str | None
    ) -> PlannedSetup | None:
        project = self._project.under(way.schedule)
        if not (plugins := plugins_of(project, way.ends, environment)):
            return None
        self._note_other_config(known, way, plugins)
        cloned = plugins_of(project.as_cloned().under(way.schedule), way.ends, environment)
        for setting in sorted({*known.overridden} - {*overridden_settings(plugins, cloned)}):
            reason = f"Where it runs, a variable replaces {setting}. It is not set here."
            self._note(reason, "Set it here too, or write the setting in meltano.yml.")
        supplied = [setting for each in (*self._known, known) for setting in each.supplied]
        extractor, *loader = (
            planned_connector(*pair, project.root, supplied)
            for pair in zip(plugins, cloned, strict=True)
        )
        mappings = {name: planned_mapping(project, name, environment) for name in way.mappings}
        return PlannedSetup(
            extractor,
            loader[0] if loader else None,
            self._catalog(plugins[0]),
            planned_inline_maps(project, way.extractor, environment),
            planned_inline_maps(project, way.loader, environment),
            {name: each.config for name, each in mappings.items()},
            commanded=way.mappings,
            gaps=[each.gap for each in mappings.values() if each.gap],
            basis="record",
            own={name: each.own for name, each in mappings.items() if each.own},
            state_id_suffix=known.state_id_suffix,
        )

    def _catalog(self, extractor: Plugin) -> Catalog:
        name = extractor.name
        for variable in extractor.unset_variables("_select")[:1]:
            reason = f"The `select` of {name} depends on ${variable}, which is not set."
            raise SetupError(reason, "Set it wherever lineage runs.")
        if supplied := extractor.setting("_catalog"):
            file = CatalogFile(self._project.file(str(supplied)), SelectRules.of(extractor))
            if (read := file.read()) is None:
                raise SetupError(f"The `catalog` file of {name} is missing.", "Commit it.")
            return as_supplied(read)
        discovered = _discovered(self._planning, name) or self._borrowed(extractor)
        catalog = selected(discovered, extractor)
        for stream in (s for s, entry in catalog.items() if entry.selected and not entry.schema):
            self._note(f"The columns of {name}'s stream {stream} are not known.", _discover(name))
            catalog[stream] = replace(catalog[stream], selected=False)
        return catalog

    def _borrowed(self, extractor: Plugin) -> Discovered:
        """For a renamed or inheriting extractor: the catalog of one that is set up the same."""
        for side in filter(None, (self._planning, self._planning.base)):
            for name in side.project.names("extractors"):
                if not (found := _discovered(side, name)):
                    continue
                with suppress(SetupError):
                    other = side.project.plugin(name, extractor.environment)
                    if other and _discovers_by(other) == _discovers_by(extractor):
                        reason = f"{extractor.name} has no catalog, so that of {name} stands in."
                        self._note(reason, _discover(extractor.name))
                        return found
        return {}

    def _note_other_config(self, known: KnownPipeline, way: Configured, now: list[Plugin]) -> None:
        """What a discovery or a run has told may not hold under another config."""
        if not (base := self._planning.base):
            return
        before: list[Plugin] = []
        with suppress(SetupError):
            before = plugins_of(base.project.under(way.schedule), way.ends, now[0].environment)

        def has_changed(at: int, read: Callable[[Plugin], object]) -> bool:
            return bool(before) and read(before[at]) != read(now[at])

        name = way.extractor
        discovered = _discovered(self._planning, name)
        if discovered and discovered == _discovered(base, name) and has_changed(0, _discovers_by):
            reason = f"The config of {name} has changed, and its catalog has not."
            self._note(reason, f"If it now finds other streams or columns: {_discover(name)}")
        told = [
            (0, bool(known.streams or known.sources), _discovers_by),
            (0, bool(known.streams and not discovered), _selects_by),
            (-1, bool(known.targets), _discovers_by),
        ]
        for at, is_told, read in told:
            if is_told and known in known_pipelines(base) and has_changed(at, read):
                reason = (
                    f"The config of {now[at].name} has changed, and only a run tells its tables."
                )
                self._note(reason, "Run it, then take a snapshot.")

    def _with_ended(self, planned: dict[str, PipelineEvidence]) -> list[PipelineEvidence]:
        """Deselect the streams that were loaded and no longer are, whatever the cause."""
        for owner in self._filled.owners():
            filled = self._filled.filled(owner)
            loaded = [each.ends for each in filled.tables if each.ends] if filled else []
            if filled and loaded and owner not in planned:
                extractor, loader = loaded[0].extractor[0], loaded[0].loader[0]
                run = self._empty_run(extractor, loader, filled.environment, None)
                gone = PipelineEvidence(run, PlannedSetup(unknown(extractor), unknown(loader)))
                run.state_id_suffix = owner.removeprefix(gone.job).removeprefix("-") or None
                planned[owner] = gone
            if not loaded or (evidence := planned[owner]).setup.gaps:
                continue
            setup, streams = evidence.setup, {each.stream for each in loaded}
            if ended := streams - setup.catalog.keys() - evidence.run.extracted.keys():
                setup.catalog = setup.catalog | {
                    name: CatalogStream(name, selected=False, deselected=True) for name in ended
                }
                vars(setup).pop("digest", None)
        return list(planned.values())

    def _empty_run(
        self, extractor: str, loader: str, environment: str | None, suffix: str | None
    ) -> PipelineRun:
        return PipelineRun(
            id="",
            started=self._planning.started,
            ended=self._planning.started,
            result="COMPLETE",
            position=PLANNED,
            state_id_suffix=suffix,
            environment=environment,
            extractor=extractor,
            loader=loader or None,
            reconciled=True,
        )

    def _note(self, reason: str, fix: str) -> None:
        self._planning.notes.append(Gap(reason, fix))


def _name_apart(
    evidence: PipelineEvidence, way: Configured, planned: dict[str, PipelineEvidence]
) -> None:
    """One job may mask what another, with the same extractor and loader, does not. Both count."""
    words = [way.schedule.name] if way.schedule else way.mappings or ["unmapped"]
    while evidence.job in planned:
        suffix = filter(None, (evidence.run.state_id_suffix, *words))
        evidence.run.state_id_suffix = "-".join(suffix)


def _discovered(planning: Planning, extractor: str) -> Discovered | None:
    return planning.snapshot.get(catalog_name(extractor), Discovered)


def _discovers_by(plugin: Plugin) -> object:
    """Two variables that are not set may still differ."""
    config, unset = (
        {name: value for name, value in each.items() if not name.startswith(_NO_DISCOVERY)}
        for each in (plugin.config(), plugin.unset_by_setting())
    )
    return plugin.executable, plugin.pip_url, config, unset, plugin.setting("_schema")


def _selects_by(extractor: Plugin) -> object:
    return [extractor.setting(name) for name in ("_select", "_select_filter", "_metadata")]


def _discover(extractor: str) -> str:
    return f"Run `meltano select {extractor} --list --refresh-catalog`, then take a snapshot."
