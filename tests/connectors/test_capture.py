"""Which rule a plugin gets, and what is kept of its settings."""

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.errors import SetupError
from meltano_lineage.recorder.settings import sanitise
from meltano_lineage.sources.pipelines.connectors.capturing import unknown
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from meltano_lineage.store.evidence.pipelines import Connector
from tests.support.connectors import captured, with_rule

POSTGRES = "target-postgres--meltanolabs"


@pytest.mark.parametrize(
    ("plugin", "variant"),
    [
        ({"variant": "MeltanoLabs"}, "meltanolabs"),
        ({"pip_url": "MeltanoLabs_Target.Postgres[x]~=0.8 setuptools<80"}, "meltanolabs"),
        ({"pip_url": "git+https://github.com/MeltanoLabs/target-postgres.git@v1"}, "meltanolabs"),
        ({"pip_url": "pg @ git+ssh://git@github.com/datamill-co/target-postgres"}, "datamill-co"),
        ({"variant": "meltanolabs", "pip_url": "pipelinewise-target-postgres"}, "transferwise"),
        ({"variant": "transferwise", "pip_url": "-e ./fork"}, "transferwise"),
        ({"pip_url": "git+https://github.com/MeltanoLabs/target-postgres-next"}, None),
        ({"pip_url": "singer-target-postgres @ git+https://example.com/fork.git"}, None),
        ({"variant": "in-house"}, None),
        ({}, None),
    ],
)
def test_variant_is_recognised_through_inheritance(plugin, variant, tmp_path):
    child = {"name": "target-dw", "inherit_from": "target-postgres"}
    loader = captured(tmp_path, {"name": "target-postgres", **plugin}, child)
    assert (loader.name, loader.package) == ("target-dw", "target-postgres")
    assert loader.rule == (variant and f"target-postgres--{variant}")


@pytest.mark.parametrize(
    ("plugin", "name"),
    [
        ({"variant": "meltanolabs"}, "dw.tap_shop.orders"),
        ({"namespace": "pg", "pip_url": "meltanolabs-target-postgres"}, "dw.melty.orders"),
    ],
)
def test_only_a_plugin_from_the_hub_has_its_defaults(plugin, name, tmp_path):
    config = {"host": "db", "database": "dw"}
    loader = captured(tmp_path, {"name": "target-postgres", "config": config, **plugin})
    assert stream_target(loader, "orders", None).tables[0].dataset.name == name


def test_like_applies_to_what_was_stored_before(tmp_path):
    config = {"host": "db", "dbname": "dw", "schema": "Raw", "password": "CANARY"}
    loader = captured(tmp_path, {"name": "target-own", "namespace": "own", "config": config})
    stored = msgspec.json.decode(msgspec.json.encode(loader), type=Connector)
    assert stored == loader
    assert "CANARY" not in repr(stored)

    plain = stream_target(stored, "a-Orders", {"properties": {"id": {}}})
    assert (plain.tables[0].dataset, plain.tables[0].columns) == (
        DatasetName("own://db", "a-Orders"),
        None,
    )
    assert "like: <rule>" in plain.gaps[0].fix
    liked = stream_target(stored, "a-Orders", None, like="target-postgres--transferwise")
    assert liked.tables[0].dataset == DatasetName("postgres://db:5432", "dw.raw.orders")
    with pytest.raises(SetupError, match=POSTGRES):
        stream_target(stored, "orders", None, like="tap-postgres--meltanolabs")


@pytest.mark.parametrize(
    ("name", "config", "namespace", "gaps"),
    [
        ("tap-github", {"auth_token": "CANARY"}, "github", 0),
        ("tap-zendesk", {"subdomain": "acme"}, "zendesk://acme", 0),
        ("tap-gitlab", {"api_url": "git.example.com/CANARY"}, "gitlab://git.example.com", 0),
        (
            "tap-rest-api-msdk",
            {"api_url": "https://example.com/?k=CANARY"},
            "https://example.com",
            0,
        ),
        ("tap-zendesk", {"subdomain": "${NOT_SET}"}, "zendesk", 1),
        ("tap-postgres", {}, "postgres", 1),
    ],
)
def test_an_extractor_without_a_rule(name, config, namespace, gaps, tmp_path):
    extractor = captured(tmp_path, {"name": name, "variant": "other", "config": config})
    found = stream_source(extractor, "users", None)
    assert (found.dataset, len(found.gaps)) == (DatasetName(namespace, "users"), gaps)
    assert "CANARY" not in repr(extractor)


def test_a_removed_plugin_is_a_gap():
    found = stream_source(unknown("tap-shop"), "users", None)
    assert found.dataset == DatasetName("shop", "users")
    assert "no longer" in found.gaps[0].reason


def test_a_sensitive_setting_is_not_kept(tmp_path):
    plugin = {
        "name": "tap-own",
        "namespace": "own",
        "config": {"url": "https://CANARY.example.com"},
    }
    extractor = captured(tmp_path, plugin | {"settings": [{"name": "url", "sensitive": True}]})
    assert extractor.settings == {}


@pytest.mark.parametrize(
    ("config", "blamed"),
    [
        ({"host": "db", "database": "dw_${NOT_SET}"}, "$NOT_SET"),
        ({"host": "db", "database": "dw", "sqlalchemy_url": "${NOT_SET}"}, "$NOT_SET"),
        ({"sqlalchemy_url": "postgresql://me:${PW}@db/dw_${NOT_SET}"}, "$NOT_SET"),
        ({"sqlalchemy_url": "postgresql://me:pw@db/dw?user=me@corp"}, "could hold a secret"),
        ({"sqlalchemy_url": "postgresql:///dw?host=/run"}, "no host"),
        ({"database": "dw"}, "`host`"),
    ],
)
def test_no_name_is_invented(config, blamed, tmp_path):
    found = stream_target(with_rule(tmp_path, POSTGRES, config), "orders", None)
    assert found.tables[0].dataset == DatasetName("target-postgres", "orders")
    assert blamed in found.gaps[0].reason


def test_an_unset_password_does_not_hide_the_location(tmp_path):
    loader = with_rule(tmp_path, POSTGRES, {"sqlalchemy_url": "postgresql://me:${NOT_SET}@db/dw"})
    assert loader.settings["sqlalchemy_url"] == "postgresql://db/dw"


def test_a_stream_id_with_spare_hyphens_is_not_split_by_guess(tmp_path):
    extractor = with_rule(tmp_path, "tap-postgres--meltanolabs", {"host": "db", "database": "shop"})
    found = stream_source(extractor, "public-order-items", None)
    assert found.dataset == DatasetName("tap-postgres", "public-order-items")
    assert "catalog" in found.gaps[0].reason


SECRETS = st.lists(st.sampled_from([*"@/#?:;=&%[] ,1", "CANARY"]), max_size=8).map("".join)
CARRIERS = st.sampled_from(
    [
        "postgresql://me:{}@db:5432/dw",
        "postgresql://db/dw?password={}",
        "postgresql://me:CANARY@db/dw?sslpassword={}",
        "https://{}@example.com/feed",
        "mssql+pyodbc:///?odbc_connect=PWD={}",
        "jdbc:sqlserver://db;password={}",
        "md:dw?motherduck_token={}",
        "Driver=x;Server=db;PWD={}",
        "host=db password={}",
        "me:{}@db",
    ]
)


@given(CARRIERS, SECRETS)
@settings(derandomize=True, deadline=None, max_examples=1500)
def test_no_kind_of_setting_keeps_a_secret(carrier, secret):
    for setting in ("sqlalchemy_url", "host", "path", "database"):
        assert "canary" not in str(sanitise(setting, carrier.format(secret))).lower()


@given(CARRIERS, SECRETS)
@settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
def test_no_secret_survives_capture(tmp_path, carrier, secret):
    value = carrier.format(f"CANARY{secret}")
    entry = {"name": "a", "path": value, "key": "CANARY"}
    config = dict.fromkeys(["sqlalchemy_url", "host", "api_url", "path", "dbname"], value)
    config |= {"tables": [entry], "files": [entry], "mongo": {"host": value}, "token": "CANARY"}
    for name in ("tap-own", "target-own"):
        assert "CANARY" not in repr(captured(tmp_path, {"name": name, "config": config}))
