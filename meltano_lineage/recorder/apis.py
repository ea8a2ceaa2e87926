"""Which settings of an API's tap name its account. None of them is a credential."""

from __future__ import annotations

from typing import NamedTuple

HOST_SETTINGS = ("subdomain", "api_url", "base_url", "instance_url", "url", "domain", "host")
_WRAPPED = "airbyte_config."


class Api(NamedTuple):
    """Each setting is also looked for under `airbyte_config`."""

    account: str = ""
    """The settings that name the account in some variant, separated by spaces."""
    server: str = ""
    """Those that name a server, which may have many accounts. The first that is set counts."""
    suffix: str = ""
    """What an account's name means the same with and without."""
    marked_in: tuple[str, ...] = ()
    """The variants whose definition on the Hub marks the account's setting as sensitive."""
    is_generic: bool = False
    """It reads any API, so the scheme and the path of its URL count too."""
    has_accounts: bool = True
    """False where that is not known, as of a company's own API."""

    @property
    def account_settings(self) -> list[str]:
        return _also_wrapped(self.account)

    @property
    def server_settings(self) -> list[str]:
        return _also_wrapped(self.server)

    @property
    def settings(self) -> list[str]:
        return self.server_settings + self.account_settings


def _also_wrapped(names: str) -> list[str]:
    return [prefix + name for prefix in ("", _WRAPPED) for name in names.split()]


_SERVERS = " ".join(HOST_SETTINGS[1:])
_OTHER = Api("subdomain", _SERVERS, has_accounts=False)
_BY_CREDENTIAL = Api(server=_SERVERS)
_ANALYTICS = Api(
    "property_id view_id", marked_in=("meltanolabs", "airbyte", "connorflyn", "sehnem")
)
_REST = Api(server="api_url base_url url", is_generic=True)
APIS = {
    "tap-airbyte-wrapper": Api(server=_SERVERS),  # Its heirs may wrap different services.
    "tap-auth0": Api("domain base_url"),
    "tap-chargebee": Api("site"),
    "tap-confluence": Api("domain_name", "base_url"),
    "tap-facebook": Api("account_id", marked_in=("meltanolabs", "airbyte")),
    "tap-freshdesk": Api("domain", suffix=".freshdesk.com"),
    "tap-ga4": _ANALYTICS,
    "tap-github": Api("repositories repository organizations", "api_url_base base_url api_url"),
    "tap-gitlab": Api("groups projects", "api_url"),
    "tap-google-analytics": _ANALYTICS,
    "tap-google-sheets": Api("spreadsheet_id", marked_in=("airbyte",)),
    "tap-harvest-forecast": Api("account_id"),
    "tap-hubspot": _BY_CREDENTIAL,
    "tap-jira": Api("domain", "base_url"),  # A URL's path may choose the site.
    "tap-netsuite": Api("realm"),  # A sandbox may share `ns_account`.
    "tap-quickbooks": Api("realmId"),
    "tap-rest-api": _REST,
    "tap-rest-api-msdk": _REST,
    "tap-salesforce": _BY_CREDENTIAL,
    "tap-shopify": Api("shop store admin_url", suffix=".myshopify.com"),
    "tap-slack": _BY_CREDENTIAL,
    "tap-stripe": Api(),  # Test and live mode share an `account_id`: only the key tells them apart.
    "tap-xero": Api("tenant_id", marked_in=("airbyte",)),
}


def api_of(package: str) -> Api:
    return APIS.get(package.replace("_", "-"), _OTHER)
