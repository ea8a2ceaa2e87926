"""No allowed setting lets a credential through, wherever in its value that stands."""

import pytest

from meltano_lineage.recorder.apis import APIS
from meltano_lineage.recorder.settings import allowed_for, sanitise

TEXTS = [
    "https://user:CANARY@example.com/a",
    "https://CANARY@example.com",
    "https://user:CANARY/x?y#z@example.com",
    "https://example.com/a?key=CANARY",
    "https://example.com/a#CANARY",
    "https://example.com/a;sid=CANARY",
    "https://example.com/token/CANARY/a",
    "https://example.com/in/9fX2CANARYkQ7p",
    "s3://id:CANARY@lake/a",
    "mongodb://user:CANARY@a:1,b:2/shop",
    "user:CANARY@example.com",
    "example.com/a?key=CANARY",
    "Server=db;Password=CANARY",
]


def shapes(text):
    record = dict.fromkeys(("name", "entity", "path", "search_prefix", "password"), text)
    return [text, [text], [record], {"public": text}, {"password": {"value": "CANARY"}}]


@pytest.mark.parametrize(
    ("role", "package"), [("loader", "target-x"), *(("extractor", p) for p in (*APIS, "tap-x"))]
)
def test_no_canary_is_kept(role, package):
    leaks = [
        (name, value)
        for name in allowed_for(role, package)
        for text in TEXTS
        for value in shapes(text)
        if "canary" in repr(sanitise(name, value, package=package)).lower()
    ]
    assert leaks == []
