"""Files of expected output. `python3 scripts/test.py --update-golden` rewrites them."""

import json

from meltano_lineage import __version__
from tests.support.environment import CHECKOUT
from tests.support.events import assert_own_facets_fit

GOLDEN = CHECKOUT / "tests" / "golden"


class Golden:
    def __init__(self, update):
        self._update = update

    def check(self, name, text):
        path = GOLDEN / name
        if self._update:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        expected = path.read_text(encoding="utf-8")
        assert text.splitlines() == expected.splitlines(), "If meant, run with --update-golden."

    def check_events(self, name, events, root):
        assert_own_facets_fit(events)
        text = "".join(f"{line}\n" for line in _lines(events))
        text = text.replace(str(root), "/project").replace(f":{__version__}", ":VERSION")
        self.check(f"{name}.txt", text)


def _lines(events):
    """Every member of every event. A facet is written once, and then named by its number."""
    numbers = {}

    def describe(title, owner):
        groups = {key: value for key, value in owner.items() if key.lower().endswith("facets")}
        yield f"  {title} {_json({k: v for k, v in owner.items() if k not in groups})}"
        for group, facets in groups.items():
            known = []
            for name, facet in facets.items():
                if (text := _json(facet)) in numbers:
                    known.append(f"{name} #{numbers[text]}")
                else:
                    numbers[text] = len(numbers) + 1
                    yield f"    {group}.{name} #{numbers[text]} = {text}"
            if known:
                yield f"    {group}: {', '.join(known)}"

    for event in events:
        yield _json({k: v for k, v in event.items() if isinstance(v, str)})
        for key, value in event.items():
            if not isinstance(value, str):
                for owner in value if isinstance(value, list) else [value]:
                    yield from describe(key, owner)


def _json(value):
    return json.dumps(value, ensure_ascii=False)
