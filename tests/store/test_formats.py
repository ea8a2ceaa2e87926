"""What each released format stored opens whole. The release itself wrote the samples."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from functools import cache

import msgspec
import pytest

from meltano_lineage import protocol
from meltano_lineage.events import encode
from meltano_lineage.graph import Graph, find, up
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.store.sqlite import SqliteDatabase
from meltano_lineage.store.tables import FORMAT_VERSION
from tests.support.environment import CHECKOUT
from tests.support.events import is_definition
from tests.support.stored_fields import ROOTS, described_fields, described_tables

FORMATS = CHECKOUT / "tests" / "formats"
CURRENT = FORMATS / str(FORMAT_VERSION)
SAMPLES = sorted(path.parent for path in FORMATS.glob("*/*/lineage.db.gz"))
BODIES = """
SELECT 'runs.body(' || kind || ')', body FROM runs
UNION SELECT 'runs.parent', parent FROM runs WHERE parent NOT NULL
UNION SELECT 'setups.body(' || kind || ')', setups.body FROM setups JOIN runs ON setup = digest
"""
SINCE_FORMAT_2 = """
SELECT 'filled.body(tables)', body FROM (SELECT body FROM filled UNION SELECT body FROM left_behind)
UNION SELECT 'setups.body(dbt)', CAST('{"nodes":{"node":' || body || '}}' AS BLOB) FROM dbt_nodes
"""
NEEDS_MIGRATION = "This needs a new store format: see CONTRIBUTING.md."


def name_of(sample):
    return f"{sample.parent.name}-{sample.name}"


every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=name_of)


def unpack(sample, root):
    """A project that has only this store. Gives the store's folder."""
    (store := root / ".meltano" / "lineage").mkdir(parents=True)
    (root / "meltano.yml").write_text("environments: [{name: dev}]")
    (store / "lineage.db").write_bytes(gzip.decompress((sample / "lineage.db.gz").read_bytes()))
    return store


@pytest.fixture(scope="module")
def bodies(tmp_path_factory):
    """Gives each JSON text in a sample's store, with the name of its type in `ROOTS`."""

    @cache
    def read(sample):
        path = unpack(sample, tmp_path_factory.mktemp("sample")) / "lineage.db"
        with closing(sqlite3.connect(path)) as store:
            found = store.execute(BODIES).fetchall()
            if sample.parent.name != "1":
                found += store.execute(SINCE_FORMAT_2).fetchall()
            for key, body in store.execute("SELECT key, body FROM documents"):
                [root] = [r for r in ROOTS if r.removeprefix("documents(")[:-1] in key]
                found.append((root, body))
        return found

    return read


def values_at(path, values):
    """Follow a path of fields.txt, such as `.hops[].read{}`."""
    for name, index, step in re.findall(r"\.(\w+)|\[(\d+)\]|(\[\]|\{\})", path):
        owners = [value for value in values if value]
        if name:
            values = [owner[name] for owner in owners if name in owner]
        elif index:
            values = [owner[int(index)] for owner in owners]
        else:
            values = [v for owner in owners for v in (owner.values() if step == "{}" else owner)]
    return values


def without_additions(new, old):
    """`new`, less the members that `old` does not have."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(new[key], old[key]) for key in new if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def comparable(line):
    """An event, less the release's number and the wording of gaps, which golden files hold."""
    text = re.sub(r"(urn:meltano-lineage:\d|meltano-lineage:/)[^\"]*", "", line.decode())
    return json.loads(text, object_hook=_comparable)


def _comparable(member):
    """The release kept more literals, lacked two facets, and wrote definitions as job events."""
    member.pop("processing_engine", None)
    member.pop("jobDependencies", None)
    if "eventType" in member and is_definition(member):
        del member["job"]["facets"]["meltano_transform"]["isDefinition"]
        del member["eventType"], member["run"]
        member["schemaURL"] = member["schemaURL"].replace("RunEvent", "JobEvent")
    for key in {"query", "transformationDescription", "description"} & member.keys():
        if key != "description" or "masking" in member:
            member[key] = re.sub(r"\b\d+(\.\d+)?\b", "'***'", member[key])
    return "gap" if member.keys() == {"reason", "fix"} else member


def test_no_stored_field_changes_within_a_format():
    frozen = (CURRENT / "fields.txt").read_text().splitlines()
    assert sorted(described_fields()) == frozen, NEEDS_MIGRATION


@pytest.mark.parametrize("sample", [None, *SAMPLES], ids=lambda s: name_of(s) if s else "new")
def test_every_store_has_the_tables_of_the_current_format_once_opened(sample, tmp_path):
    frozen = (CURRENT / "tables.txt").read_text().splitlines()
    with closing(SqliteDatabase(unpack(sample, tmp_path) if sample else tmp_path)) as database:
        assert list(described_tables(database)) == frozen, NEEDS_MIGRATION
        assert database.rows("PRAGMA user_version") == [(FORMAT_VERSION,)]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_formats_samples_hold_every_field_with_a_value_that_is_not_its_default(version, bodies):
    folder, stored, missing = FORMATS / str(version), {}, []
    for sample in (sample for sample in SAMPLES if sample.parent == folder):
        for root, body in bodies(sample):
            stored.setdefault(root, []).append(json.loads(body))
    for line in (folder / "fields.txt").read_text().splitlines():
        root, path, kind, default = re.fullmatch(
            r"(runs\.parent|.*?\))(.*?): (.*), (?:required|default (.*))", line
        ).groups(default="null")
        is_constant = kind == repr(json.loads(default))
        values = values_at(path, stored.get(root, []))
        if not is_constant and all(value == json.loads(default) for value in values):
            missing.append(line)
    assert missing == []


@every_sample
def test_everything_stored_is_read_and_written_back_whole(sample, bodies):
    for root, body in bodies(sample):
        again = msgspec.json.encode(msgspec.json.decode(body, type=ROOTS[root]))
        assert without_additions(json.loads(again), json.loads(body)) == json.loads(body)
        if sample.parent == CURRENT and root.startswith("setups"):
            assert again == body  # A job whose setup has another digest is published again.


@every_sample
def test_a_store_gives_the_events_that_it_gave_and_has_nothing_pending(sample, tmp_path, golden):
    store = unpack(sample, tmp_path)
    with History(Project(tmp_path)) as history, closing(SqliteDatabase(store)) as database:
        [(destination,)] = database.rows("SELECT name FROM destinations")
        assert history.deliveries(destination, "dev").pending(history.select("dev")) == {}
        events = list(history.events())
    released = gzip.decompress((sample / "events.jsonl.gz").read_bytes()).splitlines()
    assert [comparable(encode(event)) for event in events] == list(map(comparable, released))
    golden.check_events(f"stores/{name_of(sample)}", events, tmp_path)


def test_an_event_file_leads_from_sql_through_dbt_and_the_mappers_to_the_source():
    graph = Graph.load(FORMATS / "1" / "demo" / "events.jsonl.gz")
    walk = up(graph, find(graph, "keys.contact_key"), values_only=True)
    assert str(walk.nodes[-1]).endswith("customers.jsonl.email")
    assert [edge.kind for edge in walk.edges] == ["copied", "copied", "copied", "masked"]


def test_lineage_lines_are_read_whole():
    files = FORMATS.glob("*/lineage-lines.txt")
    payloads = [t.removeprefix(protocol.MARKER) for f in files for t in f.read_text().splitlines()]
    assert payloads
    for payload in payloads:
        assert msgspec.to_builtins(protocol.parse(payload)) == json.loads(payload)
