"""The schemas of our own facets. Golden files and `assert_valid` hold events against them."""

import re

import msgspec
import pytest

from meltano_lineage.graph.decoding import LeftBehindFacet, Provenance
from meltano_lineage.graph.model import BlockFacet
from tests.support.environment import CHECKOUT
from tests.support.events import own_validators

SCHEMAS = {url.rpartition(":")[2]: each.schema for url, each in own_validators().items()}


def test_every_facet_of_ours_has_one():
    code = "".join(file.read_text() for file in (CHECKOUT / "meltano_lineage").rglob("*.py"))
    assert set(re.findall(r'"(Meltano\w+Facet)"', code)) == set(SCHEMAS)


@pytest.mark.parametrize("url", own_validators())
def test_a_schema_is_valid_and_allows_no_undeclared_member(url):
    validator = own_validators()[url]
    validator.check_schema(validator.schema)
    assert "additionalProperties" in {error.validator for error in validator.iter_errors({"x": 1})}


@pytest.mark.parametrize("reader", [BlockFacet, LeftBehindFacet, Provenance])
def test_every_member_that_the_graph_reads_is_declared(reader):
    declared = {member for schema in SCHEMAS.values() for member in schema["properties"]}
    assert {field.encode_name for field in msgspec.structs.fields(reader)} <= declared
