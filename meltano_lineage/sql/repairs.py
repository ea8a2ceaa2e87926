"""Rewrites valid SQL that sqlglot does not parse into tokens that have the same lineage."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.text import enclosing_calls, takes_lambda

_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE"}
_STARTS = _CHANGES | {"SELECT", "CREATE", "DROP", "ALTER", "TRUNCATE", "DECLARE", "SET", "USE"}
_FLOW = {"IF", "ELSE", "WHILE", "BEGIN", "END", "COMMIT", "ROLLBACK", "RETURN", "PRINT", "EXEC"}
_CONTINUES = {"UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "THEN", "OR", "FOR", "TABLE"}
_ONLY_FLOW = re.compile(r"(IF|ELSE|WHILE|(CREATE|ALTER) (OR ALTER )?PROC(EDURE)?)\b")
_COMPOUND = {TokenType.PLUS, TokenType.DASH, TokenType.STAR, TokenType.SLASH}


def words(tokens: list[Token]) -> list[str]:
    """Each token in capitals; a quoted one is no word."""
    quoted = {TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.IDENTIFIER}
    return ["?" if token.token_type in quoted else token.text.upper() for token in tokens]


def separated(tokens: list[Token], rules: Rules) -> Iterator[list[Token]]:
    """The statements between two semicolons: T-SQL needs none, and BEGIN takes none."""
    if not rules.is_tsql:
        opens_block = len(tokens) > 2 and words(tokens[:1]) == ["BEGIN"]
        yield tokens[1:] if opens_block and words(tokens[1:2])[0] in {*_STARTS, "WITH"} else tokens
        return
    text = words(tokens)
    starts = list(_tsql_starts(text))
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        if not _ONLY_FLOW.match(" ".join(text[start : min(end, start + 4)])):
            yield tokens[start:end]


def _tsql_starts(text: list[str]) -> Iterator[int]:
    yield 0
    depth, verb = 0, text[0]
    for at, word in enumerate(text[1:], 1):
        closes_case = word == "END" and depth > 0
        depth += (word in {"(", "CASE"}) - (word == ")" or closes_case) + (at == 1 and verb == "(")
        if depth or closes_case or text[at - 1] in {".", "@", "#"}:
            continue
        is_cte = word == "WITH" and text[at + 2 : at + 3] == ["AS"] and text[at - 1] != "AS"
        if word in {"VALUES", "PROC", "PROCEDURE"}:
            verb = word
        elif is_cte or word in _STARTS | _FLOW:
            if not _belongs(word, verb, text[at - 1]):
                yield at
            verb = "MERGE" if verb == "MERGE" else word


def _belongs(word: str, verb: str, before: str) -> bool:
    """Whether a word that could start a statement is part of the one that `verb` is running."""
    if word in {"BEGIN", "END"} or verb in {"PROC", "PROCEDURE"}:
        return False
    return (
        before in _CONTINUES
        or (before == "ON" and verb == "ALTER")
        or verb in {"MERGE", "GRANT", "REVOKE", "DENY"}
        or (verb, word) in {("INSERT", "SELECT"), ("UPDATE", "SET"), ("ALTER", "DROP")}
        or (verb, word) in {("ALTER", "ALTER"), ("DROP", "IF")}
        or (verb == "WITH" and word in {*_CHANGES, "SELECT"})
    )


def repaired(tokens: list[Token], rules: Rules) -> list[Token]:
    def sql(text: str) -> list[Token]:
        return rules.dialect.tokenize(text)

    if rules.has_json_arrow and any(token.token_type is TokenType.ARROW for token in tokens):
        tokens = list(_without_false_lambdas(tokens, sql("+"), rules))
    first, last = words(tokens[:2]), words(tokens[-3:])
    if first[0] == "CREATE" and (last[1:] == ["WITH", "DATA"] or last == ["WITH", "NO", "DATA"]):
        return tokens[: last.index("WITH") - 3]
    if first[0] == "MERGE" and last[1:] == ["REMOVE", "DUPLICATES"]:
        return tokens[:-2] + sql("WHEN NOT MATCHED THEN INSERT")
    if first[0] == "REPLACE":
        return sql("INSERT") + tokens[1:]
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
