"""Finding an extractor's catalog and applying its selection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.errors import SetupError
from meltano_lineage.project.catalogs import find_catalog
from meltano_lineage.project.selection import SelectRules
from meltano_lineage.singer.catalogs import streams_of

SHARED = ".meltano/run/tap-a/tap.properties.json"
TEXT = {"type": "string"}


def catalog(name="users", schema=None, marks=None, **entry):
    metadata = [
        {"breadcrumb": [x for part in path.split() for x in ("properties", part)], "metadata": m}
        for path, m in (marks or {}).items()
    ]
    return {"streams": [{"tap_stream_id": name, "schema": schema, "metadata": metadata, **entry}]}


@pytest.fixture
def read(make_project):
    def read(files, extras=None, **run):
        manifest = {"plugins": {"extractors": [{"name": "tap-a", **(extras or {})}]}}
        project = make_project(manifest, files)
        file = find_catalog(project, project.plugin("tap-a", None), **run)
        return file and file.read()

    return read


def test_selection_and_location(read):
    columns = dict.fromkeys(["id", "off", "odd", "shy", "unmarked"], TEXT | {"enum": ["ROWDATA"]})
    home = {"properties": {"city": TEXT, "zip": TEXT}}
    marks = {
        "": {"selected": True, "schema-name": "public", "database-name": "crm"},
        "id": {"selected": False, "inclusion": "automatic"},
        "off": {"selected": False, "selected-by-default": True},
        "odd": {"selected": True, "inclusion": "unsupported"},
        "shy": {"selected-by-default": False},
        "home zip": {"selected": False},
    }
    file = catalog("public-a-b", {"properties": columns | {"home": home}}, marks, table_name="a-b")
    stream = read({SHARED: file})["public-a-b"]
    assert (stream.database_name, stream.schema_name, stream.table_name) == ("crm", "public", "a-b")
    assert stream.schema == {
        "properties": {"id": TEXT, "unmarked": TEXT, "home": {"properties": {"city": TEXT}}}
    }
    assert stream.unselected == {"off": TEXT, "odd": TEXT, "shy": TEXT}


def test_an_unselected_stream_has_no_columns(read):
    file = catalog(schema={"properties": {"id": TEXT}}, marks={"": {"selected": False}})
    stream = read({SHARED: file})["users"]
    assert (stream.selected, stream.schema) == (False, {})


def test_local_references_are_written_out(read):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    columns = {"a": {"$ref": "#/$defs/node"}, "b": {"anyOf": [{"$ref": "other.json#/x"}]}}
    file = catalog(schema={"$defs": {"node": node}, "properties": columns})
    assert read({SHARED: file})["users"].schema["properties"] == {
        "a": {"type": "object", "properties": {"next": {"type": "object"}}},
        "b": {"anyOf": [{}]},
    }


@pytest.mark.slow
def test_references_that_multiply_are_refused(read):
    definitions = {
        f"d{n}": {"properties": {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "ab"}}
        for n in range(40)
    }
    with pytest.raises(SetupError, match="references"):
        read({SHARED: catalog(schema={"$defs": definitions, "$ref": "#/$defs/d0"})})


def test_the_runs_own_catalog_comes_first_and_the_supplied_one_last(read):
    extras = {"catalog": "mine.json"}
    assert read({}, extras) is None
    assert list(read({"mine.json": catalog("mine")}, extras)) == ["mine"]
    files = {
        SHARED: catalog("shared"),
        ".meltano/run/elt/devtap-a-to-x/run-1/tap.properties.json": catalog("x"),
        ".meltano/run/elt/devtap-a-to-y/run-1/tap.properties.json": catalog("y"),
    }
    own = read(files, extras, state_id="dev:tap-a-to-y", run_id="run-1")
    assert list(own) == ["y"]
    other = read(files, extras, state_id="dev:tap-a-to-y", run_id="run-2")
    assert list(other) == ["shared"]


@pytest.mark.parametrize("content", ["", '{"streams": [{"schema": "ROWDATA', '["ROWDATA"]'])
def test_a_damaged_catalog_is_refused(read, content):
    with pytest.raises(SetupError, match="damaged") as caught:
        read({SHARED: content})
    assert "ROWDATA" not in str(caught.value)


class Extras(dict):
    setting = dict.get


stream_patterns = st.builds(
    str.__add__, st.sampled_from(["", "!"]), st.sampled_from(["*", "a", "a*", "b", r"a\.b"])
)
property_patterns = st.sampled_from(["", ".*", ".x", ".y", ".x.y", ".x.*", ".?", ".*.y"])


@given(
    st.lists(st.builds(str.__add__, stream_patterns, property_patterns)), st.lists(stream_patterns)
)
def test_select_patterns_mark_what_meltano_marks(select, select_filter):
    from meltano.core.plugin.singer import catalog as meltano

    crumbs = ["", "properties.x", "properties.y", "properties.x.properties.y"]
    marks = {stream: {crumb: {} for crumb in crumbs} for stream in ("a", "b", "a.b")}
    SelectRules.of(Extras(_select=select, _select_filter=select_filter)).apply(marks)
    rules = [
        *meltano.select_metadata_rules(["!*.*"]),
        *meltano.select_metadata_rules(select),
        *meltano.select_filter_metadata_rules(select_filter),
    ]
    for stream, entries in marks.items():
        for crumb, entry in entries.items():
            last = meltano.MetadataRule.matching(rules, stream, crumb.split("."))[-1]
            assert entry == {"selected": last.value}


def test_a_view_and_a_field_that_selection_removed():
    inner = {"type": "object", "properties": {"ssn": {}, "town": {}}}
    metadata = [
        {"breadcrumb": [], "metadata": {"selected": True, "is-view": True}},
        {"breadcrumb": ["properties", "a", "properties", "ssn"], "metadata": {"selected": False}},
    ]
    entry = {"stream": "people", "schema": {"properties": {"a": inner}}, "metadata": metadata}
    stream = streams_of({"streams": [entry]})["people"]
    assert (stream.is_view, stream.unselected_fields) == (True, ["a.ssn"])
