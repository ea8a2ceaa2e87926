"""Damaged lines of the recorder stop nothing, leak nothing, and if lost give no wrong edge."""

import json
from random import Random

import pytest

from meltano_lineage.graph import Graph
from meltano_lineage.recorder.records import EVENT
from tests.recorder.test_records import FORMAT, events_of
from tests.support.damage import ROUNDS, damaged
from tests.support.events import assert_marquez_keeps, pipelines
from tests.support.recordings import RECORDINGS, parse_events

pytestmark = pytest.mark.slow

LOGS = [
    FORMAT / "meltano.jsonl",
    RECORDINGS / "faults/mysql-changes/logs/meltano.jsonl",
    *sorted(RECORDINGS.glob("extractors/*.jsonl")),
]


def events_from(lines, folder):
    folder.mkdir()
    events = events_of(lines, folder)
    for event in events:
        assert_marquez_keeps(event)
    Graph.from_events(events)
    return events


def column_edges(events):
    return {
        (source["name"], source["field"], output["name"], column)
        for event in events
        for output in event["outputs"]
        for column, lineage in output["facets"].get("columnLineage", {}).get("fields", {}).items()
        for source in lineage["inputFields"]
    }


def with_damaged_records(lines, random):
    """Each also has a setting that no recorder would write."""
    lines = list(lines)
    for at, line in enumerate(lines):
        if line["event"] == EVENT:
            record = line["record"]
            settings = record.setdefault("settings", {})
            key = random.choice(sorted(record.keys() & {"settings", "catalog", "maps"}))
            line["record"] = random.choice(
                [record, damaged(record, random), record | {key: damaged(record[key], random)}]
            )
            if random.random() < 0.1:
                lines[at] = damaged(line, random)
            settings["password"] = "LEAKED"
    return lines


def with_a_stray_record(lines, random):
    """One is lost, repeated or late."""
    lines = list(lines)
    at = random.choice([at for at, line in enumerate(lines) if line["event"] == EVENT])
    stray = lines[at] if random.random() < 0.3 else lines.pop(at)
    if random.random() < 0.6:
        lines.insert(at + random.randrange(6), stray)
    return lines


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("log", LOGS, ids=lambda log: f"{log.parent.name}/{log.stem}")
def test_damaged_records_lose_no_run(log, seed, tmp_path):
    random = Random(f"{log.name} {seed}")
    whole = events_from(parse_events(log.read_text()), tmp_path / "whole")
    for attempt in range(3):
        lines = with_damaged_records(parse_events(log.read_text()), random)
        events = events_from(lines, tmp_path / f"damaged-{attempt}")
        assert len(pipelines(events)) >= len(pipelines(whole))
        assert "LEAKED" not in json.dumps(events)
    lines = with_a_stray_record(parse_events(log.read_text()), random)
    assert column_edges(events_from(lines, tmp_path / "stray")) <= column_edges(whole)
