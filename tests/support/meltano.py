"""Meltano projects that real Meltano runs."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.environment import CHECKOUT, is_ambient, run
from tests.support.tools import tool

BIN = Path(sys.executable).parent
UTILITY_DEFINITION = CHECKOUT / "plugin_definitions" / "utility.yml"
INSTALLED_RECORDER = ".meltano/utilities/lineage/venv/share/meltano-lineage"
LOADER = CHECKOUT / "meltano_lineage" / "recorder" / "meltano-lineage.pth"
ON_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"


def read_yaml(path):
    return YAML(typ="safe").load(path)


def recorder_folder():
    """A folder from which any Meltano loads the recorder as it is in this checkout."""
    folder = CHECKOUT / ".cache" / "share" / "meltano-lineage"
    folder.mkdir(parents=True, exist_ok=True)
    # Not a link to the package: an sdist takes each folder once, by the first path that it finds.
    (folder / "meltano_lineage").unlink(missing_ok=True)
    with suppress(FileExistsError), (folder / "checkout.pth").open("x") as path_file:
        path_file.write(os.path.relpath(CHECKOUT, folder))
    with suppress(FileExistsError):
        (folder / LOADER.name).symlink_to(os.path.relpath(LOADER, folder))
    return folder


def meltano_of(version):
    """The program of an earlier Meltano, or with None the one in this virtualenv."""
    return (tool(f"meltano-{version}", f"meltano=={version}") if version else BIN) / "meltano"


def connector(name, *requirements, **definition):
    """A plugin block for a real connector, which Meltano runs without installing it.

    It has no `pip_url`, so give the `variant` where the connector's naming rule depends on it.
    """
    return {
        "name": name,
        "namespace": name.replace("-", "_"),
        "executable": str(tool(name, *requirements) / name),
        **definition,
    }


def script(root, name, body):
    """A plugin block for a few lines of Python."""
    path = root / name
    path.write_text(f"#!{sys.executable}\nimport json, os, sys\n{body}\n")
    path.chmod(0o755)
    return {"name": name, "namespace": name.replace("-", "_"), "executable": str(path)}


def postgres_connectors(shop, warehouse):
    """A tap of one database's `public` schema, and a loader into another's `raw`."""
    tap = connector(
        "tap-postgres",
        "meltanolabs-tap-postgres==0.10.0",
        variant="meltanolabs",
        capabilities=["catalog", "discover", "state"],
        config=vars(shop) | {"filter_schemas": ["public"]},
    )
    loader = connector(
        "target-postgres",
        "meltanolabs-target-postgres==0.8.1",
        variant="meltanolabs",
        config=vars(warehouse) | {"default_target_schema": "raw"},
    )
    return tap, loader


def lineage_utility(**definition):
    """The published plugin block, running the code under test."""
    block = read_yaml(UTILITY_DEFINITION)
    del block["pip_url"]
    return {**block, "executable": str(BIN / block["executable"]), **definition}


@dataclass(frozen=True)
class MeltanoProject:
    root: Path

    @classmethod
    def create(cls, root, **config):
        """A project that logs as the demo does. `config` holds top-level keys of meltano.yml."""
        (root / "logs").mkdir(parents=True)
        logging = (CHECKOUT / "logging.yaml").read_text()
        loaded = logging.replace(f"sitedir: {INSTALLED_RECORDER}", f"sitedir: {recorder_folder()}")
        (root / "logging.yaml").write_text(loaded)
        project = cls(root)
        project.write({"default_environment": "dev", "environments": [{"name": "dev"}], **config})
        return project

    def read(self):
        return read_yaml(self.root / "meltano.yml")

    def write(self, config):
        YAML().dump(config, self.root / "meltano.yml")

    def run(self, *command, env=None, check=True):
        """Run a program in the project, with no telemetry and no state in the home folder."""
        variables = {
            **{name: value for name, value in os.environ.items() if not is_ambient(name)},
            "MELTANO_SEND_ANONYMOUS_USAGE_STATS": "false",
            "MELTANO_CLI_DISABLE_VERSION_CHECK": "true",
            "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
            "XDG_STATE_HOME": str(self.root / ".meltano" / "user-state"),
            **(env or {}),
        }
        return run(*command, cwd=self.root, env=variables, check=check)

    def meltano(self, *arguments, **options):
        return self.run(BIN / "meltano", *arguments, **options)

    def meltano_on_terminal(self, *arguments, check=True):
        """Run Meltano on a pseudo-terminal. The result's `stdout` is all that the user sees."""
        command = (sys.executable, "-c", ON_TERMINAL, BIN / "meltano", *arguments)
        return self.run(*command, env={"COLUMNS": "200", "NO_COLOR": "1"}, check=check)

    def events(self, *arguments):
        """The events that `meltano invoke lineage` writes into a pipe."""
        output = self.meltano("invoke", "lineage", *arguments).stdout
        return [json.loads(line) for line in output.splitlines()]


def completed_streams(events):
    """The COMPLETE event of each stream's latest run, by stream id."""
    return {
        event["run"]["facets"]["meltano_stream"]["stream"]: event
        for event in events
        if event.get("eventType") == "COMPLETE" and "meltano_stream" in event["run"]["facets"]
    }


def field_names(dataset):
    return {field["name"] for field in dataset["facets"]["schema"]["fields"]}


def column_sources(dataset):
    """For each column of an output that has a source: the (dataset name, column) pairs."""
    return {
        column: [(source["name"], source["field"]) for source in lineage["inputFields"]]
        for column, lineage in dataset["facets"]["columnLineage"]["fields"].items()
        if lineage["inputFields"]
    }
