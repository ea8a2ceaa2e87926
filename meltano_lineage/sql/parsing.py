"""A script cut into statements, each parsed alone so that a bad one costs only itself."""

from __future__ import annotations

import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.repairs import repaired, separated
from meltano_lineage.sql.text import blanked

MAX_SCRIPT = 5_000_000
"""Characters."""
MAX_NESTING = 200
"""Brackets and CASEs inside each other."""
_FRAMES = 10_000
_ONE_AT_A_TIME = threading.RLock()

_BATCH_END = re.compile(r"^[ \t]*GO(?:[ \t]+\d+)?[ \t]*$", re.IGNORECASE | re.MULTILINE)
_NO_DATA = re.compile(
    r"(ABORT|ANALY[SZ]E|ATTACH|BEGIN|CHECKPOINT|CLUSTER|COMMENT|COMMIT|DEALLOCATE|DECLARE|DESC"
    r"|DESCRIBE|DETACH|DISCARD|END|EXPLAIN|GRANT|INSTALL|LOCK|OPTIMIZE|PRAGMA|PRINT|REFRESH"
    r"|REINDEX|RELEASE|RESET|RETURN|REVOKE|ROLLBACK|SAVEPOINT|SET|SHOW|START|TRUNCATE|UNLOCK"
    r"|UNSET|USE|VACUUM|ALTER|DROP|LOAD(?! DATA))\b"
    r"|CREATE (?!(\S+ ){0,12}?(TABLE|VIEW|PROC|PROCEDURE|TASK|PIPE)\b)"
    r"|CREATE (\S+ ){0,3}?(INDEX|FUNCTION|TRIGGER|TYPE|STREAM|POLICY|PUBLICATION)\b"
)
_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}


@dataclass
class Parsed:
    """With neither a tree nor a problem, it is a statement that moves no data."""

    line: int
    sql: str
    tokens: list[Token]
    tree: exp.Expr | None = None
    problem: str | None = None


@contextmanager
def room_to_parse() -> Iterator[None]:
    """sqlglot takes some 25 frames for each bracket, and its warnings quote literals.

    Both settings are the whole process's, so threads take turns to change and restore them.
    """

    def silence(_: logging.LogRecord) -> bool:
        return False

    with _ONE_AT_A_TIME:
        logger, limit = logging.getLogger("sqlglot"), sys.getrecursionlimit()
        try:
            logger.addFilter(silence)
            sys.setrecursionlimit(max(limit, _FRAMES))
            yield
        finally:
            logger.removeFilter(silence)
            sys.setrecursionlimit(limit)


def tidied(script: str, rules: Rules) -> str:
    script = script.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return _BATCH_END.sub(";", script) if rules.is_tsql else script


def parse_script(script: str, rules: Rules) -> Iterator[Parsed]:
    if len(script) > MAX_SCRIPT:
        yield Parsed(1, "", [], problem=f"the script is longer than {MAX_SCRIPT:,} characters")
        return
    tokenizer, complete = rules.tokenizer(), True
    try:
        tokens = tokenizer.tokenize(script)
    except TokenError:
        tokens, complete = tokenizer.tokens, False
    ends = [at for at, token in enumerate(tokens) if token.token_type is TokenType.SEMICOLON]
    start = 0
    for end in [*ends, len(tokens)] if complete else ends:
        if end > start:
            for statement in separated(tokens[start:end], rules):
                yield _parse(statement, script, rules)
        start = end + 1
    if not complete:
        line = tokens[min(start, len(tokens) - 1)].line if tokens else 1
        yield Parsed(line, "", [], problem="a quote or a comment in it is never closed")


def _parse(tokens: list[Token], script: str, rules: Rules) -> Parsed:
    first = tokens[0]
    parsed = Parsed(first.line, blanked(script, tokens), tokens)
    if _nesting(tokens) > MAX_NESTING:
        parsed.problem = f"it is nested more than {MAX_NESTING} deep"
        return parsed
    problem = f"it is not {rules.name} SQL that can be parsed"
    try:
        tree = rules.dialect.parser().parse(repaired(tokens, rules), script)[0]
    except ParseError as error:
        line = error.errors[0].get("line") if error.errors else None
        problem += f" (near line {line})" if line else ""
    except Exception:  # sqlglot's function builders fail in their own ways on wrong arguments.
        pass
    else:
        parsed.tree = None if isinstance(tree, exp.Command) else tree
    if parsed.tree is None and not moves_no_data(tokens):
        parsed.problem = problem
    return parsed


def moves_no_data(tokens: list[Token]) -> bool:
    return bool(_NO_DATA.match(" ".join(token.text.upper() for token in tokens[:16]) + " "))


def _nesting(tokens: list[Token]) -> int:
    depth = deepest = 0
    for token in tokens:
        if token.token_type in _OPENERS:
            depth += 1
            deepest = max(deepest, depth)
        elif token.token_type in _CLOSERS:
            depth -= 1
    return deepest
