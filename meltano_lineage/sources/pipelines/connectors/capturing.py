"""Reduce a plugin to the evidence that names its datasets."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from meltano_lineage.recorder.apis import api_of
from meltano_lineage.recorder.packages import installed_by, pins, version_number
from meltano_lineage.recorder.records import PluginRecord
from meltano_lineage.recorder.settings import ENDPOINT_VARIABLE, allowed_for, s3_endpoint, sanitise
from meltano_lineage.sources.pipelines.connectors.airbyte import IMAGE
from meltano_lineage.sources.pipelines.connectors.registry import (
    EXTRACTOR_RULES,
    LOADER_RULES,
    recognise,
)
from meltano_lineage.sources.pipelines.connectors.rules import Rule
from meltano_lineage.store.evidence.pipelines import Connector

if TYPE_CHECKING:
    from meltano_lineage.project import Plugin

_RULES: dict[str, Mapping[str, Rule]] = {"extractor": EXTRACTOR_RULES, "loader": LOADER_RULES}
_URL_CREDENTIALS = re.compile(r"://([^:@/]*):([^@]*)@")


class WrittenSetting(NamedTuple):
    """A setting that may locate data, as it is resolved. It can hold a secret."""

    name: str
    value: Any
    unset: tuple[str, ...]
    """The variables that it is built from, but that are not set."""


def capture(plugin: Plugin, directory: Path) -> Connector:
    """A plugin as the project's files have it now."""
    connector = _connector(
        plugin.name, plugin.ancestry[-1], plugin.variant, _rule(plugin), str(directory.absolute())
    )
    connector = replace(connector, version=_pinned(_rule(plugin), pins(plugin.pip_url or "")))
    for name, value, unset in location_settings(plugin):
        if (unset or value is not None) and _is_secret_account(plugin, name):
            _keep(connector, name, None)
        elif len(unset) > _blank_credentials(value):
            connector.unresolved[name] = unset
        elif value is not None:
            sensitive = plugin.is_sensitive(name)
            kept = sanitise(name, value, sensitive=sensitive, package=connector.package)
            _keep(connector, name, kept)
    return connector


def _is_secret_account(plugin: Plugin, name: str) -> bool:
    """A run withholds it, so it does not matter whether its variable is set here."""
    api = api_of(plugin.ancestry[-1])
    if _rule(plugin) or name not in api.settings:
        return False
    is_marked = name in api.account_settings and plugin.variant in api.marked_in
    return plugin.is_sensitive(name) or (is_marked and not plugin.has_definition)


@lru_cache(maxsize=256)
def location_settings(plugin: Plugin) -> list[WrittenSetting]:
    rule, found = _rule(plugin), []
    own = {spec.split("|")[0]: spec.split("|") for spec in rule.allowed} if rule else {}
    defaults = rule.hub_defaults if rule and not plugin.has_definition else {}
    for name in allowed_for(_role(plugin), plugin.ancestry[-1]):
        if name == ENDPOINT_VARIABLE:
            endpoint = s3_endpoint(plugin.variables) if name in own else None
            found.append(WrittenSetting(name, endpoint, ()))
            continue
        spellings, default = own.get(name, [name]), defaults.get(name)
        unset = tuple(sorted(plugin.unset_variables(*spellings, default=default)))
        found.append(WrittenSetting(name, plugin.setting(*spellings, default=default), unset))
    return found


def _role(plugin: Plugin) -> str:
    return "extractor" if plugin.type == "extractors" else "loader"


def _rule(plugin: Plugin) -> Rule | None:
    installed = [*installed_by(plugin.pip_url or ""), str(plugin.setting(IMAGE))]
    return recognise(_RULES[_role(plugin)], plugin.ancestry[-1], plugin.variant, installed)


def recorded(record: PluginRecord) -> Connector:
    """A plugin as it ran. A log can be edited, so its settings are checked again."""
    installed = [*record.installed, str(record.settings.get(IMAGE))]
    rule = recognise(_RULES[record.role], record.package, record.variant, installed)
    connector = _connector(record.name, record.package, record.variant, rule, record.directory)
    version = version_number(record.installed_version or "")
    connector = replace(
        connector, version=version or _pinned(rule, dict.fromkeys(record.installed))
    )
    for name in allowed_for(record.role, record.package):
        if name in record.settings:
            _keep(connector, name, sanitise(name, record.settings[name], package=record.package))
        elif name in record.withheld or name.partition(".")[0] in record.withheld:
            _keep(connector, name, None)
    return connector


def _connector(
    name: str, package: str, variant: str | None, rule: Rule | None, directory: str
) -> Connector:
    variant = variant or (rule.variant if rule else None)
    return Connector(name, package, variant, rule.name if rule else None, directory=directory)


def _pinned(rule: Rule | None, installs: Mapping[str, str | None]) -> str | None:
    """The version that `pip_url` fixes. Its other pins are those of libraries."""
    for name, version in installs.items():
        if rule and name in rule.installed_as:
            return version or (None if "/" in name else rule.last_release)
    return None


def _keep(connector: Connector, name: str, value: Any) -> None:
    if value is None:
        connector.unresolved[name] = ()
    else:
        connector.settings[name] = value


def unknown(name: str) -> Connector:
    """A plugin that the log names but the project no longer has."""
    return Connector(name=name, package=name, defined=False)


def _blank_credentials(value: object) -> int:
    """How many unset variables a URL's empty user and password account for."""
    found = _URL_CREDENTIALS.search(value) if isinstance(value, str) else None
    return found.groups().count("") if found else 0
