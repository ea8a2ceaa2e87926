"""Recorded Meltano projects, and the command line as a user calls it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from meltano_lineage.store.opening import open_store

RECORDINGS = Path(__file__).parents[1] / "recordings"
CASES = sorted(path.name for path in (RECORDINGS / "runs").iterdir())
COMMAND = (sys.executable, "-m", "meltano_lineage")


def in_new_process(arguments, **options):
    command = [*COMMAND, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


start = in_new_process  # The quick tests replace it with a fork: see conftest.py.


def cli(*arguments, cwd=None, env=None, status=0, new_process=False, **options):
    """Ask for a `new_process` where the way that Python starts is part of the test."""
    done = (in_new_process if new_process or "preexec_fn" in options else start)(
        list(map(str, arguments)),
        cwd=cwd,
        env={**os.environ, "LINEAGE_TRACEBACK": "1", **(env or {})},
        timeout=120,
        **options,
    )
    assert status in (None, done.returncode), done.stderr
    assert "Traceback" not in done.stderr
    return done


def parse_events(text):
    return [json.loads(line) for line in text.splitlines()]


@dataclass(frozen=True)
class Recording:
    root: Path

    @classmethod
    def copy(cls, case, folder):
        return cls(shutil.copytree(RECORDINGS / "runs" / case, folder / case))

    @property
    def log(self):
        return self.root / "logs" / "meltano.jsonl"

    @property
    def truth(self):
        return json.loads((self.root / "truth.json").read_text())

    def cli(self, *arguments, **options):
        return cli(*arguments, **{"cwd": self.root, **options})

    def events(self, *arguments, **options):
        return parse_events(self.cli(*arguments, **options).stdout)

    def edit(self, change):
        path = self.root / "meltano.yml"
        config = YAML().load(path)
        change(config)
        YAML().dump(config, path)

    def configure(self, **settings):
        utility = {"name": "lineage", "namespace": "lineage", "config": settings}
        self.edit(lambda config: config["plugins"].update(utilities=[utility]))

    def execute(self, statement, values=()):
        """Run SQL on the project's store, whichever kind it is."""
        folder, url = self.root / ".meltano/lineage", os.environ.get("LINEAGE_STORE")
        with closing(open_store(folder, url, "")) as store:
            return store.rows(statement, values)

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in (self.root / ".meltano/lineage").iterdir())
