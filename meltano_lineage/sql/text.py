"""SQL as text that may be shown: its string literals blanked, but for JSON keys and paths."""

from __future__ import annotations

import re

from sqlglot import exp
from sqlglot.errors import ErrorLevel
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.dialects import Rules

MAX_EXPRESSION = 200

_STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
_KEY_OPERATORS = {"->", "->>", "#>", "#>>"}
_KEY_FUNCTIONS = re.compile(
    r"jsonb?_(extract\w*|value\w*|query\w*)|get|get_path|get_json_object|openjson", re.IGNORECASE
)


def blanked(sql: str, tokens: list[Token]) -> str:
    """The stretch of `sql` that these tokens cover."""
    pieces, start = [], tokens[0].start
    for index, token in enumerate(tokens):
        if token.token_type in _STRINGS and not _is_key(tokens, index):
            pieces += [sql[start : token.start], "'***'"]
            start = token.end + 1
    return "".join([*pieces, sql[start : tokens[-1].end + 1]])


def _is_key(tokens: list[Token], index: int) -> bool:
    if index < 2:
        return False
    before, earlier = tokens[index - 1], tokens[index - 2]
    if before.token_type in _STRINGS:
        return False
    if before.text in _KEY_OPERATORS:
        return not _ends_lambda_head(tokens, index - 2)
    if before.token_type is TokenType.L_BRACKET:
        subscripted = earlier.token_type in {
            TokenType.VAR,
            TokenType.IDENTIFIER,
            TokenType.R_BRACKET,
        }
        return subscripted and tokens[min(index + 1, len(tokens) - 1)].text == "]"
    return before.token_type is TokenType.COMMA and bool(
        _KEY_FUNCTIONS.fullmatch(_enclosing_call(tokens, index))
    )


def _ends_lambda_head(tokens: list[Token], index: int) -> bool:
    """In `list_transform(names, x -> 'salt' || x)` the arrow reads no JSON."""
    call = _enclosing_call(tokens, index + 1).lower()
    return call.endswith(("transform", "filter", "apply", "reduce", "map"))


def _enclosing_call(tokens: list[Token], index: int) -> str:
    """The word before the nearest open bracket, if that is close by."""
    depth = 0
    for at in range(index - 1, max(index - 40, 0), -1):
        kind = tokens[at].token_type
        depth += kind in {TokenType.R_PAREN, TokenType.R_BRACKET}
        depth -= kind in {TokenType.L_PAREN, TokenType.L_BRACKET}
        if depth < 0:
            return tokens[at - 1].text
    return ""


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
