"""The analysis of stream maps, against what meltano-map-transform really emitted."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.singer.schemas import outline, properties, type_name
from meltano_lineage.singer.streammaps.analysis import analyse, analyse_transformations
from meltano_lineage.singer.streammaps.lineage import predict
from meltano_lineage.singer.streammaps.model import StreamMapError
from tests.support.recordings import RECORDINGS

CASES = sorted((RECORDINGS / "stream-maps").glob("*.json"))
TEXT = {"type": "string"}


def schemas_in(lines):
    messages = (json.loads(line) for line in lines)
    return [
        (m["stream"], properties(outline(m["schema"]))) for m in messages if m["type"] == "SCHEMA"
    ]


def sources(mapping, *kinds):
    kept = {name: [name] for name in mapping.input if name not in mapping.dropped}
    written = {
        name: [source.column for source in column.sources if source.kind in kinds]
        for name, column in mapping.columns.items()
    }
    return (kept if "copied" in kinds else {}) | written


def as_sets(streams):
    return {
        stream: {name: set(map(str, of)) for name, of in columns.items()}
        for stream, columns in streams.items()
    }


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_recorded_lineage_and_types(path):
    case = json.loads(path.read_text())
    maps = analyse(case["config"])
    lineage, conditions, filters, types = {}, {}, {}, {}
    for stream, inputs in schemas_in(case["input"]):
        for mapping in predict(maps, stream, inputs):
            if (output := mapping.output) is None:
                continue
            for name, columns in sources(mapping, "copied", "transformed", "masked").items():
                lineage.setdefault(output, {}).setdefault(name, []).extend(
                    [stream, c] for c in columns
                )
                schema = mapping.columns[name].schema if name in mapping.columns else inputs[name]
                types[output, name] = type_name(schema)
            lineage.setdefault(output, {})
            if steering := {name: of for name, of in sources(mapping, "condition").items() if of}:
                conditions[output] = steering
            if mapping.filter:
                filters[output] = set(mapping.filter.columns)
    assert as_sets(lineage) == as_sets(case["lineage"])
    assert as_sets(conditions) == as_sets(case.get("conditions", {}))
    assert filters == {stream: set(columns) for stream, columns in case.get("filters", {}).items()}
    assert types == {
        (stream, name): type_name(schema)
        for stream, columns in schemas_in(case["expected"])
        if stream in lineage
        for name, schema in columns.items()
    }


def written(expression, **config):
    maps = analyse({"stream_maps": {"s": {"a": expression}}, **config})
    [mapping] = predict(maps, "s", {"a": TEXT, "b": TEXT, "md5": TEXT})
    column = mapping.columns["a"]
    return {(source.column, source.kind) for source in column.sources}, column.expression


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("_.get('b')", {("b", "copied")}),
        ("md5(self)", {("a", "masked")}),
        ("sha256(b.lower())[:8] + a", {("b", "masked"), ("a", "transformed")}),
        ("md5(b) + b[:3]", {("b", "transformed")}),
        ("md5(b) if b else None", {("b", "masked"), ("b", "condition")}),
        ("[md5(item) for item in b]", {("b", "masked")}),
        ("[1 for item in b]", {("b", "condition")}),
        ("record.get('b', a)", {("b", "transformed"), ("a", "transformed")}),
        ("'b' in record", {("b", "transformed")}),
        ("fake.email()", set()),
    ],
)
def test_kinds(expression, expected):
    assert written(expression)[0] == expected


def test_literals_are_blanked_but_column_names_stay():
    _, text = written("md5(record['b'] + 'SALT' + f'SALT{a}' + config['salt'])  # SALT")
    assert text == "md5(record['b'] + '***' + f'***{a}' + config['***'])"
    assert written("md5(str(a * 982451653))[:8]")[1] == "md5(str(a * '***'))[:8]"


ATOMS = st.sampled_from(
    ["a", "b", "record", "_['a']", "'CANARY'", "b'CANARY'", "f'CANARY{a:CANARY}'", "1"]
)
FORMS = ["md5({})", "({} + {})", "({} if {} else {})", "[{} for a in {}]", "({}).x({})", "({})[{}]"]
EXPRESSIONS = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner)
)


@given(EXPRESSIONS | st.text("ab_'\"[](). \n\0\\{}:=f", max_size=12))
def test_any_text_is_analysed_or_refused_and_no_literal_survives(expression):
    try:
        maps = analyse({"stream_maps": {"s": {"x": expression}}})
    except StreamMapError as error:
        outcome = str(error)
    else:
        outcome = msgspec.json.encode(predict(maps, "s", {"a": TEXT, "b": TEXT})).decode()
    assert "CANARY" not in outcome


@pytest.mark.parametrize(
    "expression", ["1+" * 400 + "1", "(" * 5000, "a" * 200_000, "x = 1", "", 7]
)
def test_what_cannot_run_is_refused(expression):
    with pytest.raises(StreamMapError, match="`x` in the stream map `s`"):
        analyse({"stream_maps": {"s": {"x": expression}}})


def test_transform_field_masks_only_what_it_always_hides():
    when = [{"column": "kind", "equals": "CANARY"}]
    rules = [
        {"field_id": "email", "type": "HASH"},
        {"field_id": "name", "type": "MASK-HIDDEN", "when": when},
        {"field_id": "ssn", "type": "SET-NULL"},
        {"field_id": "absent", "type": "HASH"},
    ]
    maps = analyse_transformations(
        {"transformations": [r | {"tap_stream_name": "a[1]"} for r in rules]}
    )
    [mapping] = predict(maps, "a[1]", dict.fromkeys(["email", "name", "ssn", "kind"], TEXT))
    assert {
        name: [(s.column, s.kind) for s in c.sources] for name, c in mapping.columns.items()
    } == {
        "email": [("email", "masked")],
        "name": [("name", "transformed"), ("kind", "condition")],
        "ssn": [],
    }
    assert b"CANARY" not in msgspec.json.encode(maps)
