"""Rotation, compression and the ways in which people save files."""

import gzip
import io
import json
import re
from datetime import date, datetime

import fsspec
import pytest

from meltano_lineage.errors import SetupError
from meltano_lineage.logs import segments
from meltano_lineage.logs.reader import LogReader, ReaderState
from tests.support.logs import log_of, read
from tests.support.wrappings import wrap

CONTENT = log_of("v4-sdk-generations").read_bytes()
LINES = CONTENT.splitlines(keepends=True)
THIRDS = [b"".join(LINES[len(LINES) * n // 3 : len(LINES) * (n + 1) // 3]) for n in range(3)]


def gist(runs):
    return [(run.started, run.ended, run.result, run.loader, run.extracted) for run in runs]


EXPECTED = gist(read(log_of("v4-sdk-generations"))[0])


@pytest.fixture
def log(tmp_path):
    return tmp_path / "meltano.jsonl"


@pytest.mark.parametrize("suffix", [".1", ".1.gz", ".2027-01-02_10", "-20270102", "-20270102.gz"])
def test_rotation_between_reads(log, suffix):
    state = ReaderState()
    log.write_bytes(THIRDS[0] + THIRDS[1][:50])
    runs = read(log, state)[0]
    old = THIRDS[0] + THIRDS[1]
    log.with_name(log.name + suffix).write_bytes(gzip.compress(old) if "gz" in suffix else old)
    log.write_bytes(THIRDS[2])
    assert gist(runs + read(log, state)[0]) == EXPECTED
    again = LogReader(state)
    assert list(again.read([str(log)])) == []
    assert (again.tally.files, again.tally.lines) == (2, 0)
    assert again.oldest <= EXPECTED[0][0]


@pytest.mark.parametrize("copytruncate", [True, False])
def test_rotation_during_a_read(log, monkeypatch, copytruncate):
    monkeypatch.setattr(segments, "_CHUNK_BYTES", 10_000)
    log.write_bytes(THIRDS[0])
    rotated = log.with_suffix(".jsonl.1")

    def rotate(done, total):
        if not rotated.exists():
            rotated.write_bytes(log.read_bytes()) if copytruncate else log.rename(rotated)
            log.write_bytes(THIRDS[1] + THIRDS[2])

    reader = LogReader(ReaderState())
    runs = [run for _ in range(2) for batch in reader.read([str(log)], rotate) for run in batch]
    assert gist(runs) == EXPECTED


def test_truncation_and_a_half_written_gzip(log):
    state, runs = ReaderState(), []
    for part in THIRDS:
        log.write_bytes(part)
        log.with_suffix(".jsonl.1.gz").write_bytes(gzip.compress(part)[:1500])
        runs += read(log, state)[0]
    assert gist(runs) == EXPECTED


def epoch(found):
    return b"%f" % datetime.fromisoformat(found[1].decode() + "+00:00").timestamp()


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CONTENT.replace(b"\n", b"\r\n\r\n"),
        CONTENT.rstrip(),
        CONTENT.replace(b'Z"', b'"'),
        re.sub(rb'T09(:[\d:.]+)Z"', rb'T11\1+02:00"', CONTENT),
        re.sub(rb'"(2027-[\dT:.-]+)Z"', epoch, CONTENT),
        CONTENT.replace(b"Skipping", b"Sk\xff\\ud800").replace(b'"type": "disc', b'"code": "disc'),
    ],
    ids=["bom-crlf", "no-last-newline", "naive", "offset", "epoch", "bad-text-and-types"],
)
def test_other_spellings_give_the_same_runs(log, content):
    log.write_bytes(content)
    runs, reader = read(log)
    assert (gist(runs), reader.tally.skipped) == (EXPECTED, 0)


def test_damaged_and_overlong_lines_are_counted(log, monkeypatch):
    monkeypatch.setattr(segments, "MAX_LINE_BYTES", 300_000)
    overlong = json.dumps({"event": "x" * 900_000}).encode()
    damage = [b"Error: no", b'{"event": "cut', b"[1]", b'{"a":' * 9000, overlong, b""]
    log.write_bytes(THIRDS[0] + b"\n".join(damage) + THIRDS[1] + THIRDS[2])
    runs, reader = read(log)
    assert gist(runs) == EXPECTED
    assert (reader.tally.skipped, reader.tally.json_lines) == (5, len(LINES))


def test_missing_and_text_logs_show_in_the_tally(log):
    assert read(log)[1].tally.files == 0
    log.write_text("2027-01-02T09:22:15Z [info] Environment 'dev' is active\n")
    tally = read(log)[1].tally
    assert (tally.files, tally.lines, tally.json_lines) == (1, 1, 0)


def test_standard_input_and_urls_give_the_same_ids(log, monkeypatch):
    log.write_bytes(CONTENT)
    ids = [run.id for run in read(log)[0]]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CONTENT))))
    assert [run.id for run in read("-")[0]] == ids
    memory = fsspec.filesystem("memory")
    memory.pipe({"/logs/m.log.1": THIRDS[0], "/logs/m.log": THIRDS[1] + THIRDS[2]})
    assert [run.id for run in read("memory://logs/m.log")[0]] == ids


def test_an_error_shows_no_credentials():
    with pytest.raises(SetupError, match="nosuch://logs/m") as error:
        read("nosuch://user:CANARY@logs/m?token=CANARY")
    assert "CANARY" not in str(error.value)


def test_logs_of_two_workers_are_not_mixed(tmp_path):
    lines = log_of("v2-failures").read_bytes().splitlines(keepends=True)
    end = next(n for n, line in enumerate(lines) if b"Block run completed" in line)
    (tmp_path / "a.log").write_bytes(b"".join(lines[:end]))
    (tmp_path / "b.log").write_bytes(lines[end])
    finished, reader = read(tmp_path / "*.log")
    assert (finished, len(reader.open_runs())) == ([], 1)


def test_files_long_gone_are_forgotten(log):
    log.write_bytes(THIRDS[0][: THIRDS[0].index(b"Block run completed")])
    state = read(log)[1].state
    for cursor in state.cursors.values():
        cursor.seen = date(2000, 1, 1)
    log.unlink()
    assert [run.result for run in read(log, state)[0]] == ["ABORT"]
    assert state == ReaderState()


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda text: text.encode("utf-16"), "UTF-16"),
        (lambda text: text.replace("\n", "\r").encode(), "CR alone"),
        (lambda text: "".join(wrap(text, "compose")).replace("\n", "\r").encode(), "CR alone"),
    ],
)
def test_a_log_that_is_not_in_lines_of_utf_8_is_refused_by_its_cause(log, saved, cause):
    log.write_bytes(saved(log_of("v4-failures").read_text()))
    with pytest.raises(SetupError, match=cause):
        read(log)


@pytest.mark.parametrize("saved", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "first",
    [LINES[:1] + LINES[len(LINES) // 2 :], [LINES[0], b"x" * len(CONTENT) + b"\n", *LINES[1:9]]],
)
def test_a_file_that_is_made_anew_with_more_or_fewer_lines_is_read_again(log, first, saved):
    state = ReaderState()
    log.write_bytes(saved(b"".join(first)))
    read(log, state)
    log.write_bytes(saved(CONTENT))
    runs, reader = read(log, state)
    assert (gist(runs), reader.open_runs(), reader.rewritten) == (EXPECTED, [], [str(log)])
    assert read(log, state)[0] == []


def test_a_copy_that_is_behind_its_original_is_no_rewrite(log):
    state = ReaderState()
    log.write_bytes(CONTENT)
    read(log, state)
    log.with_suffix(".jsonl.1").write_bytes(THIRDS[0])
    runs, reader = read(log, state)
    assert (runs, reader.rewritten) == ([], [])
