"""Pushing dbt's descriptions to a real Superset, and putting back what was there."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.graph import Graph
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.sources.bi.api import ServerError
from meltano_lineage.sources.superset.client import connect
from meltano_lineage.superset_sync import fields
from meltano_lineage.superset_sync.descriptions import Push
from meltano_lineage.superset_sync.fields import FieldChange
from meltano_lineage.superset_sync.meta import COLUMN_KEYS, MODEL_KEYS, Meta
from meltano_lineage.superset_sync.models import Models
from meltano_lineage.superset_sync.texts import inherited, plain_text
from tests.support import graphs
from tests.support.dbt_project import DbtProject
from tests.support.superset import PASSWORD

pytestmark = [pytest.mark.superset, pytest.mark.postgres]

SCHEMA = """
sources:
- name: shop
  schema: public
  tables:
  - name: push_raw
    columns:
    - {name: id, description: The order's *number*.}
    - {name: note, description: Free text.}
    - {name: total, description: Gross.}
    - {name: at, description: When.}
models:
- name: orders
  description: "**All** [orders](http://localhost)\\u202e."
  config:
    meta:
      certification: {certified_by: Data, details: Checked}
      model_maturity: high
      owners: [OWNER]
      bi_integration:
        prohibit_manual_editing: true
        main_timestamp_column: SHIPPED
        filter_value_extraction: {enable: false, where: id > 0}
        results_cache_timeout_seconds: 60
        warning_markdown: "**Late**"
  columns:
  - {name: note, description: ""}
  - name: Total
    description: Net.
    config:
      meta: {verbose_name: Sum, unit: EUR, bi_integration: {is_filterable: false, is_groupable: no}}
- name: push_other
  description: Other.
- name: push_new
  description: New.
  config: {meta: {bi_integration: {auto_register: true}}}
"""
FILES = {
    "dbt_project.yml": "{name: shop, profile: shop}",
    "models/staged.sql": "select id, note, total, at from {{ source('shop', 'push_raw') }}",
    "models/orders.sql": "{{ config(alias='push_orders') }} select id as order_id, note, total, "
    "total * 2 as twice, at, at as shipped from {{ ref('staged') }}",
    "models/push_other.sql": "select id as mixed, id as same from {{ ref('staged') }} "
    "union all select total, id from {{ ref('staged') }}",
    "models/push_new.sql": "select id from {{ ref('staged') }}",
}
EXTRA = '{ "own": [1],\n "certification": {"details": "Typed"} }'


class Shop:
    def __init__(self, root, warehouse, superset):
        self.server, self.user = superset, superset.create_user("Alpha")
        users = superset.get("/security/users/", page_size=100)
        [self.owner] = [user["id"] for user in users if user["username"] == self.user]
        warehouse.execute("CREATE TABLE push_raw (id int, note text, total int, at timestamp)")
        files = FILES | {"models/schema.yml": SCHEMA.replace("OWNER", str(self.owner))}
        self.project = DbtProject(root, warehouse, files, url=superset.url)
        self.project.build()
        self.run, self.database = self.project.superset, superset.create_database(warehouse)
        self.manifest = root / "target" / "manifest.json"

    def fill(self):
        for name in ("push_other", "push_orders"):
            dataset = self.server.create_dataset(self.database, name, "marts")
        self.server.extend_dataset(dataset, {"half": "total / 2"}, {"revenue": "sum(total)"})
        self.describe("note", "Typed.")
        self.describe("total", "Old.")
        self.server.put(f"/dataset/{dataset}", extra=EXTRA, always_filter_main_dttm=True)

    def ids(self):
        here = [{"col": "database", "opr": "rel_o_m", "value": self.database}]
        return {d["table_name"]: d["id"] for d in self.server.get("/dataset/", filters=here)}

    def datasets(self):
        return {name: timeless(self.server.get(f"/dataset/{i}")) for name, i in self.ids().items()}

    def texts(self, name="push_orders"):
        return {c["column_name"]: c["description"] for c in self.datasets()[name]["columns"]}

    def describe(self, name, text):
        path = f"/dataset/{self.ids()['push_orders']}"
        columns = [
            {"id": column["id"], "column_name": column["column_name"]}
            | ({"description": text} if column["column_name"] == name else {})
            for column in self.server.get(path)["columns"]
        ]
        self.server.put(path, columns=columns)


def timeless(value):
    if isinstance(value, dict):
        kept = (key for key in value if not re.search("^changed_|_humanized$", key))
        return {key: timeless(value[key]) for key in kept}
    return list(map(timeless, value)) if isinstance(value, list) else value


@pytest.fixture(scope="module")
def built(tmp_path_factory, postgres, superset):
    return Shop(tmp_path_factory.mktemp("push"), postgres.create_database(), superset)


@pytest.fixture
def shop(built, superset):
    manifest = built.manifest.read_bytes()
    built.fill()
    yield built
    for dataset in built.ids().values():
        superset.call("DELETE", f"/dataset/{dataset}")
    shutil.rmtree(built.project.root / ".meltano/lineage/superset", ignore_errors=True)
    built.manifest.write_bytes(manifest)
    built.project.use_superset(url=superset.url)


def test_a_push_then_a_restore_leave_everything_as_it_was(shop):
    before = shop.datasets()

    shown = shop.run("push-descriptions").stdout
    assert '  total: description\n    - "Old."\n    + "Net."\n' in shown
    assert "marts.push_new (new dataset)" in shown
    assert "All orders\\u202e." in shown
    assert shop.datasets() == before

    done = shop.run("push-descriptions", "--apply").stdout
    assert done.splitlines()[:-1] == shown.splitlines()[:-1]
    after = shop.datasets()
    orders, old = after["push_orders"], before["push_orders"]
    assert {key: orders[key] for key in old if orders[key] != old[key]} | {"columns": []} == {
        "columns": [],
        "description": "All orders\u202e.",
        "is_managed_externally": True,
        "main_dttm_col": "shipped",
        "filter_select_enabled": False,
        "fetch_values_predicate": "id > 0",
        "cache_timeout": 60,
        **{key: orders[key] for key in ("extra", "owners", "verbose_map")},
    }
    assert json.loads(orders["extra"]) == {
        "own": [1],
        "certification": {"certified_by": "Data", "details": "Checked; maturity: high"},
        "warning_markdown": "**Late**",
    }
    assert {owner["id"] for owner in orders["owners"]} == {old["owners"][0]["id"], shop.owner}
    [total] = [column for column in orders["columns"] if column["column_name"] == "total"]
    assert (total["verbose_name"], total["filterable"], total["groupby"]) == ("Sum [EUR]", 0, 0)
    assert shop.texts() == {
        "order_id": "The order's number.",
        "at": "When.",
        "shipped": "When.",
        "note": "Typed.",
        "total": "Net.",
        "twice": None,
        "half": None,
    }
    assert shop.texts("push_other") == {"mixed": None, "same": "The order's number."}
    assert after["push_new"]["description"] == "New."
    assert "Nothing changed in 3" in shop.run("push-descriptions", "--apply").stdout
    [backup] = (shop.project.root / ".meltano/lineage/superset").rglob("*.json")
    assert PASSWORD not in backup.read_text()

    assert "marts.push_new (removed)" in shop.run("restore").stdout
    assert shop.datasets() == before
    assert shop.run("restore").output == "Nothing was put back.\n"
    assert shop.datasets() == before


def test_a_restore_leaves_later_edits_alone(shop):
    shop.run("push-descriptions", "--apply")
    shop.describe("total", "Better.")
    ids = shop.ids()
    extra = json.loads(shop.datasets()["push_orders"]["extra"]) | {"later": 1}
    shop.server.put(f"/dataset/{ids['push_orders']}", extra=json.dumps(extra))
    shop.server.call("DELETE", f"/dataset/{ids['push_other']}")

    said = shop.run("restore").stderr

    assert "total: description was edited after the push" in said
    assert "push_other was deleted after the push" in said
    assert (shop.texts()["total"], shop.texts()["order_id"]) == ("Better.", None)
    assert json.loads(shop.datasets()["push_orders"]["extra"]) == json.loads(EXTRA) | {"later": 1}


@pytest.mark.parametrize("use", ["chart", "filter", "control", "edit"])
def test_a_registered_dataset_stays_once_it_is_used(shop, superset, request, use):
    shop.run("push-descriptions", "--apply")
    new = shop.ids()["push_new"]
    if use == "chart":
        path = f"/chart/{superset.create_chart(new, 'push chart')}"
    elif use == "filter":
        path = f"/dashboard/{superset.create_dashboard('push board', filters=[(new, 'id')])}"
    elif use == "control":
        metadata = json.dumps({"chart_customization_config": [{"targets": [{"datasetId": new}]}]})
        path = f"/dashboard/{superset.create_dashboard('push board', json_metadata=metadata)}"
    else:
        superset.extend_dataset(new, metrics={"highest": "max(id)"})
    if use != "edit":
        request.addfinalizer(lambda: superset.call("DELETE", path))

    assert "It is not removed" in shop.run("restore").stderr
    assert shop.datasets()["push_new"]["description"] is None


def test_an_inherited_text_follows_its_source_and_only_the_last_push_is_undone(shop):
    shop.run("push-descriptions", "--apply")
    shop.describe("shipped", "Typed.")
    shop.manifest.write_text(shop.manifest.read_text().replace('"When."', '"In UTC."'))

    shop.run("push-descriptions", "--apply")
    assert (shop.texts()["at"], shop.texts()["shipped"]) == ("In UTC.", "Typed.")
    for _ in range(2):
        shop.run("restore")
        assert shop.texts()["at"] == "When."


def test_with_two_projects_the_builder_describes_a_table_and_dbt_chooses_one(shop):
    root = shop.project.root
    manifest = json.loads(shop.manifest.read_text())
    orders = manifest["nodes"]["model.shop.orders"]
    as_source = orders | {"resource_type": "source", "description": "Borrowed.", "columns": {}}
    other = manifest["nodes"].pop("model.shop.push_other")
    shop.manifest.write_text(json.dumps(manifest))
    second = manifest | {"nodes": {other["unique_id"]: other}, "sources": {"source": as_source}}
    files = {name: (root / name).read_text() for name in ("dbt_project.yml", "profiles.yml")}
    files["target/manifest.json"] = json.dumps(second)
    shop.project.write({f"second/{name}": text for name, text in files.items()})
    config = shop.project.meltano.read()
    utilities = config["plugins"]["utilities"]
    folders = dict.fromkeys(("DBT_PROJECT_DIR", "DBT_PROFILES_DIR"), str(root / "second"))
    utilities.insert(0, utilities[0] | {"name": "dbt-2", "env": folders})
    shop.project.meltano.write(config)

    both = shop.run("push-descriptions").stdout
    chosen = shop.run("push-descriptions", "--dbt", "dbt-2").stdout

    assert "All orders" in both
    assert "Borrowed." not in both
    assert re.findall(r"^marts\.\w+", chosen, re.MULTILINE) == ["marts.push_other"]
    assert "The order's number." in chosen


def test_what_is_edited_during_a_push_is_kept(shop, monkeypatch):
    apply = Push.apply

    def edit_first(push):
        shop.describe("order_id", "Typed.")
        shop.server.extend_dataset(shop.ids()["push_orders"], {"third": "total / 3"})
        apply(push)

    monkeypatch.setattr(Push, "apply", edit_first)

    assert "order_id: description was edited" in shop.run("push-descriptions", "--apply").stderr
    assert shop.texts().items() >= {"order_id": "Typed.", "third": None, "total": "Net."}.items()


@pytest.mark.parametrize(
    ("allowed", "refused"), [("push_other", "push_orders"), ("push_orders", "push_other")]
)
def test_a_refused_write_stops_no_other(shop, postgres, superset, allowed, refused):
    label = superset.get(f"/database/{shop.database}")["database_name"]
    place = {"match": label, "namespace": f"postgres://{postgres.host}:{postgres.port}"}
    shop.project.use_superset(shop.user, url=superset.url, databases=[place | {"database": label}])
    superset.put(f"/dataset/{shop.ids()[allowed]}", owners=[shop.owner])
    before = shop.datasets()

    said = shop.run("push-descriptions", "--apply", status=1).stderr

    assert f"Error: marts.{refused}: Superset at {superset.url} answered 403" in said
    assert shop.datasets()[refused] == before[refused]
    assert shop.datasets()[allowed]["description"]
    shop.run("restore")
    assert shop.datasets() == before


def test_a_dataset_is_never_moved_to_the_default_catalog(shop, superset):
    path, database = f"/dataset/{shop.ids()['push_other']}", f"/database/{shop.database}"
    superset.put(database, extra='{"allow_multi_catalog": true}')
    superset.put(path, catalog="elsewhere")
    superset.put(database, extra="{}")

    with connect(superset.settings()) as client, pytest.raises(ServerError, match="catalog"):
        fields.write(client, superset.get(path), [FieldChange("description", None, "Text.")])
    assert superset.get(path)["catalog"] == "elsewhere"


def test_an_extractors_description_travels_only_along_copies(built, tmp_path):
    source = graphs.dataset("crm", ["Email"])
    source["facets"]["schema"]["fields"][0]["description"] = "Where to *write*."
    masked = ("crm.Email", "TRANSFORMATION", True)
    loaded = graphs.dataset("raw", ["email", "hash"], email=["crm.Email"], hash=[masked])
    mart = graphs.dataset("mart", ["A", "B"], A=["raw.email", "mart.A"], B=["raw.hash"])
    events = [graphs.event("load", [source], [loaded]), graphs.event("build", ["raw"], [mart])]
    graph = Graph.load(graphs.save(tmp_path / "events.json", events))
    with History(Project.find(built.project.root)) as history:
        models = Models(history)

    texts = [inherited(graph, models, DatasetName("db", "mart"), column) for column in "abc"]

    assert texts == ["Where to write.", None, None]


def test_meta_of_the_wrong_form_is_named_and_left_out():
    written = {
        "owners": ["the data team"],
        "model_maturity": "high",
        "bi_integration": {
            "prohibit_manual_editing": "True",
            "results_cache_timeout_seconds": 0,
            "warning_markdown": " ",
            "main_timestamp_column": "missing",
            "filter_value_extraction": None,
        },
    }
    meta = Meta(written, MODEL_KEYS, "orders")

    values = meta.dataset_fields({"owners": [], "columns": []})

    assert values == {"is_managed_externally": True, "cache_timeout": 0}
    assert [gap.reason.split("`")[1] for gap in meta.warnings] == [
        "owners",
        "model_maturity",
        "bi_integration.main_timestamp_column",
    ]


@pytest.mark.parametrize("details", ["Audited; in May", "Audited; in May; maturity: low"])
def test_the_maturity_keeps_details_that_were_typed(details):
    extra = json.dumps({"certification": {"certified_by": "Finance", "details": details}})

    values = Meta({"model_maturity": "high"}, MODEL_KEYS, "orders").dataset_fields({"extra": extra})

    assert values == {"extra.certification.details": "Audited; in May; maturity: high"}


@pytest.mark.parametrize(
    ("label", "is_ours", "expected"),
    [
        ("Sum [net]", False, "Sum [net] [EUR]"),
        ("Sum [net] [EUR]", False, "Sum [net] [EUR]"),
        ("Sum [net] [USD]", True, "Sum [net] [EUR]"),
        (None, False, "Total [EUR]"),
    ],
)
def test_a_unit_replaces_only_an_earlier_unit(label, is_ours, expected):
    meta = Meta({"unit": "EUR"}, COLUMN_KEYS, "total")
    column = {"column_name": "total", "verbose_name": label}
    assert meta.column_fields(column, has_our_label=is_ours) == {"verbose_name": expected}


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("# Title\r\n\r\nOne\r\nline, `a_b * c`", "Title\nOne line, a_b * c"),
        ("- one\n- two\n\n3. three", "- one\n- two\n3. three"),
        ("<null> → array<int> &amp; order_line_id", "<null> → array<int> & order_line_id"),
        ("<b>One</b><br>two `<b>`", "One\ntwo <b>"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "a | b\n1 | 2"),
        ("```sql\nselect 1\n```\n![chart](a.png)", "select 1\nchart"),
        (" \n---\n", ""),
        ("price*quantity*rate, 2**3**4, *net*", "price*quantity*rate, 2**3**4, net"),
    ],
)
def test_markdown_becomes_plain_text(markdown, text):
    assert plain_text(markdown) == text


@given(st.lists(st.sampled_from(["word", "**word**", "`word`", "[word](a)", "\n\n> word"])))
def test_no_word_is_lost_and_no_markup_is_left(pieces):
    assert plain_text(" ".join(pieces)).split() == ["word"] * len(pieces)
