"""The quick paths beside their definition: the same pipe, with every record fully decoded."""

import json
import random
from decimal import Decimal
from itertools import chain
from unittest.mock import Mock

import pytest
from meltano_lineage_mappers import reading, streams
from meltano_lineage_mappers.layouts import RowLayout
from meltano_lineage_mappers.rename import RenamePlanner
from meltano_lineage_mappers.rows import MAX_COLUMNS
from meltano_lineage_mappers.values import as_text

from meltano_lineage.errors import LineageError
from meltano_lineage.protocol import RowCount
from tests.support.mapping import record, run, schema

FLAT = {"flattening_enabled": True, "flattening_max_depth": 2}
SHAPE = {
    "id": "integer",
    "name": "string",
    "price": "number",
    "ok": "boolean",
    "free": "object",
    "tags": "array",
    "place": {"city": "string", "geo": {"x": "number", "deep": {"y": "integer"}}},
}
# JSON text, so that the spelling of numbers and escapes is under test too.
VALUES = {
    "integer": ["0", "-7", "123456789012345678901234567890"],
    "number": ["1.10", "3", "2.5E-7", "0.12345678901234567890123456789012345"],
    "string": ['""', '"größe"', r'"\u00e9\ud83d\ude00"', r'"q\"\\\n"', '"{[1.5"'],
    "boolean": ["true", "false"],
    "object": ["{}", '{"a": 1.50, "é": {"b": [1]}}'],
    "array": ["[]", r'[1.0, "ü\\u00e9\"", {"a": null}]'],
}
ODD = [*(text for texts in VALUES.values() for text in texts), "NaN", r'"\ud83d"']
ENTRIES = [
    {},
    {"home": "place", "place": None},
    {"home": "place", "label": "name", "amount": "price"},
    {"place__geo": None, "tags": None},
    {"place__city": None, "home": "_.get('place')"},
    {"pair": "[id, 1.5]", "nest": "{'n': name} if name else None"},
    {"__filter__": "_.get('ok')", "__alias__": "people"},
    {"place": "place", "__else__": None},
    {"seeded": "fake.pyint()", "nest": "{'n': id}"},
]


def described(shape):
    if isinstance(shape, str):
        return {"type": [shape, "null"]}
    return {"type": "object", "properties": {name: described(s) for name, s in shape.items()}}


def text_of(shape, generator, oddness):
    if isinstance(shape, str):
        return generator.choice(VALUES[shape])
    members = []
    for name, child in shape.items():
        draw = generator.random()
        if draw < oddness:
            odd = generator.choice([name, name, "extra", "place__geo__x"])
            members.append(f'"{odd}": {generator.choice(ODD)}')
        elif draw < 0.9:
            value = text_of(child, generator, oddness) if draw < 0.8 else "null"
            members.append(f'"{name}": {value}')
    return f"{{{', '.join(members)}}}"


def line(text, stream="users"):
    return f'{{"type": "RECORD", "stream": "{stream}", "record": {text}}}'.encode()


def outcome(config, messages):
    result = run(config, *messages)
    counts = [(count.read, count.written) for count in result.lineage(RowCount)]
    # As text, so that true is not 1 and 1.10 is not 1.1.
    return [json.dumps(m, sort_keys=True, default=repr) for m in result.messages("RECORD")], counts


@pytest.fixture
def fitted(monkeypatch):
    """For each record that a layout was given, whether it mapped it."""
    results = []

    class Watched(RowLayout):
        def __init__(self, *args):
            super().__init__(*args)
            emit = self.emit
            self.emit = lambda *args: results.append(emit(*args)) or results[-1]

    monkeypatch.setattr(streams, "RowLayout", Watched)
    return results


@pytest.mark.parametrize("oddness", [0, 0.02, 0.1])
@pytest.mark.parametrize("entry", ENTRIES)
def test_flattened_rows_are_the_flattened_records(entry, oddness, monkeypatch):
    generator = random.Random(f"{entry} {oddness}")
    config = FLAT | {"stream_maps": {"users": entry}, "faker_config": {"seed": 1}}
    messages = [schema(described(SHAPE)["properties"], name) for name in ("users", "other")]
    names = generator.choices(["users", "other"], k=300)
    messages += [line(text_of(SHAPE, generator, oddness), name) for name in names]
    quick = outcome(config, messages)
    monkeypatch.setattr(RowLayout, "suits", lambda _: False)
    assert quick == outcome(config, messages)


def test_regular_records_are_flattened_as_rows_and_keep_their_order(fitted):
    text = '{"id": 1, "place": {"geo": {"x": 1.10}, "city": "é"}, "tags": ["é"], "name": null}'
    flat = run(FLAT, schema(described(SHAPE)["properties"]), *[line(text)] * 10).records()
    expected = {"id": 1, "place__geo__x": Decimal("1.10"), "place__city": "é"}
    expected |= {"tags": r'["\u00e9"]', "name": None}
    assert [list(each.items()) for each in flat] == [list(expected.items())] * 10
    assert fitted == [True] * 9


def test_a_layout_that_rarely_fits_is_given_up(fitted, monkeypatch):
    monkeypatch.setattr(streams, "TRIAL_MISSES", 8)
    result = run(FLAT, schema({"n": "number"}), *[record({"n": [1]})] * 20)
    assert result.records() == [{"n": "[1]"}] * 20
    assert fitted == [False] * 7


def test_a_new_schema_replaces_the_layout(fitted):
    rows = [record({"a": {"b": 1}})] * 40
    opened, closed = schema({"a": described({"b": "integer"})}), schema({"a": "object"})
    result = run(FLAT, opened, *rows, closed, *rows)
    assert result.records() == [{"a__b": 1}] * 40 + [{"a": '{"b":1}'}] * 40
    assert fitted == [True] * (80 - 1 - streams.RESTART_MISSES)


def test_a_schema_that_changes_with_each_record_is_laid_out_once(monkeypatch):
    layouts = Mock(wraps=RowLayout)
    monkeypatch.setattr(streams, "RowLayout", layouts)
    pairs = [(schema({f"c{n}": "integer"}), record({f"c{n}": n, "pin": 7})) for n in range(50)]
    result = run({"stream_maps": {"*": {"pin": None}}}, *chain(*pairs))
    assert result.records() == [{f"c{n}": n} for n in range(50)]
    assert layouts.call_count == 1


@pytest.mark.parametrize("config", [{}, {"stream_maps": {"users": {"n": None}}}])
def test_a_record_without_a_stream_is_refused(config):
    with pytest.raises(LineageError, match="Line 4: The RECORD message lacks"):
        run(config, schema({}), record({}), record({}), {"type": "RECORD", "record": {}})


@pytest.mark.parametrize("name", ['"', "", "a\\b", "größe", "\0"])
def test_a_stream_may_have_any_name(name):
    rows = [record({"a": 1, "n": 2}, name)] * 4
    result = run({"stream_maps": {"*": {"n": None}}}, schema({}, name), *rows)
    assert result.messages("RECORD") == [record({"a": 1}, name)] * 4


def test_half_a_surrogate_pair_is_no_name():
    with pytest.raises(LineageError, match="Line 1: The name of a stream"):
        run({}, schema({}, "cut \ud83d"))


def test_json_text_is_spelt_as_pythons():
    generator = random.Random(1)
    for _ in range(500):
        key, text = ("".join(generator.choices('\\"ué😀\x7f\n\x00/\ud83d', k=4)) for _ in "kv")
        assert as_text({key: [text]}) == json.dumps({key: [text]}, separators=(",", ":"))


@pytest.mark.parametrize("entry", [*ENTRIES, {"name": "price", "price": "name", "extra": "id"}])
@pytest.mark.parametrize("copies", [{}, {"copy": {"__source__": "users", "was": "name"}}])
def test_rows_are_the_mapped_records(entry, copies, monkeypatch):
    generator = random.Random(str(entry))
    entry = {name: value for name, value in entry.items() if not name.startswith("place__")}
    config = {"stream_maps": {"users": entry} | copies, "faker_config": {"seed": 1}}
    messages = [schema(described(SHAPE)["properties"])]
    messages += [line(text_of(SHAPE, generator, 0.02)) for _ in range(200)]
    quick = outcome(config, messages)
    monkeypatch.setattr(RowLayout, "suits", lambda _: False)
    assert quick == outcome(config, messages)


def test_a_late_key_with_a_new_columns_name_is_never_taken_for_that_column():
    config = {"stream_maps": {"users": {"seen": "_.get('total')", "total": "n * 2"}}}
    rows = [record({"n": 1})] * 4 + [record({"n": 1, "total": 7})]
    *_, last = run(config, schema({"n": "integer"}), *rows).records()
    assert last == {"n": 1, "seen": 7, "total": 2}


@pytest.mark.parametrize("key", ["row.column0", "UNSET", "'); 1 / 0 #", "{0}", "", "class"])
def test_a_key_is_never_code(key, fitted):
    config = FLAT | {"stream_maps": {"users": {"copy": f"_.get({key!r}) or 0"}}}
    rows = [record({key: 1, "o": {key: 2}})] * 3
    assert run(config, schema({}), *rows).records() == [{key: 1, f"o__{key}": 2, "copy": 1}] * 3
    assert fitted == [True] * 2


@pytest.mark.parametrize("max_union", [2, 100])
def test_each_of_many_streams_has_the_layout_of_its_latest_schema(max_union, fitted, monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNION", max_union)
    monkeypatch.setattr(streams, "RESTART_MISSES", 1)
    names = ["a", "é", "c", "d"]
    rows = [record({"o": {"n": 1}}, name) for name in names] * 3
    opened = [schema({"o": described({"n": "integer"})}, name) for name in names]
    closed = [schema({"o": "object"}, name) for name in names]
    written = run(FLAT, *opened, *rows, *closed, *rows).messages("RECORD")
    flat = [{"o__n": 1}] * 3 + [{"o": '{"n":1}'}] * 3
    assert written == [record(values, name) for values in flat for name in names]
    assert fitted == [True] * 16


@pytest.mark.parametrize("settings", [{}, FLAT])
@pytest.mark.parametrize(("width", "fits"), [(MAX_COLUMNS - 1, [True] * 2), (MAX_COLUMNS, [])])
def test_a_record_of_any_width_is_mapped(settings, width, fits, fitted):
    values = {f"c{n}": n for n in range(width)}
    config = settings | {"stream_maps": {"users": {"more": "c1 + 1"}}}
    assert run(config, schema({}), *[record(values)] * 3).records() == [values | {"more": 2}] * 3
    assert fitted == fits


@pytest.mark.parametrize("settings", [{"column_case": "upper"}, {"columns": {"*": {"z": "Z"}}}])
def test_a_renamed_column_counts_once_towards_the_widest_row(settings, fitted):
    values = {f"c{n}": n for n in range(MAX_COLUMNS - 1)} | {"z": 0}
    first, *others = run(
        settings, schema({}), *[record(values)] * 3, planner=RenamePlanner
    ).records()
    assert list(first.values()) == list(values.values())
    assert "Z" in first
    assert others == [first] * 2
    assert fitted == [True] * 2


@pytest.mark.parametrize("max_union", [0, 100])
def test_a_column_called_stream_does_not_choose_the_map(max_union, monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNION", max_union)
    values = {"stream": "open", "pin": 7}
    rows = [record(values, "open"), {"record": values, "stream": "users", "type": "RECORD"}] * 4
    result = run({"stream_maps": {"users": {"pin": None}}}, schema({}), schema({}, "open"), *rows)
    assert result.records() == [values, {"stream": "open"}] * 4
