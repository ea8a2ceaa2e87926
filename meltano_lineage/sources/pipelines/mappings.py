"""The maps that a project's config could have applied to a run, in a form that is safe to keep."""

from __future__ import annotations

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Mapping, Plugin, Project
from meltano_lineage.singer.streammaps.analysis import (
    analyse_inline,
    analyse_mapping,
    may_rename,
)
from meltano_lineage.singer.streammaps.model import (
    MapperKind,
    StreamMapError,
    StreamMaps,
)
from meltano_lineage.singer.streammaps.variables import without_values
from meltano_lineage.store.evidence.pipelines import InlineMaps, MappingConfig

_PACKAGES: dict[MapperKind, re.Pattern[str]] = {
    "meltano-map-transformer": re.compile(r"meltano[-_]map[-_]transform", re.IGNORECASE),
    "transform-field": re.compile(r"(^|/|pipelinewise[-_])transform[-_]field", re.IGNORECASE),
}
OUR_MAPPERS = re.compile(r"mapper-(lineage|rename)$")
_LOUD = re.compile(r"meltano[-_]map[-_]transform|mapper-(lineage|rename)$", re.IGNORECASE)


def capture_mappings(
    project: Project, environment: str | None
) -> tuple[dict[str, MappingConfig], list[Gap]]:
    """A mapper whose settings are broken counts as one that may do anything."""
    found: dict[str, MappingConfig] = {}
    gaps = []
    for mapper in project.names("mappers"):
        try:
            found |= {m.name: capture_mapping(m) for m in project.mappings(environment, mapper)}
        except SetupError as error:
            unknown = MappingConfig(mapper, None, may_rename=True)
            found |= dict.fromkeys(project.mapping_names(mapper), unknown)
            gaps.append(Gap.of(error))
    return found, gaps


def capture_mapping(mapping: Mapping) -> MappingConfig:
    mapper, config = mapping.mapper, mapping.config
    identity = (mapper.pip_url or mapper.ancestry[-1], mapper.executable)
    values = mapper.inserted("stream_maps")
    readings = {k: without_values(maps, values) for k, maps in analyse_mapping(config).items()}
    return mapping_config(mapper.name, identity, readings, may_rename(mapper.name, config))


def mapping_config(
    mapper: str, identity: Sequence[str], readings: dict[MapperKind, StreamMaps], renames: bool
) -> MappingConfig:
    """`identity` has the names of the mapper's package and program."""
    kinds = (kind for kind, pattern in _PACKAGES.items() if any(map(pattern.search, identity)))
    is_loud = any(map(_LOUD.search, identity))
    return MappingConfig(mapper, next(kinds, None), readings, is_loud, renames)


def lost_nulls(plugin: str, entries: Sequence[str], effect: str) -> Gap:
    reason = f"Meltano does not pass `null` on to {plugin}, so {', '.join(entries)} {effect}."
    return Gap(reason, "Write __NULL__ in place of null.")


def capture_inline_maps(plugin: Plugin) -> InlineMaps | None:
    config = {"stream_maps": plugin.setting("stream_maps")}
    configs, gaps = [config], []
    if lost := [path for path in plugin.nulls("stream_maps") if not _has(config, path)]:
        configs.append(_with_nulls(config, lost))
        gaps.append(lost_nulls(plugin.name, list(map(".".join, lost)), "may have no effect"))
    readings: list[StreamMaps | None] = []
    for each in configs:
        try:
            readings.append(_analyse(plugin, each))
        except StreamMapError as error:
            readings.append(None)
            gaps.append(Gap(f"{plugin.name}: {error.reason}", error.fix))
    if unset := plugin.unset_variables("stream_maps"):
        readings.append(None)
        reason = f"The stream maps of {plugin.name} depend on ${unset[0]}, which was not set."
        gaps.append(Gap(reason, "Set it in .env or wherever lineage runs."))
    if readings == [StreamMaps()]:
        return None
    return InlineMaps(readings, "stream-maps" in plugin.capabilities, gaps)


def _analyse(plugin: Plugin, config: dict[str, Any]) -> StreamMaps:
    maps = analyse_inline(
        lambda name: config.get(name) or plugin.setting(name), flattens=plugin.type == "extractors"
    )
    return without_values(maps, plugin.inserted("stream_maps"))


def _has(config: Any, path: list[str]) -> bool:
    for key in path:
        if not isinstance(config, dict) or key not in config:
            return False
        config = config[key]
    return True


def _with_nulls(config: dict[str, Any], paths: list[list[str]]) -> dict[str, Any]:
    config = deepcopy(config)
    for *parents, name in paths:
        owner = config
        for key in parents:
            if not isinstance(owner.get(key), dict):
                owner[key] = {}
            owner = owner[key]
        owner[name] = None
    return config
