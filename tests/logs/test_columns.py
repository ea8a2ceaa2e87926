"""Column names in plugins' lines, in the shapes that their source code gives them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.logs.columns import add_read, parse_definition, parse_insert
from meltano_lineage.store.evidence.runs import LoggedColumns

LOGGER = "2027-01-02 09:30:21,396 | INFO     | target-postgres.a.b  | "


@pytest.mark.parametrize(
    ("prefix", "statement", "place"),
    [
        (LOGGER, 'INSERT INTO t (id, "a, (b)") VALUES (:id, :a)', {"stream": "a.b"}),
        (LOGGER, 'COPY "t" ("id", "a, (b)") FROM STDIN', {"stream": "a.b"}),
        ("", 'INSERT INTO raw."T" (id, `a, (b)`) VALUES (1, 2)', {"table": ("raw", "T")}),
        ("", 'INSERT INTO tmp_1 (id, "a, (b)") VALUES (1, 2)', {}),
    ],
)
def test_an_insert(prefix, statement, place):
    found = parse_insert(f"{prefix}Inserting with SQL: {statement}", None)
    assert found == LoggedColumns("all", ("id", "a, (b)"), **place)


@pytest.mark.parametrize("rest", ["VALUES (1, 'ROWDATA')", "(1, 'ROWDATA')", "(a) SELECT 'x'"])
def test_values_are_not_taken_for_columns(rest):
    assert parse_insert(f"Inserting with SQL: INSERT INTO t {rest}", "target.t") is None


def test_a_versioned_column_is_a_new_one():
    text = 'Versioning column: ALTER TABLE raw."t" RENAME COLUMN "a" TO "a_20270102_1500"'
    assert parse_definition(text) == LoggedColumns(
        "added", ("a_20270102_1500",), None, ("raw", "t")
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Running SELECT `a`,hex(`b`) as `b` FROM `d`.`t` WHERE `a` >= 'ROWDATA'", [("a", "b")]),
        ('select SELECT  "a" , "b"  FROM "s"."view" with itersize 20000', [("a", "b")]),
        ("Detected new columns \"{'b', 'a'}\", refreshing schema of stream t", [("a", "b")]),
        ('Running SELECT "ROWDATA" FROM t', []),
        ('time=1 message=select SELECT  "a" , xmin::text::bigint', [("a",)]),
        ('    SELECT  "a" , "b"', [("a", "b")]),
        ("        SELECT *", []),
    ],
)
def test_what_a_tap_reads(text, names):
    add_read(found := [], text, "s-t")
    assert [each.names for each in found] == names


@given(st.text("\"`'(){}, .a\\"))
def test_any_punctuation_gives_only_names(text):
    found = [
        parse_insert(f"Inserting with SQL: INSERT INTO {text} ({text}) VALUES", None),
        parse_definition(f"Adding column: ALTER TABLE {text} ADD COLUMN {text}"),
    ]
    add_read(found, f"Columns {{{text}}} were selected but do not exist.", None)
    assert all(isinstance(name, str) for each in found if each for name in each.names)
