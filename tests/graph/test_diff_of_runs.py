"""Which runs `diff` judges when it is given no files."""

import json
from datetime import datetime, timezone

import pytest

from meltano_lineage.core.process import MeltanoRun
from meltano_lineage.graph import Graph, diff
from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.support.loads import POSTGRES, Loads

OTHER = {"tap": "tap-b", "database": "b", "settings": POSTGRES | {"default_target_schema": "b"}}
JOBS = {"shop": "tap-postgres mask target-postgres", "other": "tap-b target-postgres"}


@pytest.fixture
def shop(tmp_path):
    """tap-postgres has lost a column, and tap-b is unchanged."""
    loads = Loads.create(tmp_path)
    jobs = [{"name": name, "tasks": [task]} for name, task in JOBS.items()]
    config = tmp_path / "meltano.yml"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"jobs": jobs}))
    for options in ({}, OTHER, {"without": ["ssn"]}, OTHER):
        loads.run(**options)
    return loads


@pytest.mark.usefixtures("each_store")
def test_a_job_or_a_pipeline_by_name(shop):
    pipeline = "tap-postgres-to-target-postgres"
    for name in ("shop", pipeline, f"dev.{pipeline}", f"dev:{pipeline}"):
        assert "customers.ssn: removed" in shop.cli("diff", "--job", name, status=1).stdout
    assert shop.cli("diff", "--job", "other").stdout == "No changes.\n"
    assert "There are: shop, other, dev." in shop.cli("diff", "--job", "x", status=2).stderr


def test_a_step_judges_all_the_runs_of_its_command_and_no_others(shop):
    started = datetime.now(timezone.utc)
    shop.run(without=["ssn", "town"])  # Another command's, at the same time.
    for _ in range(2):
        shop.run(**OTHER, without=["total"])
    with History(Project(shop.root)) as history:
        history.refresh()
        selection = history.select()
        jobs = history.jobs_run_by(MeltanoRun(["meltano", "run", "other"], started), selection)
        old = Graph.from_events(history.events_before(started, selection, jobs))
        changes = diff(old, Graph.from_events(history.current_events()))
    assert {str(change.node) for change in changes} == {
        "b.public.orders.total",
        "dw.b.orders.total",
    }


@pytest.mark.usefixtures("each_store")
def test_forget_takes_what_a_glob_matches_and_is_left_behind(shop):
    assert "not left behind" in shop.cli("forget", "raw.orders.*", status=2).stderr
    shop.cli("forget", "raw.customers.*")
    assert shop.left_behind() == set()
