"""Stream map expressions as Python functions, with no more power than the SDK's evaluator.

Each node that simpleeval knows is rebuilt from guarded parts. Any other node is refused, so
nothing of the user's tree reaches `compile` but its constants.
"""

from __future__ import annotations

import ast
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from meltano_lineage_mappers import guards
from meltano_lineage_mappers.plans import Evaluate

_RECORD = {"_", "record"}
_Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp
_Scope = frozenset[str]


@dataclass
class Compiler:
    """Compiles one expression. A column in `nullable` reads as null where a record lacks it."""

    own_column: str | None
    nullable: Container[str]
    constants: Mapping[str, Any]
    _budget: guards.Budget | None = None
    _namespace: dict[str, Any] = field(default_factory=lambda: {"__builtins__": {}})

    def compile(self, tree: ast.expr) -> Evaluate:
        """Raises ValueError, which quotes no literal."""
        body = self._node(tree, frozenset())
        if self._budget:
            body = ast.BoolOp(ast.Or(), [self._call(self._budget.reset), body])
        function = ast.parse("lambda record: ...", mode="eval")
        assert isinstance(function.body, ast.Lambda)
        function.body.body = body
        code = compile(ast.fix_missing_locations(function), "<stream map>", "eval")
        evaluate: Evaluate = eval(code, self._namespace)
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
            case ast.BoolOp(operator, values):
                return ast.BoolOp(operator, [inner(value) for value in values])
            case ast.Compare(left, operators, others):
                return ast.Compare(inner(left), operators, [inner(other) for other in others])
            case ast.IfExp(test, body, otherwise):
                return ast.IfExp(inner(test), inner(body), inner(otherwise))
            case ast.Call():
                return self._function_call(node, scope)
        return self._lookup(node, scope) or self._display(node, scope)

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
        read = dict.get if name in self.nullable else guards.column
        return self._call(read, _record(), ast.Constant(name))

    def _function_call(self, call: ast.Call, scope: _Scope) -> ast.expr:
        match call.func:
            case ast.Name(name) if name in guards.FUNCTIONS:
                function = self._value(guards.FUNCTIONS[name])
            case ast.Name(name):
                raise ValueError(f"calls `{name}`, which is not a function of stream maps")
            case ast.Attribute():
                function = self._node(call.func, scope)
            case _:
                raise ValueError("calls something that is neither a function nor a method")
        if not all(keyword.arg for keyword in call.keywords):
            raise ValueError("unpacks arguments with `**`")
        keywords = [ast.keyword(k.arg, self._node(k.value, scope)) for k in call.keywords]
        return ast.Call(function, [self._node(argument, scope) for argument in call.args], keywords)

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
