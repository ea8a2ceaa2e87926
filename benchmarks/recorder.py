"""What the recorder adds to `meltano run`, with plugins that cost next to nothing."""

from __future__ import annotations

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import LINEAGE, Cost, compare, measure, print_heading, print_row
from benchmarks.projects import catalog_entry, tables

_VERSIONS = ("3.4.2", "3.9.5", "4.4.1")
_SIZES = {"10 streams of 20 columns": tables(10, 20), "100 of 50": tables(100, 50)}
_RECORDS = 200_000

# Runs Meltano, and prints the time spent loading the recorder and in it.
_TIMED = """
import atexit, logging, site, sys, time
spent = 0
def timed(function):
    def call(*arguments, **options):
        global spent
        began = time.thread_time()
        function(*arguments, **options)
        spent += time.thread_time() - began
    return call
def load(sitedir, original=timed(site.addsitedir)):
    original(sitedir)
    logger = vars(logging.getLogger("meltano.core.plugin_invoker"))
    if "debug" in logger and logger["debug"].__name__ == "debug":
        logger["debug"] = timed(logger["debug"])
site.addsitedir = load
atexit.register(lambda: print(0, spent))
from meltano.cli import main
main()
"""


def main(repeats: int) -> None:
    columns = ["Meltano", "Catalog", "In the recorder", "CPU s without", "With", "Ratio"]
    print_heading(f"A tap, a mapping and a loader, with {_RECORDS:,} records", columns)
    with TemporaryDirectory() as folder:
        for version in _VERSIONS:
            python = _install(Path(folder, version), version)
            for size, source in _SIZES.items():
                catalog = {"streams": [catalog_entry(*table) for table in source.items()]}
                plain, recorded = (_project(Path(folder, version, size, n), catalog) for n in "ab")
                measure(*LINEAGE, "initialize", "--logging-only", "--project-dir", recorded)

                def run(root: Path, *, inside: bool = False, python: Path = python) -> Cost:
                    command = ("--cwd", root, "run", "tap", "hide", "target")
                    return measure(python, "-c", _TIMED, *command, timed_inside=inside)

                contenders = {
                    "without": partial(run, plain),
                    "with": partial(run, recorded),
                    "inside": partial(run, recorded, inside=True),
                }
                compare(contenders, 1)  # The first run creates Meltano's database.
                before, after, inside = (cost.cpu for cost in compare(contenders, repeats).values())
                figures = (
                    f"{inside * 1000:.0f} ms ({inside / before:.1%})",
                    f"{before:.2f}",
                    f"{after:.2f}",
                )
                print_row([version, size, *figures, f"{after / before:.3f}"])


def _install(home: Path, version: str) -> Path:
    uv = (sys.executable, "-m", "uv", "--quiet")
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--python", home, f"meltano=={version}"], check=True)
    return home / "bin" / "python"


def _project(root: Path, catalog: object) -> Path:
    root.mkdir(parents=True)
    record = json.dumps({"type": "RECORD", "stream": "public-table_0", "record": {"column_0": 1}})
    (root / "catalog").write_text(json.dumps(catalog, indent=1))
    (root / "records").write_text(f"{record}\n" * _RECORDS)
    scripts = {
        "tap": 'case "$*" in *--discover*) cat catalog;; *) cat records;; esac',
        "mapper": "cat",
        "target": "cat >/dev/null",
    }
    plugins = {}
    for name, script in scripts.items():
        (root / name).write_text(f"#!/bin/sh\n{script}\n")
        (root / name).chmod(0o755)
        plugins[name] = {"name": name, "namespace": name, "executable": str(root / name)}
    maps = {"stream_maps": {"*": {"column_1": "md5(column_1)", "column_2": None}}}
    executable = str(Path(sys.executable).with_name("meltano-lineage"))
    config = {
        "default_environment": "dev",
        "environments": [{"name": "dev"}],
        "send_anonymous_usage_stats": False,
        "cli": {"disable_version_check": True},
        "plugins": {
            "extractors": [plugins["tap"] | {"capabilities": ["catalog", "discover"]}],
            "mappers": [plugins["mapper"] | {"mappings": [{"name": "hide", "config": maps}]}],
            "loaders": [plugins["target"]],
            "utilities": [{"name": "lineage", "namespace": "lineage", "executable": executable}],
        },
    }
    (root / "meltano.yml").write_text(json.dumps(config))
    return root
