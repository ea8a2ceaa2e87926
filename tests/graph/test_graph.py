import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.errors import UsageError
from meltano_lineage.graph import Graph, Node, diff, down, find, find_all, formats, up
from tests.support.graphs import dataset, event

HASHED = ("shop.users.email", "TRANSFORMATION", True)
WAREHOUSE = [
    event(
        "load",
        [dataset("shop.users", ["id", "email", "age"])],
        [
            dataset(
                "raw.users",
                ["id", "key", "age"],
                id=["shop.users.id"],
                key=[HASHED],
                age=["shop.users.age"],
            )
        ],
    ),
    event(
        "adults",
        ["raw.users"],
        [
            dataset(
                "mart.adults", ["key"], key=["raw.users.key"], _rows=[("raw.users.age", "FILTER")]
            )
        ],
    ),
    event("export", ["mart.adults"], [dataset("/data/adults.csv", namespace="file")]),
]


def reached(walk):
    return [str(node) for node in walk.nodes if node not in walk.roots]


def ask(direction, events, name, **options):
    graph = Graph.from_events(events)
    return direction(graph, find(graph, name), **options)


def test_columns_and_datasets_both_ways():
    assert reached(ask(down, WAREHOUSE, "email")) == ["raw.users.key", "mart.adults.key"]
    assert reached(ask(down, WAREHOUSE, "email", depth=1)) == ["raw.users.key"]
    assert reached(ask(up, WAREHOUSE, "adults.csv")) == ["mart.adults", "raw.users", "shop.users"]
    assert reached(ask(up, WAREHOUSE, "adults.key", values_only=True)) == [
        "raw.users.key",
        "shop.users.email",
    ]


def test_a_filter_column_affects_the_whole_dataset():
    assert reached(ask(down, WAREHOUSE, "raw.users.age")) == ["mart.adults", "/data/adults.csv"]
    assert "shop.users.age" in reached(ask(up, WAREHOUSE, "adults.key"))


def test_one_bare_way_is_enough_to_be_unmasked():
    both = dataset("leak", ["x"], x=["raw.users.key", ("shop.users.email", "TRANSFORMATION")])
    masked = ask(down, [*WAREHOUSE, event("leak", [], [both])], "email").masked
    assert {str(node): is_masked for node, is_masked in masked.items()} == {
        "shop.users.email": False,
        "raw.users.key": True,
        "mart.adults.key": True,
        "leak.x": False,
    }


@given(st.randoms())
def test_edges_are_those_of_the_latest_success_in_any_order(random):
    events = [
        event("job", ["old"], ["out"], day=1),
        event("job", ["new"], [], result="START", day=2, run="second"),
        event("job", [], ["out"], day=3, run="second"),
        event("job", ["failed"], ["out"], result="FAIL", day=4),
        event("job", [], [], day=5),
        event("job", ["running"], ["out"], result="START", day=6),
    ]
    events += events[:2]
    random.shuffle(events)
    assert reached(ask(up, events, "out")) == ["new"]


def test_job_events_dataset_events_and_the_older_lineage_fields():
    source = {"namespace": "db", "name": "a", "field": "x"}
    output = dataset("b")
    output["facets"]["columnLineage"] = {
        "fields": {"y": {"inputFields": [source], "transformationType": "MASKED"}}
    }
    static = {
        k: v for k, v in event("job", ["a"], [output]).items() if k not in ("run", "eventType")
    }
    described = {"eventTime": "2027-01-01T00:00:00", "dataset": dataset("lonely", ["z"])}
    assert [edge.kind for edge in ask(down, [static, described], "a.x").edges] == ["masked"]
    assert find(Graph.from_events([described]), "z") == Node("db", "lonely", "z")


def test_column_lineage_pairs_the_inputs_and_outputs_of_one_job():
    both = event("job", ["a", "b"], [dataset("c", x=["a.x"]), dataset("d", x=["b.x"])])
    assert reached(ask(down, [both], "a")) == ["c"]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_up_mirrors_down_on_cycles_and_self_edges(pairs):
    graph = Graph.from_events(
        event(f"{a}-{b}", [f"t{a}"], [dataset(f"t{b}", x=[f"t{a}.x"])]) for a, b in pairs
    )
    nodes = [Node.of(name, "x") for name in graph.datasets]
    below = {(a, b) for a in nodes for b in down(graph, a).nodes}
    assert below == {(a, b) for b in nodes for a in up(graph, b).nodes}
    assert len(list(formats.tree(graph, down(graph, *nodes)))) <= len(set(pairs)) + 2 * len(nodes)


def test_a_long_chain():
    events = [event(f"j{n}", [f"t{n}"], [f"t{n + 1}"]) for n in range(3000)]
    graph = Graph.from_events(events)
    assert len(list(formats.tree(graph, down(graph, Node("db", "t0"))))) == 3001


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("adults", "mart.adults"),
        ("RAW.Users.KEY", "raw.users.key"),
        ("db/raw.users", "raw.users"),
        ("/data/adults.csv", "/data/adults.csv"),
        ("file/data/adults.csv", "/data/adults.csv"),
    ],
)
def test_names(text, found):
    assert str(find(Graph.from_events(WAREHOUSE), text)) == found


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("users", "db/raw.users, db/shop.users"),
        ("users.emial", "shop.users.email"),
        ("adlts", "mart.adults"),
        ("dults", "mart.adults"),
        ("", "`list`"),
    ],
)
def test_a_name_that_fails_suggests_others(text, advice):
    with pytest.raises(UsageError, match=advice):
        find(Graph.from_events(WAREHOUSE), text)


def changes(columns, **lineage):
    kept = {"id": ["shop.users.id"], "key": [HASHED], "age": ["shop.users.age"]}
    output = dataset("raw.users", columns, **{c: (kept | lineage)[c] for c in columns or ()})
    new = [*WAREHOUSE, event("load", WAREHOUSE[0]["inputs"], [output], day=2)]
    found = diff(Graph.from_events(WAREHOUSE), Graph.from_events(new))
    return [(c.kind, c.node.field, c.breaking, list(map(str, c.downstream))) for c in found]


def test_diff():
    assert changes(["id", "key", "age"]) == []
    assert {kind for kind, *_ in changes(None)} == {"untraced"}
    assert changes(["id", "key", "age", "copy"], copy=["shop.users.id"]) == [
        ("added", "copy", False, [])
    ]
    assert changes(["id", "key"]) == [("removed", "age", True, ["mart.adults", "/data/adults.csv"])]
    assert changes({"id": "int", "key": "TEXT", "age": "text"}) == [("retyped", "id", True, [])]
    assert changes(["id", "hash", "age"], hash=[HASHED]) == [
        ("renamed", "key", True, ["mart.adults.key"])
    ]
    assert changes(["id", "key", "age"], id=["shop.users.age"]) == [("rewired", "id", False, [])]


def test_diff_sees_masking_lost_in_place_by_rename_and_beside_the_hash():
    bare = ["shop.users.email"]
    assert changes(["id", "key", "age"], key=bare) == [
        ("unmasked", "key", True, ["mart.adults.key"])
    ]
    for columns in (["id", "email", "age"], ["id", "key", "age", "email"]):
        assert ("unmasked", "email", True, []) in changes(columns, email=bare)


TWO_WAYS = event("load", ["s"], [dataset("r", h=[("s.e", "TRANSFORMATION", True)], e=["s.e"])])


def kinds(old, new):
    found = diff(Graph.from_events(old), Graph.from_events(new))
    return [(change.kind, str(change.node), change.breaking) for change in found]


def test_diff_sees_masking_lost_by_switching_to_the_bare_twin():
    old, new = ([TWO_WAYS, event("mart", ["r"], [dataset("m", k=[of])])] for of in ("r.h", "r.e"))
    assert kinds(old, new) == [("unmasked", "m.k", True)]
    assert kinds(new, old) == [("rewired", "m.k", False)]


def test_diff_when_lineage_or_success_is_missing():
    untraced = event("load", ["s"], [dataset("r", ["h", "e"])])
    assert kinds([TWO_WAYS], [untraced]) == [("untraced", "r.e", False), ("untraced", "r.h", True)]
    assert kinds([TWO_WAYS], [TWO_WAYS | {"eventType": "FAIL"}]) == []
    assert kinds([TWO_WAYS], [event("load", ["s"], [dataset("r", e=["s.e"])])]) == [
        ("removed", "r.h", True)
    ]


def test_masking_is_judged_on_the_whole_graph():
    both = event("mart", [], [dataset("m", h=[("s.e", "TRANSFORMATION", True), "r.e"])])
    assert not ask(down, [TWO_WAYS, both], "s.e", depth=1).masked[Node("db", "m", "h")]
    graph = Graph.from_events([TWO_WAYS, event("other", [], [dataset("r", h=["o.e"])])])
    assert not down(graph, Node("db", "s", "e"), hashed := Node("db", "r", "h")).masked[hashed]


def test_a_streaming_job_counts_while_it_runs():
    running = event("flink", ["a"], ["b"], result="RUNNING")
    running["job"]["facets"] = {"jobType": {"processingType": "STREAMING"}}
    assert reached(ask(down, [running], "a")) == ["b"]


def test_retitling_a_chart_breaks_nothing():
    def chart(name):
        output = dataset(name, ["x"], x=["r.e"])
        output["facets"]["datasetType"] = {"datasetType": "CHART"}
        return [TWO_WAYS, event("chart", ["r"], [output])]

    assert kinds(chart("old"), chart("new")) == [("added", "new", False), ("removed", "old", False)]


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("raw.users.*", ["raw.users.id", "raw.users.key", "raw.users.age"]),
        ("*.users", ["raw.users", "shop.users"]),
        ("RAW.*", ["raw.users"]),
        ("k?y", ["mart.adults.key", "raw.users.key"]),
        ("*adult*", ["mart.adults", "/data/adults.csv"]),
        ("file/*.csv", ["/data/adults.csv"]),
        ("/data/*", ["/data/adults.csv"]),
        ("users.[e]*", ["shop.users.email"]),
        ("odd.a*", ["odd.a*"]),
        ("odd.a[*b]", ["odd.a*", "odd.ab"]),
    ],
)
def test_a_glob_matches_nodes_unless_it_is_a_name(glob, names):
    graph = Graph.from_events([*WAREHOUSE, event("odd", [], [dataset("odd", ["a*", "ab"])])])
    assert list(map(str, find_all(graph, glob))) == names


@pytest.mark.parametrize("glob", ["sers.*", "d?", "[", "[z-a]*"])
def test_a_glob_that_matches_nothing_is_an_error(glob):
    with pytest.raises(UsageError, match="No dataset or column matches"):
        find_all(Graph.from_events(WAREHOUSE), glob)
