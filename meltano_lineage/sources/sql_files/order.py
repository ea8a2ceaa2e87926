"""The order in which SQL files feed each other."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

_NAME = r"""[\w$"`\[][\w$."`\[\]-]{0,300}"""
_CREATED = re.compile(
    rf"create\s(?:\s*\w+\s){{0,4}}?\s*(?:table|view)\s+(?:if not exists\s+)?({_NAME})"
)
_USED = re.compile(rf"(?:from|join|into|update|using)\s+({_NAME})")
_CTE = re.compile(r"(?:with\s|,)\s*(\w+)\s+as\s*\(")
_NO_QUOTES = str.maketrans("", "", '"`[]')


def needed_first(needs: dict[int, set[int]]) -> list[int]:
    """Each key after those that it needs, as far as cycles allow."""
    while True:
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            needed, reader = error.args[1][:2]
            needs[reader].discard(needed)


def likely_order(files: Sequence[tuple[str, str | None]]) -> list[int]:
    """A guess from each file's text and target, with no parsing. A wrong one costs only time."""
    creators = {
        ending: index
        for index, (text, target) in enumerate(files)
        for name in filter(None, (*_CREATED.findall(text.lower()), target))
        for ending in _endings(name.lower())
    }

    def needed(text: str) -> Iterator[int]:
        for name in set(_USED.findall(text)).difference(_CTE.findall(text)):
            yield from [creators[ending] for ending in _endings(name) if ending in creators][:1]

    return needed_first(
        {index: set(needed(text.lower())) - {index} for index, (text, _) in enumerate(files)}
    )


def _endings(name: str) -> list[str]:
    """`a.b.c`, `b.c` and `c`."""
    parts = name.translate(_NO_QUOTES).split(".")
    return [".".join(parts[at:]) for at in range(len(parts))]
