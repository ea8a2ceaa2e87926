"""What each released format version stored opens whole. The samples are of the demo project."""

import gzip
import json

import msgspec
import pytest

from meltano_lineage import protocol
from meltano_lineage.graph import Graph, find, up
from meltano_lineage.history import History
from meltano_lineage.logs.reader import ReaderState
from meltano_lineage.project import Project
from meltano_lineage.store import Database
from meltano_lineage.store.database import FORMAT_VERSION
from tests.support.environment import CHECKOUT
from tests.support.stored_fields import described_fields

SAMPLES = CHECKOUT / "tests" / "formats"
every_version = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def contents(graph):
    runs = [(r.job, r.started, r.result, r.rows_read, r.rows_written) for r in graph.runs]
    edges = {edge for dataset in graph.datasets for edge in graph.column_edges(dataset)}
    return runs, edges, [graph.info(dataset) for dataset in graph.datasets]


def test_no_stored_field_changes_within_a_format_version():
    """A change needs a higher FORMAT_VERSION, a migration, and that version's own samples."""
    frozen = (SAMPLES / str(FORMAT_VERSION) / "fields.txt").read_text().splitlines()
    assert sorted(described_fields()) == frozen


@every_version
def test_a_store_gives_the_lineage_that_it_gave_and_has_nothing_pending(version, tmp_path, golden):
    sample = SAMPLES / str(version)
    (tmp_path / "meltano.yml").write_text("environments: [{name: dev}]")
    (store := tmp_path / ".meltano" / "lineage").mkdir(parents=True)
    (store / "lineage.db").write_bytes(gzip.decompress((sample / "lineage.db.gz").read_bytes()))
    with History(Project(tmp_path)) as history:
        graph, database = Graph.from_events(history.events()), Database(store)
        [(destination,)] = database.rows("SELECT name FROM destinations")
        assert history.deliveries(destination, "dev").pending(history.select("dev")) == {}
        assert database.document("log reader", ReaderState).cursors
        database.close()
        golden.check_events(f"store-{version}", history.events(), tmp_path)
    assert contents(graph) == contents(Graph.load(sample / "events.jsonl.gz"))


@every_version
def test_an_event_file_leads_from_sql_through_dbt_and_the_mappers_to_the_source(version):
    graph = Graph.load(SAMPLES / str(version) / "events.jsonl.gz")
    walk = up(graph, find(graph, "keys.contact_key"), values_only=True)
    assert str(walk.nodes[-1]).endswith("customers.jsonl.email")
    assert [edge.kind for edge in walk.edges] == ["copied", "copied", "copied", "masked"]


@every_version
def test_lineage_lines_are_read_whole(version):
    for text in (SAMPLES / str(version) / "lineage-lines.txt").read_text().splitlines():
        payload = text.removeprefix(protocol.MARKER)
        assert msgspec.to_builtins(protocol.parse(payload)) == json.loads(payload)
