"""The dataset that an extractor's stream is read from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import DatasetName, Gap
from meltano_lineage.recorder.apis import HOST_SETTINGS, api_of
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.connectors import fallback
from meltano_lineage.sources.pipelines.connectors.accounts import Usage, account_of
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.registry import EXTRACTOR_RULES, rule_for
from meltano_lineage.sources.pipelines.connectors.rules import Extractor
from meltano_lineage.sources.pipelines.connectors.versions import check_dataset
from meltano_lineage.store.evidence.pipelines import Connector

_STORES = {rule.package for rule in EXTRACTOR_RULES.values()} | {
    f"tap-{store}"
    for store in ("clickhouse", "cockroachdb", "file", "firebolt", "sqlite", "sybase", "tidb")
}
_STORE_SETTINGS = {
    "sqlalchemy_url",
    "database",
    "dbname",
    "bucket",
    "files",
    "airbyte_config.database",
    "airbyte_config.db",
    "airbyte_config.bucket",
}


class StreamSource(Struct, frozen=True):
    dataset: DatasetName
    settings: dict[str, Any]
    gaps: tuple[Gap, ...]
    message_stream: str
    """The stream's name in Singer messages."""
    emits_unselected: bool = False
    api: str | None = None
    """For a stream of an API or a file server: the namespace without the account."""


def stream_source(
    extractor: Connector,
    stream: str,
    entry: CatalogStream | None,
    *,
    like: str | None = None,
    usage: Usage | None = None,
) -> StreamSource:
    """Without a `usage`, an API's accounts are not told apart."""
    rule = rule_for(EXTRACTOR_RULES, extractor, like)
    settings = fallback.shown_settings(extractor, rule)
    if rule is None:
        dataset = fallback.unknown_dataset(extractor, stream)
        if usage and _reads_an_api(extractor, entry):
            namespace, settings, unknown = account_of(extractor, usage)
            own = DatasetName(namespace, stream)
            return StreamSource(own, settings, unknown, stream, api=dataset.namespace)
        return StreamSource(dataset, settings, _fallback_gaps(extractor, entry), stream)

    config = Config(extractor, rule.allowed, usage.stand_in(extractor.name) if usage else "")
    message_stream = stream
    gaps: tuple[Gap, ...] = ()
    try:
        if rule.message_stream:
            message_stream = rule.message_stream(config, stream, entry)
        check_dataset(rule.holds, config, stream)
        dataset = rule.dataset(config, stream, entry)
        if usage and _depends_on_user(rule, config, stream, dataset, usage):
            own = DatasetName(
                namespaces.safe(f"{dataset.namespace}/{config.stand_in}"), dataset.name
            )
            return StreamSource(own, settings, (), message_stream, api=dataset.namespace)
    except UnresolvedError as error:
        dataset, gaps = fallback.unlocated_dataset(extractor, stream), (error.gap,)
    return StreamSource(dataset, settings, gaps, message_stream, rule.emits_unselected)


def may_omit_properties(extractor: Connector, like: str | None, metrics: Iterable[str]) -> bool:
    """Whether its records are known to be documents, as an API's are, and not a table's rows."""
    if rule := rule_for(EXTRACTOR_RULES, extractor, like):
        return rule.is_sparse
    makes_requests = any(name.startswith("http_request") for name in metrics)
    return makes_requests or api_of(extractor.package).has_accounts


def _depends_on_user(
    rule: Extractor, config: Config, stream: str, dataset: DatasetName, usage: Usage
) -> bool:
    """Whether a path on a file server may be another file for another plugin.

    Users' names are not kept. A server may give each user a root of their own, so only the
    original plugin has the server's names for its absolute paths.
    """
    if not dataset.namespace.startswith(f"{namespaces.FILE}://"):
        return False
    is_original = config.connector.name == rule.package and not usage.state_id_suffix
    return not is_original or bool(rule.is_in_home and rule.is_in_home(config, stream))


def _reads_an_api(extractor: Connector, entry: CatalogStream | None) -> bool:
    reads_a_store = (
        extractor.package in _STORES
        or _STORE_SETTINGS & {*extractor.settings, *extractor.unresolved}
        or (entry and entry.table_name and (entry.schema_name or entry.database_name))
    )
    return extractor.defined and not reads_a_store


def _fallback_gaps(extractor: Connector, entry: CatalogStream | None) -> tuple[Gap, ...]:
    """The fallback is an API's proper name, but a table or a file has a better one."""
    if not _reads_an_api(extractor, entry):
        return (fallback.no_rule(extractor),)
    return Config(extractor, HOST_SETTINGS).gaps(*HOST_SETTINGS)
