"""The logs of real runs in `tests/recordings`, repeated as if they had run every hour."""

from __future__ import annotations

import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

_RECORDINGS = Path(__file__).parent.parent / "tests" / "recordings" / "runs"
_UUID_END = re.compile(r"(?<=-[0-9a-f]{4}-[0-9a-f]{6})[0-9a-f]{6}")
_HOUR = re.compile(r'(?<="timestamp": ")\d{4}-\d\d-\d\dT\d\d')


def repeated(recording: str, root: Path, size: int) -> Path:
    """Copy a recorded project to `root`, and give its log, grown to about `size` bytes."""
    shutil.copytree(_RECORDINGS / recording, root)
    log = root / "logs" / "meltano.jsonl"
    text = log.read_text(encoding="utf-8")
    with log.open("w", encoding="utf-8") as file:
        for hours in range(size // len(text), 0, -1):
            file.write(_earlier(text, hours))
    return log


def _earlier(text: str, hours: int) -> str:
    """With run ids of its own."""

    def moved(hour: re.Match[str]) -> str:
        moment = datetime.fromisoformat(hour[0]) - timedelta(hours=hours)
        return moment.isoformat(timespec="hours")

    return _HOUR.sub(moved, _UUID_END.sub(f"{hours:06x}", text))
