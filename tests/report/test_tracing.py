"""A selection shows what `up` and `down` give, on graphs of any shape and size."""

import random

import pytest

from meltano_lineage.graph import Node, down, up
from tests.report import warehouse
from tests.report.warehouse import STEPS, copies, dataset, job, origin

pytestmark = pytest.mark.browser


def tangle(seed, count=6):
    """Datasets that read each other at random: cycles, self-edges and undeclared columns."""
    chance = random.Random(seed)
    plain = [dataset("db://x", f"t{n}", dict.fromkeys("ab", "string")) for n in range(count)]
    for n in range(count):
        inputs = chance.sample(plain, 2)

        def origins(kinds, inputs=inputs):
            return [
                origin(source, chance.choice("abz"), chance.choice(kinds), chance.choice("fg"))
                for source in chance.sample(inputs, chance.randrange(3))
            ]

        columns = {name: ("string", *origins(list(STEPS))) for name in "ab"}
        yield job(f"j{n}", inputs, [dataset("db://x", f"t{n}", columns, origins(["filter"]))])


def exposure(*tables):
    event = job("exposure", tables, [dataset("dbt://x", "kpis", {})])
    event["job"]["facets"]["jobType"] = {"jobType": "EXPOSURE"}
    event["outputs"][0]["facets"]["datasetType"] = {"datasetType": "EXPOSURE"}
    return event


def assert_traces_as_the_walks_do(reader, graph, node, depth, values_only=False):
    place = {"dataset": node.name, "column": node.field, "depth": depth}
    place["values"] = values_only and "only"
    reader.visit(**{key: value for key, value in place.items() if value})
    above, below = (way(graph, node, depth=depth, values_only=values_only) for way in (up, down))
    for direction, walk in (("upstream", above), ("downstream", below)):
        hops = [(str(walk.far_end(e)), e.kind, e.expression or "", e.job) for e in walk.edges]
        assert reader.hops(direction) == sorted(hops)
    assert set(reader.attributes(".lit")) == set(map(str, above.nodes + below.nodes))
    assert len(reader.texts(".arrow")) == len({*above.edges, *below.edges})
    said = reader.attributes("#downstream .hop:has(.stays-masked) .endpoints .node")
    masking = reader.attributes("#downstream .hop.masked .endpoints .node")
    masked = {str(node) for node, is_masked in below.masked.items() if is_masked}
    assert set(said) <= masked <= {*said, *masking}
    assert reader.overlapping_cards() == []


@pytest.mark.parametrize(("seed", "depth"), [(1, None), (2, None), (3, 2)])
def test_every_node_of_a_tangle(open_graph, graph_of, seed, depth):
    graph = graph_of(tangle(seed))
    reader = open_graph(graph)
    for name in graph.datasets:
        for column in (None, *graph.column_names(name)):
            assert_traces_as_the_walks_do(reader, graph, Node.of(name, column), depth)


@pytest.mark.parametrize(("seed", "depth"), [(1, None), (3, 2)])
def test_values_only_is_the_walk_of_that_name(open_graph, graph_of, seed, depth):
    jobs = list(tangle(seed))
    graph = graph_of([*jobs, exposure(*jobs[0]["outputs"])])
    assert "depends" in {e.kind for e in down(graph, Node("db://x", "t0", "a")).edges}
    reader = open_graph(graph)
    for name in graph.datasets:
        for column in (None, *graph.column_names(name)):
            assert_traces_as_the_walks_do(reader, graph, Node.of(name, column), depth, True)


def test_value_paths_stand_out_until_the_switch_leaves_only_them(reader):
    reader.select("dw.marts.fct_orders.amount")
    filters = ["shop.public.orders.status", "dw.raw.orders.status"]
    assert reader.attributes(".row.aside") == filters
    assert len(reader.texts(".arrow.aside")) == 2
    assert reader.attributes("#upstream h4 ~ .hop .endpoints .node") == filters[::-1]
    reader.click("#values")
    assert reader.place["values"] == "only"
    assert (reader.texts(".aside"), len(reader.hops("upstream"))) == ([], 3)
    reader.press("v")
    assert reader.attributes(".row.aside") == filters


def test_a_narrowed_trace_does_not_claim_that_there_is_no_more(reader):
    reader.visit(dataset="shop.public.orders", column="cents", depth=1)
    assert reader.texts("#notice span") == ["The trace goes on."]
    reader.click("#notice a")
    assert (reader.texts("#notice"), len(reader.hops("downstream"))) == ([""], 6)


def test_a_click_traces_both_ways_with_each_expression(reader):
    reader.select("dw.marts.fct_orders.amount")
    assert reader.hops("downstream") == [
        ("Revenue by month.revenue", "aggregated", "SUM(amount)", "superset.revenue")
    ]
    assert [hop[:3] for hop in reader.hops("upstream")] == [
        ("dw.raw.orders.cents", "transformed", "cents / 100.0"),
        ("dw.raw.orders.status", "filter", "status <> ''"),
        ("dw.staging.stg_orders.amount", "copied", ""),
        ("shop.public.orders.cents", "copied", ""),
        ("shop.public.orders.status", "copied", ""),
    ]


def test_an_edge_runs_from_row_to_row(reader):
    reader.visit(dataset="shop.public.customers", column="email", depth=1)
    start, end = reader.page.locator(".arrow.masked .line").evaluate(
        """line => [0, line.getTotalLength()]
            .map(at => line.getPointAtLength(at))
            .map(({x, y}) => new DOMPoint(x, y).matrixTransform(line.getScreenCTM()))
            .map(({x, y}) => [x, y])"""
    )
    source, target = map(reader.box, ("shop.public.customers.email", "dw.raw.customers.email_hash"))
    middle = source["height"] / 2
    assert start == pytest.approx([source["x"] + source["width"], source["y"] + middle], abs=1)
    assert end == pytest.approx([target["x"], target["y"] + middle], abs=1)


def test_a_folded_column_appears_when_traced(reader):
    reader.visit(dataset="dw.raw.orders", column="custom_15")
    assert reader.attributes(".lit") == ["shop.public.orders.custom_15", "dw.raw.orders.custom_15"]


def test_masking_is_followed_downstream(reader):
    reader.select("shop.public.customers.email")
    assert reader.texts("#panel .label") == ["pii"]
    assert len(reader.attributes(".row.lit:has(.lock)")) == 4


def test_the_lock_is_explained_and_the_same_whatever_is_selected(reader):
    locked = ".row:has(.lock)"
    at_first = set(reader.attributes(locked))
    assert len(at_first) == 4
    assert reader.page.is_visible("#legend .lock")
    for name in ("dw.marts.dim_customers.email_hash", "shop.public.customers.email"):
        reader.select(name)
        assert set(reader.attributes(locked)) == at_first
    reader.select("dw.marts.dim_customers.email_hash")
    assert reader.texts("#panel .explained")[0].startswith("Masked: every known way")


def test_a_bare_way_beyond_the_depth_still_counts(open_graph, graph_of):
    source = dataset("db://x", "source", {"email": "string"})
    copy = dataset("db://x", "copy", copies(source))
    both = ("string", origin(source, "email", "masked"), origin(copy, "email"))
    mixed = dataset("db://x", "mixed", {"email": both})
    reader = open_graph(graph_of([job("a", [source], [copy]), job("b", [source, copy], [mixed])]))
    reader.visit(dataset="source", column="email", depth=1)
    assert reader.cards == {"source", "copy", "mixed"}
    assert reader.texts(".mark.lock, .stays-masked") == []


@pytest.mark.parametrize(
    ("column", "reason"), [("ssn", "not selected"), ("phone", "dropped by mask-pii")]
)
def test_it_says_where_a_column_stops(reader, column, reason):
    reader.select(f"shop.public.customers.{column}")
    assert reader.texts("#stops p") == [reason, f"{warehouse.LOAD}.customers"]


def star(points):
    """A source, a staging table, and many readers of that."""
    source = dataset("db://x", "source", {"id": "integer"})
    hub = dataset("db://x", "hub", copies(source))
    yield job("hub", [source], [hub])
    for n in range(points):
        yield job(f"j{n}", [hub], [dataset("db://x", f"point{n}", copies(hub))])


def pairs(count):
    for n in range(count):
        source = dataset("db://x", f"source{n}", dict.fromkeys("abcdef", "string"))
        yield job(f"j{n}", [source], [dataset("db://y", f"raw{n}", copies(source))])


def test_search_reaches_any_column_of_a_large_graph(open_graph, graph_of):
    reader = open_graph(graph_of([*pairs(1000), *warehouse.events()]))
    reader.page.fill("#search", "raw999.f")
    reader.press("Enter")
    assert reader.attributes(".lit") == ["source999.f", "raw999.f"]


def test_a_hub_is_drawn_in_part_and_listed_in_full(open_graph, graph_of):
    reader = open_graph(graph_of(star(120)))
    reader.visit(dataset="hub", column="id")
    assert reader.texts("#notice") == [
        "10 of 122 datasets are drawn. The details list them all.Draw more"
    ]
    assert "source" in reader.cards
    assert len(reader.hops("downstream")) == 120
    reader.click("#notice button")
    assert (len(reader.cards), reader.texts("#notice")) == (122, [""])


def test_edges_that_are_not_drawn_are_counted_and_can_be(open_graph, graph_of):
    source = dataset("db://x", "source", {"id": "integer"})
    columns = {f"c{n}": ("integer", origin(source, "id")) for n in range(40)}
    wide = dataset("db://x", "wide", columns)
    every = ("integer", *(origin(wide, column) for column in columns))
    mixed = dataset("db://x", "mixed", dict.fromkeys(columns, every))
    jobs = [job("a", [source], [wide]), job("b", [wide], [mixed]), exposure(source)]
    reader = open_graph(graph_of(jobs))
    reader.visit(dataset="source", column="id")
    assert reader.texts("#notice")[0].startswith("1,500 of 1,641 edges are drawn.")
    assert reader.texts("#downstream :is(.count, .extent)") == [
        "3",
        "2 tables, 1 exposure · 80 columns · 1,641 edges",
    ]
    reader.click("#notice button")
    assert reader.page.locator(".arrow").count() == 1641


def test_many_small_pipelines_stand_side_by_side(open_graph, graph_of):
    reader = open_graph(graph_of(pairs(20)))
    assert len({reader.box(f"source{n}")["x"] for n in range(20)}) > 2
    assert reader.overlapping_cards() == []
