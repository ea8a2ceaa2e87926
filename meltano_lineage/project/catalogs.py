"""The Singer catalog that Meltano left behind for an extractor, with its selection applied."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from meltano_lineage.project.documents import read_json
from meltano_lineage.project.plugin import Plugin
from meltano_lineage.project.project import Project
from meltano_lineage.project.selection import SelectRules
from meltano_lineage.singer.catalogs import MAX_CATALOG_BYTES, Catalog, streams_of

CATALOG_FILE = "tap.properties.json"


class _Metadata(TypedDict, total=False):
    breadcrumb: list[str]
    metadata: dict[str, Any] | None


class _Stream(TypedDict, total=False):
    tap_stream_id: str | None
    stream: str | None
    table_name: str | None
    database_name: str | None
    selected: Any
    key_properties: Any
    schema: dict[str, Any] | None
    metadata: list[_Metadata] | None


class _Document(TypedDict):
    streams: list[_Stream]


class CatalogFile(NamedTuple):
    path: Path
    selection: SelectRules | None = None
    """To apply in place of the file's own marks."""
    is_shared: bool = True
    """Whether a later run may have rewritten it."""

    def read(self) -> Catalog | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:  # A failed discovery has just deleted it.
            return None
        return _streams(self, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))


def find_catalog(
    project: Project, extractor: Plugin, *, state_id: str | None = None, run_id: str | None = None
) -> CatalogFile | None:
    """The run's own catalog, else the extractor's latest, else the one that `catalog:` names."""
    if run_id and (path := _run_catalog(project, state_id, run_id)):
        return CatalogFile(path, is_shared=False)
    selection, supplied = SelectRules.of(extractor), extractor.setting("_catalog")
    # A run in any environment, or in none, may have written the shared file.
    writers = [project.plugin(extractor.name, name) for name in (None, *project.environments)]
    path = project.system_directory / "run" / extractor.name / CATALOG_FILE
    same_source = all(w.setting("_catalog") == supplied for w in writers if w)
    if path.is_file() and (same_source or not supplied):
        trusted = same_source and all(SelectRules.of(w) == selection for w in writers if w)
        return CatalogFile(path, None if trusted else selection)
    if supplied and (path := project.root / str(supplied)).is_file():
        return CatalogFile(path, selection)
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


@lru_cache(maxsize=16)
def _streams(file: CatalogFile, _version: tuple[int, ...]) -> Catalog:
    return streams_of(read_document(file.path), file.selection.apply if file.selection else None)


def read_document(path: Path) -> Mapping[str, Any]:
    fix = "Run the extractor again, so that Meltano rewrites it."
    return read_json(path, _Document, fix, MAX_CATALOG_BYTES)
