"""A bucket is named after the store that boto3's variables lead to."""

import pytest

from meltano_lineage.recorder.settings import s3_endpoint
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from tests.support.connectors import captured

ENV = {"AWS_ENDPOINT_URL": "http://me:secret@store:9000/"}
MOVED = "s3://store:9000/lake"


def plugin(folder, rule, config):
    name, _, variant = rule.partition("--")
    return captured(folder, {"name": name, "variant": variant, "config": config, "env": ENV})


@pytest.mark.parametrize(
    ("rule", "config", "namespace"),
    [
        ("target-s3-parquet--gupy-io", {"s3_path": "s3://lake", "athena_database": "raw"}, MOVED),
        ("target-singer-jsonl--kgpayne", {"destination": "s3", "s3": {"bucket": "lake"}}, MOVED),
        ("target-singer-jsonl--kgpayne", {"local": {"folder": "out"}}, "file"),
        ("target-s3-csv--transferwise", {"s3_bucket": "lake"}, "s3://lake"),  # Its boto3 is 1.26.
    ],
)
def test_loaders(rule, config, namespace, tmp_path):
    [table] = stream_target(plugin(tmp_path, rule, config), "orders", None).tables
    assert table.dataset.namespace == namespace


@pytest.mark.parametrize(("path", "namespace"), [("s3://lake", MOVED), ("gs://lake", "gs://lake")])
def test_an_extractor(path, namespace, tmp_path):
    config = {"tables": [{"name": "orders", "path": path}]}
    tap = plugin(tmp_path, "tap-spreadsheets-anywhere--ets", config)
    assert stream_source(tap, "orders", None).dataset.namespace == namespace


def test_which_variable_counts():
    assert s3_endpoint(ENV | {"AWS_ENDPOINT_URL_S3": "http://own"}) == "http://own"
    assert s3_endpoint(ENV | {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "True"}) is None
