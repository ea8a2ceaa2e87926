"""Real dbt on DuckDB, over a source that Meltano does not load."""

import json

import pytest

from meltano_lineage.sources.dbt.standalone import manifest_lineage
from tests.real.test_dbt import DBT, ON_DUCKDB, READ_COLUMNS, completed, write
from tests.support.environment import run
from tests.support.meltano import MeltanoProject, column_sources, lineage_utility
from tests.support.tools import tool

pytestmark = pytest.mark.meltano

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "profiles.yml": ON_DUCKDB["profiles.yml"],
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


def last_built(events):
    """By table: the columns that each of its columns comes from, and whether there is a gap."""
    return {
        output["name"].rpartition(".")[2]: (
            {name: {c for _, c in of} for name, of in column_sources(output).items()},
            bool(event["job"]["facets"]["meltano_transform"].get("gaps")),
        )
        for event in completed(events)
        for output in event["outputs"]
    }


def test_the_catalog_of_a_build_gives_what_the_database_holds_and_an_old_one_nothing(tmp_path):
    programs = tool("dbt", *DBT)
    commands = {"run": "run", "docs": "docs generate"}
    dbt = {"name": "dbt", "namespace": "dbt", "executable": str(programs / "dbt")}
    utilities = [dbt | {"commands": commands}, lineage_utility()]
    project = MeltanoProject.create(tmp_path, plugins={"utilities": utilities})
    write(tmp_path, FILES)

    def python(code):
        return run(programs / "python", "-c", code, cwd=tmp_path).stdout

    python(f"import duckdb; duckdb.connect('shop.duckdb').execute({CREATE!r})")
    project.meltano("run", "dbt:run", "dbt:docs")
    held = json.loads(python(READ_COLUMNS))
    whole = {table: ({c: {c} for c in held[table]}, False) for table in ("staged", "twice")}
    alone = manifest_lineage(tmp_path / "target/manifest.json", tmp_path / "target/catalog.json")
    assert last_built(project.events()) == last_built(alone.events) == whole

    python(
        "import duckdb; duckdb.connect('shop.duckdb').execute('ALTER TABLE raw.orders DROP state')"
    )
    project.meltano("run", "dbt:run")
    assert last_built(project.events()) == dict.fromkeys(whole, ({"id": {"id"}}, True))
    store = [file.read_bytes() for file in (tmp_path / ".meltano" / "lineage").iterdir()]
    assert not any(b"ROWDATA" in each for each in (json.dumps(alone.events).encode(), *store))
