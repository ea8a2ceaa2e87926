"""Expressions, types, and where mapper-lineage is kinder than the SDK."""

from decimal import Decimal

import pytest
from jsonschema import Draft7Validator

from meltano_lineage.errors import LineageError
from tests.support.mapping import record, run, schema

COLUMNS = {
    "id": "integer",
    "email": "string",
    "price": "number",
    "tags": {"type": "array", "items": {"type": "string"}},
    "born": {"type": "string", "format": "date"},
}
ROW = {"id": 1, "email": "ann@secret", "price": 2.5, "born": "1990-01-02"}


def mapped(entry, *rows):
    messages = map(record, rows or [ROW])
    return run({"stream_maps": {"users": entry}}, schema(COLUMNS, keys=["id"]), *messages)


def one_of(*types):
    return {"oneOf": [{"type": name} for name in types]}


@pytest.mark.parametrize(
    ("entry", "row", "expected"),
    [
        ({"to": "email", "email": None}, {"id": 1}, {"id": 1}),
        ({"email": "born"}, {"id": 1, "email": "x"}, {"id": 1}),
        ({"email": "md5(email)"}, {"id": 1, "email": None}, {"id": 1, "email": None}),
        ({"price": "price * 1.1"}, {"price": 2.5}, {"price": Decimal("2.75")}),
        ({"__else__": None, "born": "born"}, ROW, {"id": 1, "born": "1990-01-02"}),
        ({"x": "json.loads('\"\\\\ud800\"')"}, {"id": 1}, {"id": 1, "x": "\ud800"}),
        ({"x": "1"}, {'a"b': 2}, {'a"b': 2, "x": 1}),
    ],
)
def test_ordinary_input_works(entry, row, expected):
    assert mapped(entry, row, row).records() == [expected, expected]


@pytest.mark.parametrize(
    ("column", "expression", "expected"),
    [
        ("x", "record['id']", {"type": ["integer", "null"]}),
        ("x", "'@' in email", {"type": ["boolean", "null"]}),
        ("x", "int(id) / 8", {"type": ["number", "null"]}),
        ("x", "email.split('@')[1]", {"type": ["string", "null"]}),
        ("x", "id if id else 'none'", one_of("string", "integer", "null")),
        ("x", "id > 1 or id", one_of("string", "integer", "boolean", "null")),
        ("x", "fake.pyint()", {"type": ["integer", "null"]}),
        ("tags", "[id, 2]", {"type": ["array", "null"], "items": {}}),
        ("born", "md5(born)", {"type": ["string", "null"]}),
        ("born", "born[:4]", {"type": ["string", "null"]}),
        ("born", "born.strip()", {"type": ["string", "null"], "format": "date"}),
        ("price", "md5(str(price))", {"type": ["string", "null"]}),
    ],
)
def test_a_column_has_the_type_of_its_values(column, expression, expected):
    [message] = mapped({column: expression}).messages("SCHEMA")
    assert message["schema"]["properties"][column] == expected


@pytest.mark.parametrize(
    "expression",
    [
        *("email.__class__", "email.format(1)", "email.func_x", "json.codecs", "datetime.sys"),
        *("len(email)", "eval('1')", "(lambda: 1)()", "(y := 1)", "{c for c in email}"),
        *("str(*[1])", "dict(**{})", "[1 for id.real in [1]]", "__builtins__", "value1"),
        *("9 ** 9999999", "email * 100000", "1 << 100000", "'a' * 60000 + 'a' * 60000"),
        "[1 for a in 'a' * 200 for b in 'b' * 200]",
    ],
)
def test_the_guards_of_the_sdk_hold(expression):
    with pytest.raises(LineageError, match="`x`"):
        mapped({"x": expression})


def test_each_record_has_its_own_comprehension_budget():
    assert len(mapped({"x": "[1 for a in 'a' * 6000][0]"}, ROW, ROW, ROW).records()) == 3


def test_a_failure_names_the_place_and_no_value():
    with pytest.raises(LineageError, match="Line 3: Column `x` of stream `users`") as caught:
        mapped({"x": "int(email)"}, {"email": "1"}, ROW)
    assert "secret" not in str(caught.value)


def test_the_log_holds_no_literal_and_no_value():
    log = mapped({"email": "md5('secret' + email)", "__filter__": "email != 'secret'"}).log
    assert '"masked"' in log
    assert "secret" not in log


@pytest.mark.parametrize(
    "entry",
    [None, {"email": None}, {"email": "md5(email)"}, {"email": "'x'"}, {"__filter__": "id"}],
)
def test_a_glob_may_not_hide_an_entry_that_withholds_data(entry):
    with pytest.raises(LineageError, match="can never apply"):
        run({"stream_maps": {"users": entry, "*": {}}}, schema(COLUMNS))


def test_entries_that_do_nothing_are_warned_about():
    log = run({"stream_maps": {"users": {"ssn": None}, "usres": {}}}, schema(COLUMNS)).log
    assert "drops `ssn`" in log
    assert "`usres` in the mapping's config matched no stream" in log


def test_a_schema_may_have_no_properties():
    bare = schema({}, keys=["id"]) | {"schema": {"type": "object"}}
    result = run({"stream_maps": {"users": {"b": "a"}}}, bare, record({"a": 1}))
    assert result.records() == [{"a": 1, "b": 1}]


@pytest.mark.parametrize(
    ("declared", "expression", "value"),
    [
        ({"type": "string"}, "json.loads(self)", '{"a": 1}'),
        ({"type": "string", "enum": ["x"]}, "None", "x"),
        ({"type": "string", "const": "x"}, "None", "x"),
    ],
)
def test_an_overwritten_column_admits_its_new_values(declared, expression, value):
    config = {"stream_maps": {"users": {"a": expression}}}
    result = run(config, schema({"a": declared}), record({"a": value}))
    Draft7Validator(result.messages("SCHEMA")[0]["schema"]).validate(*result.records())


@pytest.mark.parametrize("name", ["x", "__filter__"])
@pytest.mark.parametrize("expression", ["emial", "md5(emial)", "email.lower", "md5", "json"])
def test_a_typo_stops_the_run(name, expression):
    with pytest.raises(LineageError, match=r"Line 2: .* cannot be evaluated"):
        mapped({name: expression})


def test_an_absent_column_is_null_even_with_the_name_of_a_function():
    config = {"stream_maps": {"users": {"x": "datetime or 'never'"}}}
    assert run(config, schema({"datetime": "string"}), record({})).records() == [{"x": "never"}]


def test_a_misspelt_setting_does_not_let_everything_through():
    with pytest.raises(LineageError, match="`stream_map` is not a setting"):
        run({"stream_map": {"users": {"email": None}}})
    assert "`flatten` is not a setting" in run({"stream_maps": {}, "flatten": True}).log


def test_a_malformed_keyword_in_a_schema_is_no_obstacle():
    odd = schema({"a": {"type": 5}})
    odd["schema"]["required"] = [{}]
    result = run({"stream_maps": {"users": {"b": "a"}}}, odd, record({"a": 1}))
    assert result.records() == [{"a": 1, "b": 1}]
