"""What a compiled expression can call. The limits and the forbidden names are simpleeval's."""

from __future__ import annotations

import ast
import datetime
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from types import ModuleType
from typing import Any, NoReturn

import simpleeval

from meltano_lineage_mappers.values import ExpressionError

_Operator = Callable[[Any, Any], Any]
_MISSING = object()


def _hash(algorithm: Callable[..., hashlib._Hash]) -> Callable[[str | None], str | None]:
    blank = algorithm(usedforsecurity=False)  # A copy is quicker to make than a new one.

    def hexdigest(string: str | None) -> str | None:
        if string is None:
            return None
        if not isinstance(string, str):
            raise ExpressionError("only text can be hashed, so wrap the value in str()")
        digest = blank.copy()
        digest.update(string.encode())
        return digest.hexdigest()

    return hexdigest


def _mixing_numbers(operator: _Operator) -> _Operator:
    """Records hold decimals and literals are floats. `price * 1.1` means the 1.1 as written."""

    def apply(left: Any, right: Any) -> Any:
        if type(right) is float and type(left) is Decimal:
            right = Decimal(repr(right))
        elif type(left) is float and type(right) is Decimal:
            left = Decimal(repr(left))
        return operator(left, right)

    return apply


FUNCTIONS: dict[str, Any] = {
    **simpleeval.DEFAULT_FUNCTIONS,
    **{kind.__name__: kind for kind in (bool, list, tuple, dict, set)},
    "md5": _hash(hashlib.md5),
    "sha256": _hash(hashlib.sha256),
    "datetime": simpleeval.ModuleWrapper(datetime),
    "json": simpleeval.ModuleWrapper(json),
}

OPERATORS: dict[type[ast.AST], _Operator] = {
    node: _mixing_numbers(operator)
    for node, operator in simpleeval.DEFAULT_OPERATORS.items()
    if issubclass(node, ast.operator)
}


def is_public(name: str) -> bool:
    is_private = name.startswith(tuple(simpleeval.DISALLOW_PREFIXES))
    return not is_private and name not in simpleeval.DISALLOW_METHODS


def attribute(owner: Any, name: str) -> Any:
    """`owner.name`, or else `owner[name]`."""
    if type(owner) is dict and not hasattr(dict, name):
        found = owner.get(name, _MISSING)
    elif (found := getattr(owner, name, _MISSING)) is not _MISSING and type(owner) is str:
        return found
    if found is _MISSING:
        whose = "null" if owner is None else "the value"
        raise ExpressionError(f"{whose} has no `{name}`")
    if isinstance(found, ModuleType) or (
        callable(found) and found in simpleeval.DISALLOW_FUNCTIONS
    ):
        raise ExpressionError(f"`{name}` is not allowed")
    return found


class AbsentColumnError(Exception):
    """A record lacks a declared column that is tested. The message is the column's name."""


def absent(name: str) -> NoReturn:
    raise AbsentColumnError(name)


def unknown(_name: str) -> NoReturn:
    raise ExpressionError("it reads a name that is in neither the schema nor the record")


def join(*parts: object) -> str:
    """An f-string."""
    texts = [str(part) for part in parts]
    if max(map(len, texts), default=0) > simpleeval.MAX_STRING_LENGTH:
        raise simpleeval.IterableTooLong
    return "".join(texts)


class Budget:
    """The items that all comprehensions of one expression may visit for one record."""

    def __init__(self) -> None:
        self._spent = 0

    def reset(self) -> None:
        self._spent = 0

    def spend(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._spent += 1
            if self._spent > simpleeval.MAX_COMPREHENSION_LENGTH:
                raise simpleeval.IterableTooLong
            yield item
