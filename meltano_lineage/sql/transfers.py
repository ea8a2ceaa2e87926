"""COPY, UNLOAD and their like, which move rows between a table and files.

The table is followed. A location and its options can hold credentials, so none of them is kept.
"""

from __future__ import annotations

from dataclasses import replace

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.core.datasets import Gap
from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.outline import Found, Outline, unbracketed, words
from meltano_lineage.sql.pieces import Piece

_LOADED = Gap(
    "Rows are loaded from a file or a stage, which is not followed.",
    "Load them with Meltano, or copy them from a table.",
)
_UNLOADED = Gap(
    "Rows are written to a file or a stage, which is not followed.",
    "Write them to a table, if what reads them matters.",
)

_VERBS = {"COPY", "UNLOAD", "LOAD", "BULK", "IMPORT", "EXPORT", "INSERT", "SELECT", "WITH"}
_MARKS = {"DIRECTORY", "FUNCTION", "INFILE", "OUTFILE", "DUMPFILE", "FORMAT"}
_TABLE = r"(?P<table>(IDENTIFIER \(\)|[^@'(\s]\S*) )"
_COLUMNS = r"(?P<columns>\(\) )?"
_QUERY = r"(?P<query>(SELECT|WITH|FROM) .*)"
_LOADS = (
    rf"(?P<verb>COPY (INTO |BINARY )?){_TABLE}{_COLUMNS}(?P<way>FROM )(?!DATABASE )",
    rf"(?P<verb>(BULK INSERT|IMPORT (INTO|(EXTERNAL )?TABLE)) ){_TABLE}{_COLUMNS}(\S+ )*?"
    r"(?P<way>FROM )",
    r"(?P<verb>LOAD (DATA|XML) )(\S+ )*?(?P<into>(INTO|OVERWRITE) (INTO )?(TABLE )?)"
    rf"(?!TEMP ){_TABLE}",
    rf"(?P<verb>INSERT INTO (TABLE )?){_TABLE}{_COLUMNS}(?P<way>FROM INFILE |FORMAT (?!VALUES ))",
)
_UNLOADS = (
    rf"(?P<verb>COPY (?!FILES INTO )|UNLOAD |EXPORT (TABLE )?)((?P<query>\(\) )|{_TABLE}{_COLUMNS})"
    r"(PARTITION \(\) )?(?P<way>TO |INTO )",
    rf"(?P<verb>COPY INTO )[@'?] (\S+ )*?(?P<into>FROM )((?P<query>\(\) )|{_TABLE})",
    rf"(?P<verb>INSERT (OVERWRITE (LOCAL )?DIRECTORY|INTO (TABLE )?FUNCTION) )(\S+ )*?"
    rf"(?!WITH SERDE){_QUERY}",
    r"(?P<verb>EXPORT DATA )(\S+ )*?(?P<into>AS )(?P<query>.+)",
    r"(?P<query>(SELECT|WITH) (\S+ )*?)(?P<way>INTO (OUTFILE|DUMPFILE) )((\S+ )*?"
    r"(?P<tail>FROM .*))?",
)


def as_transfer(piece: Piece, rules: Rules) -> Piece | None:
    """The statement as an INSERT or a query, with tokens that show no location."""
    first = words(piece.tokens[:1])[0]
    if first not in _VERBS or (
        first in {"INSERT", "SELECT", "WITH"} and _MARKS.isdisjoint(words(piece.tokens))
    ):
        return None
    outline, sql = Outline(piece.tokens), rules.dialect.tokenize
    for found in filter(None, map(outline.match, _LOADS)):
        if not _is_location(found["table"]):
            columns = found["columns"] if _lists_names(found["columns"]) else []
            plain = sql("INSERT INTO") + found["table"] + columns + sql("VALUES (NULL)")
            return replace(piece, tokens=_shown(found, piece), stands_for=plain, gap=_LOADED)
    for found in filter(None, map(outline.match, _UNLOADS)):
        piece = replace(piece, tokens=_shown(found, piece), gap=_UNLOADED, gives_result=False)
        query = unbracketed(found["query"]) + found["tail"]
        if words(query) == ["'"]:
            try:
                query = rules.tokenizer().tokenize(query[0].text)
            except TokenError:
                return replace(piece, problem="a quote or a comment in it is never closed")
        elif not query:
            columns = unbracketed(found["columns"]) or sql("*")
            query = sql("SELECT") + columns + sql("FROM") + found["table"]
        return replace(piece, stands_for=[t for t in query if words([t]) != [";"]])
    if first in {"INSERT", "SELECT", "WITH"}:
        return None
    if first == "LOAD" and len(outline.units) == 2:
        return None
    return replace(piece, tokens=piece.tokens[:1], problem="what it copies is not understood")


def _is_location(name: list[Token]) -> bool:
    return any("/" in token.text for token in name)


def _lists_names(bracket: list[Token]) -> bool:
    return bool(Outline(unbracketed(bracket)).match(r"\S+ (, \S+ )*$"))


def _shown(found: Found, piece: Piece) -> list[Token]:
    """The parts that were understood, with one empty string for each stretch of the others."""
    groups = ("verb", "into", "table", "query", "way", "tail")
    kept = {id(token) for group in groups for token in found[group]}
    if _lists_names(found["columns"]):
        kept.update(map(id, found["columns"]))
    shown: list[Token] = []
    for token in piece.tokens:
        if id(token) in kept:
            shown.append(token)
        elif shown and id(shown[-1]) not in kept:
            shown[-1].end = token.end
        else:
            shown.append(Token(TokenType.STRING, "?", token.line, 0, token.start, token.end))
    return shown
