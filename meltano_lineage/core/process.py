"""Whether Meltano started this process, and how."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from psutil import Process


class MeltanoRun(NamedTuple):
    """The `meltano run` process of which this one is a block."""

    words: list[str]
    started: datetime

    def ran(
        self, started: datetime, plugins: Iterable[str | None], jobs: Mapping[str, list[list[str]]]
    ) -> bool:
        """Whether a run of these plugins was an earlier block of this same command."""
        named = {block.partition(":")[0] for block in self.blocks(jobs)}
        return started >= self.started and named.issuperset(plugins)

    def blocks(self, jobs: Mapping[str, list[list[str]]]) -> list[str]:
        """The command's words, with each job written out."""
        return [block for word in self.words for task in jobs.get(word, [[word]]) for block in task]


def under_meltano() -> bool:
    return "MELTANO_UTILITY_NAME" in os.environ


@cache
def meltano_run() -> MeltanoRun | None:
    """A block has the same variables and pipes as `meltano invoke`, but another parent."""
    if not under_meltano():
        return None
    import psutil

    try:
        for parent in psutil.Process().parents()[:3]:  # Windows puts launchers in between.
            words = parent.cmdline()
            if "invoke" in words:
                break
            if "run" in words:
                return MeltanoRun(words, started_at(parent))
    except psutil.Error:
        pass
    return None


def started_at(process: Process) -> datetime:
    """On Linux, psutil counts from a boot time in whole seconds, so it is up to a second early."""
    import psutil

    started = process.create_time()
    if sys.platform == "linux":
        started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return datetime.fromtimestamp(started, timezone.utc)
