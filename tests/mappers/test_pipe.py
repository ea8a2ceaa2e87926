"""The message loop and the executables."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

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
