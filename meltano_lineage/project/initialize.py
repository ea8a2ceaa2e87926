"""Adds a JSON log file and the recorder to a project's logging, and keeps what is there."""

from __future__ import annotations

from pathlib import Path

from meltano_lineage.core.files import replacing, with_line_ends_of
from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import read_text
from meltano_lineage.project.log_folders import prepare_folders
from meltano_lineage.project.logging_config import LOG_FOLDER, config_path, find_logs, read_routing
from meltano_lineage.project.logging_edits import edit_config, new_config
from meltano_lineage.project.project import Project
from meltano_lineage.project.routing import Routing


def initialize(project: Project) -> list[str]:
    """Set the project up. Returns what changed, and then what is left to the user."""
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
    setup = find_logs(project)
    return changes + [f"Left to do: {gap}" for gap in (*setup.problems, *setup.recorder)]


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
