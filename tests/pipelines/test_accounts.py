"""Two accounts of one API are two datasets, and what was said of the API holds for both."""

import json
import shutil

import pytest

from tests.support.events import pipelines
from tests.support.recordings import RECORDINGS, Recording

PII = {"dataset": "shopify/orders", "column": "email", "labels": {"pii": True}}
POLICY = {"name": "no-pii", "label": "pii:true", "never_in": ["dwh.*"]}
SHOPS = ["shopify://acme-eu", "shopify://acme-us"]


@pytest.fixture
def shops(tmp_path):
    case = RECORDINGS / "accounts" / "one-tap-two-accounts"
    return Recording(shutil.copytree(case, tmp_path / "shops"))


def streams(project, *arguments):
    runs = pipelines(project.events(*arguments or ("--format", "events")))
    return [stream for _, found in runs for stream in found.values()]


def namespaces(project):
    return sorted(stream["inputs"][0]["namespace"] for stream in streams(project))


def set_shops(project, *configs):
    def change(config):
        for plugin, own in zip(config["plugins"]["extractors"][1:], configs, strict=True):
            plugin["config"] = own

    project.edit(change)


def export(project, name, **renames):
    """Its events as a file, from a new history. A renamed namespace has no account."""
    shutil.rmtree(project.root / ".meltano" / "lineage", ignore_errors=True)
    events = project.events("--format", "events")
    for source in (each for event in events for each in event["inputs"] if renames):
        del source["facets"]["meltano_plugin"]["anyAccount"]
    text = "".join(json.dumps(event) + "\n" for event in events)
    for now, olds in renames.items():
        for old in olds:
            text = text.replace(old, now)
    (project.root / name).write_text(text)
    return name


def changes(project, *arguments, status=0):
    done = project.cli(*arguments, "--format", "json", status=status)
    return json.loads(done.stdout)["changes"]


def test_two_shops_are_two_datasets(shops):
    expected = json.loads((shops.root / "expected.json").read_text())
    found = {
        "{namespace} {name}".format(**stream["outputs"][0]): stream["inputs"][0]["namespace"]
        for stream in streams(shops, *expected["args"])
    }
    assert found == dict(zip((edge["to"] for edge in expected["edges"]), SHOPS, strict=True))


def test_heirs_of_one_shop_share_its_datasets(shops):
    set_shops(shops, {"shop": "acme"}, {"shop": "acme"})
    assert namespaces(shops) == ["shopify://acme"] * 2


def test_plugins_with_only_a_secret_stay_apart_until_the_user_joins_them(shops):
    set_shops(shops, {"api_key": "CANARY"}, {"api_key": "CANARY"})
    assert namespaces(shops) == ["shopify://dev.tap-shopify-eu", "shopify://dev.tap-shopify-us"]
    assert b"CANARY" not in shops.stored_bytes()
    shops.configure(connectors={"tap-shopify": {"namespace": "shopify://acme"}})
    assert namespaces(shops) == ["shopify://acme"] * 2


@pytest.mark.parametrize(
    ("glob", "labelled"), [("shopify/orders", SHOPS), ("shopify://acme-us/*", SHOPS[1:])]
)
def test_a_label_without_the_account_is_on_every_account(shops, glob, labelled):
    shops.configure(labels=[PII | {"dataset": glob}], policies=[POLICY])
    found = json.loads(shops.cli("audit", "--format", "json", status=1).stdout)["violations"]
    assert sorted(each["source"]["namespace"] for each in found) == labelled


def test_a_label_and_a_policy_match_an_event_file_without_the_account(shops):
    file = export(shops, "events.jsonl")
    shops.configure(labels=[PII], policies=[POLICY | {"never_in": ["shopify/*"]}])
    done = shops.cli("audit", "--load", file, "--format", "json", status=1)
    assert {each["target"]["namespace"] for each in json.loads(done.stdout)["violations"]} == {
        *SHOPS
    }


def test_a_name_override_without_the_account_renames_every_account(shops):
    shops.configure(
        datasets=[{"match": "shopify/*", "name": "sales.{name}"}],
        labels=[PII | {"dataset": "shopify/sales.orders"}],
    )
    sources = [stream["inputs"][0] for stream in streams(shops)]
    assert sorted((s["namespace"], s["name"]) for s in sources) == [
        (n, "sales.orders") for n in SHOPS
    ]
    assert all(source["facets"]["tags"]["tags"] for source in sources)


def test_gaining_the_account_is_no_change(shops):
    shops.configure(labels=[PII], policies=[POLICY])
    old, new = export(shops, "old.jsonl", shopify=SHOPS), export(shops, "new.jsonl")
    assert changes(shops, "diff", old, new) == []


def test_another_account_is_a_change(shops):
    old = export(shops, "old.jsonl")
    set_shops(shops, {"shop": "acme-eu"}, {"shop": "acme-ca"})
    found = changes(shops, "diff", old, export(shops, "new.jsonl"), status=1)
    assert {change["change"] for change in found} == {"added", "removed", "rewired"}


def test_renaming_a_plugin_that_stands_in_for_its_account_is_no_change(shops):
    set_shops(shops, {}, {})
    old = export(shops, "old.jsonl")
    text = (shops.root / old).read_text().replace("dev.tap-shopify-us", "dev.tap-shopify-usa")
    (shops.root / "new.jsonl").write_text(text)
    assert changes(shops, "diff", old, "new.jsonl") == []
