"""Every recorded project, from its log and config to events, against what really happened."""

import json

import pytest

from tests.support.events import assert_valid, columns, edges, pipelines, rows_loaded, rows_read
from tests.support.recordings import CASES, Recording


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    recording = Recording.copy(request.param, tmp_path_factory.mktemp("case"))
    named = [] if (recording.root / "logging.yaml").exists() else ["--log-file", recording.log]
    done = recording.cli("--all-environments", *named)
    return recording, [json.loads(line) for line in done.stdout.splitlines()], done, named


def runs_with_truth(case):
    recording, events, *_ = case
    return [
        (event, streams, truth)
        for (event, streams), truth in zip(pipelines(events), recording.truth["runs"], strict=True)
    ]


def is_named(dataset, destination):
    return dataset["name"].endswith((f".{destination}", f"/{destination}"))


def test_plugins_and_results(case):
    for event, streams, truth in runs_with_truth(case):
        pipeline = event["run"]["facets"]["meltano_pipeline"]
        assert pipeline["extractor"] == truth["extractor"]
        if pipeline["loader"] or truth.get("loader_logged", True):
            assert pipeline["loader"] == truth["loader"]
        expected = {truth["status"]} if truth.get("end_logged", True) else {"ABORT", "START"}
        assert event["eventType"] in expected
        assert {stream["eventType"] for stream in streams.values()} <= {event["eventType"]}
        if truth["status"] == "FAIL":
            assert ", line " in event["run"]["facets"]["errorMessage"]["message"]


def test_rows_read(case):
    for _, streams, truth in runs_with_truth(case):
        read = {name: rows_read(stream) for name, stream in streams.items()}
        if truth["status"] == "COMPLETE":
            assert read == truth["rows"]
        elif truth["status"] == "FAIL":
            assert {name: rows for name, rows in read.items() if rows} == truth["rows"]
        else:
            assert all((rows or 0) <= truth["rows"].get(name, 0) for name, rows in read.items())


def test_loaded_datasets_columns_and_rows(case):
    for event, streams, truth in runs_with_truth(case):
        outputs = [(s, output) for s in streams.values() for output in s["outputs"]]
        if not event["run"]["facets"]["meltano_pipeline"]["loader"]:
            assert not outputs
            continue
        if truth["status"] != "COMPLETE":
            assert all(rows_loaded(output) is None for _, output in outputs)
            continue
        if truth.get("unknown_mapper"):
            assert not any(edges(output) for _, output in outputs)
            continue
        renamed, filtered = truth.get("renamed", {}), truth.get("filtered_rows", {})
        for destination, loaded in truth["loaded_columns"].items():
            [(stream, output)] = [pair for pair in outputs if is_named(pair[1], destination)]
            assert sorted(columns(output)) == sorted(loaded)
            assert rows_loaded(output) == filtered.get(destination, rows_read(stream))
            assert edges(output) == {
                name: [renamed.get(name, name)] for name in loaded if not name.startswith("_sdc")
            }


def test_events_equal_the_golden_ones(case, golden):
    recording, events, *_ = case
    golden.check_events(f"recordings/{recording.root.name}", events, recording.root)


def test_events_are_valid(case, outside):
    assert_valid(case[1], outside)


def test_start_and_end_name_the_same_datasets(case):
    def datasets(event):
        return [(d["name"], d["facets"]) for d in event["inputs"] + event["outputs"]]

    started = {}
    for event in case[1]:
        if event["eventType"] == "START":
            assert event["run"]["runId"] not in started
            started[event["run"]["runId"]] = event
        else:
            start = started[event["run"]["runId"]]
            assert (start["job"], datasets(start)) == (event["job"], datasets(event))


def test_nothing_secret_leaves(case):
    recording, _, done, named = case
    table = recording.cli("--format", "table", *named)
    everything = (
        recording.stored_bytes().decode("latin-1") + done.stdout + done.stderr + table.stdout
    )
    assert "CANARY" not in everything
    assert "ROWDATA" not in everything


def test_a_second_call_gives_the_same_events(case):
    recording, events, _, named = case
    assert recording.events("--all-environments", *named) == events
