"""A planned run's stream maps and mappings, where some of their variables are not set."""

from __future__ import annotations

from typing import NamedTuple

from meltano_lineage.core.datasets import Gap
from meltano_lineage.project import Mapping, Project
from meltano_lineage.sources.pipelines.flows.planned import OwnMapping
from meltano_lineage.sources.pipelines.mappings import (
    OUR_MAPPERS,
    capture_inline_maps,
    capture_mapping,
)
from meltano_lineage.store.evidence.pipelines import InlineMaps, MappingConfig

_STAND_INS = ("unset_one", "unset_other")
"""A variable that gives the same lineage as either, as a salt does, need not be known."""


class PlannedMapping(NamedTuple):
    config: MappingConfig
    own: OwnMapping | None = None
    gap: Gap | None = None


def planned_inline_maps(project: Project, name: str, environment: str | None) -> InlineMaps | None:
    def read(assumed: Project) -> InlineMaps | None:
        plugin = assumed.plugin(name, environment)
        return capture_inline_maps(plugin) if plugin else None

    plugin = project.plugin(name, environment)
    if plugin and (unset := plugin.unset_variables("stream_maps")):
        one, other = (read(project.assuming(dict.fromkeys(unset, each))) for each in _STAND_INS)
        if one == other:
            return one
    return read(project)


def planned_mapping(project: Project, name: str, environment: str | None) -> PlannedMapping:
    mapper = next((m for m in project.names("mappers") if name in project.mapping_names(m)), None)

    def find(assumed: Project) -> Mapping:
        return next(each for each in assumed.mappings(environment, mapper) if each.name == name)

    if mapper is None:
        return PlannedMapping(MappingConfig(name, None, may_rename=True))
    mapping = find(project)
    if unset := mapping.unset:
        mapping, other = (find(project.assuming(dict.fromkeys(unset, v))) for v in _STAND_INS)
        if _meaning(mapping) != _meaning(other):
            reason = f"What the mapping {name} does depends on ${unset[0]}, which is not set."
            gap = Gap(reason, "Set it wherever lineage runs.")
            return PlannedMapping(MappingConfig(mapper, None, may_rename=True), gap=gap)
    ours = OUR_MAPPERS.search(mapping.mapper.executable)
    own = OwnMapping(ours[1] == "rename", mapping.config) if ours else None
    return PlannedMapping(capture_mapping(mapping), own)


def _meaning(mapping: Mapping) -> object:
    """All of mapper-rename's config is names."""
    return (
        mapping.config if mapping.mapper.executable.endswith("rename") else capture_mapping(mapping)
    )
