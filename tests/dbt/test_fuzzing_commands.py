"""Damage to the recorder's lines of a dbt command loses no later command."""

import json
from random import Random

import pytest

from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.support.damage import ROUNDS, damaged
from tests.support.events import assert_marquez_keeps
from tests.support.recordings import parse_events

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_a_later_command_is_whole(dbt, seed):
    random, log = Random(seed), dbt.root / "log.jsonl"
    dbt.node("orders", "select id from dw.raw.orders", dbt.source("orders"))
    for _ in range(6):
        dbt.invoke("run", *random.choice([(), ("--select", "orders")]))
    lines = [
        line | {"record": damaged(line["record"], random)} if "record" in line else line
        for line in parse_events(log.read_text())
    ]
    log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    dbt.node("later", "select 1 as id")
    dbt.invoke("run")

    with History(Project(dbt.root), log_files=[str(log)]) as history:
        history.refresh()
        events = list(history.events())

    for event in events:
        assert_marquez_keeps(event)
    assert "dw.main.later" in {output["name"] for event in events for output in event["outputs"]}
