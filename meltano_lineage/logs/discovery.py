"""From what the user names to logs: each the set of one file and its rotated siblings."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from meltano_lineage.core.files import expand_glob, public_name, reading
from meltano_lineage.errors import SetupError

# `.1`, Python's `.2027-01-02_10-30`, logrotate's `-20270102` and the kubelet's
# `.20270102-103000`; each may be gzipped.
_ROTATED = re.compile(
    r"(?:\.(\d{1,6})|[.-]\d{4}-\d\d-\d\d[\d_-]*|-\d{8}[\d-]*|\.\d{8}-\d{6})?(?:\.gz)?$"
)


@dataclass(frozen=True)
class LogFile:
    name: str
    """Safe to store and show: it has no credentials and no query."""
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def age(self) -> tuple[bool, int, str]:
        """Sorts oldest first, as far as the name tells."""
        suffix = _ROTATED.search(self.name)
        return (not (suffix and suffix[0]), -int((suffix and suffix[1]) or 0), self.name)


@dataclass(frozen=True)
class Log:
    name: str
    files: Callable[[], list[LogFile]]
    """Lists the files as they are now."""


def find_logs(source: str, cleanup: ExitStack) -> list[Log]:
    if source == "-":
        return [_standard_input(cleanup)]
    return _remote(source) if "://" in source else _local(source)


def _stem(name: str) -> str:
    return _ROTATED.sub("", name, count=1)


def _local(source: str) -> list[Log]:
    path = Path(source).expanduser().absolute()
    if path.is_dir():
        raise SetupError(f"{source} is a folder.", "Name the log file, or a glob of log files.")
    names = [str(path)]
    if glob.has_magic(source) and not _siblings(_stem(os.path.normpath(path))):
        names = expand_glob(str(path))
    stems = dict.fromkeys(_stem(os.path.normpath(name)) for name in names)
    return [Log(stem, partial(_siblings, stem)) for stem in stems]


def _siblings(stem: str) -> list[LogFile]:
    files = []
    for name in sorted(glob.glob(f"{glob.escape(stem)}*")):  # noqa: PTH207
        path = Path(name)
        if _stem(name) == stem and path.is_file():
            files.append(_local_file(name, path))
    return files


def _local_file(name: str, path: Path) -> LogFile:
    return LogFile(name, path.stat().st_size, lambda: path.open("rb"))


def _standard_input(cleanup: ExitStack) -> Log:
    """Spooled to a private file, so that it has a cursor like any other log."""
    path = Path(cleanup.enter_context(TemporaryDirectory()), "stdin")
    with path.open("wb") as spool:
        shutil.copyfileobj(sys.stdin.buffer, spool)
    return Log("-", lambda: [_local_file("-", path)])


def _remote(url: str) -> list[Log]:
    import fsspec

    with reading(public_name(url)):
        filesystem, pattern = fsspec.core.url_to_fs(url)
        if "://" in pattern:  # HTTP, which cannot list siblings, and where `?` starts a query.
            found = {pattern: filesystem.info(pattern)}
        elif glob.has_magic(pattern):
            found = filesystem.glob(pattern, detail=True)
        else:
            listed = filesystem.glob(f"{_stem(pattern)}*", detail=True)
            found = {path: info for path, info in listed.items() if _stem(path) == _stem(pattern)}
    logs: dict[str, list[LogFile]] = {}
    for path, info in sorted(found.items()):
        if info["type"] == "file":
            name = public_name(filesystem.unstrip_protocol(path))
            file = LogFile(name, info.get("size") or 0, partial(filesystem.open, path, "rb"))
            logs.setdefault(_stem(name), []).append(file)
    return [Log(name, files.copy) for name, files in logs.items()]
