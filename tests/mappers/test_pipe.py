"""The message loop and the executables."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from meltano_lineage_mappers import pipe
from meltano_lineage_mappers.lineage import StreamMapPlanner

from meltano_lineage.errors import LineageError
from meltano_lineage.protocol import MapperStarted, RowCount, StreamMapping
from tests.support.mapping import record, run, schema

USERS = schema({"id": "integer", "name": "string"}, bookmark_properties=["id"])
ROW = record({"id": 1, "name": "a"})
BATCH = {"type": "BATCH", "stream": "users", "manifest": []}
DROP = {"stream_maps": {"users": {"name": None}}}
MAPPER = Path(sys.executable).with_name("mapper-lineage")


def test_with_no_config_bytes_pass_untouched():
    lines = [
        json.dumps(USERS).encode(),
        b'{ "record": {"stream": "users", "n": 1e400}, "stream": "users", "type": "RECORD"}\r',
        json.dumps(record({"n": float("nan"), "long": "x" * 200_000})).encode(),
    ]
    assert run({}, b"\xef\xbb\xbf" + lines[0], b"\r", *lines[1:]).output == b"\n".join(
        [*lines, b""]
    )


@pytest.mark.parametrize("config", [{}, DROP])
@pytest.mark.parametrize("body", [b'{"name": secret}}', b'"secret"}', b'{"name": "\xff"}}', b"{}"])
def test_a_malformed_line_is_refused(config, body):
    with pytest.raises(LineageError, match="Line 3") as caught:
        run(config, USERS, ROW, b'{"type": "RECORD", "stream": "users", "record": ' + body)
    assert "secret" not in str(caught.value)


def test_envelope_fields_are_kept():
    timed = ROW | {"time_extracted": "2020-01-01T00:00:00Z", "version": 7}
    result = run(DROP, USERS, timed, timed)
    assert result.messages("RECORD") == [timed | {"record": {"id": 1}}] * 2
    assert result.messages("SCHEMA")[0]["bookmark_properties"] == ["id"]


def test_every_route_is_logged_once_and_counted(monkeypatch):
    monkeypatch.setenv("MELTANO_MAP__MAPPING_NAME", "split")
    maps = {"users": None, "odd": {"__source__": "users", "__filter__": "id % 2"}}
    result = run({"stream_maps": maps}, USERS, ROW, USERS, record({"id": 2}), ROW)
    assert [line.mapping for line in result.lineage(MapperStarted)] == ["split"]
    assert [line.output for line in result.lineage(StreamMapping)] == [None, "odd"]
    counts = [(line.output, line.read, line.written) for line in result.lineage(RowCount)]
    assert counts == [(None, 3, 0), ("odd", 3, 2)]
    assert {message["stream"] for message in result.messages("SCHEMA")} == {"odd"}


def test_early_versions_and_unchanged_batches_follow_an_alias():
    version = {"type": "ACTIVATE_VERSION", "stream": "users", "version": 1}
    result = run({"stream_maps": {"users": {"__alias__": "people"}}}, version, USERS, BATCH)
    assert result.messages("ACTIVATE_VERSION") == [version | {"stream": "people"}]
    assert result.messages("BATCH") == [BATCH | {"stream": "people"}]
    assert result.lineage(RowCount) == []


def test_a_batch_of_a_changed_stream_is_refused():
    with pytest.raises(LineageError, match="BATCH"):
        run(DROP, USERS, BATCH)


def test_state_does_not_wait_for_more_input():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([MAPPER], **pipes) as mapper:
        mapper.stdin.write(b'{"type": "STATE", "value": {}}\n')
        mapper.stdin.flush()
        assert json.loads(mapper.stdout.readline())["type"] == "STATE"


@pytest.mark.parametrize("through_the_sdk", [[], ["--config", "ENV"]])
def test_a_later_config_file_wins(tmp_path, through_the_sdk):
    (tmp_path / "a").write_text('{"stream_maps": {"users": null}}')
    (tmp_path / "b").write_text(json.dumps(DROP), "utf-8-sig")
    done = subprocess.run(
        [MAPPER, "--config", "a", "--config", "b", *through_the_sdk],
        input=f"{json.dumps(USERS)}\n{json.dumps(ROW)}\n".encode(),
        capture_output=True,
        cwd=tmp_path,
        check=True,
    )
    assert json.loads(done.stdout.splitlines()[-1])["record"] == {"id": 1}


def line_with(value):
    return b'{"type": "RECORD", "stream": "users", "record": {"id": %s}}' % value


@pytest.mark.parametrize(
    ("value", "fault"),
    [(b"[" * 100_000, "nested too deeply"), (b"1" * 5000, "too large"), (b"x", "not valid JSON")],
    ids=["deep", "long number", "malformed"],
)
def test_an_unreadable_record_names_its_stream_and_the_cause(value, fault):
    with pytest.raises(LineageError, match=f"Line 2: .*`users`.*{fault}"):
        run(DROP, USERS, line_with(value))


@pytest.mark.parametrize("name", ["a", "cut \ud83d"])
@pytest.mark.parametrize("rows_before", [0, 2])
def test_a_result_too_large_to_write_is_an_error_and_leaves_no_part_of_a_line(name, rows_before):
    mapper = pipe.Pipe(StreamMapPlanner({"stream_maps": {"users": {"big": "2 ** id"}}}))
    messages = [USERS, *[ROW] * rows_before, record({"id": 20_000, "name": name})]
    with pytest.raises(LineageError, match=f"Line {len(messages)}: An integer is too large"):
        mapper.feed("".join(f"{json.dumps(message)}\n" for message in messages).encode())
    assert len([json.loads(line) for line in mapper.drain().splitlines()]) == len(messages) - 1


def test_a_record_may_nest_200_deep():
    value = '{"é":' * 200 + "1" + "}" * 200
    config = {"flattening_enabled": True, "flattening_max_depth": 1}
    [flat] = run(config, USERS, line_with(value.encode())).records()
    assert json.loads(flat["id"]) == json.loads(value)


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(pipe, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(LineageError, match="Line 3 is longer than 1 MiB"):
        run({}, USERS, ROW, record({"name": "x" * (1 << 20)}), ROW)


def test_a_partial_write_loses_nothing():
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:7])

    lines, sink = f"{json.dumps(USERS)}\n{json.dumps(ROW)}\n".encode(), Trickle()
    pipe.Pipe(StreamMapPlanner({})).run(io.BytesIO(lines), sink)
    assert sink.getvalue() == lines


PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
STATE = b'{"type": "STATE", "value": {}}\n'


def test_a_closed_pipe_is_one_clear_error():
    with subprocess.Popen([MAPPER], **PIPES) as mapper:
        mapper.stdout.close()
        mapper.stdin.write(STATE)
        mapper.stdin.close()
        assert mapper.stderr.read().endswith(b"stopped reading. See its log.\n")
    assert mapper.returncode == 1


def test_a_terminated_mapper_does_not_report_success():
    with subprocess.Popen([MAPPER], bufsize=0, **PIPES) as mapper:
        mapper.stdin.write(STATE)
        assert mapper.stdout.readline() == STATE
        mapper.terminate()
        assert mapper.wait() == -signal.SIGTERM


def test_half_a_surrogate_pair_in_a_schema_does_not_stop_the_run():
    cut = schema({"id": {"type": "integer", "description": "cut \ud83d"}})
    result = run({}, cut, ROW)
    assert result.messages("SCHEMA")[0]["schema"] == cut["schema"]
    assert result.lineage(StreamMapping)[0].input["id"]["description"] == "cut ?"


@pytest.mark.parametrize(
    ("odd", "error"),
    [
        (b'{"type": "STATE", "value": {}}', None),
        (b"", None),
        (b'{"type": "RECORD", "stream": "users", "record": {"id": NaN}}', None),
        (b'{"type": "RECORD", "stream": "other", "record": {}}', "no SCHEMA"),
        (b'{"type": "RECORD", "stream": "users", "record": []}', "valid field"),
        (b'{"type": "RECORD", "stream": "users", "record": {"id": "\xff"}}', "not valid JSON"),
        (b'{"type": "STATE", "value": 1}{"type": "STATE", "value": 2}', "not valid JSON"),
    ],
)
def test_unchanged_streams_are_checked_and_counted_over_many_reads(odd, error):
    rows = [json.dumps(record({"id": n})).encode() for n in range(5000)]
    lines = [json.dumps(schema({"id": "number"})).encode(), *rows, odd, *rows]
    if error:
        with pytest.raises(LineageError, match=f"Line 5002: .*{error}"):
            run({"stream_maps": {}}, *lines)
        return
    mapped = run({"stream_maps": {}}, *lines)
    assert mapped.output.splitlines() == list(filter(None, lines))
    [count] = mapped.lineage(RowCount)
    assert count.read == count.written == 10_000 + (b"RECORD" in odd)
