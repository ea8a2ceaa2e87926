"""Names for datasets that no rule locates, and the settings shown beside a dataset."""

from __future__ import annotations

import re
from typing import Any

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.recorder.apis import HOST_SETTINGS, api_of
from meltano_lineage.recorder.settings import sanitise
from meltano_lineage.sources.pipelines.connectors.config import naming_fix
from meltano_lineage.sources.pipelines.connectors.rules import Rule
from meltano_lineage.store.evidence.pipelines import Connector

_SHOWN = (
    *("host", "port", "database", "dbname", "sid", "account", "project", "project_id"),
    *("dataset", "dataset_id", "default_target_schema", "sqlalchemy_url", "bootstrap_servers"),
    *("postgres_host", "postgres_port", "postgres_database", "postgres_schema"),
    *("path", "filepath", "destination_path", "output_path", "bucket", "s3_bucket"),
)


def unknown_dataset(connector: Connector, stream: str) -> DatasetName:
    """`<service>://<tenant>` or `<service>`, and the stream."""
    if connector.gap:
        return unlocated_dataset(connector, stream)
    scheme = service(connector)
    if not (tenants := list(shown_settings(connector, None).values())):
        return DatasetName(namespaces.safe(scheme), stream)
    tenant = tenants[0]
    if api_of(connector.package).is_generic:
        scheme, tenant = "https", sanitise("host", tenant)
    return DatasetName(namespaces.safe(f"{scheme}://{tenant}"), stream)


def service(connector: Connector) -> str:
    return re.sub("^(tap|target)[-_]", "", connector.package)


def unlocated_dataset(connector: Connector, stream: str) -> DatasetName:
    """Under the plugin's name: tap-postgres and target-postgres must not share a dataset."""
    return DatasetName(namespaces.safe(connector.name), stream)


def no_rule(connector: Connector) -> Gap:
    plugin = connector.name
    if connector.gap:
        return connector.gap
    if not connector.defined:
        return Gap(
            f"{plugin} is no longer in the project or cannot be read, "
            "so its datasets have fallback names.",
            f"To join them to others, {naming_fix(plugin)}",
        )
    return Gap(
        f"No rule says where {plugin} keeps its data, so its datasets have fallback names.",
        f"If it behaves like a known connector, set `connectors: {{{plugin}: {{like: <rule>}}}}`. "
        f"Otherwise {naming_fix(plugin)}",
    )


def shown_settings(connector: Connector, rule: Rule | None) -> dict[str, Any]:
    """The few location settings worth showing: for a connector without a rule, its tenant."""
    read = {spec.partition("|")[0] for spec in rule.allowed} if rule else set()
    names = [name for name in _SHOWN if name in read] if rule else HOST_SETTINGS
    return {name: value for name in names if (value := connector.settings.get(name))}
