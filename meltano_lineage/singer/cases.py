"""Naming conventions. A new one is a function and a row of `CASES`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

# These read a name's shape: A for a capital, a for any other letter, 0 for a digit.
_WORD_START = re.compile(r"(?<=[a0])(?=A)|(?<=A)(?=Aa)")
_GAP = re.compile(r"_* [ _]*")


def snake_case(name: str) -> str:
    """`HTTPStatus Code` is `http_status_code`. Underscores stay, as in `_sdc_id` and `Tier__c`."""
    spaced = "".join(letter if _shape(letter) != " " else " " for letter in name).strip()
    starts = {match.start() for match in _WORD_START.finditer("".join(map(_shape, spaced)))}
    split = "".join(f"_{letter}" if at in starts else letter for at, letter in enumerate(spaced))
    return _GAP.sub("_", split).lower() or name


def _shape(letter: str) -> str:
    if letter.isupper():
        return "A"
    category = unicodedata.category(letter)[0]
    return "a" if category in "LM" else "0" if category == "N" else "_" if letter == "_" else " "


CASES: dict[str, Callable[[str], str]] = {
    "snake_case": snake_case,
    "lower": str.lower,
    "upper": str.upper,
}
