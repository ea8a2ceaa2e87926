"""Real Meltano loads DuckDB with the settings that `meltano add target-duckdb` leaves."""

import json

import pytest

from tests.support.meltano import (
    MeltanoProject,
    completed_streams,
    connector,
    lineage_utility,
    script,
)
from tests.support.recordings import cli

pytestmark = pytest.mark.meltano

# MeltanoLabs' fork is in no registry. It names as this release does, from which it continues.
LOADER = ("target-duckdb==0.8.0", "duckdb==1.5.6")
HUB_SETTINGS = [
    {"name": "filepath", "value": "${MELTANO_PROJECT_ROOT}/output/warehouse.duckdb"},
    {"name": "default_target_schema", "value": "$MELTANO_EXTRACT__LOAD_SCHEMA"},
]
TAP = """
text = {"type": ["string", "null"]}
union = {"anyOf": [{"type": "null"}, {"type": "string"}]}
properties = {"id": {"type": "integer"}, "Nick Name": text, "note": union, "untyped": {}}
stream = {"stream": "shop-Order Items", "schema": {"properties": properties}}
stream["key_properties"] = ["id"]
if "--discover" in sys.argv:
    print(json.dumps({"streams": [stream | {"tap_stream_id": stream["stream"], "metadata": []}]}))
else:
    print(json.dumps(stream | {"type": "SCHEMA"}))
    record = {name: f"from {name}" for name in properties} | {"id": 1}
    print(json.dumps({"type": "RECORD", "stream": stream["stream"], "record": record}))
"""
READ = """
import duckdb, json
db = duckdb.connect("output/warehouse.duckdb")
[name] = db.sql("select database_name, schema_name, table_name from duckdb_tables()").fetchall()
table = db.sql('from "%s"."%s"."%s"' % name)
print(json.dumps([".".join(name), dict(zip(table.columns, table.fetchall()[0]))]))
"""


def test_each_column_comes_from_the_property_whose_value_it_holds(tmp_path):
    loader = connector("target-duckdb", *LOADER, variant="meltanolabs", settings=HUB_SETTINGS)
    tap = script(tmp_path, "tap-shop", TAP) | {"capabilities": ["discover", "catalog"]}
    plugins = {"extractors": [tap], "loaders": [loader], "utilities": [lineage_utility()]}
    project = MeltanoProject.create(tmp_path / "shop", plugins=plugins)
    (project.root / "output").mkdir()
    project.meltano("run", "tap-shop", "target-duckdb")
    python = loader["executable"].removesuffix("target-duckdb") + "python"
    name, row = json.loads(project.run(python, "-c", READ).stdout)

    [event] = completed_streams(project.events()).values()
    [table] = event["outputs"]
    lineage = table["facets"]["columnLineage"]["fields"]
    assert table["namespace"] == f"duckdb://{project.root}/output/warehouse.duckdb"
    assert table["name"] == name == "warehouse.tap_shop.order items"
    assert row == {"id": 1, "nick name": "from Nick Name", "note": "from note"}
    sources = {column: each["inputFields"][0]["field"] for column, each in lineage.items()}
    assert sources == {"id": "id", "nick name": "Nick Name", "note": "note"}
    assert "No rule" not in cli("check", cwd=project.root, status=None).stdout
