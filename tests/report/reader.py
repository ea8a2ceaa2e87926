"""Someone with the report open: what they do, and what they see."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import Page

_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_HOPS = """hops => hops.map(hop => [
    hop.querySelector(".endpoints .node").title,
    hop.querySelector(".kind")?.textContent ?? "feeds",
    hop.querySelector("pre")?.textContent ?? "",
    hop.querySelector(".job").textContent,
])"""


@dataclass
class Reader:
    page: Page
    faults: list

    def visit(self, **place):
        self.page.evaluate("place => { location.hash = place }", urlencode(place))
        self.settle()

    def click(self, selector):
        self.page.locator(selector).first.click()
        self.settle()

    def select(self, name):
        self.click(f'#cards [title="{name}"]')

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def settle(self):
        self.page.evaluate(_PAINTED)

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def attributes(self, selector, name="title"):
        script = "(elements, name) => elements.map(element => element.getAttribute(name))"
        return self.page.locator(selector).evaluate_all(script, name)

    def box(self, name):
        return self.page.locator(f'#cards [title="{name}"]').bounding_box()

    def show_all(self, selector):
        more = self.page.locator(f"{selector} .more")
        while more.count():
            more.first.click()

    def hops(self, direction):
        """The far end, kind, expression and job of each hop in the details, sorted."""
        self.show_all(f"#{direction}")
        return sorted(map(tuple, self.page.locator(f"#{direction} .hop").evaluate_all(_HOPS)))

    def overlapping_cards(self):
        return self.page.locator(".card").evaluate_all(
            """cards => {
                const boxes = cards.map(card => card.getBoundingClientRect());
                return boxes.filter(a => boxes.some(b => a !== b &&
                    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
            }"""
        )

    @property
    def cards(self):
        return set(self.attributes(".head"))

    @property
    def states(self):
        """By name, each dataset that the page marks, read from the lists of its systems."""
        self.visit()
        self.show_all("#groups")
        states = {}
        for link in self.attributes("#groups a", "href"):
            self.visit(**dict(parse_qsl(link.removeprefix("#"))))
            self.show_all("#members")
            marked = "#members .entry:has(.state)"
            states |= zip(self.attributes(marked), self.texts(f"{marked} .state"), strict=True)
        self.visit()
        return states

    @property
    def place(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    @property
    def focused(self):
        return self.page.evaluate("document.activeElement.title")
