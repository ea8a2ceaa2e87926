"""Jinja, rendered in its sandbox and within limits. Import this only for text that has Jinja."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_CHARACTERS = 32 * 2**20


class RenderError(Exception):
    """Says what is wrong with a template, and quotes none of it."""

    def __init__(self, problem: str, missing: Collection[str] = (), *, parsed: bool = True) -> None:
        super().__init__(problem)
        self.missing, self.parsed = sorted(missing), parsed


class Placeholder(ChainableUndefined):
    """Renders as its `name`, and so does any attribute, item or call of it."""

    def __str__(self) -> str:
        return str(self._undefined_name)

    def __call__(self, *_: Any, **__: Any) -> Placeholder:  # type: ignore[override]
        return self


class _Sandbox(ImmutableSandboxedEnvironment):
    """Limits the two operators that can exhaust memory in a few characters."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        largest = max((abs(side) for side in (left, right) if isinstance(side, int)), default=0)
        is_arithmetic = operator == "*" and all(isinstance(s, int | float) for s in (left, right))
        if largest > 1000 and not is_arithmetic:
            raise OverflowError
        return super().call_binop(context, operator, left, right)


_SANDBOX = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
# dbt's own filters, which only tell it a value's type.
_SANDBOX.filters.update(dict.fromkeys(("as_text", "as_number", "as_bool", "as_native"), str))


def render(text: str, values: Mapping[str, Any]) -> str:
    try:
        tree = _SANDBOX.parse(text)
        size, chunks = 0, []
        for chunk in _SANDBOX.from_string(tree).generate(values):
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_CHARACTERS:
                raise OverflowError
    except TemplateSyntaxError as error:
        raise RenderError(f"is not a valid template at line {error.lineno}", parsed=False) from None
    except UndefinedError:
        missing = meta.find_undeclared_variables(tree) - values.keys()
        if not missing:
            raise RenderError("uses a part of a parameter that is not set") from None
        raise RenderError(f"needs the parameter {', '.join(sorted(missing))}", missing) from None
    except Exception as error:  # Its text may quote a secret.
        raise RenderError(f"cannot be rendered ({type(error).__name__})") from None
    return "".join(chunks)
