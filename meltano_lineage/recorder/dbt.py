"""Records a dbt command, and copies its artifacts before the next command overwrites them.

PyYAML and click are Meltano's own libraries, which it has loaded by now.
"""

from __future__ import annotations

import os
import shutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from meltano_lineage.recorder import lines
from meltano_lineage.recorder.block_records import DbtSelection
from meltano_lineage.recorder.dbt_arguments import (
    OPTIONS,
    dbt_program,
    selection_of,
    verb_and_options,
)
from meltano_lineage.recorder.dbt_projects import (
    EXTENSION,
    PROFILES_FILE,
    PROJECT_FILE,
    DbtProject,
)
from meltano_lineage.recorder.dbt_records import (
    CATALOG,
    ENDED,
    MANIFEST,
    RESULTS,
    STARTED,
    WORKING_VERBS,
    DbtEnd,
    DbtRecord,
    copies_folder,
)
from meltano_lineage.recorder.invocations import Invocation
from meltano_lineage.recorder.later_blocks import later_blocks

MAX_COPIED_BYTES = 2**29
_ARTIFACTS = {**dict.fromkeys(WORKING_VERBS, (RESULTS, MANIFEST)), "docs": (CATALOG,)}
"""What is copied after each verb. The first file shows whether the command wrote any."""


class _Running(NamedTuple):
    record: DbtRecord
    run_id: str | None
    target_path: Path
    copies: Path
    written: int | None
    """When the artifacts that were there before it were."""


_running: list[_Running] = []


def starting(invocation: Invocation) -> None:
    if not (program := dbt_program(invocation.arguments[0])):
        return
    meltano, context = invocation.invoker.project, import_module("click").get_current_context()
    verb, options = verb_and_options(invocation.arguments[1:])
    project = _project(invocation, options, by_extension=program == EXTENSION)
    folders = project.directory, project.working_directory, project.target_path
    directory, working_directory, target_path = (_from_root(f, project.root) for f in folders)
    record = DbtRecord(
        1,
        uuid4().hex,
        project.plugin,
        context.command.name,
        directory,
        working_directory,
        target_path,
        meltano.environment and meltano.environment.name,
        verb,
        project.target,
        project.output(),
        _selection(invocation, project),
        later_blocks(invocation),
    )
    copies, written = copies_folder(meltano.sys_dir_root), _written(project.target_path, verb)
    context.call_on_close(_meltano_ended)
    _running.append(_Running(record, invocation.run_id, project.target_path, copies, written))
    lines.write(STARTED, run_id=invocation.run_id, name=record.plugin, record=record)


def ended(result: Literal["COMPLETE", "FAIL", "ABORT"] = "COMPLETE") -> None:
    """Call it as any plugin starts: Meltano goes on only once dbt has ended, and ended well."""
    with suppress(Exception):
        if _running:
            command = _running.pop()
            end = DbtEnd(1, command.record.id, result, _copy_artifacts(command))
            lines.write(ENDED, run_id=command.run_id, name=command.record.plugin, record=end)


def _meltano_ended() -> None:
    """Under `invoke`, the exception that Meltano is leaving by has dbt's exit code."""
    error = sys.exc_info()[1]
    if error is None or getattr(error, "code", getattr(error, "exit_code", 1)) == 0:
        ended()
    else:
        ended("FAIL" if isinstance(error, Exception | SystemExit) else "ABORT")


def _selection(invocation: Invocation, project: DbtProject) -> DbtSelection:
    """A selector that is marked as the default stands in where none is given."""
    arguments, file = invocation.arguments[1:], project.directory / "selectors.yml"
    selection = selection_of(arguments, invocation.variables)
    with suppress(Exception):
        selectors = _read_yaml(file)["selectors"] if file.exists() else []
        if selection == DbtSelection() and any(each.get("default") for each in selectors):
            selection.other = "default"
    return selection


def _project(invocation: Invocation, options: dict[str, str], *, by_extension: bool) -> DbtProject:
    """Finds the folders as dbt does."""
    invoker, given = invocation.invoker, invocation.variables
    working = Path(invoker.Popen_options().get("cwd") or "").resolve()
    if by_extension:
        working /= given.get("DBT_PROJECT_DIR", "transform")
    # From dbt 1.11, each variable has a second name, which comes first.
    names = {name: name.replace("DBT_", "DBT_ENGINE_") for name in OPTIONS.values()}
    variables = {**given, **{old: given[new] for old, new in names.items() if given.get(new)}}
    variables |= options
    if not variables.get("DBT_PROFILES_DIR"):
        is_here = (working / PROFILES_FILE).exists()
        variables["DBT_PROFILES_DIR"] = str(working if is_here else Path("~/.dbt").expanduser())
    nearest = (f for f in (working, *working.parents) if (f / PROJECT_FILE).exists())
    directory = working / (variables.get("DBT_PROJECT_DIR") or next(nearest, working))
    folders = invoker.project.root.resolve(), directory.resolve(), working.resolve()
    return DbtProject(invoker.plugin.name, *folders, variables, _read_yaml)


def _read_yaml(file: Path) -> dict[str, Any]:
    """A file that cannot be read stops dbt too, and that failure is worth a record."""
    yaml = import_module("yaml")
    with suppress(OSError, yaml.YAMLError):
        document = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if isinstance(document, dict):
            return document
    return {}


def _from_root(folder: Path, root: Path) -> str:
    return (folder.relative_to(root) if folder.is_relative_to(root) else folder).as_posix()


def _written(target_path: Path, verb: str | None) -> int | None:
    with suppress(OSError, KeyError):
        return (target_path / _ARTIFACTS[verb or ""][0]).stat().st_mtime_ns
    return None


def _copy_artifacts(command: _Running) -> bool:
    copy, source = command.copies / command.record.id, command.target_path
    if _written(source, command.record.verb) in (None, command.written):
        return False
    names = _ARTIFACTS[command.record.verb or ""]
    try:
        room = MAX_COPIED_BYTES - sum((source / name).stat().st_size for name in names)
        if room < 0:
            return False
        command.copies.mkdir(mode=0o700, parents=True, exist_ok=True)
        _keep_newest(command.copies, room)
        copy.mkdir()
        for name in names:
            shutil.copyfile(source / name, copy / name)
    except OSError:
        shutil.rmtree(copy, ignore_errors=True)
        return False
    return True


def _keep_newest(copies: Path, room: int) -> None:
    found = []
    for copy in os.scandir(copies):
        written = size = 0
        with suppress(OSError, IndexError):  # An empty one goes first.
            files = [file.stat() for file in os.scandir(copy.path)]
            written, size = files[0].st_mtime_ns, sum(file.st_size for file in files)
        found.append((written, size, copy.path))
    for _, size, path in sorted(found, reverse=True):
        if (room := room - size) < 0:
            shutil.rmtree(path, ignore_errors=True)
