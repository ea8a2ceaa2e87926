"""Which of many globs match a dataset, without trying each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from meltano_lineage.core.text import matches, qualified


class DatasetGlobs:
    """Each glob is filed under its rarest part between dots, which a matching name must have."""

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
        parts = {None, *name.split("."), *qualified(namespace, name).split(".")}
        candidates = (position for part in parts for position in self._filed.get(part, ()))
        return {each for each in candidates if matches(self._globs[each], namespace, name)}


def _literal_parts(glob: str) -> list[str]:
    """Only before the first bracket, as a dot may be inside it."""
    parts = (glob.partition("[")[0] + "*" * ("[" in glob)).split(".")
    return [part for part in parts if "*" not in part and "?" not in part]
