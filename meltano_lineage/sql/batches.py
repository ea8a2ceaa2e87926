"""T-SQL needs no semicolons, so its statements are told apart by their first words."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot.tokenizer_core import Token

from meltano_lineage.sql.outline import words

_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE"}
_STARTS = _CHANGES | {"SELECT", "CREATE", "DROP", "ALTER", "TRUNCATE", "DECLARE", "SET", "USE"}
_STARTS |= {"EXEC", "EXECUTE", "BULK", "RESTORE", "OPEN", "FETCH", "CLOSE", "DEALLOCATE"}
_FLOW = {"IF", "ELSE", "WHILE", "BEGIN", "END", "COMMIT", "ROLLBACK", "RETURN", "PRINT"}
_CONTINUES = {"UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "THEN", "OR", "FOR", "TABLE", ","}


def tsql_statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """Without the conditions of IF and WHILE."""
    text = words(tokens)
    starts = list(_starts(text)) if text else []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        if text[start] not in {"IF", "ELSE", "WHILE"}:
            yield tokens[start:end]


def _starts(text: list[str]) -> Iterator[int]:
    yield 0
    depth, verb = 0, text[0]
    for at, word in enumerate(text[1:], 1):
        closes_case = word == "END" and depth > 0
        depth += (word in {"(", "CASE"}) - (word == ")" or closes_case) + (at == 1 and verb == "(")
        if depth or closes_case or text[at - 1] in {".", "@", "#"}:
            continue
        is_cte = word == "WITH" and text[at + 2 : at + 3] == ["AS"] and text[at - 1] != "AS"
        is_copy = text[at : at + 2] == ["COPY", "INTO"]
        if word == "VALUES":
            verb = word
        elif is_cte or is_copy or word in _STARTS | _FLOW:
            if not _belongs(word, verb, text[at - 1]):
                yield at
            verb = "MERGE" if verb == "MERGE" else word


def _belongs(word: str, verb: str, before: str) -> bool:
    """Whether a word that could start a statement is part of the one that `verb` is running."""
    if word in {"BEGIN", "END"}:
        return False
    return (
        before in _CONTINUES
        or (before, word) in {("ROW", "FETCH"), ("ROWS", "FETCH"), ("BULK", "INSERT")}
        or (before == "ON" and verb == "ALTER")
        or verb in {"MERGE", "GRANT", "REVOKE", "DENY"}
        or (verb, word) in {("INSERT", "SELECT"), ("UPDATE", "SET"), ("ALTER", "DROP")}
        or (verb, word) in {("ALTER", "ALTER"), ("DROP", "IF")}
        or (verb, before, word) == ("RETURN", "RETURN", "SELECT")
        or (verb == "WITH" and word in {*_CHANGES, "SELECT"})
    )
