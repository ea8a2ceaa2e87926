"""A run without a record takes from the project only what is shown to be unchanged since."""

import json
import os
import re
import time
from datetime import datetime, timezone

import pytest

from tests.support.events import columns, edges, pipelines
from tests.support.recordings import Recording, parse_events

CATALOG = ".meltano/run/tap-postgres/tap.properties.json"
REAL_TABLES = {"logs_dwh_a.raw.customers", "logs_dwh_a.raw.big_orders", "logs_dwh_a.raw.refunds"}


@pytest.fixture(autouse=True)
def _nobody_vouches(monkeypatch):
    monkeypatch.delenv("LINEAGE_ASSUME_UNCHANGED")


def run_now(recording):
    """As if the recorded run had just been made, with the files as they are."""
    for catalog in recording.root.glob(".meltano/run/*/tap.properties.json"):
        catalog.touch()
    time.sleep(0.02)  # File times are coarser than the clock.
    stamp = f'"timestamp": "{datetime.now(timezone.utc).isoformat()}"'
    recording.log.write_text(re.sub('"timestamp": "[^"]*"', stamp, recording.log.read_text()))
    time.sleep(0.02)
    return recording


@pytest.fixture
def recording(tmp_path):
    return run_now(Recording.copy("v4-mapper", tmp_path))


def outputs(recording, **options):
    [(_, streams)] = pipelines(recording.events(**options))
    return {out["name"]: out for stream in streams.values() for out in stream["outputs"]}


def test_unchanged_files_give_the_whole_lineage_and_check_says_that_it_has_no_record(recording):
    assert outputs(recording).keys() == REAL_TABLES
    assert edges(outputs(recording)["logs_dwh_a.raw.customers"])["email_hash"] == ["email"]
    said = recording.cli("check", status=1).stdout
    assert "dev.tap-postgres-to-target-postgres has no record" in said
    assert "no gaps" not in said


def test_initialize_reads_the_log_before_it_changes_the_files(recording):
    assert "added the utility" in recording.cli("initialize", "--no-install").stdout

    assert outputs(recording).keys() == REAL_TABLES


@pytest.mark.parametrize("file", ["meltano.yml", ".env", "plugins/loaders/new.lock"])
def test_a_file_that_changed_since_leaves_fallback_names_and_a_gap(recording, file):
    (recording.root / file).parent.mkdir(parents=True, exist_ok=True)
    (recording.root / file).touch()

    text = recording.cli().stdout

    datasets = [d for event in parse_events(text) for d in event["inputs"] + event["outputs"]]
    assert {dataset["namespace"] for dataset in datasets} <= {"tap-postgres", "target-postgres"}
    assert "columnLineage" not in text
    assert f"{file} may have changed since" in recording.cli("check", status=1).stdout


def test_an_older_file_that_was_moved_into_place_has_changed_too(recording):
    config, backup = recording.root / "meltano.yml", recording.root / "backup"
    backup.write_text(config.read_text())
    os.utime(backup, (0, 0))
    backup.replace(config)
    assert outputs(recording).keys().isdisjoint(REAL_TABLES)


def test_a_copy_of_the_whole_project_goes_by_the_times_of_writing(tmp_path):
    recording = Recording.copy("v4-mapper", tmp_path)
    for file in recording.root.rglob("*"):
        os.utime(file, (0, 0))
    assert outputs(recording).keys() == REAL_TABLES


def test_a_rewritten_catalog_costs_only_the_columns(recording):
    (recording.root / CATALOG).touch()
    found = outputs(recording)
    assert found.keys() == REAL_TABLES
    assert [columns(output) for output in found.values()] == [None] * 3
    assert "catalog of tap-postgres was rewritten" in recording.cli("check", status=1).stdout


def test_a_variable_of_a_later_shell_is_not_the_runs(recording):
    assert outputs(recording, env={"TARGET_POSTGRES_DATABASE": "other"}) == {}
    assert "a variable of the shell" in recording.cli("check", status=1).stdout


def test_a_variable_that_names_nothing_does_no_harm(recording):
    assert outputs(recording, env={"TARGET_POSTGRES_PASSWORD": "x"}).keys() == REAL_TABLES


def test_vouching_applies_to_runs_that_were_read_before(recording):
    (recording.root / "meltano.yml").touch()
    assert outputs(recording).keys().isdisjoint(REAL_TABLES)
    recording.configure(assume_unchanged=True)
    assert outputs(recording).keys() == REAL_TABLES


def test_runs_that_were_vouched_for_once_stay_so(recording):
    (recording.root / "meltano.yml").touch()
    recording.cli(env={"LINEAGE_ASSUME_UNCHANGED": "true"})
    assert outputs(recording).keys() == REAL_TABLES


def test_a_mapper_that_could_have_run_silently_leaves_no_column_edge(tmp_path):
    recording = Recording.copy("v4-sdk-structured", tmp_path)
    mapper = {"name": "mapper-own", "namespace": "own", "mappings": [{"name": "own", "config": {}}]}
    recording.edit(lambda config: config["plugins"].update(mappers=[mapper]))
    found = outputs(run_now(recording))
    assert found
    assert not any(map(edges, found.values()))


def test_one_name_logged_for_two_mappings_is_not_taken_for_both(recording):
    """At DEBUG, Meltano logs a mapper's second mapping under the name of its first."""
    lines = recording.log.read_text().splitlines(keepends=True)
    start = next(index for index, line in enumerate(lines) if "Running job with name" in line)
    created = json.loads(lines[start]) | {
        "event": "Created configuration",
        "mapping_name": "mask-pii",
    }
    lines[start + 1 : start + 1] = [json.dumps(created) + "\n"] * 2
    recording.log.write_text("".join(lines))
    assert outputs(recording).keys() == REAL_TABLES


@pytest.mark.parametrize(("named", "runs"), [("dev", 1), ("prod", 0)])
def test_the_environment_may_be_named_in_dotenv(recording, named, runs):
    recording.edit(lambda config: config.update(environments=[{"name": "dev"}, {"name": "prod"}]))
    with (recording.root / ".env").open("a") as file:
        file.write(f"\nMELTANO_ENVIRONMENT={named}\n")
    assert len(pipelines(recording.events())) == runs
