"""The recorder's lines as a stored format: read whole, and never trusted when damaged."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.recorder.records import EVENT, PluginRecord
from meltano_lineage.recorder.settings import ALLOWED
from meltano_lineage.sources.pipelines.connectors.registry import EXTRACTOR_RULES, LOADER_RULES
from tests.support.environment import CHECKOUT
from tests.support.events import edges, pipelines
from tests.support.stored_fields import described

FORMAT = CHECKOUT / "tests" / "formats" / "records-1"
LINES = [json.loads(line) for line in (FORMAT / "meltano.jsonl").read_text().splitlines()]
RECORDS = [index for index, line in enumerate(LINES) if line["event"] == EVENT]


def events_of(lines, root):
    (root / "meltano.yml").write_text("version: 1")
    (log := root / "meltano.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    with History(Project(root), log_files=[str(log)]) as history:
        history.refresh()
        return list(history.events())


def first_run_edges(lines, root):
    _, streams = pipelines(events_of(lines, root))[0]
    return [edges(output) for stream in streams.values() for output in stream["outputs"]]


def test_no_released_field_of_a_record_changes():
    frozen = (FORMAT / "fields.txt").read_text().splitlines()
    added = set(described("record", PluginRecord)) - set(frozen)
    assert set(frozen) <= set(described("record", PluginRecord))
    assert [line for line in added if line.endswith("required")] == []


def test_a_released_log_gives_the_same_events_with_no_project(tmp_path, golden):
    golden.check_events("records-1", events_of(LINES, tmp_path), tmp_path)
    assert first_run_edges(LINES, tmp_path)[0]["contact"] == ["email"]


@pytest.mark.parametrize("rules", [EXTRACTOR_RULES, LOADER_RULES], ids=["extractor", "loader"])
def test_every_setting_that_a_rule_reads_is_allowed(rules, request):
    read = {name for rule in rules.values() for spec in rule.allowed for name in spec.split("|")}
    assert read <= set(ALLOWED[request.node.callspec.id])


@pytest.mark.parametrize("lost", RECORDS[:4], ids=["extractor", "first", "second", "loader"])
def test_a_run_that_lacks_one_record_has_none(lost, tmp_path):
    assert not any(first_run_edges(LINES[:lost] + LINES[lost + 1 :], tmp_path))


def test_a_record_of_a_later_version_is_not_used(tmp_path):
    lines = json.loads(json.dumps(LINES))
    lines[RECORDS[1]]["record"]["version"] = 2
    assert not any(first_run_edges(lines, tmp_path))


def test_a_setting_that_an_older_recorder_withheld_is_not_taken_for_unset(tmp_path):
    lines = json.loads(json.dumps(LINES))
    lines[RECORDS[3]]["record"]["withheld"] = ["data_flattening_max_level"]
    assert first_run_edges(lines, tmp_path) == [{}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


ODD = st.sampled_from([None, True, -1, 1.5, "", "\ud800", "a" * 300, [], [None], {}, {"a": {}}])


@pytest.mark.slow
@settings(max_examples=40)
@given(st.sampled_from(RECORDS), st.integers(0, 10**6), ODD)
def test_a_damaged_record_breaks_nothing(tmp_path_factory, index, place, value):
    lines = json.loads(json.dumps(LINES))
    found = list(places(lines[index]))
    owner, key = found[place % len(found)]
    owner[key] = value
    events = events_of(lines, tmp_path_factory.mktemp("damaged"))
    assert msgspec.json.encode(events)
    assert len(pipelines(events)) >= 5
