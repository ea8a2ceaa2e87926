"""The maps that a project's config could have applied to a run, in a form that is safe to keep."""

from __future__ import annotations

import re
from copy import deepcopy
from typing import Any

import msgspec

from meltano_lineage.core.datasets import Gap
from meltano_lineage.errors import SetupError
from meltano_lineage.project import Mapping, Plugin, Project
from meltano_lineage.singer.streammaps.analysis import analyse, analyse_transformations
from meltano_lineage.singer.streammaps.model import StreamMapError, StreamMaps
from meltano_lineage.store.evidence.pipelines import (
    MAPPER_KINDS,
    InlineMaps,
    MapperKind,
    MappingConfig,
)

_PACKAGES: dict[MapperKind, re.Pattern[str]] = {
    "meltano-map-transformer": re.compile(r"meltano[-_]map[-_]transform", re.IGNORECASE),
    "transform-field": re.compile(r"(^|/|pipelinewise[-_])transform[-_]field", re.IGNORECASE),
}
_LOUD = re.compile(r"meltano[-_]map[-_]transform|mapper-(lineage|rename)$", re.IGNORECASE)
_RENAMING = re.compile(rb"alias|rename|prefix|suffix|__source__", re.IGNORECASE)
_FLATTENING = ("max_depth", "separator", "max_key_length")


def capture_mappings(
    project: Project, environment: str | None
) -> tuple[dict[str, MappingConfig], list[Gap]]:
    """A mapper whose settings are broken counts as one that may do anything."""
    found: dict[str, MappingConfig] = {}
    gaps = []
    for mapper in project.names("mappers"):
        try:
            found |= {m.name: _capture_mapping(m) for m in project.mappings(environment, mapper)}
        except SetupError as error:
            unknown = MappingConfig(mapper, None, may_rename=True)
            found |= dict.fromkeys(project.mapping_names(mapper), unknown)
            gaps.append(Gap.of(error))
    return found, gaps


def _capture_mapping(mapping: Mapping) -> MappingConfig:
    mapper = mapping.mapper
    identity = (mapper.pip_url or mapper.ancestry[-1], mapper.executable)
    readings: dict[MapperKind, StreamMaps] = {}
    for kind, read in zip(MAPPER_KINDS, (analyse, analyse_transformations), strict=True):
        try:
            readings[kind] = read(mapping.config)
        except StreamMapError:
            continue
    return MappingConfig(
        mapper.name,
        next(
            (kind for kind, pattern in _PACKAGES.items() if any(map(pattern.search, identity))),
            None,
        ),
        readings,
        any(map(_LOUD.search, identity)),
        bool(_RENAMING.search(msgspec.json.encode([mapper.name, mapping.config], enc_hook=str))),
    )


def capture_inline_maps(plugin: Plugin) -> InlineMaps | None:
    """A loader's flattening is left to its connector rule."""
    config = {name: plugin.setting(name) for name in ("stream_maps", "stream_map_config")}
    if plugin.type == "extractors" and plugin.setting("flattening_enabled"):
        config["flattening_enabled"] = True
        config |= {
            f"flattening_{name}": plugin.setting(f"flattening_{name}") for name in _FLATTENING
        }
    configs, gaps = [config], []
    if lost := [path for path in plugin.nulls("stream_maps") if not _has(config, path)]:
        configs.append(_with_nulls(config, lost))
        gaps.append(
            Gap(
                f"Meltano does not pass `null` on to {plugin.name}, so "
                f"{', '.join('.'.join(path) for path in lost)} may have no effect.",
                "Write __NULL__ in place of null.",
            )
        )
    readings: list[StreamMaps | None] = []
    for each in configs:
        try:
            readings.append(analyse(each))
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
