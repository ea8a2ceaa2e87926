"""Java servers: their jars, fetched once into `.cache/jars`, and their processes."""

import fcntl
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.environment import CHECKOUT, require_program, run

JARS = CHECKOUT / ".cache" / "jars"
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-Xmx768m")
START_SECONDS = 180

POM = """
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>jars</artifactId><version>0</version>
  <dependencies><dependency>
    <groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>
  </dependency></dependencies>
</project>
"""


def jars(artifact, *, dependencies):
    """The folder that holds the jar of `group:name:version`, and those it needs if asked."""
    group, name, version = artifact.split(":")
    home = JARS / f"{name}-{version}"
    complete = home / ".complete"
    home.mkdir(parents=True, exist_ok=True)
    with (home / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            goal = ["dependency:copy", f"-Dartifact={artifact}"]
            if dependencies:
                (home / "pom.xml").write_text(POM.format(group, name, version))
                goal = ["dependency:copy-dependencies"]
            run(require_program("mvn"), "-B", "-q", *goal, f"-DoutputDirectory={home}", cwd=home)
            complete.touch()
    return home


def java(*arguments):
    return [require_program("java"), *QUICK_START, "-Duser.timezone=UTC", *arguments]


@contextmanager
def serving(command, log, is_ready):
    """Run a server for the length of the block. If it does not come up, show its log."""
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The server did not start.\n{log.read_text()[-4000:]}")
            time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()
