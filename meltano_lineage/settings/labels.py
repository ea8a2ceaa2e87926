"""The user's labels, as tags on datasets and columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import filter as matching

from meltano_lineage.core.datasets import Dataset, Tag
from meltano_lineage.settings import Settings
from meltano_lineage.settings.naming import matches


def label(settings: Settings, dataset: Dataset, unselected: Iterable[str] = ()) -> None:
    """Globs ignore letter case, which loaders change. A later rule overrides an earlier one."""
    if not settings.labels:
        return
    by_folded: dict[str, list[str]] = {}
    for name in (*(column.name for column in dataset.columns or ()), *unselected):
        by_folded.setdefault(name.lower(), []).append(name)
    tags = {(tag.column, tag.key): tag for tag in dataset.tags}
    namespace, name = dataset.name.namespace.lower(), dataset.name.name.lower()
    for rule in settings.labels:
        if matches(rule.dataset.lower(), namespace, name):
            found = matching(by_folded, rule.column.lower()) if rule.column else ()
            columns = [column for folded in found for column in by_folded[folded]]
            for column in columns if rule.column else (None,):
                tags |= {(column, tag.key): tag for tag in as_tags(rule.labels, column)}
    dataset.tags = list(tags.values())


def as_tags(labels: Mapping[str, object], column: str | None = None) -> list[Tag]:
    return [
        Tag(key, str(value).lower() if isinstance(value, bool) else str(value), column)
        for key, value in labels.items()
    ]
