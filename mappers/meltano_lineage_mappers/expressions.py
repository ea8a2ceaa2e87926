"""The expressions of one stream map entry, made ready for one stream."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Mapping
from typing import Any

from meltano_lineage.singer.streammaps.expressions import parse
from meltano_lineage.singer.streammaps.model import StreamMap, StreamMapError
from meltano_lineage_mappers.compiler import Compiler
from meltano_lineage_mappers.plans import Evaluate, MessageError
from meltano_lineage_mappers.schemas import copied_column
from meltano_lineage_mappers.values import ExpressionError, Record, data, plain

FILTER = "__filter__"

_MUTATING = {
    *("pop", "popitem", "update", "setdefault", "clear"),
    *("append", "extend", "insert", "remove", "sort", "reverse"),
}


class Expressions:
    def __init__(self, entry: StreamMap, definition: Mapping[str, Any]) -> None:
        self._entry = entry
        self._analysed = {
            name: expression
            for name, expression in {**entry.columns, FILTER: entry.filter}.items()
            if expression
        }
        self.trees = {name: parse(definition[name]) for name in self._analysed}
        nodes = [node for tree in self.trees.values() for node in ast.walk(tree)]
        self.uses_fake = any(isinstance(n, ast.Name) and n.id == "fake" for n in nodes)
        self._mutates = any(isinstance(n, ast.Attribute) and n.attr in _MUTATING for n in nodes)

    def bind(
        self, stream: str, nullable: Container[str], optional: bool, constants: Mapping[str, Any]
    ) -> tuple[Evaluate | None, dict[str, str | Evaluate], frozenset[str] | None]:
        """An output's `keep`, `writes` and `reads`.

        Records may lack the columns in `nullable`, and if `optional`, any that is only copied.
        """
        writes: dict[str, str | Evaluate] = {}
        keep, reads = None, set[str | None]()
        for name, expression in self._analysed.items():
            original = None if name == FILTER else copied_column(expression)
            is_lookup = not isinstance(self.trees[name], ast.Call)  # `.get` gives null if absent.
            if original is not None and is_lookup and (optional or original in nullable):
                writes[name] = original
                continue
            reads.update(read.column for read in expression.reads)
            own_column = None if name == FILTER else name
            evaluate = self._compile(name, Compiler(own_column, nullable, constants))
            if name == FILTER:
                keep = _reporting(evaluate, data, f"The filter of stream `{stream}`")
            else:
                writes[name] = _reporting(evaluate, plain, f"Column `{name}` of stream `{stream}`")
        if self._mutates or None in reads:
            return keep, writes, None
        return keep, writes, frozenset(name for name in reads if name is not None)

    def _compile(self, name: str, compiler: Compiler) -> Evaluate:
        try:
            return compiler.compile(self.trees[name])
        except (ValueError, SyntaxError) as error:
            reason = error if isinstance(error, ValueError) else "is not a valid expression"
            raise StreamMapError(
                f"`{name}` in the stream map `{self._entry.key}` {reason}.",
                "Correct it in the mapping's config.",
            ) from None


def _reporting(evaluate: Evaluate, finish: Callable[[Any], Any], subject: str) -> Evaluate:
    """Python's own messages quote values, so a failure is named by its class."""

    def checked(record: Record) -> Any:
        try:
            return finish(evaluate(record))
        except Exception as error:
            cause = error if isinstance(error, ExpressionError) else type(error).__name__
            raise MessageError(
                f"{subject} cannot be evaluated: {cause}.",
                "Check its spelling, and allow for nulls as in `x.lower() if x else None`.",
            ) from None

    return checked
