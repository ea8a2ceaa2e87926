"""The plain statements inside procedures, functions, triggers and blocks, with their variables.

Every branch counts as run. Values are not traced through variables: a statement that fills one
from a table has a gap, and so has each that uses it.
"""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.core.datasets import Gap
from meltano_lineage.sql.batches import tsql_statements
from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.outline import Found, Outline, split, unbracketed, words
from meltano_lineage.sql.pieces import Piece
from meltano_lineage.sql.variables import SqlVariables, declared_names, parameter_names, query_in

MAX_BLOCKS = 200
"""Blocks inside each other."""

_HEADER = (
    r"(CREATE|REPLACE) ((OR|REPLACE|ALTER|TEMP|TEMPORARY|SECURE|(NON)?EDITIONABLE|CONSTRAINT) "
    r"|TABLE (?=FUNCTION \S+ \(\) (AS|RETURNS) )|AGGREGATE (?=FUNCTION )|DEFINER = (\S+ ){1,3}?)*"
    r"(?P<kind>PROC|PROCEDURE|FUNCTION|TRIGGER|MACRO|EVENT|TASK|PIPE|PACKAGE BODY|PACKAGE) "
)
_SUBPROGRAM = r"(?P<kind>PROCEDURE|FUNCTION) (?=.* (IS|AS) )"
_SIGNATURE = r"(IF NOT EXISTS )?(?P<name>\S+ )(?P<parameters>\(\) )?"
_AS = r"(?<!EXECUTE )(?<!EXEC )(?<!@ )AS "
_VERB = r"(SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|REPLACE|SET|CALL|CREATE|DROP|TRUNCATE|RETURN) "
_BODY = rf"(?=(\S+ : )?BEGIN |DECLARE |IF |{_VERB})"
_FLOW = (
    r"(IF|ELSE?IF|CASE|WHEN|EXCEPTION WHEN) (\S+ )*?THEN |WHILE (\S+ )*?"
    r"(DO|LOOP) |(ELSE|LOOP|REPEAT) "
    r"|\S+ : (?=BEGIN|LOOP|WHILE|REPEAT|FOR)|(<<|< <) \S+ (>>|> >) "
    r"|\S+ USE_(COLUMN|VARIABLE) |UNTIL .*END REPEAT .*|END (IF|LOOP|WHILE|REPEAT|FOR|CASE) .*"
    rf"|DECLARE \S+ HANDLER FOR (\S+ )*?({_BODY}|$)|FORALL (\S+ )*?(?={_VERB})"
)
_BEGIN = (
    r"BEGIN (?!$|TRAN|(WORK|ISOLATION|READ|DEFERRED|IMMEDIATE|EXCLUSIVE|NAME) (?!:=))"
    r"((NOT )?ATOMIC )?"
)
_LOOP = r"FOR(EACH)? (?P<names>.+? )(IN|AS) (?P<rows>(\S+ )*?)(DO|LOOP) "
_QUOTED_BLOCK = r"(DO (LANGUAGE PLPGSQL )?|EXECUTE IMMEDIATE )(?P<body>' )(LANGUAGE PLPGSQL )?$"
_PLAIN = re.compile(
    r"(SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|CREATE (OR REPLACE )?(VIEW|TABLE(?! FUNCTION )))( |$)"
)
"""The starts of statements that open no block, and so need no outline."""
_QUOTED_BODIES = {"postgres", "redshift", "snowflake"}

_RETURNED = Gap(
    "A function reads a table, which is not followed to the SQL that calls it.",
    "Read the table in a view or a join instead.",
)


@dataclass
class _Block:
    state: str
    """`header` until its body starts, `declaring` before BEGIN, then `open`."""
    kind: str = ""
    """That of its routine, if it is one."""
    variables: set[str] = field(default_factory=set)


class Blocks:
    """Reads a script's stretches between semicolons, in order."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._blocks = [_Block("open")]
        self._variables = SqlVariables(rules)
        self._routines = count(1)
        self._routine = 0
        self._in_trigger = False

    def statements(self, tokens: list[Token], source: str) -> Iterator[Piece]:
        if self._rules.is_tsql:
            yield from self._batch(tokens, source)
        elif len(self._blocks) > MAX_BLOCKS:
            yield Piece(tokens, source, f"it is nested more than {MAX_BLOCKS} deep")
        elif _PLAIN.match(" ".join(words(tokens[:6]))) and self._blocks[-1].state == "open":
            yield from self._plain(tokens, source)
        else:
            yield from self._stretch(Outline(tokens), source)
            if self._blocks[-1].state == "header":
                self._close(len(self._blocks) - 1)

    def _batch(self, tokens: list[Token], source: str) -> Iterator[Piece]:
        """T-SQL marks its variables, so its blocks need no keeping."""
        header = r"(CREATE (OR ALTER )?|ALTER )(?P<kind>PROC|PROCEDURE|FUNCTION|TRIGGER) "
        if found := Outline(tokens).match(rf"{header}(\S+ )*?{_AS}"):
            tokens, self._in_trigger = found.rest, found.text("kind") == "TRIGGER"
            self._routine = next(self._routines)
        for statement in tsql_statements(tokens):
            yield from self._plain(statement, source)

    def _stretch(self, outline: Outline, source: str) -> Iterator[Piece]:
        """Take off all that opens a block or a branch, down to the statement."""
        at = 0
        while at < len(outline.text):
            block = self._blocks[-1]
            declares = block.state == "declaring"
            if len(self._blocks) > MAX_BLOCKS:
                yield from self.statements(outline.tokens, source)
                return
            if found := outline.match(_SUBPROGRAM if declares else _HEADER, at):
                at = yield from self._enter(found, outline, source)
            elif found := outline.match(_BEGIN, at):
                if block.state == "open":
                    self._blocks.append(_Block("open"))
                self._blocks[-1].state, at = "open", found.end
            elif found := outline.match(_FLOW, at):
                at = found.end
            elif found := outline.match(_LOOP, at):
                names = split(found["names"])
                block.variables.update(self._variables.key(name[-1]) for name in names)
                yield from self._marked(self._variables.loop(names, found["rows"], source))
                at = found.end
            elif outline.match(r"END (\S+ )?$", at):
                self._close(max(1, len(self._blocks) - 1))
                return
            elif self._has_declare_section() and (found := outline.match("DECLARE ", at)):
                if block.state == "open":
                    self._blocks.append(_Block("declaring"))
                self._blocks[-1].state, at = "declaring", found.end
            else:
                yield from self._innermost(outline, at, source)
                return

    def _innermost(self, outline: Outline, at: int, source: str) -> Iterator[Piece]:
        block, tokens = self._blocks[-1], outline.between(at)
        quoted = outline.match(_QUOTED_BLOCK, at) if self._rules.name in _QUOTED_BODIES else None
        if quoted and (words(tokens[:1]) == ["DO"] or source[quoted["body"][0].end] == "$"):
            depth = self._open("DO")
            yield from self._quoted(quoted["body"][0], tokens, source)
            self._close(depth)
        elif block.state == "declaring" or (
            outline.match("DECLARE |LET ", at) and not outline.match(r"DECLARE \S+ TABLE ", at)
        ):
            names = declared_names(tokens)
            block.variables.update(self._variables.key(name[-1]) for name in names)
            yield from self._marked(self._variables.assigned(names, tokens, source))
        else:
            yield from self._plain(tokens, source)

    def _enter(self, header: Found, outline: Outline, source: str) -> Generator[Piece, None, int]:
        """Start on a routine, and give where its body starts in the outline."""
        kind, end = header.text("kind"), len(outline.text)
        signature = outline.match(_SIGNATURE, header.end) or header
        depth, at = self._open(kind), signature.end
        block = self._blocks[-1]
        block.variables.update(map(self._variables.key, parameter_names(signature["parameters"])))
        block.variables.update(f"{self._variables.key(name)}." for name in signature["name"][-1:])
        if kind == "TRIGGER" or outline.match(".*RETURNS TRIGGER ", at):
            block.variables.update(self._variables.trigger_rows(outline))
        if path := outline.match(r"(\S+ )*?(?P<set>SET SEARCH_PATH (TO|=) \S+ (, \S+ )*)", at):
            yield from self._plain(path["set"], source)
        if not _is_sql(outline, at):
            if kind != "FUNCTION" or self._rules.name == "postgres":
                yield Piece(outline.tokens, source, "its body is not SQL")
        elif quoted := outline.match(rf"(\S+ )*?{_AS}(?P<body>' )", at):
            if self._rules.name in _QUOTED_BODIES:
                yield from self._quoted(quoted["body"][0], outline.tokens, source)
        elif (
            self._rules.name == "oracle"
            and kind != "TRIGGER"
            and (found := outline.match(r"(\S+ )*?(IS|AS) ", at))
        ):
            block.state = "declaring"
            return found.end
        elif found := outline.match(_body_start(kind), at):
            is_code = self._rules.name != "duckdb" and outline.match(_BODY, found.end)
            if is_code or kind not in {"FUNCTION", "MACRO"}:
                return found.end
            yield from self._expression(found.rest, source)
        else:
            yield Piece(outline.tokens, source, "what it runs is not followed")
        self._close(depth)
        return end

    def _quoted(self, body: Token, statement: list[Token], source: str) -> Iterator[Piece]:
        try:
            tokens = self._rules.tokenizer().tokenize(body.text)
        except TokenError:
            yield Piece(statement, source, "a quote or a comment in it is never closed")
            return
        lines_before = body.line - 1 - source.count("\n", body.start, body.end)
        for token in tokens:
            token.line += lines_before
        block = self._blocks[-1]
        is_function = self._rules.name == "snowflake" and block.kind == "FUNCTION"
        if is_function and words(tokens[:1]) not in (["BEGIN"], ["DECLARE"]):
            yield from self._expression(tokens, body.text)
            return
        block.state = "open"
        for stretch in split(tokens, TokenType.SEMICOLON):
            yield from self.statements(stretch, body.text)

    def _expression(self, tokens: list[Token], source: str) -> Iterator[Piece]:
        """What a function gives."""
        if self._rules.name == "teradata":  # Its macros are statements in a bracket.
            for stretch in split(unbracketed(tokens), TokenType.SEMICOLON):
                yield from self._plain(stretch, source)
        elif query := query_in(tokens):
            yield from self._marked([Piece(tokens, source, None, query, _RETURNED, False)])

    def _plain(self, tokens: list[Token], source: str) -> Iterator[Piece]:
        in_function = any(block.kind == "FUNCTION" for block in self._blocks)
        if in_function and _only_reads(tokens):
            yield from self._expression(tokens, source)
        else:
            in_block = len(self._blocks) > 1
            for piece in self._marked(self._variables.statement(tokens, source, in_block)):
                yield replace(piece, gives_result=False) if in_function else piece

    def _marked(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        names = frozenset(name for block in self._blocks for name in block.variables)
        if self._rules.name == "snowflake":  # In a statement, it writes a variable as `:name`.
            names = frozenset()
        for piece in pieces:
            yield replace(
                piece, variables=names, routine=self._routine, in_trigger=self._in_trigger
            )

    def _has_declare_section(self) -> bool:
        name = self._rules.name
        return name in {"oracle", "snowflake"} or (name in _QUOTED_BODIES and self._routine > 0)

    def _open(self, kind: str) -> int:
        self._routine = self._routine or next(self._routines)
        self._blocks.append(_Block("header", kind))
        return len(self._blocks) - 1

    def _close(self, depth: int) -> None:
        for block in self._blocks[depth:]:
            self._variables.forget(block.variables)
        del self._blocks[depth:]
        if not any(block.kind for block in self._blocks):
            self._routine = 0


def _only_reads(tokens: list[Token]) -> bool:
    text = words(tokens)
    return text[0] in {"SELECT", "WITH"} and {"INTO", "UPDATE", "DELETE"}.isdisjoint(text)


def _is_sql(outline: Outline, at: int) -> bool:
    language = outline.match(r"((?!BEGIN |SELECT )\S+ )*?LANGUAGE (?P<name>\S+ )", at)
    return not language or language["name"][0].text.lower() in {"sql", "plpgsql"}


def _body_start(kind: str) -> str:
    if kind == "TRIGGER":
        return rf".*? ON \S+ ((?!EXECUTE )\S+ )*?{_BODY}"
    if kind == "EVENT":
        return ".*? DO "
    if kind in {"TASK", "PIPE"}:
        return rf"(\S+ )*?{_AS}"
    return rf"(\S+ )*?({_AS}|(?!WITH |(?<=CHARACTER )SET ){_BODY})"
