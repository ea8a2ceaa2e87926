"""Comparing numbers as they are written.

Records hold decimals and literals are floats, and to Python the decimal 0.1 is less than the float.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Container
from decimal import Decimal
from typing import Any


def exact(value: Any) -> Any:
    """A value with each float in it as the decimal that it prints as."""
    kind = type(value)
    if kind is float:
        return Decimal(repr(value)) if math.isfinite(value) else value
    if kind is dict:
        return {exact(key): exact(item) for key, item in value.items()}
    if kind in (list, tuple, set):
        return kind(map(exact, value))
    return value


def literal(node: ast.expr, text: str | None) -> Any:
    """A literal's exact value, with every digit of `text` if given. Raises ValueError if none."""
    match node:
        case ast.Constant(float()) if text and (written := ast.get_source_segment(text, node)):
            return Decimal(written)
        case ast.Constant(value):
            return exact(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(float()) as number):
            return Decimal(literal(number, text)).copy_negate()
        case ast.List(items):
            return [literal(item, text) for item in items]
        case ast.Tuple(items):
            return tuple(literal(item, text) for item in items)
    raise ValueError


def is_stored(node: ast.expr, variables: Container[str]) -> bool:
    """Whether it is a part of the record or of `config`, which hold no floats."""
    match node:
        case ast.Name(name):
            return name not in variables
        case ast.Attribute(owner) | ast.Subscript(owner):
            return is_stored(owner, variables)
        case ast.Call(ast.Attribute(owner, "get"), [_]):
            return is_stored(owner, variables)
    return False


def has_no_fraction(node: ast.expr) -> bool:
    """Whether it is a literal that compares alike with a float and with its decimal."""
    match node:
        case ast.Constant(value):
            return not isinstance(value, float)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return all(map(has_no_fraction, items))
    return False
