"""Has Meltano install the utility, and with it the recorder, before the first pipeline."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from meltano_lineage.errors import SetupError
from meltano_lineage.project.project import Project
from meltano_lineage.project.recorder_folder import FOLDER, installed_utility, own_folder

_PROGRAMS = "Scripts" if os.name == "nt" else "bin"


def install_utility(project: Project, *, with_meltano: bool) -> list[str]:
    """`meltano run` installs only the plugins that it runs, and older versions install none."""
    name = installed_utility(project)
    venv = project.system_directory / "utilities" / str(name) / "venv"
    if not name or _is_installed(venv):
        return []
    meltano = _find_meltano(project) if with_meltano else None
    if meltano and _installs(meltano, project, name) and _is_installed(venv):
        return [f"Installed the utility `{name}`."]
    # The next run is recorded all the same. Meltano replaces this folder when it installs.
    if own_folder().is_dir():
        shutil.copytree(own_folder(), venv / FOLDER, dirs_exist_ok=True)
    if meltano:
        raise SetupError(
            f"The project is set up, but Meltano could not install `{name}`.",
            "Correct what it reports, such as the `pip_url` or git's access, and run this again.",
        )
    why = "`meltano` is not on PATH, so " if with_meltano else ""
    return [f"Left to do: {why}the utility is not installed. Run `meltano install`."]


def _is_installed(venv: Path) -> bool:
    return bool(shutil.which("meltano-lineage", path=venv / _PROGRAMS))


def _find_meltano(project: Project) -> str | None:
    """On PATH, else in a virtualenv that is not active."""
    folders = [project.root / ".venv", project.root / "venv", Path(sys.prefix)]
    search = [*os.get_exec_path(), *(str(folder / _PROGRAMS) for folder in folders)]
    found = shutil.which("meltano", path=os.pathsep.join(search))
    return found and str(Path(found).absolute())


def _installs(meltano: str, project: Project, name: str) -> bool:
    """Meltano 4 takes `utility` for one more name, which matches nothing. Older ones need it."""
    try:
        done = subprocess.run(
            [meltano, "install", "utility", name],
            cwd=project.root,
            env=os.environ | {"MELTANO_PROJECT_ROOT": str(project.root)},
            stdout=sys.stderr,
            check=False,
        )
    except OSError:
        return False
    return done.returncode == 0
