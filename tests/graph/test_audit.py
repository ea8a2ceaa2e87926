"""Labels, policies and the markdown, on events as other producers write them."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from meltano_lineage.core.datasets import Gap
from meltano_lineage.graph import (
    Change,
    Graph,
    Labels,
    Node,
    Policy,
    audit,
    audit_formats,
    change_formats,
    diff,
    down,
    with_label,
)
from meltano_lineage.graph.audit import Audit
from meltano_lineage.report.contents import contents
from tests.support.graphs import dataset, event

POLICIES = [Policy("no-pii", "pii:true", ["mart*"], "masked")]
HASHED = ("shop.ssn", "TRANSFORMATION", True)
NOTE = Gap("Models have changed.", "Run `dbt compile`.")


def labelled(entry, column=None, **labels):
    tags = [{"key": key, "value": value, "field": column} for key, value in labels.items()]
    entry["facets"]["tags"] = {"tags": tags}
    return entry


SHOP = labelled(dataset("shop", ["id", "ssn"]), "ssn", pii=True)


def load(**lineage):
    return event("load", [SHOP], [dataset("raw", list(lineage), **lineage)])


def found(*events):
    violations = audit(Graph.from_events(events), POLICIES).violations
    return [(each.kind, str(each.source), str(each.target)) for each in violations]


def changed(old, new):
    changes = diff(Graph.from_events(old), Graph.from_events(new), POLICIES)
    return [(change.kind, str(change.node), change.policies) for change in changes]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.booleans()), min_size=1))
def test_labels_and_the_audit_agree_with_down_on_any_graph(edges):
    def table(number):
        return f"mart{number}" if number else "raw"

    events = [load(x=["shop.ssn"]), event("other", [], ["mart"])]
    for a, b, masks in edges:
        output = dataset(table(b), x=[(f"{table(a)}.x", "TRANSFORMATION", masks)])
        events.append(event(f"{a} {b} {masks}", [table(a)], [output]))
    graph = Graph.from_events(events)
    masked = down(graph, Node("db", "shop", "ssn")).masked
    labels = Labels(graph)
    columns = [Node.of(d, c) for d in reversed(graph.datasets) for c in graph.column_names(d)]
    assert {node: each.masked for node in columns for each in labels.of(node)} == masked
    bare = {node for node in masked if not masked[node] and node.name.startswith("mart")}
    assert {each.target for each in audit(graph, POLICIES).violations} == bare


def test_a_label_starts_once_and_a_mask_above_it_counts():
    mart = event("mart", ["raw"], [labelled(dataset("mart", x=["raw.x"]), "x", pii=True)])
    assert found(load(x=["shop.ssn"]), mart) == [("reaches", "shop.ssn", "mart.x")]
    assert found(load(x=["shop.id"]), mart) == [("reaches", "mart.x", "mart.x")]
    assert found(load(x=[HASHED]), mart) == []


def test_a_label_downstream_does_not_clear_a_value():
    mart = event("mart", ["raw"], [labelled(dataset("mart", x=["raw.x"]), "x", pii=False)])
    assert found(load(x=["shop.ssn"]), mart) == [("reaches", "shop.ssn", "mart.x")]


def test_a_job_without_column_lineage_is_untraced_unless_the_value_is_masked_before():
    for output, target in (
        (dataset("mart", ["y"]), "mart"),
        (dataset("mart", "yz", z=["raw.i"]), "mart.y"),
    ):
        mart = event("mart", ["raw"], [output])
        assert found(load(x=["shop.ssn"]), mart) == [("untraced", "shop.ssn", target)]
        assert found(load(x=[HASHED]), mart) == []


def test_a_job_whose_datasets_are_not_known_may_be_on_the_way():
    command = event("script") | {"run": None}
    command["job"]["facets"] = {"meltano_transform": {"gaps": [{"reason": "Why.", "fix": "How."}]}}
    mart = event("mart", ["raw"], [dataset("mart", i=["raw.i"])])
    assert found(load(x=["shop.ssn"], i=["shop.id"]), mart) == []
    assert found(load(x=["shop.ssn"], i=["shop.id"]), mart, command) == [
        ("untraced", "shop.ssn", "mart")
    ]


def test_a_record_that_is_loaded_as_one_json_column():
    packed = [("shop.id", "TRANSFORMATION"), ("shop.ssn", "TRANSFORMATION")]
    blob = event("load", [SHOP], [dataset("raw", {"data": "object"}, data=packed)])
    output = dataset("mart", whole=["raw.data"], part=[("raw.data", "TRANSFORMATION")])
    mart = event("mart", ["raw"], [output])
    assert found(blob, mart) == [
        ("reaches", "shop.ssn", "mart.whole"),
        ("untraced", "shop.ssn", "mart.part"),
    ]
    carrying = with_label(Graph.from_events([blob, mart]), "pii", inherited=True)
    assert set(map(str, carrying)) == {"shop.ssn", "raw.data", "mart.whole"}


def test_the_page_has_inherited_labels():
    graph = Graph.from_events([load(x=["shop.ssn"], y=[HASHED])])
    opening, *_ = contents(graph, {}, Audit([], []), {})
    shown = sorted(label for notes in opening["notes"].values() for label in notes.labels)
    assert shown == ["pii:true", "pii:true", "pii:true (masked)"]


def test_diff_blames_the_last_change_on_the_path_and_only_for_what_is_new():
    mart = event("mart", ["raw"], [dataset("mart", x=["raw.x"])])
    bare = [load(x=["shop.ssn"]), mart]
    assert changed([load(x=["shop.id"]), mart], bare) == [("rewired", "raw.x", ["no-pii"])]
    assert changed(bare[:1], bare) == [("added", "mart", ["no-pii"])]
    renamed = event("mart", ["raw"], [dataset("mart", y=["raw.x"])])
    assert changed(bare, [bare[0], renamed]) == [("renamed", "mart.x", [])]
    unlabelled = bare[0] | {"inputs": [dataset("shop", ["id", "ssn"])]}
    assert changed([unlabelled, mart], bare) == [("exposed", "mart.x", ["no-pii"])]


def test_tables_that_move_together_keep_their_column_changes():
    def warehouse(stage, mart, source):
        staged = event("stage", [SHOP], [dataset(stage, x=[source])])
        return [staged, event("mart", [stage], [dataset(mart, x=[f"{stage}.x"])])]

    assert changed(warehouse("a", "b", HASHED), warehouse("c", "mart", "shop.ssn")) == [
        ("moved", "a", []),
        ("unmasked", "c.x", []),
        ("moved", "b", ["no-pii"]),
    ]


def test_notes_are_never_no_changes():
    for write in (change_formats.text, change_formats.markdown):
        shown = "\n".join(write([], [NOTE]))
        assert "No changes." not in shown
        assert "Models have changed." in shown
    [shown] = change_formats.as_json([], [NOTE])
    assert json.loads(shown)["notes"] == [{"reason": NOTE.reason, "fix": NOTE.fix}]


def test_the_markdown_of_any_change_fits_a_comment_with_the_worst_first():
    nodes = [Node("db", f"<@t{number}>" * 9, "é") for number in range(3000)]
    changes = [Change("added", node) for node in nodes]
    changes += [Change("removed", node, breaking=True, downstream=nodes) for node in nodes]
    changes.append(Change("unmasked", Node("db", "|" * 99_999), None, "ssn", breaking=True))
    lines = list(change_formats.markdown(changes, [Gap("<b>@all</b>" * 999, "|")] * 500))
    shown = "\n".join(lines)
    assert len(shown.encode()) < 65_536
    assert lines[0].startswith("**Lineage:** 6,001 changes, 3,001 breaking.")
    assert "masking lost" in lines[4]
    assert len(re.findall(r"[\d,]+ more .* do not fit", shown)) == 3
    assert shown.count("<details>") == shown.count("</details>") > 0
    assert not re.search("<b>|@", shown)


def test_the_audit_keeps_names_as_text():
    name = "mart<b>|`\x1b\n"
    graph = Graph.from_events([event(name, [SHOP], [name])])
    result = audit(graph, [Policy(name, "pii", ["mart*"])])
    shown = "\n".join(audit_formats.markdown(graph, result))
    assert shown.startswith("**Lineage audit:** 1 violation, 1 untraced.")
    assert not re.search("<b>|`|\x1b", shown)
    assert all(line.isprintable() for line in audit_formats.text(graph, result))


def test_every_column_that_enters_a_gap_is_judged_however_many_do():
    def warehouse(columns, marts=("mart1", "mart2", "mart3")):
        shop = labelled(dataset("shop", [f"c{number}" for number in columns]), pii=True)
        reads = [event(mart, ["raw"], [mart]) for mart in marts]
        return [event("load", [shop], ["raw"]), *reads]

    graph = Graph.from_events(warehouse(range(12)))
    result = audit(graph, POLICIES)
    last = result.violations[-1]
    assert sum(1 + len(each.other_targets) for each in result.violations) == 12 * 3
    assert list(map(str, last.path)) == ["shop.c11", "raw", "mart1"]
    assert "mart1 (and 2 more beyond the same gap)" in "".join(audit_formats.text(graph, result))
    assert changed(warehouse(range(11)), warehouse(range(12))) == [
        ("added", "shop.c11", ["no-pii"])
    ]
    for old, new in ((range(12), range(1, 12)), (range(1, 12), range(12))):
        assert [node for _, node, _ in changed(warehouse(old), warehouse(new))] == ["shop.c0"]


def test_a_new_column_that_shows_a_masked_value_is_shown_once():
    mart = event("mart", [SHOP], [dataset("mart", ["x", "y"], x=[HASHED], y=["shop.ssn"])])
    masked = event("mart", [SHOP], [dataset("mart", ["x"], x=[HASHED])])
    changes = diff(Graph.from_events([masked]), Graph.from_events([mart]), POLICIES)
    assert [(c.kind, c.policies) for c in changes] == [("added", []), ("unmasked", ["no-pii"])]
    for write in (change_formats.text, change_formats.markdown):
        shown = "\n".join(write(changes, []))
        assert "1 change, 1 breaking" in shown
        assert "added" not in shown


def test_a_label_may_be_typed_as_in_yaml():
    graph = Graph.from_events([load(x=["shop.ssn"])])
    assert audit(graph, [Policy("typed", "pii: true", ["raw"])]).violations
