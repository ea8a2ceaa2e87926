"""What the analyser says about each edge, name and statement, and how it takes bad SQL."""

import logging
import sys
import threading

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.core.datasets import Column
from meltano_lineage.errors import UsageError
from meltano_lineage.sql.model import Session
from meltano_lineage.sql.script import analyse_script
from tests.support.analyser import analyse

TABLES = {"a": [Column("k", "integer", "The key."), Column("x", "number"), Column("s", "string")]}


def output(sql, dialect="postgres"):
    [statement] = analyse(sql, dialect, TABLES)
    assert statement.gaps == []
    return statement.output


@pytest.mark.parametrize(
    ("item", "kind", "masked", "type_"),
    [
        ("(k)", "IDENTITY", False, "integer"),
        ("k::date", "TRANSFORMATION", False, "date"),
        ("sum(x) + 1", "AGGREGATION", False, "number"),
        ("count(distinct s)", "AGGREGATION", True, "integer"),
        ("lag(k) over ()", "TRANSFORMATION", False, "integer"),
        ("upper(md5(s))", "TRANSFORMATION", True, "string"),
        ("encode(digest(s, 'sha256'), 'hex')", "TRANSFORMATION", True, "any"),
        ("sha256(s)", "TRANSFORMATION", True, "any"),
        ("md5(s) || s", "TRANSFORMATION", False, "string"),
        ("case when s > '' then md5(s) end", "TRANSFORMATION", True, "string"),
    ],
)
def test_kind_masking_and_type(item, kind, masked, type_):
    table = output(f"with c as (select {item} as v from a) select * from c")
    assert [(o.kind, o.masked) for o in table.origins["v"]] == [(kind, masked)]
    assert table.columns[0].type == type_


def test_a_copy_keeps_its_description_and_an_expression_is_the_step_that_works():
    table = output("with c as (select k, md5('salt' || s) h from a) select k, upper(h) h from c")
    assert table.columns[0] == TABLES["a"][0]
    assert [table.origins[name][0].expression for name in "kh"] == [None, "md5('***' || s)"]


def test_row_origins():
    sql = "select s from a join b on a.k = b.k where x > 0 and x < 9 group by 1 order by s"
    rows = [(o.column, o.kind) for o in output(sql + " limit 1").row_origins]
    assert rows == [("k", "JOIN"), ("k", "JOIN"), ("x", "FILTER"), ("s", "GROUP_BY"), ("s", "SORT")]
    assert "SORT" not in {origin.kind for origin in output(sql).row_origins}


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "select s || 'CANARY' || $$CANARY$$ || E'CANARY', array['CANARY'] from a"),
        ("postgres", "select 'CANARY' from from; call f('CANARY'); select 'CANARY"),
        ("postgres", "do $$ begin perform 'CANARY'; end $$; copy a from 'CANARY'"),
        ("postgres", "select -- md5('CANARY')\n s || 'x' /* /* CANARY */ CANARY */ from a"),
        ("mysql", "select /*+ CANARY */ 'x' # CANARY\n from /*! CANARY */ a"),
        ("snowflake", "select 'x' // CANARY\n from a group /* CANARY */ by 1"),
        ("bigquery", "select 'x' # CANARY\n from from {# CANARY #} a"),
        ("mysql", 'select concat(s, "CANARY") from a'),
        ("bigquery", "select concat(s, r'CANARY', b'CANARY', '''CANARY''') c from a"),
        ("duckdb", "select list_transform(s, e -> 'CANARY' || e), ['CANARY'] from a"),
        ("duckdb", f"select list_transform([{'s, ' * 30} s], e -> 'CANARY' || e) from a"),
        ("tsql", "select s + N'CANARY' from a exec p 'CANARY'"),
    ],
)
def test_no_literal_leaves(dialect, sql, caplog):
    text = msgspec.json.encode(analyse(sql, dialect, TABLES)).decode()
    assert "***" in text
    assert "canary" not in (text + caplog.text).lower()


def test_json_keys_stay():
    sql = "SELECT  s ->> 'a', json_extract_path(s, 'b'), s['c'] FROM a WHERE s = "
    assert analyse(sql + "'d'")[0].sql == sql + "'***'"


def test_comments_go_and_lines_stay():
    [statement] = analyse("select k, -- one\n  /* two\n */\n  x/**/y\nfrom a")
    assert statement.sql == "select k,\n\n\n  x y\nfrom a"


def test_process_settings_are_restored_after_an_interrupt_while_another_thread_analyses():
    def settings_now():
        return sys.getrecursionlimit(), list(logging.getLogger("sqlglot").filters)

    before, session = settings_now(), Session("postgres", "db")
    entered, interrupted = threading.Event(), threading.Event()

    def outlast(*_):
        entered.set()
        interrupted.wait()

    other = threading.Thread(target=analyse_script, args=("select k from a", session, outlast, "o"))

    def interrupt(*_):
        other.start()
        entered.wait(0.1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyse_script("select k from a", session, interrupt, "o")
    interrupted.set()
    other.join()
    assert settings_now() == before


def test_a_bad_statement_costs_only_itself():
    sql = "\ufeffgrant select on a to b;\r\nselect from from;\r\nbegin;\r\nselect k from a; commit"
    bad, good = analyse(sql, tables=TABLES)
    assert (bad.line, bad.output, len(bad.gaps)) == (2, None, 1)
    assert (good.line, good.is_query, good.output.name.name, good.gaps) == (4, True, "out", [])


@pytest.mark.parametrize(
    ("dialect", "sql", "name"),
    [
        ("PostgreSQL", 'select 1 from "T"', "d.s.T"),
        ("postgres", "set search_path to Q; select 1 from T", "d.q.t"),
        ("snowflake", "use schema e.q; select 1 from t", "E.Q.T"),
        ("mysql", "use q; select 1 from T", "q.T"),
        ("SQL Server", "use e\nGO\nselect 1 from dbo.t", "e.dbo.t"),
        ("duckdb", "select 1 from d.t", "d.s.t"),
        ("bigquery", "select 1 from `Q.T`", "d.Q.T"),
    ],
)
def test_names_are_completed(dialect, sql, name):
    [statement] = analyse(sql, dialect, database="d", schema="s")
    assert [table.name.name for table in statement.inputs] == [name]


def test_an_unknown_dialect_lists_the_known():
    with pytest.raises(UsageError, match="snowflake"):
        analyse("select 1", "snowflak")


@pytest.mark.slow
def test_long_and_deep_sql():
    twice = ", ".join(f"c{n + 1} as (select p.k + q.k k from c{n} p, c{n} q)" for n in range(300))
    for sql in [
        " union all ".join(["select k from a"] * 2000),
        f"select {' || '.join(['k'] * 3000)} k from a",
        f"select {'case when true then ' * 190} k {'end ' * 190} k from a",
        f"with c0 as (select k from a), {twice} select k from c300",
    ]:
        [origin] = output(sql).origins["k"]
        assert origin.column == "k"
        assert len(origin.expression or "") <= 200


def test_past_the_limit_of_nesting():
    [statement] = analyse(f"select {'(' * 201}1{')' * 201}")
    assert "nested more than 200" in statement.gaps[0].reason


@settings(max_examples=40)
@given(st.lists(st.lists(st.sets(st.sampled_from("kxs"), min_size=1), min_size=3, max_size=3)))
def test_sources_compose_through_any_layers(layers):
    sql, truth = "select * from a", {name: {name} for name in "kxs"}
    for layer in layers[:8]:
        made = dict(zip("kxs", layer, strict=True))
        items = ", ".join(f"{' + '.join(sorted(used))} as {name}" for name, used in made.items())
        sql = f"with c as ({sql}) select {items} from c"
        truth = {name: set().union(*map(truth.get, used)) for name, used in made.items()}
    assert {name: {o.column for o in found} for name, found in output(sql).origins.items()} == truth


@given(
    st.lists(st.sampled_from("select insert into from a k * ( ) , ; ' with as set update".split())),  # noqa: SIM905
    st.sampled_from(["postgres", "tsql", "bigquery", "mysql"]),
)
def test_no_jumble_of_words_raises(jumble, dialect):
    assert all(statement.line == 1 for statement in analyse(" ".join(jumble), dialect, TABLES))


@pytest.mark.parametrize("dialect", ["mysql", "sqlite", "athena", "duckdb", "clickhouse", "spark"])
def test_many_joins_without_a_condition(dialect):
    joins = " ".join(f"join t{number}" for number in range(100))
    [statement] = analyse(f"select t99.x from a {joins}", dialect)
    assert len(statement.inputs) == 101
    assert [origin.column for origin in statement.output.origins["x"]] == ["x"]


def test_past_the_limit_of_joins_without_a_condition():
    [statement] = analyse("select 1 from a" + " join b" * 1001, "mysql")
    assert "more than 1,000 joins without ON" in statement.gaps[0].reason
