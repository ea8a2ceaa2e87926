"""Logs as platforms keep them give what the plain log gives."""

import json
import random
import re
import shutil

import msgspec
import pytest

from meltano_lineage.logs import containers
from meltano_lineage.logs.reader import ReaderState
from tests.support.logs import RECORDINGS, all_runs, log_of, read
from tests.support.recordings import Recording
from tests.support.wrappings import NAMING, TIME, WRAPPINGS, wrap

CASES = sorted({path.name for path in RECORDINGS.iterdir() if path.is_dir()} - {"v4-rotating"})


@pytest.fixture
def log(tmp_path):
    return tmp_path / "platform.log"


def gist(runs):
    """All but where in which file."""
    texts = (msgspec.json.encode(run, order="sorted").decode() for run in runs)
    return sorted(re.sub(r'"position":(\{.*?\}|\[.*?\])', "", text) for text in texts)


def without_line_numbers(events):
    return re.sub(r"(?<=, line )\d+", "", json.dumps(events))


def lengthened(text, chance):
    """With some lines as long as the recorder's, or of just the size at which they are split."""

    def lengthen(line):
        if not line.startswith('{"') or chance.random() > 0.1:
            return line
        size = chance.choice([2**14 - 1, 2**14, 2**15, chance.randrange(50_000)])
        padding = ("CANARY} " * 7000)[: max(size - len(line) - len('"pad": "", '), 0)]
        return f'{{"pad": "{padding}", {line[1:]}'

    return "\n".join(map(lengthen, text.split("\n")))


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_wrapped_log_read_in_increments_gives_the_same_runs(wrapping, log):
    chance = random.Random(wrapping)
    for case in chance.sample(CASES, 4):
        content = "".join(wrap(lengthened(log_of(case).read_text(), chance), wrapping)).encode()
        runs, stored = [], b"{}"
        for cut in [*sorted(chance.sample(range(len(content)), 8)), len(content)]:
            log.write_bytes(content[:cut])
            finished, reader = read(log, msgspec.json.decode(stored, type=ReaderState))
            runs += finished
            stored = msgspec.json.encode(reader.state)
            assert b"CANARY" not in stored
        assert gist(runs + reader.open_runs()) == gist(all_runs(log_of(case))), case


@pytest.mark.slow
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_wrapped_log_gives_the_same_events(wrapping, tmp_path):
    chance = random.Random(wrapping)
    case = chance.choice(["v4-mapper", "v4-pipelinewise", "v39-two-blocks-job", "v2-debug"])
    recording = Recording.copy(case, tmp_path)
    plain = recording.events()
    shutil.rmtree(recording.root / ".meltano" / "lineage")
    text = lengthened(recording.log.read_text(), chance)
    recording.log.write_text("".join(wrap(text, wrapping)))
    assert without_line_numbers(recording.events()) == without_line_numbers(plain) != "[]"


@pytest.mark.parametrize("wrapping", NAMING)
def test_interleaved_containers_keep_their_own_runs(wrapping, log):
    """The same pipelines at once, some on a Meltano whose lines have no run id."""
    chance = random.Random(wrapping)
    cases = ["v2-failures", "v2-two-blocks-job", "v4-failures", "v4-mapper", "v4-signals"]
    texts = {case: lengthened(log_of(case).read_text(), chance) for case in cases}
    texts["proxy"] = 'GET /\n{"status": 200, "timestamp": "2020-01-01T00:00:00Z"}\n' * 20
    queues = [wrap(text, wrapping, name) for name, text in texts.items()]
    turns = [iter(queue) for queue in queues]
    turns = [turn for turn, queue in zip(turns, queues, strict=True) for _ in queue]
    chance.shuffle(turns)
    log.write_text("".join(map(next, turns)))
    assert gist(all_runs(log)) == gist(run for case in cases for run in all_runs(log_of(case)))
    assert read(log)[1].tally.skipped == 0


@pytest.mark.parametrize("between_reads", [True, False])
def test_a_line_split_across_a_rotation(log, between_reads):
    lines = wrap(log_of("v4-mapper").read_text(), "cri-short")
    cut = max(n for n, line in enumerate(lines) if "Block run completed" in line) + 1
    assert " P " in lines[cut - 1]
    state = ReaderState()
    log.write_text("".join(lines[:cut]))
    runs = read(log, state)[0] if between_reads else []
    log.rename(f"{log}.20270102-133300")
    log.write_text("".join(lines[cut:]))
    assert gist(runs + read(log, state)[0]) == gist(all_runs(log_of("v4-mapper")))
    assert {cursor.split_from for cursor in state.cursors.values()} == {None}


def test_a_line_that_was_cut_short_costs_only_itself(log):
    cut_short = json.dumps({"event": "x" * 2**15})[: 2**14]
    log.write_text("".join(wrap(f"{cut_short}\n{log_of('v4-mapper').read_text()}", "cloudwatch")))
    runs, reader = read(log)
    assert (gist(runs), reader.tally.skipped) == (gist(all_runs(log_of("v4-mapper"))), 1)


def test_a_killed_container_ends_and_idle_ones_are_forgotten(log, monkeypatch):
    monkeypatch.setattr(containers, "MAX_OPEN", 2)
    text = log_of("v4-mapper").read_text()
    lines = wrap(text[: text.rindex("\n", 0, text.index("Block run completed"))], "compose")
    for number in range(4):
        later = re.sub(r'"timestamp": "\d{4}', f'"timestamp": "204{number}', text)
        lines += wrap(later, "compose", f"later-{number}")
    log.write_text("".join(lines))
    runs, reader = read(log)
    assert min(runs, key=lambda run: run.started).result == "ABORT"
    assert list(reader.state.logs[str(log)].containers) == ["later-2", "later-3"]


@pytest.mark.parametrize(
    "wrapping", ["docker", "compose", "cloudwatch", "cloud-logging", "airflow-3", None]
)
def test_a_file_without_a_line_of_meltano_is_an_error(wrapping, log, tmp_path):
    recording = Recording.copy("v4-mapper", tmp_path / "project")
    text = '{"status": 200, "timestamp": "2027-01-02T13:33:00Z"}\n'
    log.write_text("".join(wrap(f"Starting\n{text}", wrapping)) if wrapping else text)
    assert f"No line of {log} is" in recording.cli("--log-file", log, status=1).stderr


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_the_preset_for_google_cloud_is_read_in_any_wrapping(wrapping, log):
    plain = RECORDINGS.parent / "faults" / "google-cloud-preset" / "logs" / "meltano.jsonl"
    log.write_text("".join(wrap(plain.read_text(), wrapping)))
    assert gist(all_runs(log)) == gist(all_runs(plain)) != []


def test_a_line_in_the_message_of_a_payload_is_read(log):
    """As Docker's driver `gcplogs` sends it."""
    lines = log_of("v4-mapper").read_text().splitlines()
    text = "\n".join(json.dumps({"message": line, "timestamp": TIME}) for line in lines)
    log.write_text("".join(wrap(text, "cloud-logging")))
    assert gist(all_runs(log)) == gist(all_runs(log_of("v4-mapper")))


@pytest.mark.parametrize("wrapping", ["cloud-logging", "docker"])
def test_a_message_with_a_severity_may_be_any_programs(wrapping, log):
    text = json.dumps({"message": "Listening", "severity": "INFO", "timestamp": TIME})
    log.write_text("".join(wrap(text, wrapping)))
    assert read(log)[1].tally.foreign == [str(log)]


@pytest.mark.parametrize("wrapping", [None, "docker", "compose", "cloud-logging"])
@pytest.mark.parametrize(
    ("members", "is_meltano"),
    [
        ({"event": "request finished"}, False),
        ({"event": "step started", "run_id": "0" * 32}, False),
        ({"message": "step started", "run_id": "0" * 32}, False),
        ({"event": {"kind": "click"}}, False),
        ({"event": "Installing extractor 'tap-csv'"}, True),
        ({"event": "Using logging configuration from logging.yaml"}, True),
        ({"event": "Syncing", "stdio": "stderr", "name": "tap-csv"}, True),
    ],
)
def test_a_line_is_meltanos_by_its_words_not_its_shape(members, is_meltano, wrapping, log):
    text = json.dumps(members | {"level": "info", "timestamp": TIME}) + "\n"
    log.write_text("".join(wrap(text, wrapping)) if wrapping else text)
    assert read(log)[1].tally.foreign == ([] if is_meltano else [str(log)])


@pytest.mark.parametrize("wrapping", sorted(WRAPPINGS.keys() - {"cri-short"}))
def test_a_last_line_needs_no_newline(wrapping, log):
    text = log_of("v4-mapper").read_text()
    text = text[: text.index("\n", text.index("Block run completed"))]
    log.write_text("".join(wrap(text, wrapping)).rstrip())
    assert [run.result for run in all_runs(log)] == ["COMPLETE"]


def test_a_formatter_may_name_meltanos_own_loggers(log):
    log.write_text(
        re.sub(r"(?m)^\{", '{"logger": "meltano.core", ', log_of("v4-mapper").read_text())
    )
    assert gist(all_runs(log)) == gist(all_runs(log_of("v4-mapper")))


def test_later_lines_of_other_programs_are_no_error(log):
    state = ReaderState()
    for text, foreign in [("", [str(log)]), (log_of("v4-mapper").read_text(), []), ("", [])]:
        with log.open("a") as file:
            file.writelines(wrap(f"{text}Waiting\n", "cloudwatch"))
        assert read(log, state)[1].tally.foreign == foreign
