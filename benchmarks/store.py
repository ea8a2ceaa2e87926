"""A shared store on PostgreSQL: workers at once, and a step after a year of history."""

from __future__ import annotations

import json
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from benchmarks.harness import LINEAGE, Cost, compare, measure, print_heading, print_row, serving
from benchmarks.projects import FIRST_RUN, SyntheticProject, Tables, tables
from tests.support.postgres import running_postgres

_WORKERS, _RUNS_EACH = 16, 3
_YEAR = 365 * 24
_COPIES = f"generate_series(1, {_YEAR}) AS hour"
# The one stored run, once for each hour of the year before it, with its row in every table.
_FILL = f"""
SET search_path = year;
INSERT INTO runs SELECT id || hour, kind, job, environment, started - 3600 * hour, result, visiting,
    setup, parent, convert_to(replace(convert_from(body, 'UTF8'), id, id || hour), 'UTF8')
FROM runs, {_COPIES} ORDER BY hour DESC;
INSERT INTO settled SELECT destination, run || hour FROM settled, {_COPIES};
INSERT INTO documents SELECT regexp_replace(key, '[0-9a-f]{{32}}', md5(hour::text)), body
FROM documents, {_COPIES} WHERE key LIKE 'closed log %' AND hour <= 30 * 24;
ANALYZE
"""


def main(repeats: int) -> None:
    with TemporaryDirectory() as folder, running_postgres() as server:
        _workers_at_once(Path(folder), f"{server.url}?schema=workers")
        _after_a_year(Path(folder), server, 3 * repeats)


def _container(root: Path, source: Tables, hours_ago: range, store: str) -> SyntheticProject:
    """A fresh disk, on which the runs of those hours have been logged."""
    shutil.rmtree(root, ignore_errors=True)
    project = SyntheticProject.create(root, source, runs=0)
    config = json.loads((path := root / "meltano.yml").read_text())
    config["plugins"]["utilities"][0]["config"] = {"retention_days": 366, "store": store or None}
    path.write_text(json.dumps(config))
    for ago in hours_ago:
        project.runs = (datetime.now(timezone.utc) - FIRST_RUN) // timedelta(hours=1) - ago
        project.run(source)
    return project


def _step(project: SyntheticProject, url: str) -> Cost:
    return measure(*LINEAGE, "--project-dir", project.root, "--publish", "--url", url)


def _workers_at_once(folder: Path, store: str) -> None:
    source, runs = tables(10, 10), _WORKERS * _RUNS_EACH
    projects = [
        _container(folder / str(n), source, range(runs - n, 0, -_WORKERS), store)
        for n in range(_WORKERS)
    ]
    with _counting() as (url, received), ThreadPoolExecutor(_WORKERS) as pool:
        began = time.perf_counter()
        list(pool.map(partial(_step, url=url), projects))
        wall = time.perf_counter() - began
    expected = 2 * runs * (1 + len(source))
    lost, doubled = expected - len(received), received.total() - len(received)
    print_heading(f"{_WORKERS} workers at once", ["Runs", "Events", "Lost", "Doubled", "Wall s"])
    print_row([*map(str, (runs, expected, lost, doubled)), f"{wall:.1f}"])
    if lost or doubled:
        sys.exit("Events were lost or doubled.")


@contextmanager
def _counting() -> Iterator[tuple[str, Counter[tuple[str, str]]]]:
    """A server, and how often it has had each event."""
    received: Counter[tuple[str, str]] = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received[event["run"]["runId"], event["eventType"]] += 1
            self.send_response_only(201)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            """Nothing, where Marquez's own API is asked for."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", received
        server.shutdown()


def _after_a_year(folder: Path, server: Any, repeats: int) -> None:
    source = tables(100, 20)
    year, hours = f"{server.url}?schema=year", iter(range(3 * repeats + 3, 0, -1))
    with serving(sys.executable, "-m", "benchmarks.publishing_peers", "serve") as url:

        def step(store: str) -> Cost:
            ago = next(hours)
            return _step(_container(folder / "app", source, range(ago, ago + 1), store), url)

        empty = f"{server.url}?schema=empty"
        step(empty)
        step(year)
        server.execute(_FILL)
        stores = {"SQLite, no history": "", "PostgreSQL, a few runs": empty}
        stores[f"PostgreSQL, {_YEAR:,} runs"] = year
        costs = compare({name: partial(step, store) for name, store in stores.items()}, repeats)
    peer = next(iter(costs.values()))
    print_heading("A step that publishes a run of 100 streams", ["", "Wall s", "CPU s", "Peak MB"])
    for name, (wall, cpu, peak) in costs.items():
        times = f"{wall:.2f} ({wall / peer.wall:.2f}x)", f"{cpu:.2f} ({cpu / peer.cpu:.2f}x)"
        print_row([name, *times, f"{peak:.0f}"])
