"""Real Meltano loads PostgreSQL through stream maps, and the events say what was loaded."""

import json

import pytest

from tests.support.environment import CHECKOUT
from tests.support.events import assert_valid
from tests.support.meltano import (
    BIN,
    MeltanoProject,
    column_sources,
    completed_streams,
    connector,
    field_names,
    lineage_utility,
    read_yaml,
)

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, "fullName" text, email text, ssn text, "isTest" bool);
INSERT INTO customers SELECT n, 'ROWDATA', 'ROWDATA', 'ROWDATA', n > 3 FROM generate_series(1, 5) n;

CREATE TABLE orders ("orderId" int PRIMARY KEY, total numeric);
INSERT INTO orders SELECT n, n FROM generate_series(1, 7) n;

CREATE TABLE audit (id int PRIMARY KEY);
INSERT INTO audit VALUES (1);
"""
SALT = "CANARY-salt"

TIDY = {"column_case": "snake_case", "streams": {"public-customers": "people"}}
MASK = {
    "people": {
        "email_hash": f"md5('{SALT}' + email)",
        "email": None,
        "ssn": None,
        "__filter__": "not is_test",  # the name that the mapping before gives it
    },
    "public-audit": None,
}
# By loaded table: its source table, and each column's source.
LOADED = {
    "people": (
        "customers",
        {"id": "id", "full_name": "fullName", "email_hash": "email", "is_test": "isTest"},
    ),
    "orders": ("orders", {"order_id": "orderId", "total": "total"}),
}


def mapper(name, **mappings):
    """The published plugin block, running the code under test."""
    block = read_yaml(CHECKOUT / "plugin_definitions" / f"{name}.yml")
    del block["pip_url"]
    named = [{"name": mapping, "config": config} for mapping, config in mappings.items()]
    return block | {"executable": str(BIN / name), "mappings": named}


def create_project(root, shop, warehouse, mappers=(), structured=True, **tap_config):
    tap = connector(
        "tap-postgres",
        "meltanolabs-tap-postgres==0.10.0",
        variant="meltanolabs",
        capabilities=["catalog", "discover", "stream-maps"],
        settings=[{"name": "stream_maps", "kind": "object"}],
        config=vars(shop) | {"filter_schemas": ["public"]} | tap_config,
    )
    loader = connector(
        "target-postgres",
        "meltanolabs-target-postgres==0.8.1",
        variant="meltanolabs",
        config=vars(warehouse) | {"default_target_schema": "raw"},
    )
    if structured:
        for plugin in (tap, loader, *mappers):
            plugin["capabilities"] = [*plugin.get("capabilities", []), "structured-logging"]
    plugins = {
        "extractors": [tap],
        "mappers": list(mappers),
        "loaders": [loader],
        "utilities": [lineage_utility()],
    }
    return MeltanoProject.create(root, plugins=plugins)


def outputs(events):
    streams = completed_streams(events).values()
    return {output["name"]: output for event in streams for output in event["outputs"]}


@pytest.fixture(scope="module")
def shop(postgres):
    database = postgres.create_database("shop")
    database.execute(SHOP)
    return database


@pytest.fixture(scope="module", params=[True, False], ids=["structured logs", "plain logs"])
def chained(request, tmp_path_factory, postgres, shop):
    """A project, its warehouse and its events after one run through two mappings."""
    warehouse = postgres.create_database("warehouse")
    mappers = [
        mapper("mapper-lineage", mask={"stream_maps": MASK}),
        mapper("mapper-rename", tidy=TIDY),
    ]
    root = tmp_path_factory.mktemp("chained")
    project = create_project(root, shop, warehouse, mappers, structured=request.param)
    project.meltano("run", "tap-postgres", "tidy", "mask", "target-postgres")
    return project, warehouse, project.events()


def test_the_outputs_are_the_loaded_tables(chained):
    _, warehouse, events = chained

    assert {name: field_names(output) for name, output in outputs(events).items()} == {
        table: set(columns) for table, columns in warehouse.columns().items()
    }


def test_each_column_is_traced_through_both_mappings(chained, shop):
    _, warehouse, events = chained

    assert events[-1]["run"]["facets"]["meltano_pipeline"]["mappings"] == ["tidy", "mask"]
    assert {name: column_sources(output) for name, output in outputs(events).items()} == {
        f"{warehouse.database}.raw.{table}": {
            column: [(f"{shop.database}.public.{source}", field)] for column, field in edges.items()
        }
        for table, (source, edges) in LOADED.items()
    }


def test_a_filter_shows_in_the_row_counts_and_as_an_indirect_source(chained):
    _, warehouse, events = chained
    event = completed_streams(events)["public-customers"]
    [source], [loaded] = event["inputs"], event["outputs"]

    assert warehouse.execute("SELECT count(*) FROM raw.people") == [(3,)]
    assert source["inputFacets"]["inputStatistics"]["rowCount"] == 5
    assert loaded["outputFacets"]["outputStatistics"]["rowCount"] == 3
    assert [each["field"] for each in loaded["facets"]["columnLineage"]["dataset"]] == ["isTest"]


def test_no_salt_or_record_is_in_the_log_the_store_or_the_events(chained):
    project, _, events = chained
    store = (project.root / ".meltano" / "lineage").iterdir()
    files = [path.read_bytes() for path in (project.root / "logs" / "meltano.jsonl", *store)]

    for content in (json.dumps(events).encode(), *files):
        assert SALT.encode() not in content
        assert b"ROWDATA" not in content


def test_the_events_are_valid_openlineage(chained, outside):
    assert_valid(chained[-1], outside)


@pytest.mark.marquez
def test_marquez_shows_email_becoming_a_masked_hash(chained, shop, marquez):
    project, warehouse, _ = chained
    namespace, people = f"postgres://{shop.host}:{shop.port}", f"{warehouse.database}.raw.people"
    marquez.clear()

    project.meltano("invoke", "lineage", "--publish", "--url", marquez.url)

    assert sorted(marquez.fields(namespace, people)) == sorted(warehouse.columns()[people])
    assert marquez.column_sources(namespace, people)["email_hash"] == [
        (namespace, f"{shop.database}.public.customers", "email")
    ]
    graph = marquez.get("column-lineage", nodeId=f"dataset:{namespace}:{people}")["graph"]
    assert {
        node["data"]["field"]: source["transformationType"]
        for node in graph
        for source in node["data"]["inputFields"]
    } == dict.fromkeys(LOADED["people"][1], "IDENTITY") | {"email_hash": "MASKED"}


@pytest.mark.parametrize(
    ("where", "null"),
    [("peer", None), ("tap", "__NULL__"), ("tap", None)],
    ids=["peer mapper", "in the tap", "in the tap, with nulls that Meltano loses"],
)
def test_without_our_mappers_the_claimed_columns_are_the_loaded_ones(
    tmp_path, shop, database, where, null
):
    entry = {"email_hash": "md5(email)", "email": null, "ssn": null}
    maps = {"public-customers": entry, "public-audit": null}
    if where == "tap":
        project, mappings = create_project(tmp_path, shop, database, stream_maps=maps), []
    else:
        peer = mapper("mapper-lineage", mask={"stream_maps": maps}) | {
            "name": "meltano-map-transformer",
            "namespace": "meltano_map_transformer",
            "variant": "meltano",
            "executable": str(BIN / "meltano-map-transform"),
        }
        project, mappings = create_project(tmp_path, shop, database, [peer]), ["mask"]

    project.meltano("run", "tap-postgres", *mappings, "target-postgres")

    claimed, loaded = outputs(project.events()), database.columns()
    assert set(claimed) <= set(loaded)
    for name, output in claimed.items():
        assert field_names(output) == set(loaded[name])
    assert column_sources(claimed[f"{database.database}.raw.customers"])["email_hash"] == [
        (f"{shop.database}.public.customers", "email")
    ]
