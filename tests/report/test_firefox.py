"""The page in Firefox, which must show what Chromium shows."""

from urllib.parse import urlencode

import pytest

from meltano_lineage.graph import Node
from tests.report import warehouse
from tests.support.firefox import ENTER, running_firefox

pytestmark = pytest.mark.browser

SHOWN = """[...document.querySelectorAll("#cards .card, #panel .hop, #history .run strong")]
    .filter((element) => element.checkVisibility())
    .map((element) => [element.textContent, element.style.left, element.style.top])"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("firefox")) as browser:
        yield browser
    assert browser.faults == []


def test_every_dataset_and_the_runs_look_as_in_chromium(firefox, reader, graph_of):
    graph = graph_of(warehouse.events())
    nodes = [Node.of(d, c) for d in graph.datasets for c in (None, *graph.column_names(d)[:1])]
    places = [{"namespace": n.namespace, "dataset": n.name, "column": n.field} for n in nodes]
    firefox.command("navigate", url=reader.page.url, wait="complete")
    for place in ({}, {"view": "runs"}, *places):
        place = {key: value for key, value in place.items() if value}
        reader.visit(**place)
        firefox.evaluate(f"location.hash = '{urlencode(place)}'")
        assert firefox.evaluate(SHOWN) == (expected := reader.page.evaluate(SHOWN))
        assert expected or not place


def test_search_back_and_the_theme(firefox, reader):
    background = "getComputedStyle(document.body).backgroundColor"
    firefox.command("navigate", url=reader.page.url, wait="complete")
    firefox.press(f"/ssn{ENTER}")
    assert "column=ssn" in firefox.evaluate("location.hash")
    firefox.command("traverseHistory", delta=-1)
    assert "ssn" not in firefox.evaluate("location.hash")
    before = firefox.evaluate(background)
    firefox.press("t")
    chosen = firefox.evaluate(background)
    firefox.command("reload", wait="complete")
    assert before != chosen == firefox.evaluate(background)
