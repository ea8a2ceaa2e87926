"""Every command on three sizes of project; start-up; growth."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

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
from benchmarks.projects import FIRST_RUN, Json, SyntheticProject, Tables, tables
from tests.support.postgres import Database, running_postgres

_SIZES = {"Small": (4, 12, 10), "Large": (60, 35, 50), "Large x 10": (600, 35, 50)}
"""Streams, columns and runs."""
_COLUMN = "table_3.column_7"


def main(repeats: int) -> None:
    server = serving(sys.executable, "-m", "benchmarks.publishing_peers", "serve")
    with TemporaryDirectory() as folder, server as url, running_postgres() as database:
        _every_command(Path(folder), url, database, repeats)
        _start_up(Path(folder, "step"), url, 3 * repeats)
        _growth(Path(folder), repeats)


def _every_command(folder: Path, url: str, database: Database, repeats: int) -> None:
    projects = {name: _Project(folder / name, *size) for name, size in _SIZES.items()}
    commands: dict[str, Callable[[_Project], Cost]] = {
        "`initialize`": lambda p: p.call("initialize", "--logging-only"),
        "Summary": lambda p: p.call("--format", "table"),
        "Every event": lambda p: p.call("--format", "events"),
        "`check`": lambda p: p.call("check"),
        "`list`": lambda p: p.call("list"),
        "`list --label`": lambda p: p.call("list", "--label", "pii:true"),
        "`up`": lambda p: p.call("up", f"marts.{_COLUMN}"),
        "`down`": lambda p: p.call("down", f"public.{_COLUMN}"),
        "`status`": lambda p: p.call("status"),
        "`audit`": lambda p: p.call("audit"),
        "`unused`": lambda p: p.call("unused"),
        "`diff`": lambda p: p.call("diff"),
        "`report`": lambda p: p.call("report", "-o", p.root / "lineage.html"),
        "`snapshot`": lambda p: p.call("snapshot"),
        "`plan`": lambda p: p.call("plan"),
        "`sql`": lambda p: measure(*LINEAGE, "sql", *p.root.glob("sql/*"), "--dialect", "postgres"),
        "`dbt`": lambda p: measure(*LINEAGE, "dbt", p.root / "manifest.json"),
        "`migrate`": lambda p: p.migrate(f"{database.url}?schema=s{uuid4().hex}"),
        "`--publish` of one new run": lambda p: p.publish(url),
        "`dismiss`": lambda p: p.call("dismiss"),
        "`forget`, a column of each table": _Project.forget,
    }
    print_heading("CPU seconds", ["", *projects, "Growth"])
    for title, command in commands.items():
        contenders = {name: partial(command, project) for name, project in projects.items()}
        *_, large, larger = seconds = [cost.cpu for cost in compare(contenders, repeats).values()]
        print_row([title, *(f"{each:.2f}" for each in seconds), f"{larger / large:.1f}x"])


class _Project:
    """Each loaded table has a label rule, and a view that reads all but one of its columns."""

    def __init__(self, root: Path, streams: int, columns: int, runs: int) -> None:
        self.root, self._source = root, tables(streams, columns)
        self._pipeline = SyntheticProject.create(root, self._source, runs)
        self._views = {
            table: f"select {', '.join(names[1:])} from warehouse.raw.{table}"
            for table, names in self._source.items()
        }
        (root / "sql").mkdir()
        for table, query in self._views.items():
            (root / "sql" / f"{table}.sql").write_text(f"create view marts.{table} as {query}")
        (root / "manifest.json").write_text(json.dumps(self._manifest()))
        self._configure()
        self.call("--format", "table")

    def call(self, *arguments: str | Path) -> Cost:
        return measure(*LINEAGE, "--project-dir", self.root, *arguments)

    def publish(self, url: str) -> Cost:
        since = FIRST_RUN + timedelta(hours=self._pipeline.runs)
        self._pipeline.run(self._source)
        return self.call("--publish", "--url", url, "--since", since.isoformat())

    def forget(self) -> Cost:
        self._pipeline.run({table: [*names, "old"] for table, names in self._source.items()})
        self._pipeline.run(self._source)
        self.call("--format", "table")
        return self.call("forget", "raw.*.old")

    def migrate(self, store: str) -> Cost:
        """Of a copy, as the project would go on with the shared store."""
        copy = Path(shutil.copytree(self.root, f"{self.root} copy", dirs_exist_ok=True))
        (copy / ".env").write_text(f"LINEAGE_STORE={store}\n")
        return measure(*LINEAGE, "--project-dir", copy, "migrate")

    def _configure(self) -> None:
        place = {"namespace": "postgres://127.0.0.1:5432", "database": "warehouse"}
        config = json.loads((path := self.root / "meltano.yml").read_text())
        config["plugins"]["utilities"][0]["config"] = {
            "sql": [{"path": "sql", "dialect": "postgres", **place}],
            "labels": [
                {"dataset": f"*.public.{table}", "column": "column_1", "labels": {"pii": True}}
                for table in list(self._source)[1:]
            ],
            "policies": [{"name": "no-pii", "label": "pii", "never_in": ["*.marts.table_0"]}],
        }
        path.write_text(json.dumps(config))

    def _manifest(self) -> Json:
        models = {
            f"model.shop.{table}": {
                "unique_id": f"model.shop.{table}",
                "resource_type": "model",
                "package_name": "shop",
                "database": "warehouse",
                "schema": "marts",
                "name": table,
                "alias": table,
                "original_file_path": f"models/{table}.sql",
                "config": {"materialized": "view"},
                "compiled_code": query,
            }
            for table, query in self._views.items()
        }
        metadata = {"generated_at": FIRST_RUN.isoformat(), "adapter_type": "postgres"}
        return {"metadata": metadata, "nodes": models, "sources": {}}


def _after_run(project: SyntheticProject, source: Tables, *command: str | Path) -> Cost:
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
        "`--help` through `meltano invoke`": partial(
            measure, MELTANO, "--cwd", root, "invoke", "--", "lineage", "--help"
        ),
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
