"""Faults that lineage producers and stream mappers are known for."""

import json

import pytest
from jsonschema import Draft7Validator
from meltano_lineage_mappers.rename import RenamePlanner

from meltano_lineage.errors import LineageError
from tests.support.events import assert_marquez_keeps, edges, pipelines, rows_read
from tests.support.mapping import record, run, schema
from tests.support.recordings import Recording, parse_events

FLAT = {"flattening_enabled": True, "flattening_max_depth": 2}
USERS = schema({"id": "integer", "Email": "string", "tags": "array"})
ROW = record({"id": 1, "Email": "a@b", "tags": ["x"]})


@pytest.fixture
def shop(tmp_path):
    return Recording.copy("v4-sdk-incremental", tmp_path)


def relog(project, change):
    """Put the lines that `change` gives in the place of each line."""
    lines = [new for line in parse_events(project.log.read_text()) for new in change(line)]
    project.log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def test_an_overridden_name_is_the_same_in_inputs_and_column_lineage(shop):
    shop.configure(datasets=[{"match": "*.public.customers", "namespace": "crm", "name": "people"}])
    event = pipelines(shop.events())[0][1]["public-customers"]
    assert [(each["namespace"], each["name"]) for each in event["inputs"]] == [("crm", "people")]
    assert edges(event["outputs"][0])
    assert_marquez_keeps(event)


def test_a_failures_locals_and_urls_stay_in_the_log(tmp_path):
    project = Recording.copy("v4-failures", tmp_path)
    message = "Cannot reach postgresql://app:MARKED@db/shop?token=MARKED"
    raised = {"type": "OperationalError", "message": message, "locals": {"password": "MARKED"}}

    def leak(line):
        if line.get("success") is False:
            line |= {"err": f"{line.get('err')} {message}", "exception": [{"frames": [raised]}]}
        said = [line | {"event": message, "plugin_exception": raised, "metric_info": None}]
        return [line, *said] if line.get("stdio") == "stderr" else [line]

    relog(project, leak)
    told = project.cli().stdout + project.cli("--format", "table").stdout
    assert "OperationalError" in told
    assert b"MARKED" not in told.encode() + project.stored_bytes()


@pytest.mark.parametrize(
    "dress",
    [
        lambda metric: {"event": f"INFO METRIC: {metric!r}", "metric_info": None},
        lambda metric: {"event": f"INFO METRIC: {json.dumps(metric)}", "metric_info": None},
        lambda metric: {"event": "METRIC", "metric_info": metric},
    ],
    ids=["repr", "embedded", "structured"],
)
def test_counts_come_in_intervals_and_add_up(tmp_path, dress):
    project = Recording.copy("v4-mapper", tmp_path)
    counter = {"type": "counter", "metric": "record_count", "tags": {"stream": "public-refunds"}}

    def recount(line):
        metric = line.get("metric_info") or {}
        if (metric.get("metric"), line.get("name")) != ("record_count", "tap-postgres"):
            return [line]
        is_ours = metric["tags"]["stream"] == "public-refunds"
        return [line | dress(counter | {"value": n}) for n in (10, 5)] if is_ours else [line]

    relog(project, recount)
    assert rows_read(pipelines(project.events())[0][1]["public-refunds"]) == 15


def test_an_unknown_api_to_s3_has_dataset_edges(shop):
    def swap(config):
        [tap], [target] = (config["plugins"][kind] for kind in ("extractors", "loaders"))
        tap.update(pip_url="./our-api-tap", config={}, settings=[])
        target.update(pip_url="./our-s3-target", config={"bucket": "lake"}, settings=[])

    shop.edit(swap)
    streams = pipelines(shop.events())[0][1].values()
    assert [(len(event["inputs"]), len(event["outputs"])) for event in streams] == [(1, 1)] * 3
    assert len({event["outputs"][0]["name"] for event in streams}) == 3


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


def test_a_misspelt_source_is_told():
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
