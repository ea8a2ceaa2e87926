"""Real dbt on DuckDB, over a source that Meltano does not load."""

import json

import pytest

from meltano_lineage.sources.dbt.standalone import manifest_lineage
from tests.real.test_dbt import DBT, READ_COLUMNS, completed, write
from tests.support.environment import run
from tests.support.meltano import MeltanoProject, column_sources, lineage_utility
from tests.support.tools import tool

pytestmark = pytest.mark.meltano

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}, "
    "other: {type: duckdb, path: other/shop.duckdb}}}",
    "models/schema.yml": "sources: [{name: raw, tables: [{name: orders, columns: [{name: id}]}]}]",
    "models/staged.sql": "select * from {{ source('raw', 'orders') }}",
    "models/twice.sql": "select * from {{ ref('staged') }} "
    "union all select * from {{ source('raw', 'orders') }}",
}
CREATE = """
CREATE SCHEMA raw;
CREATE TABLE raw.orders (id int, "Total" decimal(9, 2), state ENUM('ROWDATA'));
COMMENT ON COLUMN raw.orders.id IS 'ROWDATA';
"""
CHANGE = "ALTER TABLE raw.orders DROP state; ALTER TABLE raw.orders ADD note text"


def last_built(events):
    """By table: the columns that each of its columns comes from, and whether there is a gap."""
    return {
        output["name"].rpartition(".")[2]: (
            {name: {c for _, c in of} for name, of in column_sources(output).items()},
            bool(event["job"]["facets"]["meltano_transform"].get("gaps")),
        )
        for event in completed(events)
        for output in event["outputs"]
        if ".main." in output["name"]
    }


class Shop:
    def __init__(self, root, **settings):
        self.root, self._programs = root, tool("dbt", *DBT)
        dbt = {"name": "dbt", "namespace": "dbt", "executable": str(self._programs / "dbt")}
        commands = {"run": "run", "docs": "docs generate"}
        utilities = [dbt | {"commands": commands}, lineage_utility(config=settings)]
        self.project = MeltanoProject.create(root, plugins={"utilities": utilities})
        write(root, FILES)
        self.execute(CREATE)

    def execute(self, sql, file="shop.duckdb"):
        self._python(f"import duckdb; duckdb.connect({file!r}).execute({sql!r})")

    def docs_by_hand(self, *options):
        self.project.run(self._programs / "dbt", "docs", "generate", *options)

    def build(self):
        self.project.meltano("run", "dbt:run")

    def traced(self):
        return last_built(self.project.events())

    def held(self, *, gap):
        held = json.loads(self._python(READ_COLUMNS))
        return {table: ({c: {c} for c in held[table]}, gap) for table in ("staged", "twice")}

    def _python(self, code):
        return run(self._programs / "python", "-c", code, cwd=self.root).stdout


def test_a_catalog_gives_what_the_database_holds_or_a_gap(tmp_path):
    shop = Shop(tmp_path)
    shop.project.meltano("run", "dbt:run", "dbt:docs")
    alone = manifest_lineage(tmp_path / "target/manifest.json", tmp_path / "target/catalog.json")
    assert shop.traced() == last_built(alone.events) == shop.held(gap=False)

    # Another target, whose tables have the same names, overwrites the catalog.
    (tmp_path / "other").mkdir()
    shop.execute("CREATE SCHEMA raw; CREATE TABLE raw.orders (other int)", "other/shop.duckdb")
    shop.project.run(tool("dbt", *DBT) / "dbt", "run", "--target", "other")
    shop.docs_by_hand("--target", "other")
    before = shop.held(gap=True)["staged"]
    shop.execute(CHANGE)
    shop.build()
    assert shop.traced()["staged"] == before  # No artifact shows the change, hence the gap.

    shop.build()
    shop.docs_by_hand()
    assert shop.traced() == shop.held(gap=False)
    shop.build()
    assert shop.traced()["staged"] == shop.held(gap=True)["staged"]

    store = [file.read_bytes() for file in (tmp_path / ".meltano" / "lineage").iterdir()]
    assert not any(b"ROWDATA" in each for each in (json.dumps(alone.events).encode(), *store))


def test_ddl_gives_what_the_database_holds(tmp_path):
    write(tmp_path, {"ddl/V1.sql": CREATE, "ddl/V2.sql": CHANGE})
    shop = Shop(tmp_path, sql=[{"path": "ddl", "dialect": "duckdb"}])
    shop.execute(CHANGE)
    shop.build()
    assert shop.traced() == shop.held(gap=False)
