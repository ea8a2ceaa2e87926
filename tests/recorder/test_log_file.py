"""The log that `initialize` adds: who may read it, what it holds, and how large it gets."""

import json
import logging
import resource
import subprocess
import sys

import pytest
from msgspec.structs import replace

from meltano_lineage.logs.discovery import find_logs
from meltano_lineage.recorder.log_file import LogFileHandler
from meltano_lineage.recorder.log_filter import LEFT_OUT
from tests.support.logs import all_runs, log_of
from tests.support.recordings import CASES

WRITER = """
import logging, pathlib, sys
from meltano_lineage.recorder.log_file import LogFileHandler
path, name, count = sys.argv[1:]
logging.root.addHandler(LogFileHandler(pathlib.Path(path), max_file_mb=0.002, max_total_mb=100))
logging.root.addHandler(console := logging.StreamHandler())
console.addFilter(logging.Filter("meltano_lineage"))
print("ready", flush=True)
sys.stdin.read()
for number in range(int(count)):
    logging.warning(f"{name} {number}")
"""


class JsonFormatter(logging.Formatter):
    def format(self, record):
        return json.dumps(record.msg)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "meltano.jsonl"


def write(path, lines, level=logging.INFO, max_file_mb=50, max_total_mb=250):
    """Log as one Meltano process at `level` does."""
    handler = LogFileHandler(path, max_file_mb, max_total_mb)
    handler.setFormatter(JsonFormatter())
    logger = logging.getLogger("test_log_file")
    logger.setLevel(level)
    logger.handlers, logger.propagate = [handler], False
    for line in lines:
        logger.log(logging.getLevelName(line.get("level", "info").upper()), line)
    handler.close()


def events(path):
    return [json.loads(line)["event"] for line in path.read_text().splitlines()]


def said(text, stdio="stderr", **members):
    return {"event": text, "stdio": stdio, "cmd_type": "elb", "name": "tap", **members}


def start_writer(path, name, count, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", WRITER, path, name, str(count)]
    writer = subprocess.Popen(command, text=True, **pipes, **options)
    assert writer.stdout.readline() == "ready\n"
    return writer


def test_others_cannot_read_a_new_log_or_an_old_one(path):
    write(path, [{"event": "one"}])
    assert path.stat().st_mode & 0o007 == 0
    path.chmod(0o644)
    write(path, [{"event": "two"}])
    assert (path.stat().st_mode & 0o777, events(path)) == (0o640, ["one", "two"])


def test_of_a_plugins_stdout_only_the_outline_of_a_schema_is_kept(path):
    schema = {"properties": {"a": {"type": "string", "enum": ["ROWDATA"]}}}
    messages = [
        {"type": "RECORD", "stream": "s", "record": {"SCHEMA": "ROWDATA"}},
        {"type": "STATE", "value": "ROWDATA"},
        {"type": "SCHEMA", "stream": "s", "schema": schema, "other": "ROWDATA"},
        ["SCHEMA"],
    ]
    lines = [said(text, "stdout") for text in (*map(json.dumps, messages), '"SCHEMA" ROWDATA')]
    write(path, lines, logging.DEBUG)

    outline = {"properties": {"a": {"type": "string"}}}
    assert [*map(json.loads, events(path))] == [
        {"type": "SCHEMA", "stream": "s", "schema": outline}
    ]
    assert "ROWDATA" in lines[2]["event"], "other handlers get the line as it was"


def test_at_debug_a_plugins_own_lines_are_kept_only_if_they_are_known(path):
    kept = ["Beginning sync of 's'", "Traceback (most recent call last):", "  File", "KeyError: 1"]
    lines = [
        {"event": "Env: SECRET", "level": "debug"},
        {"event": "Created", "level": "debug", "mapping_name": "m", "mapping_config": "SECRET"},
        *map(said, ["Eval result: ROWDATA", "Eval result: ROWDATA", *kept, "ROWDATA"]),
        said("ROWDATA", level="debug", plugin_logger="tap"),
        said("structured", plugin_logger="tap"),
        said("1 of 2 OK", "stdout", cmd_type="command"),
    ]
    write(path, lines, logging.DEBUG)
    assert events(path) == ["Created", LEFT_OUT, *kept, LEFT_OUT, "structured", "1 of 2 OK"]
    assert "SECRET" not in path.read_text()


def test_at_info_a_plugins_lines_are_kept_except_its_filter(path):
    write(path, map(said, ["Anything", "Found 's' filter rule: a != 'SECRET'"]))
    assert events(path) == ["Anything", LEFT_OUT]


@pytest.mark.parametrize("case", sorted({*CASES} - {"v4-rotating", "v4-stderr-json"}))
def test_what_is_kept_at_debug_gives_the_same_runs(case, path):
    def runs(log):
        """Without what depends on a line's bytes or its place in the file."""
        return [
            replace(
                run,
                id="",
                position=None,
                failure=run.failure and replace(run.failure, position=None),
            )
            for run in all_runs(log)
        ]

    write(path, map(json.loads, log_of(case).read_text().splitlines()), logging.DEBUG)
    assert runs(path) == runs(log_of(case))


def test_the_oldest_files_go_and_no_one_elses(path):
    path.parent.mkdir()
    theirs = [path.with_name(f"{path.name}{end}") for end in (".1", ".2.gz", ".2020-01-01")]
    for file in theirs:
        file.write_text("x" * 9000)
    write(path, ({"event": n} for n in range(2000)), max_file_mb=0.001, max_total_mb=0.005)

    rotated = sorted({*path.parent.iterdir()} - {path, *theirs})
    assert all(file.exists() for file in theirs)
    assert 3000 < sum(file.stat().st_size for file in (*rotated, path)) <= 5000
    numbers = [number for file in (*rotated, path) for number in events(file)]
    assert numbers == list(range(numbers[0], 2000))


def test_processes_that_rotate_at_once_lose_no_line(path):
    writers = [start_writer(path, name, 2000) for name in "abcd"]
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert writer.stderr.read() == ""

    [log] = find_logs(str(path), None)
    lines = []
    for file in log.files():
        with file.open() as opened:
            lines += opened.read().decode().splitlines()
    assert len(log.files()) > 10
    assert sorted(filter(None, lines)) == sorted(f"{w} {n}" for w in "abcd" for n in range(2000))


def test_a_full_disk_gives_one_warning_and_costs_only_its_own_lines(path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (102, 102))

    writer = start_writer(path, "a", 500, preexec_fn=limit_files)
    [warning] = writer.communicate()[1].splitlines()
    assert (writer.returncode, "Cannot write" in warning) == (0, True)

    start_writer(path, "b", 1).communicate()
    assert path.read_text().splitlines()[-1] == "b 0"
