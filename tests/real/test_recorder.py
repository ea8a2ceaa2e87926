"""With the recorder, a run is described as it was, whatever happens before lineage is called."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.environment import run
from tests.support.events import columns, edges, pipelines
from tests.support.meltano import BIN, MeltanoProject, connector, lineage_utility, meltano_of
from tests.support.recordings import cli, parse_events
from tests.support.wrappings import wrap

pytestmark = pytest.mark.meltano

SALT = "CANARY-salt"
UNVOUCHED = {"LINEAGE_ASSUME_UNCHANGED": "false"}
READ_TABLES = """
import duckdb, json, sys
sql = duckdb.connect(sys.argv[1], read_only=True).sql
names = sql("SELECT table_schema || '.' || table_name FROM information_schema.tables").fetchall()
rows = {name: sql(f"SELECT to_json(t) FROM {name} t").fetchone() for name, in names}
print(json.dumps({name: json.loads(row[0]) for name, row in rows.items()}))
"""
NOTES = {"properties": {"id": {"type": "integer"}, "note": {"type": "string"}}}
# Logs nothing and cannot discover.
SILENT_TAP = "#!/bin/sh\n" + "".join(
    f"echo '{json.dumps(message | {'stream': 'notes'})}'\n"
    for message in (
        {"type": "SCHEMA", "schema": NOTES, "key_properties": ["id"]},
        *({"type": "RECORD", "record": {"id": n, "note": "ROWDATA"}} for n in range(3)),
    )
)


def plugin(name, executable, **definition):
    return {
        "name": name,
        "namespace": name.replace("-", "_"),
        "executable": str(executable),
        **definition,
    }


def mapping(name, **customers):
    config = {"stream_maps": {"customers": customers}, "stream_map_config": {"salt": SALT}}
    return {"name": name, "config": config}


@dataclass
class Shop:
    project: MeltanoProject
    program: Path
    duckdb: Path

    def meltano(self, *arguments, **options):
        return self.project.run(self.program, *arguments, **options)

    def warehouse(self):
        """The first row of each table."""
        return json.loads(
            run(self.duckdb, "-c", READ_TABLES, self.project.root / "wh.duckdb").stdout
        )

    def runs(self, root=None):
        done = cli("--all-environments", cwd=root or self.project.root, env=UNVOUCHED)
        return pipelines(parse_events(done.stdout))


def make_shop(root, program):
    def script(name, text):
        (root / name).write_text(text)
        (root / name).chmod(0o755)
        return root / name

    project = MeltanoProject.create(root)
    row = {"name": "ROWDATA name", "email": "ROWDATA address", "ssn": "ROWDATA number"}
    (root / "customers.jsonl").write_text(
        "".join(f"{json.dumps(row | {'id': n})}\n" for n in range(3))
    )
    tap = connector(
        "tap-jsonl",
        *("tap-jsonl==0.3.1", "singer-sdk==0.53.7"),
        variant="pypi",
        capabilities=["catalog", "discover", "stream-maps"],
        settings=[{"name": "url", "sensitive": True}],
        config={"path": "customers.jsonl", "stream_name": "customers", "primary_keys": ["id"]}
        | {"url": "https://CANARY.invalid", "token": "CANARY"},
        select=["customers.id", "customers.name", "customers.email"],
    )
    loader = connector(
        "target-duckdb",
        *("target-duckdb==0.8.0", "duckdb==1.5.6"),
        variant="jwills",
        settings=[{"name": "default_target_schema", "value": "raw"}],
        config={"path": "wh.duckdb"},
    )
    mappings = [
        mapping("hash", contact=f"md5(name + config['salt'] + '{SALT}')"),
        # Meltano 3.4 does not expand it.
        mapping("copy", contact="$CONTACT" if program == meltano_of(None) else "email"),
    ]
    with (root / ".env").open("a") as variables:
        variables.write("CONTACT=email\nUNQUOTED=CANARY_salt\n")
    silent = mapping("silent", key="md5(name + $UNQUOTED)")
    empty = [{"name": "observe", "config": {"stream_maps": {}}}]
    plugins = {
        "extractors": [tap, plugin("tap-silent", script("tap", SILENT_TAP))],
        "loaders": [loader, plugin("target-silent", script("sink", "#!/bin/sh\ncat >/dev/null\n"))],
        "mappers": [
            plugin("transformer", BIN / "meltano-map-transform", mappings=mappings),
            plugin("mapper-lineage", BIN / "mapper-lineage", mappings=empty),
            plugin("cat", script("cat", "#!/bin/sh\ncat\n"), mappings=[silent]),
        ],
        "utilities": [lineage_utility()],
    }
    other_columns = {
        "plugins": {
            "extractors": [{"name": "tap-jsonl", "select": ["customers.id", "customers.ssn"]}]
        }
    }
    project.write(
        project.read()
        | {
            "plugins": plugins,
            "environments": [{"name": "dev"}, {"name": "prod", "config": other_columns}],
            "jobs": [{"name": "load", "tasks": ["tap-jsonl target-duckdb"]}],
            "schedules": [
                {"name": "nightly", "interval": "@daily", "job": "load", "env": schema("night")}
            ],
        }
    )
    return Shop(project, program, Path(loader["executable"]).with_name("python"))


def schema(name):
    return {"TARGET_DUCKDB_DEFAULT_TARGET_SCHEMA": name}


def output_of(found):
    [stream] = found[1].values()
    [output] = stream["outputs"]
    return output


def facet_of(found):
    return found[0]["run"]["facets"]["meltano_pipeline"]


def gaps_of(found):
    facets = [facet_of(found), *(s["run"]["facets"]["meltano_stream"] for s in found[1].values())]
    return [f"{gap['reason']} {gap['fix']}" for facet in facets for gap in facet.get("gaps", ())]


def origins(output, column):
    sources = output["facets"]["columnLineage"]["fields"][column]["inputFields"]
    return [(source["field"], source["transformations"][0]["masking"]) for source in sources]


@pytest.fixture(scope="module", params=["3.4.2", "3.9.5", None], ids=["3.4", "3.9", "4"])
def shop(request, tmp_path_factory):
    """After its runs, the mappings and the load schema are edited."""
    shop = make_shop(tmp_path_factory.mktemp("shop"), meltano_of(request.param))
    shop.meltano(
        *("run", "tap-jsonl", "hash", "copy", "target-duckdb"),
        *("tap-jsonl", "silent", "target-silent", "tap-silent", "observe", "target-duckdb"),
    )
    shop.meltano(
        "--environment",
        "prod",
        "run",
        "--no-state-update",
        "tap-jsonl",
        "target-duckdb",
        env=schema("once"),
    )
    shop.meltano("el", "tap-jsonl", "target-silent", "--state-id", "mine")
    config = shop.project.read()
    config["plugins"]["mappers"][0]["mappings"][1] = mapping("copy", contact="md5(email)")
    config["plugins"]["loaders"][0]["config"]["default_target_schema"] = "elsewhere"
    shop.project.write(config)
    return shop


@pytest.fixture(scope="module")
def runs(shop):
    return shop.runs()


def test_tables_and_columns_are_those_that_the_warehouse_holds(shop, runs):
    loaded = [output_of(run) for run in runs if facet_of(run)["loader"] == "target-duckdb"]
    held = {f"wh.{name}": sorted(row) for name, row in shop.warehouse().items()}
    assert {output["name"]: sorted(columns(output)) for output in loaded} == held
    assert held["wh.once.customers"] == ["_sdc_last_modified", "id", "ssn"]
    assert [run[0]["eventType"] for run in runs] == ["COMPLETE"] * 5


def test_a_mappers_second_mapping_is_told_from_its_first(shop, runs):
    assert shop.warehouse()["raw.customers"]["contact"] == "ROWDATA address"
    assert origins(output_of(runs[0]), "contact") == [("email", False)]
    assert (facet_of(runs[0])["mappings"], gaps_of(runs[0])) == (["hash", "copy"], [])


def test_plugins_that_log_nothing_are_named(runs):
    assert (facet_of(runs[1])["mappings"], facet_of(runs[1])["loader"]) == (
        ["silent"],
        "target-silent",
    )
    assert any("What mapping silent does" in gap for gap in gaps_of(runs[1]))
    assert (facet_of(runs[4])["command"], facet_of(runs[4])["loader"]) == ("el", "target-silent")


def test_a_run_without_state_has_its_environment(runs):
    assert [facet_of(run)["environment"] for run in runs] == ["dev"] * 3 + ["prod", "dev"]


def test_a_fresh_discovery_is_dated(shop):
    lines = map(json.loads, (shop.project.root / "logs" / "meltano.jsonl").read_text().splitlines())
    first = next(line for line in lines if line["event"] == "Lineage record")
    assert not first["catalog_cached"]
    assert first["catalog_discovered"][:10] <= first["timestamp"][:10]


def test_an_empty_mapping_gives_the_columns_of_a_tap_with_no_catalog(runs):
    assert (origins(output_of(runs[2]), "id"), gaps_of(runs[2])) == ([("id", False)], [])


def test_the_log_alone_is_enough(shop, runs, tmp_path):
    shutil.copytree(shop.project.root / "logs", tmp_path / "logs")
    shutil.copy(shop.project.root / "logging.yaml", tmp_path)
    (tmp_path / "meltano.yml").write_text("version: 1")
    assert shop.runs(tmp_path) == runs


def test_no_secret_or_row_reaches_the_log_or_the_store(shop, runs):
    root = shop.project.root
    for file in (*root.glob("logs/*"), *root.glob(".meltano/lineage/*")):
        assert not re.search(b"CANARY|ROWDATA", file.read_bytes()), file


@pytest.mark.postgres
def test_a_schema_from_anywhere_that_meltano_takes_settings(tmp_path, database):
    shop = make_shop(tmp_path, meltano_of(None))
    (tmp_path / "other.env").write_text("TARGET_DUCKDB_DEFAULT_TARGET_SCHEMA=from_file\n")
    shop.meltano("--env-file", "other.env", "run", "load")
    shop.meltano("schedule", "run", "nightly")
    uri = "postgresql+psycopg://{user}:{password}@{host}:{port}/{database}".format(**vars(database))
    system = {"MELTANO_DATABASE_URI": uri}
    setting = ("target-duckdb", "default_target_schema", "stored")
    shop.meltano("config", "set", "--store=db", *setting, env=system)
    shop.meltano("run", "load", env=system)

    tables = ["from_file.customers", "night.customers", "stored.customers"]
    assert sorted(shop.warehouse()) == tables
    assert [output_of(run)["name"] for run in shop.runs()] == [f"wh.{name}" for name in tables]


def test_another_environment_runs_the_tap_while_the_job_is_running(tmp_path):
    shop = make_shop(tmp_path, meltano_of(None))
    config = shop.project.read()
    # The mapper holds the rows back until the other environment has run, as from another shell.
    kept = ("PATH", "XDG_STATE_HOME", "MELTANO_SEND_ANONYMOUS_USAGE_STATS")
    variables = " ".join(
        f'{name}="${name}"' for name in (*kept, "MELTANO_CLI_DISABLE_VERSION_CHECK")
    )
    other = f"env -i {variables} {shop.program} --environment prod run tap-jsonl target-silent"
    (tmp_path / "cat").write_text(f"#!/bin/sh\ncat >held\n{other} >/dev/null 2>&1\ncat held\n")
    config["plugins"]["utilities"][0]["config"] = {
        "connectors": {"cat": {"like": "transform-field"}}
    }
    shop.project.write(config)
    shop.meltano("run", "tap-jsonl", "silent", "target-duckdb")

    first, second = shop.runs()
    assert second[0]["eventTime"] < first[0]["eventTime"]
    assert sorted(columns(output_of(first))) == sorted(shop.warehouse()["raw.customers"])
    assert sorted(columns(second[1]["customers"]["inputs"][0])) == ["id", "ssn"]


def test_a_central_job_reads_what_a_container_printed(tmp_path):
    shop = make_shop(tmp_path / "container", meltano_of(None))
    config = shop.project.root / "logging.yaml"  # With the console that `initialize` writes.
    config.write_text(
        re.sub(r"(formatters:\n  |formatter: )console", r"\1meltano_default", config.read_text())
    )
    central = shutil.copytree(shop.project.root, tmp_path / "central")
    printed = shop.meltano(
        *("run", "tap-jsonl", "hash", "target-duckdb"),
        env={"MELTANO_CLI_LOG_FORMAT": "json", **schema("once")},
    ).stderr
    on_text = shop.meltano("run", "tap-silent", "target-silent").stderr
    assert (printed.count("Lineage record"), on_text.count("Lineage record")) == (3, 0)
    assert "CANARY" not in printed
    expected = shop.runs()[0]
    assert output_of(expected)["name"].endswith("once.customers")

    for wrapping in ("docker", "cloud-logging"):
        shutil.rmtree(central / ".meltano", ignore_errors=True)
        (central / "logs" / "meltano.jsonl").write_text("".join(wrap(printed, wrapping)))
        [found] = shop.runs(central)
        assert (found[0]["eventType"], found[0]["run"]["runId"]) == (
            "COMPLETE",
            expected[0]["run"]["runId"],
        )
        assert edges(output_of(found)) == edges(output_of(expected))
        assert output_of(found)["name"] == output_of(expected)["name"]
