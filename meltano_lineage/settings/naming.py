"""The user's overrides of dataset names, applied after the connector rules."""

from __future__ import annotations

import re

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.errors import SetupError
from meltano_lineage.settings import Settings
from meltano_lineage.settings.utility import ConnectorOverride
from meltano_lineage.singer.streammaps.model import MAPPER_KINDS, MapperKind
from meltano_lineage.store.evidence.pipelines import Connector

_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_NO_OVERRIDE = ConnectorOverride()


def connector_override(settings: Settings, connector: Connector) -> ConnectorOverride:
    """The override under the plugin's own name, else under that of the plugin it inherits from."""
    overrides = settings.connectors
    return overrides.get(connector.name) or overrides.get(connector.package, _NO_OVERRIDE)


def mapper_like(settings: Settings, mapper: str) -> MapperKind | None:
    like = settings.connectors.get(mapper, _NO_OVERRIDE).like
    for kind in (None, *MAPPER_KINDS):
        if like == kind:
            return kind
    raise SetupError(
        f"The `connectors` setting says that the mapper {mapper} is like `{like}`.",
        f"Use one of: {', '.join(MAPPER_KINDS)}.",
    )


def name_stream(
    settings: Settings, connector: Connector, dataset: DatasetName, stream: str
) -> DatasetName:
    """The final name of the dataset that a connector reads or writes for a stream."""
    return _overridden(settings, connector_override(settings, connector), dataset, stream=stream)


def name_source(
    settings: Settings, extractor: Connector, dataset: DatasetName, stream: str, api: str | None
) -> tuple[DatasetName, DatasetName | None]:
    """A stream's final name and, if it differs, its final name in the namespace of its `api`.

    An entry of `datasets` that matches the stream in that namespace applies to every account.
    """
    override = connector_override(settings, extractor)
    if api is None:
        return _overridden(settings, override, dataset, stream=stream), None
    own, general = (
        _by_connector(override, each, stream=stream)
        for each in (dataset, DatasetName(api, dataset.name))
    )
    name, any_account = _renamed(settings, own, general), _renamed(settings, general)
    return name, None if any_account == name else any_account


def name_table(settings: Settings, plugin: str | None, dataset: DatasetName) -> DatasetName:
    """The final name of a table in SQL, which the entry of a dbt plugin may change."""
    return _overridden(settings, settings.connectors.get(plugin or "", _NO_OVERRIDE), dataset)


def _overridden(
    settings: Settings, override: ConnectorOverride, dataset: DatasetName, **extra: str
) -> DatasetName:
    return _renamed(settings, _by_connector(override, dataset, **extra))


def _by_connector(override: ConnectorOverride, dataset: DatasetName, **extra: str) -> DatasetName:
    name = _fill(override.name, dataset, **extra)
    if override.case:
        name = name.upper() if override.case == "upper" else name.lower()
    return DatasetName(override.namespace or dataset.namespace, name)


def _renamed(settings: Settings, dataset: DatasetName, *aliases: DatasetName) -> DatasetName:
    """Apply the first matching entry of the `datasets` setting."""
    names, globs = (dataset, *aliases), settings.override_globs
    if found := [each for n in names for each in globs.matching(n.namespace, n.name)]:
        override = settings.datasets[min(found)]
        namespace = override.namespace or dataset.namespace
        dataset = DatasetName(namespace, _fill(override.name, dataset))
    return DatasetName(namespaces.safe(dataset.namespace), dataset.name)


def _fill(template: str | None, dataset: DatasetName, **extra: str) -> str:
    if template is None:
        return dataset.name
    values = {"name": dataset.name, "table": dataset.name.rpartition(".")[2], **extra}

    def value(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in values:
            raise SetupError(
                f"The name override `{template}` has the unknown placeholder {placeholder[0]}.",
                f"Use {', '.join(f'{{{key}}}' for key in values)}.",
            )
        return values[placeholder[1]]

    return _PLACEHOLDER.sub(value, template)
