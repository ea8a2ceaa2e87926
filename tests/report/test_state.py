"""What the page keeps for its reader: the focus, the zoom, their place and the theme."""

import pytest

from tests.report.test_tracing import star

pytestmark = pytest.mark.browser

AMOUNT = "dw.staging.stg_orders.amount"
_REFUSE_STORAGE = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("Access is denied.", "SecurityError"); },
})"""


@pytest.fixture
def at_hub(open_graph, graph_of):
    reader = open_graph(graph_of(star(120)))
    reader.visit(dataset="hub", column="id")
    return reader


def focused_text(reader):
    return reader.page.evaluate("document.activeElement.textContent")


def test_show_more_is_near_by_keys_and_hands_the_focus_on(at_hub):
    for _ in range(15):
        at_hub.press("Tab")
        if focused_text(at_hub).startswith("Show more"):
            break
    assert focused_text(at_hub)[:30] == "Show more (70 left)"
    at_hub.press("Enter")
    assert focused_text(at_hub) == "Show more (20 left)"
    button = at_hub.page.locator("#downstream .more").bounding_box()
    assert button["y"] + button["height"] <= at_hub.page.evaluate("innerHeight")
    at_hub.press("Enter")
    listed = at_hub.attributes("#downstream .endpoints .node")
    assert at_hub.focused == listed[100]
    at_hub.press("ArrowDown", "ArrowDown", "ArrowUp")
    assert at_hub.focused == listed[101]


def test_one_key_goes_to_show_more(at_hub):
    at_hub.press("m", "Enter")
    assert len(at_hub.texts("#downstream .hop")) == 100


def test_back_returns_to_the_same_place_in_the_details(at_hub):
    at_hub.click("#downstream .more")
    link = at_hub.page.locator("#downstream .endpoints .node").nth(80)
    link.scroll_into_view_if_needed()
    before = link.bounding_box()
    link.click()
    at_hub.settle()
    assert at_hub.page.evaluate("document.getElementById('panel').scrollTop") == 0
    for _ in ("from another trace", "from the runs"):
        at_hub.page.go_back()
        at_hub.settle()
        assert len(at_hub.texts("#downstream .hop")) == 100
        assert link.bounding_box() == pytest.approx(before, abs=1)
        at_hub.press("r")


def test_a_depth_is_only_set_where_it_shows(reader):
    reader.press("[")
    assert reader.place == {}
    reader.select(AMOUNT)
    reader.press("[")
    assert (reader.page.input_value("#depth"), len(reader.cards)) == ("1", 4)
    reader.press("Escape")
    assert reader.place == {}


def test_a_resize_keeps_the_zoom_unless_it_is_large_and_the_zoom_was_ours(reader):
    def zoom_at(width):
        reader.page.set_viewport_size({"width": width, "height": 800})
        reader.settle()
        return reader.texts("#scale")

    zoom_at(2400)
    reader.select(AMOUNT)
    wide = zoom_at(2400)
    narrow = zoom_at(1300)
    assert wide != narrow == zoom_at(1360)
    reader.press("+")
    assert reader.texts("#scale") == zoom_at(1340) == zoom_at(2400)


@pytest.mark.parametrize("storage", ["allowed", "refused"])
def test_the_theme_survives_a_reload(reader, storage):
    if storage == "refused":
        reader.page.add_init_script(_REFUSE_STORAGE)
        reader.page.reload()
    reader.press("t")
    reader.select(AMOUNT)
    for _ in range(2):
        reader.page.reload()
        assert reader.attributes("html", "data-theme") == ["dark"]
