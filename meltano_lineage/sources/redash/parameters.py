"""A query's `{{ parameters }}`. Redash pastes them in as text, so one may stand for any SQL.

No value is ever pasted here: a saved one is only a default, and it may be personal data.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, product

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sources.bi.api import Json
from meltano_lineage.sources.redash.answers import SavedQuery
from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.model import IGNORED, has_ignored

_TAG = re.compile(r"\{\{\{([^{}]*)\}\}\}|\{\{\s*([#^/!=&>]?)([^{}]*)\}\}")
_LITERAL = re.compile(r"-?\d+(\.\d+)?|'[^']*'")
_VALUE = "1000000"
"""It fits wherever a number does, and is long enough to be blanked as data."""
_MOST_SECTIONS = 4
_BY = {TokenType.GROUP_BY, TokenType.ORDER_BY}
_CLAUSES = {*_BY, TokenType.SELECT, TokenType.WHERE, TokenType.HAVING, TokenType.LIMIT}


def readings(query: SavedQuery, rules: Rules) -> list[str]:
    """The SQL with its sections' parameters set and unset, in every combination.

    Empty if there are too many, or if it changes the braces.
    A parameter that can only be a value becomes one. Any other becomes IGNORED.
    """
    tags = list(_TAG.finditer(query.query))
    sections = sorted({tag[3].strip() for tag in tags if tag[2] in ("#", "^")})
    if len(sections) > _MOST_SECTIONS or any(tag[2] == "=" for tag in tags):
        return []
    values = {str(each.get("name")) for each in _definitions(query) if _is_value(each)}
    choices = product((True, False), repeat=len(sections))
    texts = (_reading(query.query, values, rules, {*compress(sections, each)}) for each in choices)
    return list(dict.fromkeys(texts))


def dropdown_queries(query: SavedQuery) -> list[int]:
    """The ids of the queries that give its parameters their choices."""
    ids = (str(each.get("queryId")) for each in _definitions(query) if each.get("type") == "query")
    return [int(each) for each in ids if re.fullmatch(r"[0-9]{1,9}", each)]


def _definitions(query: SavedQuery) -> list[Json]:
    listed = query.options.get("parameters") if isinstance(query.options, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _is_value(parameter: Json) -> bool:
    """Whether Redash accepts only numbers, dates or quoted text for it."""
    kind, several = str(parameter.get("type")), parameter.get("multiValuesOptions")
    if kind == "number" or kind.startswith("date"):
        return True
    if kind in {"enum", "query"} and isinstance(several, dict) and several.get("prefix"):
        return bool(several["prefix"] == several.get("suffix") == "'")
    choices = parameter.get("enumOptions")
    choices = choices.split("\n") if isinstance(choices, str) else choices
    if kind != "enum" or not isinstance(choices, list):
        return False
    return all(_LITERAL.fullmatch(text) for each in choices if (text := str(each).strip()))


def _reading(template: str, values: set[str], rules: Rules, given: set[str]) -> str:
    pieces: list[str] = []
    value_starts, length = set(), 0
    for text, name in _pieces(template, given):
        if name is not None and (name in values or name.rpartition(".")[0] in values):
            value_starts.add(length)
        pieces.append(text)
        length += len(text)
    sql = "".join(pieces)
    if has_ignored(sql):
        with suppress(TokenError):
            return _with_values(sql, rules.tokenizer().tokenize(sql), value_starts, rules)
    return sql


def _pieces(template: str, given: set[str]) -> Iterator[tuple[str, str | None]]:
    """Each text that is shown, with the name of the parameter that it stands for."""
    start, shown = 0, [True]
    for tag in _TAG.finditer(template):
        if shown[-1]:
            yield template[start : tag.start()], None
        start = tag.end()
        if tag[2] in ("#", "^"):
            shown.append(shown[-1] and (tag[3].strip() in given) == (tag[2] == "#"))
        elif tag[2] == "/":
            del shown[max(1, len(shown) - 1) :]
        elif tag[2] != "!" and shown[-1]:
            yield IGNORED, (tag[1] or tag[3] or "").strip()
    yield template[start:], None


def _with_values(sql: str, tokens: Sequence[Token], value_starts: set[int], rules: Rules) -> str:
    """A number is no value in a name such as `sales_2026`, or as a position after ORDER BY."""
    pieces, start, clause = [], 0, None
    for at, token in enumerate(tokens):
        clause = token.token_type if token.token_type in _CLAUSES else clause
        if not has_ignored(token.text):
            continue
        before = tokens[at - 1].token_type if at else None
        around = sql[token.start - 1 : token.start] + sql[token.end + 1 : token.end + 2]
        is_alone = sql[token.start : token.end + 1] == IGNORED and not {*around} & {*".$:"}
        is_alone |= token.text == IGNORED and sql.startswith("::", token.end + 1)
        is_position = clause in _BY and before in {*_BY, TokenType.COMMA}
        if token.start in value_starts and is_alone and not is_position:
            text = _VALUE
        elif rules.name == "sqlite" and token.token_type == TokenType.IDENTIFIER:
            text = f" {IGNORED} "  # In double quotes, an unknown name would be taken for text.
        else:
            continue
        pieces += [sql[start : token.start], text]
        start = token.end + 1
    return "".join(pieces) + sql[start:]
