"""When each schedule was added or changed, since it cannot have been due before."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import datetime, timezone

from meltano_lineage.project import Project, Schedule
from meltano_lineage.store.database import Database

_DOCUMENT = "schedules"


def note_schedules(database: Database, project: Project) -> None:
    """Those that a new store finds may have been there for ever."""
    known = database.document(_DOCUMENT, dict[str, float])
    keys = [_key(each) for each in project.schedules]
    keys += (known or {}) if database.is_shared else ()  # Another worker may have other files.
    if known is None or known.keys() != set(keys):
        added = 0.0 if known is None else _last_change(project)
        database.save_document(_DOCUMENT, {key: (known or {}).get(key, added) for key in keys})


def added_at(database: Database, schedule: Schedule) -> datetime:
    known = database.document(_DOCUMENT, dict[str, float]) or {}
    return datetime.fromtimestamp(known.get(_key(schedule), 0), timezone.utc)


def _key(schedule: Schedule) -> str:
    return f"{schedule.name} {schedule.interval}"


def _last_change(project: Project) -> float:
    with suppress(OSError):
        return min(time.time(), max(path.stat().st_mtime for path in project.config_files))
    return time.time()
