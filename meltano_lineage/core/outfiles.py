"""Keeps `-o` from replacing a file that is no earlier output."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from meltano_lineage.errors import UsageError

_PROJECT_FILE = re.compile(
    r"\.env(\..*)?|\.gitignore|.*\.(env|ya?ml|toml|lock|sql|py|csv|db|db-wal|db-shm|duckdb|sqlite3?)"
    r"|.*\.(md|rst|sh|ini|cfg|conf|parquet)|.*\.log([.-].*)?|.*\.jsonl\..*gz|Dockerfile|Makefile"
    r"|(.*[._-])?(catalog|config|properties|state|manifest|run_results)\.json",
    re.IGNORECASE,
)
_DATABASE = re.compile(rb"SQLite format 3\0|.{8}DUCK", re.DOTALL)
_LOG_LINE = re.compile(rb'\{(?=.*"(event|message)": )(?=.*"(level|severity)": )(?!.*"eventTime")')


def require_unread(path: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse a file that the same command reads."""
    if path and path.resolve() in {Path(file).resolve() for file in inputs if file}:
        raise UsageError(f"{path} is being read.", "Choose another file.")


def require_replaceable(path: Path) -> None:
    """Refuse config, code, data, databases and Meltano's logs, also through a link."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                head = file.readline(4096)
            names = (path.name, path.resolve().name)
            is_named = any(map(_PROJECT_FILE.fullmatch, names)) and not head.startswith(b'{"event')
            if is_named or _DATABASE.match(head) or _LOG_LINE.match(head):
                raise UsageError(
                    f"{path} is not an earlier output, so it is left as it is.",
                    "Choose another file, or delete that one first.",
                )
