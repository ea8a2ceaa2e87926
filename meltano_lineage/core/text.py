"""Small rules about text: names and counts for people, and what marks a template."""

from __future__ import annotations

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer a terminal or start a line."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def dotted(*parts: str | None) -> str:
    """A table's or a job's name, from those of its parts that it has."""
    return ".".join(filter(None, parts))


def has_jinja(text: str) -> bool:
    return any(opener in text for opener in ("{{", "{%", "{#"))
