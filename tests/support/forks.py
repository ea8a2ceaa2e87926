"""The command line in forks of a process that has imported it, since imports take most of a call.

A fork has its own arguments, folder, variables and files, as a new process has. Its pauses,
such as those between retries, are a twentieth as long.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from functools import partial
from pathlib import Path

_STREAMS = ("stdin", "stdout", "stderr")
_IMPORTED_LATE = (
    *("dateutil.parser", "dotenv", "fsspec.implementations.local", "openlineage.client"),
    *("psutil", "rich.console", "rich.progress", "rich.table", "ruamel.yaml"),
    *("sqlglot.dialects.duckdb", "sqlglot.dialects.postgres"),
)


@contextmanager
def forking():
    """Gives a function that runs the command line, with the options of `subprocess.run`."""
    command = [sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as parent:
        yield partial(_request, parent)


def _request(parent, arguments, *, cwd, env, timeout, input=None):  # noqa: A002
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = files = [Path(folder, name) for name in _STREAMS]
        stdin.write_text(input or "", "utf-8")
        call = [arguments, str(Path(cwd or ".").absolute()), env, timeout, list(map(str, files))]
        print(json.dumps(call), file=parent.stdin, flush=True)
        status = int(parent.stdout.readline())
        printed = stdout.read_text("utf-8"), stderr.read_text("utf-8")
    return subprocess.CompletedProcess(arguments, status, *printed)


def _serve():
    time.sleep = lambda seconds, sleep=time.sleep: sleep(seconds / 20)
    package = importlib.import_module("meltano_lineage")
    ours = [module.name for module in pkgutil.walk_packages(package.__path__, "meltano_lineage.")]
    for name in (*ours, *_IMPORTED_LATE):
        if not name.endswith("__main__"):
            importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            os._exit(_run(*json.loads(line)))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _run(arguments, cwd, env, timeout, files):
    signal.alarm(timeout)
    for number, (name, path) in enumerate(zip(_STREAMS, files, strict=True)):
        mode = "r" if name == "stdin" else "w"
        with Path(path).open(mode) as file:
            os.dup2(file.fileno(), number)
        errors = "backslashreplace" if name == "stderr" else "strict"
        setattr(sys, name, os.fdopen(number, mode, 1, "utf-8", errors, closefd=False))
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[1:] = arguments
    try:
        importlib.import_module("meltano_lineage.__main__")
    except SystemExit as end:
        return end.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


if __name__ == "__main__":
    _serve()
