"""Events a second to a server that answers at once, and one large run into a real Marquez."""

from __future__ import annotations

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import LINEAGE, Cost, compare, measure, print_table, serving
from benchmarks.projects import SyntheticProject, tables

RUNS, STREAMS = 100, 10
PEERS = (sys.executable, "-m", "benchmarks.publishing_peers")


def main(repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with serving(*PEERS, "serve") as url:
            for columns in (5, 50):
                _against_the_client(Path(folder, str(columns)), columns, url, repeats)
        _into_marquez(Path(folder, "marquez"), repeats)


def _against_the_client(root: Path, columns: int, url: str, repeats: int) -> None:
    SyntheticProject.create(root, tables(STREAMS, columns), RUNS)
    events = root / "events.jsonl"
    measure(*LINEAGE, "--project-dir", root, "--outfile", events)
    with events.open("rb") as lines:
        count = sum(1 for _ in lines)
    contenders = {
        "`OpenLineageClient.emit`": partial(
            measure, *PEERS, "emit", events, url, timed_inside=True
        ),
        "Delivery from the store": partial(
            measure, *PEERS, "deliver", root, url, timed_inside=True
        ),
        "`--publish`, whole command": partial(_first_publish, root, url),
    }
    title = f"{count:,} events, streams of {columns} columns"
    print_table(title, compare(contenders, repeats), count, "Events")


def _into_marquez(folder: Path, repeats: int) -> None:
    """Each round is the pipeline's next run, so only the first creates the datasets."""
    source = tables(50, 50)
    project = SyntheticProject.create(folder, source, runs=0)
    with serving(sys.executable, "-m", "tests.support.marquez", "--port", "0") as url:

        def next_run() -> Cost:
            project.run(source)
            return measure(*LINEAGE, "--project-dir", folder, "--publish", "--url", url)

        costs = {"First run": next_run()} | compare({"A later run": next_run}, repeats)
    print_table("50 streams of 50 columns into Marquez", costs, 2 + 2 * len(source), "Events")


def _first_publish(root: Path, url: str) -> Cost:
    shutil.rmtree(root / ".meltano" / "lineage")
    return measure(*LINEAGE, "--project-dir", root, "--publish", "--url", url)
