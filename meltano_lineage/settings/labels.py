"""The user's labels, as tags on datasets and columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import filter as matching
from fnmatch import fnmatchcase

from meltano_lineage.core.datasets import Dataset, DatasetName, Tag
from meltano_lineage.core.kinds import UNTYPED, JsonSchema
from meltano_lineage.settings import Settings
from meltano_lineage.settings.utility import LabelRule
from meltano_lineage.singer import schemas
from meltano_lineage.singer.flattening import SEPARATOR, PropertyPath


def label(
    settings: Settings,
    dataset: Dataset,
    unselected: Iterable[str] = (),
    alias: DatasetName | None = None,
) -> None:
    """Globs ignore letter case, which loaders change. A later rule overrides an earlier one.

    A rule that matches the `alias` applies too.
    """
    if not (rules := _rules(settings, dataset, alias)):
        return
    by_folded: dict[str, list[str]] = {}
    for name in (*(column.name for column in dataset.columns or ()), *unselected):
        by_folded.setdefault(name.lower(), []).append(name)
    tags = list(dataset.tags)
    for rule in rules:
        found = matching(by_folded, rule.column.lower()) if rule.column else ()
        columns = [column for folded in found for column in by_folded[folded]]
        for column in columns if rule.column else (None,):
            tags += as_tags(rule.labels, column)
    dataset.tags = _last_of_each(tags)


def label_fields(
    settings: Settings,
    dataset: Dataset,
    columns: Mapping[str, JsonSchema],
    unselected: list[str],
    alias: DatasetName | None = None,
) -> list[str]:
    """Label the fields inside a stream's columns. Gives the `unselected` ones that got a label."""
    if not (rules := [rule for rule in _rules(settings, dataset, alias) if rule.column]):
        return []
    paths = [path for name, schema in columns.items() for path in _inside((name,), schema)]
    paths += (tuple(name.split(".")) for name in unselected)
    undeclared = [name for name, schema in columns.items() if _may_hold_any_field(schema)]
    tags = []
    for rule in rules:
        glob = (rule.column or "").lower()
        fields = [".".join(path) for path in paths if _names_field(glob, path)]
        outer, _, inner = glob.partition(".")
        fields += (f"{name}.{inner}" for name in undeclared if inner and name.lower() == outer)
        tags += [tag for field in fields for tag in as_tags(rule.labels, field)]
    dataset.tags = _last_of_each([*dataset.tags, *tags])
    labelled = {tag.column for tag in tags}
    return [name for name in unselected if name in labelled]


def open_labels(
    settings: Settings, dataset: Dataset, alias: DatasetName | None = None
) -> list[Tag]:
    """Where the columns are not known, any rule for a column may apply."""
    rules = _rules(settings, dataset, alias) if dataset.columns is None else ()
    return list(dict.fromkeys(t for rule in rules if rule.column for t in as_tags(rule.labels)))


def rules_naming(settings: Settings, *names: DatasetName | None) -> list[int]:
    """The positions of the rules whose `dataset` matches any of the names, in order."""
    folded = ((name.namespace.lower(), name.name.lower()) for name in names if name)
    return sorted({each for name in folded for each in settings.label_globs.matching(*name)})


def may_apply(rule: LabelRule, columns: Iterable[str] | None) -> bool:
    """`columns` has fields as `profile.ssn`. Where they are not known, any of them may exist."""
    if rule.column is None or columns is None:
        return True
    glob = rule.column.lower()
    return any(
        fnmatchcase(name.lower(), glob) or _names_field(glob, tuple(name.split(".")))
        for name in columns
    )


def as_tags(labels: Mapping[str, object], column: str | None = None) -> list[Tag]:
    return [Tag.of(key, value, column) for key, value in labels.items()]


def _rules(settings: Settings, dataset: Dataset, alias: DatasetName | None) -> list[LabelRule]:
    return [settings.labels[each] for each in rules_naming(settings, dataset.name, alias)]


def _last_of_each(tags: list[Tag]) -> list[Tag]:
    return list({(tag.column, tag.key): tag for tag in tags}.values())


def _inside(path: PropertyPath, schema: JsonSchema) -> Iterator[PropertyPath]:
    for name, child in schemas.properties(schema).items():
        yield (*path, name)
        yield from _inside((*path, name), child)
    for part in schemas.parts(schema):
        yield from _inside(path, part)


def _may_hold_any_field(schema: JsonSchema) -> bool:
    """A stream may also send JSON as text."""
    holders = {"object", "array", "string", UNTYPED}
    is_declared = any(_inside((), schema))
    return not is_declared and not holders.isdisjoint(schemas.type_name(schema).split("|"))


def _names_field(glob: str, path: PropertyPath) -> bool:
    """By its own name, its path or its flattened name, unless the glob names the whole column."""
    spellings = (path[-1], ".".join(path), SEPARATOR.join(path))
    is_whole = fnmatchcase(path[0].lower(), glob)
    return not is_whole and any(fnmatchcase(each.lower(), glob) for each in spellings)
