"""The view of z3z1ma's BigQuery loader. The names are those in the statement that it generates."""

import json

from meltano_lineage.sources.pipelines.connectors.stream_targets import stream_target
from tests.support.connectors import with_rule
from tests.support.loads import Loads

TEXT = {"type": "string"}
LEADS = {
    "camelCase": TEXT,
    "lineItems": {"type": "array", "items": TEXT},
    "Address": {"type": "object", "properties": {"zipCode": TEXT}},
    "_sdc_lsn": TEXT,
    "_sdc_deleted_at": TEXT,
}
CONFIG = {"project": "acme", "dataset": "raw", "generate_view": True}
BIGQUERY = {"loader": "target-bigquery", "variant": "z3z1ma", "settings": CONFIG}


def sourced_columns(directory, **config):
    config |= CONFIG | {"column_name_transforms": {"snake_case": True}}
    loader = with_rule(directory, "target-bigquery--z3z1ma", config)
    found = stream_target(loader, "Leads (2026)", {"properties": LEADS})
    assert found.gaps == ()
    return {t.dataset.name: [c.name for c in t.columns if c.sources] for t in found.tables}


def test_the_view_has_a_column_for_each_property(tmp_path):
    assert sourced_columns(tmp_path) == {
        "acme.raw.leads__2026_": ["data", "_sdc_deleted_at"],
        "acme.raw.leads__2026__view": ["camel_case", "lineItems", "address", "_sdc_deleted_at"],
    }


def test_a_denormalized_table_has_no_view(tmp_path):
    columns = ["camel_case", "line_items", "address", "_sdc_lsn", "_sdc_deleted_at"]
    assert sourced_columns(tmp_path, denormalized=True) == {"acme.raw.leads__2026_": columns}


def test_a_reader_of_the_view_is_downstream_and_uses_the_table(tmp_path):
    loads = Loads.create(tmp_path)
    loads.configure(sql=[{"path": "sql", "dialect": "bigquery", "namespace": "bigquery"}])
    (tmp_path / "sql").mkdir()
    (tmp_path / "sql/towns.sql").write_text(
        "create view acme.marts.towns as select town from acme.raw.public_customers_view"
    )
    loads.run(**BIGQUERY)

    assert "marts.towns" in loads.cli("down", "shop.public.customers.town").stdout
    assert "marts.towns" not in loads.cli("down", "shop.public.customers.ssn").stdout
    nodes = json.loads(loads.cli("unused", "--format", "json").stdout)["nodes"]
    assert {(node["name"], node["field"]) for node in nodes if node["select"]} == {
        ("acme.raw.public_orders", None),
        ("acme.raw.public_orders_view", None),
    }
    assert "acme.raw.public_customers" not in {node["name"] for node in nodes}


def test_no_column_is_left_behind_in_the_view(tmp_path):
    loads = Loads.create(tmp_path)
    loads.run(**BIGQUERY)
    loads.run(**BIGQUERY, without=["ssn"])
    assert loads.left_behind() == set()
    listed = loads.cli("list", "--columns").stdout
    assert "customers_view.town" in listed
    assert "customers_view.ssn" not in listed
