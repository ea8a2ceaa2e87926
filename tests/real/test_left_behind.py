"""What stays in a real warehouse once Meltano and dbt stop filling it."""

import json
import shutil

import pytest

from tests.real.test_dbt import DBT, write
from tests.support.events import assert_valid
from tests.support.meltano import MeltanoProject, postgres_connectors
from tests.support.recordings import cli, parse_events
from tests.support.tools import tool

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, ssn text, town text);
INSERT INTO customers VALUES (1, 'ROWDATA-ssn', 'ROWDATA');
CREATE TABLE orders (id int PRIMARY KEY);
CREATE TABLE refunds (id int PRIMARY KEY);
INSERT INTO orders VALUES (1);
INSERT INTO refunds VALUES (1);
"""
MODELS = {
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "models/raw.yml": "sources: [{name: raw, tables: [{name: customers}]}]",
    "models/mart.sql": "select * from {{ source('raw', 'customers') }}",
    "models/towns.sql": "select town from {{ source('raw', 'customers') }}",
}


@pytest.fixture(scope="module")
def warehouse(postgres):
    return postgres.create_database("warehouse")


@pytest.fixture(scope="module")
def root(tmp_path_factory, postgres, warehouse):
    """Lineage is called after each step. `ssn`, `refunds` and `towns` are left behind."""
    shop = postgres.create_database("shop")
    shop.execute(SHOP)
    tap, loader = postgres_connectors(shop, warehouse)
    loader["config"]["load_method"] = "overwrite"  # This loader ignores it.
    program = str(tool("dbt", *DBT) / "dbt")
    dbt = {"name": "dbt", "namespace": "dbt", "executable": program, "commands": {"run": "run"}}
    plugins = {"extractors": [tap], "loaders": [loader], "utilities": [dbt]}
    project = MeltanoProject.create(tmp_path_factory.mktemp("left") / "shop", plugins=plugins)
    watched = project.root.with_name("watched")
    output = vars(warehouse) | {"type": "postgres", "schema": "marts"}
    profiles = json.dumps({"shop": {"outputs": {"default": output}}})
    write(project.root, MODELS | {"profiles.yml": profiles})

    def export(file):
        """In a copy, so that the project keeps what a single call at the end needs."""
        shutil.copytree(
            project.root, watched, ignore=shutil.ignore_patterns("bin"), dirs_exist_ok=True
        )
        cli("-o", file, cwd=watched)

    project.meltano("run", "tap-postgres", "target-postgres", "dbt:run")
    export("first.json")
    tap["select"] = ["public-customers.*", "public-orders.*", "!public-customers.ssn"]
    project.write(project.read() | {"plugins": plugins})
    (project.root / "models" / "towns.sql").unlink()
    project.meltano("run", "tap-postgres", "target-postgres", "dbt:run")
    export("second.json")
    project.meltano("el", "tap-postgres", "target-postgres", "--select", "public-orders")
    export("third.json")
    return watched


def nodes(root, *question):
    found = json.loads(cli(*question, "--format", "json", cwd=root).stdout)["nodes"]
    return {".".join(filter(None, (n["name"].partition(".")[2], n["field"]))): n for n in found}


def left_behind(root, *options):
    listed = nodes(root, "list", "--columns", *options)
    return {name for name, node in listed.items() if node["leftBehind"] and "_sdc" not in name}


def test_the_graph_has_the_columns_that_the_warehouse_has(root, warehouse):
    listed = json.loads(cli("list", "--columns", "--format", "json", cwd=root).stdout)["nodes"]
    ours = {(n["name"], n["field"]) for n in listed if n["field"] and "warehouse" in n["name"]}
    assert ours == {(table, c) for table, columns in warehouse.columns().items() for c in columns}


def test_the_marts_old_values_are_traced_to_the_source(root, warehouse):
    assert warehouse.execute("SELECT ssn FROM marts.mart") == [("ROWDATA-ssn",)]
    for direction, start in (("up", "mart.ssn"), ("down", "public.customers.ssn")):
        walk = nodes(root, direction, start)
        assert {name: node["leftBehind"] for name, node in walk.items()} == {
            "public.customers.ssn": False,
            "raw.customers.ssn": True,
            "marts.mart.ssn": False,
        }
        assert not any(node["stops"] for node in walk.values())


def test_a_narrowed_run_adds_no_mark_and_an_event_file_has_them_all(root, outside):
    marked = {"raw.customers.ssn", "raw.refunds", "raw.refunds.id", "marts.towns"}
    assert left_behind(root) == marked | {"marts.towns.town"}
    assert left_behind(root, "--load", "third.json") == left_behind(root)
    assert_valid(parse_events((root / "third.json").read_text()), outside)


def test_diff_says_removed_once(root):
    done = cli("diff", "first.json", "second.json", "--format", "json", cwd=root, status=1)
    changes = [
        (c["change"], c["node"]["id"].partition(".0.1:")[2])
        for c in json.loads(done.stdout)["changes"]
    ]
    assert sorted((kind, name.partition(".")[2]) for kind, name in changes) == [
        ("removed", "marts.towns"),
        ("removed", "public.customers.ssn"),
        ("removed", "public.refunds"),
        ("removed", "raw.customers.ssn"),
        ("removed", "raw.refunds"),
    ]
    assert cli("diff", "second.json", "third.json", cwd=root).stdout == "No changes.\n"


def test_reading_the_log_at_once_gives_the_same_answer(root):
    late = root.with_name("shop")
    assert nodes(late, "up", "mart.ssn") == nodes(root, "up", "mart.ssn")
    assert left_behind(late) == left_behind(root)
