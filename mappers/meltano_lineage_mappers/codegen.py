"""Writing a function for one stream, so that no record pays for what was decided beforehand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Code:
    """A function's body. Keys and other values go by `name`, so no input ever becomes source."""

    def __init__(self, parameters: str, **names: object) -> None:
        self._lines = [f"def function({parameters}):"]
        self._namespace: dict[str, Any] = names
        self._depth = 1

    def name(self, value: object) -> str:
        name = f"value{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def add(self, statement: str) -> None:
        self._lines.append("    " * self._depth + statement)

    def variable(self, expression: str) -> str:
        """Evaluate it here, and return the name of the result."""
        name = f"variable{len(self._lines)}"
        self.add(f"{name} = {expression}")
        return name

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        """What is added meanwhile runs only if the condition holds."""
        self.add(f"if {condition}:")
        self._depth += 1
        yield
        self._depth -= 1

    def compile(self) -> Callable[..., Any]:
        exec(compile("\n".join(self._lines), "<row layout>", "exec"), self._namespace)
        function: Callable[..., Any] = self._namespace.pop("function")
        return function
