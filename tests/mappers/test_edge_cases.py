"""Schemas, aliases and drops that stream mappers often get wrong."""

import pytest
from jsonschema import Draft7Validator
from meltano_lineage_mappers.rename import RenamePlanner

from meltano_lineage.errors import LineageError
from tests.support.mapping import record, run, schema

FLAT = {"flattening_enabled": True, "flattening_max_depth": 2}
USERS = schema({"id": "integer", "Email": "string", "tags": "array"})
ROW = record({"id": 1, "Email": "a@b", "tags": ["x"]})


def mapped(entry, *messages, **config):
    """What the mapper writes, whose schemas are valid and admit their records."""
    result = run({"stream_maps": {"users": entry}, **config}, *(messages or (USERS, ROW)))
    for message in result.messages("SCHEMA"):
        Draft7Validator.check_schema(message["schema"])
        for values in result.records():
            Draft7Validator(message["schema"]).validate(values)
    return result


@pytest.mark.parametrize(
    "entry", [{"id": None, "n": "id"}, {"n": "_"}, {"n": "record"}, {"n": "'x' in tags"}]
)
def test_a_new_column_is_not_declared_as_text_by_default(entry):
    [message] = mapped(entry).messages("SCHEMA")
    assert "string" not in message["schema"]["properties"]["n"]["type"]


def test_a_misspelt_source_is_reported():
    log = run({"stream_maps": {"copy": {"__source__": "usres"}}}, USERS).log
    assert "`copy` in the mapping's config matched no stream" in log


def test_a_removed_stream_leaves_no_message():
    version = {"type": "ACTIVATE_VERSION", "stream": "users", "version": 1}
    assert mapped(None, version, USERS, ROW, version).output == b""


def test_a_copied_any_of_column_has_a_valid_schema():
    either = {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert mapped({"b": "a"}, schema({"a": either}), record({"a": 1})).records()[0]["b"] == 1


@pytest.mark.parametrize(
    "declared", [{}, {"enum": [5]}, {"anyOf": [{"$ref": "#/definitions/n"}, {"type": "null"}]}]
)
def test_flattening_keeps_a_column_without_a_type(declared):
    described = schema({"a": declared})
    described["schema"]["definitions"] = {"n": {"type": "integer"}}
    result = mapped({}, described, record({"a": 5}), **FLAT)
    assert list(result.messages("SCHEMA")[0]["schema"]["properties"]) == ["a"]
    assert result.records() == [{"a": 5}]


def test_a_null_object_keeps_its_name_under_flattening():
    """As in the SDK: the records must equal the peer's, and the stray key carries no value."""
    nested = {"type": ["object", "null"], "properties": {"k": {"type": "integer"}}}
    result = mapped(
        {}, schema({"id": "integer", "o": nested}), record({"id": 1, "o": None}), **FLAT
    )
    assert result.records() == [{"id": 1, "o": None}]
    assert list(result.messages("SCHEMA")[0]["schema"]["properties"]) == ["id", "o__k"]


@pytest.mark.parametrize("alias", ["2024-10", "list", "my table", "2024_s"])
def test_an_alias_that_looks_like_code_is_a_name(alias):
    assert mapped({"__alias__": alias}).messages("RECORD")[0]["stream"] == alias


@pytest.mark.parametrize("alias", ["md5(__stream_name__)", "'s_' + str(datetime.date.today())"])
def test_an_aliass_expression_never_becomes_the_name(alias):
    with pytest.raises(LineageError, match="__alias__"):
        mapped({"__alias__": alias})


def test_a_drop_that_misses_by_letter_case_stops_the_run():
    with pytest.raises(LineageError, match="spelt `Email`"):
        mapped({"email": None})
    with pytest.raises(LineageError, match="spelt `Email`"):
        run({"columns": {"users": {"email": None}}}, USERS, planner=RenamePlanner)
    assert "Email" not in mapped({"email": None, "Email": None}).records()[0]
