"""Makes the folders of a project's logs, and keeps the logs out of git."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from meltano_lineage.project.documents import read_text
from meltano_lineage.project.logging_config import LOG_FOLDER, find_logs
from meltano_lineage.project.project import Project
from meltano_lineage.project.routing import Routing


def prepare_folders(project: Project, routing: Routing) -> Iterator[str]:
    """A `.gitignore` in a log's folder keeps the log out of git, and the folder in it."""
    root = project.root
    for folder in routing.folders(root):
        if not folder.exists() and folder.resolve().is_relative_to(root):
            folder.mkdir(parents=True)
            yield f"Created the folder {folder.resolve().relative_to(root)}."
    for log in (path.resolve() for path in find_logs(project).files):
        if not log.is_relative_to(root) or log.is_relative_to(project.system_directory):
            continue
        rules, ignore = [f"/{log.name}*", "!/.gitignore"], log.with_name(".gitignore")
        hidden = log.parent == root / LOG_FOLDER and _git_hides_log_folder(root)
        if _add_lines(ignore, ["*", *rules] if hidden else rules):
            yield f"{ignore.relative_to(root)} keeps the log out of git. Commit that file."
        if hidden and _add_lines(root / ".gitignore", [f"!/{LOG_FOLDER}/"]):
            yield f".gitignore now lets git keep the folder {LOG_FOLDER}."


def _git_hides_log_folder(root: Path) -> bool:
    """Whether a rule such as `logs/` would drop the folder, and its `.gitignore`, from a clone."""
    for folder in (root, *root.parents):
        ignore, relative = folder / ".gitignore", (root / LOG_FOLDER).relative_to(folder).as_posix()
        for line in read_text(ignore).splitlines() if ignore.is_file() else ():
            rule = line.strip().removeprefix("**/").rstrip("/")
            if fnmatchcase(relative if "/" in rule else LOG_FOLDER, rule.lstrip("/")):
                return True
        if (folder / ".git").exists():
            break
    return False


def _add_lines(path: Path, lines: list[str]) -> bool:
    text = read_text(path) if path.exists() else ""
    if set(lines) <= set(text.splitlines()):
        return False
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" * (text[-1:] not in {"", "\n"}) + "\n".join(lines) + "\n")
    return True
