"""Graph queries on 2,000 datasets of 50 columns, beside `json.loads` of the same events."""

from __future__ import annotations

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import LINEAGE, compare, measure, print_table
from benchmarks.projects import SyntheticProject, tables

_LOADS = "import json, sys; events = [json.loads(line) for line in open(sys.argv[1], 'rb')]"
_COLUMN = "public.table_500.column_7"
_HISTORY = 50


def main(repeats: int) -> None:
    with TemporaryDirectory() as folder:
        source, events = tables(1000, 50), Path(folder, "events.json")
        short = SyntheticProject.create(Path(folder, "short"), source).root
        long = SyntheticProject.create(Path(folder, "long"), source).root
        project = SyntheticProject(long, runs=1)
        for _ in range(_HISTORY - 1):
            project.run(source)
        subprocess.run([*LINEAGE, "--project-dir", short, "-o", events], check=True)
        measure(*LINEAGE, "--project-dir", long, "list")
        ours = partial(partial, measure, *LINEAGE)
        costs = compare(
            {
                "`json.loads`": partial(measure, sys.executable, "-c", _LOADS, events),
                "`down --load`": ours("down", _COLUMN, "--load", events),
                "`list --load`": ours("list", "--load", events),
                "`down`, 1 run in the store": ours("down", _COLUMN, "--project-dir", short),
                f"`down`, {_HISTORY} runs in the store": ours(
                    "down", _COLUMN, "--project-dir", long
                ),
                "`diff` of two such files": ours("diff", events, events),
            },
            repeats,
        )
        size = events.stat().st_size / 1e6
        print_table(f"2,000 datasets of 50 columns ({size:.0f} MB of events)", costs)
