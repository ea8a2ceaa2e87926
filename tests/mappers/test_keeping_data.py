"""A mapper loses no row and changes no value that it was not told to change."""

import io
import json
from decimal import Decimal
from unittest.mock import Mock

import pytest
from jsonschema import Draft7Validator
from meltano_lineage_mappers import merging
from meltano_lineage_mappers.lineage import StreamMapPlanner
from meltano_lineage_mappers.pipe import Pipe
from meltano_lineage_mappers.rename import RenamePlanner

from meltano_lineage.errors import LineageError
from meltano_lineage.protocol import InputColumn, StreamMapping
from meltano_lineage.singer.streammaps.analysis import analyse, analyse_mapping
from meltano_lineage.singer.streammaps.lineage import predict
from tests.support.mapping import record, run, schema, version

FLAT = {"flattening_enabled": True, "flattening_max_depth": 2}
ALIAS = {"__alias__": "orders"}
STATED_MERGES = [
    (RenamePlanner, {"streams": {"eu": "orders", "us": "orders"}}),
    (RenamePlanner, {"streams": {"??": "orders"}}),
    (StreamMapPlanner, {"stream_maps": {"eu": ALIAS, "us": ALIAS}}),
    (StreamMapPlanner, {"stream_maps": {"*": ALIAS}}),
    (StreamMapPlanner, {"stream_maps": {"orders": {"__source__": "??"}, "__else__": None}}),
]
BY_EXPRESSION = {"stream_maps": {"*": {"__alias__": "__stream_name__.lower()"}}}


def mapped(entry, columns, *rows, key="users", **config):
    """Each row goes in three times, so that it takes both the general and the laid-out path."""
    messages = [record(row) for row in rows for _ in range(3)]
    return run({"stream_maps": {key: entry}, **config}, schema(columns), *messages)


def written_before_refusal(planner, config, *messages, match):
    output, lines = io.BytesIO(), "\n".join(map(json.dumps, messages)).encode()
    with pytest.raises(LineageError, match=match):
        Pipe(planner(config)).run(io.BytesIO(lines), output)
    return [json.loads(line)["type"] for line in output.getvalue().splitlines()]


@pytest.mark.parametrize(("planner", "config"), STATED_MERGES)
def test_merged_streams_share_a_schema_that_holds_every_column(planner, config):
    eu = schema({"n": "integer", "vat": "string", "c": {"type": "string", "maxLength": 1}}, "eu")
    us = schema({"n": "number", "state": "string", "c": {"type": ["string", "null"]}}, "us")
    eu["schema"]["required"] = ["vat"]
    rows = [record({"n": 1, "vat": "v"}, "eu"), record({"n": 1.5, "state": "s", "c": "cc"}, "us")]
    result = run(config, eu, us, *rows, eu, *rows, planner=planner)
    _, merged, again = (message["schema"] for message in result.messages("SCHEMA"))
    assert merged == again
    assert set(merged["properties"]) == {"n", "vat", "state", "c"}
    assert len(result.records()) == 4
    for row in result.records():
        Draft7Validator(merged).validate(row)


@pytest.mark.parametrize(("planner", "config"), STATED_MERGES)
def test_no_version_is_activated_in_a_table_that_the_config_shares(planner, config):
    messages = schema({}, "eu"), version("eu"), record({"n": 1}, "eu")
    assert written_before_refusal(planner, config, *messages, match="would delete") == ["SCHEMA"]


@pytest.mark.parametrize(
    ("planner", "config"),
    [(RenamePlanner, {"stream_case": "lower"}), (StreamMapPlanner, BY_EXPRESSION)],
)
@pytest.mark.parametrize("second", [schema({}, "eu"), version("eu")])
def test_a_stream_cannot_join_a_versioned_one_by_accident(planner, config, second):
    messages = schema({}, "EU"), version("EU"), second
    written = written_before_refusal(planner, config, *messages, match="`EU` and `eu`")
    assert written == ["SCHEMA", "ACTIVATE_VERSION"]


@pytest.mark.parametrize(("planner", "config"), STATED_MERGES)
@pytest.mark.parametrize(
    ("eu", "us", "error"),
    [
        (({"id": "integer"}, ["id"]), ({"id": "integer"}, ["id"]), "would replace"),
        (({"id": "integer"}, ["id"]), ({"id": "integer"}, []), "keys differ"),
        (({"id": "integer"}, []), ({"id": "string"}, []), "`id` with different types"),
    ],
)
def test_a_merge_that_would_harm_rows_is_refused(planner, config, eu, us, error):
    messages = schema(eu[0], "eu", eu[1]), schema(us[0], "us", us[1])
    assert written_before_refusal(planner, config, *messages, match=error) == ["SCHEMA"]


def test_each_stream_is_merged_once_however_often_it_sends_its_schema(monkeypatch):
    merge = Mock(wraps=merging._merge)
    monkeypatch.setattr(merging, "_merge", merge)
    schemas = [schema({f"c{n}": "string"}, f"shard{n}") for n in range(20)]
    last = run({"stream_maps": {"*": ALIAS}}, *schemas * 3).messages("SCHEMA")[-1]
    assert list(last["schema"]["properties"]) == [f"c{n}" for n in range(20)]
    assert merge.call_count == 19


def test_a_merged_stream_may_change_a_column_of_its_own():
    eu, us = schema({"vat": "string"}, "eu"), schema({"state": "string"}, "us")
    result = run({"stream_maps": {"*": ALIAS}}, eu, us, schema({"vat": "integer"}, "eu"))
    columns = result.messages("SCHEMA")[-1]["schema"]["properties"]
    assert columns == {"vat": {"type": ["integer", "null"]}, "state": {"type": ["string", "null"]}}


def test_nested_members_are_merged_too():
    def described(stream):
        place = {"type": "object", "properties": {stream: {"type": "string"}}}
        return schema({"places": {"type": "array", "items": place}}, stream)

    result = run({"stream_maps": {"*": ALIAS}}, described("eu"), described("us"))
    places = result.messages("SCHEMA")[-1]["schema"]["properties"]["places"]
    assert set(places["items"]["properties"]) == {"eu", "us"}


@pytest.mark.parametrize(
    ("planner", "config", "name"),
    [
        (RenamePlanner, {"column_case": "upper"}, "CUSTOMER_NUMBER"),
        (StreamMapPlanner, FLAT | {"flattening_max_key_length": 10}, "cn"),
    ],
)
def test_a_blanket_rename_spares_singers_columns(planner, config, name):
    described = schema({"customer_number": "integer", "_sdc_deleted_at": "string"})
    row = record({"customer_number": 1, "_sdc_deleted_at": "now", "_sdc_sequence": 2})
    result = run(config, described, row, row, planner=planner)
    assert result.records() == [{name: 1, "_sdc_deleted_at": "now", "_sdc_sequence": 2}] * 2
    assert list(result.lineage(StreamMapping)[0].columns) == [name]


def test_dropping_the_mark_of_deletion_with_the_rest_is_warned_about():
    columns = {"id": "integer", "_sdc_deleted_at": "string"}
    entry = {"id": "id", "__else__": None}
    assert "load as live ones" in mapped(entry, columns).log
    assert "WARNING" not in mapped(entry | {"_sdc_deleted_at": "self"}, columns).log


def test_a_null_check_allows_for_an_absent_column():
    entry = {"x": "c.lower() if c else None", "y": "c if c else id"}
    result = mapped(entry, {"id": "integer", "c": "string"}, {"id": 2})
    assert result.records() == [{"id": 2, "x": None, "y": 2}] * 3


def test_singers_columns_can_be_renamed_by_name():
    config = {"column_case": "upper", "columns": {"*": {"_sdc_lsn": "lsn"}}}
    result = run(config, schema({}), record({"_sdc_lsn": 1}), planner=RenamePlanner)
    assert result.records() == [{"lsn": 1}]


@pytest.mark.parametrize("key", ["*", "users"])
@pytest.mark.parametrize("config", [FLAT, {}])
@pytest.mark.parametrize("read", ["address__city", "md5(address__city)", "_.get('address__city')"])
def test_a_flattened_name_cannot_be_read(key, config, read):
    address = {"type": "object", "properties": {"city": {"type": "string"}}}
    with pytest.raises(LineageError, match="flattened name of `address`"):
        mapped({"city": read}, {"address": address}, key=key, **config)


def test_a_flattened_name_cannot_be_read_without_a_schema_either():
    with pytest.raises(LineageError, match="neither the schema nor the record"):
        mapped({"city": "a__city", "a__city": None}, {}, {"a": {"city": "x"}}, key="*", **FLAT)


@pytest.mark.parametrize("columns", [{"p": "number"}, {"id": "integer"}, {}])
def test_a_copy_of_an_unknown_name_erases_nothing(columns):
    with pytest.raises(LineageError, match="erase"):
        mapped({"p": "unknown"}, columns, {"p": 1, "unknown": 2}, {"p": 1}, key="*")


def test_a_rename_under_a_glob_passes_a_stream_with_neither_name():
    result = mapped({"new": "old", "old": None}, {"id": "integer"}, {"id": 1}, key="*")
    assert result.records() == [{"id": 1}] * 3


@pytest.mark.parametrize(
    "entry",
    [
        *({"__filter__": test} for test in ("c != 'DE'", "c not in ['DE']", "not c", "c")),
        *({"__filter__": test} for test in ("str(_.c).lower() != 'de'", "record['c'] != id")),
        {"x": "id if c != 'DE' else None"},
        {"x": "None if c else id"},
        {"x": "c in ('DE', 'AT')"},
    ],
)
def test_a_test_of_a_column_that_the_record_lacks_stops_the_run(entry):
    with pytest.raises(LineageError, match=r"Line 5: .* tests `c`, which this record lacks"):
        mapped(entry, {"id": "integer", "c": "string"}, {"id": 1, "c": "FR"}, {"id": 2})


@pytest.mark.parametrize(
    "test", ["c is None", "c == None or c != 'DE'", "_.get('c') != 'DE'", "(c or '') != 'DE'"]
)
def test_a_filter_that_allows_for_null_passes_such_a_record(test):
    result = mapped({"__filter__": test}, {"id": "integer", "c": "string"}, {"id": 2})
    assert result.records() == [{"id": 2}] * 3


@pytest.mark.parametrize("number", ["0.1", "0.3", "-19.99", "0.12345678901234567890123"])
@pytest.mark.parametrize("sign", ["<", "<=", "==", "!=", ">=", ">"])
def test_a_number_is_compared_as_written(number, sign):
    entry = {"a": f"p {sign} {number}", "b": f"{number} {sign} p", "c": f"[p] {sign} [{number}]"}
    entry |= {"d": f"float(p) {sign} {number}", "p": None}
    line = f'{{"type": "RECORD", "stream": "users", "record": {{"p": {number}}}}}'.encode()
    result = run({"stream_maps": {"users": entry}}, schema({"p": "number"}), line, line)
    assert result.records() == [dict.fromkeys("abcd", sign in ("<=", "==", ">="))] * 2


@pytest.mark.parametrize(
    "test",
    [
        *("p in [0.1, 2]", "p in (0.1,)", "p in {0.1}", "not (p not in [0.1])", "0.1 in ps"),
        *(
            "0.1 <= p <= 0.1",
            "p == 1 / 10",
            "float(p) == p",
            "p == config['limit']",
            "p * 3 == 0.3",
        ),
        *("{0.1: True}[p]", "{0.1: True}.get(p)", "ps.count(0.1)", "[2, 0.1].index(p)"),
        *("[x for x in [0.1] if x == p]", "json.loads('0.1') == p", "{'a': p} == {'a': 0.1}"),
    ],
)
def test_a_decimal_equals_its_float_everywhere(test):
    columns, row = {"p": "number", "ps": "array"}, {"p": 0.1, "ps": [0.1]}
    result = mapped({"__filter__": test}, columns, row, stream_map_config={"limit": 0.1})
    assert len(result.records()) == 3


@pytest.mark.parametrize("key", ["*", "users"])
def test_self_is_the_column_of_that_name_where_the_written_one_is_new(key):
    entry = {"e": "self", "f": "self + 1", "name": "self.upper()"}
    columns = {"self": "integer", "name": "string"}
    result = mapped(entry, columns, {"self": 1, "name": "a"}, key=key)
    assert result.records() == [{"self": 1, "name": "A", "e": 1, "f": 2}] * 3
    declared = result.messages("SCHEMA")[0]["schema"]["properties"]
    assert declared["e"] == declared["f"] == {"type": ["integer", "null"]}
    [logged] = result.lineage(StreamMapping)
    for line in (logged, *predict(analyse({"stream_maps": {key: entry}}), "users", logged.input)):
        assert {name: column.sources for name, column in line.columns.items()} == {
            "e": [InputColumn("self", "copied")],
            "f": [InputColumn("self", "transformed")],
            "name": [InputColumn("name", "transformed")],
        }


@pytest.mark.parametrize("name", ["flattening_max_depth", "flattening_max_key_length"])
@pytest.mark.parametrize(
    "value",
    [
        *(float("inf"), float("-inf"), float("nan"), Decimal("1e999999999"), Decimal("sNaN")),
        *("Infinity", -1, 1.5, True, [], 10**400),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_odd_flattening_number_is_refused(name, value):
    with pytest.raises(LineageError, match=f"`{name}` is not a whole number"):
        run(FLAT | {name: value})
    assert "meltano-map-transformer" not in analyse_mapping(FLAT | {name: value})


@pytest.mark.parametrize("depth", [1, "1", 1.0, Decimal("1e30")])
def test_a_whole_depth_may_be_spelt_in_any_way(depth):
    config = FLAT | {"flattening_max_depth": depth, "flattening_separator": ""}
    assert run(config, schema({}), record({"a": {"b": 1}})).records() == [{"ab": 1}]
