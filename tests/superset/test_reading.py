"""Reading a real Superset."""

import json
from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest
import requests

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import LineageError
from meltano_lineage.settings.utility import DatabaseRule
from meltano_lineage.sources.superset.client import Client, connect
from meltano_lineage.sources.superset.reading import dashboards, read_superset
from meltano_lineage.sql.cache import Analyser
from tests.support.environment import LOOPBACK, free_port
from tests.support.recordings import Recording
from tests.support.superset import ADMIN, PASSWORD

pytestmark = pytest.mark.superset

SECRET = "CANARY-value"


def read(settings, how=read_superset):
    with connect(settings) as client:
        return how(client, settings.superset, Analyser(Warehouse()))


def by_title(transforms, kind):
    return {each.description: each for each in transforms if each.kind == kind}


def brief(origins):
    return {(o.dataset.name.rpartition(".")[2], o.column, o.kind) for o in origins}


def columns(transform):
    [output] = transform.outputs
    return {c.name: brief(output.origins.get(c.name, ())) for c in output.columns}


@pytest.fixture(scope="module")
def shop(superset, postgres):
    database = postgres.create_database()
    database.execute(
        """
        CREATE SCHEMA raw;
        CREATE TABLE raw.refunds (id int, order_id int, updated_at timestamp);
        CREATE TABLE sales (id int, "Net Total" int, tax int, email text, state text, day date);
        CREATE TABLE shoppers (id int, email text, country text)
        """
    )
    number = superset.create_database(database, "Reading shop")
    sales, shoppers = (superset.create_dataset(number, name) for name in ("sales", "shoppers"))
    superset.extend_dataset(sales, {"gross": '"Net Total" + tax'}, {"taxes": "SUM(tax)"})
    joined = superset.create_dataset(
        number,
        "sales by shopper",
        sql=f"SELECT p.country, s.tax FROM sales s JOIN shoppers p ON p.email = s.email "
        f"WHERE s.state <> '{SECRET}';",
    )
    board = superset.create_dashboard("Shop v1.2", filters=[(shoppers, "country")])
    own = f"COUNT(*) FILTER (WHERE email = '{SECRET}')"
    superset.create_chart(
        sales,
        "Takings",
        [board],
        "echarts_timeseries_line",
        x_axis="day",
        metrics=[
            "taxes",
            {"expressionType": "SIMPLE", "aggregate": "MAX", "column": {"column_name": "gross"}},
            {"expressionType": "SQL", "sqlExpression": own, "label": own},
        ],
        adhoc_filters=[
            {"expressionType": "SIMPLE", "subject": "state", "comparator": SECRET},
            {"expressionType": "SQL", "sqlExpression": f"id::text <> '{SECRET}'"},
        ],
    )
    superset.create_chart(joined, "Countries", [board], groupby=["country"], metrics=["count"])
    draft = superset.create_dashboard("Shop draft", published=False)
    superset.create_chart(shoppers, "Addresses", [draft], all_columns=["email"])
    namespace = f"postgres://{database.host}:{database.port}"
    return SimpleNamespace(database=database, number=number, sales=sales, namespace=namespace)


def test_columns_are_followed_through_datasets_charts_and_dashboards(superset, shop):
    transforms = read(superset.settings(dashboards=["shop*"]))

    datasets, charts = by_title(transforms, "DATASET"), by_title(transforms, "CHART")
    assert set(datasets) == {"sales", "sales by shopper"}
    assert columns(datasets["sales"])["gross"] == {
        ("sales", "Net Total", "TRANSFORMATION"),
        ("sales", "tax", "TRANSFORMATION"),
    }
    assert datasets["sales"].inputs[0].name == DatasetName(
        shop.namespace, f"{shop.database.database}.public.sales"
    )
    assert columns(datasets["sales by shopper"])["country"] == {("shoppers", "country", "IDENTITY")}
    assert columns(charts["Takings"]) == {
        "day": {("sales", "day", "IDENTITY")},
        "taxes": {("sales", "tax", "AGGREGATION")},
        "MAX(gross)": {("sales", "gross", "AGGREGATION")},
        "COUNT(*) FILTER (WHERE email = '***')": {("sales", "email", "CONDITIONAL")},
    }
    assert brief(charts["Takings"].outputs[0].row_origins) == {
        ("sales", "state", "FILTER"),
        ("sales", "id", "FILTER"),
    }
    [board] = by_title(transforms, "DASHBOARD").values()
    assert board.name.startswith("superset.dashboard.")
    assert board.name.endswith(".shop_v1_2")
    assert list(columns(board)) == ["takings", "countries"]
    assert brief(board.outputs[0].row_origins) == {("shoppers", "country", "FILTER")}
    assert [gap for each in transforms for gap in each.gaps] == []
    assert b"CANARY" not in msgspec.json.encode(transforms)


def test_drafts_are_read_on_request(superset, shop):
    published = read(superset.settings(dashboards=["Shop*"]), dashboards)
    drafted = read(superset.settings(dashboards=["* draft"], drafts=True), dashboards)

    assert [(b.title, b.owners, [t.name.split(".")[2] for t in b.tables]) for b in published] == [
        ("Shop v1.2", ["Ad Min"], ["sales", "shoppers"])
    ]
    assert published[0].url == f"{superset.url}/superset/dashboard/{published[0].id}/"
    assert [board.title for board in drafted] == ["Shop draft"]
    with pytest.raises(LineageError, match="no published dashboard that"):
        read(superset.settings(dashboards=["Shop draft"]))


def test_a_user_without_grants_is_told_about_rights(superset, shop):
    with pytest.raises(LineageError, match=r"shows no dashboard\. The user may lack rights"):
        read(superset.settings(superset.create_user("Gamma")))


def test_a_user_who_cannot_see_connections_needs_the_setting(superset, shop):
    alpha, only = superset.create_user("Alpha"), {"dashboards": ["Shop*"]}

    [board] = read(superset.settings(alpha, **only), dashboards)
    assert board.tables == []
    assert all("{match: 'Reading shop', namespace:" in gap.fix for gap in board.gaps)
    assert board.gaps

    rule = DatabaseRule("reading *", shop.namespace)
    told = read(superset.settings(alpha, databases=[rule], **only))
    assert told == read(superset.settings(**only))


def test_many_charts_are_read_whole_with_no_request_for_each(superset, shop):
    board = superset.create_dashboard("Crowded")
    for _ in range(105):
        superset.create_chart(shop.sales, "Same title", [board], groupby=["state"])
    settings, asked = superset.settings(dashboards=["Crowded"]), Counter()

    with requests.Session() as session:
        session.hooks["response"].append(
            lambda response, **_: asked.update([response.request.path_url.split("/")[3]])
        )
        client = Client(session, superset.url, settings)
        transforms = read_superset(client, settings.superset, Analyser(Warehouse()))

    assert Counter(t.kind for t in transforms) == {"CHART": 105, "DATASET": 1, "DASHBOARD": 1}
    assert len({each.name for each in transforms}) == 107
    assert len(columns(transforms[-1])) == 105
    assert asked == {"security": 1, "dashboard": 2, "chart": 2, "dataset": 1, "database": 1}


def test_graph_questions_try_a_server_that_was_never_read_only_once(tmp_path):
    project = Recording.copy("v4-dbt", tmp_path)
    project.configure(superset={"url": f"http://{LOOPBACK}:{free_port()}"}, superset_token="token")

    first, second = (project.cli("list").stderr for _ in range(2))

    assert "cannot be reached" in first
    assert "last reading" not in first
    assert "cannot be reached" not in second
    assert "could not be read yet" in second


def test_down_reaches_the_one_chart_and_dashboard_even_in_an_outage(superset, shop, tmp_path):
    refunds = superset.create_dataset(shop.number, "refunds", "raw")
    boards = [superset.create_dashboard(f"Refunds {name}") for name in ("desk", "audit")]
    superset.create_chart(refunds, "By order", boards[:1], groupby=["order_id"], metrics=["count"])
    superset.create_chart(refunds, "Latest", boards, all_columns=["id", "updated_at"])
    project = Recording.copy("v4-dbt", tmp_path)
    where = {"port": shop.database.port, "database": shop.database.database}
    project.edit(lambda config: config["plugins"]["loaders"][0]["config"].update(where))

    def point_at(url):
        server = {"url": url, "username": ADMIN, "dashboards": ["Refunds *"]}
        project.configure(superset=server, superset_password=PASSWORD)

    def reached(node="public.refunds.order_id"):
        nodes = json.loads(project.cli("down", node, "--format", "json").stdout)["nodes"]
        ours = (node for node in nodes if node["namespace"].startswith("superset://"))
        return {(node["name"].split(".")[2], node["field"]) for node in ours}

    point_at(superset.url)
    events = project.events()
    assert reached() == {("by_order", "order_id"), ("refunds_desk", "by_order")}
    assert reached("by_order.order_id") == reached()
    assert b"CANARY" not in project.stored_bytes()

    point_at(f"http://{LOOPBACK}:{free_port()}")
    during = project.cli()
    assert "cannot be reached" in during.stderr
    assert [json.loads(line) for line in during.stdout.splitlines()] == events
    assert reached() == {("by_order", "order_id"), ("refunds_desk", "by_order")}
