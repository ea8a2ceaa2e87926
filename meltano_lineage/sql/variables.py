"""Statements that declare or fill variables, and which variables hold a table's values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from meltano_lineage.core.datasets import Gap
from meltano_lineage.sql.dialects import Rules
from meltano_lineage.sql.outline import Outline, split, unbracketed, words
from meltano_lineage.sql.pieces import Piece

_FIX = "Move the values with INSERT ... SELECT, or through a temporary table."
_FILLED = Gap("A table is read into a variable or a result, which is not followed.", _FIX)
_USED = Gap("A variable or a trigger's row holds a table's values, which are not followed.", _FIX)

_NAMES = r"(?P<names>(: )?\S+ (, (: )?\S+ )*)"
_ASSIGNMENT = r"SET (VAR |VARIABLE )?(?P<names>\S+ ):?= |RETURN |OPEN (?P<cursor>\S+ )"
_CODE_ASSIGNMENT = r"(: )?(?P<names>\S+ )(\(\) |\[ .*? \] )?:?= "
_INTO = (
    r"(?P<head>(SELECT |WITH (?!.* (INSERT|MERGE) INTO )|.* RETURNING )(\S+ )*?)(BULK COLLECT )?"
    rf"INTO (?!OUTFILE |DUMPFILE )(STRICT )?{_NAMES}"
)
_SELECTS_INTO_TABLES = {"postgres", "redshift", "duckdb", "tsql", "fabric"}


class SqlVariables:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._filled: set[str] = set()

    def key(self, name: Token) -> str:
        quoted = name.token_type is TokenType.IDENTIFIER
        return self._rules.key_of(exp.Identifier(this=name.text, quoted=quoted))

    def forget(self, keys: set[str]) -> None:
        self._filled -= keys

    def trigger_rows(self, header: Outline) -> set[str]:
        """The names of the row that a trigger runs for."""
        keys = {self._rules.key(self._rules.fold(name)) for name in ("new", "old")}
        for row in ("NEW", "OLD"):
            if found := header.match(
                rf"(\S+ )*?REFERENCING (\S+ )*?{row} (ROW )?(AS )?(?P<name>\S+ )"
            ):
                keys.add(self.key(found["name"][0]))
        self._filled |= keys
        return keys

    def statement(self, tokens: list[Token], source: str, in_block: bool) -> Iterator[Piece]:
        """Nothing for a statement that only computes with variables."""
        text = words(tokens)
        if text[0] in {"SELECT", "WITH", "CREATE"} and {"INTO", "@"}.isdisjoint(text):
            yield self._using(Piece(tokens, source))
            return
        outline, rules = Outline(tokens), self._rules
        into_table = rules.name in _SELECTS_INTO_TABLES and (rules.is_tsql or not in_block)
        if outline.match("SET (SEARCH_PATH|SCHEMA) "):
            yield Piece(tokens, source)
        elif found := outline.match(_ASSIGNMENT) or (in_block and outline.match(_CODE_ASSIGNMENT)):
            names = split(unbracketed(found["names"] or found["cursor"]))
            if outline.match(r"(RETURN QUERY|OPEN \S+ FOR) (EXECUTE |' |\S+ $)"):
                yield Piece(tokens, source, "its query is only known when it runs")
            elif text[0] == "RETURN" and not query_in(tokens):
                return
            else:
                yield from self.assigned(names, tokens, source)
        elif rules.is_tsql and outline.match(r"DECLARE (?!@ (AS )?TABLE )"):
            yield from self.assigned(declared_names(tokens), tokens, source)
        elif outline.match(r"SELECT (TOP \S+ )?@ (\S+ )?=" if rules.is_tsql else "SELECT .*@ :="):
            names = [unit for unit in outline.units if words(unit[:1]) == ["@"]]
            yield from self.assigned(names, tokens, source)
        elif found := outline.match(rf"FETCH (\S+ )*?INTO {_NAMES}"):
            self._fill(split(found["names"]))
        elif not into_table and (found := outline.match(_INTO)):
            names, plain = split(found["names"]), found["head"] + found.rest
            if outline.match(".* RETURNING |WITH .* (UPDATE|DELETE) "):
                yield self._using(Piece(tokens, source, stands_for=plain))
                self._fill(names)
            else:
                yield from self.assigned(names, tokens, source, plain)
        else:
            yield self._using(Piece(tokens, source))

    def loop(self, names: list[list[Token]], rows: list[Token], source: str) -> Iterator[Piece]:
        if words(rows[:1]) == ["EXECUTE"]:
            self._fill(names)
            yield Piece(rows, source, "its query is only known when it runs")
        elif rows:
            yield from self.assigned(names, rows, source)

    def assigned(
        self,
        names: list[list[Token]],
        tokens: list[Token],
        source: str,
        value: list[Token] | None = None,
    ) -> Iterator[Piece]:
        """A statement that gives variables a value, if it reads a table or changes a row."""
        query = query_in(value or tokens)
        changes_row = any(self._mentions(name[:2]) and "." in words(name) for name in names)
        if query or self._mentions(tokens) or {"CURSOR", "EXECUTE"} & set(words(tokens)):
            self._fill(names)
        if query:
            yield Piece(tokens, source, stands_for=query, gap=_FILLED, gives_result=False)
        elif changes_row:
            yield Piece(tokens, source, "it changes a row through a variable")
        elif {"EXECUTE", "CALL"} & set(words(tokens)):
            yield Piece(tokens, source, "what it runs is not followed")

    def _using(self, piece: Piece) -> Piece:
        if self._mentions(piece.tokens):
            piece.gap = _USED
        return piece

    def _fill(self, names: Iterable[list[Token]]) -> None:
        for name in names:
            self._filled.update(list(self._keys(name))[:1])

    def _mentions(self, tokens: list[Token]) -> bool:
        return bool(self._filled) and not self._filled.isdisjoint(self._keys(tokens))

    def _keys(self, tokens: list[Token]) -> Iterator[str]:
        """Of the words that may name a variable. `@id` is not `id`."""
        text = words(tokens)
        for before, word, token in zip(["", *text], text, tokens, strict=False):
            if before != "." and word not in {"@", ":", "'"}:
                yield "@" * (before == "@") + self.key(token)


def query_in(tokens: list[Token]) -> list[Token] | None:
    """The first query in a statement that reads a table."""
    text = words(tokens)
    for at, word in enumerate(text):
        is_cte = word == "WITH" and (
            "AS" in text[at + 2 : at + 4] or text[at + 2 : at + 3] == ["("]
        )
        starts_with_from = word == "FROM" and text[at - 1] in {"(", "TABLE"}
        if word == "SELECT" or is_cte or starts_with_from:
            is_inside = at and text[at - 1] == "("
            query = Outline(tokens[at - 1 :]).units[0][1:-1] if is_inside else tokens[at:]
            if "FROM" in words(query):
                return query
            if "FROM" not in text[at:]:
                break
    return None


def declared_names(tokens: list[Token]) -> list[list[Token]]:
    head = r"((DECLARE|LET) (OR REPLACE )?(VAR |VARIABLE )?)?(CURSOR (?!FOR ))?"
    outline = Outline(tokens)
    if outline.match("DECLARE @ "):
        return [Outline(item).units[0] for item in split(tokens[1:])]
    found = outline.match(head + _NAMES)
    return split(found["names"]) if found else []


def parameter_names(bracket: list[Token]) -> Iterator[Token]:
    """PostgreSQL's parameters may have a type and no name."""
    for item in split(unbracketed(bracket)):
        named = r"((IN|OUT|INOUT|VARIADIC) )*(?P<name>\S+ )(?!$|\(\) |\[ |WITH |WITHOUT )"
        if found := Outline(item).match(named):
            yield found["name"][-1]
