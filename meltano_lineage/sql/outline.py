"""A statement's outermost words, for the forms that sqlglot does not parse, or parses in part."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.text import STRINGS

_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_STAND_INS = dict.fromkeys(STRINGS, "'") | {TokenType.IDENTIFIER: "?"}
_GENERIC_TYPES = {"STRUCT", "ARRAY", "MAP"}
_INSIDE_NAMES = {"-", "/", "@", "#"}


def words(tokens: list[Token]) -> list[str]:
    """Each token in capitals. A string is `'`, and a quoted name is `?`."""
    stand_in = _STAND_INS.get
    return [stand_in(token.token_type) or token.text.upper() for token in tokens]


class Outline:
    """`text` has one word for each unit, each followed by a space.

    A unit is a token, a bracket with its contents (`()`), a name of several tokens (`?`), or a
    variable or stage (`@`).

    >>> from sqlglot import tokenize
    >>> Outline(tokenize("copy shop.sales (id, total) from 'file'")).text
    "COPY ? () FROM ' "
    """

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        starts = list(_unit_starts(tokens))
        self._starts = [*starts, len(tokens)]
        self.units = [tokens[a:b] for a, b in zip(starts, self._starts[1:], strict=True)]
        spelt = [f"{_unit_word(unit)} " for unit in self.units]
        self.text = "".join(spelt)
        self._offsets = [0, *accumulate(map(len, spelt))]

    def match(self, pattern: str, at: int = 0) -> Found | None:
        found = re.compile(pattern).match(self.text, at)
        return Found(self, found) if found else None

    def between(self, start: int, end: int | None = None) -> list[Token]:
        """The tokens of a stretch of `text`."""
        first, last = (
            self._starts[bisect_left(self._offsets, at)]
            for at in (start, len(self.text) if end is None else end)
        )
        return self.tokens[first:last]


class Found:
    """A match in an outline. Its groups are tokens, and empty where they took no part."""

    def __init__(self, outline: Outline, match: re.Match[str]) -> None:
        self._outline = outline
        self._match = match
        self.end = match.end()

    def __getitem__(self, group: str) -> list[Token]:
        return self._outline.between(*self._match.span(group)) if self.text(group) else []

    def text(self, group: str) -> str:
        return (self._match.groupdict().get(group) or "").strip()

    @property
    def before(self) -> list[Token]:
        """All up to the end of the match."""
        return self._outline.between(0, self.end)

    @property
    def rest(self) -> list[Token]:
        return self._outline.between(self.end)


def unbracketed(tokens: list[Token]) -> list[Token]:
    is_bracket = tokens and tokens[0].token_type is TokenType.L_PAREN
    return tokens[1:-1] if is_bracket and len(Outline(tokens).units) == 1 else tokens


def split(tokens: list[Token], separator: TokenType = TokenType.COMMA) -> list[list[Token]]:
    """The items of a list."""
    items: list[list[Token]] = [[]]
    for unit in Outline(tokens).units:
        if unit[0].token_type is separator:
            items.append([])
        else:
            items[-1] += unit
    return [item for item in items if item]


def _unit_starts(tokens: list[Token]) -> Iterator[int]:
    depth = angles = 0
    text = ["", *words(tokens)]
    for at, token in enumerate(tokens):
        before, word = text[at], text[at + 1]
        if word == "<" and not depth and before in _GENERIC_TYPES:
            angles += 1
        if not depth and not angles and not (at and _continues(tokens[at - 1], token)):
            yield at
        if angles and word in {">", ">>"}:
            angles = max(0, angles - len(word))
        depth = max(0, depth + _DEPTH.get(token.token_type, 0))


def _continues(before: Token, token: Token) -> bool:
    pair = set(words([before, token]))
    if pair & {"(", ")", ",", "=", ":=", ";"}:
        return False
    return "." in pair or (before.end + 1 == token.start and bool(pair & _INSIDE_NAMES))


def _unit_word(unit: list[Token]) -> str:
    [word] = words(unit[:1])
    if word == "(":
        return "()"
    if word.startswith("@"):
        return "@"
    return word if len(unit) == 1 else "?"
