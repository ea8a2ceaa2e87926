"""Navigation on the page."""

import pytest

from tests.report import warehouse

pytestmark = pytest.mark.browser

AMOUNT = "dw.staging.stg_orders.amount"
AT_AMOUNT = {
    "namespace": warehouse.WAREHOUSE,
    "dataset": "dw.staging.stg_orders",
    "column": "amount",
}


def test_datasets_are_cards_from_left_to_right(reader):
    chain = [
        "shop.public.orders",
        "dw.raw.orders",
        "dw.marts.fct_orders",
        "Revenue by month",
        "Sales",
    ]
    lefts = [reader.box(name)["x"] for name in chain]
    assert lefts == sorted(set(lefts))
    assert len(reader.cards) == 13
    assert reader.overlapping_cards() == []
    assert reader.texts('[aria-label="tickets"] .name') == ["id", "subject", "opened_at"]
    assert reader.texts('[aria-label="tickets"] .type') == ["integer", "string", "timestamp"]
    assert reader.attributes(".card.dashboard .head") == ["Sales"]


def test_a_long_card_unfolds_where_it_is(reader):
    card, before = '[aria-label="dw.raw.orders"]', reader.box("dw.raw.orders")
    assert reader.texts(f"{card} .fold") == ["12 more columns"]
    reader.click(f"{card} .fold")
    assert len(reader.texts(f"{card} .row")) == 20
    assert reader.box("dw.raw.orders") == pytest.approx(before, abs=1)
    assert reader.overlapping_cards() == []


def test_the_url_keeps_the_selection(reader):
    reader.select(AMOUNT)
    reader.page.select_option("#depth", "1")
    assert reader.place == AT_AMOUNT | {"depth": "1"}
    reader.page.reload()
    assert reader.attributes("#cards [aria-current]") == [AMOUNT]
    assert reader.page.input_value("#depth") == "1"
    reader.page.go_back()
    reader.page.go_back()
    reader.settle()
    assert reader.texts("#panel h2") == ["Overview"]


def test_a_stale_link_says_so_and_shows_what_it_can(reader):
    reader.visit(dataset="dw.raw.orders", column="gone", depth="deep")
    assert reader.texts("#notice") == ["dw.raw.orders.gone is not in this report."]
    assert reader.attributes("#cards [aria-current]") == ["dw.raw.orders"]


def test_depth_limits_the_trace(reader):
    reader.select(AMOUNT)
    assert len(reader.cards) == 7
    reader.page.select_option("#depth", "1")
    reader.settle()
    near = {"dw.raw.orders", "dw.marts.dim_customers", "dw.marts.fct_orders"}
    assert reader.cards == near | {"dw.staging.stg_orders"}
    reader.press("]")
    assert (reader.place["depth"], len(reader.cards)) == ("2", 7)
    reader.press("[", "[")
    assert reader.place["depth"] == "1"


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("STG_ORDERS amo", ["amount"]),
        ("pii:true", ["email", "phone", "ssn", *["email_hash"] * 4]),
        ("public.customers.email", ["email"]),
        ("sales", ["Sales"]),
        ("(.*", []),
    ],
)
def test_search(reader, query, found):
    reader.page.fill("#search", query)
    assert reader.texts("#results strong") == found


def test_search_puts_an_exact_name_first_and_goes_there(reader):
    reader.page.fill("#search", "email")
    assert reader.texts("#results strong")[:2] == ["email", "email_hash"]
    reader.click("#result-0")
    assert reader.attributes("#cards [aria-current]") == ["shop.public.customers.email"]
    assert reader.page.is_hidden("#results")


def test_dragging_pans_without_selecting(reader):
    before, mouse = reader.box(AMOUNT), reader.page.mouse
    mouse.move(before["x"] + 20, before["y"] + 5)
    mouse.down()
    mouse.move(before["x"] + 120, before["y"] + 55, steps=2)
    mouse.up()
    reader.settle()
    moved = before | {"x": before["x"] + 100, "y": before["y"] + 50}
    assert reader.box(AMOUNT) == pytest.approx(moved, abs=1)
    assert reader.place == {}


def test_the_wheel_zooms_about_the_pointer_and_fit_undoes_it(reader):
    before = reader.box(AMOUNT)
    reader.page.mouse.move(before["x"], before["y"])
    reader.page.mouse.wheel(0, -120)
    reader.settle()
    after = reader.box(AMOUNT)
    assert after["width"] > before["width"] * 1.1
    assert (after["x"], after["y"]) == pytest.approx((before["x"], before["y"]), abs=1)
    reader.click("#zoom-out")
    assert reader.box(AMOUNT)["width"] < after["width"]
    reader.click("#fit")
    assert reader.box(AMOUNT) == pytest.approx(before)


def test_the_keyboard_alone_finds_and_follows_a_column(reader):
    reader.press("/")
    reader.page.keyboard.type("amount")
    reader.press("ArrowDown", "Enter")
    assert (reader.place, reader.focused) == (AT_AMOUNT, AMOUNT)
    reader.press("ArrowLeft")
    assert reader.focused == "dw.raw.orders.cents"
    reader.press("ArrowUp", "Enter")
    assert reader.place["column"] == "status"
    reader.press("r")
    assert reader.page.is_visible("#history")
    reader.press("g", "Escape")
    assert reader.place == {}
    reader.press("?")
    assert reader.page.is_visible("#keys")


def test_the_keyboard_pans_and_zooms(reader):
    before = reader.box(AMOUNT)
    reader.press("Shift+ArrowRight")
    assert reader.box(AMOUNT)["x"] < before["x"]
    reader.press("+")
    assert reader.box(AMOUNT)["width"] > before["width"]
    reader.press("0")
    assert reader.box(AMOUNT) == pytest.approx(before)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_until_switched(reader, scheme):
    def is_dark():
        colour = reader.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    reader.page.emulate_media(color_scheme=scheme)
    assert is_dark() == (scheme == "dark")
    reader.click("#theme")
    assert is_dark() == (scheme == "light")
    reader.press("t")
    assert is_dark() == (scheme == "dark")


@pytest.mark.parametrize("place", [AT_AMOUNT, {"view": "runs"}], ids=["graph", "runs"])
def test_a_narrow_window_needs_no_sideways_scrolling(reader, place):
    reader.page.set_viewport_size({"width": 390, "height": 800})
    reader.visit(**place)
    overflow = "all => all.map(element => element.scrollWidth - element.clientWidth)"
    assert reader.page.locator("html, #panel, #history").evaluate_all(overflow) == [0, 0, 0]
