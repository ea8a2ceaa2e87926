"""Every load that was really run gives the table and columns that it made."""

import json
import re
from pathlib import Path

import pytest

from meltano_lineage.singer.schemas import outline
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from tests.support.connectors import captured

RECORDED = json.loads((Path(__file__).parents[1] / "recordings/loads.json").read_text("utf-8"))
LOADS = [
    pytest.param(load, id=f"{load['loader']}--{load['variant']}-{load['case']}")
    for load in RECORDED
    if "error" not in load["result"] and "stream_maps" not in load["config"]
]
CLOCK = r"\d{4}-\d\d-\d\d/|-\d{4}-\d\d-\d\d\.T\d{6}|-\d{8}T\d{6}|-\d{8}_\d{6}-\d{6}"


def expected_dataset(load, directory):
    config, result = load["config"], load["result"]
    if "table" not in result:
        file = Path(result["file"])
        in_own_folder = file.parent.name == load["stream"]
        return "file", str(
            directory / (file.parent if in_own_folder else re.sub(CLOCK, "", str(file)))
        )
    if "file" in result:
        return f"sqlite://{directory / result['file']}", result["table"]
    table = f"{result['schema']}.{result['table']}"
    if "database" in result:
        return f"duckdb://{config['filepath']}", f"{result['database']}.{table}"
    database = config.get("database") or config.get("dbname") or config["postgres_database"]
    return "postgres://127.0.0.1:5432", f"{database}.{table}"


@pytest.mark.parametrize("load", LOADS)
def test_recorded_load(load, tmp_path):
    plugin = {"name": load["loader"], "namespace": "custom", "pip_url": load["pip"]}
    loader = captured(tmp_path, plugin | {"config": load["config"]})
    found = stream_target(loader, load["stream"], outline(load["schema"]), keys=["id"])
    (table, *children), result = found.tables, load["result"]

    assert loader.rule == f"{load['loader']}--{load['variant']}"
    assert found.gaps == ()
    assert (table.dataset.namespace, table.dataset.name) == expected_dataset(load, tmp_path)
    assert sorted(column.name for column in table.columns) == sorted(result["columns"])
    sources = {column.name: column.sources for column in table.columns if column.sources}
    assert sources.keys() == result["column_sources"].keys()
    for name, traced in result["column_sources"].items():
        # The marker of an object that stays whole was found at one of its leaves.
        (path,) = sources[name]
        assert list(path) == traced[: len(path)]
    assert [
        (child.dataset.name.rpartition(".")[2], sorted(column.name for column in child.columns))
        for child in children
    ] == [(child["table"], sorted(child["columns"])) for child in result.get("child_tables", [])]
