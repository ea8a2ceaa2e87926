"""Logs of real Meltano runs, against what those runs really did."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.logs.reader import ReaderState
from tests.support.logs import RECORDINGS, all_runs, log_of, read

CASES = sorted(path.name for path in RECORDINGS.iterdir() if path.is_dir())


@pytest.mark.parametrize("case", CASES)
def test_runs_match_the_truth(case):
    truth = json.loads((RECORDINGS / case / "truth.json").read_text())
    runs = all_runs(log_of(case))
    assert len({run.id for run in runs}) == len(runs) == len(truth["runs"])
    for run, expected in zip(runs, truth["runs"], strict=True):
        assert run.result == (expected["status"] if expected.get("end_logged", True) else "RUNNING")
        assert run.extractor == expected["extractor"]
        assert run.loader == (expected["loader"] if expected.get("loader_logged", True) else None)
        assert bool(run.mappers) == bool(expected["mappings"])
        assert run.mappings == (expected["mappings"] if truth.get("log_level") == "debug" else [])
        assert run.environment == expected.get("environment", "dev")
        assert (run.failure is None) == (run.result in ("COMPLETE", "RUNNING"))
        rows = {
            stream: activity.metrics["record_count"]
            for stream, activity in run.extracted.items()
            if "record_count" in activity.metrics
        }
        if run.result == "COMPLETE":
            assert rows == expected["rows"]
            assert run.extracted.keys() == rows.keys()
        elif run.result == "FAIL":
            assert rows.items() >= expected["rows"].items()
        else:
            assert rows["customers"] == expected["rows"]["customers"]


@pytest.mark.parametrize("case", CASES)
def test_no_secret_or_record_is_kept(case, tmp_path):
    path, state, kept = tmp_path / "log", ReaderState(), b""
    lines = log_of(case).read_bytes().splitlines(keepends=True)
    for end in range(5, len(lines) + 5, 5):
        path.write_bytes(b"".join(lines[:end]))
        kept += msgspec.json.encode([read(path, state)[0], state])
    for marker in (b"CANARY", b"ROWDATA", b"upstream API"):
        assert marker not in kept


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(case=st.sampled_from(CASES), cuts=st.lists(st.integers(0, 10_000), max_size=25))
def test_reading_in_increments_equals_one_read(case, cuts, tmp_path_factory):
    content = log_of(case).read_bytes()
    path = tmp_path_factory.mktemp("log") / "meltano.jsonl"
    runs, stored, starts = [], b"{}", set()
    for cut in [*sorted(cuts), 10_000]:
        path.write_bytes(content[: len(content) * cut // 10_000])
        finished, reader = read(path, msgspec.json.decode(stored, type=ReaderState))
        runs += finished
        stored = msgspec.json.encode(reader.state)
        starts |= {(run.id, run.started) for run in finished + reader.open_runs()}
    at_once, whole = read(path)
    assert (runs, reader.open_runs()) == (at_once, whole.open_runs())
    assert len(starts) == len(dict(starts))


def test_failures_name_plugin_exit_code_and_exception():
    for case in ("v2-failures", "v4-failures"):
        failures = [run.failure for run in all_runs(log_of(case)) if run.failure]
        assert [(f.cause, f.plugin, f.exit_code) for f in failures] == [
            ("The extractor failed.", "tap-shop", 1),
            ("The loader failed.", "target-postgres", 1),
            ("Catalog discovery failed.", "tap-postgres", None),
        ]
        assert [f.exception for f in failures[:2]] == ["RuntimeError", "OperationalError"]
        lines = log_of(case).read_text().splitlines()
        for failure in failures:
            assert (failure.exception or "Block run completed") in lines[failure.position.line - 1]


@pytest.mark.parametrize("case", ["v2-debug", "v4-debug"])
def test_debug_gives_schemas_before_and_after_the_mapper(case):
    (run,) = all_runs(log_of(case))
    assert "email" in run.extracted["public-customers"].schema["properties"]
    assert any("email_hash" in stream.schema["properties"] for stream in run.loaded.values())
    assert run.loaded["big_orders"].metrics["record_count"] == 4


def test_pipelinewise_rows_are_not_doubled():
    loads = all_runs(log_of("v4-pipelinewise"))[0].loads
    assert {(load.schema, load.table, load.rows) for load in loads} == {
        ("raw", "customers", 5),
        ("raw", "orders", 12),
    }
