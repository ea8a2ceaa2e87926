"""Statements other than queries: routines, ALTER TABLE, and copies to and from files."""

import json
import sqlite3
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.core.kinds import DIRECT_KINDS
from tests.support.analyser import analyse

HERE = Path(__file__).parent
TABLES = {"a": ["k", "x", "y"], "b": ["k", "z"], "c": ["k", "x", "y"], "t": ["k", "v", "w"]}
FAULTS = json.loads((HERE.parent / "recordings" / "sql-faults.json").read_text())["cases"]


def cases():
    for section in (HERE / "statements.txt").read_text().split("\n\n[")[1:]:
        dialect, _, body = section.partition("]\n")
        for number, line in enumerate(body.replace("\n  ", " ").splitlines()):
            sql, expected = map(str.strip, line.split("==>"))
            yield pytest.param(dialect, sql, expected, id=f"{dialect}-{number}")


def run(sql, dialect, tables=TABLES, target="out"):
    stored = str.upper if dialect in {"snowflake", "oracle"} else str
    known = {stored(name): list(map(stored, columns)) for name, columns in tables.items()}
    return analyse(sql.replace("\\n", "\n"), dialect, known, target)


def summary(statements):
    def written(table):
        columns = [
            column.name
            + "="
            + "+".join(f"{o.dataset.name}.{o.column}" for o in table.origins.get(column.name, []))
            for column in table.columns or []
        ]
        return f">{table.name.name}({' '.join(columns)})"

    return " | ".join(
        ",".join(table.name.name for table in s.inputs)
        + (written(s.output) if s.output else "")
        + "!" * bool(s.gaps)
        for s in statements
    )


def edges(statements):
    return {
        (origin.dataset.name, origin.column, s.output.name.name, column)
        for s in statements
        if s.output
        for column, origins in s.output.origins.items()
        for origin in origins
        if origin.kind in DIRECT_KINDS
    }


@pytest.mark.parametrize(("dialect", "sql", "expected"), list(cases()))
def test_statement(dialect, sql, expected):
    statements = run(sql, dialect)
    assert summary(statements) == expected, [statement.gaps for statement in statements]
    assert "canary" not in msgspec.json.encode(statements).decode().lower()


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case["id"])
def test_recorded_fault(case):
    statements = run(case["sql"], case["dialect"], case["schemas"], "result")
    found = {
        "edges": sorted(map(list, edges(statements))),
        "inputs": sorted({table.name.name.lower() for s in statements for table in s.inputs}),
        "outputs": sorted({s.output.name.name.lower() for s in statements if s.output}),
    }
    expected = {key: sorted(case[key]) for key in found if key in case}
    assert expected
    assert {key: found[key] for key in expected} == expected


def test_a_body_in_a_string_keeps_its_lines():
    sql = "\ncreate procedure p()\nas $$\nbegin\n  update t set v = w;\nend $$;\ncall p()"
    assert [statement.line for statement in run(sql, "postgres")] == [5, 7]


def test_past_the_limit_of_blocks():
    [statement] = run("begin " * 300 + "select x from a", "bigquery")
    assert "nested more than 200" in statement.gaps[0].reason


WORDS = (
    "create procedure function trigger p a ( ) as begin end if then loop for in declare ; , $$ "
    "alter table rename to add copy from into select set = := @ ' . unload do"
)


@given(
    st.lists(st.sampled_from(WORDS.split())),
    st.sampled_from(["postgres", "tsql", "bigquery", "mysql", "oracle", "snowflake", "teradata"]),
)
def test_no_jumble_of_words_raises(jumble, dialect):
    assert all(statement.line == 1 for statement in run(" ".join(jumble), dialect))


# Each cell holds its own column's name, so a value shows where it came from.
SETUP = """create table a (k text, x text, y text); insert into a values ('a.k', 'a.x', 'a.y');
create table c (y text, x text, k text); insert into c values ('c.y', 'c.x', 'c.k');
create table t (k text, v text, w text);"""
SEEDED = {"a": ["k", "x", "y"], "c": ["y", "x", "k"]}


def assert_holds(execute, sql, dialect, written):
    cursors = {table: execute(f"select * from {table}") for table in written.split()}
    held = {
        (*part.split("."), table, name)
        for table, cursor in cursors.items()
        for row in cursor.fetchall()
        for (name, *_), cell in zip(cursor.description, row, strict=True)
        for part in (cell or "").split()
        if "." in part and part != f"{table}.{name}"
    }
    tables = SEEDED | {"t": TABLES["t"]}
    assert held
    assert edges(run(sql, dialect, tables)) == held


@pytest.mark.parametrize(
    ("sql", "table"),
    [
        ("alter table a rename x to p", "a"),
        ("alter table a add g as (x || ' ' || y)", "a"),
        ("alter table a rename to o", "o"),
        ("insert into t (k, v) select x, 'row' || rowid from a", "t"),
    ],
)
def test_sqlite_moves_the_same_values(sql, table):
    connection = sqlite3.connect(":memory:")
    try:
        connection.executescript(SETUP + sql)
        assert_holds(connection.execute, sql, "sqlite", table)
    finally:
        connection.close()


@pytest.mark.postgres
def test_postgresql_moves_the_same_values(database):
    import psycopg

    database.execute(SETUP)
    address = {name: getattr(database, name) for name in ("host", "port", "user", "password")}
    with psycopg.connect(dbname=database.database, **address) as connection:
        for sql, table in [
            ("alter table a rename x to p", "a"),
            ("alter table a alter x type text using y", "a"),
            ("alter table a add g text generated always as (x || ' ' || y) stored", "a"),
            ("alter table c inherit a", "a"),
            (
                "create table o (k text, x text, y text) partition by list (k);"
                "alter table o attach partition c default;"
                "insert into o values ('o.k', 'o.x', 'o.y')",
                "o c",
            ),
            ("create schema q; alter table a set schema q", "q.a"),
            (
                "create procedure p(r text) language plpgsql as $$ declare m text := 'm'; begin "
                "insert into t select x, r, m from a; end $$; call p('r')",
                "t",
            ),
            (
                "create function f(x text) returns void language sql as "
                "'insert into t (k) select x from a'; select f('r')",
                "t",
            ),
        ]:
            with connection.transaction(force_rollback=True):
                connection.execute(sql)
                assert_holds(connection.execute, sql, "postgres", table)
