"""Which version is installed, and what is claimed outside the versions of a rule."""

import json
from importlib.metadata import version
from pathlib import Path
from sysconfig import get_path

import pytest
from msgspec.structs import replace

from meltano_lineage.recorder.packages import installed_version
from meltano_lineage.recorder.records import PluginRecord
from meltano_lineage.sources.pipelines.connectors.capturing import recorded
from meltano_lineage.sources.pipelines.connectors.stream_sources import stream_source
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from meltano_lineage.sources.pipelines.connectors.versions import Versions
from meltano_lineage.store.evidence.runs import LoggedLoad
from tests.support.connectors import captured, with_rule

TEXT = {"type": "string"}
SCHEMA = {"properties": {"id": TEXT, "camelCase": TEXT, "either": {"anyOf": [TEXT]}}}
SNOWFLAKE = {"account": "org-a", "database": "dw", "default_target_schema": "raw"}
BIGQUERY = {"project": "acme", "dataset": "raw"}
POSTGRES = {"host": "db", "database": "dw"}
REPOSITORY = "git+https://me:CANARY@github.com/MeltanoLabs/target-postgres.git"


@pytest.mark.parametrize(
    ("pip_url", "expected"),
    [
        ("singer-sdk==0.30.0 'meltanolabs-target-postgres[s3]==0.0.5'", "0.0.5"),
        ("meltanolabs-target-postgres singer-sdk==0.30.0", None),
        ("meltanolabs-target-postgres>=0.0.5", None),
        (f"{REPOSITORY}@v0.0.4", "0.0.4"),
        (f"{REPOSITORY}@1234567", None),
        ("pipelinewise-target-snowflake", "2.3.0"),
        ("git+https://github.com/transferwise/pipelinewise-target-snowflake.git", None),
    ],
)
def test_the_version_in_pip_url(pip_url, expected, tmp_path):
    plugin = {"name": "target-dw", "namespace": "dw", "pip_url": pip_url}
    assert captured(tmp_path, plugin).version == expected


def test_the_version_of_a_real_executable():
    assert installed_version(Path(get_path("scripts"), "pytest")) == version("pytest")
    assert installed_version(Path(get_path("scripts"), "no-such-tap")) is None


@pytest.mark.parametrize(
    ("number", "git", "expected"),
    [
        ("0.7.2", None, "0.7.2"),
        ("0.7.2", {"commit_id": "090dad0"}, "0.7.2+git"),
        ("0.0.0", {"requested_revision": "v0.0.5"}, "0.0.5"),
        ("0.0.0", {"requested_revision": "main"}, None),
    ],
)
def test_the_version_in_a_virtualenv(number, git, expected, tmp_path):
    (info := tmp_path / "lib/python3.11/site-packages/loader-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: loader\nVersion: {number}\n")
    (info / "entry_points.txt").write_text("[console_scripts]\ntarget-dw = loader:main\n")
    if git:
        (info / "direct_url.json").write_text(json.dumps({"url": REPOSITORY, "vcs_info": git}))
    assert installed_version(tmp_path / "bin/target-dw") == expected


@pytest.mark.parametrize(("text", "kept"), [("2.5.2+git", "2.5.2+git"), ("CANARY", "2.3.0")])
def test_a_record_gives_only_a_version_number(text, kept):
    installed = ["pipelinewise-target-snowflake"]
    record = PluginRecord(1, "loader", 1, "dw", "dw", installed=installed, installed_version=text)
    assert recorded(record).version == kept


def test_a_range_has_both_its_ends():
    excluded = [v for v in ("0.9", "1.0", "2.0", "2.0.1", None) if Versions("1", "2").exclude(v)]
    assert excluded == ["0.9", "2.0.1"]


def loaded(directory, rule, config, installed, stream="orders", loads=()):
    loader = replace(with_rule(directory, f"target-{rule}", config), version=installed)
    return stream_target(loader, stream, SCHEMA, loads)


@pytest.mark.parametrize(
    ("rule", "config", "old", "new", "shared"),
    [
        ("snowflake--transferwise", SNOWFLAKE, "2.3.0", "2.5.2+git", ["ID", "CAMELCASE"]),
        ("snowflake--meltanolabs", SNOWFLAKE, "0.1.0", "0.2.0", ["ID", "EITHER"]),
        (
            "snowflake--meltanolabs",
            SNOWFLAKE | {"normalise_casing": True},
            *("0.18.14", "0.19.0", ["ID", "EITHER"]),
        ),
    ],
)
def test_an_old_loader_keeps_the_columns_that_versions_share(
    rule, config, old, new, shared, tmp_path
):
    before, after = (loaded(tmp_path, rule, config, each) for each in (old, new))
    assert [column.name for column in before.tables[0].columns if column.sources] == shared
    assert before.tables[0].dataset == after.tables[0].dataset
    assert [f"version {old}" in gap.reason for gap in before.gaps] == [True]
    assert after.gaps == ()


@pytest.mark.parametrize(
    ("rule", "config", "old", "new", "stream"),
    [
        ("bigquery--z3z1ma", BIGQUERY, "0.7.2", "0.7.2+git", "Order Items"),
        ("bigquery--z3z1ma", BIGQUERY, "0.5.2", "0.6.2", "public-orders"),
        (
            "snowflake--meltanolabs",
            SNOWFLAKE | {"use_raw_stream_names": True},
            *("0.18.14", "0.19.0", "public-orders"),
        ),
        ("csv--meltanolabs", {"output_path": "out"}, "0.0.1+git", "0.1.0", "orders"),
    ],
)
def test_an_old_loader_has_no_name_for_a_dataset_that_versions_dispute(
    rule, config, old, new, stream, tmp_path
):
    before, after = (loaded(tmp_path, rule, config, each, stream) for each in (old, new))
    assert before.tables[0].dataset.namespace == f"target-{rule.partition('--')[0]}"
    assert (len(before.gaps), after.gaps) == (1, ())


def test_an_old_loader_has_no_gap_where_versions_agree(tmp_path):
    found = loaded(tmp_path, "bigquery--z3z1ma", BIGQUERY, "0.5.2")
    assert (found.tables[0].dataset.name, found.gaps) == ("acme.raw.orders", ())


def test_an_old_postgres_loader_adds_no_metadata_by_default(tmp_path):
    found = loaded(tmp_path, "postgres--meltanolabs", POSTGRES, "0.0.4")
    assert [column.name for column in found.tables[0].columns] == [*SCHEMA["properties"]]


def test_the_log_confirms_the_file_of_an_old_loader(tmp_path):
    loads = [LoggedLoad(path="/srv/orders.csv")]
    found = loaded(tmp_path, "csv--meltanolabs", {"output_path": "out"}, "0.0.1", loads=loads)
    assert (found.tables[0].dataset.name, found.gaps) == ("/srv/orders.csv", ())


def test_an_old_extractor_is_a_gap(tmp_path):
    tap = with_rule(tmp_path, "tap-postgres--transferwise", {"host": "db", "dbname": "shop"})
    found = stream_source(replace(tap, version="1.1.5"), "public-orders", None)
    assert found.dataset.namespace == "tap-postgres"
    assert "version 1.1.5" in found.gaps[0].reason
