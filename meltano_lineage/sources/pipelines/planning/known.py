"""What the snapshot keeps of the pipelines: what only a run or a variable tells."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import cast

from msgspec import Struct, field

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Plugin, Project
from meltano_lineage.project.unchanged import changed_since
from meltano_lineage.protocol import StreamDataset
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.pipelines.flows.model import Routes
from meltano_lineage.sources.pipelines.planning.configured import Ends, configured_pipelines
from meltano_lineage.sources.pipelines.planning.discovered import (
    Discovered,
    discover,
    from_record,
    logged_columns,
    require_outline,
)
from meltano_lineage.sources.pipelines.planning.variables import (
    SuppliedSetting,
    overridden_settings,
    supplied_settings,
)
from meltano_lineage.sources.snapshot import CATALOGS, catalog_name, part_name
from meltano_lineage.sources.source import Planning
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.runs import Selection


class KnownPipeline(Struct, omit_defaults=True):
    extractor: str
    loader: str
    """Empty where the log does not name it."""
    mappings: list[str] = field(default_factory=list)
    """Those of its last run."""
    state_id_suffix: str | None = None
    has_environment: bool = True
    in_job: bool = False
    """If so, it ends when no job or schedule has it. Others are run by hand."""
    supplied: list[SuppliedSetting] = field(default_factory=list)
    streams: dict[str, JsonSchema | None] = field(default_factory=dict)
    """Of a tap that has no catalog, as its last run logged them."""
    change_log: list[str] = field(default_factory=list)
    """The streams that were read from a database's change log."""
    sources: dict[str, StreamDataset] = field(default_factory=dict)
    targets: dict[str, StreamDataset] = field(default_factory=dict)
    """What the extractor's and the loader's lineage lines named."""
    overridden: list[str] = field(default_factory=list)
    """The settings that choose streams or columns, and that a variable set where it has run."""

    def __post_init__(self) -> None:
        for schema in self.streams.values():
            require_outline(schema or {})

    @property
    def ends(self) -> Ends:
        return self.extractor, self.loader

    @property
    def key(self) -> tuple[str, str, str, bool]:
        return *self.ends, self.state_id_suffix or "", self.has_environment


def known_pipelines(planning: Planning) -> list[KnownPipeline]:
    name = part_name(planning.environment, "pipelines")
    return planning.snapshot.get(name, list[KnownPipeline]) or []


def share_pipelines(head: Planning, base: Planning) -> None:
    """One that only this machine has run by hand is not the change's doing."""
    name = part_name(head.environment, "pipelines")
    if head.snapshot.text(name) == base.snapshot.text(name):
        known = {each.key: each for side in (head, base) for each in known_pipelines(side)}
        base.snapshot.put(name, [known[key] for key in sorted(known)])


def plugins_of(project: Project, ends: Ends, environment: str | None) -> list[Plugin]:
    """The extractor and the loader, or nothing if the project lacks either."""
    extractor = project.plugin(ends[0], environment, plugin_type="extractors")
    if extractor and not ends[1]:
        return [extractor]
    loader = project.plugin(ends[1], environment, extractor=extractor, plugin_type="loaders")
    return [extractor, loader] if extractor and loader else []


def update_pipelines(
    planning: Planning, context: SourceContext, routes: Callable[[PipelineEvidence], Routes]
) -> None:
    project, environment = planning.project, planning.environment
    runs, selection = context.runs, Selection(environment=environment, kind="pipeline")
    starts = dict(run for each in runs.last(selection, 1, complete=True) for run in each.items())
    last = [(each, routes(each)) for each in cast("Iterable[PipelineEvidence]", runs.each(starts))]
    before = {each.key: each for each in known_pipelines(planning)}
    have_run = {each.key: each for each in (_as_run(*run, environment) for run in last)}
    known = before | have_run
    in_jobs = {each.ends for each in configured_pipelines(project)}
    runs_since = (each.run for each, _ in last if not changed_since(project, each.run.started))
    ran_since_edit = {(run.extractor, run.loader) for run in runs_since}
    for ends in in_jobs - {each.ends for each in known.values()}:
        added = KnownPipeline(*ends, state_id_suffix=project.state_id_suffix(environment))
        known[added.key] = added
    supplied = [setting for each in before.values() for setting in each.supplied]
    cloned, kept = project.as_cloned(), []
    for key, each in sorted(known.items()):
        earlier = before.get(key) or KnownPipeline(*each.ends)
        try:
            plugins = plugins_of(project, each.ends, environment)
            as_cloned = plugins_of(cloned, each.ends, environment)
            each.supplied = [
                setting
                for pair in zip(plugins, as_cloned, strict=True)
                for setting in supplied_settings(*pair, project.root, supplied + earlier.supplied)
            ]
            overridden = overridden_settings(plugins, as_cloned)
            each.overridden = overridden or ([] if key in have_run else earlier.overridden)
        except SetupError:  # Planning it says why.
            plugins = []
        each.in_job = each.ends in in_jobs or (earlier.in_job and each.ends not in ran_since_edit)
        kept += [each] if plugins else []
    planning.snapshot.put(part_name(environment, "pipelines"), kept or None)
    _update_catalogs(planning, {run[0].run.extractor: run for run in last})


def _as_run(evidence: PipelineEvidence, routes: Routes, environment: str | None) -> KnownPipeline:
    run = evidence.run
    logged = (
        {}
        if evidence.setup.catalog
        else {f.stream: logged_columns(evidence, f) for f in routes.flows}
    )
    activities = ((flow.stream, run.extracted.get(flow.logged_as)) for flow in routes.flows)
    return KnownPipeline(
        run.extractor or "",
        run.loader or "",
        routes.mappings,
        run.state_id_suffix,
        has_environment=run.environment == environment,
        streams={k: None if v is None else {"properties": v} for k, v in sorted(logged.items())},
        change_log=sorted(name for name, each in activities if each and each.from_change_log),
        sources=run.sources,
        targets=run.targets,
    )


def _update_catalogs(
    planning: Planning, last: dict[str | None, tuple[PipelineEvidence, Routes]]
) -> None:
    project, snapshot = planning.project, planning.snapshot
    for part in snapshot.others(CATALOGS, set(map(catalog_name, project.names("extractors")))):
        snapshot.put(part, None)
    for name in project.names("extractors"):
        part, run = catalog_name(name), last.get(name)
        try:
            extractor = project.plugin(name, planning.environment, plugin_type="extractors")
            if not extractor or extractor.setting("_catalog"):
                continue
            found = discover(project, extractor, run)
        except SetupError as error:
            planning.notes.append(Gap.of(error))
            continue
        if found is None and run and not snapshot.get(part, Discovered):
            found = from_record(*run)
        if found:
            snapshot.put(part, found)
