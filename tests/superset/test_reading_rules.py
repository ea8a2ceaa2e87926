"""The rules of reading, on answers that would each need another database or a browser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.core.counts import is_count
from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.settings.utility import DatabaseRule, SupersetServer
from meltano_lineage.sources.superset.locations import Locator
from tests.support.superset_answers import POSTGRES, SERVER, Answers


def used(transform):
    """The columns that give values, and those that decide rows."""
    [output] = transform.outputs
    values = {origin.column for origins in output.origins.values() for origin in origins}
    return "".join(sorted(values)), "".join(sorted({o.column for o in output.row_origins}))


def sql(text, **more):
    return {"expressionType": "SQL", "sqlExpression": text, **more}


def during(column, period):
    return {"subject": column, "operator": "TEMPORAL_RANGE", "comparator": period}


@pytest.mark.parametrize(
    ("uri", "dataset", "expected"),
    [
        (POSTGRES, {}, "postgres://db:5432 dwh.public.t"),
        (POSTGRES, {"catalog": "other", "schema": "Raw"}, "postgres://db:5432 other.Raw.t"),
        ("mysql://me:XXX@db:3307/shop?ssl=1", {}, "mysql://db:3307 shop.t"),
        ("mssql+pymssql://me@db/dwh", {}, "mssql://db:1433 dwh.dbo.t"),
        ("snowflake://me:XXX@org-acct/dwh?role=r", {"schema": "s"}, "snowflake://org-acct DWH.S.T"),
        ("bigquery://project", {"schema": "s"}, "bigquery project.s.t"),
        ("duckdb:////data/dwh.duckdb", {"schema": "dwh.s"}, "duckdb:///data/dwh.duckdb dwh.s.t"),
        ("duckdb:///md:dwh?motherduck_token=CANARY", {}, "duckdb://md:dwh dwh.main.t"),
        ("trino://me@db:8080/hive/s", {}, "trino://db:8080 hive.s.t"),
        ("trino://me@db:8080", {"schema": "s"}, None),
        ("postgresql://me@/dwh?host=/run", {}, None),
        ("druid://db:8082/druid/v2/sql", {}, None),
    ],
)
def test_a_table_is_named_by_its_connection(uri, dataset, expected):
    answers = Answers(uri, **dataset)
    locator = Locator(answers, SERVER, Warehouse())
    table = locator.table_of(answers.dataset)
    assert (table and f"{table.namespace} {table.name}") == expected
    assert bool(locator.place_of(answers.dataset).gap) == (expected is None)


def test_names_are_spelled_as_the_warehouse_has_them():
    table = Dataset(DatasetName("mssql://db:1433", "DWH.dbo.T"), [Column("A", "int")])
    chart, _ = Answers("mssql://me@db/dwh", form={"groupby": ["a"]}).read(table)
    assert chart.inputs == [table]
    assert used(chart) == ("A", "")


def test_a_snowflake_account_is_found_in_any_letter_case():
    table = Dataset(DatasetName("snowflake://org-acct", "DWH.S.T"), [Column("A", "int")])
    chart, _ = Answers("snowflake://me@ORG-ACCT/dwh", form={"groupby": ["a"]}, schema="s").read(
        table
    )
    assert (chart.inputs, chart.gaps) == ([table], [])


def test_another_host_name_is_a_gap_until_the_setting_corrects_it():
    table, answers = Dataset(DatasetName("postgres://localhost:5432", "dwh.public.t")), Answers()
    [gap] = answers.read(table)[0].gaps
    assert "{match: 'Warehouse', namespace: postgres://localhost:5432}" in gap.fix

    rule = DatabaseRule("Warehouse", table.name.namespace)
    server = SupersetServer(url=SERVER.url, databases=[rule])
    assert Locator(answers, server, Warehouse()).table_of(answers.dataset) == table.name


@pytest.mark.parametrize(
    ("viz_type", "form", "expected"),
    [
        ("table", {"query_mode": "raw", "all_columns": ["a"], "groupby": ["b"]}, ("a", "")),
        ("table", {"query_mode": "aggregate", "all_columns": ["a"], "groupby": ["b"]}, ("b", "")),
        ("table", {"all_columns": ["a"], "order_by_cols": ['["b", false]']}, ("a", "b")),
        ("table", {"groupby": [sql("a || 'CANARY'", label="a || 'CANARY...")]}, ("a", "")),
        ("table", {"groupby": [sql("{{ x }} + a")], "timeseries_limit_metric": "m"}, ("a", "d")),
        ("pie", {"groupby": ["a"], "metric": "m", "entity": "b", "x_axis": "c"}, ("ad", "")),
        ("pie", {"granularity_sqla": "a", "time_range": "No filter"}, ("", "")),
        ("pie", {"granularity_sqla": "a", "time_range": "Last week"}, ("", "a")),
        ("pie", {"adhoc_filters": [during("a", "No filter"), during("b", "Last day")]}, ("", "b")),
        ("pie", {"adhoc_filters": [sql("max(c) > 'CANARY' -- x", clause="HAVING")]}, ("", "c")),
        ("big_number", {"granularity_sqla": "a", "metric": "m"}, ("ad", "")),
        ("big_number", {"granularity_sqla": "a", "x_axis": sql("b", label="b")}, ("b", "")),
        ("pivot_table_v2", {"groupbyRows": ["a"], "groupbyColumns": ["b"]}, ("ab", "")),
        ("mixed_timeseries", {"metrics_b": ["m"], "adhoc_filters_b": [sql("c")]}, ("d", "c")),
        ("deck_hex", {"spatial": {"type": "geohash", "geohashCol": "a", "latCol": "b"}}, ("a", "")),
        ("deck_scatter", {"point_radius_fixed": {"type": "fix", "value": "m"}}, ("", "")),
    ],
)
def test_a_chart_uses_the_controls_of_its_own_type(viz_type, form, expected):
    chart, _ = Answers(viz_type=viz_type, form=form).read()
    assert used(chart) == expected


@pytest.mark.parametrize(
    ("viz_type", "form"),
    [
        ("a_plugin", {"groupby": ["a"]}),
        ("pie", {"groupby": ["gone"]}),
        ("pie", {"groupby": ["x = 'CANARY'"]}),
        ("pie", {"metric": "gone"}),
        ("pie", {"metric": sql("sum(gone)")}),
        ("pie", {"metric": sql("sum('CANARY")}),
    ],
)
def test_what_is_not_known_is_a_gap(viz_type, form):
    chart, _ = Answers(viz_type=viz_type, form=form).read()
    assert used(chart) == ("", "")
    assert chart.gaps
    assert [table.name.name for table in chart.inputs] == ["dwh.public.t"]


@pytest.mark.parametrize(
    ("query", "expected", "is_whole"),
    [
        ("select * from u where e; -- all", ("abcd", "e"), True),
        ("select x as a, b, c, d from u where e > '{{ from_dttm }}'", ("bcdx", "e"), True),
        ("select * from u where e {% if x %} and f in {{ x }} {% endif %}", ("abcd", "e"), False),
        ("select {% if x %} x {% else %} y {% endif %} a, b, c, d from u", ("bcd", ""), False),
        ("select * from {% if x %} u {% else %} v {% endif %}", ("", ""), False),
        ("select * from u_{{ url_param('CANARY') }}", ("", ""), False),
        ("select *, {{ more }} from u where e", ("", "e"), False),
        ("select * from {{ dataset(2) }}", ("", ""), False),
    ],
)
def test_a_virtual_dataset_keeps_what_is_certain(query, expected, is_whole):
    dataset, *_ = Answers(sql=query).read()
    assert used(dataset) == expected
    assert [table.name.name for table in dataset.inputs] == ["dwh.public.u"] * any(expected)
    assert (not dataset.gaps) == is_whole


@pytest.mark.parametrize(("inner", "counts"), [("count(x)", True), ("md5(x)", False)])
def test_only_what_a_virtual_dataset_counts_stays_a_count(inner, counts):
    columns = [{"column_name": "a"}, {"column_name": "n", "expression": "max(a) / count(*)"}]
    dataset, *_ = Answers(sql=f"select {inner} as a from u", columns=columns).read()
    [origin] = dataset.outputs[0].origins["n"]
    assert is_count(origin.expression) == counts


@pytest.mark.parametrize(("excluded", "expected"), [([], "a"), ([1], "")])
def test_a_time_filter_uses_the_time_columns_of_the_charts_in_its_scope(excluded, expected):
    native = {"filterType": "filter_time", "scope": {"rootPath": ["ROOT_ID"], "excluded": excluded}}
    _, board = Answers(form={"adhoc_filters": [during("a", "No filter")]}, filters=[native]).read()
    assert used(board) == ("", expected)


def test_a_filter_uses_what_limits_and_sorts_its_choices():
    target = {"datasetId": 1, "column": {"name": "a"}}
    native = {"targets": [target], "adhoc_filters": [sql("b > 0")], "sortMetric": "m"}
    _, board = Answers(filters=[native]).read()
    assert used(board) == ("", "abd")


WORDS = "groupby metrics adhoc_filters order_by_cols sqlExpression expressionType SQL column a m"
WORDS += " column_name aggregate label subject type value targets name datasetId scope query_mode"
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.integers(0, 2) | words | st.text("a'({%[ ", max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=150)
@given(st.dictionaries(words, values, max_size=5))
def test_any_form_data_gives_only_columns_of_the_dataset(form):
    chart, board = Answers(form=form, filters=[form]).read()
    assert set("".join(used(chart)) + used(board)[1]) <= set("abcd")
