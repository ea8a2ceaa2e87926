"""The one rule for literals, in SQL and in stream maps: all are data, but for these.

- Text that is a key into JSON, a map or the record.
- A short number that gives a shape: a position, a limit, or the size of a type or a substring.
- A short number in arithmetic, and 0 and 1, where nothing is compared, assigned or hashed.

Data becomes `BLANK`. The rule reads text alone and is idempotent, so it also fits stored text.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

STARS = "***"
BLANK = f"'{STARS}'"
LIKE_SQL = re.compile(r"""\w\(|[=<>]|['"].*['"]|(?i:\b(in \(|between \d|case .*when ))""")
"""Finds SQL in a label."""

_MOST_DIGITS = 5
_TRIVIAL = re.compile(r"[01](\.0)?|\$\d\d?")  # `$2` is a column, a parameter or money.
_KEY = re.compile(r'(?!.*\d{6})[\w$.,:/*{}\[\]" -]{0,100}')
_TOKENS = r"""(?=\S)(?:  # Indentation is much of the text, and this passes it quickly.
    (?P<text>(?:\b[A-Za-z]{1,2})?'%s'|\$\$.*?\$\$)
  | (?P<quoted>"[^"]*"|`[^`]*`|\[\w+(?:\ \w+)+\])
  | (?P<number>(?:0[xXbB][\da-fA-F_]+|(?:\$?\d[\d_]*\.?\d*|(?<![\w)\]])\.\d+)(?:[eE][-+]?\d+)?)
        [A-Za-z]{0,3}\b)
  | (?P<word>[A-Za-z]\w*(?:-\w+){1,8}(?=\.[A-Za-z_])|[\w$@]+)
  | (?P<sign>->>?|\#>>?|=>|::|\|\||\S)
)"""
_SQL = re.compile(_TOKENS % r"(?:[^']|'')*", re.VERBOSE | re.DOTALL)
_PYTHON = re.compile(_TOKENS % r"(?:[^'\\]|\\.)*", re.VERBOSE | re.DOTALL)
_MAY_HOLD_DATA = re.compile(r"""\b\d|\$|->\s*"|'(?!\*\*\*')(?<!'\*\*\*')|(?i:pivot)""")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CLAUSES = _words("select from where having qualify on by limit offset set values union using")
_SEPARATORS = _CLAUSES | _words(", ; and or when then else as if for join")
_COMPARISONS = _words("= < > ~ ^ & in is between like ilike rlike regexp when of default")
_KEYWORDS = _SEPARATORS | _COMPARISONS | {"pivot"}
"""The only words that `_Bracket.read` acts on."""
_NO_FUNCTIONS = _SEPARATORS | _COMPARISONS | _words("not case distinct")
_ARITHMETIC = _words("+ - * / % div")
_BEFORE_VALUE = _NO_FUNCTIONS | _words("( [ { : || -> => return") | {""}
_BEFORE_SIZE = _words("limit offset top first next")
_BEFORE_NAME = _words("as from join into table view update with")
_AFTER_SIZE = _words("preceding following percent rows")
_AROUND_INDEX = _ARITHMETIC | _words("[ ] : ,")
_AFTER_PIVOT = _CLAUSES - {"on"} | _words("join ;")
_KEY_OPERATORS = _words("->> #> #>>")
_KEY_CALLS = re.compile(r"jsonb?_(extract|value|query)\w*|get|get_path|get_json_object|openjson")
_NO_LAMBDA_CALLS = re.compile(r"|(\w+_)?jsonb?(_\w+)?|(try_)?cast|coalesce|nullif|count")
_DATA_CALLS = re.compile(
    r"nullif|decode|field|greatest|least|values?|eq|equals|equal_null|index|startswith"
    r"|\w*(contains|has|position|md5|hash|hmac|crypt|seed)\w*|sha\d*"
)
_SIZED_CALLS = re.compile(
    r"n?(var)?char(acter)?2?|varying|(big)?(decimal|numeric)\d*|dec|number|float|double|string"
    r"|(var)?binary|bit|(tiny|small|big)?int|time(stamp\w*)?|datetime(2|64)|vector|ntile|top"
)
"""Every argument is a size."""
_CUTTING_CALLS = re.compile(
    r"round|trunc(ate)?|substr(ing)?|left|right|[lr]pad|r?split(_part)?|lag|lead|nth_value|zfill"
)
"""The second argument is a size or a position, and so is the third of a substring."""


@dataclass
class _Part:
    """What stands between two commas or keywords."""

    outer: _Part | None = None
    compares: bool = False

    @property
    def is_data(self) -> bool:
        part: _Part | None = self
        while part and not part.compares:
            part = part.outer
        return part is not None


@dataclass
class _Bracket:
    call: str = ""
    """The function that it belongs to, or the one around it."""
    opener: str = ""
    """The word before it."""
    is_subscript: bool = False
    lists_pivot_values: bool = False
    in_pivot: bool = False
    """In DuckDB's `PIVOT t ON k IN (a, b)`, which has no bracket of its own."""
    clause: str = ""
    argument: int = 0
    in_between: bool = False
    part: _Part = field(default_factory=_Part)

    def read(self, word: str) -> None:
        if word == "pivot" or word in _AFTER_PIVOT:
            self.in_pivot = word == "pivot"
        if word == "and" and self.in_between:
            self.in_between = False
        elif word in _SEPARATORS:
            self.argument += word == ","
            self.clause = word if word in _CLAUSES else self.clause
            if word == "select":
                self.call, self.opener, self.part = "", "", _Part()
            self.part = _Part(self.part.outer, word == "when" or self.clause == "values")
        elif word in _COMPARISONS:
            self.part.compares = True
            self.in_between |= word == "between"


def may_be_key(text: str) -> bool:
    """A JSON path with a filter, or with somebody's id, is data."""
    return bool(_KEY.fullmatch(text))


@lru_cache(maxsize=4096)
def blank_sql(sql: str) -> str:
    """For SQL with no comments, whose strings have standard quotes.

    >>> blank_sql("select amount / 100 from t where ssn = 912345602 group by 1")
    "select amount / 100 from t where ssn = '***' group by 1"
    """
    if not _MAY_HOLD_DATA.search(sql):
        return sql
    return _replaced(sql, _data(list(_SQL.finditer(sql))))


@lru_cache(maxsize=4096)
def blank_expression(text: str, words: Collection[str] = frozenset()) -> str:
    """For a stream map's expression, in which the only text left names columns.

    `words` are names and numbers that are known to be data, such as a variable's value.
    """
    tokens = list(_PYTHON.finditer(text))
    data = {token.start() for token in _data(tokens) if token.lastgroup == "number"}
    for at, token in enumerate(tokens) if words else ():
        # `s3.cret` is one value, but `.lower()` is no part of it.
        is_member = at > 1 and tokens[at - 1][0] == "." and tokens[at - 2].start() in data
        if (is_member and not text.startswith("(", token.end())) or any(
            word in words for word in re.findall(r"\w+", token[0])
        ):
            data.add(token.start())
    return _replaced(text, (token for token in tokens if token.start() in data))


def blank_label(name: str) -> str:
    """For a column's name, which may be the SQL that computes it."""
    return blank_sql(name) if LIKE_SQL.search(name) else name


def blank_quoted(sql: str, columns: Collection[str]) -> str:
    """For SQLite, where `"word"` is text unless a column has that name. `columns` are lowercase."""
    tokens = list(_SQL.finditer(sql))
    words = ["", *(token[0].lower() for token in tokens), ""]
    names = {f'"{column}"' for column in columns} | {
        word
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
        if "." in (before, after) or before in _BEFORE_NAME
    }
    return _replaced(sql, (t for t in tokens if t[0][0] == '"' and t[0].lower() not in names))


def spells(sql: str, name: str) -> bool:
    """Whether blanked SQL shows a name anyway."""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE))


def _replaced(text: str, data: Iterator[re.Match[str]]) -> str:
    pieces, start = [], 0
    for token in data:
        pieces += [text[start : token.start()], BLANK]
        start = token.end()
    return "".join(pieces) + text[start:]


def _data(tokens: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    words = [*(token[0].lower() for token in tokens), "", "", ""]  # The padding serves both ends.
    brackets = [_Bracket()]
    found: list[tuple[re.Match[str], _Part | None]] = []
    for at, token in enumerate(tokens):
        word, kind, inside = words[at], token.lastgroup, brackets[-1]
        if kind == "number":
            if not _is_shape(words, at, inside):
                found.append((token, inside.part if _is_plain(words, at) else None))
        elif kind == "text" or (word[0] == '"' and words[at - 1] == "->"):
            if word != BLANK and not _is_key(words, at, inside):
                found.append((token, None))
        elif word in ("(", "[", "{"):
            brackets.append(_opened(words, at, inside))
        elif word in (")", "]", "}"):
            del brackets[max(1, len(brackets) - 1) :]
        elif inside.lists_pivot_values and _is_pivot_value(words, at, kind):
            found.append((token, None))
        elif word in _KEYWORDS and (words[at - 1], word) != ("distinct", "from"):
            inside.read(word)
            inside.lists_pivot_values &= word != "select"
    return (token for token, part in found if part is None or part.is_data)


def _opened(words: list[str], at: int, outer: _Bracket) -> _Bracket:
    before = words[at - 1]
    is_name = before[-1:].isalnum() or before.endswith(("_", '"', "`"))
    is_call = is_name and before not in _NO_FUNCTIONS
    is_value = is_call and before != "array"
    return _Bracket(
        call=before if is_call else outer.call,
        opener=before,
        is_subscript=words[at] == "[" and (is_value or before in ("]", ")")),
        lists_pivot_values=(before == "in" and (outer.opener == "pivot" or outer.in_pivot))
        or (outer.lists_pivot_values and not is_call),
        part=_Part(_Part(outer.part, is_call and bool(_DATA_CALLS.fullmatch(before)))),
    )


def _is_pivot_value(words: list[str], at: int, kind: str | None) -> bool:
    """T-SQL and DuckDB write these as names."""
    is_name = kind != "sign" and words[at] not in ("select", "any", "null")
    return is_name and words[at - 1] in ("(", "[", ",") and words[at + 1] != "("


def _is_key(words: list[str], at: int, inside: _Bracket) -> bool:
    before = words[at - 1]
    if not may_be_key(words[at][1:-1]):
        return False
    if before == "->":  # In `any_match(names, x -> 'Ada' = x)` the arrow reads no JSON.
        is_path = words[at - 3] in (".", "->")
        return is_path or bool(_NO_LAMBDA_CALLS.fullmatch(inside.call))
    if before == "[":
        return inside.is_subscript and words[at + 1] == "]"
    if before == ",":
        return bool(_KEY_CALLS.fullmatch(inside.opener))
    return before in _KEY_OPERATORS


def _is_short(number: str) -> bool:
    return len(number) - ("." in number) <= _MOST_DIGITS and not number.startswith(("0x", "0b"))


def _is_shape(words: list[str], at: int, inside: _Bracket) -> bool:
    before, after = words[at - 1], words[at + 1]
    if not _is_short(words[at]):
        return False
    if before in _BEFORE_SIZE or after in _AFTER_SIZE or before == ".":
        return True
    if inside.is_subscript:
        return {before, after} <= _AROUND_INDEX and not inside.part.compares
    if inside.clause in ("by", "limit") and before in ("by", ","):
        return after not in _COMPARISONS and after not in _ARITHMETIC
    if before not in ("(", ",", "-", "from", "for") or after not in (",", ")", "for"):
        return before in ("->", "->>") and not inside.call
    if _CUTTING_CALLS.fullmatch(inside.opener):
        sizes = (1, 2) if inside.opener.startswith(("sub", "split")) else (1,)
        return inside.argument in sizes or inside.clause == "from"
    return bool(_SIZED_CALLS.fullmatch(inside.opener))


def _is_plain(words: list[str], at: int) -> bool:
    """Whether a number may stay where nothing is compared."""
    before = words[at - 1]
    is_signed = before in ("+", "-") and words[at - 2] in _BEFORE_VALUE
    is_operand = (before in _ARITHMETIC and not is_signed) or words[at + 1] in _ARITHMETIC
    return bool(_TRIVIAL.fullmatch(words[at])) or (is_operand and _is_short(words[at]))
