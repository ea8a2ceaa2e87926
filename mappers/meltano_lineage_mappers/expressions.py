"""The expressions of one stream map entry, made ready for one stream."""

from __future__ import annotations

import ast
from collections.abc import Container, Mapping
from functools import partial
from typing import Any

from meltano_lineage.singer import flattening
from meltano_lineage.singer.schemas import json_types
from meltano_lineage.singer.streammaps.expressions import parse
from meltano_lineage.singer.streammaps.lineage import resolve_self, self_column
from meltano_lineage.singer.streammaps.model import Flattening, StreamMap, StreamMapError
from meltano_lineage_mappers.comparisons import exact
from meltano_lineage_mappers.compiler import Compiler
from meltano_lineage_mappers.guards import AbsentColumnError
from meltano_lineage_mappers.messages import MessageError, StreamSchema
from meltano_lineage_mappers.plans import Evaluate, UndeclaredColumn
from meltano_lineage_mappers.schemas import copied_column
from meltano_lineage_mappers.values import ExpressionError, data, plain

FILTER = "__filter__"

_BUILT_IN = {"record": "the whole record", "config": "`stream_map_config`", "fake": "Faker"}
"""Names that outrank a column, and what each means."""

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
        self._texts = {name: definition[name].strip() for name in self._analysed}
        self.trees = {name: parse(text) for name, text in self._texts.items()}
        nodes = [node for tree in self.trees.values() for node in ast.walk(tree)]
        self.uses_fake = any(isinstance(n, ast.Name) and n.id == "fake" for n in nodes)
        self._mutates = any(isinstance(n, ast.Attribute) and n.attr in _MUTATING for n in nodes)

    def bind(
        self,
        source: StreamSchema,
        optional: bool,
        constants: Mapping[str, Any],
        flat: Flattening | None,
    ) -> tuple[Evaluate | None, dict[str, str | Evaluate], frozenset[str] | None]:
        """An output's `keep`, `writes` and `reads`.

        Records may lack the declared columns, and if `optional`, any that is only copied.
        """
        stream, declared = source.stream, source.outlined_columns()
        constants = {name: exact(value) for name, value in constants.items()}
        writes: dict[str, str | Evaluate] = {}
        keep, reads = None, set[str | None]()
        for name, analysed in self._analysed.items():
            self._refuse_hidden(name, stream, declared)
            expression = resolve_self(analysed, name, declared)
            for read in expression.reads:
                if read.column is not None and read.column not in declared:
                    self._refuse_flattened(name, read.column, source, flat)
            original = None if name == FILTER else copied_column(expression)
            is_lookup = not isinstance(self.trees[name], ast.Call)  # `.get` gives null if absent.
            if original is not None and is_lookup:
                if original in declared:
                    writes[name] = original
                    continue
                # With no schema to tell, such a name may be one that only flattening makes.
                if optional and (declared or not flat or flat.separator not in original):
                    if name in declared:
                        raise StreamMapError(
                            f"`{name}` in the stream map `{self._entry.key}` would erase that "
                            f"column of stream `{stream}`, which lacks the column that it copies.",
                            "Check its spelling, or name only the streams that have it. "
                            "Text needs quotes of its own.",
                        )
                    writes[name] = original if original == name else UndeclaredColumn(original)
                    continue
            reads.update(read.column for read in expression.reads)
            own_column = None if name == FILTER else self_column(name, declared)
            compiler = Compiler(self._texts[name], own_column, declared, constants, name == FILTER)
            evaluate = self._compile(name, stream, compiler)
            if name == FILTER:
                keep = evaluate
            else:
                writes[name] = evaluate
        # A row that flattening rejects is evaluated again, which would move Faker's sequence on.
        if self._mutates or None in reads or (flat and self.uses_fake):
            return keep, writes, None
        return keep, writes, frozenset(name for name in reads if name is not None)

    def _refuse_hidden(self, name: str, stream: str, declared: Container[str]) -> None:
        """`config: config` would write the salts, and `record: record` the dropped columns."""
        for column, meaning in _BUILT_IN.items():
            if column in declared and _is_used_whole(column, self.trees[name]):
                raise StreamMapError(
                    f"`{name}` in the stream map `{self._entry.key}` reads `{column}`, which means "
                    f"{meaning} there, and not that column of stream `{stream}`.",
                    f"Write `_['{column}']` for the column, or `_` for the whole record.",
                )

    def _refuse_flattened(
        self, name: str, read: str, source: StreamSchema, flat: Flattening | None
    ) -> None:
        """Expressions read the record before it is flattened, here or by the loader."""
        options = flat or Flattening(0, flattening.SEPARATOR, flattening.MAX_KEY_LENGTH)
        for parent, schema in source.outlined_columns().items():
            paths = [
                (parent,),
                *(p for p, _ in flattening.leaves(schema, options.max_depth, (parent,))),
            ]
            names = {
                flattening.flat_name(path[:end], options.separator, options.max_key_length)
                for path in paths
                for end in range(1, len(path) + 1)
            }
            opens = flat and "object" in json_types(schema)
            if read in names or (opens and read.startswith(parent + options.separator)):
                raise StreamMapError(
                    f"`{name}` in the stream map `{self._entry.key}` reads a flattened name of "
                    f"`{parent}` in stream `{source.stream}`, but flattening comes after the map.",
                    f"Read it from `{parent}`, as in `address['city'] if address else None`.",
                )

    def _compile(self, name: str, stream: str, compiler: Compiler) -> Evaluate:
        finish, subject = (data, "The filter") if name == FILTER else (plain, f"Column `{name}`")
        explain = partial(_failure, f"{subject} of stream `{stream}`")
        try:
            return compiler.compile(self.trees[name], finish, explain)
        except (ValueError, SyntaxError) as error:
            reason = error if isinstance(error, ValueError) else "is not a valid expression"
            raise StreamMapError(
                f"`{name}` in the stream map `{self._entry.key}` {reason}.",
                "Correct it in the mapping's config.",
            ) from None


def _is_used_whole(name: str, tree: ast.expr) -> bool:
    """As in `str(config)`, but not in `config['salt']`, or as the variable of a loop."""
    nodes = list(ast.walk(tree))
    owners = {node.value for node in nodes if isinstance(node, ast.Attribute | ast.Subscript)}
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return not owners.issuperset(uses) and all(isinstance(use.ctx, ast.Load) for use in uses)


def _failure(subject: str, error: Exception) -> MessageError:
    """Python's own messages quote values, so a failure is named by its class."""
    if isinstance(error, AbsentColumnError):
        return MessageError(
            f"{subject} tests `{error}`, which this record lacks.",
            f"Write `_.get('{error}')` to test it as null, or give a default in that call.",
        )
    cause = error if isinstance(error, ExpressionError) else type(error).__name__
    return MessageError(
        f"{subject} cannot be evaluated: {cause}.",
        "Check its spelling, and allow for nulls as in `x.lower() if x else None`.",
    )
