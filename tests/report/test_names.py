"""Names can be read, told apart and found."""

import pytest

from tests.report.warehouse import copies, dataset, job, run

pytestmark = pytest.mark.browser

# The letters of each element that no ancestor clips or turns into an ellipsis.
_LEGIBLE = """elements => elements.map(element => {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    let legible = "";
    for (let text; (text = texts.nextNode()); ) {
        const edges = [text.parentElement, element].map(e => e.getBoundingClientRect().right);
        for (let at = 0; at < text.length; at++) {
            const letter = new Range();
            letter.setStart(text, at);
            letter.setEnd(text, at + 1);
            if (letter.getBoundingClientRect().right <= Math.min(...edges) + 1) {
                legible += text.data[at];
            }
        }
    }
    return legible;
})"""
HOSTS = [f"postgres://production-replica-{at}.rds.internal.example:5432" for at in ("eu", "us")]
LONG = "customer_lifetime_value_before_returns_and_discounts"


def legible(reader, selector):
    return reader.page.locator(selector).evaluate_all(_LEGIBLE)


def merged(*sources):
    return job("merge", sources, [dataset("db://x", "merged", copies(sources[0]))])


@pytest.mark.parametrize(
    "places",
    [
        [(host, "shop.public.orders") for host in HOSTS],
        [("db://x", f"analytics_production_database.{at}_staging.orders") for at in ("eu", "us")],
        [("file", f"/data/{at}/exports/orders") for at in ("eu", "us")],
    ],
    ids=["hosts", "schemas", "folders"],
)
def test_equal_names_can_be_told_apart(open_graph, graph_of, places):
    reader = open_graph(graph_of([merged(*(dataset(*at, {"id": "integer"}) for at in places))]))
    reader.visit(dataset="merged")
    homes = [legible(reader, ".card.source small"), legible(reader, "#upstream .whence")]
    for query in ("orders", "orders.id"):
        reader.page.fill("#search", query)
        homes.append(legible(reader, "#results small")[:2])
    for pair in homes:
        assert sorted(("eu" in home, "us" in home) for home in pair) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("pattern", [f"{LONG}_%s", f"{LONG}_%s_{LONG}"], ids=["end", "middle"])
def test_long_names_show_where_they_differ(open_graph, graph_of, pattern):
    names = [pattern % currency for currency in ("eur", "usd")]
    sources = [dataset("db://x", name, dict.fromkeys(names, "number")) for name in names]
    reader = open_graph(graph_of([merged(*sources)]))
    reader.visit(dataset="merged")
    reader.page.fill("#search", "merged.")
    for selector in (".source strong", ".chosen .name", "#panel .name", "#results strong"):
        shown = legible(reader, selector)
        assert sorted(("eur" in name, "usd" in name) for name in shown) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("pattern", [f"{LONG}_%s_{LONG}_%s", f"sales_%s_{LONG}_%s_{LONG}"])
def test_names_that_differ_in_two_places_show_both(open_graph, graph_of, pattern):
    names = [pattern % (at, unit) for at in ("eu", "us") for unit in ("kg", "lb")]
    sources = [dataset("db://x", name, dict.fromkeys(names, "number")) for name in names]
    reader = open_graph(graph_of([merged(*sources)]))
    reader.visit(dataset="merged")
    for selector in (".source strong", ".chosen .name"):
        marks = {("eu" in name, "kg" in name) for name in legible(reader, selector)}
        assert len(marks) == 4


@pytest.mark.parametrize(
    "places",
    [
        [(host, "shop.public.t") for host in HOSTS],
        [("file", f"/data/{at}/exports/t") for at in ("eu", "us")],
    ],
    ids=["hosts", "folders"],
)
def test_groups_can_be_told_apart(open_graph, graph_of, places):
    sources = [dataset(at, f"{name}{n}", {"id": "int"}) for at, name in places for n in range(25)]
    reader = open_graph(graph_of([merged(*sources)]))
    shown = legible(reader, ".group.source .titles")
    assert sorted(("eu" in name, "us" in name) for name in shown) == [(0, 1), (1, 0)]


def test_a_state_leaves_room_for_where_names_differ(open_graph, graph_of):
    tables = [dataset("db://x", f"sales_{at}_{LONG}_{n}", {}) for at in ("eu", "us") for n in "12"]
    reader = open_graph(graph_of(run("load", [], tables, error="No.")))
    shown = legible(reader, ".head:has(.failed) strong")
    assert len({("eu" in name, name[-1]) for name in shown}) == 4


def test_labels_leave_a_name_whole(open_graph, graph_of):
    name = "billing_email_address"
    keys = ("classification", "retention_policy", "data_steward")
    tags = [{"key": key, "value": "highly confidential", "field": name} for key in keys]
    source = dataset("db://x", "source", {name: "character varying"}, tags={"tags": tags})
    reader = open_graph(graph_of([merged(source)]))
    reader.visit(dataset="source")
    reader.page.fill("#search", "source.billing")
    assert legible(reader, ".chosen .name, #panel .name, #results strong") == [name] * 3
    assert reader.texts(".chosen .label") == ["3 labels"]
    assert len(reader.texts("#panel .label")) == len(reader.texts("#results .label")) == 3


@pytest.mark.parametrize(
    ("namespace", "name"), [(HOSTS[1], "shop.orders"), ("file", "/in/my orders.csv")]
)
def test_search_takes_a_name_with_its_namespace(open_graph, graph_of, namespace, name):
    places = [(HOSTS[0], name), (namespace, name)]
    reader = open_graph(graph_of([merged(*(dataset(*at, {"id": "integer"}) for at in places))]))
    reader.page.fill("#search", f"{namespace}/{name.lstrip('/')}.id")
    reader.press("Enter")
    assert reader.place == {"namespace": namespace, "dataset": name, "column": "id"}


def test_search_goes_on_past_its_first_matches(open_graph, graph_of):
    source = dataset("db://x", "source", {f"c{n}": "string" for n in range(81)})
    reader = open_graph(graph_of([merged(source)]))
    reader.page.fill("#search", "source.c")
    assert reader.texts("#results .more") == ["Show more (41 left)"]
    reader.click("#results .more")
    assert len(reader.texts("#results .entry")) == 80
    for _ in range(80):
        reader.page.keyboard.press("ArrowDown")
    reader.press("Enter")
    assert reader.place["column"] == "c80"
