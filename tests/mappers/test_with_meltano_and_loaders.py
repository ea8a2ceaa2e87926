"""The mappers beside real loaders and real Meltano."""

import json
import subprocess

import pytest

from tests.support import environment
from tests.support.mapping import record, run, schema, version
from tests.support.meltano import BIN, MeltanoProject, read_yaml
from tests.support.tools import tool

pytestmark = pytest.mark.meltano

# Each value as JSON, and as a text column shows it.
VALUES = {'"x"': "x", "1": "1", "1.5": "1.5", "true": "true", '{"a":1}': '{"a":1}', "[1]": "[1]"}
MIXED = {
    "parsed": "json.loads(self)",
    "text_or_number": "id / 2 if id else 'none'",
    "text_or_boolean": "id > 1 if id else 'none'",
    "integer_or_boolean": "id > 1 or id",
}


@pytest.fixture(scope="module")
def mixed():
    """Streams whose columns have no one type, as they are and flattened."""
    output = b""
    for stream, depth in {"nested": 0, "flat": 1}.items():
        config = {"flattening_enabled": True, "flattening_max_depth": depth}
        rows = [record({"id": n, "parsed": text}, stream) for n, text in enumerate(VALUES)]
        described = schema({"id": "integer", "parsed": "string"}, stream, ["id"])
        output += run(config | {"stream_maps": {"*": MIXED}}, described, *rows).output
    return output


def load(executable, config, messages, folder):
    (folder / "config.json").write_text(json.dumps(config | {"default_target_schema": "raw"}))
    command = [executable, "--config", "config.json"]
    done = subprocess.run(command, input=messages, capture_output=True, cwd=folder, check=False)
    assert done.returncode == 0, done.stderr.decode()[-1000:]


def assert_loaded(query):
    for table in ("nested", "flat"):
        rows = query(f"SELECT {', '.join(MIXED)} FROM raw.{table} ORDER BY id")
        assert [row[0].replace(" ", "").lower() for row in rows] == list(VALUES.values())
        assert not any(None in row for row in rows)


@pytest.mark.postgres
def test_target_postgres_loads_a_column_of_mixed_types(mixed, database, tmp_path):
    folder = tool("target-postgres", "meltanolabs-target-postgres==0.8.1")
    load(folder / "target-postgres", vars(database), mixed, tmp_path)
    assert_loaded(database.execute)


@pytest.fixture
def load_postgres(database, tmp_path):
    """Maps messages with a real mapper, and loads all that it wrote, even if it then stopped."""
    target = tool("target-postgres", "meltanolabs-target-postgres==0.8.1") / "target-postgres"

    def map_and_load(mapper, config, *messages):
        (tmp_path / "mapper.json").write_text(json.dumps(config))
        command = [BIN / mapper, "--config", tmp_path / "mapper.json"]
        lines = "\n".join(map(json.dumps, messages)).encode()
        mapped = subprocess.run(command, input=lines, capture_output=True, check=False)
        load(target, vars(database) | {"hard_delete": True}, mapped.stdout, tmp_path)
        return mapped.returncode

    return map_and_load


@pytest.mark.postgres
def test_merged_streams_keep_their_rows_and_columns_in_postgres(load_postgres, database):
    eu = schema({"id": "integer", "vat": "string"}, "eu", ["id"])
    us = schema({"id": "integer", "state": "string"}, "us", ["id"])
    rows = record({"id": 1, "vat": "v"}, "eu"), record({"id": 1, "state": "s"}, "us")
    entry = {"__alias__": "orders", "source": "__original_stream_name__"}
    merge = {"stream_maps": {"*": entry | {"__key_properties__": ["source", "id"]}}}
    rename = {"streams": {"eu": "orders", "us": "orders"}}
    query = "SELECT source, id, vat, state FROM raw.orders ORDER BY source"
    expected = [("eu", 1, "v", None), ("us", 1, None, "s")]

    assert load_postgres("mapper-lineage", merge, eu, us, *rows) == 0
    assert database.execute(query) == expected

    versioned = eu, version("eu", 1), rows[0], us, version("us", 2), rows[1]
    assert load_postgres("mapper-lineage", merge, *versioned) == 1
    assert load_postgres("mapper-rename", rename, *versioned) == 1
    assert database.execute(query) == expected


@pytest.mark.postgres
def test_a_deletion_reaches_postgres_under_a_convention(load_postgres, database):
    deleted_at = {"type": ["string", "null"], "format": "date-time"}
    users = schema({"id": "integer", "_sdc_deleted_at": deleted_at}, keys=["id"])
    rows = record({"id": 1}), record({"id": 2, "_sdc_deleted_at": "2024-01-02T00:00:00Z"})
    assert load_postgres("mapper-rename", {"column_case": "upper"}, users, *rows) == 0
    assert database.execute('SELECT "ID" FROM raw.users WHERE _sdc_deleted_at IS NULL') == [(1,)]


def test_target_duckdb_loads_a_column_of_mixed_types(mixed, tmp_path):
    folder = tool("target-duckdb", "target-duckdb==0.8.0", "duckdb==1.5.6")
    load(folder / "target-duckdb", {"path": "db.duckdb"}, mixed, tmp_path)

    def query(sql):
        rows = f"duckdb.connect('db.duckdb').execute({sql!r}).fetchall()"
        script = f"import duckdb, json; print(json.dumps({rows}))"
        return json.loads(environment.run(folder / "python", "-c", script, cwd=tmp_path).stdout)

    assert_loaded(query)


@pytest.mark.parametrize(
    ("name", "config", "expected"),
    [
        ("mapper-lineage", {"stream_maps": {"users": {"a": "a + 1", "b.c": None}}}, {"a": 2}),
        ("mapper-rename", {"columns": {"users": {"a": "b.c", "b.c": "a"}}}, {"b.c": 1, "a": 5}),
    ],
)
def test_a_mapping_takes_nothing_from_an_earlier_one(tmp_path, name, config, expected):
    def script(name, command):
        (tmp_path / name).write_text(f"#!/bin/sh\n{command}\n")
        (tmp_path / name).chmod(0o755)
        return {"name": name, "namespace": name[:3], "executable": str(tmp_path / name)}

    messages = (schema({"a": "integer", "b.c": "integer"}), record({"a": 1, "b.c": 5}))
    (tmp_path / "input").write_text("".join(f"{json.dumps(each)}\n" for each in messages))
    mapper = read_yaml(environment.CHECKOUT / "plugin_definitions" / f"{name}.yml")
    del mapper["pip_url"]
    mappings = [{"name": "change", "config": config}, {"name": "observe", "config": {}}]
    plugins = {
        "extractors": [script("tap-file", "cat input")],
        "mappers": [mapper | {"executable": str(BIN / name), "mappings": mappings}],
        "loaders": [script("target-file", "tail -n 1 > output")],
    }

    project = MeltanoProject.create(tmp_path, plugins=plugins)
    project.meltano("run", "tap-file", "change", "observe", "target-file")

    assert json.loads((tmp_path / "output").read_text())["record"] == expected
