"""What the log adds to a rule, and columns that need care."""

import pytest

from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.loads import Loads
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from meltano_lineage.store.evidence.pipelines import Connector
from meltano_lineage.store.evidence.runs import LoggedLoad

TEXT = {"type": "string"}
SERVER = {"host": "db", "dbname": "dw", "default_target_schema": "raw"}


def loader(rule="target-postgres--transferwise", **settings):
    return Connector("target-x", "target-x", rule=rule, settings=SERVER | settings, directory="/p")


def table(connector, stream, *loads, **properties):
    return stream_target(connector, stream, {"properties": properties}, Loads(loads)).tables[0]


def test_a_logged_schema_outranks_the_config():
    load = LoggedLoad(schema="Nightly", table="orders", rows=3)
    found = table(loader(), "public-orders", LoggedLoad(schema="Nightly", table="users"), load)
    assert (found.dataset.name, found.load) == ("dw.nightly.orders", load)


def test_a_logged_schema_stands_in_for_an_unset_variable():
    unset = {"default_target_schema": ("SCHEMA",)}
    connector = Connector("t", "t", None, "target-postgres--transferwise", SERVER, "/p", unset)
    found = stream_target(connector, "orders", None, [LoggedLoad(schema="s", table="orders")])
    assert (found.tables[0].dataset.name, found.gaps) == ("dw.s.orders", ())


def test_another_streams_table_is_not_taken():
    connector = loader(schema_mapping={"a": "mapped"})
    load = LoggedLoad(schema="mapped", table="orders")
    assert table(connector, "a-orders", load).load == load
    other = table(connector, "b-orders", load)
    assert (other.dataset.name, other.load) == ("dw.raw.orders", None)


def test_a_long_table_name_is_cut_as_postgres_cuts_it():
    load = LoggedLoad(schema="raw", table="é" * 40)
    found = table(loader(), "é" * 40, load)
    assert (found.dataset.name, found.load) == ("dw.raw." + "é" * 31, load)


def test_redshift_logs_its_staging_table():
    load = LoggedLoad(schema="raw", table="STG_ORDERS", rows=2)
    found = table(loader("target-redshift--transferwise"), "orders", load)
    assert (found.dataset.name, found.load) == ("dw.raw.orders", load)


@pytest.mark.parametrize(
    ("scheme", "logged", "name"),
    [
        ("{stream_name}.csv", "/cwd/out/orders.csv", "/cwd/out/orders.csv"),
        ("{stream_name}.csv", "/cwd/out/old_orders.csv", "/p/out/orders.csv"),
        ("{stream_name}/{timestamp}.csv", "/cwd/orders/2027-01-02.T092209.csv", "/cwd/orders"),
        ("day={datestamp}/{stream_name}.csv", "/cwd/day=2027-01-02/orders.csv", "/cwd/orders.csv"),
        ("{timestamp}_{stream_name}.csv", "/c/2027-01-02.T092209_orders.csv", "/c/orders.csv"),
    ],
)
def test_a_logged_file_gives_the_directory(scheme, logged, name):
    connector = loader("target-csv--meltanolabs", output_path="out", file_naming_scheme=scheme)
    assert table(connector, "orders", LoggedLoad(path=logged)).dataset.name == name


def test_colliding_columns_get_no_source():
    found = stream_target(loader(), "s", {"properties": {"Name": TEXT, "name": TEXT}})
    assert found.tables[0].columns == [LoadedColumn("name", "string")]
    assert "column name name" in found.gaps[0].reason


def test_a_loader_overwrites_its_own_columns_but_for_deletions():
    connector = loader(add_metadata_columns=True)
    found = table(connector, "s", _sdc_batched_at=TEXT, _sdc_deleted_at=TEXT)
    assert {column.name: column.sources for column in found.columns} == {
        "_sdc_deleted_at": (("_sdc_deleted_at",),),
        "_sdc_extracted_at": (),
        "_sdc_batched_at": (),
    }


def test_datamill_splits_types_and_nests_child_tables():
    connector = loader("target-postgres--datamill-co", postgres_host="db", postgres_database="dw")
    line = {"type": "object", "properties": {"Tags": {"type": "array", "items": TEXT}}}
    properties = {"n": {"type": ["string", "integer"]}, "lines": {"type": "array", "items": line}}
    found = stream_target(connector, "s", {"properties": properties})
    assert {
        each.dataset.name: {
            column.name: column.sources for column in each.columns if column.sources
        }
        for each in found.tables
    } == {
        "dw.public.s": {"n__s": (("n",),), "n__i": (("n",),)},
        "dw.public.s__lines": {},
        "dw.public.s__lines__tags": {"_sdc_value": (("lines", "Tags"),)},
    }
