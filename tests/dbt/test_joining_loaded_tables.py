"""dbt beside the loads of the same project, from the command line."""

import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.events import assert_valid, edges
from tests.support.recordings import RECORDINGS, Recording, cli

PLUGIN = {"name": "dbt", "namespace": "dbt", "executable": "dbt_invoker"}


@pytest.fixture
def shop(dbt):
    """Four loads, of which the log holds the first, and a model that is built after that one."""
    shutil.copytree(
        RECORDINGS / "runs/v4-sdk-incremental",
        dbt.root,
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    shop = Recording(dbt.root)
    dbt.profile({"type": "postgres", "host": "localhost", "port": 5432})
    dbt.now = datetime(2027, 1, 2, 9, 23, 2, tzinfo=timezone.utc)
    dbt.launch()
    source = dbt.source("customers", database="logs_dwh_a")
    dbt.node("people", "select * from logs_dwh_a.raw.customers", source)
    return shop


def configure(shop, **settings):
    moved = {"target-postgres": {"namespace": "postgres://localhost:5432"}}
    logs = ["logs/meltano.jsonl", "log.jsonl"]
    shop.configure(log_files=logs, assume_unchanged=True, connectors=moved, **settings)
    shop.edit(lambda config: config["plugins"]["utilities"].append(PLUGIN))


def people(events):
    return [o for e in events for o in e["outputs"] if o["name"] == "dw.main.people"]


def test_a_star_has_the_columns_of_the_load_before_it_under_an_override(shop, dbt, outside):
    configure(shop)
    whole = shop.log.read_text()
    shop.log.write_text(whole[: whole.index("\n", whole.index("Run completed")) + 1])
    shop.events()
    dbt.run("run")
    maps = {"public-customers": {"later": "name"}}
    shop.edit(lambda config: config["plugins"]["extractors"][0]["config"].update(stream_maps=maps))
    shop.log.write_text(whole)
    events = shop.events()
    assert edges(people(events)[-1])["email"] == ["email"]
    assert "later" not in edges(people(events)[-1])
    assert "logs_shop_a.public.customers.email" in shop.cli("up", "people.email").stdout
    assert "1 of 1 table built" in shop.cli("--format", "table").stdout
    assert_valid(events, outside)


def test_dbt_events_can_be_left_to_dbt_ol_and_still_answer_questions(shop, dbt):
    configure(shop, dbt_events=False)
    dbt.run("run")
    assert people(shop.events()) == []
    assert "raw.customers.email" in shop.cli("up", "people.email").stdout


def test_check_names_the_model_that_has_a_gap(shop, dbt):
    configure(shop)
    dbt.node("broken", "select nope from logs_dwh_a.raw.customers", *dbt.sources)
    dbt.run("run")
    assert "models/broken.sql: " in shop.cli("check", status=1).stdout


def stored_bytes(root):
    tables = ("setups", "dbt_nodes", "documents")
    with closing(sqlite3.connect(root / ".meltano/lineage/lineage.db")) as store:
        return sum(
            store.execute(f"SELECT total(length(body)) FROM {t}").fetchone()[0] for t in tables
        )


@pytest.mark.parametrize("stamp", [None, "'2027-01-0{} 10:00:00'", "179000000{}"])
def test_a_change_stores_only_the_models_whose_lineage_changed(dbt, stamp):
    columns = ", ".join(f"c{n}" for n in range(30))
    sizes = []
    for day in (1, 2):
        for model in range(40):
            extra = f"{stamp.format(day)} as at" if stamp else f"c{day if model == 0 else 0} as x"
            dbt.node(f"m{model}", f"select {columns}, {extra} from dw.raw.t")
        dbt.launch()
        dbt.run("run", reparses=True)
        cli(cwd=dbt.root, env={"LINEAGE_LOG_FILES": '["log.jsonl"]'})
        sizes.append(stored_bytes(dbt.root))
    assert sizes[1] - sizes[0] < sizes[0] / 20


@pytest.mark.usefixtures("each_store")
def test_a_build_from_a_clock_that_was_ahead_is_not_the_latest(dbt):
    for year, column in ((2026, "old"), (2126, "ahead"), (2026, "new")):
        dbt.now = dbt.now.replace(year=year) + timedelta(hours=1)
        dbt.node("people", f"select {column} from dw.raw.t")
        dbt.launch()
        dbt.run("run", reparses=True)
        listed = cli("list", "people", cwd=dbt.root, env={"LINEAGE_LOG_FILES": '["log.jsonl"]'})
        assert column in listed.stdout


@pytest.mark.parametrize("later", [[], ["docs"]], ids=["results", "log"])
def test_no_literal_of_a_model_or_a_test_is_kept(dbt, later):
    model = dbt.node("people", "select id, ssn = 912345602 as is_me, ssn from dw.raw.t")
    generic = {"test_metadata": {"name": "accepted_values"}, "column_name": "ssn"}
    test = dbt.node("accepted_values_people_ssn__912345602", "x", model, kind="test", **generic)
    dbt.run("build", {model: "success", test: "pass"})
    for verb in later:
        dbt.run(verb)
    log, variables = dbt.root / "log.jsonl", {"LINEAGE_LOG_FILES": '["log.jsonl"]'}
    whole = log.read_text()
    for text in (whole[: whole.index('{"event": "Block run completed')], whole):
        log.write_text(text)
        events = cli(cwd=dbt.root, env=variables).stdout
        stored = b"".join(file.read_bytes() for file in dbt.root.glob(".meltano/lineage/*"))
        assert b"912345602" not in events.encode() + stored
    assert '"accepted_values_people_ssn"' in events


def test_a_tested_expression_loses_its_literals(dbt):
    model = dbt.node("people", "select id, ssn from dw.raw.t")
    generic = {"test_metadata": {"name": "not_null"}, "column_name": "nullif(ssn, '912345602')"}
    test = dbt.node("not_null_people_nullif_ssn_912345602_", "x", model, kind="test", **generic)
    dbt.run("build", {model: "success", test: "pass"})
    events = cli(cwd=dbt.root, env={"LINEAGE_LOG_FILES": '["log.jsonl"]'}).stdout
    stored = b"".join(file.read_bytes() for file in dbt.root.glob(".meltano/lineage/*"))
    assert b"912345602" not in events.encode() + stored
    assert "\"not_null_people_nullif(ssn, '***')\"" in events
