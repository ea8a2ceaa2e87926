"""Real connectors and other Python programs, each installed once into `.cache/tools`."""

import fcntl
import hashlib
import sys

from tests.support.environment import CHECKOUT, run

TOOLS = (CHECKOUT / ".cache" / "tools").resolve()  # Checkouts may share it through a link.


def tool(name, *requirements):
    """The `bin` folder of a virtualenv that holds `requirements`, built on first use."""
    recipe = repr((sys.version, sys.base_prefix, str(TOOLS), requirements))
    home = TOOLS / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    complete = home / ".complete"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel workers wait for the one that builds.
        if not complete.exists():
            uv = (sys.executable, "-m", "uv")
            run(*uv, "venv", "--clear", "--python", sys.executable, home)
            run(*uv, "pip", "install", "--python", home, *requirements)
            complete.touch()
    return home / "bin"
