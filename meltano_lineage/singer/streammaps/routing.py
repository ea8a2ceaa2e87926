"""Which entries apply to a stream, and what its outputs are called."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeVar

from meltano_lineage.singer.streammaps.model import StreamMap, StreamMapError, StreamMaps

_T = TypeVar("_T")


class Route(NamedTuple):
    output: str | None
    """None where the stream is removed."""
    entry: StreamMap | None
    """None where no entry names the stream."""


def is_glob(entry: StreamMap) -> bool:
    pattern = entry.source or entry.key
    return "*" in pattern or "?" in pattern or "[" in pattern


def matches(entry: StreamMap, stream: str) -> bool:
    pattern = entry.source or entry.key
    return stream == pattern or (is_glob(entry) and fnmatchcase(stream, pattern))


def matching(by_stream: Mapping[str, _T], stream: str) -> list[_T]:
    """mapper-rename's values for a stream, weakest first: globs in order, then its exact name."""
    keys = [key for key in by_stream if matches(StreamMap(key), stream)]
    return [by_stream[key] for key in sorted(keys, key=lambda key: key == stream)]


def routes(maps: StreamMaps, stream: str) -> list[Route]:
    """The stream's own route, then its copies. Entries never merge: the last that matches wins."""
    own = Route(None if maps.removes_others else stream, None)
    copies = []
    for entry in maps.entries:
        if not matches(entry, stream):
            continue
        name = entry.key if entry.alias is None else _alias(entry, entry.alias, stream)
        route = Route(stream if name == (entry.source or entry.key) else name, entry)
        if entry.source is not None:
            copies.append(route)
        else:
            own = Route(None, entry) if entry.removes else route
    return [own, *copies]


def _alias(entry: StreamMap, alias: str, stream: str) -> str:
    """An alias is an expression of `__stream_name__`. Any other text stands for itself."""
    import simpleeval

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return str(
                simpleeval.EvalWithCompoundTypes(names={"__stream_name__": stream}).eval(alias)
            )
    except (simpleeval.NameNotDefined, SyntaxError):
        return alias
    except Exception:
        raise StreamMapError(
            f"`__alias__` in the stream map `{entry.key}` cannot be evaluated.",
            "Give a plain name, or an expression of __stream_name__.",
        ) from None
