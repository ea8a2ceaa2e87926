"""Data sources and parameters that would each need another database. Cases are model-labelled."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.core.datasets import Column, DatasetName
from meltano_lineage.core.warehouse import PartlyKnown, Warehouse
from meltano_lineage.settings.utility import DataSourceRule
from meltano_lineage.sources.redash.answers import DataSource, SavedQuery
from meltano_lineage.sources.redash.data_sources import connection_of
from meltano_lineage.sources.redash.queries import analyse_saved
from meltano_lineage.sql.cache import Analyser
from tests.support.redash import NAMESPACE, warehouse

POSTGRES = {"host": "127.0.0.1", "dbname": "logs_dwh_a"}


def analysed(sql, parameters=(), kind="pg", options=POSTGRES, rules=()):
    analyser = Analyser(warehouse())
    source = DataSource(1, "Source", kind, options=options)
    saved = SavedQuery(1, "Query", sql, options={"parameters": list(parameters)})
    return analyse_saved(saved, connection_of(source, rules, analyser.warehouse), analyser)


@pytest.mark.parametrize(
    ("kind", "options", "table", "expected"),
    [
        ("pg", {"host": "db", "dbname": "Dw"}, "t", "postgres://db:5432 Dw.public.t"),
        ("pg", POSTGRES | {"ssh_tunnel": {"ssh_host": "gate"}}, "t", None),
        ("pg", {"dbname": "dw"}, "t", None),
        ("redshift_iam", {"host": "db", "dbname": "dw"}, "s.t", "redshift://db:5439 dw.s.t"),
        ("rds_mysql", {"host": "db", "port": 3307, "db": "shop"}, "t", "mysql://db:3307 shop.t"),
        ("mssql_odbc", {"server": "db", "db": "dw"}, "t", "mssql://db:1433 dw.dbo.t"),
        ("oracle", {"host": "db", "user": "app"}, "t", "oracle://db:1521 APP.T"),
        ("oracle", {"host": "_useservicename", "user": "app"}, "t", None),
        (
            "clickhouse",
            {"url": "https://me:CANARY@db:8443", "dbname": "dw"},
            "t",
            "clickhouse://db:8443 dw.t",
        ),
        ("trino", {"host": "db", "catalog": "hive"}, "s.t", "trino://db:8080 hive.s.t"),
        ("trino", {"host": "db"}, "s.t", None),
        ("presto", {"host": "db"}, "t", "presto://db:8080 hive.default.t"),
        ("databricks", {"host": "db"}, "c.s.t", "databricks://db c.s.t"),
        ("databricks", {"host": "db"}, "s.t", None),
        (
            "athena",
            {"region": "eu-west-1"},
            "s.t",
            "awsathena://athena.eu-west-1.amazonaws.com awsdatacatalog.s.t",
        ),
        (
            "snowflake",
            {"account": "org-acct", "region": "us-west", "database": "dw"},
            "t",
            "snowflake://org-acct DW.PUBLIC.T",
        ),
        (
            "snowflake",
            {"account": "xy1", "region": "eu-west-1", "database": "dw"},
            "s.t",
            "snowflake://xy1.eu-west-1.aws DW.S.T",
        ),
        ("snowflake", {"account": "a-b", "database": "dw.s"}, "t", "snowflake://a-b DW.S.T"),
        ("snowflake", {"account": "a-b", "database": '"Dw".s'}, "t", "snowflake://a-b Dw.S.T"),
        (
            "snowflake",
            {"account": "xy1", "host": "xy1.eu-west-1.snowflakecomputing.com", "database": "dw"},
            "s.t",
            "snowflake://xy1.eu-west-1.aws DW.S.T",
        ),
        ("oracle", {"host": "_UseServiceName", "user": "app"}, "t", None),
        ("pg", {"host": "postgres://me:CANARY@db/dw", "dbname": "dw"}, "t", None),
        ("mssql_odbc", {"server": "db;Pwd=CANARY", "db": "dw"}, "t", None),
        ("bigquery", {"projectId": "p"}, "s.t", "bigquery p.s.t"),
        ("bigquery_gce", {"location": "US"}, "s.t", None),
        ("duckdb", {"dbpath": "/data/dw.duckdb"}, "t", "duckdb:///data/dw.duckdb dw.main.t"),
        ("duckdb", {"dbpath": "md:dw?motherduck_token=CANARY"}, "t", "duckdb://md:dw dw.main.t"),
        ("sqlite", {"dbpath": "/data/dw.db"}, "t", "sqlite:///data/dw.db t"),
        ("salesforce", {"username": "me"}, "t", None),
    ],
)
def test_a_table_is_named_by_its_data_source(kind, options, table, expected):
    query = analysed(f"select a from {table}", kind=kind, options=options)
    names = [f"{each.name.namespace} {each.name.name}" for each in query.tables]
    assert names == ([expected] if expected else [])
    assert bool(query.gaps) == (expected is None)


@pytest.mark.parametrize(
    ("options", "schema"),
    [
        ({"user": "redash"}, "public"),
        ({"user": "raw"}, "raw"),
        ({"user": "raw", "dsn": "options=-csearch_path=other"}, "other"),
        ({"dsn": "options='-c search_path=\"Raw\"'"}, "Raw"),
        ({"dsn": "options='-c search_path=$user,RAW -c jit=off'"}, "raw"),
        ({"dsn": r"options='-c search_path=\"$user\",\\ raw'"}, "raw"),
        ({"dsn": "options=--search-path=raw"}, "raw"),
        ({"dsn": "postgresql://?options=-c%20search_path%3Draw"}, "raw"),
    ],
)
def test_a_bare_name_is_on_the_search_path(options, schema):
    query = analysed("select id from orders", options=POSTGRES | options)
    assert [table.name.name for table in query.tables] == [f"logs_dwh_a.{schema}.orders"]


def test_an_unknown_type_keeps_no_text_until_a_rule_says_that_it_is_sql():
    assert analysed("up{job='CANARY'}", kind="prometheus").script is None
    rule = DataSourceRule("source", "vertica://db:5433", "dw")
    [table] = analysed("select a from s.t", kind="vertica", rules=[rule]).tables
    assert (table.name.namespace, table.name.name) == ("vertica://db:5433", "dw.s.t")


def test_snowflake_may_lower_its_columns():
    options = {"account": "a-b", "database": "dw", "lower_case_columns": True}
    [(name, [origin])] = analysed("select a from t", (), "snowflake", options).origins.items()
    assert (name, origin.column) == ("a", "A")


NUMBER, TEXT = {"type": "number"}, {"type": "text"}
QUOTED = {"type": "query", "multiValuesOptions": {"prefix": '"', "suffix": '"'}}


@pytest.mark.parametrize(
    ("sql", "parameter", "columns", "has_gap"),
    [
        ("select id from raw.orders where total > {{p}}::int", NUMBER, "id total", False),
        ("select id from raw.orders where total > {{{ p }}}", NUMBER, "id total", False),
        ("select id from raw.orders -- {{ p }}", TEXT, "id", False),
        ("select id from raw.orders where total > {{ p }}", TEXT, "id total", True),
        ("select id from raw.orders where total in ({{ p }})", QUOTED, "id total", True),
        ("select id from raw.orders where total > {{ undeclared }}", NUMBER, "id total", True),
        ('select id, "q {{ p }} x" from raw.towns', NUMBER, "", True),
        ("select id from raw.orders order by total, {{ p }} limit 5", NUMBER, "id total", True),
        ("select id from {{ p }}.orders", TEXT, "", True),
        ("select id from raw.orders{{ p }}", NUMBER, "", True),
        ("select town from raw.towns {{ p }}", TEXT, "", True),
        ("select a from (select {{ p }} from raw.orders) o, raw.towns", TEXT, "", True),
        (
            "select {{ p }}, id from raw.orders order by 2 limit 5",
            TEXT,
            "id",
            True,
        ),
        ("select id from {{#p}}raw.orders{{/p}}{{^p}}raw.refunds{{/p}}", TEXT, "", True),
        ("select id from {{#p}}{{^q}}raw.refunds --{{/q}}{{/p}} raw.orders", TEXT, "", True),
        ("{{=< >=}} select <p> from raw.orders", TEXT, "", True),
        ("{{ p }}", TEXT, "", True),
    ],
)
def test_a_parameter_never_gives_a_guessed_edge(sql, parameter, columns, has_gap):
    query = analysed(sql, [parameter | {"name": "p", "value": "CANARY"}])
    origins = (*query.origins.values(), query.row_origins)
    assert {origin.column for each in origins for origin in each} == set(columns.split())
    assert bool(query.gaps) == has_gap


def test_a_pasted_filter_keeps_the_edges_from_a_partly_known_table():
    towns = PartlyKnown(DatasetName(NAMESPACE, "logs_dwh_a.raw.t"), some_columns=[Column("a", "")])
    known = Warehouse([towns])
    connection = connection_of(DataSource(1, "Source", "pg", options=POSTGRES), (), known)
    saved = SavedQuery(1, "Query", "select a, b from raw.t where {{ p }}")
    origins = analyse_saved(saved, connection, Analyser(known)).origins
    assert {name: len(of) for name, of in origins.items()} == {"a": 1, "b": 0}


def test_a_table_that_a_string_names_is_a_gap():
    options = {"account": "a-b", "database": "dw"}
    query = analysed("select a from identifier('{{ p }}')", (), "snowflake", options)
    assert (query.tables, bool(query.gaps)) == ([], True)


def test_a_pasted_select_list_may_shift_a_position():
    assert analysed("select id, total from raw.orders order by 2 limit 5").row_origins
    assert not analysed("select {{ p }}, total from raw.orders order by 2 limit 5").row_origins


PIECES = "select id , from raw.orders where = ' \" ( ) . {{p}} {{n}} {{#p}} {{/p}} {{ }} order by"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES.split(), " ", " "]), max_size=12))
def test_no_template_raises_or_names_a_parameter_in_an_edge(pieces):
    parameters = [TEXT | {"name": "p", "value": "CANARY"}, NUMBER | {"name": "n"}, "odd"]
    query = analysed(f"select id, {''.join(pieces)} from raw.orders", parameters)
    places = [(o.dataset, o.column) for each in query.origins.values() for o in each]
    text = msgspec.json.encode([places, list(query.origins), query.tables])
    assert b"ignored_parameter" not in text
    assert b"1000000" not in text
    assert b"CANARY" not in msgspec.json.encode(query)
