"""What the project's maps mean to withhold and would let through, found before any run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Mapping, Plugin, Project
from meltano_lineage.project.catalogs import find_catalog
from meltano_lineage.singer.streammaps.settings import stray_keys
from meltano_lineage.sources.pipelines.map_steps import (
    Step,
    Streams,
    catalog_streams,
    inline_step,
    mapping_step,
)
from meltano_lineage.sources.pipelines.mappings import OUR_MAPPERS, capture_inline_maps
from meltano_lineage.sources.source import Finding
from meltano_lineage.store.evidence.pipelines import PipelineEvidence


class _Pipeline(NamedTuple):
    project: Project
    environment: str | None
    extractor: str
    mappings: tuple[str, ...] = ()
    loader: str | None = None


def map_findings(
    project: Project, latest: list[PipelineEvidence], environment: str | None
) -> Iterator[Finding]:
    """Each once, and none that is a gap of a latest run."""
    environment = environment or project.active_environment
    pipelines = list(dict.fromkeys(_pipelines(project, latest, environment)))
    found = [*_misplaced(project), *_declared_settings(project)]
    for pipeline in pipelines:
        with suppress(SetupError):  # A setting or a catalog that is broken stops the run itself.
            found += _judge(pipeline)
    paired = {name for pipeline in pipelines for name in pipeline.mappings}
    mappings = _mappings(project, environment)
    for mapping in mappings.values():
        if mapping.name not in paired:  # It may be run from a shell that has its variables.
            found += _config_findings(mapping, unset_is_problem=False)
            found += _unpaired_findings(project, environment, mapping, is_only=len(mappings) == 1)
    inline = (maps for s in latest for maps in (s.setup.extractor_maps, s.setup.loader_maps))
    said = {gap for maps in inline if maps for gap in maps.gaps}
    for finding in sorted(found, key=lambda finding: not finding.is_problem):
        if finding.gap not in said:
            said.add(finding.gap)
            yield finding


def _pipelines(
    project: Project, latest: list[PipelineEvidence], environment: str | None
) -> Iterator[_Pipeline]:
    """Those of the schedules, the other jobs and the history, and each other extractor alone."""
    found: list[_Pipeline] = []
    for schedule in project.schedules:
        tasks = project.jobs.get(
            schedule.job or "", [[schedule.extractor or "", schedule.loader or ""]]
        )
        found += _in_tasks(project.under(schedule), environment, tasks)
    for job in project.jobs.keys() - {schedule.job for schedule in project.schedules}:
        found += _in_tasks(project, environment, project.jobs[job])
    planned = {pipeline[1:] for pipeline in found}
    for stored in latest:
        run = stored.run
        if run.extractor and (names := _mappings_that_ran(stored)) is not None:
            ran = _Pipeline(project, run.environment, run.extractor, tuple(names), run.loader)
            found += [] if ran[1:] in planned else [ran]
    used = {pipeline.extractor for pipeline in found}
    yield from sorted(found, key=lambda pipeline: repr(pipeline[1:]))
    yield from (
        _Pipeline(project, environment, n) for n in project.names("extractors") if n not in used
    )


def _in_tasks(
    project: Project, environment: str | None, tasks: list[list[str]]
) -> Iterator[_Pipeline]:
    mappings = {
        name for mapper in project.names("mappers") for name in project.mapping_names(mapper)
    }
    for blocks in tasks:
        for after, block in enumerate(blocks, 1):
            if project.plugin_types.get(block) == "extractors":
                names = tuple(takewhile(mappings.__contains__, blocks[after:]))
                loader = next(iter(blocks[after + len(names) :]), None)
                yield _Pipeline(project, environment, block, names, loader)


def _mappings_that_ran(stored: PipelineEvidence) -> list[str] | None:
    """None where the run had mappers whose mappings or order are not known."""
    run = stored.run
    if (named := run.mappings or stored.setup.commanded) is not None:
        return named
    logged = [hop.mapping for hop in run.hops if hop.mapping]
    is_whole = len(set(logged)) == len(run.hops) and {h.mapper for h in run.hops} >= set(
        run.mappers
    )
    return logged if is_whole else None


def _mappings(project: Project, environment: str | None) -> dict[str, Mapping]:
    found: dict[str, Mapping] = {}
    for mapper in project.names("mappers"):
        with suppress(SetupError):
            found |= {mapping.name: mapping for mapping in project.mappings(environment, mapper)}
    return found


def _judge(pipeline: _Pipeline) -> Iterator[Finding]:
    project, environment = pipeline.project, pipeline.environment
    if not (extractor := project.plugin(pipeline.extractor, environment)):
        return
    known = _mappings(project, environment) if pipeline.mappings else {}
    mappings = [known.get(name) for name in pipeline.mappings]
    loader = project.plugin(pipeline.loader or "", environment, extractor=extractor)
    for mapping in filter(None, mappings):
        yield from _config_findings(mapping, unset_is_problem=True)
    for plugin in filter(None, (extractor, loader)):
        yield from _inline_findings(plugin)
    steps = [inline_step(extractor), *(mapping_step(m) if m else None for m in mappings)]
    steps += [inline_step(loader)] if loader else []
    yield from _catalog_findings(project, extractor, steps)


def _catalog_findings(
    project: Project, extractor: Plugin, steps: list[Step | None]
) -> Iterator[Finding]:
    followed = [step for step in takewhile(bool, steps) if step and not step.is_empty]
    if followed and (file := find_catalog(project, extractor)) and (catalog := file.read()):
        readings = catalog_streams(catalog, extractor)
        yield from min((list(_follow(followed, s, extractor.name)) for s in readings), key=len)


def _unpaired_findings(
    project: Project, environment: str | None, mapping: Mapping, *, is_only: bool
) -> Iterator[Finding]:
    """A mapping of no known pipeline, straight after each extractor.

    It is only advice where another extractor or mapping may be what comes before it.
    """
    extractors = project.names("extractors")
    is_certain = is_only and len(extractors) == 1
    for name in extractors:
        with suppress(SetupError):
            if extractor := project.plugin(name, environment):
                steps = [inline_step(extractor), mapping_step(mapping)]
                for found in _catalog_findings(project, extractor, steps):
                    yield Finding(found.gap, found.is_problem and is_certain)


def _follow(steps: list[Step], streams: Streams, extractor: str) -> Iterator[Finding]:
    for step in steps:
        place = step.title if step.title == extractor else f"{step.title}, after {extractor}"
        for miss, is_problem in step.judge(streams):
            yield _finding(place, miss, is_problem=is_problem)
        streams = step.apply(streams)


def _config_findings(mapping: Mapping, *, unset_is_problem: bool) -> Iterator[Finding]:
    for name in dict.fromkeys(mapping.unset):
        reason = (
            f"The mapping {mapping.name} uses ${name}, which is not set, so it gets empty text."
        )
        yield Finding(Gap(reason, "Set it in .env."), unset_is_problem)
    if not mapping.unset and (step := mapping_step(mapping)):
        yield from (_finding(step.title, miss) for miss in step.mistakes)


def _inline_findings(plugin: Plugin) -> Iterator[Finding]:
    if maps := capture_inline_maps(plugin):
        yield from map(Finding, maps.gaps)
    if step := inline_step(plugin):
        yield from (_finding(step.title, miss) for miss in step.mistakes)


def _misplaced(project: Project) -> Iterator[Finding]:
    """`stream_maps` at a depth of meltano.yml from which Meltano does not pass it on."""
    for plugin_type, block in project.written_plugins():
        name, config = block["name"], block.get("config") or {}
        is_mapper = plugin_type == "mappers"
        if not is_mapper and plugin_type not in ("extractors", "loaders"):
            continue
        for mapping in block.get("mappings") or ():
            yield from (_finding(name, miss) for miss in stray_keys(mapping))
        holders = [block, *(value for value in config.values() if isinstance(value, dict))]
        holders += [config] if block.get("mappings") else []
        if any("stream_maps" in holder for holder in holders):
            owner = "a mapping's" if is_mapper else "the plugin's"
            reason = f"{name} has `stream_maps` in a place where it does nothing."
            yield Finding(Gap(reason, f"Put it directly under {owner} `config`."))
        elif not is_mapper and config.get("stream_maps", True) is None:
            reason = f"`stream_maps` of {name} is empty."
            yield Finding(Gap(reason, "Indent its entries under it, or remove it."))


def _declared_settings(project: Project) -> Iterator[Finding]:
    """Our mappers' definitions have no `settings`, for this reason."""
    for plugin_type, block in project.written_plugins():
        name = block["name"]
        if plugin_type == "mappers" and block.get("settings") and project.mapping_names(name)[1:]:
            program = block.get("executable") or block.get("inherit_from") or name
            if OUR_MAPPERS.search(str(program)):
                reason = (
                    f"{name} declares `settings`, so Meltano passes those of one mapping on to "
                    "its later ones in a run."
                )
                yield Finding(Gap(reason, "Remove `settings` from its block."))


def _finding(place: str, miss: SetupError, *, is_problem: bool = True) -> Finding:
    return Finding(Gap(f"{place}: {miss.reason}", miss.fix), is_problem)
