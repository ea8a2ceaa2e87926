import hashlib
import json

import pytest
from msgspec.structs import replace

from meltano_lineage.core.datasets import DatasetName, Tag
from meltano_lineage.core.kinds import DIRECT_KINDS

SERVER = "postgres://db:5432"


@pytest.fixture
def orders(dbt):
    """A model that copies a loaded table."""
    dbt.load("dw.raw.orders", "id", "total")
    return dbt.node("orders", "select * from dw.raw.orders", dbt.source("orders"))


def edges(evidence, node):
    [output] = evidence.setup.nodes[node].outputs
    return {
        column: [f"{o.dataset.name}.{o.column}" for o in origins if o.kind in DIRECT_KINDS]
        for column, origins in output.origins.items()
    }


def inputs(evidence, node):
    return [dataset.name for dataset in evidence.setup.nodes[node].inputs]


COPIED = {"id": ["dw.raw.orders.id"], "total": ["dw.raw.orders.total"]}


@pytest.mark.parametrize("logs_run_id", [True, False])
@pytest.mark.parametrize("reparses", [True, False])
@pytest.mark.parametrize("later", [[], ["test"], ["docs", "test"], ["test", "docs"]])
def test_later_commands_of_the_job_cost_nothing(dbt, orders, later, reparses, logs_run_id):
    dbt.launch(logs_run_id=logs_run_id)
    dbt.run("run")
    for verb in later:
        dbt.run(verb, {} if verb == "test" else None, reparses=reparses)

    run, *others = dbt.capture()

    assert edges(run, orders) == COPIED
    assert [(n.node, n.result, n.rows) for n in run.run.nodes] == [(orders, "COMPLETE", 7)]
    assert run.job == "dev.dbt.run"
    assert [other.run.nodes for other in others] == [[] for _ in later]
    assert [gap for each in (run, *others) for gap in each.run.gaps] == []


def test_a_later_job_costs_nothing_while_the_model_is_unchanged(dbt, orders):
    dbt.run("run")
    dbt.launch()
    dbt.run("test", {})

    assert edges(dbt.capture()[0], orders) == COPIED


@pytest.mark.parametrize("logs_run_id", [True, False])
@pytest.mark.parametrize("verb", ["run", "docs"])
def test_sql_from_a_later_edit_is_never_used(dbt, orders, verb, logs_run_id):
    dbt.launch(logs_run_id=logs_run_id)
    dbt.run("run")
    dbt.launch(logs_run_id=logs_run_id)
    dbt.node("orders", "select total as id from dw.raw.orders")
    dbt.run(verb)

    earlier = dbt.capture()[0].run

    assert (earlier.result, earlier.nodes) == ("COMPLETE", [])
    assert "overwritten" in earlier.gaps[0].reason


def test_a_command_that_did_not_parse_is_not_given_the_last_one(dbt, orders):
    dbt.run("run")
    dbt.launch()
    dbt.run("run", parses=False)

    built, failed = dbt.capture()

    assert edges(built, orders) == COPIED
    assert (failed.run.result, failed.run.nodes) == ("FAIL", [])
    assert "stopped before" in failed.run.gaps[0].reason


def test_artifacts_of_a_command_outside_the_log_are_not_used(dbt, orders):
    dbt.run("run")
    logged = (dbt.root / "log.jsonl").read_text()
    dbt.run("run")
    dbt.write("log.jsonl", logged)

    [evidence] = dbt.capture()

    assert evidence.run.nodes == []
    assert evidence.run.gaps


@pytest.mark.parametrize("content", ["", '{"metadata": {"gen', "[]"])
def test_a_damaged_manifest_is_a_gap(dbt, orders, content):
    dbt.run("run")
    dbt.write(dbt.target / "manifest.json", content)

    [evidence] = dbt.capture()

    assert evidence.run.nodes == []
    assert "manifest.json is damaged" in evidence.run.gaps[0].reason


def test_a_failed_model_has_no_column_edges_and_a_skipped_one_no_run(dbt, orders):
    child = dbt.node("child", "select * from dw.main.orders", orders)
    dbt.run("run", {orders: "error", child: "skipped"})

    [evidence] = dbt.capture()

    assert [(node.node, node.result) for node in evidence.run.nodes] == [(orders, "FAIL")]
    assert edges(evidence, orders) == {}
    assert inputs(evidence, orders) == [DatasetName(SERVER, "dw.raw.orders")]


def test_models_are_resolved_in_the_order_of_their_dependencies(dbt, orders):
    child = dbt.node("a_child", "select * from dw.main.orders", orders, alias="renamed")
    dbt.run("run", {child: "success", orders: "success"})

    [evidence] = dbt.capture()

    assert edges(evidence, child)["total"] == ["dw.main.orders.total"]
    assert evidence.setup.nodes[child].name == "dw.main.shop.a_child"
    assert evidence.setup.nodes[child].outputs[0].name == DatasetName(SERVER, "dw.main.renamed")


def test_a_partial_list_of_columns_is_not_passed_on(dbt):
    model = dbt.node("some", "select id as key, * from dw.raw.other", dbt.source("other"))
    dbt.run("run")

    [evidence] = dbt.capture()

    assert edges(evidence, model) == {"key": ["dw.raw.other.id"]}
    assert evidence.setup.partial == [model]
    assert dbt.warehouse.find(DatasetName(SERVER, "dw.main.some")).columns is None


def test_declared_inputs_outlast_bad_sql_and_ephemeral_models(dbt):
    hidden = dbt.node("hidden", None, dbt.source("a"), config={"materialized": "ephemeral"})
    model = dbt.node("broken", "select ((( from", hidden)
    dbt.run("run", {model: "success"})

    [evidence] = dbt.capture()

    assert inputs(evidence, model) == [DatasetName(SERVER, "dw.raw.a")]
    assert evidence.setup.nodes[model].gaps


def test_descriptions_tags_and_blanked_sql(dbt):
    dbt.load("dw.raw.orders", "id")
    documented = {
        "ID": {"name": "ID", "description": "The key.", "tags": ["pii"]},
        "gone": {"name": "gone"},
    }
    model = dbt.node(
        "orders",
        "select id from dw.raw.orders where id <> 'CANARY'",
        dbt.source("orders", description="As loaded."),
        description="Orders.",
        tags=["daily"],
        columns=documented,
    )
    dbt.run("run")

    transform = dbt.capture()[0].setup.nodes[model]

    [source], [output] = transform.inputs, transform.outputs
    assert (source.description, output.description) == ("As loaded.", "Orders.")
    assert [(column.name, column.description) for column in output.columns] == [("id", "The key.")]
    assert output.tags == [Tag("daily", "true"), Tag("pii", "true", "id")]
    assert transform.location == "transform/models/orders.sql"
    assert "CANARY" not in repr(transform)


def test_a_snapshot_is_traced_after_its_sql_was_overwritten(dbt, orders):
    snapshot = dbt.node(
        "history",
        "select * from dw.raw.orders",
        "source.shop.orders",
        kind="snapshot",
        raw_code="{{ config(unique_key='id') }} select * from {{ source('raw', 'orders') }}",
        config={"unique_key": "id", "snapshot_meta_column_names": {"dbt_scd_id": "version"}},
    )
    dbt.run("snapshot", {snapshot: "success"})
    dbt.run("test", {})

    assert edges(dbt.capture()[0], snapshot) == COPIED | {"version": ["dw.raw.orders.id"]}


@pytest.mark.parametrize(("now", "columns"), [("a;b\n1;2\n", ["a", "b"]), ("c\n1\n", [])])
def test_a_seed_has_the_header_that_was_loaded(dbt, now, columns):
    checksum = {"name": "sha256", "checksum": hashlib.sha256(b"a;b\n1;2").hexdigest()}
    more = {"original_file_path": "seeds/s.csv", "config": {"delimiter": ";"}}
    seed = dbt.node("s", None, kind="seed", checksum=checksum, **more)
    dbt.run("seed", {seed: "success"})
    dbt.write("transform/seeds/s.csv", now)

    [evidence] = dbt.capture()

    assert list(edges(evidence, seed)) == columns
    assert inputs(evidence, seed) == [DatasetName("file", f"{dbt.root}/transform/seeds/s.csv")]


@pytest.mark.parametrize("later", [[], ["docs"]])
def test_a_test_asserts_about_its_own_relation(dbt, orders, later):
    arguments = {"model": "{{ get_where_subquery(source('raw', 'orders')) }}"}
    generic = {"test_metadata": {"name": "relationships", "kwargs": arguments}, "column_name": "ID"}
    test = dbt.node("linked", "select 1", orders, "source.shop.orders", kind="test", **generic)
    dbt.run("test", {test: "fail"})
    for verb in later:
        dbt.run(verb)

    [found] = dbt.capture()[0].run.assertions

    assert (found.dataset.name, found.column) == ("dw.raw.orders", "id")
    assert (found.assertion, found.success) == ("relationships", False)


def test_snowflake_sources_take_the_spelling_of_the_loader(dbt):
    dbt.profile({"type": "snowflake", "account": "org-acct"})
    dbt.load("DW.RAW.ORDERS", "ID", namespace="snowflake://org-acct")
    sql = "select o.id from dw.raw.orders o, dw.raw.other"
    model = dbt.node("orders", sql, dbt.source("orders"), dbt.source("other"))
    child = dbt.node("child", "select * from dw.main.orders", model)
    dbt.run("run")

    [evidence] = dbt.capture()

    assert {name.name for name in inputs(evidence, model)} == {"DW.RAW.ORDERS", "dw.raw.other"}
    assert edges(evidence, model) == {"ID": ["DW.RAW.ORDERS.ID"]}
    assert edges(evidence, child) == {"ID": ["dw.main.orders.ID"]}


def test_a_duckdb_file_is_one_database_however_it_is_spelled(dbt):
    loaded = DatasetName(f"duckdb://{dbt.root}/output/dw.duckdb", "dw.raw.orders")
    dbt.profile({"type": "duckdb", "path": "../output/dw.duckdb"})
    dbt.load(loaded.name, "id", namespace=loaded.namespace)
    model = dbt.node("orders", "select * from dw.raw.orders", dbt.source("orders"))
    dbt.run("run")

    transform = dbt.capture()[0].setup.nodes[model]

    assert [dataset.name for dataset in transform.inputs] == [loaded]
    assert transform.outputs[0].origins["id"][0].dataset == loaded
    assert transform.outputs[0].name.namespace == "duckdb://../output/dw.duckdb"
    assert transform.gaps == []


def test_another_spelling_of_a_host_is_a_gap_not_a_guess(dbt, orders):
    dbt.profile({"type": "postgres", "host": "db.internal", "port": 5432})
    dbt.run("run")

    [evidence] = dbt.capture()

    assert inputs(evidence, orders) == [DatasetName("postgres://db.internal:5432", "dw.raw.orders")]
    assert any("datasets:" in gap.fix for gap in evidence.setup.nodes[orders].gaps)


def test_an_unknown_adapter_keeps_dataset_edges_under_a_fallback_name(dbt, orders):
    dbt.profile({"type": "abacus"})
    dbt.run("run")

    [evidence] = dbt.capture()

    assert (inputs(evidence, orders), edges(evidence, orders)) == (
        [DatasetName("dbt", "dw.raw.orders")],
        {},
    )
    assert "abacus" in evidence.run.gaps[0].reason


def test_testing_again_takes_nothing_from_a_build(dbt, orders):
    test = dbt.node("sane", "select 1", orders, kind="test")
    dbt.run("build", {orders: "success", test: "pass"})
    dbt.run("test", {test: "pass"})

    build, again = dbt.capture()

    assert (edges(build, orders), build.run.gaps) == (COPIED, [])
    [first], [second] = build.run.assertions, again.run.assertions
    assert (first.job, second.job) == ("dw.main.shop.orders.build.test", "dw.main.shop.orders.test")
    assert replace(first, job=second.job) == second


@pytest.mark.parametrize(
    ("adapter", "quoted", "header", "columns"),
    [
        ("postgres", None, "\ufeffId,b\r\n", ["Id", "b"]),
        ("postgres", False, "Id,b", ["id", "b"]),
        ("snowflake", None, "Id,b", ["ID", "B"]),
        ("snowflake", True, "Id,b", ["Id", "b"]),
        ("postgres", None, "a,a", []),
        ("postgres", None, "a,,b", []),
    ],
)
def test_seed_columns_are_spelled_as_they_are_stored(dbt, adapter, quoted, header, columns):
    more = {"original_file_path": "s.csv", "config": {"quote_columns": quoted}}
    seed = dbt.node("s", None, kind="seed", **more)
    dbt.write("transform/s.csv", header)
    dbt.profile({"type": adapter})
    dbt.run("seed", {seed: "success"})

    assert list(edges(dbt.capture()[0], seed)) == columns


GUARDED = "select 1 {% if is_incremental() %} where id > (select 1 from {{ this }}) {% endif %}"


@pytest.mark.parametrize(
    ("more", "config", "tail", "is_added"),
    [
        ({}, {}, "", False),
        ({"raw_code": GUARDED}, {}, "where id > (select max(id) from dw.main.inc)", False),
        ({"raw_code": GUARDED}, {}, "", True),
        ({}, {"on_schema_change": "append_new_columns"}, "", True),
        ({}, {"full_refresh": True}, "", True),
        ({"columns": {"total": {"name": "total"}}}, {}, "", True),
    ],
)
def test_an_increment_has_only_the_columns_of_its_table(dbt, more, config, tail, is_added):
    dbt.load("dw.raw.orders", "id", "total")
    dbt.load("dw.main.inc", "id")
    config = {"materialized": "incremental", **config}
    sql = f"select * from dw.raw.orders {tail}"
    model = dbt.node("inc", sql, dbt.source("orders"), config=config, **more)
    dbt.run("run")

    [evidence] = dbt.capture()

    assert edges(evidence, model) == (COPIED if is_added else {"id": COPIED["id"]})
    assert bool(evidence.setup.nodes[model].gaps) != is_added


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("DATASETS", [{"match": f"{SERVER}/*", "namespace": "postgres://dwh:5432"}]),
        ("DATASETS", [{"match": "postgres://dwh:5432/*", "namespace": SERVER}]),
        ("CONNECTORS", {"dbt": {"namespace": "postgres://dwh:5432"}}),
    ],
)
def test_an_override_that_joins_a_source_to_a_loaded_table_resolves_stars(dbt, setting, value):
    dbt.load("dw.raw.orders", "id", "total", namespace="postgres://dwh:5432")
    model = dbt.node("orders", "select * from dw.raw.orders", dbt.source("orders"))
    dbt.run("run")

    [evidence] = dbt.capture(**{f"LINEAGE_{setting}": json.dumps(value)})

    assert edges(evidence, model) == COPIED
    assert evidence.setup.nodes[model].gaps == []


def test_a_star_does_not_rely_on_columns_from_before_a_lost_build(dbt, orders):
    dbt.load("dw.main.orders", "id", "dropped_since")
    child = dbt.node("child", "select * from dw.main.orders", orders)
    dbt.run("run")
    dbt.launch()
    dbt.run("run", {orders: "success"})

    earlier, later = dbt.capture()

    assert edges(earlier, child) == {}
    assert edges(later, orders) == COPIED
