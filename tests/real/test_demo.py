"""The README's first command, in a copy of the checkout."""

import json
import re
import shutil
import sys

import pytest

from tests.support.environment import CHECKOUT, require, run
from tests.support.events import assert_valid
from tests.support.meltano import MeltanoProject, column_sources, completed_streams, field_names
from tests.support.repository import lineage_of

pytestmark = pytest.mark.meltano

ROWS = {"customers": 6, "orders": 12, "payments": 10}
MODELS = ("stg_customers", "stg_orders", "order_balances", "customer_value")

# The loaded columns of the stream that passes through the mappers, each with its source.
CUSTOMERS = {
    "id": "id",
    "first_name": "firstName",
    "email_hash": "email",
    "signed_up_at": "signedUpAt",
    "address__street": "address",
    "address__city": "address",
    "address__country": "address",
}

READ_COLUMNS = """
import duckdb, json
print(json.dumps(dict(duckdb.connect("output/dev.duckdb", read_only=True).execute('''
    SELECT concat_ws('.', table_catalog, table_schema, table_name), list(column_name)
    FROM information_schema.columns GROUP BY 1
''').fetchall())))
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    require((CHECKOUT / ".git").exists(), "the demo is copied from a git checkout")
    root = tmp_path_factory.mktemp("the demo")
    files = run("git", "ls-files", "-z", "-co", "--exclude-standard", ":!tests", cwd=CHECKOUT)
    for name in files.stdout.split("\0"):
        if (CHECKOUT / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name)
    return MeltanoProject(root)


@pytest.fixture(scope="module")
def printed(demo):
    return demo.run(sys.executable, "scripts/demo.py", env={"COLUMNS": "200"}).stdout


@pytest.fixture(scope="module")
def events(demo, printed):
    return demo.events()


@pytest.fixture(scope="module")
def duckdb_columns(demo, printed):
    python = demo.root / ".meltano" / "loaders" / "target-duckdb" / "venv" / "bin" / "python"
    return json.loads(demo.run(python, "-c", READ_COLUMNS).stdout)


def test_it_prints_each_table(printed, duckdb_columns):
    loaded = {f"dev.raw.{stream}" for stream in ROWS}

    assert set(duckdb_columns) == loaded | {f"dev.analytics.{model}" for model in MODELS}
    assert [table for table in loaded if table not in printed] == []


def test_it_ends_by_following_a_mart_column_to_the_source_file(printed):
    path = [
        "customer_value.contact_key",
        "stg_customers.email_hash",
        "raw.customers.email_hash",
        "customers.jsonl.email",
    ]
    assert re.search(".*".join(map(re.escape, path)), printed, re.DOTALL)


def test_each_model_has_the_columns_that_dbt_built(events, duckdb_columns):
    outputs = {output["name"]: output for event in events for output in event.get("outputs", ())}

    for table in (f"dev.analytics.{model}" for model in MODELS):
        assert field_names(outputs[table]) == set(duckdb_columns[table])
        assert set(column_sources(outputs[table])) == set(duckdb_columns[table])
    paid = column_sources(outputs["dev.analytics.order_balances"])["paid"]
    assert ("dev.raw.payments", "amount_cents") in paid


def test_dbt_logs_beside_meltano(demo, printed):
    assert (demo.root / "logs" / "dbt.log").is_file()


def test_it_leaves_the_project_file_alone(demo, printed):
    assert (demo.root / "meltano.yml").read_bytes() == (CHECKOUT / "meltano.yml").read_bytes()


@pytest.mark.parametrize("stream", ROWS)
def test_a_stream_matches_its_file_and_its_table(demo, events, duckdb_columns, stream):
    event = completed_streams(events)[stream]
    [source], [loaded] = event["inputs"], event["outputs"]
    file = demo.root / "examples" / "data" / f"{stream}.jsonl"

    assert (source["namespace"], source["name"]) == ("file", str(file))
    assert loaded["name"] == f"dev.raw.{stream}"
    assert field_names(loaded) == set(duckdb_columns[loaded["name"]])
    assert source["inputFacets"]["inputStatistics"]["rowCount"] == ROWS[stream]
    assert loaded["outputFacets"]["outputStatistics"]["rowCount"] == ROWS[stream]

    keys = json.loads(file.read_bytes().splitlines()[0])
    edges = CUSTOMERS if stream == "customers" else {key: key for key in keys}
    sources = column_sources(loaded)
    assert {column: sources[column] for column in sources if not column.startswith("_sdc_")} == {
        column: [(str(file), key)] for column, key in edges.items()
    }


def test_the_email_is_loaded_only_as_a_masked_hash(events, duckdb_columns):
    [loaded] = completed_streams(events)["customers"]["outputs"]
    lineage = loaded["facets"]["columnLineage"]["fields"]

    assert {"email", "last_name"}.isdisjoint(duckdb_columns[loaded["name"]])
    assert [name for name in lineage if lineage[name]["transformationType"] == "MASKED"] == [
        "email_hash"
    ]


def test_the_events_are_valid_openlineage(events, outside):
    assert_valid(events, outside)


def test_a_plan_equals_the_run_that_follows_it(demo, events, duckdb_columns):
    """It comes last, as it changes the project."""
    assert lineage_of(demo.root, "--planned") == lineage_of(demo.root)
    file = demo.root / "meltano.yml"
    edited = file.read_text().replace("last_name: null", "given_name: first_name")
    file.write_text(edited.replace('"!*._sdc_stream"', '"!*._sdc_stream", "!payments.method"'))
    planned = lineage_of(demo.root, "--planned")
    assert planned != lineage_of(demo.root)
    demo.run(demo.root / ".venv/bin/meltano", "run", "load-shop")
    assert lineage_of(demo.root) == planned
