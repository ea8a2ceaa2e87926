"""Whether a name in a config is plainly a slip for another name.

Digits, short words and leading underscores tell names apart: `address1` and `address2`,
`orders_uk` and `orders_us`, `_id` and `id`.
"""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import groupby

SHORTEST_COLUMN_WORD = 5
SHORTEST_STREAM_WORD = 7
"""A word must be this long for one wrong letter to be a typo: `cards` is not `carts`."""

_WORD = re.compile(r"^_+|\d+|[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_QUALIFIER = re.compile(r"[-.]")
_DIFFERENT_WORDS = [{"contact", "contract"}, {"county", "country"}, {"count", "county"}]


def is_slip(written: str, name: str, shortest: int | None = None, *, plural: bool = False) -> bool:
    """Names that differ in case, separators, two swapped letters or a doubled one.

    In a word of `shortest` letters, one wrong, missing or extra letter counts too.
    """
    ours, theirs = _words(written), _words(name)
    if not ours or "".join(ours) == "".join(theirs):
        return bool(ours)
    if len(ours) != len(theirs):
        return False
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1 or not "".join(differing[0]).isalpha():
        return False
    short, long = sorted(differing[0], key=len)
    if len(short) < 3 or {short.removesuffix("s"), long.removesuffix("s")} in _DIFFERENT_WORDS:
        return False
    if long in (f"{short}s", f"{short}es", f"{short[:-1]}ies") and not long.endswith("ss"):
        return plural
    if _undoubled(short) == _undoubled(long):
        return True
    same = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    rest, other = short[same:], long[same:]
    if len(long) > 3 and rest == other[1::-1] + other[2:]:
        return True
    return shortest is not None and len(long) >= shortest and other[1:] in (rest, rest[1:])


def is_stream_slip(key: str, stream: str, *, is_glob: bool) -> bool:
    """As `is_slip`, also where one of the two lacks the other's database or schema."""
    names = [stream, *_unqualified(stream)]
    if is_glob:
        if "?" in key or "[" in key:  # A pattern of single letters says which case is meant.
            return any(fnmatchcase(name, key) for name in names)
        return any(fnmatchcase(name.casefold(), key.casefold()) for name in names)
    pairs = [(key, name) for name in names] + [(bare, stream) for bare in _unqualified(key)]
    return any(is_slip(*pair, SHORTEST_STREAM_WORD, plural=True) for pair in pairs)


def _unqualified(stream: str) -> list[str]:
    return [stream[mark.end() :] for mark in _QUALIFIER.finditer(stream)][:2]


@lru_cache(maxsize=1 << 14)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD.findall(name))


def _undoubled(word: str) -> list[str]:
    return [letter for letter, _ in groupby(word)]
