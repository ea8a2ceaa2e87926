"""SQL as text that may be shown: no comments, and no literal that is data."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from sqlglot import exp
from sqlglot.errors import ErrorLevel
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.core.literals import BLANK, blank_sql, may_be_key
from meltano_lineage.sql.dialects import Rules

MAX_EXPRESSION = 200

STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
_QUOTES = frozenset("'\"`")
_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET}
_BREAKS = {TokenType.L_PAREN, TokenType.R_PAREN, TokenType.COMMA}
_BEFORE_STAGE = {"FROM", "INTO", "JOIN", "GET", "LIST", "LS", "REMOVE", "RM"}
_LAMBDA_FUNCTIONS = ("transform", "filter", "apply", "reduce", "map", "columns")


def blanked(sql: str, tokens: list[Token]) -> str:
    """The stretch of `sql` that these tokens cover. Commented-out code holds secrets too."""
    pieces, start = [], tokens[0].start
    name, hint = TokenType.IDENTIFIER, TokenType.HINT
    # A quote inside a name would make the rule take the strings that follow for names.
    has_odd_name = not _QUOTES.isdisjoint("".join([t.text for t in tokens if t.token_type is name]))
    code = "".join([token.text for token in tokens if token.token_type not in STRINGS])
    may_have_location = ":/" in code or ("@" in code and "/" in code)
    for token in _without_locations(tokens) if may_have_location else tokens:
        if (kind := token.token_type) is hint:
            continue
        if start < token.start:
            between, start = sql[start : token.start], token.start
            pieces.append(between if between.isspace() else _spacing(between))
        text, start = sql[start : token.end + 1], token.end + 1
        if kind in STRINGS:
            text = f"'{token.text}'" if may_be_key(token.text) and not has_odd_name else BLANK
        elif " " in token.text and kind is not name:
            # GROUP BY is one token, even with a comment between its words.
            text = text if text.upper().split() == token.text.upper().split() else token.text
        pieces.append(text)
    return blank_sql("".join(pieces))


def _without_locations(tokens: list[Token]) -> Iterator[Token]:
    """A location need not be a string: `"s3://bucket/key"`, `file:///a`, `FROM @stage/folder`."""
    runs: list[list[Token]] = []
    for token in tokens:
        last = runs[-1][-1] if runs else token
        if last.end + 1 == token.start and _BREAKS.isdisjoint({last.token_type, token.token_type}):
            runs[-1].append(token)
        else:
            runs.append([token])
    before = ""
    for run in runs:
        text = "".join(one.text for one in run if one.token_type not in STRINGS)
        if ":/" in text or (text.startswith("@") and "/" in text and before in _BEFORE_STAGE):
            yield Token(TokenType.STRING, "?", run[0].line, 0, run[0].start, run[-1].end)
            before = "FROM"  # PUT and GET have two locations in a row.
        else:
            yield from run
            before = text.upper()


def _spacing(between: str) -> str:
    """The text between two tokens, less its comments. Lines keep their numbers."""
    *lines, last = between.split("\n")
    return "\n" * len(lines) + last.removesuffix(last.lstrip()) if lines else " "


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
        self.source = script
        """The text that the current statement's tokens point into."""
        self._tokenizer = rules.tokenizer()
        self._generator = rules.dialect.generator(
            comments=False, normalize_functions="lower", unsupported_level=ErrorLevel.IGNORE
        )
        self._printed: dict[int, tuple[exp.Expr, str]] = {}
        self.quoted_texts: set[str] = set()
        """SQLite's strings in double quotes, as written. Only resolving tells them from names."""

    def is_double_quoted(self, name: exp.Expr) -> bool:
        return "start" in name.meta and self.source[name.meta["start"]] == '"'

    def without_quoted_texts(self, sql: str) -> str:
        for text in self.quoted_texts:
            sql = sql.replace(text, BLANK)
        return sql

    def text(self, node: exp.Expr) -> str:
        if id(node) not in self._printed:
            text = self._generator.sql(node)
            has_string = "'" in text or "$" in text or '"' in text
            text = blanked(text, self._tokenizer.tokenize(text)) if has_string else blank_sql(text)
            text = self.without_quoted_texts(text)
            if len(text) > MAX_EXPRESSION:
                text = text[: MAX_EXPRESSION - 3] + "..."
            self._printed[id(node)] = node, text
        return self._printed[id(node)][1]

    def function_name(self, call: exp.Expr) -> str:
        """In lower case and as written, since sqlglot gives synonyms one node."""
        if isinstance(call, exp.Anonymous):
            return call.name.lower()
        if "start" in call.meta:
            return self.source[call.meta["start"] : call.meta["end"] + 1].lower()
        return self.text(call).partition("(")[0].lower()


def last_statement(script: str, rules: Rules) -> str:
    """As written, literals and all, for analysis as a part of other SQL."""
    tokens = rules.tokenizer().tokenize(script)
    runs = groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    last = [list(run) for is_end, run in runs if not is_end][-1]
    return script[last[0].start : last[-1].end + 1]
