"""The first read of large logs, beside a loop that only parses them, and one more run on top."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import LINEAGE, Cost, compare, measure, print_table
from benchmarks.projects import SyntheticProject, tables

_LOOP = """
import json, sys
for line in open(sys.argv[1], "rb"):
    if metric := json.loads(line)["event"].partition("METRIC: ")[2]:
        json.loads(metric)
"""
_SOURCE = tables(20, 20)
_LOGS = {
    "400 long runs, half of their lines metrics": (400, {"batches": 150}),
    "A DEBUG log that is mostly records": (20, {"records": 1000}),
    "10,000 short runs of 20 streams": (10_000, {}),
}


def main(repeats: int) -> None:
    for title, (runs, shape) in _LOGS.items():
        with TemporaryDirectory() as folder:
            project = SyntheticProject.create(Path(folder, "history"), _SOURCE, runs=0)
            for _ in range(runs):
                project.run(
                    _SOURCE, batches=shape.get("batches", 0), records=shape.get("records", 0)
                )
            contenders: dict[str, Callable[[], Cost]] = {
                "`json.loads` loop": partial(measure, sys.executable, "-c", _LOOP, project.log),
                "First read, summary": partial(_first_read, project, "table"),
                "First read, every event": partial(_first_read, project, "events"),
            }
            print_table(
                f"{title} ({project.log.stat().st_size / 1e6:,.0f} MB)",
                compare(contenders, repeats),
            )
            fresh = SyntheticProject.create(Path(folder, "fresh"), _SOURCE)
            contenders = {
                "With no history": partial(_one_more, fresh),
                "On top of that history": partial(_one_more, project),
            }
            print_table("One new run", compare(contenders, 3 * repeats))


def _first_read(project: SyntheticProject, output_format: str) -> Cost:
    shutil.rmtree(project.root / ".meltano" / "lineage", ignore_errors=True)
    return measure(*LINEAGE, "--project-dir", project.root, "--format", output_format)


def _one_more(project: SyntheticProject) -> Cost:
    project.run(_SOURCE)
    return measure(*LINEAGE, "--project-dir", project.root, "--format", "table")
