"""mapper-rename."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from meltano_lineage_mappers.rename import RenamePlanner

from meltano_lineage.errors import LineageError
from meltano_lineage.protocol import InputColumn, StreamMapping
from meltano_lineage.singer.cases import snake_case
from tests.support.mapping import record, run, schema


def rename(config, *messages):
    return run(config, *messages, planner=RenamePlanner)


def test_all_that_names_a_column_follows_it():
    users = schema(
        {"userID": "integer", "Mail": "string", "ssn": "string"},
        keys=["userID"],
        bookmark_properties=["Mail"],
    )
    users["schema"]["required"] = ["ssn", "Mail"]
    config = {
        "columns": {"users": {"Mail": "Email", "mail": "Email"}, "*": {"Mail": "x", "ssn": None}},
        "column_case": "snake_case",
        "stream_case": "upper",
    }
    row = record({"userID": 1, "Mail": "m", "ssn": "s", "Not Declared": 2})
    result = rename(config, users, row, row)
    expected = schema(
        {"user_id": "integer", "Email": "string"},
        "USERS",
        ["user_id"],
        bookmark_properties=["Email"],
    )
    expected["schema"]["required"] = ["Email"]
    assert result.messages("SCHEMA") == [expected]
    assert [list(row) for row in result.records()] == [["user_id", "Email", "not_declared"]] * 2
    assert result.lineage(StreamMapping)[0].columns["Email"].sources == [
        InputColumn("Mail", "copied")
    ]


@given(st.lists(st.dictionaries(st.sampled_from('abcd"é'), st.none() | st.integers() | st.text())))
def test_a_swap_holds_whatever_keys_the_records_have(rows):
    swap = {"a": "b", "b": "a", "c": None}
    result = rename({"columns": {"*": swap}}, schema({"a": {}, "b": {}}), *map(record, rows))
    assert result.records() == [{swap.get(k, k): v for k, v in r.items() if k != "c"} for r in rows]


def test_spellings_may_alternate_between_records():
    rows = [record({name: 1}) for name in "aAaA"]
    assert rename({"column_case": "lower"}, schema({}), *rows).records() == [{"a": 1}] * 4


@pytest.mark.parametrize(
    ("config", "message", "error"),
    [
        ({"column_case": "lower"}, schema({"A": {}, "a": {}}), "`A` and `a`"),
        ({"column_case": "lower"}, record({"A": 1, "a": 2}), "`A` and `a`"),
        ({"stream_case": "lower"}, schema({}, "Users"), "`users` and `Users`"),
        ({"columns": {"*": {"id": "__NULL__"}}}, schema({"id": {}}, keys=["id"]), "is a key"),
        ({"colums": {}}, record({}), "colums"),
        ({"column_case": "kebab"}, record({}), "unknown convention"),
    ],
)
def test_what_would_lose_data_is_refused(config, message, error):
    with pytest.raises(LineageError, match=error):
        rename(config, schema({}), message)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("HTTPStatus Code", "http_status_code"),
        ("_sdc_deleted_at", "_sdc_deleted_at"),
        ("Tier__c", "tier__c"),
        ("Amount ($)", "amount"),
        ("address1Line", "address1_line"),
        ("größeÄnderung", "größe_änderung"),
        ("%", "%"),
    ],
)
def test_snake_case(name, expected):
    assert snake_case(name) == expected


def test_a_name_that_the_stream_lacks_is_warned_about():
    columns = {"users": {"pin": None, "nmae": "name", "Mail": "email", "mail": "email"}}
    log = rename({"columns": columns | {"*": {"x": None}}}, schema({"ssn": {}, "Mail": {}})).log
    assert [line for line in log.splitlines() if line.startswith("WARNING")] == [
        f"WARNING: `columns` names `{name}`, which stream `users` does not declare."
        for name in ("pin", "nmae")
    ]
