"""Which streams and properties an extractor's `select`, `metadata` and `select_filter` choose."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Iterator
from typing import NamedTuple

from meltano_lineage.project.plugin import Plugin
from meltano_lineage.project.settings import flatten, split_key
from meltano_lineage.singer.catalogs import Marks

_SELECTION_KEYS = ("selected", "selected-by-default", "inclusion")


class MetadataRule(NamedTuple):
    stream: str
    breadcrumb: str
    key: str
    value: str | bool | None


class SelectRules(NamedTuple):
    """What Meltano does to a catalog's marks before a run."""

    rules: tuple[MetadataRule, ...]
    stream_filter: tuple[str, ...]

    @classmethod
    def of(cls, extractor: Plugin) -> SelectRules:
        stream_filter = tuple(map(str, extractor.setting("_select_filter") or ()))
        if extractor.setting("_catalog"):
            return cls((), stream_filter)
        patterns = [str(pattern) for pattern in extractor.setting("_select") or ()]
        # Everything starts deselected, and exclusions win wherever they are written.
        patterns = ["!*.*", *sorted(patterns, key=lambda pattern: pattern.startswith("!"))]
        rules = [rule for pattern in patterns for rule in _select_rules(pattern)]
        for key, value in flatten(extractor.setting("_metadata") or {}).items():
            stream, *path = key.split(".")
            if path and path[-1] in _SELECTION_KEYS and isinstance(value, str | bool):
                rules.append(MetadataRule(stream, _breadcrumb(path[:-1]), path[-1], value))
        return cls(tuple(rules), stream_filter)

    def apply(self, streams: dict[str, Marks]) -> None:
        for rule in self.rules:
            for stream in _matching(rule.stream, streams):
                for breadcrumb in _matching(rule.breadcrumb, streams[stream]):
                    streams[stream][breadcrumb][rule.key] = rule.value
        kept: set[str] = set()
        dropped: set[str] = set()
        for pattern in self.stream_filter:
            matches = _matching(split_key(pattern.removeprefix("!"), 1)[0], streams)
            (dropped if pattern.startswith("!") else kept).update(matches)
        if any(not pattern.startswith("!") for pattern in self.stream_filter):
            dropped |= streams.keys() - kept
        for stream in dropped:
            streams[stream][""]["selected"] = False


def _select_rules(pattern: str) -> Iterator[MetadataRule]:
    selected = not pattern.startswith("!")
    stream, *rest = split_key(pattern.removeprefix("!"), 1)
    path = (rest[0] if rest and rest[0] else "*").split(".")
    # Selecting a property selects what holds it. Excluding all properties excludes the stream.
    first = 0 if selected or path == ["*"] else len(path)
    for depth in range(first, len(path) + 1):
        yield MetadataRule(stream, _breadcrumb(path[:depth]), "selected", selected)


def _breadcrumb(path: list[str]) -> str:
    return ".".join(f"properties.{name}" for name in path)


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    if set(pattern).isdisjoint("*?["):
        return [pattern] if pattern in names else []
    return fnmatch.filter(names, pattern)
