"""Rewrites valid SQL that sqlglot does not parse into tokens that have the same lineage."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.outline import Outline, words
from meltano_lineage.sql.text import enclosing_calls, takes_lambda

_ATTRIBUTE = re.compile(
    r"(TITLE|FORMAT) '|NAMED [\w?]|(NOT )?(CASESPECIFIC|CS|UPPERCASE) [,)]|DATE , (FORMAT|TITLE) "
    r"|(BYTEINT|SMALLINT|INT|INTEGER|BIGINT|FLOAT|DECIMAL|NUMERIC|VARCHAR) [,()]|CHAR \( \d"
)
_LONGEST_ATTRIBUTES = 50
_COMPOUND = {TokenType.PLUS, TokenType.DASH, TokenType.STAR, TokenType.SLASH}


def repaired(tokens: list[Token], rules: Rules) -> list[Token]:
    def sql(text: str) -> list[Token]:
        return rules.dialect.tokenize(text)

    if rules.has_json_arrow and any(token.token_type is TokenType.ARROW for token in tokens):
        tokens = list(_without_false_lambdas(tokens, sql("+"), rules))
    if rules.name == "clickhouse":
        tokens = _with_dictionary_calls(tokens)
    if rules.name == "teradata":
        tokens = list(_without_attributes(tokens, sql("AS")))
    first, last = words(tokens[:2]), words(tokens[-3:])
    if first[0] == "CREATE" and (last[1:] == ["WITH", "DATA"] or last == ["WITH", "NO", "DATA"]):
        return tokens[: last.index("WITH") - 3]
    if rules.name == "athena" and first[0] == "CREATE" and "SELECT" not in words(tokens):
        return sql("CREATE EXTERNAL TABLE t")[:1] + tokens
    if first[0] == "MERGE" and last[1:] == ["REMOVE", "DUPLICATES"]:
        return tokens[:-2] + sql("WHEN NOT MATCHED THEN INSERT")
    if first[0] == "REPLACE":
        return sql("CREATE" if first[1:] == ["VIEW"] else "INSERT") + tokens[1:]
    if first == ["ALTER", "VIEW"] and "SELECT" in words(tokens):
        return sql("CREATE") + tokens[1:]
    return _expand_compound_assignments(tokens, sql("=")) if rules.is_tsql else tokens


def _without_false_lambdas(tokens: list[Token], plus: list[Token], rules: Rules) -> Iterator[Token]:
    """sqlglot reads `f(doc -> 'key')` as a lambda. A plus sign, which it drops, stops that."""
    text, calls = ["", "", "", *words(tokens)], enclosing_calls(tokens)
    for at, token in enumerate(tokens):
        dot, _, before, *ahead = text[at : at + 7]
        is_head = ahead[1:2] == ["->"] or (ahead[0] == "(" and ahead[2:] == [")", "->"])
        if is_head and before in {"(", ","}:
            follows_list = before == "," or dot == "." or calls[at].upper() == "COLUMNS"
            if not (rules.name == "duckdb" and takes_lambda(calls[at]) and follows_list):
                yield from plus
        yield token


def _with_dictionary_calls(tokens: list[Token]) -> list[Token]:
    """sqlglot takes `FROM dictionary(d)` for a table with that name."""
    text = words(tokens)
    return [
        Token(TokenType.VAR, token.text, token.line, token.col, token.start, token.end)
        if text[at : at + 2] == ["DICTIONARY", "("]
        else token
        for at, token in enumerate(tokens)
    ]


def _without_attributes(tokens: list[Token], as_: list[Token]) -> Iterator[Token]:
    """Teradata's `amount (TITLE 'Paid')` and `amount (INTEGER)` look like calls."""
    text, at = words(tokens), 0
    while at < len(tokens):
        if at and text[at] == "(" and _ATTRIBUTE.match(" ".join(text[at + 1 : at + 5])):
            bracket = Outline(tokens[at : at + _LONGEST_ATTRIBUTES]).units[0]
            if named := Outline(bracket[1:-1]).match(r"(.* )?NAMED (?P<name>\S+ )"):
                yield from as_ + named["name"]
            at += len(bracket)
        else:
            yield tokens[at]
            at += 1


def _expand_compound_assignments(tokens: list[Token], equals: list[Token]) -> list[Token]:
    """`t.n += 1` is `t.n = t.n + 1`."""
    result: list[Token] = []
    for token in tokens:
        if (
            token.token_type is TokenType.EQ
            and len(result) > 3
            and result[-1].token_type in _COMPOUND
        ):
            operator = result.pop()
            column = result[-3:] if result[-2].token_type is TokenType.DOT else result[-1:]
            result += [*equals, *column, operator]
        else:
            result.append(token)
    return result
