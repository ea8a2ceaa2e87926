"""The store stays right through wrong clocks and damage, and stays small."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from benchmarks import projects
from benchmarks.projects import SyntheticProject, tables
from meltano_lineage.errors import SetupError
from meltano_lineage.history import History
from meltano_lineage.project import Project
from tests.support.events import pipelines
from tests.support.receiver import receiving
from tests.support.recordings import Recording

STORE = ".meltano/lineage/lineage.db"


class Shop(Recording):
    def run(self, days_ago, *columns, succeeds=True):
        project = SyntheticProject(self.root, runs=len(list(self.root.glob("ran-*"))))
        (self.root / f"ran-{project.runs}").touch()
        first = datetime.now(timezone.utc) - timedelta(days=days_ago, hours=project.runs)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(projects, "FIRST_RUN", first)
            project.run({"orders": ["id", *columns]}, succeeds=succeeds)

    def ages(self):
        starts = [e for e in self.events() if e["eventType"] == "START" and not e["inputs"]]
        now = datetime.now(timezone.utc)
        return [(now - datetime.fromisoformat(e["eventTime"])).days for e in starts]


@pytest.fixture
def shop(tmp_path):
    return Shop(SyntheticProject.create(tmp_path, {}, runs=0).root)


@pytest.mark.parametrize("read_each", [True, False], ids=["run by run", "at the end"])
@pytest.mark.parametrize("first", [True, False], ids=["the first run", "a later run"])
@pytest.mark.usefixtures("each_store")
def test_a_clock_a_year_ahead_freezes_nothing_and_hides_no_failure(shop, read_each, first):
    history = [(3, ["old"], True), (-365, ["ahead"], True), (2, ["new"], True), (1, [], False)]
    for days_ago, columns, succeeds in history[first:]:
        shop.run(days_ago, *columns, succeeds=succeeds)
        if read_each:
            shop.cli()

    nodes = json.loads(shop.cli("list", "raw.orders", "--format", "json").stdout)["nodes"]
    left = {node["field"]: bool(node.get("leftBehind")) for node in nodes if node.get("field")}
    assert (left["new"], left["ahead"]) == (False, True)
    assert "FAIL" in shop.cli("--format", "table").stdout
    assert shop.ages() == [3, 2, 2, 1][first:]


@pytest.mark.usefixtures("each_store")
def test_our_own_clock_being_behind_moves_no_history(shop):
    for day in range(12):
        shop.run(-300 - day)
    before = shop.ages()
    shop.run(1)
    assert shop.ages() == [1, *before]


@pytest.mark.usefixtures("each_store")
def test_retention_deletes_runs_that_the_log_still_holds(shop):
    for days_ago in (200, 100, 80, 1):
        shop.run(days_ago)
    assert shop.ages() == [200, 100, 80, 1]  # The call that reads them shows them.
    assert shop.ages() == shop.ages() == [80, 1]


@pytest.mark.usefixtures("each_store")
def test_an_old_log_is_kept_as_long_as_it_spans_less_than_the_retention(shop):
    for days_ago in (400, 350):
        shop.run(days_ago)
    assert shop.ages() == shop.ages() == [400, 350]


@pytest.mark.usefixtures("each_store")
def test_after_a_pause_longer_than_the_retention_every_pending_run_is_sent(shop):
    for days_ago in (200, 199, 198):
        shop.run(days_ago)
    with receiving() as server:
        server.answer = lambda event: 401
        shop.cli("--publish", "--url", server.url, status=1)
        shop.execute("UPDATE destinations SET tried = tried - 197 * 86400")
        shop.run(1)
        shop.cli()
        server.answer = lambda event: 201
        shop.cli("--publish", "--url", server.url)
    assert len(pipelines(server.accepted)) == 4
    assert shop.ages() == [1]


@pytest.mark.usefixtures("each_store")
def test_a_destination_that_another_replaced_long_ago_holds_nothing_back(shop):
    for days_ago in (200, 1):
        shop.run(days_ago)
    with receiving() as server:
        shop.cli("--publish", "--url", server.url)
    shop.execute("INSERT INTO destinations VALUES ('http://127.0.0.1:1/mistyped', 'dev', 1)")
    assert shop.ages() == [1]


def zero_each_sector(root, step):
    SyntheticProject.create(root, tables(2, 2), runs=40)

    def events():
        with History(Project(root)) as history:
            history.refresh()
            return list(history.events())

    whole, path, refused = events(), root / STORE, 0
    content = path.read_bytes()
    for start in range(0, len(content), 512 * step):
        path.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
        try:
            assert events() == whole, start
        except SetupError as error:
            refused += "is damaged" in error.reason or pytest.fail(error.reason)
    return refused


@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_a_zeroed_sector_gives_every_event_or_an_error(tmp_path, step):
    assert zero_each_sector(tmp_path, step) > 5


KEPT = ["meltano.yml", ".env", "logging.yaml", "meltano.jsonl", "meltano.jsonl.1", STORE, "link"]


@pytest.mark.parametrize("command", [(), ("report",)], ids=["events", "report"])
@pytest.mark.parametrize("name", [*KEPT, ".meltano/meltano.db", "warehouse"])
def test_an_outfile_never_replaces_a_projects_own_file(shop, command, name):
    shop.run(1)
    (shop.root / ".env").write_text("A=1\n")
    (shop.root / "link").symlink_to("meltano.yml")
    (shop.root / "meltano.jsonl.1").write_bytes((shop.root / "meltano.jsonl").read_bytes())
    for database in (".meltano/meltano.db", "warehouse"):
        with closing(sqlite3.connect(shop.root / database)) as connection:
            connection.execute("CREATE TABLE other (a)")
    shop.cli()
    before = (shop.root / name).read_bytes()[:16]

    assert "Choose another file" in shop.cli(*command, "-o", name, status=2).stderr
    assert (shop.root / name).read_bytes()[:16] == before


@pytest.mark.parametrize(
    "name", ["README.md", "run.sh", "meltano.log.1", "meltano.jsonl.2.gz", "tap-x.catalog.json"]
)
def test_an_outfile_never_replaces_other_config_code_or_logs(shop, name):
    shop.run(1)
    (shop.root / name).write_text("mine")
    assert "Choose another file" in shop.cli("-o", name, status=2).stderr
    assert (shop.root / name).read_text() == "mine"


def test_an_outfile_replaces_earlier_output(shop):
    shop.run(1)
    for command in [(), (), ("report",), ("report",), ()]:
        shop.cli(*command, "-o", "out")
    assert (shop.root / "out").read_text() == shop.cli().stdout
