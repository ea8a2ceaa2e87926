"""Workers with a log each, often at the same path, and one store on real PostgreSQL."""

import gzip
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from benchmarks.projects import FIRST_RUN, JOB, SyntheticProject, tables
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.sources import definition_source, project_log
from meltano_lineage.sources.shared_logs import SharedLogs
from tests.dbt.conftest import POSTGRES, Dbt
from tests.support.publishing import keys
from tests.support.receiver import receiving
from tests.support.recordings import cli, parse_events

pytestmark = [pytest.mark.postgres, pytest.mark.usefixtures("shared_store")]
SOURCE = tables(2, 3)


@pytest.fixture(autouse=True)
def _keep_old_runs(monkeypatch):
    monkeypatch.setenv("LINEAGE_RETENTION_DAYS", "0")


def container(root, hour=None, *, source=SOURCE, head="", ends=True):
    """A fresh disk, on which the run of that hour has been logged."""
    shutil.rmtree(root, ignore_errors=True)
    project = SyntheticProject.create(root, source, runs=0)
    if hour is not None:
        project.log.write_text(head)
        project.runs = hour
        project.run(source)
        lines = project.log.read_text().splitlines(keepends=True)
        project.log.write_text("".join(lines if ends else lines[:-2]))
    return project


def step(project):
    """Read the log. Gives the result of every stored run, oldest first."""
    with History(Project(project.root)) as history:
        reading = history.refresh()
        assert (reading.problems, reading.skipped_lines) == ([], 0)
        query = "SELECT result FROM runs WHERE kind != 'definition' ORDER BY started"
        return [result for (result,) in history._database.rows(query)]


def log_documents(project):
    with History(Project(project.root)) as history:
        rows = history._database.rows("SELECT key FROM documents")
        return sorted(key.split()[0] for (key,) in rows if " log " in key)


def days_later(monkeypatch, days):
    later = datetime.now(timezone.utc) + timedelta(days=days)
    monkeypatch.setattr(project_log, "SharedLogs", lambda runs, _: SharedLogs(runs, later))


def test_workers_leave_each_others_runs_alone_and_a_central_job_doubles_nothing(tmp_path):
    slow = container(tmp_path / "app", 0, ends=False)
    assert step(slow) == ["RUNNING"]
    slow_lines = slow.log.read_text()
    logs = []
    for hour in (1, 2):
        other = container(tmp_path / "app", hour)
        assert step(other) == ["RUNNING", *["COMPLETE"] * hour]
        logs.append(other.log.read_text())
    slow = container(tmp_path / "app", 0)
    assert slow.log.read_text().startswith(slow_lines)
    assert step(slow) == ["COMPLETE"] * 3
    assert log_documents(slow) == ["closed"] * 3
    central = container(tmp_path / "central")
    central.log.write_text("".join([*logs, slow.log.read_text()]))
    assert step(central) == ["COMPLETE"] * 3


def test_logs_that_begin_with_the_lines_of_one_image_are_told_apart(tmp_path):
    head = json.dumps({"event": "Installed", "timestamp": "2025-12-01T00:00:00Z"}) + "\n"
    for hour in range(3):
        assert step(container(tmp_path / "app", hour, head=head)) == ["COMPLETE"] * (hour + 1)


def test_a_lasting_log_is_read_once_also_when_rotated(tmp_path):
    def bytes_read():
        totals = [0]
        with History(Project(project.root)) as history:
            history.refresh(lambda done, _: totals.append(done))
        return totals[-1]

    project = container(tmp_path / "app", 0)
    assert (bytes_read(), bytes_read()) == (project.log.stat().st_size, 0)
    project.log.with_suffix(".jsonl.1.gz").write_bytes(gzip.compress(project.log.read_bytes()))
    project.log.unlink()
    project.run(SOURCE)
    assert bytes_read() == project.log.stat().st_size
    assert (bytes_read(), step(project), log_documents(project)) == (
        0,
        ["COMPLETE"] * 2,
        ["closed"],
    )


@pytest.mark.parametrize("is_own", [False, True])
def test_a_silent_run_is_aborted_by_whoever_looks_and_its_log_forgotten(
    tmp_path, monkeypatch, is_own
):
    step(dead := container(tmp_path / "app", 0, ends=False))
    laptop = container(tmp_path / "laptop")
    days_later(monkeypatch, 0.9)
    assert step(dead if is_own else laptop) == ["RUNNING"]
    days_later(monkeypatch, 1.1)
    assert step(dead if is_own else laptop) == step(laptop) == ["ABORT"]
    assert log_documents(laptop) == ["closed"]
    days_later(monkeypatch, 32)
    assert (step(laptop), log_documents(laptop)) == (["ABORT"], [])


@pytest.mark.parametrize(
    ("state", "beats", "ended", "days", "expected"),
    [
        ("RUNNING", False, None, 0, "ABORT"),
        ("FAIL", False, timedelta(hours=1), 0, "ABORT"),
        ("FAIL", False, timedelta(seconds=2), 0, "RUNNING"),
        ("SUCCESS", False, timedelta(seconds=2), 0, "RUNNING"),
        ("SUCCESS", False, timedelta(seconds=2), 2, "ABORT"),
        ("RUNNING", True, None, 2, "RUNNING"),
    ],
)
def test_meltanos_database_tells_of_another_workers_run(
    tmp_path, monkeypatch, state, beats, ended, days, expected
):
    step(worker := container(tmp_path / "app", 0, ends=False))
    run_id = json.loads(worker.log.read_text().splitlines()[1])["run_id"]
    beat = datetime.now(timezone.utc) + timedelta(days) if beats else FIRST_RUN + timedelta(0, 1)
    times = [t and f"{t:%Y-%m-%d %H:%M:%S}" for t in (FIRST_RUN, ended and FIRST_RUN + ended, beat)]
    with closing(sqlite3.connect(tmp_path / "meltano.db")) as database, database:
        columns = "job_name, state, run_id, started_at, ended_at, last_heartbeat_at"
        database.execute(f"CREATE TABLE runs ({columns})")
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", (JOB, state, run_id, *times))
    monkeypatch.setenv("MELTANO_DATABASE_URI", f"sqlite:///{tmp_path}/meltano.db")
    days_later(monkeypatch, days)
    laptop = container(tmp_path / "laptop")
    assert step(laptop) == [expected]
    with History(Project(laptop.root)) as history:
        says_success = "as a success" in json.dumps(list(history.events()))
    assert says_success == ((state, expected) == ("SUCCESS", "ABORT"))


def test_what_others_left_pending_is_delivered_once(tmp_path):
    for hour in range(2):
        step(container(tmp_path / "app", hour))
    with receiving() as server:
        for _ in range(2):
            root = container(tmp_path / "app").root
            assert "no log" not in cli("--publish", "--url", server.url, cwd=root).stderr
    events = parse_events(cli("--format", "events", cwd=root).stdout)
    assert (len(events), keys(server.accepted)) == (12, keys(events))


def test_a_laptop_compares_the_runs_of_two_containers(tmp_path):
    step(container(tmp_path / "one", 0))
    step(container(tmp_path / "two", 1, source=tables(2, 2)))
    done = cli("diff", cwd=container(tmp_path / "laptop").root, status=None)
    assert ("column_2" in done.stdout, "column_1" in done.stdout, done.stderr) == (True, False, "")


def test_older_or_missing_sql_erases_nothing(tmp_path, monkeypatch):
    def tables_after(table, age, *, has_setting=True, draft=False):
        root = container(tmp_path / "app", 0).root
        (root / "sql").mkdir()
        if table:
            (root / "sql" / "a.sql").write_text(
                f"create table {table} as select * from raw.table_0"
            )
        for path in root.rglob("*"):
            os.utime(path, (time.time() - age,) * 2)
        setting = {"LINEAGE_SQL": '[{"path": "sql", "dialect": "postgres"}]'} if has_setting else {}
        with History(Project(root, os.environ | setting)) as history:
            history.refresh(draft=draft)
            names = (name.name.rpartition(".")[2] for name in history.warehouse().names())
            return [name for name in names if not name.startswith("table_")]

    assert tables_after("first", 300) == ["first"]
    assert tables_after("older", 400) == ["first"]
    assert tables_after(None, 0) == tables_after("unnamed", 0, has_setting=False) == ["first"]
    assert tables_after("proposed", 0, draft=True) == ["first"]
    assert tables_after("newer", 200) == ["newer"]
    monkeypatch.setattr(definition_source, "REMEMBER_SECONDS", 0)
    assert tables_after(None, 0, has_setting=False) == []


def test_a_state_that_was_moved_from_sqlite_is_read_on(tmp_path, monkeypatch):
    project = container(tmp_path / "app", 0)
    with monkeypatch.context() as alone:
        alone.delenv("LINEAGE_STORE")
        step(project)
        with History(Project(project.root)) as history:
            state = history._database.document("log reader", dict)
    with History(Project(project.root)) as history:
        history._database.save_document("log reader", state)
    project.run(SOURCE)
    assert step(project) == ["COMPLETE"]  # Only the state was moved, not the first run.


def dbt_container(root):
    dbt = Dbt(root)
    dbt.now = FIRST_RUN + timedelta(hours=5)
    dbt.profile(POSTGRES | {"host": "127.0.0.1"})
    dbt.with_lineage(assume_unchanged=True)
    source = dbt.source("table_0", database="warehouse", relation_name="warehouse.raw.table_0")
    dbt.node("copy", "select * from warehouse.raw.table_0", source)
    dbt.run("run")
    return dbt


def test_dbt_resolves_a_star_over_what_another_worker_loaded(tmp_path):
    step(container(tmp_path / "load", 0))
    assert step(dbt_container(tmp_path / "dbt")) == ["COMPLETE"] * 2
    laptop = container(tmp_path / "laptop").root
    assert "copy.column_2" in cli("down", "public.table_0.column_2", cwd=laptop).stdout


def test_the_dbt_command_of_a_dead_worker_is_aborted(tmp_path, monkeypatch):
    step(container(tmp_path / "load", 0))
    log = dbt_container(tmp_path / "dbt").root / "log.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
    cli("check", cwd=log.parent, status=None)
    laptop = container(tmp_path / "laptop")
    with History(Project(laptop.root)) as history:
        history.refresh()
        assert [event["eventType"] for event in history.events()][-1] == "START"
    days_later(monkeypatch, 1.1)
    assert step(laptop) == step(laptop) == ["COMPLETE", "ABORT"]
    assert log_documents(laptop) == ["closed"] * 2
