"""What the log adds to a rule, and columns that need care."""

import pytest

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.logs.loads import parse_load
from meltano_lineage.sources.pipelines.connectors.layouts import LoadedColumn
from meltano_lineage.sources.pipelines.connectors.loads import Loads
from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from meltano_lineage.store.evidence.pipelines import Connector
from meltano_lineage.store.evidence.runs import LoggedLoad
from tests.support.connectors import captured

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


@pytest.mark.parametrize(
    ("stream", "path", "name"),
    [
        ("orders", "/o/eu_orders-2027-01-02.T092209.csv", "/o/eu_orders.csv"),
        ("orders", "/123456789012/day=2027-01-02/orders.csv", "/123456789012/orders.csv"),
        ("sales_20260131", "/o/2027-01-02/sales_20260131.csv", "/o/sales_20260131.csv"),
    ],
)
def test_a_logged_file_stands_in_for_an_unknown_naming_scheme(stream, path, name):
    unset = {"file_naming_scheme": ("REGION",)}
    connector = Connector("t", "t", None, "target-csv--meltanolabs", {}, "/p", unset)
    lines = [
        parse_load(f"Writing to destination file '{path}'...", f"target-csv.{stream}"),
        parse_load(
            f"INFO | target-csv.old_{stream}  | Writing to destination file '/o/old.csv'..."
        ),
    ]
    loads = [line.target for line in lines]
    assert table(connector, stream, *loads).dataset.name == name
    assert table(connector, f"old_{stream}", *loads).dataset.name == "/o/old.csv"
    assert "$REGION" in stream_target(connector, "empty", None, loads).gaps[0].reason


def test_a_logged_table_keeps_its_name_on_an_unknown_server():
    connector = Connector("t", "t", None, "target-duckdb--meltanolabs", {}, "/p", {"path": ("DB",)})
    found = stream_target(connector, "orders", None, [LoggedLoad("wh", "raw", "orders")])
    assert found.tables[0].dataset == DatasetName("t", "wh.raw.orders")
    assert "$DB" in found.gaps[0].reason


def test_target_s3s_bucket_is_kept_although_the_hub_marks_it_sensitive(tmp_path):
    aws = {"aws_bucket": "lake", "aws_secret_access_key": "CANARY"}
    marked = [{"name": f"cloud_provider.aws.{name}", "sensitive": True} for name in aws]
    plugin = {"name": "target-s3", "namespace": "s3", "variant": "crowemi", "settings": marked}
    connector = captured(tmp_path, plugin | {"config": {"cloud_provider": {"aws": aws}}})
    assert table(connector, "orders").dataset == DatasetName("s3://lake", "None/orders")
    assert "CANARY" not in repr(connector)


@pytest.mark.parametrize(("depth", "owner"), [(0, "OWNER"), (1, "OWNER__NAME")])
def test_pipelinewise_snowflake_keeps_untyped_properties_and_unions(depth, owner):
    rule, null = "target-snowflake--transferwise", {"type": "null"}
    found = table(
        loader(rule, account="a-b", data_flattening_max_level=depth),
        "s",
        old_value={},
        amount={"anyOf": [{"type": "number"}, null]},
        note={"anyOf": [null, TEXT]},
        owner={"anyOf": [null, {"type": "object", "properties": {"name": TEXT}}]},
    )
    assert [c.name for c in found.columns if c.sources] == ["OLD_VALUE", "AMOUNT", "NOTE", owner]
