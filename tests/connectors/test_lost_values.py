"""Loaders that write less than the schema declares are not said to write it all."""

import pytest

from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from tests.support.connectors import with_rule

TEXT = {"type": "string"}


def record(**fields):
    return {"type": "object", "properties": fields}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("nested", "is_whole"),
    [
        (record(zip=TEXT), True),
        (record(geo=record(lat=TEXT)), True),
        (record(zipCode=TEXT), False),
        (record(a=TEXT, b=TEXT), False),
        ({"type": "array", "items": record(a=TEXT, b=TEXT)}, False),
    ],
)
def test_an_object_that_parquet_loses_has_no_source(nested, is_whole, as_text, tmp_path):
    config = {"s3_path": "s3://lake", "athena_database": "raw", "stringify_schema": as_text}
    loader = with_rule(tmp_path, "target-s3-parquet--gupy-io", config)
    found = stream_target(loader, "users", record(id=TEXT, address=nested))
    traced = [column.name for column in found.tables[0].columns if column.sources]
    assert (traced, len(found.gaps)) == (
        (["id", "address"], 0) if is_whole or as_text else (["id"], 1)
    )


@pytest.mark.parametrize(
    ("rule", "is_sparse", "columns"),
    [
        ("target-s3-csv--transferwise", True, ["id"]),
        ("target-csv--hotgluexyz", True, ["id"]),
        ("target-s3-csv--transferwise", False, ["id", "note"]),
        ("target-csv--meltanolabs", True, ["id", "note"]),
    ],
)
def test_a_header_has_only_what_every_record_has(rule, is_sparse, columns, tmp_path):
    loader = with_rule(tmp_path, rule, {"s3_bucket": "lake"})
    found = stream_target(
        loader, "users", record(id=TEXT, note=TEXT), keys=["id"], is_sparse=is_sparse
    )
    assert [column.name for column in found.tables[0].columns] == columns
    assert bool(found.gaps) == ("note" not in columns)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_fixed_header_has_its_own_columns_and_no_others(is_sparse, tmp_path):
    config = {"fixed_headers": {"users": ["note", "spare"]}}
    loader = with_rule(tmp_path, "target-csv--hotgluexyz", config)
    schema = record(id=TEXT, note=TEXT)
    found = stream_target(loader, "users", schema, keys=["id"], is_sparse=is_sparse)
    columns = [(column.name, column.sources) for column in found.tables[0].columns]
    assert (columns, found.gaps) == ([("note", (("note",),)), ("spare", ())], ())
    assert stream_target(loader, "others", schema, keys=["id"]).tables[0].columns[0].name == "id"
