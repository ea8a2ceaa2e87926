"""Real Meltano runs real dbt, and the lineage is checked against the database and Marquez."""

import json
import os
import uuid
from itertools import pairwise

import pytest

from meltano_lineage.graph import Graph, down, find
from tests.support.environment import run
from tests.support.events import assert_valid
from tests.support.meltano import (
    MeltanoProject,
    column_sources,
    field_names,
    lineage_utility,
    postgres_connectors,
)
from tests.support.tools import tool

pytestmark = pytest.mark.meltano

DBT = (
    *("dbt-core==1.11.17", "dbt-postgres==1.11.0", "dbt-duckdb==1.12.0", "duckdb==1.5.6"),
    "meltano-dbt-ext==0.5.0",
)

SHOP = """
CREATE TABLE orders (id int PRIMARY KEY, customer text, total numeric);
INSERT INTO orders SELECT n, 'ROWDATA' || n % 2, n FROM generate_series(1, 5) n;
"""
ON_POSTGRES = {
    "dbt_project.yml": "{name: shop, profile: meltano}",
    "profiles/profiles.yml": """
meltano:
  target: "{{ env_var('MELTANO_ENVIRONMENT') }}"
  outputs:
    dev:
      type: postgres
      host: "{{ env_var('DBT_POSTGRES_HOST') }}"
      port: "{{ env_var('DBT_POSTGRES_PORT') | int }}"
      user: "{{ env_var('DBT_POSTGRES_USER') }}"
      password: "{{ env_var('DBT_POSTGRES_PASSWORD') }}"
      dbname: "{{ env_var('DBT_POSTGRES_DATABASE') }}"
      schema: analytics
""",
    "models/schema.yml": """
sources: [{name: shop, schema: raw, tables: [{name: sales, identifier: orders}]}]
models: [{name: spend, columns: [{name: customer, data_tests: [unique]}]}]
""",
    "models/stg_orders.sql": "select * from {{ source('shop', 'sales') }}",
    "models/kept.sql": "{{ config(materialized='ephemeral') }} "
    "select * from {{ ref('stg_orders') }} where customer <> 'ROWDATA'",
    "models/spend.sql": "{{ config(materialized='table', alias='customer_spend') }} "
    "select customer, sum(total) as spent from {{ ref('kept') }} group by 1",
}
EXPOSURES = """
exposures:
- {name: weekly, type: ml, depends_on: [ref('spend')], owner: {name: Finance, email: ROWDATA}}
groups: [{name: sales, owner: {name: Sales}}]
models: [{name: stg_orders, config: {group: sales, meta: {owner: Data}}}]
"""
ON_DUCKDB = {
    "dbt_project.yml": "{name: shop, profile: shop}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    "seeds/people.csv": "\ufeffid,Name,seen\r\n1,ROWDATA,2025-01-01 10:00:00\r\n",
    "models/schema.yml": """
models: [{name: names, latest_version: 2, versions: [{v: 2}]}]
unit_tests:
- name: shouts
  model: names
  given: [{input: ref('people'), rows: [{id: 1, Name: a}]}]
  expect: {rows: [{id: 1, loud: A}]}
""",
    "models/names_v2.sql": "select id, upper(name) as loud from {{ ref('people') }}",
    "models/scored.py": "def model(dbt, session):\n    return dbt.ref('names')\n",
    "snapshots/history.sql": "{% snapshot history %} {{ config(unique_key='id', "
    "strategy='timestamp', updated_at='seen') }} select * from {{ ref('people') }} "
    "{% endsnapshot %}",
    "tests/nobody.sql": "{{ config(severity='warn') }} select * from {{ ref('people') }}",
}
READ_COLUMNS = """
import duckdb, json
print(json.dumps(dict(duckdb.connect("shop.duckdb", read_only=True).execute(
    "SELECT table_name, list(column_name) FROM information_schema.columns GROUP BY 1"
).fetchall())))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def completed(events):
    return [event for event in events if event.get("eventType") == "COMPLETE"]


def assertions(events):
    return {
        (dataset["name"], assertion["assertion"], assertion["success"])
        for event in completed(events) + [e for e in events if e.get("eventType") == "FAIL"]
        for dataset in event["inputs"]
        for assertion in dataset.get("inputFacets", {})
        .get("dataQualityAssertions", {})
        .get("assertions", ())
    }


def on_postgres(root, shop, warehouse, **settings):
    shop.execute(SHOP)
    programs = tool("dbt", *DBT)
    tap, loader = postgres_connectors(shop, warehouse)
    folders = {
        "project_dir": "transform",
        "profiles_dir": "transform/profiles",
        "target_path": ".meltano/transformers/dbt/target",
    }
    dbt = {
        "name": "dbt",
        "namespace": "dbt_postgres",
        "executable": str(programs / "dbt_invoker"),
        "commands": {"run": "run", "test": "test"},
        "settings": [
            {"name": name, "env": f"DBT_{name.upper()}", "value": f"$MELTANO_PROJECT_ROOT/{path}"}
            for name, path in folders.items()
        ],
        "config": vars(warehouse),
        "env": {"DBT_EXT_TYPE": "postgres", "DBT_EXT_SKIP_PRE_INVOKE": "true"},
    }
    utilities = [dbt, lineage_utility(config=settings)]
    project = MeltanoProject.create(
        root, plugins={"extractors": [tap], "loaders": [loader], "utilities": utilities}
    )
    write(project.root / "transform", ON_POSTGRES)
    return project, {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.postgres
def test_each_command_gives_what_it_built_however_late_lineage_is_called(tmp_path, postgres):
    shop, warehouse = postgres.create_database(), postgres.create_database()
    project, path = on_postgres(tmp_path, shop, warehouse)
    transform, held = project.root / "transform", []

    def build(*arguments, host=warehouse.host, tables=("stg_orders", "customer_spend")):
        project.meltano(*arguments, env=path | {"DBT_POSTGRES_HOST": host})
        columns, schema = warehouse.columns(), f"{warehouse.database}.analytics"
        server = f"postgres://{host}:{warehouse.port}"
        held.extend((server, f"{schema}.{t}", set(columns[f"{schema}.{t}"])) for t in tables)

    project.meltano("run", "tap-postgres", "target-postgres")
    build("invoke", "dbt:run", "--vars", "{salt: ROWDATA}")
    shop.execute("ALTER TABLE orders ADD note text")
    write(transform, {"models/spend.sql": ON_POSTGRES["models/spend.sql"].replace("spent", "paid")})
    build("run", "--refresh-catalog", "tap-postgres", "target-postgres", "dbt:run")
    build("invoke", "dbt:run", "-s", "spend", host="localhost", tables=["customer_spend"])
    write(transform, {"models/spend.sql": "select * from {{ ref('nothing') }}"})
    assert project.meltano("invoke", "dbt:run", env=path, check=False).returncode
    write(transform, {"profiles/profiles.yml": "meltano: {outputs: {dev: {host: elsewhere}}}"})

    events = project.events()

    built = [o for e in completed(events) for o in e["outputs"] if ".analytics." in o["name"]]
    assert [(o["namespace"], o["name"], field_names(o)) for o in built] == held
    assert held[2][2] - held[0][2] == {"note"}
    commands = [e["eventType"] for e in events if "meltano_command" in e["run"]["facets"]]
    assert commands[1::2] == ["COMPLETE", "COMPLETE", "COMPLETE", "FAIL"]
    log = (project.root / "logs" / "meltano.jsonl").read_text()
    records = "".join(line for line in log.splitlines() if "Lineage record" in line)
    assert "ROWDATA" not in records
    assert warehouse.password not in records
    assert list(project.root.glob(".meltano/run/lineage-dbt/*")) == []


@pytest.mark.postgres
@pytest.mark.marquez
def test_marquez_follows_a_mart_column_to_the_source_database(tmp_path, postgres, marquez):
    shop, warehouse = postgres.create_database(), postgres.create_database()
    project, variables = on_postgres(tmp_path, shop, warehouse, url=marquez.url)
    write(project.root / "transform", {"models/exposures.yml": EXPOSURES})
    marquez.clear()

    project.meltano(
        *("run", "tap-postgres", "target-postgres", "dbt:run", "dbt:test", "lineage:publish"),
        env=variables | {"OPENLINEAGE_PARENT_ID": f"airflow/nightly.load/{uuid.uuid4()}"},
    )

    jobs = [name for _, name in marquez.jobs()]
    assert "dev.dbt" in jobs
    assert not [name for name in jobs if "nightly" in name]
    server = f"postgres://{shop.host}:{shop.port}"
    mart = f"{warehouse.database}.analytics.customer_spend"
    path = [
        (server, mart, "spent"),
        (server, f"{warehouse.database}.analytics.stg_orders", "total"),
        (server, f"{warehouse.database}.raw.orders", "total"),
        (server, f"{shop.database}.public.orders", "total"),
    ]
    for (namespace, table, column), source in pairwise(path):
        assert marquez.column_sources(namespace, table)[column] == [source]
    for table, columns in warehouse.columns().items():
        assert sorted(marquez.fields(server, table)) == sorted(columns)

    events = project.events()
    [built] = [o for event in completed(events) for o in event["outputs"] if o["name"] == mart]
    assert built["outputFacets"]["outputStatistics"]["rowCount"] == 2
    assert assertions(events) == {(mart, "unique", True)}
    graph = Graph.from_events(events)
    reached = down(graph, find(graph, "raw.orders.total")).nodes
    assert [graph.info(node.dataset).owners for node in reached] == [
        [],
        ["Data", "Sales"],
        [],
        ["Finance"],
    ]
    assert marquez.fields("dbt://shop", "exposure.weekly") == []
    store = [file.read_bytes() for file in (project.root / ".meltano" / "lineage").iterdir()]
    for content in (json.dumps(events).encode(), *store):
        assert warehouse.password.encode() not in content
        assert b"ROWDATA" not in content


@pytest.fixture(scope="module")
def duckdb_project(tmp_path_factory):
    """dbt without the extension, logging JSON. A later command overwrites its artifacts."""
    dbt = {
        "name": "models",
        "namespace": "models",
        "executable": str(tool("dbt", *DBT) / "dbt"),
        "commands": {"build": "--log-format json build", "docs": "docs generate"},
    }
    root = tmp_path_factory.mktemp("dbt")
    project = MeltanoProject.create(root, plugins={"utilities": [dbt, lineage_utility()]})
    write(root, ON_DUCKDB)
    project.meltano("run", "models:build", "models:docs")
    return project


@pytest.fixture(scope="module")
def events(duckdb_project):
    return duckdb_project.events()


def test_seeds_snapshots_and_versioned_models_have_their_columns(duckdb_project, events):
    python = tool("dbt", *DBT) / "python"
    columns = json.loads(run(python, "-c", READ_COLUMNS, cwd=duckdb_project.root).stdout)
    outputs = {o["name"].split(".")[-1]: o for event in completed(events) for o in event["outputs"]}

    assert set(outputs) == set(columns) == {"people", "names_v2", "scored", "history"}
    for table in ("people", "names_v2", "history"):
        assert field_names(outputs[table]) == set(columns[table])
    seed = str(duckdb_project.root / "seeds" / "people.csv")
    assert column_sources(outputs["people"])["id"] == [(seed, "id")]
    assert column_sources(outputs["names_v2"])["loud"] == [("shop.main.people", "Name")]
    assert column_sources(outputs["history"])["dbt_valid_from"] == [("shop.main.people", "seen")]


def test_a_python_model_has_dataset_edges_only(events):
    [event] = [e for e in completed(events) if "shop.scored" in e["job"]["name"]]

    assert [dataset["name"] for dataset in event["inputs"]] == ["shop.main.names_v2"]
    assert "columnLineage" not in event["outputs"][0]["facets"]


def test_unit_tests_and_singular_tests_are_assertions(events):
    assert assertions(events) == {
        ("shop.main.names_v2", "unit_test", True),
        ("shop.main.people", "singular", False),
    }


def test_the_events_are_valid_openlineage(events, outside):
    assert_valid(events, outside)
