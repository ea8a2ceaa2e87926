"""Reduce a plugin to the evidence that names its datasets."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from meltano_lineage.sources.pipelines.connectors import registry
from meltano_lineage.sources.pipelines.connectors.rules import Rule
from meltano_lineage.sources.pipelines.connectors.sanitising import HOST_SETTINGS, sanitise
from meltano_lineage.store.evidence.pipelines import Connector

if TYPE_CHECKING:
    from meltano_lineage.project import Plugin

_URL_CREDENTIALS = re.compile(r"://([^:@/]*):([^@]*)@")


def capture(plugin: Plugin, directory: Path) -> Connector:
    """Keep the settings that any rule for this type of plugin reads, so `like` can apply later."""
    is_tap = plugin.type == "extractors"
    rules: Mapping[str, Rule] = registry.EXTRACTOR_RULES if is_tap else registry.LOADER_RULES
    package = plugin.ancestry[-1]
    rule = registry.recognise(rules, package, plugin.variant, plugin.pip_url)
    names = {name for each in rules.values() for spec in each.allowed for name in spec.split("|")}
    own = {spec.split("|")[0]: spec.split("|") for spec in rule.allowed} if rule else {}
    defaults = rule.hub_defaults if rule and not plugin.has_definition else {}

    settings: dict[str, Any] = {}
    unresolved: dict[str, tuple[str, ...]] = {}
    for name in sorted(names.union(HOST_SETTINGS)):
        spellings, default = own.get(name, [name]), defaults.get(name)
        value = plugin.setting(*spellings, default=default)
        unset = tuple(sorted(plugin.unset_variables(*spellings, default=default)))
        if len(unset) > _blank_credentials(value):
            unresolved[name] = unset
        elif value is not None:
            # A known connector's URL is sensitive for its password, which rebuilding removes.
            secret = plugin.is_sensitive(name) and not (name == "sqlalchemy_url" and name in own)
            if secret or (kept := sanitise(name, value)) is None:
                unresolved[name] = ()
            else:
                settings[name] = kept
    return Connector(
        name=plugin.name,
        package=package,
        variant=plugin.variant or (rule.variant if rule else None),
        rule=rule.name if rule else None,
        settings=settings,
        directory=str(directory.absolute()),
        unresolved=unresolved,
    )


def unknown(name: str) -> Connector:
    """A plugin that the log names but the project no longer has."""
    return Connector(name=name, package=name, defined=False)


def _blank_credentials(value: object) -> int:
    """How many unset variables a URL's empty user and password account for."""
    found = _URL_CREDENTIALS.search(value) if isinstance(value, str) else None
    return found.groups().count("") if found else 0
