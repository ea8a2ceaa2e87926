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

from meltano_lineage.sql.blocks import Blocks
from meltano_lineage.sql.context import UnsupportedError
from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.outline import words
from meltano_lineage.sql.parsers import parser_for
from meltano_lineage.sql.pieces import Piece
from meltano_lineage.sql.repairs import repaired
from meltano_lineage.sql.text import blanked
from meltano_lineage.sql.transfers import as_transfer

MAX_SCRIPT = 5_000_000
"""Characters."""
MAX_NESTING = 200
"""Brackets and CASEs inside each other."""
_FRAMES = 10_000
_ONE_AT_A_TIME = threading.RLock()

_BATCH_END = re.compile(r"^[ \t]*GO(?:[ \t]+\d+)?[ \t]*$", re.IGNORECASE | re.MULTILINE)
_BLOCK_END = re.compile(r"(?<=;)(\s*\n[ \t]*)/(?=[ \t]*$)", re.MULTILINE)
_DELIMITER = re.compile(r"^[ \t]*DELIMITER[ \t]+(\S+)[ \t]*$", re.IGNORECASE | re.MULTILINE)
_COPIED_ROWS = re.compile(
    r"^(COPY [^;]{1,20000} FROM STDIN\b[^;\n]*;[ \t]*\n)(.*?)(^\\\.$|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_PUNCTUATION = {TokenType.L_PAREN, TokenType.R_PAREN, TokenType.SEMICOLON}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}


@dataclass
class Parsed:
    line: int
    sql: str
    piece: Piece
    tree: exp.Expr | None = None
    problem: str | None = None
    """Why it has no tree. It may still be harmless, or be read from its outline."""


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
    if rules.is_tsql:
        return _BATCH_END.sub(";", script)
    if rules.is_mysql:
        return _with_semicolons(script)
    if rules.name == "postgres":  # A dump has its rows between the statements.
        return _COPIED_ROWS.sub(lambda copy: copy[1] + "\n" * copy[2].count("\n"), script)
    return _BLOCK_END.sub(r"\1;", script) if rules.name == "oracle" else script


def _with_semicolons(script: str) -> str:
    """MySQL's client lets a script end its statements with any other sign."""
    first, *rest = _DELIMITER.split(script)
    return first + "".join(
        re.sub(rf"{re.escape(sign)}(?=[ \t]*$)", ";", text, flags=re.MULTILINE)
        for sign, text in zip(rest[::2], rest[1::2], strict=True)
    )


def parse_script(script: str, rules: Rules) -> Iterator[Parsed]:
    if len(script) > MAX_SCRIPT:
        yield Parsed(1, "", Piece([], "", f"the script is longer than {MAX_SCRIPT:,} characters"))
        return
    tokenizer, complete = rules.tokenizer(), True
    try:
        tokens = tokenizer.tokenize(script)
    except TokenError:
        tokens, complete = tokenizer.tokens, False
    if tokens and tokens[0].token_type is TokenType.HIVE_TOKEN_STREAM:
        del tokens[0]  # Athena's mark is for one statement, and `repaired` gives it where it fits.
    blocks = Blocks(rules)
    stretches, unended = _stretches(tokens, rules)
    for stretch in [*stretches, unended] if complete else stretches:
        for piece in blocks.statements(stretch, script) if stretch else ():
            yield _parse(as_transfer(piece, rules) or piece, rules)
    if not complete:
        line = (unended or tokens[-1:])[0].line if tokens else 1
        yield Parsed(line, "", Piece([], "", "a quote or a comment in it is never closed"))


def _stretches(tokens: list[Token], rules: Rules) -> tuple[list[list[Token]], list[Token]]:
    """What stands before each semicolon, and after the last."""
    stretches, start, depth = [], 0, 0
    for at, token in enumerate(tokens):
        if (kind := token.token_type) not in _PUNCTUATION:
            continue
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        if kind is not TokenType.SEMICOLON:
            continue
        # Teradata's macros hold statements in a bracket.
        if not (
            rules.name == "teradata" and depth > 0 and "MACRO" in words(tokens[start : start + 2])
        ):
            stretches.append(tokens[start:at])
            start, depth = at + 1, 0
    return stretches, tokens[start:]


def _parse(piece: Piece, rules: Rules) -> Parsed:
    parsed = Parsed(piece.tokens[0].line, blanked(piece.source, piece.tokens), piece)
    try:
        if not piece.problem:
            parsed.tree = parse_tokens(piece.stands_for or piece.tokens, piece.source, rules)
    except UnsupportedError as error:
        parsed.problem = str(error)
    return parsed


def parse_tokens(tokens: list[Token], source: str, rules: Rules) -> exp.Expr:
    if _nesting(tokens) > MAX_NESTING:
        raise UnsupportedError(f"it is nested more than {MAX_NESTING} deep")
    problem, tree = f"it is not {rules.name} SQL that can be parsed", None
    try:
        tree = parser_for(rules.dialect).parse(repaired(tokens, rules), source)[0]
    except ParseError as error:
        line = error.errors[0].get("line") if error.errors else None
        problem += f" (near line {line})" if line else ""
    except UnsupportedError:
        raise
    except Exception:  # sqlglot's function builders fail in their own ways on wrong arguments.
        pass
    if tree is None or isinstance(tree, exp.Command):
        raise UnsupportedError(problem)
    return tree


def parse_table(name: list[Token], source: str, rules: Rules) -> exp.Table:
    query = parse_tokens(rules.dialect.tokenize("SELECT * FROM") + name, source, rules)
    table = query.args["from_"].this
    if not isinstance(table, exp.Table):
        raise UnsupportedError("a table's name in it is not understood")
    return table


def _nesting(tokens: list[Token]) -> int:
    depth = deepest = 0
    for token in tokens:
        if token.token_type in _OPENERS:
            depth += 1
            deepest = max(deepest, depth)
        elif token.token_type in _CLOSERS:
            depth -= 1
    return deepest
