"""The layered layout, on random graphs."""

import random
from importlib.resources import files

import pytest

from tests.support.browser import new_page

pytestmark = pytest.mark.browser

LAY_OUT = """([boxes, pairs]) => {
    const links = pairs.map(([from, to]) => [boxes[from], boxes[to]]);
    const { width, height, route } = layered(boxes, links);
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    const crossed = links.filter(([from, to]) => {
        path.setAttribute("d", route(from, to).line);
        const points = Array.from({ length: 40 }, (_, step) =>
            path.getPointAtLength(path.getTotalLength() * (step + 0.5) / 40));
        return to.left > from.left && boxes.some((box) => points.some(({ x, y }) =>
            x > box.left + 1 && x < box.left + box.width - 1 &&
            y > box.top + 1 && y < box.top + box.height - 1));
    });
    return { boxes, width, height, crossed: crossed.length };
}"""


@pytest.fixture(scope="module")
def lay_out(chromium):
    script = (files("meltano_lineage.report") / "page" / "layers.js").read_text()
    with new_page(chromium) as page:
        page.add_script_tag(content=script)
        yield lambda boxes, pairs: page.evaluate(LAY_OUT, [boxes, pairs])


def sized(count, chance):
    return [{"width": 224, "height": chance.randrange(50, 400)} for _ in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_boxes_do_not_overlap_and_links_go_forward_around_them(lay_out, seed):
    chance = random.Random(seed)
    count, has_cycles = chance.randrange(1, 50), seed % 2
    pairs = [chance.choices(range(count), k=2) for _ in range(chance.randrange(2 * count))]
    pairs = pairs if has_cycles else [sorted(pair) for pair in pairs if len(set(pair)) == 2]
    found = lay_out(sized(count, chance), pairs)
    boxes = sorted(found["boxes"], key=lambda box: (box["left"], box["top"]))

    for index, box in enumerate(boxes):
        assert 0 <= box["left"] <= found["width"] - box["width"] + 1
        assert 0 <= box["top"] <= found["height"] - box["height"] + 1
        for other in (b for b in boxes[index + 1 :] if b["left"] < box["left"] + box["width"]):
            upper, lower = sorted((box, other), key=lambda each: each["top"])
            assert upper["top"] + upper["height"] < lower["top"]
    assert found["crossed"] == 0
    lefts = [box["left"] for box in found["boxes"]]
    assert has_cycles or all(lefts[source] < lefts[target] for source, target in pairs)


def test_chains_that_are_given_crosswise_do_not_cross(lay_out):
    pairs = [[0, 1], [0, 2], [0, 3], [1, 6], [2, 5], [3, 4]]
    tops = [
        box["top"] for box in lay_out([{"width": 9, "height": 9} for _ in range(7)], pairs)["boxes"]
    ]
    assert [tops[source] for source, _ in pairs[3:]] == [tops[target] for _, target in pairs[3:]]


def test_a_chain_has_a_layer_for_each_box(lay_out):
    pairs = [[number, number + 1] for number in range(300)]
    found = lay_out(sized(301, random.Random(0)), pairs)
    assert len({box["left"] for box in found["boxes"]}) == 301
