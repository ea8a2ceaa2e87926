"""A tap's catalog, reduced to each stream's place and its selected columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.errors import SetupError
from meltano_lineage.singer.schemas import MAX_STREAMS, outline, properties

MAX_CATALOG_BYTES = 2**30
MAX_REFERENCED = 500_000

Marks = dict[str, dict[str, Any]]
"""A stream's metadata by dotted breadcrumb; the stream's own is under the empty one."""


@dataclass(frozen=True)
class CatalogStream:
    id: str
    stream: str | None = None
    table_name: str | None = None
    schema_name: str | None = None
    database_name: str | None = None
    selected: bool = True
    keys: list[str] = field(default_factory=list)
    schema: JsonSchema = field(default_factory=dict)
    unselected: dict[str, JsonSchema] = field(default_factory=dict)
    """The top-level columns that selection removed. Some taps load them anyway."""
    deselected: bool = False
    """`select` leaves the stream out. `select_filter` and `--select` only narrow one run."""
    is_view: bool = False
    unselected_fields: list[str] = field(default_factory=list)
    """The fields that selection removed from inside columns, as `column.field`."""
    replication_keys: list[str] = field(default_factory=list)
    automatic: list[str] | None = None
    """The columns that `select` cannot remove. None where neither they nor those keys were kept."""
    is_supplied: bool = False
    """It is from the extractor's `catalog` file, to which Meltano applies no `select`."""


Catalog = dict[str, CatalogStream]


def streams_of(
    document: Mapping[str, Any], select: Callable[[dict[str, Marks]], None] | None = None
) -> Catalog:
    """A parsed catalog's streams by id. `select` may first change the marks that it has."""
    entries = {
        stream_id: entry
        for entry in document["streams"]
        if (stream_id := entry.get("tap_stream_id") or entry.get("stream"))
    }
    if len(entries) > MAX_STREAMS:
        raise SetupError(
            f"The catalog has more than {MAX_STREAMS:,} streams.",
            "Narrow the extractor's discovery.",
        )
    references = _References()
    marks = {stream_id: _marks(entry) for stream_id, entry in entries.items()}
    if select:
        select(marks)
    try:
        return {
            name: _stream(name, entry, marks[name], references) for name, entry in entries.items()
        }
    except RecursionError:
        raise SetupError(
            "The catalog is nested too deeply.", "Deselect the nested property."
        ) from None


def as_supplied(catalog: Catalog) -> Catalog:
    return {name: replace(entry, is_supplied=entry.selected) for name, entry in catalog.items()}


def is_selected(marks: dict[str, Any] | None, *, otherwise: bool) -> bool:
    """The Singer SDK's reading of one metadata entry whose parent is selected."""
    if not marks:
        return otherwise
    if marks.get("inclusion") in ("automatic", "unsupported"):
        return bool(marks["inclusion"] == "automatic")
    for key in ("selected", "selected-by-default"):
        if marks.get(key) is not None:
            return bool(marks[key])
    return otherwise


def _marks(entry: Mapping[str, Any]) -> Marks:
    marks = {
        ".".join(item.get("breadcrumb", ())): item.get("metadata") or {}
        for item in entry.get("metadata") or ()
    }
    if "" not in marks:  # Before metadata, taps read the flag from the stream or its schema.
        flags = (entry.get("selected"), (entry.get("schema") or {}).get("selected"))
        marks[""] = {"selected": False not in flags}
    return marks


def _stream(
    stream_id: str, entry: Mapping[str, Any], marks: Marks, references: _References
) -> CatalogStream:
    """A stream that is not selected keeps only its place: most of a large catalog is such."""
    own = marks[""]
    selected = is_selected(own, otherwise=False)
    whole = outline(references.resolved(entry.get("schema") or {})) if selected else {}
    keys = own.get("table-key-properties") or entry.get("key_properties")
    stream = CatalogStream(
        id=stream_id,
        stream=_text(entry.get("stream")),
        table_name=_text(entry.get("table_name")) or _text(own.get("table-name")),
        schema_name=_text(own.get("schema-name")),
        database_name=_text(own.get("database-name")) or _text(entry.get("database_name")),
        selected=selected,
        keys=_names(keys or own.get("view-key-properties")),
        replication_keys=_replication_keys(entry, own) if selected else [],
        schema=whole,
        deselected=not selected and _has_no_column_selected(entry, marks),
        is_view=own.get("is-view") is True or entry.get("is_view") is True,
    )
    return narrowed(stream, marks) if selected else stream


def narrowed(whole: CatalogStream, marks: Marks) -> CatalogStream:
    """A stream that has all its columns, with only those that the marks select."""
    schema = _select(whole.schema, marks)
    columns, kept = properties(whole.schema), properties(schema)
    return replace(
        whole,
        schema=schema,
        unselected={name: child for name, child in columns.items() if name not in kept},
        unselected_fields=_unselected_fields(whole.schema, schema),
        automatic=_automatic_columns(schema, marks),
    )


def _automatic_columns(schema: JsonSchema, marks: Marks) -> list[str]:
    """Meltano makes a column automatic if the tap gives it no metadata."""
    own = ((name, marks.get(f"properties.{name}")) for name in properties(schema))
    return [name for name, each in own if each is None or each.get("inclusion") == "automatic"]


def _unselected_fields(whole: JsonSchema, selected: JsonSchema) -> list[str]:
    columns = properties(whole)
    nested = ((name, kept) for name, kept in properties(selected).items() if "properties" in kept)
    return [field for name, kept in nested for field in _removed(name, columns[name], kept)]


def _removed(path: str, whole: JsonSchema, selected: JsonSchema) -> Iterator[str]:
    kept = properties(selected)
    for name, child in properties(whole).items():
        if name in kept:
            yield from _removed(f"{path}.{name}", child, kept[name])
        else:
            yield f"{path}.{name}"


def _replication_keys(entry: Mapping[str, Any], own: Mapping[str, Any]) -> list[str]:
    """A tap that forces incremental replication only lists the keys that it may use."""
    is_forced = own.get("forced-replication-method") == "INCREMENTAL"
    chosen = own.get("replication-key") or entry.get("replication_key")
    return _names(chosen or (is_forced and own.get("valid-replication-keys")))


def _names(value: object) -> list[str]:
    return [
        name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)
    ]


def _has_no_column_selected(entry: Mapping[str, Any], marks: Marks) -> bool:
    """Meltano's `select` marks a stream's properties too, and its filters mark only the stream."""
    columns = properties(entry.get("schema") or {})
    return {marks.get(f"properties.{name}", {}).get("selected") for name in columns} == {False}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _select(schema: JsonSchema, marks: Marks, prefix: str = "") -> JsonSchema:
    if "properties" not in schema:
        return schema
    kept = {}
    for name, child in schema["properties"].items():
        breadcrumb = f"{prefix}properties.{name}"
        if is_selected(marks.get(breadcrumb), otherwise=True):
            kept[name] = _select(child, marks, f"{breadcrumb}.")
    return {**schema, "properties": kept}


class _References:
    """Writes out a schema's local `$ref`s. One that leads back to itself keeps only its type."""

    def __init__(self) -> None:
        self._root: JsonSchema = {}
        self._written = 0  # For the whole catalog: a short stream can expand to any size.

    def resolved(self, root: JsonSchema) -> Any:
        self._root = root
        return self._resolve(root, ("#",))

    def _resolve(self, schema: Any, trail: tuple[str, ...]) -> Any:
        self._written += len(trail) > 1
        if self._written > MAX_REFERENCED:
            raise SetupError(
                f"The catalog's references expand to more than {MAX_REFERENCED:,} properties.",
                "Give its streams simpler schemas with the extractor's `schema` extra.",
            )
        if not isinstance(schema, dict):
            return schema
        if isinstance(reference := schema.get("$ref"), str):
            target = self._follow(reference)
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            if reference in trail:
                return {"type": target.get("type"), **beside}
            return self._resolve(target | beside, (*trail, reference))
        inner: JsonSchema = {}
        if isinstance(children := schema.get("properties"), dict):
            inner["properties"] = {k: self._resolve(v, trail) for k, v in children.items()}
        if "items" in schema:
            inner["items"] = self._resolve(schema["items"], trail)
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(branches := schema.get(key), list):
                inner[key] = [self._resolve(branch, trail) for branch in branches]
        return schema | inner if inner else schema

    def _follow(self, reference: str) -> JsonSchema:
        document, *pointer = reference.split("/")
        target: Any = self._root if document == "#" else None
        for part in pointer:
            key = part.replace("~1", "/").replace("~0", "~")
            target = target.get(key) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}
