"""The globs by which settings and policies name datasets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(glob: str, namespace: str, name: str) -> bool:
    """Whether a glob matches a name, alone or as `<namespace>/<name>`."""
    return fnmatchcase(name, glob) or fnmatchcase(_qualified(namespace, name), glob)


class DatasetGlobs:
    """Finds which of many globs match, without trying each.

    Each glob is filed under its rarest part between dots, which a matching name must have.
    """

    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = list(globs)
        parts = list(map(_literal_parts, self._globs))
        counts = Counter(part for of_glob in parts for part in of_glob)
        self._filed: dict[str | None, list[int]] = {}
        for position, of_glob in enumerate(parts):
            rarest = min(of_glob, key=counts.__getitem__, default=None)
            self._filed.setdefault(rarest, []).append(position)

    def matching(self, namespace: str, name: str) -> set[int]:
        """The positions of the globs that match."""
        if not self._globs:
            return set()
        parts = {None, *name.split("."), *_qualified(namespace, name).split(".")}
        candidates = (position for part in parts for position in self._filed.get(part, ()))
        return {each for each in candidates if matches(self._globs[each], namespace, name)}


def _qualified(namespace: str, name: str) -> str:
    return f"{namespace}/{name.lstrip('/')}"


def _literal_parts(glob: str) -> list[str]:
    """The parts with no wildcard, up to the first `[`: a dot after it may separate nothing."""
    parts = (glob.partition("[")[0] + "*" * ("[" in glob)).split(".")
    return [part for part in parts if "*" not in part and "?" not in part]
