import gzip
import json
import os
import pty
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.events import assert_marquez_keeps, columns, edges, pipelines
from tests.support.recordings import COMMAND, Recording, cli, parse_events


@pytest.fixture
def shop(tmp_path):
    """Four runs of tap-postgres to target-postgres."""
    return Recording.copy("v4-sdk-incremental", tmp_path)


def customers(events):
    return pipelines(events)[0][1]["public-customers"]


def test_names_follow_the_design(shop):
    runs = pipelines(shop.events())
    assert [event["job"]["name"] for event, _ in runs] == [
        *["dev.tap-postgres-to-target-postgres"] * 3,
        "dev.tap-postgres-to-target-postgres-eu",
    ]
    stream = runs[0][1]["public-customers"]
    assert stream["job"]["namespace"] == "meltano"
    assert stream["job"]["name"] == "dev.tap-postgres-to-target-postgres.public-customers"
    assert [(d["namespace"], d["name"]) for d in stream["inputs"] + stream["outputs"]] == [
        ("postgres://127.0.0.1:5432", "logs_shop_a.public.customers"),
        ("postgres://127.0.0.1:5432", "logs_dwh_a.raw.customers"),
    ]
    assert stream["run"]["facets"]["meltano_stream"]["metrics"]["record_count"] == 5


def test_a_terminal_gets_the_summary(shop):
    ours, theirs = pty.openpty()
    subprocess.run(
        COMMAND, cwd=shop.root, stdout=theirs, env=os.environ | {"COLUMNS": "160"}, check=True
    )
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        shown = screen.read(100_000).decode()
    assert "COMPLETE" in shown
    assert "logs_dwh_a.raw.customers" in shown
    assert "eventType" not in shown


@pytest.mark.parametrize("option", ["-o", "--output", "--outfile"])
def test_outfile(shop, option):
    assert shop.cli(option, "out/events.json").stdout == ""
    assert parse_events((shop.root / "out/events.json").read_text()) == shop.events()
    assert [path.name for path in (shop.root / "out").iterdir()] == ["events.json"]


def test_a_failed_export_leaves_the_old_file(shop):
    shop.cli("-o", "events.json")
    before = (shop.root / "events.json").read_bytes()
    shop.configure(connectors={"tap-postgres": {"name": "{nope}"}})
    assert "{nope}" in shop.cli("-o", "events.json", status=1).stderr
    assert (shop.root / "events.json").read_bytes() == before


def test_project_is_found_from_a_subfolder_an_option_or_meltano(shop, tmp_path):
    events = shop.events()
    assert shop.events(cwd=shop.root / "logs") == events
    assert shop.events("--project-dir", shop.root, cwd=tmp_path) == events
    assert shop.events(cwd=tmp_path, env={"MELTANO_PROJECT_ROOT": str(shop.root)}) == events
    assert "meltano.yml" in cli(cwd=tmp_path, status=1).stderr


def test_run_ids_are_equal_on_every_machine(shop, tmp_path):
    elsewhere = Recording.copy(shop.root.name, tmp_path / "else where")
    assert [e["run"]["runId"] for e in elsewhere.events()] == [
        e["run"]["runId"] for e in shop.events()
    ]


def test_other_environments_are_skipped_aloud(shop):
    done = shop.cli(env={"MELTANO_ENVIRONMENT": "prod"})
    assert done.stdout == ""
    assert "Skipped 4 runs of other environments (dev). Add `-e dev`" in done.stderr
    chosen = shop.cli("-e", "prod")
    assert (chosen.stdout, chosen.stderr) == (
        "",
        "The environment prod has no run on record yet.\n",
    )
    assert (
        len(pipelines(shop.events("--all-environments", env={"MELTANO_ENVIRONMENT": "prod"}))) == 4
    )
    assert "dev, prod" in shop.cli("-e", "staging", status=2).stderr


def test_since(shop):
    last, _ = pipelines(shop.events())[-1]
    start = next(e for e in shop.events() if e["run"]["runId"] == last["run"]["runId"])
    assert [e for e, _ in pipelines(shop.events("--since", start["eventTime"]))] == [last]
    assert len(pipelines(shop.events("--since", "2020/01/31"))) == 4
    assert "one meaning" in shop.cli("--since", "01/02/2027", status=2).stderr


def test_history_outlives_its_log_catalog_and_config(shop):
    shop.configure(retention_days=0)
    events = shop.events()
    shop.log.write_text("")
    shutil.rmtree(shop.root / ".meltano/run")
    shop.edit(lambda config: config["plugins"]["loaders"][0]["config"].update(database="moved"))
    assert shop.events() == events


def test_overrides_apply_to_history(shop):
    shop.events()
    shop.configure(
        namespace="analytics",
        connectors={"tap-postgres": {"namespace": "postgres://shop:5432", "name": "shop.{table}"}},
        datasets=[{"match": "*.raw.customers", "name": "dwh.{table}"}],
    )
    stream = customers(shop.events())
    assert stream["job"]["namespace"] == "analytics"
    assert stream["inputs"][0]["namespace"] == "postgres://shop:5432"
    assert [d["name"] for d in stream["inputs"] + stream["outputs"]] == [
        "shop.customers",
        "dwh.customers",
    ]
    assert_marquez_keeps(stream)


def test_an_unknown_loader_gets_dataset_edges_until_it_is_like_a_known_one(shop):
    shop.edit(lambda config: config["plugins"]["loaders"][0].update(pip_url="./our-own-target"))
    [output] = customers(shop.events())["outputs"]
    assert not edges(output)
    assert "like" in shop.cli("check", status=1).stdout
    shop.configure(connectors={"target-postgres": {"like": "target-postgres--meltanolabs"}})
    [output] = customers(shop.events())["outputs"]
    assert (output["name"], edges(output)["email"]) == ("logs_dwh_a.raw.customers", ["email"])
    assert "no gaps" in shop.cli("check").stdout


def test_the_shared_namespace_variable(shop):
    assert {e["job"]["namespace"] for e in shop.events(env={"OPENLINEAGE_NAMESPACE": "x"})} == {"x"}


def test_a_wrong_setting_is_named(shop):
    shop.configure(datasets=[{"mach": "x"}])
    assert "`datasets`" in shop.cli(status=1).stderr


def test_a_missing_catalog_is_a_gap_and_no_guess(shop):
    shutil.rmtree(shop.root / ".meltano/run")
    stream = customers(shop.events())
    assert (columns(stream["inputs"][0]), edges(stream["outputs"][0])) == (None, {})
    assert "public-customers are not known" in shop.cli("check", status=1).stdout
    assert "gaps in this lineage" in shop.cli("--format", "table").stdout


def test_named_logs_stay_out_of_the_history(shop, tmp_path):
    events = shop.events()
    other = Recording.copy("v4-sdk-structured", tmp_path).log.read_text()
    (tmp_path / "other.jsonl.gz").write_bytes(gzip.compress(other.encode()))
    named = shop.events("--log-file", tmp_path / "other*.gz")
    assert len(pipelines(named)) == 1
    assert shop.events("--log-file", "-", input=other) == named
    assert shop.events() == events
    assert shop.events("--log-file", shop.log) == events


def test_a_half_written_run_is_finished_next_time(shop, tmp_path):
    whole = shop.log.read_bytes()
    shop.log.write_bytes(whole[: whole.index(b"Block run completed") - 30])
    assert {event["eventType"] for event in shop.events()} == {"START"}
    shop.log.write_bytes(whole)
    assert shop.events() == Recording.copy(shop.root.name, tmp_path / "fresh").events()


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda shop: shop.log.unlink(), "no log"),
        (lambda shop: shop.log.write_text("2027-01-02 [info] Hello\n"), "not JSON"),
        (lambda shop: (shop.root / "logging.yaml").unlink(), "initialize"),
    ],
)
def test_an_unusable_log_says_what_to_change(shop, spoil, advice):
    spoil(shop)
    assert advice in shop.cli(status=1).stderr
    assert advice in shop.cli("check", status=1).stdout


def test_names_cannot_steer_the_terminal(shop):
    shop.configure(connectors={"tap-postgres": {"name": "[red]\x1b[2J{stream}"}})
    shown = shop.cli("--format", "table").stdout
    assert "[red]\\x1b[2Jpublic-customers" in shown
    assert "\x1b" not in shown


def test_columns_that_marquez_refuses_are_left_out(shop):
    path = shop.root / ".meltano/run/tap-postgres/tap.properties.json"
    catalog = json.loads(path.read_text())
    [entry] = [s for s in catalog["streams"] if s["tap_stream_id"] == "public-customers"]
    entry["schema"]["properties"] |= {name: {"type": "string"} for name in ("x" * 256, " ", "a\0b")}
    path.write_text(json.dumps(catalog))
    assert columns(customers(shop.events())["inputs"][0])[4:] == ["a\ufffdb"]


def test_retention_spares_what_the_log_holds_and_each_jobs_latest(shop):
    shop.configure(retention_days=1)
    shop.log.write_text(shop.log.read_text().replace('"2027-01-02T', '"2020-01-02T'))
    before = [event["run"]["runId"] for event, _ in pipelines(shop.events())]
    assert len(before) == 4
    shop.log.write_text("")
    assert [event["run"]["runId"] for event, _ in pipelines(shop.events())] == before[2:]


def test_a_store_from_a_newer_release_is_left_alone(shop):
    shop.events()
    with closing(sqlite3.connect(shop.root / ".meltano/lineage/lineage.db")) as store:
        store.execute("PRAGMA user_version = 99")
    assert "Upgrade" in shop.cli(status=1).stderr


def test_a_damaged_store_is_named(shop):
    shop.events()
    (shop.root / ".meltano/lineage/lineage.db").write_text("no database" * 500)
    assert "is damaged" in shop.cli(status=1).stderr


def test_the_log_is_no_outfile(shop):
    before = shop.log.read_bytes()
    shop.cli("-o", "logs/../logs/meltano.jsonl", status=2)
    assert shop.log.read_bytes() == before


def test_a_named_log_that_is_missing_is_named(shop):
    assert (
        "no log at typo.jsonl"
        in shop.cli("--log-file", shop.log, "--log-file", "typo.jsonl").stderr
    )


def test_a_look_at_a_named_log_leaves_no_mark_on_the_history(shop):
    shop.events("--log-file", shop.log, env={"TARGET_POSTGRES_DATABASE": "wrong"})
    assert customers(shop.events())["outputs"][0]["name"] == "logs_dwh_a.raw.customers"


def test_a_log_shippers_copy_gives_the_same_run_ids(shop):
    lines = (
        json.dumps(json.loads(line), sort_keys=True) for line in shop.log.read_text().splitlines()
    )
    assert (
        shop.events("--log-file", "-", input="\n".join(lines) + "\n")[0]["run"]["runId"]
        == (shop.events()[0]["run"]["runId"])
    )


def test_a_schedules_variables_apply_where_the_log_names_it_and_are_a_gap_elsewhere(tmp_path):
    shop = Recording.copy("v4-elt-schedules", tmp_path)

    def redirect(config):
        for schedule in config["schedules"]:
            schedule["env"] = {"TARGET_JSONL_DESTINATION_PATH": "other"}

    shop.edit(redirect)
    names = [streams["orders"]["outputs"][0]["name"] for _, streams in pipelines(shop.events())]
    assert names[1] == f"{shop.root}/output/orders.jsonl"
    assert not names[3].startswith("/")
    assert names[4] == f"{shop.root}/other/orders.jsonl"


def test_the_first_line_of_a_json_console_is_text_and_no_damage(shop):
    first = "2027-01-04T16:50:04.030044Z [info     ] meltano      Meltano 4.4.1, Python 3.11.7\n"
    shop.log.write_text(f"{first}{shop.log.read_text()}{first}cut sho\n")
    assert "Skipped 1 damaged" in shop.cli().stderr
