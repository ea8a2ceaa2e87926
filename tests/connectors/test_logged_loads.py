"""Real loads with their logs: the settings and the log each lead to what was really written."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from meltano_lineage.logs.loads import may_name_load, parse_load
from meltano_lineage.singer.schemas import outline
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from tests.support.connectors import captured

RECORDING = Path(__file__).parents[1] / "recordings/logged-loads.json"
LOADS = json.loads(RECORDING.read_text("utf-8"))
# All that follows a stream's folder, or a time stamp in a key.
CLOCK = r"/(year=|_sdc_started_at=)?\d{4,}[/.].*|/[^/]*\.singer\.gz|\d{4}-\d\d-\d\d/|-\d{8}T\d{6}"
LOCATING = {
    "target-duckdb": ["default_target_schema", "database"],
    "target-singer-jsonl": ["destination", "local.folder", "s3.bucket", "s3.prefix"],
    "target-s3-csv": ["s3_bucket", "s3_key_prefix", "naming_convention"],
    "target-s3": ["cloud_provider.aws.aws_bucket", "prefix"],
}


def label(load):
    return f"{load['loader']}--{load['variant']}-{load['case']}"


def loader_of(load, directory):
    plugin = {"name": load["loader"], "namespace": "custom", "pip_url": load["pip"]}
    return captured(directory, plugin | {"config": load["config"]})


def logged(load):
    parsed = (parse_load(line) for line in load["log"] if may_name_load(line))
    return [each.target for each in parsed if each]


def written(load, directory):
    result = load["result"]
    if load["loader"] == "target-mysql":
        return "mysql://127.0.0.1:3306", "{schema}.{table}".format(**result)
    if "table" in result:
        return "duckdb://wh.duckdb", "{database}.{schema}.{table}".format(**result)
    path = re.sub(CLOCK, "", result["file"])
    store = "127.0.0.1:5000/" if "endpoint" in json.dumps(load["config"]) else ""
    return (
        (f"s3://{store}{result['bucket']}", path)
        if "bucket" in result
        else ("file", str(directory / path))
    )


@pytest.mark.parametrize("with_log", [False, True], ids=["settings", "log"])
@pytest.mark.parametrize("load", LOADS, ids=label)
def test_the_dataset_and_its_columns(load, with_log, tmp_path):
    loader, loads = loader_of(load, tmp_path), logged(load) if with_log else []
    found = stream_target(loader, load["stream"], outline(load["schema"]), loads)
    [table], result = found.tables, load["result"]

    assert (loader.rule, found.gaps) == (f"{load['loader']}--{load['variant']}", ())
    assert (table.dataset.namespace, table.dataset.name) == written(load, tmp_path)
    assert [table.load] == (loads or [None])
    assert sorted(column.name for column in table.columns) == sorted(result["columns"])
    sources = {column.name: column.sources for column in table.columns if column.sources}
    assert sources.keys() == result["column_sources"].keys()
    for name, [path] in sources.items():
        assert list(path) == result["column_sources"][name][: len(path)]


@pytest.mark.parametrize("load", list(filter(logged, LOADS)), ids=label)
def test_the_log_stands_in_for_unset_variables(load, tmp_path):
    unset = dict.fromkeys(LOCATING[load["loader"]], ("UNSET",))
    loader = replace(loader_of(load, tmp_path), unresolved=unset)
    found = stream_target(loader, load["stream"], None, logged(load))
    dataset = found.tables[0].dataset

    assert ((dataset.namespace, dataset.name), found.gaps) == (written(load, tmp_path), ())
    assert "$UNSET" in stream_target(loader, load["stream"], None).gaps[0].reason


@pytest.mark.parametrize(
    "line",
    ["api key: abc/def", "| key: lake/CANARY", "Writing to file: /tmp/x.txt", "key: a/b/c.json.gz"],
)
def test_other_plugins_words_name_no_load(line):
    assert parse_load(line) is None


@pytest.mark.parametrize(
    ("key", "folder"),
    [
        ("raw/s/2027/01/04/23/59/58/1234/20270104-2359581234.json.gz", "raw/s"),
        ("raw/2026/year=2027/.json.gz", "raw/2026"),
        ("raw/2026/2027/01/202701.jsonl.gz", "raw/2026"),
        ("raw/s/20270104.parquet.gz", "raw/s"),
    ],
)
def test_every_batch_of_target_s3_is_of_one_folder(key, folder):
    assert parse_load(f"key: lake/{key}").target.path == f"s3://lake/{folder}"
