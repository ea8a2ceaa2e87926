"""A plan that is made in a fresh clone, before a real run, equals the lineage of that run."""

import json

import pytest

from tests.real.test_dbt import DBT
from tests.support.meltano import BIN, MeltanoProject, postgres_connectors
from tests.support.repository import Repository, lineage_of
from tests.support.tools import tool

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, "eMail" text, ssn text, town text, born date);
INSERT INTO customers VALUES (1, 'ROWDATA', 'ROWDATA-ssn', 'ROWDATA', '2000-01-01');
CREATE TABLE orders (id int PRIMARY KEY, total numeric);
CREATE TABLE refunds (id int PRIMARY KEY);
INSERT INTO orders VALUES (1, 1);
INSERT INTO refunds VALUES (1);
"""
FILES = {
    ".gitignore": ".env\n.meltano\ntarget\nlogs\n.user.yml\n",
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "models/raw.yml": "sources: [{name: raw, tables: [{name: customers}, {name: orders}]}]",
    "models/mart.sql": "select *, town = 'ROWDATA' as local from {{ source('raw', 'customers') }}",
    "models/totals.sql": "select sum(total) as total from {{ source('raw', 'orders') }}",
}
MASK = {"public-customers": {"ssn": None, "mail_hash": "md5(eMail)", "eMail": None}}


@pytest.fixture(scope="module")
def databases(postgres):
    shop = postgres.create_database("shop")
    shop.execute(SHOP)
    return shop, postgres.create_database("warehouse")


@pytest.fixture(scope="module")
def project(tmp_path_factory, databases):
    """It has run once. The server's port is a variable, which a clone lacks."""
    shop, warehouse = databases
    tap, loader = postgres_connectors(shop, warehouse)
    tap["config"]["port"] = loader["config"]["port"] = "$PORT"
    tap["settings"] = loader["settings"] = [{"name": "port", "kind": "integer"}]
    tap["select"] = ["public-customers.*", "public-orders.*"]
    mapper = {"name": "mapper-lineage", "namespace": "m", "executable": str(BIN / "mapper-lineage")}
    mapper["mappings"] = [{"name": "mask", "config": {"stream_maps": MASK}}]
    program = str(tool("dbt", *DBT) / "dbt")
    dbt = {"name": "dbt", "namespace": "dbt", "executable": program, "commands": {"run": "run"}}
    plugins = {"extractors": [tap], "mappers": [mapper], "loaders": [loader], "utilities": [dbt]}
    jobs = [{"name": "load", "tasks": ["tap-postgres mask target-postgres", "dbt:run"]}]
    root = tmp_path_factory.mktemp("plan") / "shop"
    MeltanoProject.create(root, plugins=plugins, jobs=jobs)
    output = vars(warehouse) | {"type": "postgres", "schema": "marts"}
    output["port"] = "{{ env_var('PORT') | int }}"
    made = Repository(root)
    profiles = json.dumps({"shop": {"outputs": {"default": output}}})
    made.write(FILES | {"profiles.yml": profiles, ".env": f"PORT={warehouse.port}"})
    MeltanoProject(root).meltano("run", "load")
    made.git("init", "-qb", "main")
    made.snapshot()
    return made


def test_a_change_is_planned_as_it_then_runs(project, databases, tmp_path):
    assert project.plan(base=None) == ({}, "")
    assert "ROWDATA" not in project.git("show", "HEAD", "--", "lineage")
    clone = project.clone(tmp_path / "clone")
    selected = ["public-customers.*", "!public-customers.born", "public-refunds.*"]
    for each in (project, clone):
        each.edit(lambda tap: tap.update(select=selected), "extractors")
        each.edit(lambda c: c["jobs"][0].update(tasks=["tap-postgres target-postgres", "dbt:run"]))
    changes, notes = clone.plan(status=1)
    planned = lineage_of(clone.root, "--planned")

    assert not notes
    assert ("added", "marts.mart.ssn") in changes
    assert changes["removed", "raw.orders"] == {"marts.totals"}
    assert project.plan(base=None, status=1)[0] == changes

    MeltanoProject(project.root).meltano("run", "load")
    assert lineage_of(project.root) == planned
    _, warehouse = databases
    held = {(table, name) for table, names in warehouse.columns().items() for name in names}
    nodes = map(json.loads, planned[0])
    assert {
        (n["name"], n["field"]) for n in nodes if n["field"] and "warehouse" in n["name"]
    } == held
    assert warehouse.execute("SELECT ssn FROM marts.mart") == [("ROWDATA-ssn",)]


def test_a_fresh_discovery_shows_what_drift_will_break(project, databases):
    databases[0].execute("ALTER TABLE customers DROP COLUMN town")
    MeltanoProject(project.root).meltano("select", "tap-postgres", "--list", "--refresh-catalog")
    changes, _ = project.plan(base=None, status=1)
    assert changes["removed", "raw.customers.town"] == {"marts.mart.town", "marts.mart.local"}
