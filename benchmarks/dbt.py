"""dbt's models beside dbt-colibri on the same artifacts, and beside `sql` on the same SQL.

dbt-colibri also gets a catalog.json, which it cannot do without.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchmarks.dbt_projects import (
    MODELS,
    WIDTH,
    dbt_project,
    public_project,
    run_generated,
    write_as_sql_files,
)
from benchmarks.harness import LINEAGE, Cost, compare, measure, print_table
from benchmarks.projects import FIRST_RUN

COLIBRI = "dbt-colibri==0.3.7"
_MANY_MODELS = 5000
_PARSE = """
import gc, glob, logging, sys
gc.disable()
import sqlglot
logging.disable()
for file in glob.glob(sys.argv[1]):
    sqlglot.parse(open(file).read(), sys.argv[2], error_level=sqlglot.ErrorLevel.IGNORE)
gc.freeze()
"""
_Contenders = dict[str, Callable[[], Cost]]
T = TypeVar("T")


def main(repeats: int, manifests: Path | None = None) -> None:
    """`manifests` has a folder for each project, with its manifest.json and catalog.json."""
    found = sorted(manifests.glob("*/manifest.json")) if manifests else []
    if manifests and not found:
        sys.exit(f"No folder in {manifests} has a manifest.json.")
    with TemporaryDirectory() as name:
        folder = Path(name)
        peer = _install_peer(folder / "peer")
        for manifest in found:
            home = folder / "public" / manifest.parent.name
            project = _apart(partial(public_project, home / "project", manifest.parent))
            contenders = _first_runs(peer, project, manifest.parent)
            print_table(home.name, compare(contenders, repeats))
        if not manifests:
            _generated(peer, folder / "generated", repeats)
            _many_models(folder / "many", repeats)


def _generated(peer: Path, folder: Path, repeats: int) -> None:
    first, events = _apart(partial(dbt_project, folder / "first")), folder / "events.json"
    again = Path(shutil.copytree(first, folder / "again"))
    measure(*LINEAGE, "--project-dir", again, "-o", events)
    _check(events, MODELS)
    _apart(partial(run_generated, again, FIRST_RUN + timedelta(days=2)))
    contenders = _first_runs(peer, first, first / "target") | {
        "Rerun, to the summary": partial(_in_copy, again, "--format", "table"),
        "Rerun, to the events of both runs": partial(_in_copy, again, "-o", events),
    }
    print_table(f"{MODELS} models of {WIDTH} columns", compare(contenders, repeats))


def _many_models(folder: Path, repeats: int) -> None:
    project = _apart(partial(dbt_project, folder / "project", models=_MANY_MODELS))
    events = folder / "events.json"
    contenders: _Contenders = {
        "In a project, to events": partial(_in_copy, project, "-o", events),
        "`dbt`": partial(_dbt_command, project / "target"),
    }
    costs = compare(contenders, repeats)
    _check(events, _MANY_MODELS)
    print_table(f"{_MANY_MODELS:,} models of {WIDTH} columns", costs)


def _first_runs(peer: Path, project: Path, artifacts: Path) -> _Contenders:
    folder, files = project.parent, project.with_name("sql")
    dialect = _apart(partial(write_as_sql_files, files, artifacts))
    colibri = [peer, "generate", "--disable-telemetry", "--output-dir", folder / "colibri"]
    colibri += ["--manifest", artifacts / "manifest.json", "--catalog", artifacts / "catalog.json"]
    pattern = files / "*.sql"
    sql = ["sql", pattern, "--dialect", dialect, "--schema", files / "schema.json"]
    return {
        COLIBRI: partial(measure, *map(str, colibri)),
        "sqlglot's parser alone": partial(measure, sys.executable, "-c", _PARSE, pattern, dialect),
        "In a project, to events": partial(_in_copy, project, "-o", folder / "events.json"),
        "`dbt`": partial(_dbt_command, artifacts),
        "`sql`": partial(measure, *LINEAGE, *map(str, sql)),
    }


def _dbt_command(artifacts: Path) -> Cost:
    manifest, catalog = artifacts / "manifest.json", artifacts / "catalog.json"
    return measure(*LINEAGE, "dbt", manifest, "--catalog", catalog)


def _in_copy(project: Path, *arguments: str | Path) -> Cost:
    scratch = project.with_name("scratch")
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(project, scratch)
    return measure(*LINEAGE, "--project-dir", scratch, *arguments)


def _apart(work: Callable[[], T]) -> T:
    """In another process, since those that are measured inherit this one's peak memory."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work).result()


def _install_peer(home: Path) -> Path:
    uv = (sys.executable, "-m", "uv", "--quiet")
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", "--python", home, COLIBRI], check=True
    )
    return home / "bin" / "colibri"


def _check(events: Path, models: int) -> None:
    """A fast answer counts only if it is whole."""
    with events.open() as lines:
        traced = sum(
            len(output["facets"]["columnLineage"]["fields"])
            for event in map(json.loads, lines)
            for output in event["outputs"]
            if event["eventType"] == "COMPLETE" and ".analytics." in output["name"]
        )
    if traced != models * WIDTH:
        sys.exit(f"Only {traced} columns were traced.")
