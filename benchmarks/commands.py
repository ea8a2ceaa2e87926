"""Every command on three sizes of project, directly and through Meltano; start-up; growth."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import (
    LINEAGE,
    MELTANO,
    Cost,
    compare,
    measure,
    print_heading,
    print_row,
    print_table,
    serving,
)
from benchmarks.projects import SyntheticProject, Tables, tables

_SIZES = {"Small": (4, 12, 10), "Large": (60, 35, 50), "Large x 10": (600, 35, 50)}
"""Streams, columns and runs."""
_COLUMN = "table_3.column_7"


def main(repeats: int) -> None:
    server = serving(sys.executable, "-m", "benchmarks.publishing_peers", "serve")
    with TemporaryDirectory() as folder, server as url:
        _every_command(Path(folder), url, repeats)
        _start_up(Path(folder, "step"), url, 3 * repeats)
        _growth(Path(folder), repeats)


def _every_command(folder: Path, url: str, repeats: int) -> None:
    query = folder / "query.sql"
    query.write_text("create table b as select x, count(*) as n from a group by x")
    commands: dict[str, tuple[str | Path, ...]] = {
        "`--help`": ("--help",),
        "`initialize`": ("initialize", "--logging-only"),
        "Summary": ("--format", "table"),
        "Every event": ("--format", "events"),
        "`check`": ("check",),
        "`list`": ("list",),
        "`up`": ("up", f"raw.{_COLUMN}"),
        "`down`": ("down", f"public.{_COLUMN}"),
        "`status`": ("status",),
        "`audit`": ("audit",),
        "`unused`": ("unused",),
        "`diff`": ("diff",),
        "`report`": ("report", "-o", folder / "lineage.html"),
        "`sql`": ("sql", query, "--dialect", "postgres"),
        "`--publish` of one new run": ("--publish", "--url", url, "--since", "2026-01-03T02:00"),
    }
    sources = {name: tables(streams, columns) for name, (streams, columns, _) in _SIZES.items()}
    projects = {
        name: SyntheticProject.create(folder / name, source, _SIZES[name][2])
        for name, source in sources.items()
    }
    for project in projects.values():
        _add_policy(project.root)
        project.runs = 50  # so that `--since` takes the new runs alone
        measure(MELTANO, "--cwd", project.root, "invoke", "lineage", "check")
    print_heading("CPU seconds: directly / through `meltano invoke`", ["", *projects])
    for title, arguments in commands.items():
        cells = []
        for name, project in projects.items():
            new_run = sources[name] if "--publish" in arguments else None
            direct = (*LINEAGE, "--project-dir", project.root, *arguments)
            invoked = (MELTANO, "--cwd", project.root, "invoke", "--", "lineage", *arguments)
            contenders = {
                "direct": partial(_after_run, project, new_run, *direct),
                "invoked": partial(_after_run, project, new_run, *invoked),
            }
            cells.append(" / ".join(f"{c.cpu:.2f}" for c in compare(contenders, repeats).values()))
        print_row([title, *cells])


def _add_policy(root: Path) -> None:
    config = json.loads((path := root / "meltano.yml").read_text())
    config["plugins"]["utilities"][0]["config"] = {
        "labels": [{"dataset": "*.public.table_1", "column": "column_1", "labels": {"pii": True}}],
        "policies": [{"name": "no-pii", "label": "pii", "never_in": ["*.raw.table_0"]}],
    }
    path.write_text(json.dumps(config))


def _after_run(project: SyntheticProject, source: Tables | None, *command: str | Path) -> Cost:
    if source:
        project.run(source)
    return measure(*command)


def _start_up(root: Path, url: str, repeats: int) -> None:
    source = tables(20, 20)
    project = SyntheticProject.create(root, source, runs=0)
    step = (*LINEAGE, "--project-dir", root, "--publish", "--url", url)
    contenders: dict[str, Callable[[], Cost]] = {
        "`import openlineage.client`": partial(
            measure, sys.executable, "-c", "import openlineage.client"
        ),
        "Publishing one run of 20 streams": partial(_after_run, project, source, *step),
        "`--help`": partial(measure, *LINEAGE, "--help"),
    }
    print_table("Start-up", compare(contenders, repeats))


def _growth(folder: Path, repeats: int) -> None:
    print_heading(
        "One run, from the log to its events",
        ["Streams x columns", "CPU s", "Peak MB", "Events MB"],
    )
    for shape in ((1, 20), (250, 20), (500, 20), (1000, 20), (10, 500), (10, 1000), (10, 2000)):
        root = SyntheticProject.create(folder / str(shape), tables(*shape)).root
        [cost] = compare({"": partial(_first_export, root)}, repeats).values()
        size = (root / "events.json").stat().st_size / 1e6
        print_row(
            [
                f"{shape[0]:,} x {shape[1]:,}",
                f"{cost.cpu:.2f}",
                f"{cost.peak_mb:.0f}",
                f"{size:.1f}",
            ]
        )


def _first_export(root: Path) -> Cost:
    shutil.rmtree(root / ".meltano" / "lineage", ignore_errors=True)
    return measure(*LINEAGE, "--project-dir", root, "-o", root / "events.json")
