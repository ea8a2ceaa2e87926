"""Reduce a plugin to the evidence that names its datasets."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from meltano_lineage.recorder.packages import installed_by
from meltano_lineage.recorder.records import PluginRecord
from meltano_lineage.recorder.settings import ALLOWED, sanitise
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


def capture(plugin: Plugin, directory: Path) -> Connector:
    """A plugin as the project's files have it now."""
    role = "extractor" if plugin.type == "extractors" else "loader"
    package = plugin.ancestry[-1]
    rule = recognise(_RULES[role], package, plugin.variant, installed_by(plugin.pip_url or ""))
    own = {spec.split("|")[0]: spec.split("|") for spec in rule.allowed} if rule else {}
    defaults = rule.hub_defaults if rule and not plugin.has_definition else {}
    connector = _connector(plugin.name, package, plugin.variant, rule, str(directory.absolute()))
    for name in ALLOWED[role]:
        spellings, default = own.get(name, [name]), defaults.get(name)
        value = plugin.setting(*spellings, default=default)
        unset = tuple(sorted(plugin.unset_variables(*spellings, default=default)))
        if len(unset) > _blank_credentials(value):
            connector.unresolved[name] = unset
        elif value is not None:
            _keep(connector, name, sanitise(name, value, sensitive=plugin.is_sensitive(name)))
    return connector


def recorded(record: PluginRecord) -> Connector:
    """A plugin as it ran. A log can be edited, so its settings are checked again."""
    rule = recognise(_RULES[record.role], record.package, record.variant, record.installed)
    connector = _connector(record.name, record.package, record.variant, rule, record.directory)
    for name in ALLOWED[record.role]:
        if name in record.settings:
            _keep(connector, name, sanitise(name, record.settings[name]))
        elif name in record.withheld or name.partition(".")[0] in record.withheld:
            _keep(connector, name, None)
    return connector


def _connector(
    name: str, package: str, variant: str | None, rule: Rule | None, directory: str
) -> Connector:
    variant = variant or (rule.variant if rule else None)
    return Connector(name, package, variant, rule.name if rule else None, directory=directory)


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
