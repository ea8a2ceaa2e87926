"""Flattened names and namespaces."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltano_lineage.core import namespaces
from meltano_lineage.core.urls import parse_url
from meltano_lineage.singer.flattening import flat_name, flatten

TEXT = {"type": "string"}


def test_flattening_keeps_paths():
    inner = {"type": "object", "properties": {"c": TEXT}, "description": "Kept"}
    schema = {
        "properties": {
            "a": {"type": ["object", "null"], "properties": {"b": inner}},
            "empty": {"type": "object", "properties": {}},
            "number": {"anyOf": [{"type": "integer"}, TEXT]},
            "text": {"anyOf": [TEXT, {"type": "integer"}]},
            "untyped": {},
        }
    }
    assert flatten(schema, 1, ".") == [
        ("a.b", ("a", "b"), TEXT | {"description": "Kept"}),
        ("text", ("text",), TEXT),
        ("untyped", ("untyped",), TEXT),
    ]
    assert [each.name for each in flatten(schema, 0)] == list(schema["properties"])


@pytest.mark.parametrize(
    ("limit", "name"),
    [(27, "billing_info__address__zip"), (26, "bi__address__zip"), (16, "bi__add__zip")],
)
def test_a_name_shrinks_from_the_left(limit, name):
    assert flat_name(["billing_info", "address", "zip"], max_key_length=limit) == name


@pytest.mark.slow
@given(st.text())
@settings(derandomize=True, deadline=None)
def test_any_namespace_fits_marquez(text):
    assert re.fullmatch(r"[A-Za-z0-9_.:/@+-]{1,1024}", namespaces.safe(text * 200))


@pytest.mark.parametrize(
    ("url", "rebuilt"),
    [
        ("postgresql://me:p@ss#w?rd@db:5432/dw?sslmode=require", "postgresql://db:5432/dw"),
        ("postgresql://me:p/ss@[::1]/dw", "postgresql://[::1]/dw"),
        ("HTTPS://example.com/a#b", "https://example.com/a"),
        ("s3://lake/a@b/c", "None"),
        ("db:5432", "None"),
    ],
)
def test_a_url_is_rebuilt_or_refused(url, rebuilt):
    assert str(parse_url(url)) == rebuilt
