"""The page stands alone, and names are only ever text. Every test also checks for requests."""

import pytest

from meltano_lineage.core.text import printable
from meltano_lineage.graph import Policy, audit
from meltano_lineage.report import render
from tests.report.warehouse import copies, dataset, origin, run

pytestmark = pytest.mark.browser

ODD_NAMES = [
    "</script><em>x</em>",
    "<!--<script>",
    "\"'`><em id=x> &amp; $data ${x} \\u003c",
    "a\x1b[31m\x00\r\n\u2028\u202eb",
    "#50%+&depth=1 é日本🙂",
    "__proto__",
]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_name_stays_text_everywhere(open_graph, graph_of, name):
    tags = {"tags": [{"key": name, "value": "true", "field": name}]}
    source = dataset("db://x", "source", {name: "string"})
    column = (name, origin(source, name, "transformed", name))
    output = dataset(name, name, {name: column}, tags=tags, documentation={"description": name})
    gaps = [{"reason": name, "fix": name}]
    events = [*run(name, [source], [output], gaps=gaps), *run(name, day=1, error=name)]
    reader, shown = open_graph(graph_of(events)), printable(name)

    assert reader.cards == {"source", shown}
    reader.click(".card.table .row")
    reader.page.reload()
    assert reader.place == {"namespace": shown, "dataset": shown, "column": shown}
    assert reader.texts("#panel :is(h2, .label, .hop .job, .gap strong)") == [shown] * 4
    reader.page.fill("#search", shown)
    assert shown in reader.texts("#results strong")
    reader.press("Escape", "r")
    assert reader.texts(".run .what") == [shown] * 2
    assert reader.texts("em") == []


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_name_stays_text_in_groups_causes_and_violations(open_file, graph_of, tmp_path, name):
    tags = {"tags": [{"key": "pii", "value": name, "field": name}]}
    source = dataset(name, f"{name}.source", {name: "string"}, tags=tags)
    outputs = [dataset(name, f"dw{name}.t{n}", copies(source)) for n in range(50)]
    graph = graph_of([*run(name, [source], outputs), *run(name, [], outputs, day=1, error=name)])
    found = audit(graph, [Policy(name=name, label="pii", never_in=["*.t0"])])
    page = render(graph, audit=found, meltano_jobs={name: [f"{name}@1"]})
    (tmp_path / "page.html").write_text(page, "utf-8")
    reader, shown = open_file(tmp_path / "page.html"), printable(name)

    assert reader.texts("#panel .problem:has(.why) strong") == [shown]
    assert shown in reader.texts("#policies .problem strong")[0]
    assert reader.texts("em") == []
    reader.click(".group .head")
    assert reader.place["system"] == shown
    reader.page.fill("#search", shown)
    assert reader.texts("em") == []


def test_the_policy_allows_no_address_and_no_other_script(reader):
    [policy] = reader.attributes("meta[http-equiv=Content-Security-Policy]", "content")
    rules = {name: sources for name, *sources in map(str.split, policy.split(";"))}
    assert rules["default-src"] == ["'none'"]
    sources = {source for allowed in rules.values() for source in allowed}
    assert {source for source in sources if not source.startswith("'sha256-")} == {
        "'none'",
        "data:",
    }


def test_the_browser_enforces_the_policy(reader, tmp_path):
    beside = tmp_path / "beside.svg"
    beside.write_text("<svg/>")
    refused = reader.page.evaluate(
        """address => new Promise(done => {
            addEventListener("securitypolicyviolation", event => done(event.effectiveDirective));
            new Image().src = address;
        })""",
        beside.as_uri(),
    )
    assert refused == "img-src"
    reader.page.close()
    reader.faults.clear()
