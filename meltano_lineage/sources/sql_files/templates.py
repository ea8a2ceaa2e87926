"""SQL written as a Jinja template, rendered in Jinja's sandbox."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from meltano_lineage.sources.sql_files.scripts import MAX_SQL_BYTES
from meltano_lineage.sql.model import IGNORED


class RenderError(Exception):
    """Says what is wrong with a template, and quotes none of it."""

    def __init__(self, problem: str, missing: Collection[str] = ()) -> None:
        super().__init__(problem)
        self.missing = sorted(missing)


class _Ignored(ChainableUndefined):
    def __str__(self) -> str:
        return IGNORED

    def __call__(self, *_: Any, **__: Any) -> _Ignored:  # type: ignore[override]
        return self


class _Sandbox(ImmutableSandboxedEnvironment):
    """Without the two operators that can exhaust memory in a few characters."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        largest = max((abs(side) for side in (left, right) if isinstance(side, int)), default=0)
        is_arithmetic = operator == "*" and all(isinstance(s, int | float) for s in (left, right))
        if largest > 1000 and not is_arithmetic:
            raise OverflowError
        return super().call_binop(context, operator, left, right)


_SANDBOX = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)


def render(text: str, parameters: Mapping[str, Any], ignored: Collection[str]) -> str:
    values = dict.fromkeys(ignored, _Ignored()) | dict(parameters)
    try:
        tree = _SANDBOX.parse(text)
        size, chunks = 0, []
        for chunk in _SANDBOX.from_string(tree).generate(values):
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_SQL_BYTES:
                raise OverflowError
    except TemplateSyntaxError as error:
        if "{%" not in text and "'{{" in text:
            return text  # PostgreSQL's nested array literal
        raise RenderError(f"is not a valid template at line {error.lineno}") from None
    except UndefinedError:
        missing = meta.find_undeclared_variables(tree) - values.keys()
        problem = (
            f"needs the parameter {', '.join(sorted(missing))}"
            if missing
            else "uses a part of a parameter that is not set"
        )
        raise RenderError(problem, missing) from None
    except Exception as error:
        raise RenderError(f"cannot be rendered ({type(error).__name__})") from None
    return "".join(chunks)
