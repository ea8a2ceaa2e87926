"""The kinds of value that an expression can give, as far as its syntax and the schema prove."""

from __future__ import annotations

import ast
import datetime
from collections.abc import Mapping
from decimal import Decimal
from itertools import product
from typing import Any

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.singer.schemas import json_types, properties

Kinds = frozenset[str]
"""JSON types but null, `date`, `date-time`, `timedelta`, or `unknown`."""

UNKNOWN = frozenset({"unknown"})

_OF_CLASS: dict[type, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    dict: "object",
    list: "array",
    tuple: "array",
    datetime.datetime: "date-time",
    datetime.date: "date",
}
_NAMES_BY_RESULT = {
    "string": """str md5 sha256 dumps set capitalize casefold center ctime decode encode expandtabs
        hex isoformat join ljust lower lstrip removeprefix removesuffix rjust rstrip strftime strip
        swapcase time title translate tzname upper zfill""",
    "integer": """int randint bit_length count day days find hour index isoweekday microsecond
        microseconds minute month rfind rindex second seconds toordinal weekday year""",
    "number": "float rand normalize quantize sqrt timestamp total_seconds",
    "boolean": """bool endswith is_integer isalnum isalpha isascii isdecimal isdigit isidentifier
        islower isnumeric isprintable isspace istitle isupper startswith""",
    "array": "list tuple isocalendar partition rpartition rsplit split splitlines",
    "object": "dict",
    "date": "date",
    "date-time": "datetime astimezone",
    "timedelta": "timedelta",
}
_RESULTS = {name: kind for kind, names in _NAMES_BY_RESULT.items() for name in names.split()}
_SPLITS = {"partition", "rpartition", "rsplit", "split", "splitlines"}
_TEMPORAL = {"date", "date-time", "timedelta"}
_WHOLE = {"integer", "boolean"}


def declared_kinds(schema: JsonSchema) -> Kinds:
    """The kinds of an outlined schema."""
    if types := json_types(schema):
        return frozenset(types) - {"null"}
    branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    return frozenset().union(*map(declared_kinds, branches)) if branches else UNKNOWN


class Inference:
    def __init__(
        self, columns: Mapping[str, JsonSchema], own_column: str, constants: Mapping[str, Any]
    ) -> None:
        """`columns` are outlined."""
        record = {"type": "object", "properties": columns}
        self._names: dict[str, JsonSchema] = {
            **columns,
            **{name: _schema_of(value) for name, value in constants.items() if name != "fake"},
            "self": columns.get(own_column, {}),
            "record": record,
            "_": record,
        }
        self._fake: Any = constants.get("fake")

    def kinds(self, node: ast.expr) -> Kinds:
        if (schema := self.schema(node)) is not None:
            return declared_kinds(schema)
        match node:
            case ast.Compare() | ast.UnaryOp(ast.Not()):
                return _just("boolean")
            case ast.UnaryOp(_, operand):
                return frozenset("integer" if k in _WHOLE else k for k in self.kinds(operand))
            case ast.BoolOp(_, values):
                return frozenset().union(*map(self.kinds, values))
            case ast.IfExp(_, body, otherwise):
                return self.kinds(body) | self.kinds(otherwise)
            case ast.BinOp(left, operator, right):
                pairs = product(self.kinds(left), self.kinds(right))
                return frozenset(_arithmetic(a, operator, b, right) for a, b in pairs)
            case ast.Call():
                return self._call(node)
            case ast.Attribute(owner, name) if self.kinds(owner) <= _TEMPORAL:
                return _just(_RESULTS.get(name, "unknown"))
            case ast.Subscript():
                return self._item(node)
        return _just(_DISPLAYS.get(type(node), "unknown"))

    def schema(self, node: ast.expr) -> JsonSchema | None:
        """The schema of a constant, a column or a declared part of one."""
        match node:
            case ast.Constant(value):
                return _schema_of(value)
            case ast.Name(name):
                return self._names.get(name)
            case (
                ast.Attribute(owner, key)
                | ast.Subscript(owner, ast.Constant(str(key)))
                | ast.Call(ast.Attribute(owner, "get" | "pop"), [ast.Constant(str(key))])
            ):
                return properties(self.schema(owner) or {}).get(key)
            case ast.Subscript(owner, index) if not isinstance(index, ast.Slice):
                return (self.schema(owner) or {}).get("items")
        return None

    def _item(self, node: ast.Subscript) -> Kinds:
        match node:
            case ast.Subscript(owner, ast.Slice()):
                return self.kinds(owner)
            case ast.Subscript(ast.Call(ast.Attribute(_, method))) if method in _SPLITS:
                return _just("string")
            case ast.Subscript(owner) if self.kinds(owner) == {"string"}:
                return _just("string")
            case ast.Subscript(owner, ast.Constant()) if not isinstance(owner, ast.Dict):
                return UNKNOWN
        return self._any_of(node.value)

    def _any_of(self, container: ast.expr) -> Kinds:
        """The kinds of a lookup table's values."""
        if isinstance(container, ast.Dict) and all(container.keys):
            return frozenset().union(*map(self.kinds, container.values))
        members = properties(self.schema(container) or {}).values()
        return frozenset().union(*map(declared_kinds, members)) if members else UNKNOWN

    def _call(self, call: ast.Call) -> Kinds:
        match call.func:
            case ast.Attribute(ast.Name("fake"), provider):
                return self._faked(provider)
            case ast.Attribute(ast.Attribute(ast.Name("datetime"), "date" | "datetime" as kind)):
                return _just(_RESULTS[kind])
            case ast.Attribute(owner, "get" | "pop") if call.args:
                key, *default = call.args
                found = self.kinds(ast.Subscript(owner, key, ast.Load()))
                return found.union(*map(self.kinds, default))
            case ast.Attribute(owner, "replace" | "copy" | "isoformat" as method):
                kinds = self.kinds(owner)
                return _just("string") if kinds == UNKNOWN and method != "copy" else kinds
            case ast.Name(name) | ast.Attribute(_, name):
                return _just(_RESULTS.get(name, "unknown"))
        return UNKNOWN

    def _faked(self, provider: str) -> Kinds:
        """Ask a Faker of our own, so that the user's seeded sequence stays as it is."""
        if provider.startswith("random_element"):
            return UNKNOWN
        try:
            sampler = type(self._fake)(self._fake.locales)
            sampler.seed_instance(0)
            sample = getattr(sampler, provider)()
        except Exception:
            return UNKNOWN
        return frozenset() if sample is None else _just(_OF_CLASS.get(type(sample), "string"))


_DISPLAYS: dict[type[ast.expr], str] = {
    **dict.fromkeys((ast.JoinedStr, ast.Set), "string"),
    **dict.fromkeys((ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp), "array"),
    **dict.fromkeys((ast.Dict, ast.DictComp), "object"),
}


def _just(kind: str) -> Kinds:
    return frozenset({kind})


def _schema_of(value: Any) -> JsonSchema:
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: _schema_of(v) for k, v in value.items()}}
    return {"type": "null" if value is None else _OF_CLASS.get(type(value), "string")}


def _arithmetic(left: str, operator: ast.operator, right: str, operand: ast.expr) -> str:
    pair = {left, right}
    if left == right and left in ("date", "date-time"):
        return "timedelta"
    if left == right == "timedelta" and isinstance(operator, ast.Div | ast.FloorDiv):
        return "number"
    for kind in ("string", "array", "object", "date-time", "date", "timedelta"):
        if kind in pair:
            return kind
    if pair == {"boolean"} and isinstance(operator, ast.BitAnd | ast.BitOr | ast.BitXor):
        return "boolean"
    may_be_root = isinstance(operator, ast.Pow) and not isinstance(operand, ast.Constant)
    if pair <= _WHOLE and not (isinstance(operator, ast.Div) or may_be_root):
        return "integer"
    return "unknown" if "unknown" in pair and isinstance(operator, ast.Add | ast.Mult) else "number"
