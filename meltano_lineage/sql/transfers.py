"""COPY, UNLOAD and their like, which move rows between a table and files.

A location and its options can hold credentials, so the statement's text shows none of them.
"""

from __future__ import annotations

import re
from dataclasses import replace

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.outline import Found, Outline, unbracketed, words
from meltano_lineage.sql.pieces import Piece, Transfer

_STAGE = re.compile(r'@([^\s(),;"]|"[^"]*")+')
_BEFORE_LOCATION = (
    r"(\S+ )*?(INFILE|INPATH|OUTFILE|DUMPFILE|DIRECTORY) (?=' )|COPY INTO (?=[@'?] (\S+ )*?FROM )"
)
_FILE_FUNCTIONS = {"S3", "GCS", "URL", "HDFS"}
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
            transfer = _transfer(True, outline, found, piece.source)
            return replace(piece, tokens=_shown(found, piece), stands_for=plain, transfer=transfer)
    for found in filter(None, map(outline.match, _UNLOADS)):
        transfer = _transfer(False, outline, found, piece.source)
        piece = replace(piece, tokens=_shown(found, piece), transfer=transfer, gives_result=False)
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


def _transfer(is_load: bool, outline: Outline, found: Found, source: str) -> Transfer:
    is_local = bool(outline.match(r"(\S+ ){1,3}LOCAL (INFILE|INPATH|DIRECTORY) "))
    text = words(outline.tokens)
    options = (
        " ".join(token.text.upper() for token in outline.tokens[text.index("FROM") :])
        if "FROM" in text
        else ""
    )
    by_name = re.search(r"MATCH_BY_COLUMN_NAME = CASE_|HEADER MATCH|JSON (AS )?AUTO", options)
    locations = _locations(is_load, outline, found, source)
    return Transfer(is_load, locations, is_local, bool(by_name))


def _locations(is_load: bool, outline: Outline, found: Found, source: str) -> list[str]:
    if bracket := outline.match(r"(\S+ )*?(FROM FILES|EXPORT DATA (\S+ )*?OPTIONS) (?P<all>\(\) )"):
        tokens = bracket["all"]
        starts = (at for at, word in enumerate(words(tokens)) if word in {"URI", "URIS"})
        value = Outline(tokens[next(starts, 0) + 2 :])
        uris = value.match(r"(?P<uris>\[ (' (, )?)+\] |' )[,)]")
        return _strings(uris["uris"]) if uris else []
    if call := outline.match(r"INSERT INTO (TABLE )?FUNCTION (?P<name>\S+ )(?P<all>\(\) )"):
        is_file = call.text("name") in _FILE_FUNCTIONS and words(call["all"][1:3]) in (
            ["'", ","],
            ["'", ")"],
        )
        return [call["all"][1].text] if is_file else []
    marked = outline.match(_BEFORE_LOCATION)
    if is_load and found["way"]:
        marked = None
    way = found["way"]
    rest = marked.rest if marked else [t for t in outline.tokens if way and t.start > way[-1].end]
    after = Outline(rest)
    if after.match(r"\(\) "):  # A query of the files, which may read nothing else.
        inner = unbracketed(after.units[0])
        query = Outline(inner).match(r"SELECT (\S+ )*?FROM ")
        if not query or words(inner).count("SELECT") > 1 or "JOIN" in words(inner):
            return []
        after = Outline(query.rest)
    if after.match("@ "):
        stage = _STAGE.match(source, after.tokens[0].start)
        return [stage[0]] if stage else []
    if listed := after.match(r"' (, ' )*(?![|+])"):
        return _strings(listed.before)
    return [after.tokens[0].text] if after.match(r"\? ") and len(after.units[0]) == 1 else []


def _strings(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens if words([token]) == ["'"]]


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
