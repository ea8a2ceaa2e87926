"""Real runs of extractors into target-jsonl, and the settings that leave a source unknown."""

import json

import pytest

from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from tests.support.connectors import captured, with_rule
from tests.support.events import edges, pipelines
from tests.support.recordings import RECORDINGS

RUNS = RECORDINGS / "extractors"
TRUTH = json.loads((RUNS / "truth.json").read_text("utf-8"))
SERVER = {"host": "db", "database": "shop"}


def run_of(log, root):
    (root / "meltano.yml").write_text("version: 1")
    with History(Project(root), log_files=[str(RUNS / f"{log}.jsonl")]) as history:
        history.refresh()
        [run] = pipelines(list(history.events()))
    return run


def test_a_run_that_shows_no_stream_is_a_gap(tmp_path):
    end, streams = run_of("tap-singer-jsonl-without-a-mapper", tmp_path)
    [gap] = end["run"]["facets"]["meltano_pipeline"]["gaps"]
    assert streams == {}
    assert "logged none of its streams" in gap["reason"]


@pytest.mark.parametrize("rule", TRUTH)
def test_a_real_run(rule, tmp_path):
    truth = TRUTH[rule]
    end, streams = run_of(rule, tmp_path)
    [stream] = streams.values()
    [source], [output] = stream["inputs"], stream["outputs"]
    gaps = [
        gap["reason"]
        for facet in (*end["run"]["facets"].values(), *stream["run"]["facets"].values())
        for gap in facet.get("gaps", ())
    ]

    assert [source["namespace"], source["name"]] == truth["source"]
    assert output["name"] == truth["file"]
    if truth.get("has_schema", True):
        assert (edges(output), gaps) == ({name: [name] for name in truth["columns"]}, [])
    else:
        assert edges(output) == {}
        assert any("are not known" in reason for reason in gaps)


@pytest.mark.parametrize(
    ("rule", "config", "blamed"),
    [
        ("tap-postgres--airbyte", {"airbyte_config": SERVER}, "airbyte_config.schemas"),
        (
            "tap-postgres--airbyte",
            {"airbyte_config": SERVER | {"schemas": ["eu", "us"]}},
            "airbyte_config.schemas",
        ),
        (
            "tap-csv--meltanolabs",
            {"files": [{"entity": "orders", "path": "old.csv"}], "csv_files_definition": "f.json"},
            "csv_files_definition",
        ),
        (
            "tap-mongodb--z3z1ma",
            {"mongo": {"host": "old"}, "mongo_file_location": "mongo.yml"},
            "mongo_file_location",
        ),
        ("tap-singer-jsonl--kgpayne", {"local": {"folders": ["eu", "us"]}}, "local.folders"),
        ("tap-singer-jsonl--kgpayne", {"local": {"paths": ["a?token=CANARY"]}}, "local.paths"),
    ],
)
def test_a_source_that_the_settings_leave_open_is_a_gap(rule, config, blamed, tmp_path):
    tap = with_rule(tmp_path, rule, config)
    entry = CatalogStream("orders", database_name="shop", table_name="orders")
    found = stream_source(tap, "orders", entry)
    assert "CANARY" not in repr(tap)
    assert found.dataset.namespace == tap.name
    assert [blamed in gap.reason for gap in found.gaps] == [True]


@pytest.mark.parametrize(("image", "name"), [("mysql", "shop.orders"), ("tidb", None)])
def test_the_image_says_what_the_airbyte_wrapper_reads(image, name, tmp_path):
    config = {"airbyte_spec": {"image": f"airbyte/source-{image}"}, "airbyte_config": SERVER}
    tap = captured(tmp_path, {"name": "tap-airbyte", "namespace": "tap_airbyte", "config": config})
    found = stream_source(tap, "orders", None)
    assert (found.dataset.name, len(found.gaps)) == ((name, 0) if name else ("orders", 1))
