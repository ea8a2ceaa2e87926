"""Sources that Meltano does not load: their columns from the catalog, DDL and YAML."""

import json
import os
import shutil
from datetime import timedelta

import msgspec
import pytest

from meltano_lineage.plan import Plan
from meltano_lineage.project import Project
from tests.dbt.conftest import POSTGRES
from tests.dbt.test_capture import edges
from tests.support.events import edges as event_edges

SOURCE, MODEL = "source.shop.orders", "model.shop.staged"


@pytest.fixture(autouse=True)
def staged(dbt):
    dbt.node("staged", "select * from dw.raw.orders", dbt.source("orders"))
    dbt.held = {SOURCE: ["total", "id"], MODEL: ["total", "id"]}


def document(dbt, *names, **more):
    dbt.sources[SOURCE]["columns"] = {name: {"name": name, **more} for name in names}


def traced(evidence, node=MODEL):
    """The columns that have an edge, and whether there is a gap."""
    return list(edges(evidence, node)), bool(evidence.setup.nodes[node].gaps)


def test_yaml_gives_its_columns_down_the_chain_and_a_gap_for_the_rest(dbt):
    document(dbt, "id", "total")
    dbt.node("copy", "select * from dw.main.staged", MODEL)
    dbt.node("named", "select id, note from dw.main.copy", "model.shop.copy")
    dbt.run("run")
    [built] = dbt.capture()
    assert traced(built) == traced(built, "model.shop.copy") == (["id", "total"], True)
    assert traced(built, "model.shop.named") == (["id", "note"], False)
    assert "dbt docs generate" in built.setup.nodes[MODEL].gaps[0].fix


@pytest.mark.parametrize(
    ("output", "quote", "expected"),
    [
        (POSTGRES, None, ["id", "Kept"]),
        (POSTGRES, True, ["id", "Mixed", "Kept", "a.b", "x || y"]),
        ({"type": "snowflake", "account": "acme"}, None, ["ID", "MIXED", "Kept"]),
        ({"type": "bigquery"}, None, ["id", "Mixed", "Kept"]),
    ],
)
def test_yaml_names_are_spelled_as_the_database_stores_them(dbt, output, quote, expected):
    dbt.profile(output)
    document(dbt, "id", "Mixed", '"Kept"', "a.b", "x || y", quote=quote)
    dbt.run("run")
    assert traced(dbt.capture()[0]) == (expected, True)


@pytest.mark.parametrize("verbs", [("docs", "run"), ("run", "docs"), ("run", "test", "docs")])
def test_a_catalog_of_the_same_job_gives_every_column_and_nothing_else(dbt, verbs):
    document(dbt, "id", "never_there")
    for verb in verbs:
        dbt.run(verb, {} if verb == "test" else None)
    built = dbt.capture()[verbs.index("run")]
    assert traced(built) == (["total", "id"], False)
    assert b"CANARY" not in msgspec.json.encode(built)


def test_a_catalog_from_before_the_job_outranks_yaml_and_keeps_the_gap(dbt):
    document(dbt, "id", "never_there")
    dbt.run("docs")
    dbt.launch()
    dbt.run("run")
    assert traced(dbt.capture()[1]) == (["total", "id"], True)


def by_hand(dbt, target=None, *, as_json=False):
    dbt.log("Later")
    dbt.work("docs")
    invocation, line = f"of {dbt.now}", f"Concurrency: 4 threads (target='{target}')"
    header = f"{'=' * 30} 00:00:00 | {{}} {'=' * 30}\r\n"
    text = f"{header.format('other')}{line.replace(str(target), 'x')}\n{header.format(invocation)}"
    if target:
        entry = json.dumps({"info": {"invocation_id": invocation, "msg": line}})
        dbt.write("transform/logs/dbt.log.1", entry if as_json else text + line)
    dbt.now += timedelta(seconds=1)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("target", "columns"), [("default", ["id", "total"]), (None, ["id", "total"]), ("prod", [])]
)
def test_a_catalog_written_by_hand_counts_unless_it_is_of_another_target(
    dbt, target, columns, as_json
):
    dbt.invoke("run")
    by_hand(dbt, target, as_json=as_json)
    dbt.invoke("run")
    assert each_build(dbt) == [(columns, target != "default"), (columns, True)]


def test_a_catalog_with_the_models_in_another_schema_is_not_used(dbt):
    dbt.nodes[MODEL]["schema"] = "dbt_me"
    by_hand(dbt)
    dbt.nodes[MODEL]["schema"] = "main"
    dbt.invoke("run")
    assert traced(dbt.capture()[0]) == ([], True)


@pytest.mark.parametrize(("host", "columns"), [("db", ["id", "total"]), ("elsewhere", [])])
def test_a_catalog_serves_later_calls_of_its_own_target_only(dbt, host, columns):
    project = dbt.with_lineage()
    dbt.profile(POSTGRES | {"host": host})
    dbt.invoke("docs", "generate")
    project.events()
    dbt.profile(POSTGRES)
    dbt.invoke("run")
    assert of_model(project.events()) == (columns, True)
    shutil.rmtree(dbt.target)  # As `dbt clean` does.
    dbt.invoke("run")
    assert of_model(project.events()) == (columns, True)
    assert not any(b"CANARY" in file.read_bytes() for file in dbt.root.glob(".meltano/lineage/*"))


def test_a_catalog_of_another_server_is_not_used(dbt):
    dbt.invoke("run")
    dbt.profile(POSTGRES | {"host": "elsewhere"})
    dbt.invoke("docs", "generate")
    assert traced(dbt.capture()[0]) == ([], True)


def test_a_catalog_of_another_database_is_not_used(dbt):
    dbt.invoke("run")
    dbt.nodes[MODEL]["database"] = dbt.sources[SOURCE]["database"] = "dev"
    dbt.invoke("docs", "generate")
    assert traced(dbt.capture()[0]) == ([], True)


def test_each_build_has_its_own_catalog_however_late_lineage_is_called(dbt):
    dbt.invoke("run")
    dbt.invoke("docs", "generate")
    dbt.invoke("run")
    dbt.held = dict.fromkeys(dbt.held, ("id", "note"))
    dbt.invoke("run")
    dbt.invoke("docs", "generate")
    assert each_build(dbt) == [
        (["id", "total"], False),
        (["id", "total"], True),
        (["id", "note"], False),
    ]
    assert list(dbt.root.glob(".meltano/run/lineage-dbt/*")) == []


@pytest.mark.parametrize(
    ("now", "expected"), [(["total", "id", "new"], ["total", "id"]), (["id"], ["id"])]
)
def test_a_source_that_changed_after_the_build_gives_only_what_the_model_holds(dbt, now, expected):
    dbt.invoke("run")
    dbt.held[SOURCE] = now
    dbt.invoke("docs", "generate")
    assert traced(dbt.capture()[0]) == (expected, True)


def test_a_load_outranks_the_catalog_which_shows_what_it_missed(dbt):
    dbt.load("dw.raw.orders", "id")
    dbt.run("run")
    dbt.run("docs")
    assert traced(dbt.capture()[0]) == (["id"], True)


def test_a_column_that_the_catalog_shows_an_increment_to_lack_stays_out(dbt):
    dbt.load("dw.raw.orders", "total", "id", "late")
    dbt.nodes[MODEL]["config"] = {"materialized": "incremental"}
    dbt.invoke("run")
    dbt.invoke("docs", "generate")
    dbt.invoke("run")
    first, _, second = dbt.capture()
    assert traced(first) == traced(second) == (["total", "id"], True)


def test_the_values_that_name_a_pivots_columns_stay_in_the_catalog(dbt):
    dbt.profile({"type": "duckdb"})
    dbt.node("wide", "pivot dw.raw.orders on id using sum(total)", SOURCE)
    dbt.node("copy", "select * from dw.main.wide", "model.shop.wide")
    dbt.held |= {"model.shop.wide": ["CANARY"], "model.shop.copy": ["CANARY"]}
    dbt.run("run")
    dbt.run("docs")
    assert b"CANARY" not in msgspec.json.encode(dbt.capture())


def test_a_catalog_does_not_hide_a_load_in_another_namespace(dbt):
    dbt.load("dw.raw.orders", "id", namespace="postgres://127.0.0.1:5432")
    dbt.run("docs")
    dbt.run("run")
    [gap] = dbt.capture()[1].setup.nodes[MODEL].gaps
    assert "the project has it in postgres://127.0.0.1:5432" in gap.reason


def with_ddl(dbt, files, **settings):
    for name, text in files.items():
        dbt.write(f"ddl/{name}", text)
    return dbt.with_lineage(sql=[{"path": "ddl", "dialect": "postgres"}], **settings)


def of_model(events):
    event = [e for e in events if [o["name"] for o in e["outputs"]] == ["dw.main.staged"]][-1]
    gaps = event["job"]["facets"]["meltano_transform"].get("gaps")
    has_edges = "columnLineage" in event["outputs"][0]["facets"]
    return sorted(event_edges(event["outputs"][0])) if has_edges else [], bool(gaps)


def each_build(dbt):
    events = dbt.with_lineage().events()
    return [of_model([e]) for e in events if e["outputs"] and e["eventType"] == "COMPLETE"]


CREATE = "CREATE TABLE raw.orders (id int, total numeric)"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.sql": f"\ufeff{CREATE} -- the last line\r\n"}, (["id", "total"], False)),
        ({"a.sql": f"{CREATE}; ALTER TABLE raw.orders DROP COLUMN total"}, (["id"], False)),
        (
            {
                "V1.sql": CREATE,
                "V2.sql": "ALTER TABLE raw.orders ADD COLUMN note text",
                "V10.sql": "ALTER TABLE raw.orders RENAME COLUMN note TO remark",
            },
            (["id", "remark", "total"], False),
        ),
        ({"a.sql": CREATE, "b.sql": "CREATE TABLE raw.orders (other int)"}, ([], True)),
        ({"a.sql": CREATE, "b.sql": "CREATE TABLE raw.orders AS SELECT (("}, ([], True)),
        ({"a.sql": CREATE, "b.sql": "ALTER TABLE raw.orders ADD {{ name }} int"}, ([], True)),
        ({"a.sql": CREATE, "b.sql": "ALTER TABLE raw.orders REPLACE COLUMNS (a int)"}, ([], True)),
        ({"a.sql": CREATE, "b.sql": "ALTER TABLE raw.orders RENAME TO old"}, ([], True)),
        ({"a.sql": CREATE, "b.sql": "ALTER TABLE raw.orders DROP total"}, (["id"], False)),
        (
            {"a.sql": CREATE, "b.sql": "ALTER TABLE ONLY raw.orders ADD PRIMARY KEY (id)"},
            (["id", "total"], False),
        ),
        ({"a.sql": CREATE.replace("raw.", "other.")}, ([], True)),
        ({"a.sql": "CREATE VIEW raw.ids AS SELECT id FROM raw.orders"}, ([], True)),
    ],
)
def test_ddl_gives_the_columns_that_its_files_leave_the_table_with(dbt, files, expected):
    project = with_ddl(dbt, files, assume_unchanged=True)
    dbt.run("run")
    assert of_model(project.events()) == expected


def test_ddl_that_lacks_a_documented_column_keeps_the_gap(dbt):
    project = with_ddl(dbt, {"a.sql": CREATE}, assume_unchanged=True)
    document(dbt, "note")
    dbt.run("run")
    assert of_model(project.events()) == (["id", "note", "total"], True)


def test_the_catalog_outranks_ddl(dbt):
    project = with_ddl(dbt, {"a.sql": "CREATE TABLE raw.orders (old int)"}, assume_unchanged=True)
    dbt.run("docs")
    dbt.run("run")
    assert of_model(project.events()) == (["id", "total"], False)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [("total int, id int", (["id", "total"], False)), ("id int, note text", (["id"], True))],
)
def test_an_earlier_catalog_and_ddl_give_what_they_share(dbt, columns, expected):
    project = with_ddl(dbt, {"a.sql": f"CREATE TABLE raw.orders ({columns})"})
    dbt.invoke("docs", "generate")
    dbt.invoke("run")
    assert of_model(project.events()) == expected


@pytest.mark.parametrize("file", ["a.sql", "A.SQL"])
def test_ddl_that_changed_after_the_build_is_not_used(dbt, monkeypatch, file):
    monkeypatch.delenv("LINEAGE_ASSUME_UNCHANGED")
    project = with_ddl(dbt, {file: CREATE})
    dbt.invoke("run")
    assert of_model(project.events()) == ([], True)


@pytest.mark.parametrize("evidence", ["catalog", "ddl", "yaml", "old catalog"])
def test_a_plan_agrees_with_the_run_here_and_in_a_clone(dbt, evidence):
    project = with_ddl(dbt, {"a.sql": CREATE if evidence == "ddl" else ""}, assume_unchanged=True)
    document(dbt, "id")
    dbt.node("copy", "select * from dw.main.staged", MODEL)
    scored = dbt.node("scored", None, MODEL, language="python")
    scores = dbt.node("scores", "select * from dw.main.scored", scored)
    dbt.held |= {"model.shop.copy": dbt.held[MODEL], scored: ["score"], scores: ["score"]}
    dbt.invoke("run")
    if "catalog" in evidence:
        dbt.invoke("docs", "generate")
    if evidence == "old catalog":
        dbt.invoke("run")
    ran = of_model(project.events())
    assert ran == (
        ["id"] if evidence == "yaml" else ["id", "total"],
        evidence not in ("catalog", "ddl"),
    )
    with Plan(Project(dbt.root, os.environ)) as plan:
        assert plan.compare().changes == []
        files, _ = plan.write_snapshot()
    assert "CANARY" not in json.dumps([file.read_text() for file in files])
    shutil.rmtree(dbt.root / ".meltano")
    shutil.rmtree(dbt.target)
    (dbt.root / "log.jsonl").write_text("")
    with Plan(Project(dbt.root, os.environ)) as plan:
        assert of_model(plan.planned().events) == ran


def test_a_build_that_lacks_the_catalog_of_the_one_before_has_removed_nothing(dbt):
    project = dbt.with_lineage()
    document(dbt, "id")
    dbt.node("spend", "select total from dw.main.staged", MODEL)
    dbt.held["model.shop.spend"] = ["total"]
    dbt.invoke("run")
    dbt.invoke("docs", "generate")
    project.events()
    dbt.profile(POSTGRES | {"method": "other"})
    dbt.invoke("run")
    changes = json.loads(project.cli("diff", "--format", "json").stdout)["changes"]
    assert [change["change"] for change in changes] == ["untraced"]
    assert "left behind" not in project.cli("list", "--columns").stdout
