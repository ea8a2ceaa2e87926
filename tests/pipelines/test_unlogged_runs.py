"""Runs that Meltano's database has, and the log has not."""

import sqlite3
import uuid
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.logs import all_runs
from tests.support.recordings import Recording

PIPELINE = "dev:tap-postgres-to-target-postgres"
MADE_UP = "2024-01-02T092200--tap-postgres--target-postgres"


def row(state_id, state, started, run_id):
    ended = None if state == "RUNNING" else started + timedelta(milliseconds=1)
    times = (time and f"{time:%Y-%m-%d %H:%M:%S.%f}" for time in (started, ended, ended))
    return state_id, state, run_id.replace("-", ""), *times


@pytest.mark.parametrize(
    ("state_id", "state", "seconds", "is_problem"),
    [
        pytest.param(PIPELINE, "SUCCESS", 60, True, id="later"),
        pytest.param(PIPELINE, "RUNNING", 60, True, id="long running"),
        pytest.param(MADE_UP, "FAIL", 60, True, id="el"),
        pytest.param("dev:tap-b-to-target-b", "SUCCESS", -0.01, True, id="another pipeline"),
        pytest.param(PIPELINE, "SUCCESS", -0.01, False, id="run again since"),
        pytest.param(MADE_UP, "SUCCESS", -0.01, False, id="el, run again since"),
        pytest.param("dev:tap-b-to-target-b", "SUCCESS", -3600, False, id="before the log"),
        pytest.param("prod:tap-b-to-target-b", "SUCCESS", 60, False, id="another environment"),
        pytest.param(PIPELINE, "STATE_EDIT", 60, False, id="meltano state set"),
        pytest.param(PIPELINE, "RUNNING", None, False, id="just starting"),
    ],
)
def test_a_row_beside_that_of_the_logged_run(tmp_path, state_id, state, seconds, is_problem):
    project = Recording.copy("v4-sdk-structured", tmp_path)
    project.configure(log_files=["logs/meltano.jsonl"])
    project.log.write_text(project.log.read_text().replace("2027-01-02T", "2024-01-02T"))
    [run] = all_runs(project.log)
    started = run.started + timedelta(seconds=seconds) if seconds else datetime.now(timezone.utc)
    rows = [row(PIPELINE, "SUCCESS", run.started, run.meltano_run_id)]
    rows.insert(started > run.started, row(state_id, state, started, uuid.uuid4().hex))
    with closing(sqlite3.connect(project.root / ".meltano/meltano.db")) as db, db:
        db.execute(
            "CREATE TABLE runs (id INTEGER PRIMARY KEY,"
            " job_name, state, run_id, started_at, ended_at, last_heartbeat_at)"
        )
        db.executemany("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    said = " ".join(project.cli("check", status=int(is_problem)).stdout.split())
    assert said.count("not in the log") == said.count(f"has a run of {state_id}") == is_problem
