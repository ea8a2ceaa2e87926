"""The tables and files that loaders name in their output."""

from __future__ import annotations

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.store.evidence.runs import LoggedLoad

_ANNOUNCED = re.compile(r"Loading (\d{1,18}) rows into '(.+)'")
_CONFIRMED = re.compile(r'Loading into (.+?): \{"inserts": (\d{1,18}), "updates": (\d{1,18})')
_WRITTEN = re.compile(r"(?:\| target-csv\.(.+?) +\| )?Writing to destination file '(.+)'")
_UPLOADED = re.compile(r"Uploading (.+?) to bucket ([\w.-]+) at (.+?)(?: using .*)?$")
_UPLOADED_STREAM = re.compile(r"([^/]+)-\d{8}T\d{6}\.csv(?:\.gz)?")
# These two name a file in the stream's own folder, of which only the folder is kept.
_SINGER_FILE = re.compile(r"Writing to file: (.+)/[^/]+\.singer\.gz$")
_S3_KEY = re.compile(r"(?:^|\| )key: ([\w.-]+/.+)/[\d-]*\.(?:jsonl?|parquet)\.gz$")
_DATE_FOLDERS = re.compile(r"/(?:year=)?20\d\d(?:(?:/(?:[a-z]+=)?\d\d){1,5}(?:/[a-z=]*\d+)?)?$")
_NAME_PART = re.compile(r'"([^"]*)"|`([^`]*)`|([^."`]+)')
_STAGING = re.compile(r"stg_|tmp_|.*_temp$", re.IGNORECASE)
_MAX_LINE_LENGTH = 4096


class Load(Struct):
    """Loaders of the PipelineWise project log each batch twice: before and after loading it."""

    target: LoggedLoad
    announced: int | None = None
    confirmed: int | None = None


def may_name_load(head: str) -> bool:
    """A quick test of a line's start, which spares most lines `parse_load`."""
    return "oading" in head or "Writing to " in head or "key: " in head


def parse_load(text: str, logger: str | None = None) -> Load | None:
    if len(text) > _MAX_LINE_LENGTH:
        return None
    if found := _WRITTEN.search(text):
        stream = found[1] or (logger or "").partition("target-csv.")[2]
        return Load(LoggedLoad(path=found[2], stream=stream or None))
    if found := _ANNOUNCED.search(text):
        return Load(_table(found[2]), announced=int(found[1]))
    if found := _CONFIRMED.search(text):
        return Load(_table(found[1]), confirmed=int(found[2]) + int(found[3]))
    if found := _UPLOADED.search(text):
        local = _UPLOADED_STREAM.fullmatch(found[1].rpartition("/")[2])
        return Load(
            LoggedLoad(path=f"s3://{found[2]}/{found[3]}", stream=local[1] if local else None)
        )
    if found := _SINGER_FILE.search(text):
        return Load(LoggedLoad(path=found[1]))
    if found := _S3_KEY.search(text):
        return Load(LoggedLoad(path=f"s3://{_DATE_FOLDERS.sub('', found[1])}"))
    return None


def add_load(loads: dict[str, Load], load: Load) -> None:
    target = load.target
    key = target.path or f"{target.database}\t{target.schema}\t{target.table}"
    total = loads.setdefault(key, Load(target))
    if load.announced is not None:
        total.announced = (total.announced or 0) + load.announced
    if load.confirmed is not None:
        total.confirmed = (total.confirmed or 0) + load.confirmed


def logged_loads(loads: dict[str, Load], *, complete: bool) -> list[LoggedLoad]:
    """Announced rows count only once the run is complete, and never for a staging table."""
    found = []
    for load in loads.values():
        if load.confirmed is not None:
            found.append(replace(load.target, rows=load.confirmed))
        elif not is_staging(load.target.table or ""):
            found.append(replace(load.target, rows=load.announced if complete else None))
    return found


def is_staging(table: str) -> bool:
    return bool(_STAGING.match(table))


def name_parts(name: str) -> tuple[str, ...]:
    return tuple("".join(groups) for groups in _NAME_PART.findall(name))


@lru_cache(maxsize=1024)
def _table(name: str) -> LoggedLoad:
    database, schema, table = [None, None, None, *name_parts(name)][-3:]
    return LoggedLoad(database, schema, table)
