"""Every field that the store holds, by its path in the JSON. Class names are not part of it."""

from datetime import datetime

import msgspec
from msgspec import inspect

from meltano_lineage.core.transforms import Transform
from meltano_lineage.events.parents import Parent
from meltano_lineage.logs.reader import ReaderState
from meltano_lineage.sources.dbt.catalog_choice import KeptCatalogs
from meltano_lineage.sources.dbt.planning.known import KnownDbt
from meltano_lineage.sources.pipelines.planning.discovered import Discovered
from meltano_lineage.sources.pipelines.planning.known import KnownPipeline
from meltano_lineage.sql.cache import _Analysis
from meltano_lineage.store.evidence.dbt import DbtRun, DbtSetup
from meltano_lineage.store.evidence.definitions import DefinitionSetup, Version
from meltano_lineage.store.evidence.pipelines import Setup
from meltano_lineage.store.evidence.runs import PipelineRun
from meltano_lineage.store.evidence.tables import FilledTables
from meltano_lineage.store.marquez_notes import ColumnTypes, DatasetTags

ROOTS = {
    "runs.body(pipeline)": PipelineRun,
    "runs.body(dbt)": DbtRun,
    "runs.body(definition)": Version,
    "runs.parent": Parent,
    "setups.body(pipeline)": Setup,
    "setups.body(dbt)": DbtSetup,
    "setups.body(definition)": DefinitionSetup,
    "filled.body(tables)": FilledTables,
    "documents(log reader)": ReaderState,
    "documents(dry runs)": dict[str, datetime],
    "documents(logs swept)": int,
    "documents(definitions)": tuple[float, float],
    "documents(analyses)": dict[str, _Analysis],  # Each is stored compressed.
    "documents(dbt catalogs)": KeptCatalogs,
    "documents(superset reading)": bool,
    "documents(marquez tags)": list[DatasetTags],
    "documents(marquez types)": ColumnTypes,
    "documents(schedules)": dict[str, float],
    "documents(rows)": dict[str, list[int | None]],
}
SNAPSHOT_ROOTS = {
    "catalogs": Discovered,
    "pipelines": list[KnownPipeline],
    "tables": dict[str, FilledTables],
    "dbt": KnownDbt,
    "superset": list[Transform],
}


def described_fields():
    """One line for each field: its path, its type and its default."""
    for name, root in ROOTS.items():
        yield from described(name, root)


def described(name, root):
    return _describe(name, inspect.type_info(root))


def described_tables(database):
    """One line for each table, column and index. ALTER TABLE can give the same as CREATE TABLE."""
    objects = "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY tbl_name, name"
    for kind, name, sql in database.rows(objects):
        if kind != "table":
            yield " ".join(sql.split())
            continue
        yield f"TABLE {name}" + " WITHOUT ROWID" * ("WITHOUT ROWID" in sql)
        for _, column, declared, required, default, key in database.rows(
            f"PRAGMA table_info({name})"
        ):
            traits = {"NOT NULL": required, f"DEFAULT {default}": default, f"KEY {key}": key}
            yield " ".join([f"COLUMN {name}.{column}", declared, *filter(traits.get, traits)])


def _describe(path, kind, default="required"):
    yield f"{path}: {_type(kind)}, {default}"
    yield from _inside(path, kind)


def _inside(path, kind):
    match kind:
        case inspect.StructType() | inspect.DataclassType() | inspect.NamedTupleType():
            for field in kind.fields:
                yield from _describe(f"{path}.{field.encode_name}", field.type, _default(field))
        case inspect.UnionType():
            for member in kind.types:
                yield from _inside(path, member)
        case inspect.CollectionType():
            yield from _inside(f"{path}[]", kind.item_type)
        case inspect.TupleType():
            for index, item in enumerate(kind.item_types):
                yield from _inside(f"{path}[{index}]", item)
        case inspect.DictType():
            yield from _inside(f"{path}{{}}", kind.value_type)


def _default(field):
    if field.required:
        return "required"
    value = field.default if field.default is not msgspec.NODEFAULT else field.default_factory()
    return f"default {msgspec.json.encode(value).decode()}"


def _type(kind):
    match kind:
        case inspect.StructType():
            shape = "array" if kind.array_like else "object"
            return f"{shape}({kind.tag_field}={kind.tag})" if kind.tag else shape
        case inspect.DataclassType():
            return "object"
        case inspect.NamedTupleType():
            return f"array({', '.join(field.name for field in kind.fields)})"
        case inspect.UnionType():
            return " | ".join(sorted(map(_type, kind.types)))
        case inspect.CollectionType():
            return f"list[{_type(kind.item_type)}]"
        case inspect.TupleType():
            return f"tuple[{', '.join(map(_type, kind.item_types))}]"
        case inspect.DictType():
            return f"dict[{_type(kind.key_type)}, {_type(kind.value_type)}]"
        case inspect.LiteralType():
            return " | ".join(sorted(map(repr, kind.values)))
    return type(kind).__name__.removesuffix("Type").lower()
