"""`plan --base` beside `down`, on 600 streams and 500 models."""

from __future__ import annotations

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.dbt_projects import dbt_project
from benchmarks.harness import LINEAGE, Cost, compare, measure, print_table

_STREAMS = 600
_SELECT = ["*.*", "!public-table_3.column_7", "!public-table_599.*"]


def main(repeats: int) -> None:
    with TemporaryDirectory() as folder:
        root, clone = dbt_project(Path(folder, "project"), _STREAMS), Path(folder, "clone")
        measure(*LINEAGE, "--project-dir", root, "snapshot")
        (root / ".gitignore").write_text(".meltano\ntarget\n*.jsonl\n")
        git = ("git", "-C", root, "-c", "user.name=benchmark", "-c", "user.email=")
        for command in (
            ("init", "-q"),
            ("add", "."),
            ("commit", "-qm", "Base"),
            ("clone", "-q", ".", clone),
        ):
            subprocess.run([*git, *command], check=True)
        for each in (root, clone):
            config = json.loads((each / "meltano.yml").read_text())
            config["plugins"]["extractors"][0]["select"] = _SELECT
            (each / "meltano.yml").write_text(json.dumps(config))
            _check(each)
        down = ("down", "public.table_3.column_7")
        contenders = {
            "`down`": partial(measure, *LINEAGE, "--project-dir", root, *down),
            "`plan --base`, in a clone": partial(_plan, clone),
            "`plan --base`, with catalog and manifest on disk": partial(_plan, root),
        }
        print_table(f"{_STREAMS} streams and 500 models", compare(contenders, repeats))


def _command(root: Path) -> tuple[str | Path, ...]:
    return (*LINEAGE, "--project-dir", root, "plan", "--base", "HEAD", "--format", "json")


def _plan(root: Path) -> Cost:
    return measure(*_command(root), status=1)


def _check(root: Path) -> None:
    """A fast answer counts only if it is whole."""
    answer = json.loads(subprocess.run(_command(root), capture_output=True, check=False).stdout)
    touched = max((len(change["downstream"]) for change in answer["changes"]), default=0)
    if len(answer["changes"]) != 4 or answer["notes"] or not touched:
        sys.exit(f"The plan has {len(answer['changes'])} changes, and {answer['notes']}.")
