"""Adds the utility, a JSON log file and the recorder to a project, and keeps what is there."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.files import replacing, with_line_ends_of
from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import read_text
from meltano_lineage.project.log_folders import prepare_folders
from meltano_lineage.project.logging_config import LOG_FOLDER, config_path, find_logs, read_routing
from meltano_lineage.project.logging_edits import edit_config, new_config
from meltano_lineage.project.origin import is_machine_path, is_temporary, own_pip_url
from meltano_lineage.project.project import Project
from meltano_lineage.project.recorder_folder import installed_utility
from meltano_lineage.project.routing import Routing
from meltano_lineage.project.utility_definition import add_utility, has_utility, update_definition
from meltano_lineage.project.utility_install import install_utility

_VARIABLE = "MELTANO_LINEAGE_SOURCE"
_NAME_SOURCE = f"Set {_VARIABLE} to a clone, a wheel or a git+ URL, and run this again."


def initialize(project: Project, *, install: bool = True) -> Iterator[str]:
    """Set the project up. Yields each change as it is made, and then what is left to the user."""
    if has_utility(project):
        yield from update_definition(project)
    elif pip_url := _pip_url(project):
        yield from add_utility(project, pip_url)
        if is_machine_path(pip_url):
            yield "Only this machine has that `pip_url`. For CI or containers, make it a git+ URL."
    else:
        unknown = Gap("The utility is not added, as this copy's source is not known.", _NAME_SOURCE)
        if is_temporary():
            raise SetupError(unknown.reason, unknown.fix)
        yield from (*initialize_logging(project), f"Left to do: {unknown}")
        return
    project = project.reloaded()
    yield from _set_up_logging(project)
    yield from install_utility(project, with_meltano=install)
    yield from _left_to_do(project)


def initialize_logging(project: Project) -> list[str]:
    """Only the log and the recorder. Returns what changed, and then what is left to the user."""
    return _set_up_logging(project) + _left_to_do(project)


def _pip_url(project: Project) -> str | None:
    named = f'"${{{_VARIABLE}}}"' if project.variables(None).get(_VARIABLE) else None
    return own_pip_url(project.root) or named


def _set_up_logging(project: Project) -> list[str]:
    if is_temporary() and not installed_utility(project):
        raise SetupError(
            "Meltano would load the recorder from this temporary copy, as it installs no other.",
            "Give the utility a `pip_url`, or run `initialize` from an installation that stays.",
        )
    path = config_path(project)
    try:
        text, changes = _updated_config(project, path)
        if text is not None:
            if not path.resolve().is_relative_to(project.root):
                raise SetupError(
                    f"The logging config {path} is outside the project, so it is left alone.",
                    "Run `initialize` with a copy of it in the project, then copy that back.",
                )
            with replacing(path) as config:  # Meltano may start at any moment.
                config.write(text.encode())
        changes += prepare_folders(project, Routing.read(path))
    except OSError as error:
        raise SetupError(
            f"Cannot write {error.filename}: {error.strerror}.",
            "Check the project's files and their permissions.",
        ) from None
    return changes


def _left_to_do(project: Project) -> list[str]:
    setup = find_logs(project)
    return [f"Left to do: {gap}" for gap in (*setup.problems, *setup.recorder)]


def _updated_config(project: Project, path: Path) -> tuple[str | None, list[str]]:
    routing = read_routing(path)
    text = read_text(path) if path.is_file() else ""
    if routing is None:
        comments = "".join(line for line in text.splitlines(True) if line.startswith("#"))
        created = (
            f"Created {path.name}: Meltano now loads the recorder, "
            f"and also logs to {LOG_FOLDER}/meltano.jsonl."
        )
        return f"{comments.rstrip()}\n{new_config(project, path)}".lstrip(), [created]
    text, edits = edit_config(project, path, text, routing)
    return with_line_ends_of(path, text) if edits else None, [f"{path.name}: {e}" for e in edits]
