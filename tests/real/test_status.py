"""Real failures of Meltano, DuckDB and dbt, and what `status` says after each."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.real.test_dbt import DBT, write
from tests.report.conftest import chromium, open_file  # noqa: F401 (fixtures)
from tests.support.events import assert_valid
from tests.support.meltano import MeltanoProject, connector, script
from tests.support.recordings import cli, parse_events
from tests.support.tools import tool

pytestmark = pytest.mark.meltano

TAP = """
fault, stream = os.environ.get("FAULT"), os.path.basename(sys.argv[0]).removeprefix("tap-")
schema = {"type": "object", "properties": {"id": {"type": "integer"}, "n": {"type": "string"}}}
if fault == f"{stream} cannot start":
    sys.exit("ROWDATA")
if "--discover" in sys.argv:
    entry = {"tap_stream_id": stream, "stream": stream, "schema": schema, "metadata": []}
    print(json.dumps({"streams": [entry]}))
    sys.exit()
print(json.dumps({"type": "SCHEMA", "stream": stream, "schema": schema, "key_properties": ["id"]}))
print(json.dumps({"type": "RECORD", "stream": stream, "record": {"id": 1}}), flush=True)
count = {"type": "counter", "metric": "record_count", "value": 1, "tags": {"stream": stream}}
print("METRIC:", json.dumps(count), file=sys.stderr, flush=True)
if fault == "killed":
    import time
    time.sleep(2)
    os.kill(os.getppid(), 9)  # The Meltano that started this tap.
"""
HOLD = "import duckdb, sys; db = duckdb.connect('wh.duckdb'); print(flush=True); sys.stdin.read()"
STG_ORDERS = "select id from {{ source('raw', 'orders') }}"
FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "profiles.yml": "shop: {outputs: {default: {type: duckdb, path: wh.duckdb}}}",
    "models/raw.yml": "sources: [{name: raw, tables: [{name: customers}, {name: orders}]}]",
    "models/stg_customers.sql": "select id from {{ source('raw', 'customers') }}",
    "models/stg_orders.sql": STG_ORDERS,
    "models/revenue.sql": "select count(id) as orders from {{ ref('stg_orders') }}",
    "tests/has_ids.sql": "select * from {{ ref('stg_customers') }} where id is null",
}
ORDERS = dict.fromkeys(("stg_orders", "revenue"), "failed")
MODELS = ("stg_customers", *ORDERS)
ORDERS_JOB, CUSTOMERS_JOB = (f"dev.tap-{n}-to-target-duckdb" for n in ("orders", "customers"))
TROUBLED = {
    "all is well": {},
    "the file is held open": {"customers": "failed", "orders": "failed"}
    | dict.fromkeys(MODELS, "stale"),
    "a tap cannot start": {"orders": "failed", "stg_customers": "failed"}
    | dict.fromkeys(ORDERS, "stale"),
    "the job has run again": {},
    "a parse error, with a selection": ORDERS,
    "a model is broken": ORDERS,
    "only tests have passed since": ORDERS,
    "the model is deleted": {},
    "a test fails": {"stg_customers": "failed"},
    "another test passes": {"stg_customers": "failed"},
    "the test is deleted": {},
    "a run is killed": {},
}


@contextmanager
def held_open(root):
    command = (tool("dbt", *DBT) / "python", "-c", HOLD)
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as held:
        held.stdout.readline()
        yield


def create(root):
    capabilities = {"capabilities": ["discover", "catalog"]}
    loader = connector(
        "target-duckdb",
        *("target-duckdb==0.8.0", "duckdb==1.5.6"),
        variant="jwills",
        config={"path": str(root / "wh.duckdb"), "default_target_schema": "raw"},
    )
    dbt = {"name": "dbt", "namespace": "dbt", "executable": str(tool("dbt", *DBT) / "dbt")}
    dbt["commands"] = {"build": "build", "run": "run", "test": "test"}
    root.mkdir()
    taps = [script(root, f"tap-{name}", TAP) | capabilities for name in ("customers", "orders")]
    tasks = [*(f"{tap['name']} target-duckdb" for tap in taps), "dbt:build"]
    project = MeltanoProject.create(
        root,
        plugins={"extractors": taps, "loaders": [loader], "utilities": [dbt]},
        jobs=[{"name": "load-shop", "tasks": tasks}],
    )
    write(root, FILES)
    return project


def mishaps(project):
    """Yields the name of each step, once it has happened."""
    root = project.root

    def fails(*arguments, fault=""):
        assert project.meltano(*arguments, env={"FAULT": fault}, check=False).returncode

    project.meltano("run", "load-shop")
    yield "all is well"
    with held_open(root):
        fails("run", "load-shop")
    yield "the file is held open"
    fails("run", "--refresh-catalog", "load-shop", fault="orders cannot start")
    yield "a tap cannot start"
    project.meltano("run", "tap-orders", "target-duckdb", "dbt:run")
    yield "the job has run again"
    write(root, {"models/stg_orders.sql": "select * from {{ ref('nothing') }}"})
    fails("invoke", "dbt", "run", "--select", "stg_orders+")
    yield "a parse error, with a selection"
    write(root, {"models/stg_orders.sql": STG_ORDERS.replace("id", "no_such_column")})
    fails("run", "dbt:run")
    yield "a model is broken"
    project.meltano("run", "dbt:test")
    yield "only tests have passed since"
    for model in ORDERS:
        (root / "models" / f"{model}.sql").unlink()
    project.meltano("run", "dbt:build")
    yield "the model is deleted"
    write(root, {"tests/is_empty.sql": "select * from {{ ref('stg_customers') }}"})
    fails("run", "dbt:test")
    yield "a test fails"
    project.meltano("invoke", "dbt", "test", "--select", "has_ids")
    yield "another test passes"
    (root / "tests" / "is_empty.sql").unlink()
    project.meltano("run", "dbt:test")
    yield "the test is deleted"
    fails("run", "load-shop", fault="killed")
    yield "a run is killed"


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """A folder with what each command gave after each step."""
    folder = tmp_path_factory.mktemp("status")
    project = create(folder / "shop")
    for step in mishaps(project):
        (saved := folder / step).mkdir()
        cli("report", "-o", saved / "page.html", cwd=project.root)
        cli("-o", saved / "events.json", cwd=project.root)
        for file, arguments in {
            "status.json": ("status", "--format", "json"),
            "status.txt": ("status",),
            "summary.txt": ("--format", "table"),
        }.items():
            done = cli(*arguments, cwd=project.root, status=None)
            (saved / file).write_text(done.stdout)
    return folder


def troubled(text):
    datasets = json.loads(text)["datasets"]
    return {each["name"].rpartition(".")[2]: each for each in datasets if each["state"] != "ok"}


def troubled_after(kept, step):
    return troubled((kept / step / "status.json").read_text())


@pytest.mark.parametrize("step", TROUBLED)
def test_status_names_the_troubled_tables_as_do_the_summary_and_the_events(kept, step):
    found = troubled_after(kept, step)
    assert {name: each["state"] for name, each in found.items()} == TROUBLED[step]
    assert all(each["lastLoaded"] and each["causes"] for each in found.values())
    assert ("lineage status`" in (kept / step / "summary.txt").read_text()) == bool(
        found or step == "a run is killed"
    )
    events = kept / step / "events.json"
    loaded = cli("status", "--format", "json", "--load", events, cwd=kept, status=int(bool(found)))
    assert troubled(loaded.stdout) == found


@pytest.mark.parametrize(
    ("step", "job"),
    [
        ("the file is held open", CUSTOMERS_JOB),
        ("a parse error, with a selection", "dev.dbt"),
        ("a model is broken", "wh.main.shop.stg_orders"),
        ("another test passes", "wh.main.shop.stg_customers.test"),
    ],
)
def test_one_failure_is_one_cause(kept, step, job):
    causes = [cause for each in troubled_after(kept, step).values() for cause in each["causes"]]
    assert {cause["job"] for cause in causes} == {job}
    assert len({cause["run"] for cause in causes}) == 1


def test_a_tap_that_cannot_start_is_the_cause_for_its_table_and_their_readers(kept):
    found = troubled_after(kept, "a tap cannot start")
    for name in ("orders", *ORDERS):
        assert [cause["job"] for cause in found[name]["causes"]] == [ORDERS_JOB]


@pytest.mark.browser
@pytest.mark.parametrize("step", TROUBLED)
def test_the_page_agrees_with_the_command(kept, step, open_file):  # noqa: F811 (a fixture)
    reader = open_file(kept / step / "page.html")
    is_in_doubt = "may be dead" in reader.page.inner_text("body").lower()
    assert is_in_doubt == (step == "a run is killed")
    marked = {name.rpartition(".")[2]: state.lower() for name, state in reader.states.items()}
    assert marked == {name: each["state"] for name, each in troubled_after(kept, step).items()}


def test_a_killed_run_may_be_dead_at_once(kept):
    for file in ("status.txt", "summary.txt"):
        assert "may be dead" in (kept / "a run is killed" / file).read_text()


def test_a_job_that_fails_in_one_project_is_not_cleared_by_another(kept):
    for name, step in (("eu", "the file is held open"), ("us", "the job has run again")):
        text = (kept / step / "events.json").read_text()
        text = text.replace('"namespace":"meltano"', f'"namespace":"{name}"')
        text = text.replace("wh.duckdb", f"{name}.duckdb")
        (kept / f"{name}.json").write_text(
            text.replace('"runId":"0', '"runId":"1') if name == "us" else text
        )
    both = ("--load", "eu.json", "--load", "us.json")
    datasets = json.loads(cli("status", "--format", "json", *both, cwd=kept, status=1).stdout)
    states = {(d["namespace"][-9:], d["state"] == "ok") for d in datasets["datasets"]}
    assert states == {("eu.duckdb", False), ("us.duckdb", True)}


def test_what_was_not_reached_has_no_run_and_the_events_are_valid(kept, outside):
    text = (kept / "a run is killed" / "events.json").read_text()
    assert_valid(events := parse_events(text), outside)
    assert "ROWDATA" not in text
    ends = [e["eventType"] for e in events if "revenue" in e["job"]["name"]]
    assert set(ends) == {"START", "COMPLETE"}
