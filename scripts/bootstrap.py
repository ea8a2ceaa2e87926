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
DEVELOPMENT = ("--editable", ".[dev]")


def run(*command: "str | Path", fix: str = "") -> None:
    """Run a program in the checkout. If it fails, exit with its status, or with the fix."""
    status = subprocess.call(command, cwd=CHECKOUT)
    if status:
        sys.exit(fix or status)


def announce(step: str) -> None:
    print(f"==> {step}", file=sys.stderr, flush=True)


def install(*requirements: str) -> None:
    """Bring `.venv` up to date. Where nothing changed, this takes a moment and no network."""
    if sys.version_info < (3, 10):  # noqa: UP036 - any python3 may have started this script
        sys.exit(f"This is Python {sys.version.split()[0]}. Run the script with 3.10 or later.")
    announce("Installing into .venv")
    if not shutil.which("python", path=BIN):
        venv.create(VENV, symlinks=os.name != "nt")
    _install_into(VENV, *PINNED, *requirements)


def install_development_tools() -> None:
    install(*DEVELOPMENT)


def install_for_python(version: str, *, lowest: bool) -> Path:
    """The development tools on another Python, in `.cache`. Gives that virtualenv's program.

    With `lowest`, the package's own dependencies have the lowest versions that it allows.
    """
    home = CHECKOUT / ".cache" / f"venv-{version}{'-lowest' if lowest else ''}"
    announce(f"Installing into {home.relative_to(CHECKOUT)}")
    fix = f"Python {version} could not be fetched. Put it, or micromamba, on PATH."
    run(_uv(), "venv", "--quiet", "--clear", "--python", _python(version), home, fix=fix)
    _install_into(home, *PINNED, *DEVELOPMENT)
    if lowest:
        # A step of its own: Meltano, which users install elsewhere, would raise some of them.
        ours = ("--requirements", "pyproject.toml", "--extra", "kafka", "--extra", "postgres")
        _install_into(home, "--upgrade", "--resolution", "lowest-direct", *ours)
    return home / BIN.name / "python"


def _install_into(home: Path, *arguments: str) -> None:
    run(_uv(), "pip", "install", "--quiet", "--python", home, *arguments)


def _python(version: str) -> "str | Path":
    """conda-forge's where there is micromamba. Given only a version, uv finds or downloads it."""
    if not shutil.which("micromamba"):
        return version
    home = CHECKOUT / ".cache" / f"python-{version}"
    if not home.exists():
        channel = ("--override-channels", "--channel", "conda-forge")
        run("micromamba", "create", "-qy", "--prefix", home, *channel, f"python={version}")
    return home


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
