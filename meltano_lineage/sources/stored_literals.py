"""Applies the rule for literals to stored jobs, since an earlier release kept more of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from meltano_lineage.core.datasets import Dataset, DatasetName, Origin
from meltano_lineage.core.literals import blank_label, blank_sql, spells
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.urls import without_tokens
from meltano_lineage.sql.model import PIVOTED, without_quoted


def without_literals(transform: Transform) -> Transform:
    """One that follows the rule already stays as it is."""
    sql = transform.sql and blank_sql(transform.sql)
    if sql and '"' in sql and any(t.name.namespace.startswith("sqlite") for t in transform.inputs):
        sql = without_quoted(sql, [*transform.inputs, *transform.outputs])
    outputs = [_unpivoted(output, sql or "") for output in transform.outputs]
    is_cut = any(new is not old for new, old in zip(outputs, transform.outputs, strict=True))
    return replace(
        transform,
        sql=sql,
        inputs=list(map(_blanked, transform.inputs)),
        outputs=list(map(_blanked, outputs)),
        location=transform.location and without_tokens(transform.location),
        learned=list(map(without_tokens, transform.learned)),
        gaps=[*transform.gaps, PIVOTED] if is_cut else transform.gaps,
    )


def with_blanked_copies(transforms: Iterable[Transform]) -> Iterator[Transform]:
    """Rename the reads and copies of a column that is named after its SQL. Give writers first."""
    blanked: dict[DatasetName, dict[str, str]] = {}

    def renamed(origin: Origin) -> Origin:
        name = blanked.get(origin.dataset, {}).get(origin.column)
        return replace(origin, column=name) if name else origin

    for transform in transforms:
        outputs = []
        for output in transform.outputs:
            names = blanked[output.name] = _own_names(output) | {
                name: new.column
                for name, origins in output.origins.items()
                for origin in origins
                if origin.column == name != (new := renamed(origin)).column
            }
            origins = {name: list(map(renamed, of)) for name, of in output.origins.items()}
            rows = list(map(renamed, output.row_origins))
            outputs.append(_renamed(replace(output, origins=origins, row_origins=rows), names))
        inputs = [_renamed(each, blanked.get(each.name, {})) for each in transform.inputs]
        yield replace(transform, inputs=inputs, outputs=outputs)


def _unpivoted(dataset: Dataset, sql: str) -> Dataset:
    """A pivot's columns aggregate one column on the condition of another."""
    if sql[:6].lower() == "insert" or "pivot" not in sql.lower() or not spells(sql, "pivot"):
        return dataset
    values = {
        name
        for name, origins in dataset.origins.items()
        if {"AGGREGATION", "CONDITIONAL"} <= {origin.kind for origin in origins}
        and not spells(sql, name)
        and not _is_aliased(name, sql)
    }
    if not values:
        return dataset
    return replace(
        dataset,
        columns=[column for column in dataset.columns or () if column.name not in values],
        origins={name: of for name, of in dataset.origins.items() if name not in values},
    )


def _is_aliased(name: str, sql: str) -> bool:
    """Whether it is the alias of a value joined to that of a measure."""
    joints = (at for at, letter in enumerate(name) if letter == "_")
    return any(spells(sql, name[:at]) and spells(sql, name[at + 1 :]) for at in joints)


def _blanked(dataset: Dataset) -> Dataset:
    origins = {name: list(map(_origin, of)) for name, of in dataset.origins.items()}
    return _renamed(replace(dataset, origins=origins), _own_names(dataset))


def _own_names(dataset: Dataset) -> dict[str, str]:
    """A column with no alias, or a chart's with no label, is named after its SQL."""
    names = {}
    for column in dataset.columns or ():
        origins = dataset.origins.get(name := column.name, ())
        if _is_chart(dataset.name.namespace, dataset.name.name):
            names[name] = blank_label(name)
        elif any(o.expression and o.expression.lower() == name.lower() for o in origins):
            names[name] = blank_sql(name)
    return {old: new for old, new in names.items() if new != old}


def _renamed(dataset: Dataset, names: dict[str, str]) -> Dataset:
    if not names:
        return dataset
    merged: dict[str, list[Origin]] = {}
    for name, origins in dataset.origins.items():
        merged.setdefault(names.get(name, name), []).extend(origins)
    columns = (replace(c, name=names.get(c.name, c.name)) for c in dataset.columns or ())
    unique = list({column.name: column for column in columns}.values())
    return replace(dataset, origins=merged, columns=dataset.columns and unique)


def _origin(origin: Origin) -> Origin:
    if _is_chart(origin.dataset.namespace, origin.dataset.name):
        return replace(origin, column=blank_label(origin.column))
    if origin.expression and (text := blank_sql(origin.expression)) != origin.expression:
        return replace(origin, expression=text)
    return origin


def _is_chart(namespace: str, name: str) -> bool:
    return namespace.startswith("superset:") and name.startswith("chart.")
