"""Set up `.venv` with the versions in constraints.txt, using only Python and pip.

The other scripts import this one. Run directly, it installs the development tools.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
VENV = CHECKOUT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PINNED = ("--constraint", "constraints.txt")


def run(*command: "str | Path") -> None:
    """Run a program in the checkout. If it fails, exit with its status."""
    status = subprocess.call(command, cwd=CHECKOUT)
    if status:
        sys.exit(status)


def announce(step: str) -> None:
    print(f"==> {step}", file=sys.stderr, flush=True)


def install(*requirements: str) -> None:
    """Bring `.venv` up to date. Where nothing changed, this takes a moment and no network."""
    if sys.version_info < (3, 10):  # noqa: UP036 - any python3 may have started this script
        sys.exit(f"This is Python {sys.version.split()[0]}. Run the script with 3.10 or later.")
    announce("Installing into .venv")
    if not shutil.which("python", path=BIN):
        venv.create(VENV, symlinks=os.name != "nt")
    run(_uv(), "pip", "install", "--quiet", "--python", VENV, *PINNED, *requirements)


def install_development_tools() -> None:
    install("--editable", ".[dev]")


def _uv() -> Path:
    """uv, in a folder of its own: Debian's Python cannot put pip into a virtualenv unaided."""
    home = CHECKOUT / ".cache" / "uv"
    program = home / "bin" / "uv"
    if not shutil.which(program.name, path=program.parent):
        pip_install = (sys.executable, "-m", "pip", "install", "--quiet", "--upgrade")
        run(*pip_install, "--disable-pip-version-check", "--target", home, *PINNED, "uv")
    return program


if __name__ == "__main__":
    install_development_tools()
