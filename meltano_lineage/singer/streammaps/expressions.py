"""Which columns an expression reads, and how. Nothing here evaluates one."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from meltano_lineage.core.kinds import JsonSchema, SourceKind, through
from meltano_lineage.core.literals import STARS, blank_expression
from meltano_lineage.singer.streammaps.model import Expression, Read

MAX_LENGTH = 100_000
MAX_DEPTH = 150

_RECORD = {"_", "record"}
_CONSTANTS = {"config", "fake", "__stream_name__", "__original_stream_name__"}
_HASHES = {"md5", "sha256"}
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Scope = Mapping[str, list[Read]]

_DECLARED: dict[tuple[str, ...], JsonSchema] = {
    ("float(",): {"type": "number"},
    ("int(",): {"type": "integer"},
    ("str(", "json.dumps("): {"type": "string"},
    ("bool(",): {"type": "boolean"},
    ("datetime.date.", "datetime.date("): {"type": "string", "format": "date"},
}


def parse(text: str) -> ast.expr:
    """The tree that the SDK evaluates. Raises ValueError, which quotes nothing."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than {MAX_LENGTH:,} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The parser's warnings quote the text.
            statements = ast.parse(text.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        statements = []
    if not statements or not isinstance(statements[0], ast.Expr):
        raise ValueError("is not a valid expression")
    level: list[ast.AST] = [statements[0].value]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return statements[0].value
    raise ValueError(f"is nested more than {MAX_DEPTH} levels deep")


def analyse_expression(text: str, own_column: str | None, config: Mapping[str, Any]) -> Expression:
    tree = parse(text)
    reader = _Reader(own_column, config)
    whole = reader.column(tree, {})
    reads = [Read(whole, "copied")] if whole is not None else reader.reads(tree, "transformed", {})
    reads = list(dict.fromkeys(reads))
    return Expression(_blanked(tree, reader.column_keys), reads, _declared_type(text))


def _blanked(tree: ast.expr, column_keys: set[ast.expr]) -> str:
    """The rule for numbers reads text, and does not look inside an f-string."""
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        for part in ast.walk(node) if isinstance(node, ast.JoinedStr) else [node] * is_text:
            if isinstance(part, ast.Constant) and part not in column_keys:
                part.value = STARS
    return blank_expression(ast.unparse(tree))


def _declared_type(text: str) -> JsonSchema | None:
    for prefixes, schema in _DECLARED.items():
        if text.startswith(prefixes):
            return schema
    if text.endswith(".date()"):
        return {"type": "string", "format": "date"}
    if text.startswith(("datetime.datetime.", "datetime.datetime(")):
        return {"type": "string", "format": "date-time"}
    return {"type": "string"} if text[0] == text[-1] == "'" else None


class _Reader:
    def __init__(self, own_column: str | None, config: Mapping[str, Any]) -> None:
        self._own_column, self._config = own_column, config
        self.column_keys: set[ast.expr] = set()
        """The literals that name a column."""

    def column(self, node: ast.expr, scope: _Scope) -> str | None:
        """The column whose value a node is, if it is nothing more."""
        match node:
            case ast.Name(name) if name not in scope and name not in _RECORD | _CONSTANTS:
                return self._own_column if name == "self" and self._own_column else name
            case ast.Attribute(owner, name) if _is_record(owner, scope):
                return None if hasattr(dict, name) else name
            case ast.Subscript(owner, key) | ast.Call(
                ast.Attribute(owner, "get" | "pop"), [key] | [key, ast.Constant(None)]
            ) if _is_record(owner, scope):
                return self._key(key, scope)
        return None

    def reads(self, node: ast.AST, kind: SourceKind, scope: _Scope) -> Iterator[Read]:
        if isinstance(node, ast.expr) and (column := self.column(node, scope)) is not None:
            yield Read(column, kind)
            return
        match node:
            case ast.Name(name) if name in scope:
                yield from (Read(read.column, through(read.kind, kind)) for read in scope[name])
            case ast.Name(name):
                yield from [Read(None, kind)] if name in _RECORD else []
            case ast.IfExp(test, body, otherwise):
                yield from self.reads(body, kind, scope)
                yield from self.reads(otherwise, kind, scope)
                yield from self.reads(test, "condition", scope)
            case ast.Subscript(owner, key) if not isinstance(key, ast.Slice):
                yield from self.reads(owner, kind, scope)
                yield from self.reads(key, "condition" if _is_record(owner, scope) else kind, scope)
            case ast.Compare(key, [ast.In() | ast.NotIn()], [owner]) if (
                _is_record(owner, scope) and (column := self._key(key, scope)) is not None
            ):
                yield Read(column, kind)
            case ast.Call():
                yield from self._call(node, kind, scope)
            case _ if isinstance(node, _Comprehension):
                yield from self._comprehension(node, kind, scope)
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self.reads(child, kind, scope)

    def _call(self, call: ast.Call, kind: SourceKind, scope: _Scope) -> Iterator[Read]:
        arguments: list[ast.AST] = [*call.args, *call.keywords]
        match call.func:
            case ast.Name(name):  # always a function, even beside a column of that name
                kind = through("masked", kind) if name in _HASHES else kind
            case ast.Attribute(ast.Name("fake" | "Faker"), "seed" | "seed_instance"):
                kind = through("masked", kind)
            case ast.Attribute(owner, "get" | "pop") if _is_record(owner, scope) and call.args:
                key = call.args[0]
                yield Read(self._key(key, scope), kind)
                yield from self.reads(key, "condition", scope)
                del arguments[0]
            case function:
                yield from self.reads(function, kind, scope)
        for argument in arguments:
            yield from self.reads(argument, kind, scope)

    def _comprehension(
        self, node: _Comprehension, kind: SourceKind, scope: _Scope
    ) -> Iterator[Read]:
        walked: list[Read] = []
        for loop in node.generators:
            items = list(dict.fromkeys(self.reads(loop.iter, "transformed", scope)))
            variables = (name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name))
            scope = {**scope, **dict.fromkeys(variables, items)}
            walked += items
            for test in loop.ifs:
                yield from self.reads(test, "condition", scope)
        parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
        made = [read for part in parts for read in self.reads(part, kind, scope)]
        yield from made
        used = {read.column for read in made}
        yield from (Read(read.column, "condition") for read in walked if read.column not in used)

    def _key(self, node: ast.expr, scope: _Scope) -> str | None:
        key = self._constant(node, scope)
        if isinstance(key, str):
            self.column_keys.add(node)
        return key if isinstance(key, str) else None

    def _constant(self, node: ast.expr, scope: _Scope) -> Any:
        with suppress(LookupError, TypeError):
            match node:
                case ast.Constant(value):
                    return value
                case ast.Name("config") if "config" not in scope:
                    return self._config
                case ast.Subscript(owner, key):
                    return self._constant(owner, scope)[self._constant(key, scope)]
                case ast.Attribute(owner, name):
                    return self._constant(owner, scope)[name]
        return None


def _is_record(node: ast.expr, scope: _Scope) -> bool:
    return isinstance(node, ast.Name) and node.id in _RECORD and node.id not in scope
