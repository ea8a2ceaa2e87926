"""Files and stages that SQL loads or writes."""

from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.sources.pipelines.connectors.file_targets import locate_file
from meltano_lineage.sql import Analyser, Session
from meltano_lineage.store.evidence.runs import LoggedLoad

DB = "postgres://db:5432"
BLOB = "acct.blob.core.windows.net"


def analyse(sql, dialect, *others):
    table = Dataset(DatasetName(DB, "d.s.t"), [Column("k", "any"), Column("v", "any")])
    return Analyser(Warehouse([table, *others])).analyse(sql, Session(dialect, DB, "d", "s"))


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("redshift", "copy t from 's3://k:CANARY@b/in/o-20270101T120000.csv'", "s3://b in/o.csv"),
        ("duckdb", "copy t from 's3a://b/o/*.parquet?s3_secret_access_key=CANARY'", "s3://b o"),
        ("duckdb", "copy t to 'https://b.s3.amazonaws.com/o.csv?sig=CANARY'", "s3://b o.csv"),
        ("duckdb", "copy t to '/out/../o.csv'", "file /o.csv"),
        ("postgres", "copy t to '/out/o.csv'", "file://db /out/o.csv"),
        ("mysql", "load data local infile '/in/o.csv' into table t", "file /in/o.csv"),
        ("mysql", "select k into outfile '/o.csv' from t", "file://db /o.csv"),
        ("tsql", f"copy into t from 'https://{BLOB}/box/o?sig=CANARY'", f"wasbs://box@{BLOB} o"),
        (
            "spark",
            f"insert overwrite directory 'wasbs://box@{BLOB}/o' select 1",
            f"wasbs://box@{BLOB} o",
        ),
        (
            "hive",
            "insert overwrite directory 'hdfs://nn:8020/o' select k from t",
            "hdfs://nn:8020 /o",
        ),
        ("hive", "create external table e (k int) location 's3://b/o/'", "s3://b o"),
        ("snowflake", "copy into t from @st/in/ credentials = (k = 'CANARY')", f"{DB} @d.s.ST/in"),
        ("snowflake", "copy into '@q.st/in' from t", f"{DB} @d.Q.ST/in"),
        ("postgres", "copy t from program '/bin/CANARY'", None),
        ("postgres", "copy t from stdin", None),
        ("duckdb", "copy t to '/dev/stdout'", None),
        ("duckdb", "copy t to 'CANARY.csv'", None),
        ("redshift", "copy t from 's3://k:1/CANARY@b/o'", None),
        ("redshift", "copy t from 's3://b/o/token=CANARY'", None),
        ("snowflake", "copy into t from @~/CANARY", None),
        ("hive", "insert overwrite directory '/CANARY' select k from t", None),
    ],
)
def test_a_location_is_named_without_secrets_or_is_a_gap(dialect, sql, expected):
    [statement] = analyse(sql, dialect)
    names = [each.name for each in (*statement.inputs, statement.output) if each]
    files = [f"{n.namespace} {n.name}" for n in names if n.namespace != DB or n.name[0] == "@"]
    assert files == ([expected] if expected else [])
    assert expected or statement.gaps
    assert b"CANARY" not in msgspec.json.encode(statement)


@given(st.text("/?#;:@=&a1", max_size=6), st.sampled_from(["s3", "https", "abfss"]))
def test_no_password_is_kept(start, scheme):
    statements = analyse(f"copy t from '{scheme}://user:{start}CANARY@host/o'", "duckdb")
    assert b"CANARY" not in msgspec.json.encode(statements)


@pytest.mark.parametrize(("options", "traced"), [("json 'auto'", ["v"]), ("csv", [])])
def test_a_loaded_file_gives_its_columns_only_by_name(options, traced):
    file = Dataset(DatasetName("s3://b", "o.json"), [Column("v", "any"), Column("other", "any")])
    [statement] = analyse(f"copy t from 's3://b/o.json' {options}", "redshift", file)
    assert statement.inputs == [file]
    origins = statement.output.origins
    assert [(o.dataset, o.column) for name in origins for o in origins[name]] == [
        (file.name, name) for name in traced
    ]
    assert bool(statement.gaps) != bool(traced)


def test_a_loaders_file_is_the_one_that_sql_copies():
    path = "s3://b/in/orders-20270101T120000.csv"
    loader = SimpleNamespace(endpoint=None, template=lambda _: "{stream}-{time}.csv")
    loads = SimpleNamespace(files=lambda _: [LoggedLoad(path=path)])
    written, _ = locate_file(loader, None, "orders", loads)
    for location in (path, "s3://b/in/orders-*.csv"):
        [statement] = analyse(f"copy t from '{location}'", "redshift")
        assert [each.name for each in statement.inputs] == [written]
