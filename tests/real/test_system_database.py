"""Real Meltano, with its system database on real PostgreSQL."""

import json
import socket
import sys
import time
from datetime import timedelta

import pytest

from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.real.test_status import TAP
from tests.support.environment import LOOPBACK
from tests.support.meltano import BIN, MeltanoProject, script

PASSWORD = "CANARY/p?a#ss"


@pytest.mark.meltano
@pytest.mark.postgres
def test_runs_heartbeats_and_settings_are_read(tmp_path, database, monkeypatch):
    database.execute("CREATE SCHEMA own")
    uri = (
        f"postgresql+psycopg://{database.user}:{database.password}@{database.host}:{database.port}"
        f"/{database.database}?options=-csearch_path%3Down"
    )
    root = tmp_path / "project"
    root.mkdir()
    tap = script(root, "tap-orders", TAP) | {"capabilities": ["discover", "catalog"]}
    loader = script(root, "target-null", "import sys; sys.stdin.read()")
    plugins = {"extractors": [tap | {"settings": [{"name": "host"}]}], "loaders": [loader]}
    project = MeltanoProject.create(root, plugins=plugins, database_uri=uri)
    project.meltano("config", "set", "--store=db", "tap-orders", "host", "stored")
    project.meltano("run", "tap-orders", "target-null", env={"FAULT": "killed"}, check=False)

    def lineage(*arguments):
        done = project.run(BIN / "meltano-lineage", *arguments, check=False)
        assert database.password not in done.stdout + done.stderr
        return done.stdout + done.stderr

    def types():
        printed = project.run(BIN / "meltano-lineage", "--format", "events").stdout
        return {json.loads(line)["eventType"] for line in printed.splitlines()}

    assert Project(root, {}).plugin("tap-orders", "dev").setting("host") == "stored"
    assert types() == {"START"}
    assert "may be dead" in lineage("status")
    valid = timedelta(seconds=2)
    monkeypatch.setattr("meltano_lineage.logs.system_database._HEARTBEAT_VALID", valid)
    monkeypatch.setattr("meltano_lineage.logs.tracker._END_LINE_LAG", timedelta(0))
    with History(Project(root, {})) as history:
        assert history.refresh().warnings == []
    assert types() == {"START", "ABORT"}
    database.execute(
        "INSERT INTO own.runs (job_name, state, run_id, started_at, ended_at) "
        "SELECT 'dev:tap-a-to-target-b', 'SUCCESS', gen_random_uuid(), at, at "
        "FROM timezone('UTC', now()) AS at"
    )
    assert "a run of dev:tap-a-to-target-b" in lineage("check")


def project_with(root, port):
    uri = f"postgresql+psycopg2://meltano:{PASSWORD}@{LOOPBACK}:{port}/meltano"
    (root / "meltano.yml").write_text("plugins: {utilities: [{name: lineage, namespace: l}]}")
    return Project(root, {"MELTANO_DATABASE_URI": uri})


@pytest.mark.slow
def test_a_server_that_never_answers_costs_one_short_wait_and_a_warning(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as silent:
        began = time.monotonic()
        with History(project_with(tmp_path, silent.getsockname()[1])) as history:
            [finding] = [each for each in history.findings(history.select()) if each.is_problem]
            [warning] = history.refresh().warnings
            assert finding.gap == warning
        assert time.monotonic() - began < 6
    assert "Cannot read Meltano's system database" in warning.reason
    assert "CANARY" not in str(warning)


def test_only_check_tells_of_a_missing_driver(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with (
        socket.create_server((LOOPBACK, 0)) as unused,
        History(project_with(tmp_path, unused.getsockname()[1])) as history,
    ):
        assert history.refresh().warnings == []
        assert "` psycopg[binary]` to the end" in str(history.findings(history.select()))
