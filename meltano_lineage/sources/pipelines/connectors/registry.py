"""Every rule, and which one a plugin follows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from meltano_lineage.errors import SetupError
from meltano_lineage.sources.pipelines.connectors.airbyte import AIRBYTE_SOURCES
from meltano_lineage.sources.pipelines.connectors.bigquery_loaders import BIGQUERY_LOADERS
from meltano_lineage.sources.pipelines.connectors.extractors import DATABASE_EXTRACTORS
from meltano_lineage.sources.pipelines.connectors.file_extractors import FILE_EXTRACTORS
from meltano_lineage.sources.pipelines.connectors.file_loaders import FILE_LOADERS
from meltano_lineage.sources.pipelines.connectors.rules import FileLoader, Rule, TableLoader
from meltano_lineage.sources.pipelines.connectors.table_loaders import TABLE_LOADERS
from meltano_lineage.store.evidence.pipelines import Connector

AnyRule = TypeVar("AnyRule", bound=Rule)

EXTRACTOR_RULES = {
    rule.name: rule for rule in (*DATABASE_EXTRACTORS, *FILE_EXTRACTORS, *AIRBYTE_SOURCES)
}
_LOADERS: tuple[TableLoader | FileLoader, ...] = (*TABLE_LOADERS, *BIGQUERY_LOADERS, *FILE_LOADERS)
LOADER_RULES = {rule.name: rule for rule in _LOADERS}


def recognise(
    rules: Mapping[str, AnyRule], package: str, variant: str | None, installed: Iterable[str]
) -> AnyRule | None:
    """What is installed outranks the variant's label. A name alone proves nothing."""
    installed = set(installed)
    matches = [rule for rule in rules.values() if installed & rule.installed_as]
    labelled = rules.get(f"{package}--{variant}".lower())
    if len(matches) > 1:
        matches = [rule for rule in matches if rule.package == package]
    return matches[0] if len(matches) == 1 else labelled


def rule_for(
    rules: Mapping[str, AnyRule], connector: Connector, like: str | None
) -> AnyRule | None:
    if like is None:
        return rules.get(connector.rule or "")
    if like not in rules:
        raise SetupError(
            f"The `connectors` setting says that {connector.name} is like {like!r}, "
            "which is not a rule for its type of plugin.",
            f"Use one of: {', '.join(sorted(rules))}.",
        )
    return rules[like]


def runs_on_sdk(connector: Connector, like: str | None) -> bool | None:
    """None for a connector that has no rule."""
    name = like or connector.rule or ""
    rule = EXTRACTOR_RULES.get(name) or LOADER_RULES.get(name)
    return rule.sdk if rule else None
