"""Records what an extractor, a mapper or a loader is given."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from meltano_lineage.errors import LineageError
from meltano_lineage.recorder import lines
from meltano_lineage.recorder.invocations import Invocation
from meltano_lineage.recorder.packages import installed_by, installed_version
from meltano_lineage.recorder.records import EVENT, VERSION, PluginRecord, Role
from meltano_lineage.recorder.settings import ENDPOINT_VARIABLE, allowed_for, s3_endpoint, sanitise
from meltano_lineage.singer.catalogs import MAX_CATALOG_BYTES, as_supplied, streams_of

_ROLES: dict[str, Role] = {"extractors": "extractor", "mappers": "mapper", "loaders": "loader"}
_COMMANDS = {"ELBContext": "run", "ELTContext": "el"}
_DISCOVERED = "tap.properties.discovered"
"""Touched at each discovery: Meltano rewrites the catalog itself for every run."""

_discovered: set[str] = set()
_position = 0


def starting(invocation: Invocation) -> None:
    global _position
    invoker = invocation.invoker
    role, name = _ROLES[invoker.plugin.type.value], invoker.plugin.name
    if role == "extractor" and invocation.later:
        from meltano_lineage.recorder.later_blocks import record_later_blocks

        record_later_blocks(invocation)
    if "--discover" in invocation.arguments:
        _discovered.add(name)
        invoker.files["catalog"].with_name(_DISCOVERED).touch()
        return
    if not (command := _COMMANDS.get(type(invoker.context).__name__)):
        return
    # Counted first, so that an error below leaves a hole.
    _position = 0 if role == "extractor" else _position + 1
    job, environment = invoker.context.job, invoker.project.environment
    lines.write(
        EVENT,
        run_id=invocation.run_id or (job and str(job.run_id)),
        job_name=job and job.job_name,
        name=name,
        command=command,
        role=role,
        environment=environment and environment.name,
        **_catalog_age(invocation) if role == "extractor" else {},
        record=_record(invocation, role),
    )


def _record(invocation: Invocation, role: Role) -> PluginRecord:
    plugin = root = invocation.invoker.plugin
    while getattr(root, "parent", None) is not None:
        root = root.parent
    record = PluginRecord(
        VERSION,
        role,
        _position,
        plugin.name,
        root.name,
        variant=None if plugin.variant in ("original", "default") else plugin.variant,
        installed=list(installed_by(plugin.pip_url or "")),
        executable=Path(invocation.arguments[0]).name,
        directory=str(Path.cwd()),
    )
    config = json.loads(invocation.invoker.files["config"].read_bytes())
    if role == "mapper":
        from meltano_lineage.singer.streammaps.analysis import analyse_mapping, may_rename

        # Meltano's own log and variables give a mapper's second mapping the first one's name.
        record.mapping = plugin.extra_config["_mapping_name"]
        record.maps, record.may_rename = analyse_mapping(config), may_rename(plugin.name, config)
        _hide_variables(record, invocation)
        return record
    with suppress(Exception):  # Damaged metadata of any package must not cost the record.
        record.installed_version = installed_version(Path(invocation.arguments[0]))
    endpoint = s3_endpoint(invocation.variables)
    _add_settings(record, config | {ENDPOINT_VARIABLE: endpoint}, plugin)
    _add_inline_maps(record, config, invocation.invoker)
    _hide_variables(record, invocation)
    if catalog := _catalog_file(invocation):
        is_supplied = bool(invocation.invoker.plugin_config_extras.get("_catalog"))
        _add_catalog(record, catalog, is_supplied=is_supplied)
    return record


def _add_settings(record: PluginRecord, config: Mapping[str, Any], plugin: Any) -> None:
    allowed = allowed_for(record.role, record.package)
    secrets = [
        f"{name}."
        for setting in plugin.all_settings
        if setting.sensitive or setting.kind in ("password", "oauth")
        for name in (setting.name, *(setting.aliases or ()))
    ]
    record.withheld = sorted(config.keys() - {name.partition(".")[0] for name in allowed})
    for name in allowed:
        if (value := _at(config, name)) is not None:
            sensitive = f"{name}.".startswith(tuple(secrets))
            kept = sanitise(name, value, sensitive=sensitive, package=record.package)
            if kept is None:
                record.withheld.append(name)
            else:
                record.settings[name] = kept


def _add_inline_maps(record: PluginRecord, config: Mapping[str, Any], invoker: Any) -> None:
    record.declares_maps = "stream-maps" in invoker.capabilities
    record.lost_nulls = [
        name
        for name, value in invoker.plugin_config.items()
        if value is None and name.startswith("stream_maps.") and _at(config, name, 0) == 0
    ]
    if config.get("stream_maps") or config.get("flattening_enabled"):
        from meltano_lineage.singer.streammaps.analysis import analyse_inline

        try:
            maps = analyse_inline(config.get, flattens=record.role == "extractor")
            record.maps = {"meltano-map-transformer": maps}
        except LineageError as error:
            record.may_rename = True
            record.gaps.append((f"{record.name}: {error.reason}", error.fix))


def _hide_variables(record: PluginRecord, invocation: Invocation) -> None:
    if not record.maps:
        return
    from meltano_lineage.singer.streammaps.variables import without_values

    plugin, environment = invocation.invoker.plugin, invocation.invoker.project.environment
    configs = (
        [environment.get_plugin_config(plugin.type, plugin.name).config] if environment else []
    )
    while plugin is not None:
        configs.append(getattr(plugin, "config", {}))
        plugin = getattr(plugin, "parent", None)
    written = [v for config in configs for k, v in config.items() if k.startswith("stream_maps")]
    names = re.findall(r"\$\{?(\w+)", str(written))
    values = [invocation.variables.get(name, "") for name in names]
    for kind, maps in record.maps.items():
        record.maps[kind] = without_values(maps, values)


def _add_catalog(record: PluginRecord, path: Path, *, is_supplied: bool) -> None:
    try:
        if path.stat().st_size > MAX_CATALOG_BYTES:
            raise LineageError("The catalog is larger than 1 GiB.", "Narrow the tap's discovery.")
        streams = streams_of(json.loads(path.read_bytes()))
        record.catalog = list((as_supplied(streams) if is_supplied else streams).values())
    except LineageError as error:
        record.gaps.append((f"{record.name}: {error.reason}", error.fix))
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        record.gaps.append(
            (
                f"The catalog of {record.name} could not be read as the run started.",
                "Check its form, and do not start one extractor twice at the same moment.",
            )
        )


def _catalog_file(invocation: Invocation) -> Path | None:
    """Only the one that the tap is given. A file may be there from other runs."""
    path: Path | None = invocation.invoker.files.get("catalog")
    return path if str(path) in invocation.arguments else None


def _catalog_age(invocation: Invocation) -> dict[str, Any]:
    name, catalog = invocation.invoker.plugin.name, _catalog_file(invocation)
    age: dict[str, Any] = {"catalog_cached": bool(catalog) and name not in _discovered}
    _discovered.discard(name)
    if catalog and not invocation.invoker.plugin_config_extras.get("_catalog"):
        with suppress(OSError):
            seconds = catalog.with_name(_DISCOVERED).stat().st_mtime
            age["catalog_discovered"] = datetime.fromtimestamp(seconds, timezone.utc).isoformat()
    return age


def _at(config: Any, dotted: str, default: Any = None) -> Any:
    for key in dotted.split("."):
        if not isinstance(config, dict) or key not in config:
            return default
        config = config[key]
    return config
