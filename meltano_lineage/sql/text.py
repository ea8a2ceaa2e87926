"""SQL as text that may be shown: no comments, and string literals blanked but for JSON keys."""

from __future__ import annotations

import re

from sqlglot import exp
from sqlglot.errors import ErrorLevel
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.dialects import Rules

MAX_EXPRESSION = 200

_STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET}
_LAMBDA_FUNCTIONS = ("transform", "filter", "apply", "reduce", "map", "columns")
_KEY_OPERATORS = {"->", "->>", "#>", "#>>"}
_KEY_FUNCTIONS = re.compile(
    r"jsonb?_(extract\w*|value\w*|query\w*)|get|get_path|get_json_object|openjson", re.IGNORECASE
)


def blanked(sql: str, tokens: list[Token]) -> str:
    """The stretch of `sql` that these tokens cover. Commented-out code holds secrets too."""
    pieces, start, calls = [], tokens[0].start, enclosing_calls(tokens)
    for index, token in enumerate(tokens):
        if token.token_type is TokenType.HINT:
            continue
        text = sql[max(start, token.start) : token.end + 1]
        if token.token_type in _STRINGS:
            text = text if _is_key(tokens, index, calls[index]) else "'***'"
        elif " " in token.text and token.token_type is not TokenType.IDENTIFIER:
            # GROUP BY is one token, even with a comment between its words.
            text = text if text.upper().split() == token.text.upper().split() else token.text
        pieces += [_spacing(sql[start : token.start]), text]
        start = token.end + 1
    return "".join(pieces)


def _spacing(between: str) -> str:
    """The text between two tokens, less its comments. Lines keep their numbers."""
    if not between.strip():
        return between
    *lines, last = between.split("\n")
    return "\n" * len(lines) + last.removesuffix(last.lstrip()) if lines else " "


def _is_key(tokens: list[Token], index: int, call: str) -> bool:
    if index < 2:
        return False
    before, earlier = tokens[index - 1], tokens[index - 2]
    if before.token_type in _STRINGS:
        return False
    if before.text in _KEY_OPERATORS:
        return not takes_lambda(call)
    if before.token_type is TokenType.L_BRACKET:
        subscripted = earlier.token_type in {
            TokenType.VAR,
            TokenType.IDENTIFIER,
            TokenType.R_BRACKET,
        }
        return subscripted and tokens[min(index + 1, len(tokens) - 1)].text == "]"
    return before.token_type is TokenType.COMMA and bool(_KEY_FUNCTIONS.fullmatch(call))


def takes_lambda(call: str) -> bool:
    """In `list_transform(names, x -> 'salt' || x)` the arrow reads no JSON."""
    return call.lower().endswith(_LAMBDA_FUNCTIONS)


def enclosing_calls(tokens: list[Token]) -> list[str]:
    """For each token, the word before the nearest bracket that is open there."""
    calls, open_ = [], [""]
    for at, token in enumerate(tokens):
        calls.append(open_[-1])
        if token.token_type in _OPENERS:
            open_.append(tokens[at - 1].text)
        elif token.token_type in _CLOSERS and len(open_) > 1:
            open_.pop()
    return calls


class Printer:
    """Prints expressions of one script, each at most once."""

    def __init__(self, rules: Rules, script: str) -> None:
        self._script = script
        self._tokenizer = rules.tokenizer()
        self._generator = rules.dialect.generator(
            comments=False, normalize_functions="lower", unsupported_level=ErrorLevel.IGNORE
        )
        self._printed: dict[int, tuple[exp.Expr, str]] = {}

    def text(self, node: exp.Expr) -> str:
        if id(node) not in self._printed:
            text = self._generator.sql(node)
            if "'" in text or "$" in text:
                text = blanked(text, self._tokenizer.tokenize(text))
            if len(text) > MAX_EXPRESSION:
                text = text[: MAX_EXPRESSION - 3] + "..."
            self._printed[id(node)] = node, text
        return self._printed[id(node)][1]

    def function_name(self, call: exp.Expr) -> str:
        """In lower case and as written, since sqlglot gives synonyms one node."""
        if isinstance(call, exp.Anonymous):
            return call.name.lower()
        if "start" in call.meta:
            return self._script[call.meta["start"] : call.meta["end"] + 1].lower()
        return self.text(call).partition("(")[0].lower()
