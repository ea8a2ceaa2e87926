"""Real Meltano copies one PostgreSQL database to another, and the events say what happened."""

import json

import pytest

from tests.support.events import assert_valid
from tests.support.meltano import (
    MeltanoProject,
    column_sources,
    completed_streams,
    connector,
    field_names,
    lineage_utility,
)

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, "fullName" text, "E-mail Address" text, ssn text);
INSERT INTO customers SELECT n, 'ROWDATA', 'ROWDATA', 'ROWDATA' FROM generate_series(1, 5) n;

CREATE TABLE "Order Items" (id int PRIMARY KEY, "select" text, "größe" numeric, "a.b" jsonb);
INSERT INTO "Order Items" SELECT n, 'ROWDATA', n, '{"c": 1}' FROM generate_series(1, 12) n;

CREATE SCHEMA sales;
CREATE TABLE sales."gift-cards" ("1st_use" timestamptz, "Balance" int);
INSERT INTO sales."gift-cards" SELECT now(), n FROM generate_series(1, 3) n;

CREATE TABLE refunds (id int PRIMARY KEY);
CREATE TABLE unselected (id int PRIMARY KEY);
"""

# Stream, source table, loaded table, rows. The loader keeps only what follows the last hyphen.
STREAMS = [
    ("public-customers", "public.customers", "tap_shop.customers", 5),
    ("public-Order Items", "public.Order Items", "tap_shop.Order Items", 12),
    ("sales-gift-cards", "sales.gift-cards", "tap_shop.cards", 3),
    ("public-refunds", "public.refunds", "tap_shop.refunds", 0),
]
DESELECTED = {"ssn"}


@pytest.fixture(scope="module")
def shop(postgres):
    database = postgres.create_database("shop")
    database.execute(SHOP)
    return database


@pytest.fixture(scope="module")
def warehouse(postgres):
    return postgres.create_database("warehouse")


@pytest.fixture(scope="module")
def project(tmp_path_factory, shop, warehouse):
    """A project after one run. The tap's password is in meltano.yml, the loader's in .env."""
    tap = connector(
        "tap-postgres",
        "meltanolabs-tap-postgres==0.10.0",
        variant="meltanolabs",
        capabilities=["catalog", "discover", "state", "structured-logging"],
        config={"host": shop.host, "port": shop.port, "user": shop.user, "password": shop.password},
    )
    inheriting_tap = {
        "name": "tap-shop",
        "inherit_from": "tap-postgres",
        "config": {"database": shop.database, "filter_schemas": ["public", "sales"]},
        "select": [*(f"{stream}.*" for stream, *_ in STREAMS), "!public-customers.ssn"],
    }
    loader = connector(
        "target-postgres",
        "meltanolabs-target-postgres==0.8.1",
        variant="meltanolabs",
        settings=[{"name": "default_target_schema", "value": "$MELTANO_EXTRACT__LOAD_SCHEMA"}],
        config=vars(warehouse) | {"password": "$WAREHOUSE_PASSWORD"},
    )
    plugins = {
        "extractors": [tap, inheriting_tap],
        "loaders": [loader],
        "utilities": [lineage_utility()],
    }
    project = MeltanoProject.create(tmp_path_factory.mktemp("postgres"), plugins=plugins)
    (project.root / ".env").write_text(f"WAREHOUSE_PASSWORD={warehouse.password}\n")
    project.meltano("run", "tap-shop", "target-postgres")
    return project


@pytest.fixture(scope="module")
def events(project):
    return project.events()


def test_the_pipeline_is_the_parent_of_each_selected_stream(events):
    start, *stream_events, end = events

    assert (start["eventType"], end["eventType"]) == ("START", "COMPLETE")
    assert (end["job"]["namespace"], end["job"]["name"]) == (
        "meltano",
        "dev.tap-shop-to-target-postgres",
    )
    assert set(completed_streams(events)) == {stream for stream, *_ in STREAMS}
    assert len(stream_events) == 2 * len(STREAMS)
    assert {event["run"]["facets"]["parent"]["run"]["runId"] for event in stream_events} == {
        end["run"]["runId"]
    }


@pytest.mark.parametrize(("stream", "source_table", "loaded_table", "rows"), STREAMS)
def test_a_stream_matches_both_databases(
    events, shop, warehouse, stream, source_table, loaded_table, rows
):
    event = completed_streams(events)[stream]
    [source], [loaded] = event["inputs"], event["outputs"]

    assert source["namespace"] == loaded["namespace"] == f"postgres://{shop.host}:{shop.port}"
    assert source["name"] == f"{shop.database}.{source_table}"
    assert loaded["name"] == f"{warehouse.database}.{loaded_table}"

    extracted = set(shop.columns()[source["name"]]) - DESELECTED
    assert field_names(source) == extracted
    assert field_names(loaded) == set(warehouse.columns()[loaded["name"]])
    assert column_sources(loaded) == {column: [(source["name"], column)] for column in extracted}

    schema, table = loaded_table.split(".")
    assert warehouse.execute(f'SELECT count(*) FROM "{schema}"."{table}"') == [(rows,)]
    assert source["inputFacets"]["inputStatistics"]["rowCount"] == rows
    assert loaded["outputFacets"]["outputStatistics"]["rowCount"] == rows


def test_every_loaded_table_is_an_output(events, warehouse):
    outputs = {output["name"] for event in events for output in event.get("outputs", [])}

    assert outputs == set(warehouse.columns())


def test_the_events_are_valid_openlineage(events, outside):
    assert_valid(events, outside)


def test_no_password_or_record_is_in_the_events_or_the_store(project, events, shop):
    store = [path.read_bytes() for path in (project.root / ".meltano" / "lineage").iterdir()]

    assert store
    for content in (json.dumps(events).encode(), *store):
        assert shop.password.encode() not in content
        assert b"ROWDATA" not in content
