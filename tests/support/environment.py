"""What tests need from the machine: programs, ports and a clean set of variables."""

import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"
OUTSIDE_DATA = "LINEAGE_OUTSIDE_DATA"


@dataclass(frozen=True)
class OutsideData:
    """Third-party schemas and data sets, which the repository does not carry."""

    folder: Path | None

    def __truediv__(self, name):
        """The path of one of them. Without the folder, this skips the test."""
        if not self.folder:
            pytest.skip(f"{OUTSIDE_DATA} is not set")
        return self.folder / name


def require(condition, reason):
    """Return `condition` if it holds. Otherwise skip the test, or fail it under CI=true."""
    if not condition:
        give_up = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        give_up(reason)
    return condition


def require_program(name, *folders):
    """The path of a program in one of `folders` or on PATH, under the rule of `require`."""
    search = os.pathsep.join(map(str, [*folders, *os.get_exec_path()]))
    return Path(require(shutil.which(name, path=search), f"{name} is not installed"))


def free_port():
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        return listener.getsockname()[1]


def is_ambient(variable):
    """Whether a variable could point the code under test at a real project or server."""
    prefixes = ("MELTANO_", "OPENLINEAGE", "MARQUEZ_", "LINEAGE_")
    return variable.startswith(prefixes) and variable != OUTSIDE_DATA


def run(*command, check=True, timeout=600, **options):
    """Run a program and capture its text. A failure shows all that it printed."""
    result = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
        **options,
    )
    if check and result.returncode:
        pytest.fail(f"{result.args} exited {result.returncode}\n{result.stdout}\n{result.stderr}")
    return result
