"""Environment variables: their names, their expansion, and which ones were missing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

_REFERENCE = re.compile(r"(\\)?\$(?:\{(\w+)\}|([A-Z][A-Z0-9_]*))")


def variable_name(*parts: str) -> str:
    return "_".join(re.sub("[^A-Za-z0-9]", "_", part).upper() for part in parts if part)


def references(value: object) -> Iterator[str]:
    """The variables that a value mentions, at any depth."""
    if isinstance(value, str):
        for escaped, braced, bare in _REFERENCE.findall(value):
            if not escaped:
                yield braced or bare
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from references(child)


def as_strings(block: Mapping[str, object] | None) -> dict[str, str]:
    return {name: str(value) for name, value in (block or {}).items() if value is not None}


@dataclass(frozen=True, repr=False)
class Variables:
    """Variables, and for each one that was built from unset variables, their names."""

    values: Mapping[str, str] = field(default_factory=dict)
    built_without: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __or__(self, stronger: Variables) -> Variables:
        kept = {k: names for k, names in self.built_without.items() if k not in stronger.values}
        return Variables({**self.values, **stronger.values}, {**kept, **stronger.built_without})

    def expand(self, value: Any) -> Any:
        """`${any}` and `$UPPER` are replaced once, by nothing if unset. A backslash escapes."""
        if isinstance(value, str):
            return _REFERENCE.sub(self._replacement, value)
        if isinstance(value, dict):
            return {key: self.expand(child) for key, child in value.items()}
        return [self.expand(child) for child in value] if isinstance(value, list) else value

    def _replacement(self, match: re.Match[str]) -> str:
        return match[0][1:] if match[1] else self.values.get(match[2] or match[3], "")

    def unset(self, value: object) -> tuple[str, ...]:
        """The unset variables that expanding a value depends on, directly or not."""
        return tuple(
            missing
            for name in references(value)
            for missing in (self.built_without.get(name, ()) if name in self.values else (name,))
        )

    def expand_block(self, block: Mapping[str, object] | None) -> Variables:
        written = as_strings(block)
        return Variables(self.expand(written), {k: self.unset(v) for k, v in written.items()})


def literal(block: Mapping[str, object] | None) -> Variables:
    """An `env:` block that Meltano takes as it is written."""
    return Variables(as_strings(block))


def without_blocks(environ: Mapping[str, str], *blocks: Mapping[str, Any] | None) -> dict[str, str]:
    """`environ` less what `env:` blocks put there. `X: $X` only passes the shell's value on."""
    added = {
        name
        for block in blocks
        for name, value in (block or {}).items()
        if value not in (f"${name}", f"${{{name}}}") or not environ.get(name)
    }
    return {name: value for name, value in environ.items() if name not in added}
