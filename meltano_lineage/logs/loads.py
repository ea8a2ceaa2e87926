"""The tables and files that loaders name in their output."""

from __future__ import annotations

import re

from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.store.evidence.runs import LoggedLoad

_ANNOUNCED = re.compile(r"Loading (\d{1,18}) rows into '(.+)'")
_CONFIRMED = re.compile(r'Loading into (.+?): \{"inserts": (\d{1,18}), "updates": (\d{1,18})')
_WRITTEN = re.compile(r"Writing to destination file '(.+)'")
_UPLOADED = re.compile(r"Uploading .+? to bucket ([\w.-]+) at (.+?)(?: using .*)?$")
_NAME_PART = re.compile(r'"([^"]*)"|`([^`]*)`|([^."`]+)')
_STAGING = re.compile(r"stg_|tmp_|.*_temp$", re.IGNORECASE)
_MAX_LINE_LENGTH = 4096


class Load(Struct):
    """Loaders of the PipelineWise project log each batch twice: before and after loading it."""

    target: LoggedLoad
    announced: int | None = None
    confirmed: int | None = None


def parse_load(text: str) -> Load | None:
    if len(text) > _MAX_LINE_LENGTH:
        return None
    if found := _WRITTEN.search(text):
        return Load(LoggedLoad(path=found[1]))
    if found := _ANNOUNCED.search(text):
        return Load(_table(found[2]), announced=int(found[1]))
    if found := _CONFIRMED.search(text):
        return Load(_table(found[1]), confirmed=int(found[2]) + int(found[3]))
    if found := _UPLOADED.search(text):
        return Load(LoggedLoad(path=f"s3://{found[1]}/{found[2]}"))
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


def _table(name: str) -> LoggedLoad:
    database, schema, table = [None, None, None, *name_parts(name)][-3:]
    return LoggedLoad(database, schema, table)
