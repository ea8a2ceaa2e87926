"""Whatever a plugin logged is explained by the lineage, or is a gap."""

import json
import re
import shutil

import pytest

from tests.support.events import columns, edges, pipelines, rows_loaded, rows_read
from tests.support.recordings import RECORDINGS, Recording

FAULTS = RECORDINGS / "faults"
SAME = {"id": ["id"], "email": ["email"], "total": ["total"]}
SDK, MYSQL, POSTGRES = (
    "google-cloud-preset",
    "mysql-same-table-two-databases",
    "postgres-log-based-beside-full-table",
)
METADATA = (
    "_sdc_extracted_at, _sdc_received_at, _sdc_batched_at, _sdc_deleted_at, _sdc_sequence, "
    "_sdc_table_version, _sdc_sync_started_at"
)


class Case(Recording):
    def runs(self):
        return pipelines(self.events("--log-file", self.log))

    def rewrite(self, old, new):
        text = self.log.read_text()
        assert old in text
        self.log.write_text(text.replace(old, new))

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def write(self, lines):
        self.log.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def drop(self, text):
        self.write([line for line in self.lines() if text not in json.dumps(line)])

    def say(self, side, *texts, **keys):
        """Add lines of the `producer` or the `consumer`, after its last."""
        lines = self.lines()
        at = max(number for number, line in enumerate(lines) if line.get(side))
        model = {key: value for key, value in lines[at].items() if key != "metric_info"}
        key = "event" if "event" in model else "message"
        lines[at + 1 : at + 1] = [model | {key: text} | keys for text in texts]
        self.write(lines)

    def cache_catalog(self):
        self.drop("discovery")

    def insert(self, names, stream="deals"):
        table = "f66d473c_3d72_4009_b34a_03cf4db0586b"
        text = f"Inserting with SQL: INSERT INTO {table} ({names}, {METADATA}) VALUES ('ROWDATA')"
        self.say("consumer", text, plugin_logger=stream and f"target-postgres.{stream}")


@pytest.fixture
def case(tmp_path):
    return lambda name: Case(shutil.copytree(FAULTS / name, tmp_path / name))


def gaps(event):
    facets = event["run"]["facets"]
    own = facets.get("meltano_stream") or facets["meltano_pipeline"]
    return " ".join(gap["reason"] for gap in own.get("gaps", ()))


def count(value, **tags):
    return "METRIC: " + json.dumps({"metric": "record_count", "value": value, "tags": tags})


@pytest.mark.parametrize("name", sorted(p.parent.name for p in FAULTS.glob("*/expected.json")))
def test_a_run_has_exactly_the_expected_edges(case, name):
    project = case(name)
    expected = json.loads((project.root / "expected.json").read_text())
    [(end, streams)] = pipelines(project.events(*expected["args"]))
    assert (end["eventType"], gaps(end)) == ("COMPLETE", "")
    found = {"{namespace} {name}".format(**s["outputs"][0]): s for s in streams.values()}
    assert found.keys() == {edge["to"] for edge in expected["edges"]}
    for edge in expected["edges"]:
        stream = found[edge["to"]]
        [output] = stream["outputs"]
        assert ["{namespace} {name}".format(**each) for each in stream["inputs"]] == edge["from"]
        assert (edges(output), rows_loaded(output)) == (edge["columns"], edge["loaded"])
        assert rows_read(stream) == edge.get("read", rows_read(stream))


def test_the_version_that_a_loader_logs_limits_its_rule(case):
    project = case(SDK)
    shutil.rmtree(project.root / "plugins")  # The lock file sets `add_record_metadata`.
    project.say("consumer", "target-postgres v0.0.4, Meltano SDK v0.17.0")
    [(_, streams)] = project.runs()
    assert {"at version 0.0.4" in gaps(stream) for stream in streams.values()} == {True}


def test_real_mysql_through_changes_under_a_cached_catalog(case):
    project = case("mysql-changes")
    for (end, streams), truth in zip(project.runs(), project.truth["runs"], strict=True):
        found = {
            stream["inputs"][0]["name"]: (output["name"], edges(output), rows_loaded(output))
            for stream in streams.values()
            for output in stream["outputs"]
        }
        assert found == {
            source: (f"dwh.{load['table']}", {c: [c] for c in load["columns"]}, load["rows"])
            for source, load in truth.items()
        }
        assert not any(map(gaps, [end, *streams.values()]))
    assert "_sdc_deleted_at" in columns(streams["shop_eu-events"]["outputs"][0])


def test_runs_of_one_shape_each_name_the_date_of_their_own_catalog(case):
    project = case("mysql-changes")
    later = project.log.read_text()
    earlier = re.sub(r'(?<="run_id": ")\w{4}', "0000", later).replace('"2027-', '"2026-')
    project.log.write_text(earlier + later)
    years = [
        set(re.findall(r"catalog discovered at (\d{4})", json.dumps(streams)))
        for _, streams in project.runs()
    ]
    half = len(years) // 2
    assert (set().union(*years[:half]), set().union(*years[half:])) == ({"2026"}, {"2027"})


def test_a_cached_catalog_that_the_tap_follows_is_advice(case):
    project = case("mysql-changes")
    learned = project.runs()[1][1]["shop_eu-events"]["run"]["facets"]["meltano_stream"]
    assert any(each.startswith("the catalog discovered at 2027") for each in learned["learnedFrom"])
    said = " ".join(project.cli("check", "--log-file", project.log).stdout.split())
    assert "tap-mysql last ran with the catalog discovered at 2027" in said
    assert "use_cached_catalog: false" in said


def test_a_column_that_only_an_earlier_run_named_is_kept_with_a_gap(case):
    project = case("mysql-changes")
    lines = project.lines()
    last = max(n for n, line in enumerate(lines) if "Difference detected" in line["event"])
    project.write(lines[:last] + lines[last + 1 :])
    events = project.runs()[2][1]["shop_eu-events"]
    assert edges(events["outputs"][0])["device"] == ["device"]
    assert "may have read other columns" in gaps(events)


def test_a_new_column_that_the_tap_ignores_has_no_edge(case):
    project = case(MYSQL)
    project.say(
        "producer",
        "Stream `shop_eu-orders`: Difference detected between event and schema: {'ssn'}",
        "Stream `shop_eu-orders`: Not running discovery. Ignoring all detected columns in {'ssn'}",
    )
    assert edges(project.runs()[0][1]["shop_eu-orders"]["outputs"][0]) == SAME


@pytest.mark.parametrize("times", [1, 2])
def test_a_column_that_is_gone_from_one_or_both_of_two_tables(case, times):
    project = case(MYSQL)
    project.say("producer", *["Columns {'email'} were selected but do not exist."] * times)
    for stream in project.runs()[0][1].values():
        assert edges(stream["outputs"][0]) == {"id": ["id"], "total": ["total"]}
        assert ("email" in columns(stream["outputs"][0])) == (times == 1)
        assert ("no longer finds email" in gaps(stream)) == (times == 1)


def test_a_table_that_is_gone_is_not_synced(case):
    project = case(MYSQL)
    project.drop("shop_us")
    project.drop("us.")
    project.say("producer", "Database shop_us table orders was selected but does not exist")
    [(end, streams)] = project.runs()
    assert (list(streams), gaps(end)) == (["shop_eu-orders"], "")


def test_a_count_that_fits_two_tables_goes_to_neither(case):
    project = case(MYSQL)
    project.rewrite('\\"database\\"', '\\"server\\"')
    [(_, streams)] = project.runs()
    assert {n: (rows_read(s), rows_loaded(*s["outputs"])) for n, s in streams.items()} == {
        "shop_eu-orders": (None, 3),
        "shop_us-orders": (None, 4),
    }


@pytest.mark.parametrize("tags", [{"endpoint": "search"}, {"database": "crm", "table": "search"}])
@pytest.mark.parametrize("is_loader_silent", [False, True])
def test_a_tag_that_the_catalog_lacks_is_no_stream(case, tags, is_loader_silent):
    project = case(SDK)
    project.say("producer", count(9, **tags))
    if is_loader_silent:
        project.drop('"consumer": true')
    [(end, streams)] = project.runs()
    assert {name: rows_read(stream) for name, stream in streams.items()} == {"deals": 3}
    assert ("search, which is not a selected stream" in gaps(end)) == is_loader_silent


def test_a_tap_that_counts_only_endpoints_has_synced_its_selection(case):
    project = case(SDK)
    project.drop("'deals'")
    project.drop("METRIC: ")
    project.say("producer", count(3, endpoint="search"))
    [(end, streams)] = project.runs()
    assert (list(streams), gaps(end)) == (["deals"], "")
    assert edges(streams["deals"]["outputs"][0]) == SAME


def test_without_a_catalog_the_loader_tells_a_tag_from_a_stream(case):
    project = case(SDK)
    shutil.rmtree(project.root / ".meltano")
    project.say("producer", count(9, endpoint="search"), count(2, endpoint="notes"))
    project.say("consumer", count(2, stream="notes"))
    assert list(project.runs()[0][1]) == ["deals", "notes"]


@pytest.mark.parametrize(
    "line",
    [
        "Loading 2 rows into 'raw.\"audit\"'",
        'Table \'"audit"\' does not exist. Creating... CREATE TABLE IF NOT EXISTS raw."audit" '
        '("id" integer, PRIMARY KEY ("id"))',
        'Adding column: ALTER TABLE raw."audit" ADD COLUMN "who" character varying',
    ],
)
def test_a_table_that_no_stream_explains_is_a_gap(case, line):
    project = case(POSTGRES)
    project.say("consumer", line)
    [(end, streams)] = project.runs()
    assert "wrote raw.audit, which no stream" in gaps(end)
    assert len(streams) == 2


def test_a_stream_that_only_the_loader_counted_is_a_gap(case):
    project = case(SDK)
    project.say("consumer", count(2, stream="audit"))
    assert "received as audit" in gaps(project.runs()[0][0])


def test_a_rediscovering_tap_has_a_gap_only_with_a_cached_catalog(case):
    project = case(POSTGRES)
    assert not any(map(gaps, project.runs()[0][1].values()))
    shutil.rmtree(project.root / ".meltano/lineage")
    project.cache_catalog()
    assert "a catalog that may be older than the run" in gaps(project.runs()[0][1]["public-orders"])


def test_inserted_columns_correct_a_cached_catalog(case):
    project = case(SDK)
    project.cache_catalog()
    project.insert('id, total, "E ""mail"""')
    deals = project.runs()[0][1]["deals"]
    assert edges(deals["outputs"][0]) == {c: [c] for c in ("id", "total", 'E "mail"')}
    assert (columns(deals["inputs"][0]), gaps(deals)) == (["id", "total", 'E "mail"'], "")
    assert b"ROWDATA" not in project.stored_bytes()


@pytest.mark.parametrize(("name", "is_cached"), [("phone", False), ("a__b", True), ("_at", True)])
def test_an_inserted_column_of_unproven_source_is_a_gap(case, name, is_cached):
    project = case(SDK)
    if is_cached:
        project.cache_catalog()
    project.insert(f"id, email, total, {name}")
    deals = project.runs()[0][1]["deals"]
    assert name in columns(deals["outputs"][0])
    assert edges(deals["outputs"][0]) == SAME
    assert f"wrote {name} to dwh.raw.deals" in gaps(deals)


def with_notes(project):
    """A second stream, of which the loader also counted rows."""
    path = project.root / ".meltano/run/tap-crm/tap.properties.json"
    catalog = json.loads(path.read_text())
    schema = {"properties": {"id": {"type": "integer"}, "body": {"type": "string"}}}
    catalog["streams"].append({"tap_stream_id": "notes", "schema": schema})
    path.write_text(json.dumps(catalog))
    project.cache_catalog()
    for side in ("producer", "consumer"):
        project.say(side, count(2, stream="notes"))
    return project


def loaded(streams):
    return {name: list(edges(stream["outputs"][0])) for name, stream in streams.items()}


def test_one_insert_that_names_no_stream_is_placed_by_elimination(case):
    project = with_notes(case(SDK))
    for names in ("id, total, phone", "id, body"):
        project.insert(names, stream=None)
    [(end, streams)] = project.runs()
    assert loaded(streams) == {"deals": ["id", "total", "phone"], "notes": ["id", "body"]}
    assert not any(map(gaps, [end, *streams.values()]))


def test_two_such_inserts_only_remove_what_neither_has(case):
    project = with_notes(case(SDK))
    for names in ("id, total, phone", "id, body, author"):
        project.insert(names, stream=None)
    [(end, streams)] = project.runs()
    assert loaded(streams) == {"deals": ["id", "total"], "notes": ["id", "body"]}
    assert "author" in gaps(end)
    assert all(map(gaps, streams.values()))


@pytest.mark.parametrize("stream", ["deals", None])
def test_a_run_with_no_rows_keeps_the_columns_that_the_last_inserted(case, stream):
    project = case(SDK)
    project.cache_catalog()
    idle = [line for line in project.lines() if not line.get("consumer")]
    project.insert("id, total, phone", stream)
    project.write(project.lines() + json.loads(json.dumps(idle).replace("-01-02T", "-01-03T")))
    _, (_, streams) = project.runs()
    assert loaded(streams) == {"deals": ["id", "total", "phone"]}
    assert "may have read other columns" in gaps(streams["deals"])


def test_a_dropped_column_that_the_loader_wrote_is_not_said_to_stop(case):
    project = case(SDK)
    maps = {"stream_maps": {"deals": {"email": "__NULL__"}}}
    project.edit(lambda config: config["plugins"]["loaders"][0]["config"].update(maps))
    project.insert("id, email, total")
    deals = project.runs()[0][1]["deals"]
    assert "dropped" not in deals["run"]["facets"]["meltano_stream"]
    assert "wrote email to" in gaps(deals)
