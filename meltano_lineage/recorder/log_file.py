"""The JSON log that `initialize` adds: private, bounded, and shared by Meltano's processes.

No process waits for another. Each line is one append, a full file is renamed to a name that
nothing else has, and a process that still writes to it adds to a file that is still read.
"""

from __future__ import annotations

import logging
import os
import re
import stat
import sys
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import IO, Any

from meltano_lineage.recorder.log_filter import LogFilter

STAND_IN = "logging.handlers.RotatingFileHandler"
"""What the config names, and Meltano uses without the recorder. Unlike Python's other file
handlers it does not raise where it cannot open its file. Given no size, it does not rotate."""
NO_TRACEBACKS = "lineage_quiet"
"""The filter that turns off `logging.raiseExceptions`, which only the stand-in needs."""
DEFAULT_LIMITS = {"max_file_mb": 50, "max_total_mb": 250}
_ROTATED = re.compile(r"\.\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\d{6}_\d{10}")


def is_our_name(name: str) -> bool:
    """`initialize` adds a number where `lineage` is taken."""
    return name.rstrip("0123456789") == "lineage"


def is_stand_in(name: str, kind: object, max_bytes: object) -> bool:
    return is_our_name(name) and kind == STAND_IN and not max_bytes


def stand_ins(config: Any) -> dict[str, Any]:
    handlers = (config.get("handlers") or {}).items()
    return {n: h for n, h in handlers if is_stand_in(n, h.get("class"), h.get("maxBytes"))}


def replace_handlers(config: Any, root: Path | None) -> None:
    """Put a `LogFileHandler` in the place of the stand-in, in a config that is being configured."""
    for name, given in stand_ins(config).items():
        limits = {key: _limit(given.get(".") or {}, key) for key in DEFAULT_LIMITS}
        made = LogFileHandler(root / given["filename"], **limits) if root else logging.NullHandler()
        kept = {key: given[key] for key in ("formatter", "filters") if key in given}
        config["handlers"][name] = {"()": lambda made=made: made, "level": logging.DEBUG, **kept}
    if NO_TRACEBACKS in config["filters"]:
        logging.raiseExceptions = True


def _limit(attributes: dict[str, Any], key: str) -> float:
    value = attributes.get(key)
    return value if isinstance(value, (int, float)) and value > 0 else DEFAULT_LIMITS[key]


class LogFileHandler(logging.FileHandler):
    def __init__(self, path: Path, max_file_mb: float, max_total_mb: float) -> None:
        super().__init__(path, delay=True)
        self._path = Path(self.baseFilename)
        self._max_file, self._max_total = max_file_mb * 1e6, max_total_mb * 1e6
        self._filter = LogFilter()
        self._file: IO[bytes] | None = None
        self._warned = False

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if (kept := self._filter.reduce(record)) is not None:
                self._append(f"{self.format(kept)}\n".encode(errors="backslashreplace"))
        except Exception:
            self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """Warn once. Python would print a traceback and the line itself, for every line."""
        self._close_file()
        if not self._warned:
            self._warned, error = True, sys.exc_info()[1]
            reason = getattr(error, "strerror", None) or type(error).__name__
            logging.getLogger("meltano_lineage").warning(
                f"Cannot write to {self._path} ({reason}), so lineage may miss this run."
            )

    def close(self) -> None:
        self._close_file()
        super().close()

    def _append(self, line: bytes) -> None:
        file = self._current_file()
        if self._is_full(file):
            self._close_file()
            with suppress(OSError):  # Another process was first.
                self._rotate()
            file = self._current_file()
        if file.write(line) != len(line):
            raise OSError(None, "No space left")

    def _current_file(self) -> IO[bytes]:
        with suppress(FileNotFoundError):
            if self._file and os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())):
                return self._file
        self._close_file()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = file = open(self._path, "a+b", buffering=0, opener=_private)  # noqa: SIM115
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            if status.st_mode & stat.S_IRWXO:
                with suppress(OSError):  # It is another user's.
                    self._path.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXO)
            if status.st_size and file.seek(-1, os.SEEK_END) >= 0 and file.read(1) != b"\n":
                file.write(b"\n")  # A full disk cut the last line short.
        return file

    def _is_full(self, file: IO[bytes]) -> bool:
        return os.fstat(file.fileno()).st_size >= self._max_file

    def _rotate(self) -> None:
        path, now = self._path, datetime.now(timezone.utc)
        unique = int.from_bytes(os.urandom(4), "big")
        path.rename(f"{path}.{now:%Y-%m-%d_%H-%M-%S_%f}_{unique:010}")
        rotated = [
            file
            for file in path.parent.iterdir()
            if file.name.startswith(path.name) and _ROTATED.fullmatch(file.name, len(path.name))
        ]
        total = self._max_file  # What the next file will take.
        for age, file in enumerate(sorted(rotated, reverse=True)):
            with suppress(FileNotFoundError):
                total += file.stat().st_size
                if age and total > self._max_total:
                    file.unlink()

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                file.close()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o660)
