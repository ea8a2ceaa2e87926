"""The little Jinja that has to be rendered without dbt. It runs in Jinja's sandbox."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **functions: Callable[..., object]) -> str | None:
    """None if the template needs more than `functions`, or one of them raises."""
    if "{" not in template:
        return template
    try:
        return _sandbox().from_string(template).render(functions)
    except Exception:  # A template can raise anything, and the text may quote a secret.
        return None


@cache
def _sandbox() -> Environment:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    sandbox = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    sandbox.filters.update(dict.fromkeys(("as_text", "as_number", "as_bool", "as_native"), str))
    return sandbox
