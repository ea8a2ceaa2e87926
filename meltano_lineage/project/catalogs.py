"""The Singer catalog that Meltano left behind for an extractor, with its selection applied."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import read_json
from meltano_lineage.project.plugin import Plugin
from meltano_lineage.project.project import Project
from meltano_lineage.project.selection import Marks, SelectRules, is_selected
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.schemas import MAX_STREAMS, outline, properties

CATALOG_FILE = "tap.properties.json"
MAX_CATALOG_BYTES = 2**30
MAX_REFERENCED = 500_000


Catalog = dict[str, CatalogStream]


class _Metadata(Struct, gc=False):
    breadcrumb: list[str] = []
    metadata: dict[str, Any] | None = None


class _Stream(Struct, gc=False):
    tap_stream_id: str | None = None
    stream: str | None = None
    table_name: str | None = None
    database_name: str | None = None
    selected: Any = None
    key_properties: Any = None
    schema: dict[str, Any] | None = None
    metadata: list[_Metadata] | None = None


class _File(Struct):
    streams: list[_Stream]


def read_catalog(
    project: Project, extractor: Plugin, *, state_id: str | None = None, run_id: str | None = None
) -> Catalog | None:
    """The run's own catalog, else the extractor's latest, else the one that `catalog:` names."""
    if run_id and (path := _run_catalog(project, state_id, run_id)):
        return _read(path, None)
    selection, supplied = SelectRules.of(extractor), extractor.setting("_catalog")
    # A run in any environment, or in none, may have written the shared file.
    writers = [project.plugin(extractor.name, name) for name in (None, *project.environments)]
    path = project.system_directory / "run" / extractor.name / CATALOG_FILE
    same_source = all(w.setting("_catalog") == supplied for w in writers if w)
    if path.is_file() and (same_source or not supplied):
        trusted = same_source and all(SelectRules.of(w) == selection for w in writers if w)
        return _read(path, None if trusted else selection)
    if supplied and (path := project.root / str(supplied)).is_file():
        return _read(path, selection)
    return None


def _run_catalog(project: Project, state_id: str | None, run_id: str) -> Path | None:
    """`el` keeps one in a folder named for the state id, less the punctuation it dislikes."""
    runs = project.system_directory / "run" / "elt"
    if not re.fullmatch(r"[\w-]+", run_id):
        return None
    found = list(runs.glob(f"*/{run_id}/{CATALOG_FILE}"))
    if len(found) > 1:  # `--run-id` lets pipelines share an id.
        found = [path for path in found if _letters(path.parts[-3]) == _letters(state_id or "")]
    return found[0] if len(found) == 1 else None


def _letters(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", name)


def _read(path: Path, selection: SelectRules | None) -> Catalog | None:
    try:
        status = path.stat()
    except FileNotFoundError:  # A failed discovery has just deleted it.
        return None
    return _streams(path, selection, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=16)
def _streams(
    path: Path, selection: SelectRules | None, _version: tuple[int, ...]
) -> dict[str, CatalogStream]:
    fix = "Run the extractor again, so that Meltano rewrites it."
    entries = {
        stream_id: entry
        for entry in read_json(path, _File, fix, MAX_CATALOG_BYTES).streams
        if (stream_id := entry.tap_stream_id or entry.stream)
    }
    if len(entries) > MAX_STREAMS:
        raise SetupError(
            f"{path} has more than {MAX_STREAMS:,} streams.", "Narrow the extractor's discovery."
        )
    references = _References()
    marks = {stream_id: _marks(entry) for stream_id, entry in entries.items()}
    if selection:
        selection.apply(marks)
    try:
        return {
            name: _stream(name, entry, marks[name], references) for name, entry in entries.items()
        }
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply.", "Deselect the nested property.") from None


def _marks(entry: _Stream) -> Marks:
    marks = {".".join(item.breadcrumb): item.metadata or {} for item in entry.metadata or ()}
    if "" not in marks:  # Before metadata, taps read the flag from the stream or its schema.
        flags = (entry.selected, (entry.schema or {}).get("selected"))
        marks[""] = {"selected": False not in flags}
    return marks


def _stream(stream_id: str, entry: _Stream, marks: Marks, references: _References) -> CatalogStream:
    own = marks[""]
    selected = is_selected(own, otherwise=False)
    whole = outline(references.resolved(entry.schema or {}))
    schema = _select(whole, marks, "") if selected else {**whole, "properties": {}}
    kept = properties(schema)
    keys = own.get("table-key-properties") or entry.key_properties
    return CatalogStream(
        id=stream_id,
        stream=entry.stream,
        table_name=entry.table_name or _text(own.get("table-name")),
        schema_name=_text(own.get("schema-name")),
        database_name=_text(own.get("database-name")) or entry.database_name,
        selected=selected,
        keys=[key for key in keys if isinstance(key, str)] if isinstance(keys, list) else [],
        schema=schema,
        unselected={name: child for name, child in properties(whole).items() if name not in kept},
    )


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _select(schema: JsonSchema, marks: Marks, prefix: str) -> JsonSchema:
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
