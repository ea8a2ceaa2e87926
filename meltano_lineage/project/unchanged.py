"""Whether the project's files are still those that a run had."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from meltano_lineage.project.project import Project

_WRITTEN_IN_PLACE_SECONDS = 2


def changed_since(project: Project, moment: datetime, *extra_files: Path) -> Path | None:
    """The first of the project's config files, or of these, that may have changed since then."""
    times = _config_times(project) | {file: changed_at(project, file) for file in extra_files}
    return next((file for file, time in times.items() if time > moment.timestamp()), None)


def changed_at(project: Project, file: Path) -> float:
    """The inode's time counts too, as `mv` and `rsync` give a file an old time of writing."""
    with suppress(OSError):
        status = file.stat()
        return status.st_mtime if _is_copy(project) else max(status.st_mtime, status.st_ctime)
    return 0


@lru_cache(maxsize=1)
def _config_times(project: Project) -> dict[Path, float]:
    files = [*project.config_files, project.root / ".env", *project.root.glob("plugins/*/*.lock")]
    return {file: changed_at(project, file) for file in files}


@lru_cache(maxsize=1)
def _is_copy(project: Project) -> bool:
    """Copying a whole project renews every inode. It shows in files that only Meltano writes."""
    with suppress(OSError):
        catalogs = map(Path.stat, project.system_directory.glob("run/*/tap.properties.json"))
        return any(s.st_ctime - s.st_mtime > _WRITTEN_IN_PLACE_SECONDS for s in catalogs)
    return False
