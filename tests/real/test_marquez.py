"""What a real Marquez shows after `--publish`, read back through its API."""

import json
import re
import shutil
import uuid
from datetime import datetime, timezone
from itertools import pairwise

import pytest
import requests

from benchmarks import projects
from benchmarks.projects import SyntheticProject
from meltano_lineage.settings import Settings
from meltano_lineage.sources.transform_events import TransformEntries
from tests.support.environment import LOOPBACK, free_port
from tests.support.events import columns, pipelines
from tests.support.receiver import receiving
from tests.support.recordings import Recording
from tests.support.superset_answers import Answers

pytestmark = pytest.mark.marquez

STATES = {"START": "RUNNING", "COMPLETE": "COMPLETED", "FAIL": "FAILED", "ABORT": "ABORTED"}
POSTGRES = "postgres://127.0.0.1:5432"
PIPELINE = "dev.tap-postgres-to-target-postgres"
RANDOM_UUID = r"\w{8}-\w{4}-4\w{3}-\w{4}-\w{12}"
SHOP = {"customers": ["id", "fullName"], "orders": ["id", "total"], "refunds": ["id"]}


@pytest.fixture(autouse=True)
def _empty(marquez, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # no ~/.openlineage
    marquez.clear()


@pytest.fixture
def publish(marquez):
    return lambda project, *arguments, **options: Recording(project.root).cli(
        "--publish", "--url", marquez.url, *arguments, **options
    )


@pytest.fixture
def shop(tmp_path):
    return SyntheticProject.create(tmp_path / "shop", SHOP)


def name_of(entry):
    return entry["namespace"], entry["name"]


def assert_shows(marquez, events):
    """Marquez has these jobs and no others, each run in its last state, and each event once."""
    assert marquez.jobs() == sorted({name_of(event["job"]) for event in events})
    states = {event["run"]["runId"]: STATES[event["eventType"]] for event in events}
    assert {run_id: marquez.run(run_id)["state"] for run_id in states} == states
    assert marquez.event_count() == len(events)


def assert_has_the_shops_edges(marquez):
    for table, fields in SHOP.items():
        source, loaded = (POSTGRES, f"shop.public.{table}"), (POSTGRES, f"warehouse.raw.{table}")
        assert marquez.upstream(*loaded) == [source]
        assert marquez.column_sources(*loaded) == {field: [(*source, field)] for field in fields}


@pytest.mark.parametrize("case", ["v4-failures", "v4-signals"])
def test_jobs_and_run_states(marquez, publish, tmp_path, case):
    project = Recording.copy(case, tmp_path)

    publish(project)
    publish(project)

    events = project.events()
    running = {end["run"]["runId"] for end, _ in pipelines(events) if end["eventType"] == "START"}
    parents = [event["run"]["facets"].get("parent", {}).get("run", {}) for event in events]
    final = [e for e, run in zip(events, parents, strict=True) if run.get("runId") not in running]
    assert_shows(marquez, final)


def test_after_several_runs_an_output_has_one_source_and_each_field_once(
    marquez, publish, tmp_path
):
    project = Recording.copy("v4-sdk-incremental", tmp_path)

    publish(project)

    runs = pipelines(project.events())
    _, streams = runs[-1]
    assert len(runs) >= 3
    assert len(streams) == 3
    for event in streams.values():
        [source], [loaded] = event["inputs"], event["outputs"]
        assert marquez.upstream(*name_of(loaded)) == [name_of(source)]
        for dataset in (source, loaded):
            assert sorted(marquez.fields(*name_of(dataset))) == sorted(columns(dataset))


def test_one_query_follows_a_column_that_the_loader_renames_to_a_chart(marquez, publish, tmp_path):
    shop = SyntheticProject.create(tmp_path / "shop", SHOP, recorded=False)
    loader = {"variant": "transferwise", "pip_url": "pipelinewise-target-postgres"}

    def lower_case_loader(config):
        config["plugins"]["loaders"][0].update(loader)
        config["plugins"]["loaders"][0]["config"]["dbname"] = "warehouse"

    Recording(shop.root).edit(lower_case_loader)
    Recording(shop.root).configure(
        sql=[{"path": "sql", "dialect": "postgres", "namespace": POSTGRES, "database": "warehouse"}]
    )
    (file := shop.root / "sql" / "names.sql").parent.mkdir()
    names, customers = (POSTGRES, "warehouse.mart.names"), (POSTGRES, "warehouse.raw.customers")
    statement = "create table mart.names as select fullname as a from raw.customers"
    answers = Answers("postgresql://127.0.0.1/warehouse", form={"groupby": ["a"]}, schema="mart")
    answers.dataset |= {"table_name": "names", "columns": [{"column_name": "a"}]}

    file.write_text(statement)
    publish(shop)
    for job in answers.read():
        now = datetime.now(timezone.utc)
        marquez.post(TransformEntries(Settings()).definition_event(job, job.name, now))

    path = [
        f"datasetField:{POSTGRES}:shop.public.customers:fullName",
        f"datasetField:{POSTGRES}:warehouse.raw.customers:fullname",
        f"datasetField:{POSTGRES}:warehouse.mart.names:a",
        "datasetField:superset://superset.invalid:chart.1.untitled:a",
    ]
    for start, query in [(path[-1], {}), (path[1], {"withDownstream": True})]:
        graph = marquez.get("column-lineage", nodeId=start, **query)["graph"]
        links = {(each["id"], edge["destination"]) for each in graph for edge in each["outEdges"]}
        assert links >= set(pairwise(path))
    for text, inputs in [
        (
            "create table mart.names as select id as a from raw.orders",
            [(POSTGRES, "warehouse.raw.orders")],
        ),
        (statement, [customers]),  # Its first run id again.
        ("", []),
    ]:
        file.write_text(text)
        publish(shop)
        job = marquez.get("namespaces", "meltano", "jobs", "dev.sql.sql/names.warehouse.mart.names")
        assert list(map(name_of, job["inputs"])) == inputs
        assert marquez.upstream(*names) == inputs


@pytest.mark.parametrize(
    ("tables", "succeeds"),
    [(SHOP, False), ({}, False), ({"orders": SHOP["orders"]}, True)],
    ids=["a failed run", "a failure before any stream", "a run of fewer streams"],
)
def test_edges_survive(marquez, publish, shop, tables, succeeds):
    publish(shop)
    shop.run(tables, succeeds=succeeds)

    publish(shop)

    last, _ = pipelines(Recording(shop.root).events())[-1]
    assert marquez.run(last["run"]["runId"])["state"] == ("COMPLETED" if succeeds else "FAILED")
    assert_has_the_shops_edges(marquez)


def test_the_state_is_right_after_an_outage(marquez, shop):
    """A gateway before Marquez is down, then fails in the middle of a run, then works."""
    project, port = Recording(shop.root), free_port()
    command = ("--publish", "--url", f"http://{LOOPBACK}:{port}")
    project.cli(*command, status=1)
    shop.run(SHOP, succeeds=False)
    shop.run(SHOP)

    def forward(event):
        marquez.post(event)
        return 201

    with receiving(port) as gateway:
        gateway.answer = lambda event: forward(event) if len(gateway.accepted) < 10 else 503
        project.cli(*command, status=1)
        gateway.answer = forward
        project.cli(*command)

    assert_shows(marquez, project.events())
    assert_has_the_shops_edges(marquez)


def test_late_events_leave_the_states_and_edges_right(marquez, shop):
    """A gateway refuses two STARTs and an end of the older of two runs."""
    project = Recording(shop.root)
    shop.run(SHOP)
    events = project.events()
    late = [events[0], events[1], events[4]]

    def forward(event):
        marquez.post(event)
        return 201

    with receiving() as gateway:
        gateway.answer = lambda event: 400 if event in late else forward(event)
        project.cli("--publish", "--url", gateway.url, status=1)
        gateway.answer = forward
        project.cli("--publish", "--url", gateway.url)

    states = {event["run"]["runId"]: STATES[event["eventType"]] for event in events}
    assert {run_id: marquez.run(run_id)["state"] for run_id in states} == states
    assert_has_the_shops_edges(marquez)


def read_back(marquez):
    """All that the API says, but for the ids that it makes up and the times of its own clock."""
    answers = {}
    for job in marquez.jobs():
        answers[f"job {job}"] = marquez.get("namespaces", job[0], "jobs", job[1])
        for run_id in marquez.run_states(*job):
            facets = marquez.get("jobs", "runs", run_id, "facets", type="job")
            answers[f"run {run_id}"] = [marquez.run(run_id), facets]
    for listed in marquez.get("namespaces", POSTGRES, "datasets")["datasets"]:
        path, node = ("namespaces", POSTGRES, "datasets", listed["name"]), ":".join(name_of(listed))
        nodes = [node, f"{node}#{listed['currentVersion']}"]
        answers[node] = [
            listed,
            marquez.get(*path),
            marquez.get(*path, "versions"),
            marquez.upstream(*name_of(listed)),
            *(marquez.get("column-lineage", nodeId=f"dataset:{each}") for each in nodes),
        ]
    return {name: comparable(answer) for name, answer in answers.items()}


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(each) for key, each in value.items() if key != "updatedAt"}
    if isinstance(value, list):
        return sorted(map(comparable, value), key=lambda each: json.dumps(each, sort_keys=True))
    return re.sub(RANDOM_UUID, "", value) if isinstance(value, str) else value


def test_it_shows_what_whole_events_one_at_a_time_would(marquez, publish, shop):
    shop.run(SHOP | {"orders": ["id", "total", "tax"]}, succeeds=False)
    shop.run(SHOP | {"customers": ["id"]})
    for event in Recording(shop.root).events():
        marquez.post(event)
    expected = read_back(marquez)
    marquez.clear()

    publish(shop)

    assert read_back(marquez) == expected


def test_a_replay_adds_no_run_and_no_field(marquez, publish, shop):
    publish(shop)

    publish(shop, "--replay")

    runs = marquez.run_states("meltano", f"{PIPELINE}.public-orders")
    assert list(runs.values()) == ["COMPLETED"]
    assert sorted(marquez.fields(POSTGRES, "shop.public.orders")) == SHOP["orders"]
    assert_has_the_shops_edges(marquez)


def test_a_failure_before_any_stream_shows_on_the_stream_jobs(marquez, publish, shop):
    shop.run({}, succeeds=False)
    project = Recording(shop.root)
    before = project.events()

    publish(shop)

    for table in SHOP:
        job = marquez.get("namespaces", "meltano", "jobs", f"{PIPELINE}.public-{table}")
        assert job["latestRun"]["state"] == "FAILED"
        assert "errorMessage" in marquez.run(job["latestRun"]["id"])["facets"]
        assert set(marquez.fields(POSTGRES, f"warehouse.raw.{table}")) >= set(SHOP[table])
    assert_has_the_shops_edges(marquez)
    assert project.events() == before
    assert pipelines(before)[-1][1] == {}


def test_a_pipeline_run_by_hand_and_by_airflow_is_one_job(marquez, publish, shop):
    task = {"namespace": "airflow", "name": "nightly.load"}
    task_run = {"runId": str(uuid.UUID(int=1))}
    publish(shop)
    shop.run(SHOP)

    publish(shop, env={"OPENLINEAGE_PARENT_ID": f"airflow/nightly.load/{task_run['runId']}"})

    streams = [f"{PIPELINE}.public-{table}" for table in SHOP]
    assert marquez.jobs() == [("meltano", job) for job in (PIPELINE, *streams)]
    for job in (PIPELINE, *streams):
        runs = [marquez.run(run_id) for run_id in marquez.run_states("meltano", job)]
        assert [run["state"] for run in runs] == ["COMPLETED"] * 2
        [link] = filter(None, (run["facets"].get("jobDependencies") for run in runs))
        assert [(each["job"], each["run"]) for each in link["upstream"]] == [(task, task_run)]
    assert_has_the_shops_edges(marquez)


def test_deleting_the_jobs_that_have_a_tasks_prefix_leaves_one_writer(marquez, publish, shop):
    """The upgrade step."""
    under = {"OPENLINEAGE_PARENT_ID": f"airflow/nightly.load/{uuid.UUID(int=1)}"}
    with receiving() as other:
        Recording(shop.root).cli("--publish", "--url", other.url, env=under)
    for event in other.accepted:
        marquez.post(event)
    shop.run(SHOP)
    publish(shop, env=under)

    for _, job in marquez.jobs():
        if job.startswith("nightly.load.dev."):
            requests.delete(f"{marquez.url}/api/v1/namespaces/meltano/jobs/{job}", timeout=60)

    graph = marquez.get("lineage", nodeId=f"dataset:{POSTGRES}:warehouse.raw.orders")["graph"]
    jobs = [node["id"] for node in graph if node["type"] == "JOB"]
    assert jobs == [f"job:meltano:{PIPELINE}.public-orders"]


def field_of(marquez, table, column):
    fields = marquez.get("namespaces", POSTGRES, "datasets", table)["fields"]
    [field] = [each for each in fields if each["name"] == column]
    return field


def upstream_columns(marquez, table, column):
    graph = marquez.get("column-lineage", nodeId=f"datasetField:{POSTGRES}:{table}:{column}")
    return {(node["data"]["dataset"], node["data"]["field"]) for node in graph["graph"]}


def test_a_column_keeps_the_type_that_another_tool_gave(marquez, publish, shop):
    first = "varchar"
    schema = {
        "_producer": "urn:x",
        "_schemaURL": "urn:x",
        "fields": [{"name": "total", "type": first}],
    }
    marquez.post(
        {
            "eventType": "COMPLETE",
            "eventTime": "2020-01-01T00:00:00Z",
            "producer": "urn:x",
            "run": {"runId": str(uuid.UUID(int=1))},
            "job": {"namespace": "other", "name": "reader"},
            "inputs": [
                {
                    "namespace": POSTGRES,
                    "name": "warehouse.raw.orders",
                    "facets": {"schema": schema},
                }
            ],
        }
    )

    publish(shop)

    field = field_of(marquez, "warehouse.raw.orders", "total")
    assert (field["type"], field["description"]) == (first, "(Last seen as string.)")
    assert ("shop.public.orders", "total") in upstream_columns(
        marquez, "warehouse.raw.orders", "total"
    )
    assert_has_the_shops_edges(marquez)


def test_a_run_that_is_read_late_does_not_bring_back_its_columns(marquez, publish, shop):
    late = shop.log.read_text()
    shop.log.write_text("")
    shop.run({"orders": ["id"]})
    publish(shop)
    shop.log.write_text(shop.log.read_text() + late)

    publish(shop)

    assert "id" in marquez.fields(POSTGRES, "warehouse.raw.customers")
    assert "total" not in marquez.fields(POSTGRES, "warehouse.raw.orders")
    assert "Nothing new" in publish(shop).stderr


@pytest.mark.parametrize("has_history", [True, False], ids=["stored", "as in a store's outage"])
def test_a_column_that_returns_with_another_type_stays_one_field(
    marquez, publish, shop, monkeypatch, has_history
):
    shop.run({"orders": ["id"]})
    publish(shop)
    if not has_history:
        shutil.rmtree(shop.root / ".meltano/lineage")
        shop.log.write_text("")
    usual = projects.catalog_entry

    def with_a_number(*table):
        entry = usual(*table)
        entry["schema"]["properties"]["total"] = {"type": ["number"]}
        return entry

    monkeypatch.setattr(projects, "catalog_entry", with_a_number)
    shop.run({"orders": SHOP["orders"]})

    publish(shop)

    tables = "shop.public.orders", "warehouse.raw.orders"
    for table in tables:
        field = field_of(marquez, table, "total")
        assert (field["type"], field["description"]) == ("string", "(Last seen as number.)")
    assert upstream_columns(marquez, tables[1], "total") == {(table, "total") for table in tables}


@pytest.mark.parametrize("runs", [0, 1], ids=["before the load", "after the load"])
def test_a_statement_that_reads_a_loaded_table(marquez, publish, tmp_path, runs):
    """It is not sent again when the label goes."""
    tables = {"orders": SHOP["orders"]}
    shop = SyntheticProject.create(tmp_path / "shop", tables, runs)
    shop.log.touch()
    project, loaded = Recording(shop.root), "warehouse.raw.orders"
    (shop.root / "sql").mkdir()
    (shop.root / "sql/sums.sql").write_text("create view raw.sums as select total from raw.orders")
    place = {
        "path": "sql",
        "dialect": "postgres",
        "namespace": POSTGRES,
        "database": "warehouse",
    }
    project.configure(
        sql=[place], labels=[{"dataset": "*", "column": "total", "labels": {"pii": True}}]
    )
    publish(shop)
    shop.run(tables)
    publish(shop)
    field = field_of(marquez, loaded, "total")
    assert (field["type"], field["tags"]) == ("string" if runs else "any", ["PII"])
    assert upstream_columns(marquez, "warehouse.raw.sums", "total") == {
        (table, "total") for table in ("shop.public.orders", loaded, "warehouse.raw.sums")
    }

    project.configure(sql=[place], labels=[])
    shop.run(tables)
    publish(shop)

    assert field_of(marquez, loaded, "total")["tags"] == []


def test_labels_become_tags_and_go_with_their_rules(marquez, publish, tmp_path):
    table, column = "a/b?c#d", "50%/e;f g"
    shop = SyntheticProject.create(tmp_path / "shop", {table: ["id", column]})
    project, loaded = Recording(shop.root), Recording(shop.root).events()[-2]["outputs"][0]
    owned = {"dataset": "warehouse.*", "labels": {"owner": "r&d/eu"}}
    personal = {"dataset": "*", "column": "50*", "labels": {"pii": True}}

    def tags():
        dataset = marquez.get("namespaces", POSTGRES, "datasets", loaded["name"])
        return sorted(dataset["tags"]), sorted(t for f in dataset["fields"] for t in f["tags"])

    def placed_at():
        return marquez.database.execute("SELECT name, updated_at FROM tags ORDER BY name")

    project.configure(labels=[owned, personal])
    publish(shop)
    assert tags() == (["OWNER=R&D/EU"], ["PII"])
    assert field_of(marquez, f"shop.public.{table}", column)["tags"] == ["PII"]

    before = placed_at()
    shop.run({table: ["id", column]})
    publish(shop)
    assert (tags(), placed_at()) == ((["OWNER=R&D/EU"], ["PII"]), before)

    project.configure(labels=[owned])
    shop.run({table: ["id", column]})
    publish(shop)
    assert tags() == (["OWNER=R&D/EU"], [])

    marquez.clear()
    publish(shop, "--replay")
    assert tags() == (["OWNER=R&D/EU"], [])


@pytest.mark.parametrize(
    ("table", "column"),
    [("wide", "x" * 256), ("nul", "a\0b"), ("a\0b", "c"), ("2024", "1"), ("Order Items", "größe")],
    ids=["long field", "NUL in a field", "NUL in a stream", "digits", "spaces and accents"],
)
def test_awkward_names_are_accepted(marquez, publish, tmp_path, table, column):
    project = SyntheticProject.create(tmp_path / "shop", {table: ["id", column]})

    publish(project, env={"OPENLINEAGE_NAMESPACE": "data team (größe)"})

    events = Recording(project.root).events(env={"OPENLINEAGE_NAMESPACE": "data team (größe)"})
    assert_shows(marquez, events)
    [source], [loaded] = events[-2]["inputs"], events[-2]["outputs"]
    assert marquez.upstream(*name_of(loaded)) == [name_of(source)]
    assert marquez.column_sources(*name_of(loaded))["id"] == [(*name_of(source), "id")]


def test_files_and_odd_hosts_are_accepted(marquez, publish, tmp_path):
    """One output with a bad namespace would break the list of namespaces for every user."""
    project = SyntheticProject.create(tmp_path / "my shop", {"orders": ["id"]}, recorded=False)

    def change(config):
        config["plugins"]["extractors"][0]["config"]["host"] = "/run/my sockets"
        config["plugins"]["loaders"][0].update(
            variant="andyh1203", pip_url="target-jsonl", config={"destination_path": "2024 out"}
        )

    Recording(project.root).edit(change)

    publish(project)

    event = Recording(project.root).events()[-2]
    [source], [loaded] = event["inputs"], event["outputs"]
    assert loaded["namespace"] == "file"
    assert {"file", source["namespace"]} <= set(marquez.namespaces())
    assert marquez.upstream(*name_of(loaded)) == [name_of(source)]
