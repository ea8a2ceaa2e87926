"""Stream map expressions as Python functions, with no more power than the SDK's evaluator.

Each node that simpleeval knows is rebuilt from guarded parts. Any other node is refused, so
nothing of the user's tree reaches `compile` but its constants.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from meltano_lineage.singer.streammaps.expressions import analyse_expression
from meltano_lineage_mappers import comparisons, guards
from meltano_lineage_mappers.plans import Evaluate
from meltano_lineage_mappers.values import PLAIN

_FUNCTION = """
def evaluate(record):
    try:
        result = ...
        return result if type(result) in PLAIN else finish(result)
    except Exception as error:
        raise explain(error) from None
"""
_RECORD = {"_", "record"}
_Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp
_Scope = frozenset[str]


@dataclass
class Compiler:
    """Compiles one expression.

    A column in `nullable` reads as null where a record lacks it, but not in a filter, a
    comparison or a choice of other columns: there a guess would decide what passes.
    """

    text: str
    own_column: str | None
    nullable: Container[str]
    constants: Mapping[str, Any]
    is_test: bool = False
    _budget: guards.Budget | None = None
    _namespace: dict[str, Any] = field(default_factory=lambda: {"__builtins__": {}})

    def compile(
        self,
        tree: ast.expr,
        finish: Callable[[Any], Any],
        explain: Callable[[Exception], Exception],
    ) -> Evaluate:
        """Raises ValueError, which quotes no literal. `_FUNCTION` shows what the arguments do."""
        body = self._node(tree, frozenset())
        if self._budget:
            body = ast.BoolOp(ast.Or(), [self._call(self._budget.reset), body])
        module = ast.parse(_FUNCTION)
        next(node for node in ast.walk(module) if isinstance(node, ast.Assign)).value = body
        self._namespace.update(finish=finish, explain=explain)
        self._namespace.update(PLAIN=PLAIN, type=type, Exception=Exception)
        exec(compile(ast.fix_missing_locations(module), "<stream map>", "exec"), self._namespace)
        evaluate: Evaluate = self._namespace["evaluate"]
        return evaluate

    def _node(self, node: ast.expr, scope: _Scope) -> ast.expr:
        inner = partial(self._node, scope=scope)
        match node:
            case ast.Constant(value):
                return self._value(value)
            case ast.Name(name):
                return _variable(name, ast.Load()) if name in scope else self._name(name)
            case ast.UnaryOp(operator, operand):
                return ast.UnaryOp(operator, inner(operand))
            case ast.BinOp(left, operator, right) if type(operator) in guards.OPERATORS:
                return self._call(guards.OPERATORS[type(operator)], inner(left), inner(right))
            case ast.BoolOp(ast.Or(), [value, ast.Constant() | ast.List([]) as default]):
                with self._testing(self.is_test and not comparisons.is_stored(value, scope)):
                    return ast.BoolOp(ast.Or(), [inner(value), inner(default)])
            case ast.BoolOp(operator, values):
                return ast.BoolOp(operator, [inner(value) for value in values])
            case ast.Compare():
                return self._comparison(node, scope)
            case ast.IfExp(test, body, otherwise):
                with self._testing(self.is_test or self._gates_others(node)):
                    condition = inner(test)
                return ast.IfExp(condition, inner(body), inner(otherwise))
            case ast.Call():
                return self._function_call(node, scope)
        return self._lookup(node, scope) or self._display(node, scope)

    def _comparison(self, node: ast.Compare, scope: _Scope) -> ast.expr:
        operands = [node.left, *node.comparators]
        is_pair = len(operands) == 2
        seeks_null = any(isinstance(o, ast.Constant) and o.value is None for o in operands)
        is_exact = (is_pair and any(map(comparisons.has_no_fraction, operands))) or all(
            isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops
        )
        # `float(x)` has lost the digits that a long literal would keep.
        rounds = any(isinstance(n, ast.Name) and n.id == "float" for n in ast.walk(node))
        with self._testing(not (is_pair and seeks_null)):
            left, *others = (
                self._node(o, scope) if is_exact else self._exact(o, scope, rounds=rounds)
                for o in operands
            )
        return ast.Compare(left, node.ops, others)

    def _exact(self, node: ast.expr, scope: _Scope, *, rounds: bool = True) -> ast.expr:
        with suppress(ValueError, ArithmeticError):
            return self._value(comparisons.literal(node, None if rounds else self.text))
        value = self._node(node, scope)
        return value if comparisons.is_stored(node, scope) else self._call(comparisons.exact, value)

    def _gates_others(self, choice: ast.IfExp) -> bool:
        """As in `None if private else email`, but not the null check `md5(x) if x else None`."""
        reads = analyse_expression(ast.unparse(choice), self.own_column, {}).reads
        values = {read.column for read in reads if read.kind != "condition"}
        return bool(values) and any(read.column not in values for read in reads)

    @contextmanager
    def _testing(self, is_test: bool) -> Iterator[None]:
        outer, self.is_test = self.is_test, is_test
        yield
        self.is_test = outer

    def _table(self, table: ast.Dict, scope: _Scope) -> ast.expr:
        """A dict that is looked up in, so its keys are compared."""
        keys = [key and self._exact(key, scope) for key in table.keys]
        return ast.Dict(keys, [self._node(value, scope) for value in table.values])

    def _lookup(self, node: ast.expr, scope: _Scope) -> ast.expr | None:
        match node:
            case ast.Attribute(_, name) if not guards.is_public(name):
                raise ValueError(f"uses the attribute `{name}`, which is not allowed")
            case ast.Subscript(ast.Name(owner), ast.Constant(str(name))) if (
                owner in _RECORD - scope
            ):
                return self._column(name)
            case ast.Attribute(ast.Name(owner), name) if owner in _RECORD - scope and not hasattr(
                dict, name
            ):
                return self._column(name)
            case ast.Attribute(value, name):
                return self._call(guards.attribute, self._node(value, scope), ast.Constant(name))
            case ast.Subscript(ast.Dict() as table, key):
                return ast.Subscript(self._table(table, scope), self._exact(key, scope), ast.Load())
            case ast.Subscript(value, key):
                return ast.Subscript(self._node(value, scope), self._node(key, scope), ast.Load())
            case ast.Slice(lower, upper, step):
                parts = (self._node(p or ast.Constant(None), scope) for p in (lower, upper, step))
                return self._call(slice, *parts)
        return None

    def _display(self, node: ast.expr, scope: _Scope) -> ast.expr:
        inner = partial(self._node, scope=scope)
        match node:
            case ast.List(items):
                spread = [
                    ast.Starred(inner(i.value), ast.Load())
                    if isinstance(i, ast.Starred)
                    else inner(i)
                    for i in items
                ]
                return ast.List(spread, ast.Load())
            case ast.Tuple(items):
                return ast.Tuple([inner(item) for item in items], ast.Load())
            case ast.Set(items):
                return ast.Set([inner(item) for item in items])
            case ast.Dict(keys, values):
                return ast.Dict([key and inner(key) for key in keys], [inner(v) for v in values])
            case ast.JoinedStr(parts):
                return self._call(guards.join, *map(inner, parts))
            case ast.FormattedValue(value, _, spec):
                return self._call(format, inner(value), inner(spec)) if spec else inner(value)
            case _ if isinstance(node, _Comprehension):
                return self._comprehension(node, scope)
        raise ValueError(f"uses syntax that stream maps do not have ({type(node).__name__})")

    def _name(self, name: str) -> ast.expr:
        if name in _RECORD:
            return _record()
        if name in self.constants:
            return self._value(self.constants[name])
        if name == "self" and self.own_column:
            return self._column(self.own_column)
        # A column comes before a function of its name.
        if name in guards.FUNCTIONS and name not in self.nullable:
            return self._call(
                dict.get, _record(), *map(self._value, (name, guards.FUNCTIONS[name]))
            )
        return self._column(name)

    def _column(self, name: str) -> ast.expr:
        key = ast.Constant(name)
        if name in self.nullable and not self.is_test:
            return self._call(dict.get, _record(), key)
        return ast.IfExp(
            ast.Compare(key, [ast.In()], [_record()]),
            ast.Subscript(_record(), key, ast.Load()),
            self._call(guards.absent if name in self.nullable else guards.unknown, key),
        )

    def _function_call(self, call: ast.Call, scope: _Scope) -> ast.expr:
        searches = False
        match call.func:
            case ast.Name(name) if name in guards.FUNCTIONS:
                function = self._value(guards.FUNCTIONS[name])
            case ast.Name(name):
                raise ValueError(f"calls `{name}`, which is not a function of stream maps")
            case ast.Attribute(owner, "get" | "count" | "index" as method) if (
                method != "get" or isinstance(owner, ast.Dict)
            ):
                searches = True
                searched = (
                    self._table(owner, scope)
                    if isinstance(owner, ast.Dict)
                    else self._exact(owner, scope)
                )
                function = self._call(guards.attribute, searched, ast.Constant(method))
            case ast.Attribute():
                function = self._node(call.func, scope)
            case _:
                raise ValueError("calls something that is neither a function nor a method")
        if not all(keyword.arg for keyword in call.keywords):
            raise ValueError("unpacks arguments with `**`")
        keywords = [ast.keyword(k.arg, self._node(k.value, scope)) for k in call.keywords]
        arguments = [
            self._exact(argument, scope) if searches and place == 0 else self._node(argument, scope)
            for place, argument in enumerate(call.args)
        ]
        return ast.Call(function, arguments, keywords)

    def _comprehension(self, node: _Comprehension, scope: _Scope) -> ast.expr:
        self._budget = budget = self._budget or guards.Budget()
        loops = []
        for loop in node.generators:
            items = self._call(budget.spend, self._node(loop.iter, scope))
            scope |= {name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)}
            tests = [self._node(test, scope) for test in loop.ifs]
            loops.append(ast.comprehension(_target(loop.target), items, tests, is_async=0))
        if isinstance(node, ast.DictComp):
            return ast.DictComp(self._node(node.key, scope), self._node(node.value, scope), loops)
        return ast.ListComp(self._node(node.elt, scope), loops)

    def _value(self, value: object) -> ast.expr:
        """Literals go by name too, so that the compiler neither folds them nor warns of them."""
        name = f"value{len(self._namespace)}"
        self._namespace[name] = value
        return ast.Name(name, ast.Load())

    def _call(self, function: object, *arguments: ast.expr) -> ast.expr:
        return ast.Call(self._value(function), list(arguments), [])


def _record() -> ast.expr:
    return ast.Name("record", ast.Load())


def _variable(name: str, context: ast.expr_context) -> ast.expr:
    return ast.Name(f"item_{name}", context)


def _target(node: ast.expr) -> ast.expr:
    match node:
        case ast.Name(name):
            return _variable(name, ast.Store())
        case ast.Tuple(parts) | ast.List(parts):
            surplus = ast.Starred(ast.Name("surplus", ast.Store()), ast.Store())  # as in the SDK
            return ast.Tuple([*map(_target, parts), surplus], ast.Store())
    raise ValueError("loops over something other than names")
