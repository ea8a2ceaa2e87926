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
from benchmarks.recorded_logs import repeated

_LOOP = """
import json, sys
for line in open(sys.argv[1], "rb"):
    if metric := json.loads(line)["event"].partition("METRIC: ")[2]:
        try:
            json.loads(metric)
        except ValueError:  # An old tap's, written as Python's dict.
            pass
"""
# Our start-up and decoding, with no runs told apart, no text read and nothing stored.
_FLOOR = """
import sys, meltano_lineage.cli, meltano_lineage.history
from meltano_lineage.logs.lines import decode_line
from meltano_lineage.logs.metrics import MARKER, parse_metric
def add_up(lines):
    sums = {}
    for line in map(decode_line, lines):
        metric = line.metric_info
        if MARKER in line.event:
            metric = parse_metric(line.event.partition(MARKER)[2])
        if metric:
            key = line.name, metric.tags.stream, metric.metric
            sums[key] = sums.get(key, 0) + metric.value
add_up(open(sys.argv[1], "rb", 2**18))
"""
_SOURCE = tables(20, 20)
_LOGS = {
    "400 long runs, half of their lines metrics": (400, {"batches": 150}),
    "A DEBUG log that is mostly records": (20, {"records": 1000}),
    "10,000 short runs of 20 streams": (10_000, {}),
}
_RECORDED = {
    "Real runs with the SDK's structured logs": "v4-sdk-structured",
    "Real runs of five generations of the SDK": "v4-sdk-generations",
    "Real runs of PipelineWise's connectors": "v4-pipelinewise",
    "Real runs under Meltano 2.20": "v2-two-blocks-job",
}
_RECORDED_BYTES = 200_000_000


def main(repeats: int) -> None:
    for title, (runs, shape) in _LOGS.items():
        with TemporaryDirectory() as folder:
            project = SyntheticProject.create(Path(folder, "history"), _SOURCE, runs=0)
            for _ in range(runs):
                project.run(
                    _SOURCE, batches=shape.get("batches", 0), records=shape.get("records", 0)
                )
            _compare_first_reads(title, project.root, project.log, repeats)
            fresh = SyntheticProject.create(Path(folder, "fresh"), _SOURCE)
            contenders: dict[str, Callable[[], Cost]] = {
                "With no history": partial(_one_more, fresh),
                "On top of that history": partial(_one_more, project),
            }
            print_table("One new run", compare(contenders, 3 * repeats))
    for title, recording in _RECORDED.items():
        with TemporaryDirectory() as folder:
            root = Path(folder, recording)
            _compare_first_reads(title, root, repeated(recording, root, _RECORDED_BYTES), repeats)


def _compare_first_reads(title: str, root: Path, log: Path, repeats: int) -> None:
    contenders: dict[str, Callable[[], Cost]] = {
        "`json.loads` loop": partial(measure, sys.executable, "-c", _LOOP, log),
        "Only decoding, and adding up metrics": partial(measure, sys.executable, "-c", _FLOOR, log),
        "First read, summary": partial(_first_read, root, "table"),
        "First read, every event": partial(_first_read, root, "events"),
    }
    print_table(f"{title} ({log.stat().st_size / 1e6:,.0f} MB)", compare(contenders, repeats))


def _first_read(root: Path, output_format: str) -> Cost:
    shutil.rmtree(root / ".meltano" / "lineage", ignore_errors=True)
    return measure(*LINEAGE, "--project-dir", root, "--format", output_format)


def _one_more(project: SyntheticProject) -> Cost:
    project.run(_SOURCE)
    return measure(*LINEAGE, "--project-dir", project.root, "--format", "table")
