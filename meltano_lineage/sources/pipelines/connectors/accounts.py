"""The namespace of an API's streams: that of its account, or else one of the plugin's own."""

from __future__ import annotations

from typing import Any, NamedTuple

from meltano_lineage.core import namespaces
from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import dotted
from meltano_lineage.recorder.apis import Api, api_of
from meltano_lineage.sources.pipelines.connectors import fallback
from meltano_lineage.sources.pipelines.connectors.config import Config
from meltano_lineage.store.evidence.pipelines import Connector


class Usage(NamedTuple):
    """Where a plugin ran. Each part may give it other credentials, and so another account."""

    project: str | None = None
    environment: str | None = None
    state_id_suffix: str | None = None

    def stand_in(self, plugin: str) -> str:
        """What names an account that no setting does."""
        return dotted(self.project, self.environment, plugin, self.state_id_suffix)


class Account(NamedTuple):
    namespace: str
    settings: dict[str, Any]
    """Those that went into it."""
    gaps: tuple[Gap, ...]


def account_of(extractor: Connector, usage: Usage) -> Account:
    """`<service>://[<server>/]<account>`. The plugin stands in unless one account is named.

    An API that is not known to have accounts needs none, but for its further plugins.
    """
    api = api_of(extractor.package)
    server = dict(list(_given(extractor, api.server_settings).items())[:1])
    named = _given(extractor, api.account_settings)
    gaps = _gaps(extractor, api)
    accounts = {
        each.removesuffix(api.suffix) for value in named.values() for each in value.split(",")
    }
    is_withheld = not extractor.unresolved.keys().isdisjoint(api.settings)
    service = fallback.service(extractor)
    is_original = extractor.name == f"tap-{service}" and not usage.state_id_suffix
    needs_none = is_original and not (api.has_accounts or accounts)
    if (len(accounts) != 1 and not needs_none) or gaps or is_withheld:
        accounts, named = {usage.stand_in(extractor.name)}, {}
    place = "/".join([*(address.rstrip("/") for address in server.values()), *accounts])
    if not (api.is_generic and any("://" in address for address in server.values())):
        place = f"{service}://{place}" if place else service
    return Account(namespaces.safe(place), server | named, gaps)


def _given(extractor: Connector, names: list[str]) -> dict[str, str]:
    return {name: str(value) for name in names if (value := extractor.settings.get(name))}


def _gaps(extractor: Connector, api: Api) -> tuple[Gap, ...]:
    """A setting that was withheld is no gap: the plugin's name is then the right one."""
    unknown = [
        name
        for name in api.settings
        if extractor.unresolved.get(name) or name in extractor.scheduled
    ]
    return Config(extractor, unknown).gaps(*unknown)
