"""Whole processes, measured in turns so that a busy machine slows each alike."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

LINEAGE = (sys.executable, "-m", "meltano_lineage")
MELTANO = Path(sys.executable).with_name("meltano")
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_AMBIENT = ("MELTANO_", "OPENLINEAGE", "MARQUEZ_", "LINEAGE_", "PYTHONDONTWRITEBYTECODE")


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float


def measure(*command: str | Path, timed_inside: bool = False, status: int = 0) -> Cost:
    """Run a program. With `timed_inside`, its times are those that its call of `timed` prints.

    The peak is never below this process's own size, so keep large data out of it.
    """
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_AMBIENT)}
    variables["LINEAGE_ASSUME_UNCHANGED"] = "true"  # Generated files are newer than their runs.
    output = subprocess.PIPE if timed_inside else subprocess.DEVNULL
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=output, stderr=errors, env=variables) as process:
            printed = process.stdout.read() if process.stdout else b""
            _, ended, usage = os.wait4(process.pid, 0)
        wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
        if os.waitstatus_to_exitcode(ended) != status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()}")
    if timed_inside:
        wall, cpu = map(float, printed.split())
    return Cost(wall, cpu, usage.ru_maxrss * _RSS_UNIT / 1e6)


def timed(work: Callable[[], object]) -> None:
    """In a measured program: the part that counts."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(time.perf_counter() - wall, time.process_time() - cpu)


def compare(contenders: Mapping[str, Callable[[], Cost]], repeats: int) -> dict[str, Cost]:
    """The median cost of each."""
    rounds = [[contender() for contender in contenders.values()] for _ in range(repeats)]
    return {
        name: Cost(*map(median, zip(*costs, strict=True)))
        for name, costs in zip(contenders, zip(*rounds, strict=True), strict=True)
    }


def print_table(title: str, costs: Mapping[str, Cost], count: int = 0, unit: str = "") -> None:
    """A Markdown table. Speed is against the first row: by CPU, or with a `count` by wall time."""
    peer = next(iter(costs.values()))
    print_heading(
        title, ["", *[f"{unit} a second"] * bool(count), "Speed", "Wall s", "CPU s", "Peak MB"]
    )
    for name, (wall, cpu, peak) in costs.items():
        rates = (
            [f"{count / wall:,.0f}", f"{peer.wall / wall:.2f}x"]
            if count
            else [f"{peer.cpu / cpu:.2f}x"]
        )
        print_row([name, *rates, f"{wall:.2f}", f"{cpu:.2f}", f"{peak:.0f}"])


def print_heading(title: str, columns: list[str]) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print_row(["---", *["---:"] * (len(columns) - 1)])


@contextmanager
def serving(*command: str) -> Iterator[str]:
    """Run a program whose first line has its URL."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            urls = [word for word in process.stdout.readline().split() if "://" in word]
            yield urls[0].rstrip(".") if urls else sys.exit("The server did not start.")
        finally:
            process.terminate()


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
