import json
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.logs.commands import CommandReader, hidden
from meltano_lineage.logs.lines import Line
from meltano_lineage.logs.reader import ReaderState
from tests.support.logs import log_of, read


def commands(path):
    return read(path)[1].state.commands


def test_the_recorded_run_and_test():
    run, test = commands(log_of("v4-dbt"))

    assert [(c.plugin, c.environment, c.verb, c.target, c.result) for c in (run, test)] == [
        ("dbt-postgres", "dev", "run", "dev", "COMPLETE"),
        ("dbt-postgres", "dev", "test", "dev", "FAIL"),
    ]
    assert run.ended - run.started == timedelta(seconds=16.347)
    assert [(n.name, n.status, n.rows) for c in (run, test) for n in c.nodes.values()] == [
        ("analytics.order_totals", "success", 5),
        (hidden("always_fails"), "fail", None),
    ]


def test_reading_line_by_line_gives_the_same(tmp_path):
    log, state = tmp_path / "log.jsonl", ReaderState()
    for line in log_of("v4-dbt").read_bytes().splitlines(keepends=True):
        with log.open("ab") as file:
            file.write(line)
        read(log, state)
        state = msgspec.json.decode(msgspec.json.encode(state), type=ReaderState)

    assert state.commands == commands(log)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("START sql view model s.m .. [RUN]", ("model", "s.m", "started", None)),
        (
            "OK created sql view model d.s.m  [CREATE VIEW in 1.00s]",
            ("model", "d.s.m", "success", None),
        ),
        (
            "OK created sql incremental model s.m . [INSERT 0 9 in 1.00s]",
            ("model", "s.m", "success", 9),
        ),
        (
            "OK created sql table model s.m . [SUCCESS 1 in 1.00s]",
            ("model", "s.m", "success", None),
        ),
        (
            "OK created sql table model s.m . [MERGE (3.0 rows, 0 processed) in 1.00s]",
            ("model", "s.m", "success", 3),
        ),
        (
            "OK created sql table model s.m . [MERGE (1.2k rows, 0 processed) in 1.00s]",
            ("model", "s.m", "success", None),
        ),
        (
            "ERROR creating python table model s.m . [ERROR in 1.00s]",
            ("model", "s.m", "error", None),
        ),
        ("OK loaded seed file s.m . [INSERT 4 in 1.00s]", ("seed", "s.m", "success", 4)),
        ("ERROR snapshotting s.m . [ERROR in 1.00s]", ("snapshot", "s.m", "error", None)),
        ("WARN 3 m::unit . [WARN 3 in 1.00s]", ("test", hidden("m::unit"), "warn", None)),
        ("SKIP relation s.m . [SKIP]", None),
        ("OK hook: shop.on-run-start.0 . [OK in 1.00s]", None),
    ],
)
@pytest.mark.parametrize("form", ["text", "debug", "json"])
def test_a_line_about_a_node(dbt, said, expected, form):
    message = f"1 of 2 {said}"
    lines = {
        "text": f"\x1b[0m10:00:00  {message}",
        "debug": f"\x1b[0m10:00:00.123456 [info ] [Thread-1 (]: {message}",
        "json": json.dumps({"data": {}, "info": {"invocation_id": "i", "msg": message}}),
    }
    dbt.say(lines[form])
    dbt.say("10:00:00    Key (email)=(ROWDATA) already exists.")
    dbt.log("Run completed", run_id=dbt.run_id)

    [command] = commands(dbt.root / "log.jsonl")

    nodes = [(node.kind, node.name, node.status, node.rows) for node in command.nodes.values()]
    assert nodes == ([expected] if expected else [])
    assert "ROWDATA" not in repr(command)


@pytest.mark.parametrize("logs_run_id", [True, False])
def test_a_killed_block_is_aborted_and_the_next_stands_alone(dbt, logs_run_id):
    dbt.launch(logs_run_id=logs_run_id)
    dbt.say("10:00:00  Running with dbt=1.5.0")
    dbt.now += timedelta(days=2 if logs_run_id else 0)
    dbt.launch(logs_run_id=logs_run_id)
    dbt.run("run")
    dbt.run("test")

    found = commands(dbt.root / "log.jsonl")

    assert [(command.result, command.verb, command.environment) for command in found] == [
        ("ABORT", None, "dev"),
        ("COMPLETE", "run", "dev"),
        ("COMPLETE", "test", "dev"),
    ]


def test_other_commands_are_not_kept():
    assert commands(log_of("v4-lineage-step")) == []


@given(st.lists(st.text() | st.from_regex(r"00:00:00  1 of 1 (OK|PASS) .* \[.*\]", fullmatch=True)))
def test_no_output_breaks_the_listener(texts):
    command = commands(log_of("v4-dbt"))[0]

    assert CommandReader(command).read([Line(event=text) for text in texts]) == 0
    assert all(command.started <= node.started <= node.ended for node in command.nodes.values())
