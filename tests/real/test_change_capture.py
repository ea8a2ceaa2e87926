"""PipelineWise's tap-postgres reads changing tables, while Meltano keeps its first catalog."""

import json

import pytest

from tests.support.events import columns, edges, pipelines, rows_loaded
from tests.support.meltano import MeltanoProject, connector, script
from tests.support.recordings import Recording

pytestmark = [pytest.mark.meltano, pytest.mark.postgres]

SHOP = """
CREATE TABLE rates (id int PRIMARY KEY, rate text, note text);
CREATE TABLE visits (id int PRIMARY KEY, page text, note text, at timestamp);
CREATE TABLE orders (id int PRIMARY KEY, total text);
INSERT INTO rates VALUES (1, 'ROWDATA', 'ROWDATA');
INSERT INTO visits VALUES (1, 'ROWDATA', 'ROWDATA', '2001-02-03');
INSERT INTO orders VALUES (1, 'ROWDATA');
"""
CHANGES = """
ALTER TABLE rates DROP note, ADD "Valid FROM" text;
ALTER TABLE visits DROP note, ADD device text;
ALTER TABLE orders ADD "Coupon" text;
"""
METHODS = {
    "public-rates": {"replication-method": "FULL_TABLE"},
    "public-visits": {"replication-method": "INCREMENTAL", "replication-key": "at"},
    "public-orders": {"replication-method": "LOG_BASED"},
}
# Like most taps of files and APIs, it sends the schema that it finds, whatever its catalog says.
OWN_SCHEMA_TAP = """
person = json.load(open("person.json"))
schema = {"type": "object", "properties": dict.fromkeys(person, {"type": ["string", "null"]})}
stream = {"stream": "people", "schema": schema, "key_properties": ["id"]}
if "--discover" in sys.argv:
    print(json.dumps({"streams": [stream | {"tap_stream_id": "people", "metadata": []}]}))
else:
    print(json.dumps(stream | {"type": "SCHEMA"}))
    print(json.dumps({"type": "RECORD", "stream": "people", "record": person}))
"""


def pipelinewise(name, version, database, **definition):
    """With a `pip_url`, without which Meltano would not cache the catalog."""
    requirement = f"pipelinewise-{name}=={version}"
    plugin = connector(name, requirement, "setuptools<80", pip_url=requirement, **definition)
    return plugin | {"config": vars(database) | {"dbname": database.database} | plugin["config"]}


@pytest.fixture(scope="module")
def week(tmp_path_factory, postgres):
    """Four runs, the last with a new catalog, and what the warehouse held after each."""
    shop, warehouse = postgres.create_database("shop"), postgres.create_database("warehouse")
    shop.execute(SHOP)
    slot = f"pipelinewise_{shop.database}"
    shop.execute("SELECT pg_create_logical_replication_slot(%s, 'wal2json')", [slot])
    tap = pipelinewise(
        "tap-postgres",
        "2.1.0",
        shop,
        capabilities=["properties", "discover", "state"],
        config={"filter_schemas": "public", "logical_poll_total_seconds": 2},
        metadata=METHODS,
    )
    loader = pipelinewise(
        "target-postgres", "2.1.2", warehouse, config={"default_target_schema": "raw"}
    )
    project = MeltanoProject.create(
        tmp_path_factory.mktemp("changes"), plugins={"extractors": [tap], "loaders": [loader]}
    )
    tables, checks = [], []
    for number, options in enumerate([[], [], [], ["--refresh-catalog"]]):
        if number == 1:
            shop.execute(CHANGES)
        if number:
            shop.execute("INSERT INTO orders VALUES (%s, 'ROWDATA', 'ROWDATA')", [number + 1])
        project.meltano("run", "--no-install", *options, "tap-postgres", "target-postgres")
        tables.append(warehouse.columns())
        if number >= 2:
            checks.append(Recording(project.root).cli("check", status=int(number == 2)).stdout)
    runs = [streams for _, streams in pipelines(Recording(project.root).events())]
    return project, runs, tables, checks


def gaps(stream):
    return [gap["reason"] for gap in stream["run"]["facets"]["meltano_stream"].get("gaps", ())]


def test_every_run_has_every_table_with_the_columns_that_it_filled(week):
    _, runs, tables, _ = week
    for number, (streams, held) in enumerate(zip(runs, tables, strict=True)):
        outputs = [output for stream in streams.values() for output in stream["outputs"]]
        assert {o["name"]: {*columns(o)} - ({"note"} if number else set()) for o in outputs} == {
            table: {*names} - ({"note"} if number else set()) for table, names in held.items()
        }


@pytest.mark.parametrize("run", [1, 2, 3])
def test_the_taps_queries_settle_dropped_and_new_columns(week, run):
    rates, visits = (week[1][run][f"public-{table}"] for table in ("rates", "visits"))
    assert edges(rates["outputs"][0]) == {
        "id": ["id"],
        "rate": ["rate"],
        "valid from": ["Valid FROM"],
    }
    assert edges(visits["outputs"][0]) == {c: [c] for c in ("id", "page", "at", "device")}
    assert "note" not in columns(rates["inputs"][0]) + columns(visits["inputs"][0])
    assert gaps(rates) == gaps(visits) == []


@pytest.mark.parametrize("run", [1, 2])
def test_a_column_that_only_the_loader_names_is_kept_as_a_gap(week, run):
    orders = week[1][run]["public-orders"]
    [output] = orders["outputs"]
    assert edges(output) == {"id": ["id"], "total": ["total"]}
    assert rows_loaded(output) >= 1
    new, stale = gaps(orders)
    assert "wrote coupon to" in new
    assert "than those of the catalog discovered at 2" in stale


def test_the_fix_that_check_gives_closes_the_gap(week):
    _, runs, _, (before, after) = week
    assert "--refresh-catalog" in before
    assert "no gaps" in after
    assert edges(runs[3]["public-orders"]["outputs"][0])["coupon"] == ["Coupon"]


def test_no_value_is_kept_from_the_queries(week):
    stored = Recording(week[0].root).stored_bytes()
    assert b"2001-02-03" in Recording(week[0].root).log.read_bytes()
    assert b"2001-02-03" not in stored
    assert b"ROWDATA" not in stored


def test_an_sdk_loaders_inserts_reveal_the_columns_that_a_tap_sent(tmp_path, database):
    project = MeltanoProject.create(tmp_path / "project")
    tap = script(project.root, "tap-people", OWN_SCHEMA_TAP)
    tap |= {"pip_url": "tap-people", "capabilities": ["catalog", "discover"]}
    loader = connector(
        "target-postgres",
        "meltanolabs-target-postgres==0.8.1",
        variant="meltanolabs",
        config=vars(database),
    )
    project.write(project.read() | {"plugins": {"extractors": [tap], "loaders": [loader]}})
    for person in ({"id": "1", "fax": "a"}, {"id": "2", "E-mail": "b"}):
        (project.root / "person.json").write_text(json.dumps(person))
        project.meltano("run", "--no-install", "tap-people", "target-postgres")

    _, (_, streams) = pipelines(Recording(project.root).events())
    loaded = database.execute('SELECT fax, "E-mail" FROM melty.people ORDER BY id')
    assert loaded == [("a", None), (None, "b")]
    assert edges(streams["people"]["outputs"][0]) == {"id": ["id"], "E-mail": ["E-mail"]}
    assert gaps(streams["people"]) == []
