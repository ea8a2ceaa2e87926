"""Labels from dbt's `tags` and `meta`. `meta` may hold anything, so only plain words leave it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from meltano_lineage.core.datasets import Tag

_WORD = r"[^\W\d_]{1,20}\d{0,2}"
_PLAIN = re.compile(rf"\d{{1,4}}|{_WORD}([ _-]({_WORD}|\d{{1,2}})){{0,2}}")
_KEY = re.compile(r"[\w.-]{1,64}")
_SECRET = re.compile(r"pass|pwd|secret|token|credential|auth|salt|key|dsn|\bpin\b", re.IGNORECASE)


def labels_of(
    tags: Iterable[str], meta: Mapping[str, object], column: str | None = None
) -> list[Tag]:
    """A column keeps the key of a value that is withheld, so that a policy on it still applies."""
    labels: dict[str, object] = dict.fromkeys(tags, True)
    for key, value in meta.items():
        if not _KEY.fullmatch(key) or value is None or isinstance(value, dict):
            continue
        if isinstance(value, bool) or (_is_plain(value) and not _SECRET.search(key)):
            labels[key] = value
        elif column is not None and value:
            labels.setdefault(key, "")
    return [Tag.of(key, value, column) for key, value in labels.items()]


def labelling_part(
    meta: Mapping[str, object] | None, column: str | None = None
) -> dict[str, object]:
    """As little of `meta` as gives the same labels."""
    meta = meta or {}
    return {t.key: meta[t.key] if t.value else "***" for t in labels_of((), meta, column)}


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int) and bool(_PLAIN.fullmatch(str(value)))
