"""Where the recorder is installed, and the `filters` by which a logging config loads it."""

from __future__ import annotations

import os
import sysconfig
from pathlib import Path
from typing import Any

from meltano_lineage.project.project import Project
from meltano_lineage.project.routing import Routing

FOLDER = "share/meltano-lineage"
_LOADER = "meltano-lineage.pth"
_ADD, _EXPAND, _FILTER = "site.addsitedir", "os.path.expandvars", "cfg://filters."
# Python drops `name/..` from a path unseen, so without the variable this is the working directory.
_BESIDE_CONFIG = "$MELTANO_CLI_LOG_CONFIG/../"
_SYSTEM = "$MELTANO_SYS_DIR_ROOT/"


def wanted_folders(project: Project, config: Path) -> list[str]:
    """Each way in which Meltano may find the recorder, as a logging config spells it."""
    if utility := installed_utility(project):
        inside = f"utilities/{utility}/venv/{FOLDER}"
        folders = [f".meltano/{inside}"]
        if project.system_directory != (project.root / ".meltano").resolve():
            folders.append(_SYSTEM + inside)
    elif (own := own_folder()).is_relative_to(project.root):
        folders = [own.relative_to(project.root).as_posix()]
    else:
        return [str(own)]
    return [*folders, _BESIDE_CONFIG + folders[0]] if config.parent == project.root else folders


def named_folders(routing: Routing) -> list[str]:
    """The recorder's folders that a logging config loads."""
    filters = {name: entry or {} for name, entry in (routing.filters or {}).items()}
    given = (str(entry.get("sitedir")) for entry in filters.values() if entry.get("()") == _ADD)
    folders = (
        str(filters.get(folder.removeprefix(_FILTER), {}).get("path"))
        if folder.startswith(_FILTER)
        else folder
        for folder in given
    )
    return [folder for folder in folders if Path(folder).name == Path(FOLDER).name]


def filters_for(folder: str, name: str) -> dict[str, dict[str, Any]]:
    """Calls that never raise, in the order in which `dictConfig` must make them."""
    if not folder.startswith("$"):
        return {name: {"()": _ADD, "sitedir": folder}}
    return {
        f"{name}_folder": {"()": _EXPAND, "path": folder},
        name: {"()": _ADD, "sitedir": f"{_FILTER}{name}_folder"},
    }


def holds_recorder(project: Project, folder: str) -> bool:
    """Whether a Meltano that starts in the project's root finds the recorder there."""
    expanded = folder.replace(_SYSTEM, f"{project.system_directory}/")
    return Path(os.path.normpath(project.root / expanded), _LOADER).is_file()


def installed_utility(project: Project) -> str | None:
    """The name under which Meltano installs this package, if it does."""
    utilities = project.plugins("utilities", None)
    names = (u.name for u in utilities if u.pip_url and u.executable == "meltano-lineage")
    return next(names, None)


def own_folder() -> Path:
    """Where this installation has the recorder."""
    from importlib.metadata import files

    loaders = (file.locate() for file in files("meltano-lineage") or () if file.name == _LOADER)
    default = Path(sysconfig.get_path("data"), FOLDER, _LOADER)
    return Path(next(loaders, default)).resolve().parent
