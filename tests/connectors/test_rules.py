"""A fixture for each rule, and a row in the manual."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.sources.pipelines.connectors.registry import EXTRACTOR_RULES, LOADER_RULES
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from tests.support.connectors import with_rule

HERE = Path(__file__).parent
LOADERS = YAML(typ="safe", pure=True).load(HERE / "loaders.yml")
EXTRACTORS = YAML(typ="safe", pure=True).load(HERE / "extractors.yml")
RECORDED = {
    f"{load['loader']}--{load['variant']}"
    for file in ("loads.json", "logged-loads.json")
    for load in json.loads((HERE.parent / "recordings" / file).read_text("utf-8"))
}
TEXT = {"type": "string"}
SCHEMA = {
    "properties": {
        "camelCase": TEXT,
        "1st place": TEXT,
        "Address": {"type": "object", "properties": {"zip-code": TEXT}},
    }
}


@pytest.mark.parametrize("case", LOADERS, ids=lambda case: case["rule"])
def test_loader(case, tmp_path):
    loader = with_rule(tmp_path, case["rule"], case["config"])
    found = stream_target(loader, "public-Order Items", SCHEMA)
    (table,) = found.tables
    assert "CANARY" not in repr(loader)
    assert table.dataset == DatasetName(*case["dataset"])
    assert found.gaps == ()
    assert [column.name for column in table.columns if column.sources] == case["columns"]
    assert [path[0] for column in table.columns for path in column.sources] == [
        *SCHEMA["properties"]
    ]
    assert len(table.columns) == len(case["columns"]) + case.get("adds", 0)


@pytest.mark.parametrize("case", EXTRACTORS, ids=lambda case: case["rule"])
def test_extractor(case, tmp_path):
    extractor = with_rule(tmp_path, case["rule"], case["config"])
    entry = CatalogStream(case["stream"], **case["catalog"]) if "catalog" in case else None
    found = stream_source(extractor, case["stream"], entry)
    namespace, name = case["dataset"]
    assert "CANARY" not in repr(extractor)
    assert found.gaps == ()
    assert found.dataset == DatasetName(namespace, name.replace("PROJECT", str(tmp_path)))
    assert found.message_stream == case.get("message_stream", case["stream"])
    assert found.emits_unselected == (case["rule"] == "tap-postgres--transferwise")


def test_every_rule_has_a_fixture():
    assert sorted(RECORDED | {case["rule"] for case in LOADERS + EXTRACTORS}) == sorted(
        EXTRACTOR_RULES | LOADER_RULES
    )


def test_a_loader_is_called_observed_only_if_its_loads_are_recorded():
    assert {name for name, rule in LOADER_RULES.items() if rule.observed} == RECORDED


def test_the_manual_lists_every_rule_as_it_was_checked():
    lines = (HERE.parents[1] / "docs/connectors.md").read_text("utf-8").splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")[1:4]] for line in lines]
    assert sorted(row for row in rows if row and row[0].startswith(("tap-", "target-"))) == sorted(
        [name, rule.version, "real run" if rule.observed else "source"]
        for name, rule in (EXTRACTOR_RULES | LOADER_RULES).items()
    )
