"""The page for 2,000 datasets of 50 columns: writing it, opening it in Chromium, and using it."""

from __future__ import annotations

import json
import random
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import LINEAGE, compare, measure, print_table

_LOADS = "import json, sys; events = [json.loads(line) for line in open(sys.argv[1], 'rb')]"
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# Each layer: its datasets, and how many of the layer before each one reads.
_LAYERS = {
    "source": (400, 0),
    "raw": (400, 1),
    "staging": (400, 1),
    "core": (400, 3),
    "marts": (400, 2),
}
_COLUMNS = [f"column_{n}" for n in range(50)]


def main(repeats: int) -> None:
    chromium = shutil.which("chromium") or sys.exit("This benchmark needs chromium on PATH.")
    with TemporaryDirectory() as folder:
        events, report = Path(folder, "events.json"), Path(folder, "lineage.html")
        with events.open("w") as stream:
            stream.writelines(f"{json.dumps(event)}\n" for event in warehouse())
        writers = {
            "`json.loads`": partial(measure, sys.executable, "-c", _LOADS, events),
            "`report`": partial(measure, *LINEAGE, "report", "--load", events, "-o", report),
        }
        costs = compare(writers, repeats)
        sizes = [f"{path.stat().st_size / 1e6:.1f} MB" for path in (report, events)]
        print_table("Writing a page of {} from {} of events".format(*sizes), costs, 1, "Pages")

        seconds = defaultdict(list)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            for _ in range(repeats):
                with browser.new_page(viewport={"width": 1600, "height": 900}) as page:
                    for name, step in _steps(page, report.as_uri()).items():
                        began = time.perf_counter()
                        step()
                        page.evaluate(_PAINTED)
                        seconds[name].append(time.perf_counter() - began)
    print("\n### In Chromium, until painted\n\n| | Wall s |\n| --- | ---: |")
    for name, times in seconds.items():
        print(f"| {name} | {median(times):.2f} |")


def _steps(page: Page, address: str) -> dict[str, Callable[[], object]]:
    def selecting(action: Callable[[], object], title: str) -> None:
        action()
        page.wait_for_function("title => document.title.startsWith(title)", arg=title)

    def show_runs() -> None:
        page.keyboard.press("r")
        page.wait_for_selector(".run")

    enter = partial(page.keyboard.press, "Enter")
    hub = partial(page.goto, f"{address}#dataset=dw.staging.table_0")
    return {
        "Open": partial(page.goto, address),
        "Search 100,000 columns": partial(page.fill, "#search", "staging.table_0.column_7"),
        "Trace a column of the most used table": partial(selecting, enter, "table_0.column_7 "),
        "Trace that whole table": partial(selecting, hub, "table_0 "),
        "Zoom": partial(page.keyboard.press, "+"),
        "Show 1,600 runs": show_runs,
    }


def warehouse() -> Iterator[dict[str, Any]]:
    """One run for each table. Half of the joins go to a few tables, as in a star schema."""
    chance = random.Random(0)
    above: list[str] = []
    for layer, (count, reads) in _LAYERS.items():
        names = [f"dw.{layer}.table_{n}" for n in range(count)]
        for index, name in enumerate(names if reads else ()):
            joined = [chance.choice(chance.choice((above, above[:5]))) for _ in range(reads - 1)]
            yield _run(name, list(dict.fromkeys([above[index], *joined])))
        above = names


def _run(output: str, inputs: list[str]) -> dict[str, Any]:
    def named(name: str) -> dict[str, Any]:
        return {"namespace": "postgres://warehouse:5432", "name": name}

    def origin(name: str, column: str, kind: str, subtype: str) -> dict[str, Any]:
        expression = None if subtype == "IDENTITY" else f"COALESCE({name}.{column}, 0)"
        step = {"type": kind, "subtype": subtype, "description": expression}
        return named(name) | {"field": column, "transformations": [step]}

    subtype = "IDENTITY" if len(inputs) == 1 else "TRANSFORMATION"
    fields = {
        column: {"inputFields": [origin(name, column, "DIRECT", subtype) for name in inputs[:2]]}
        for column in _COLUMNS
    }
    joins = [origin(name, _COLUMNS[0], "INDIRECT", "JOIN") for name in inputs[1:]]
    schema = {"schema": {"fields": [{"name": column, "type": "integer"} for column in _COLUMNS]}}
    lineage = {"columnLineage": {"fields": fields, "dataset": joins}}
    return {
        "eventType": "COMPLETE",
        "eventTime": "2026-01-01T00:00:00Z",
        "run": {"runId": output},
        "job": {"namespace": "meltano", "name": output},
        "inputs": [named(name) | {"facets": schema} for name in inputs],
        "outputs": [named(output) | {"facets": schema | lineage}],
    }
