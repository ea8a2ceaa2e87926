"""An API's streams are named after their account, or else after their plugin."""

import pytest

from meltano_lineage.sources.pipelines.connectors.accounts import Usage
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from tests.support.connectors import captured

DEV = Usage(environment="dev")


def source(folder, name, config, usage=DEV, **entry):
    extractor = captured(folder, {"name": name, "variant": "other", "config": config, **entry})
    assert "CANARY" not in repr(extractor)
    return stream_source(extractor, "users", None, usage=usage)


def wrapped(**config):
    return {"airbyte_config": config | {"credentials": {"api_token": "CANARY"}}}


@pytest.mark.parametrize(
    ("service", "config", "namespace"),
    [
        ("shopify", {"shop": "acme", "api_key": "CANARY"}, "shopify://acme"),
        ("shopify", {"store": "Acme"}, "shopify://acme"),
        ("shopify", {"admin_url": "https://u:CANARY@acme.myshopify.com/admin"}, "shopify://acme"),
        ("shopify", {"store": "a", "admin_url": "b.myshopify.com"}, "shopify://dev.tap-shopify"),
        ("shopify", wrapped(shop="acme.myshopify.com"), "shopify://acme"),
        ("google-sheets", {"spreadsheet_id": "1Bx-iM_s"}, "google-sheets://1Bx-iM_s"),
        ("google-sheets", {"sheet_id": "CANARY"}, "google-sheets://dev.tap-google-sheets"),
        ("ga4", {"property_id": 1234}, "ga4://1234"),
        ("stripe", {"account_id": "acct_1", "client_secret": "CANARY"}, "stripe://dev.tap-stripe"),
        ("facebook", {"account_id": "key=CANARY"}, "facebook://dev.tap-facebook"),
        ("netsuite", {"ns_account": "1", "is_sandbox": True}, "netsuite://dev.tap-netsuite"),
        ("github", {"repository": "a/b", "base_url": "x;CANARY"}, "github://dev.tap-github"),
        ("github", {"repositories": ["Acme/a", "acme/b"]}, "github://acme"),
        ("github", {"repository": "acme/a acme/b"}, "github://acme"),
        ("github", wrapped(repository="acme/*"), "github://acme"),
        ("github", {"repositories": ["acme/a", "other/b"]}, "github://dev.tap-github"),
        ("github", {"repository": "https://CANARY@example.com/a"}, "github://dev.tap-github"),
        (
            "gitlab",
            {"api_url": "https://git.example.com/CANARY", "groups": "", "projects": "acme/a"},
            "gitlab://git.example.com/acme",
        ),
        ("jira", {"base_url": "https://example.com/eu"}, "jira://example.com/dev.tap-jira"),
        ("jira", wrapped(domain="acme.example.com"), "jira://acme.example.com"),
        ("zendesk", {"subdomain": "acme"}, "zendesk://acme"),
        ("zendesk", wrapped(subdomain="acme"), "zendesk://acme"),
        ("airbyte-wrapper", wrapped(subdomain="a"), "airbyte-wrapper://dev.tap-airbyte-wrapper"),
        ("hubspot", {"access_token": "CANARY"}, "hubspot://dev.tap-hubspot"),
        ("salesforce", {"username": "CANARY"}, "salesforce://dev.tap-salesforce"),
        (
            "own",
            {"api_url": "example.com", "tenant_id": "CANARY"},
            "own://example.com",
        ),
        (
            "rest-api-msdk",
            {"api_url": "http://u:CANARY@example.com:81/crm/v1/?key=CANARY"},
            "http://example.com:81/crm/v1/dev.tap-rest-api-msdk",
        ),
        (
            "rest-api-msdk",
            {"api_url": "https://example.com/token/CANARY/v1"},
            "https://example.com/dev.tap-rest-api-msdk",
        ),
    ],
)
def test_the_namespace(service, config, namespace, tmp_path):
    found = source(tmp_path, f"tap-{service}", config)
    assert (found.dataset.namespace, found.dataset.name, found.gaps) == (namespace, "users", ())


@pytest.mark.parametrize("value", ["CANARY", "${NOT_SET}"])
@pytest.mark.parametrize(
    "entry",
    [{"settings": [{"name": "property_id", "sensitive": True}]}, {"variant": "meltanolabs"}],
)
def test_a_sensitive_account_gives_one_name_whether_or_not_it_is_set(value, entry, tmp_path):
    found = source(tmp_path, "tap-ga4", {"property_id": value}, **entry)
    assert (found.dataset.namespace, found.gaps) == ("ga4://dev.tap-ga4", ())


@pytest.mark.parametrize(
    ("name", "variant", "config"),
    [
        ("tap-google-sheets", "matatika", {"sheet_id": "CANARY"}),
        ("tap-google-sheets", "airbyte", wrapped(spreadsheet_id="CANARY")),
        ("tap-ga4", "sehnem", {"property_id": "CANARY"}),
        ("tap-facebook", "meltanolabs", {"account_id": "CANARY"}),
        ("tap-stripe", "singer-io", {"account_id": "acct_1"}),
    ],
)
def test_two_plugins_stay_apart_where_no_setting_may_name_them(name, variant, config, tmp_path):
    parent = {"name": name, "variant": variant, "config": config}
    heirs = [captured(tmp_path, parent, {"name": n, "inherit_from": name}) for n in ("a", "b")]
    assert "CANARY" not in repr(heirs)
    assert len({stream_source(heir, "Sheet1", None, usage=DEV).dataset for heir in heirs}) == 2


def test_an_unset_variable_is_a_gap(tmp_path):
    found = source(tmp_path, "tap-shopify", {"shop": "acme-${NOT_SET}"})
    assert found.dataset.namespace == "shopify://dev.tap-shopify"
    assert "$NOT_SET" in found.gaps[0].reason


@pytest.mark.parametrize(("name", "count"), [("tap-shopify", 1), ("tap-hubspot", 4)])
def test_only_a_named_account_is_the_same_wherever_it_runs(name, count, tmp_path):
    usages = [DEV, Usage(environment="prod"), Usage(None, "dev", "eu"), Usage("sales", "dev")]
    assert len({source(tmp_path, name, {"shop": "a"}, usage).dataset for usage in usages}) == count


@pytest.mark.parametrize(
    ("name", "config", "api"),
    [
        ("tap-shopify", {"shop": "acme"}, "shopify"),
        ("tap-gitlab", {"api_url": "https://example.com", "groups": "a"}, "gitlab://example.com"),
        ("tap-rest-api-msdk", {"api_url": "http://example.com/crm/v1"}, "https://example.com"),
    ],
)
def test_the_name_without_the_account_is_that_of_the_first_release(name, config, api, tmp_path):
    assert source(tmp_path, name, config).api == api


def test_an_unlisted_tap_keeps_its_name_and_its_other_uses_stay_apart(tmp_path):
    parent = {"name": "tap-crm", "variant": "other", "config": {"api_key": "CANARY"}}
    own = captured(tmp_path, parent)
    heir = captured(tmp_path, parent, {"name": "tap-eu", "inherit_from": "tap-crm"})
    uses = [(own, DEV), (heir, DEV), (own, DEV._replace(state_id_suffix="us"))]
    found = [stream_source(tap, "deals", None, usage=usage).dataset for tap, usage in uses]
    assert [each.namespace for each in found] == ["crm", "crm://dev.tap-eu", "crm://dev.tap-crm.us"]
