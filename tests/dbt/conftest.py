"""A stand-in for dbt under Meltano: it leaves the log lines and artifacts that dbt 1.11 does."""

import json
import os
import sys
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace
from unittest.mock import patch

import click
import pytest

from meltano_lineage.core.datasets import Column, Dataset, DatasetName
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.project import Project
from meltano_lineage.recorder import dbt as recorder
from meltano_lineage.recorder.invocations import Invocation
from meltano_lineage.sources.dbt.capture import CommandCapture
from meltano_lineage.sql import Analyser
from tests.support.loads import Loads
from tests.support.logs import read

POSTGRES = {"type": "postgres", "host": "db", "port": 5432}
STATUS_LINES = {"success": "OK created", "error": "ERROR creating"}


class Dbt:
    def __init__(self, root):
        self.root, self.target = root, root / "transform" / "target"
        self.now = datetime(2026, 1, 1, tzinfo=timezone.utc)
        self.nodes, self.sources, self.sql = {}, {}, {}
        self.others = {"exposures": {}}
        self.warehouse = Warehouse()
        self.held = {}
        """The columns of the database's tables, by unique id, for `docs generate`."""
        self.write("transform/dbt_project.yml", {"name": "shop", "profile": "shop"})
        self.configure()
        self.profile(POSTGRES)
        self.launch()

    def write(self, name, content):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def configure(self, **plugin):
        plugin = {"name": "dbt", "namespace": "dbt", "executable": "dbt_invoker", **plugin}
        dev = {"name": "dev", "env": {"STAGE": "dev"}}
        config = {"environments": [dev], "plugins": {"utilities": [plugin]}}
        self.write("meltano.yml", config)

    def profile(self, output):
        self.adapter = output["type"]
        self.write("transform/profiles.yml", {"shop": {"outputs": {"default": output}}})

    def load(self, name, *columns, namespace="postgres://db:5432"):
        table = Dataset(DatasetName(namespace, name), [Column(c, "text") for c in columns])
        self.warehouse.add(table)

    def source(self, name, **more):
        node = self._node("source", name, [], schema="raw", source_name="raw", **more)
        self.sources[node["unique_id"]] = node
        return node["unique_id"]

    def node(self, name, sql, *parents, kind="model", **more):
        node = self._node(kind, name, parents, **more)
        self.nodes[node["unique_id"]], self.sql[node["unique_id"]] = node, sql
        return node["unique_id"]

    def exposure(self, name, *parents, **more):
        node = self._node("exposure", name, parents, **more)
        self.others["exposures"][node["unique_id"]] = node

    def with_lineage(self, **settings):
        """The project, with the utility set to read this log."""
        self.configure()
        config = json.loads((self.root / "meltano.yml").read_text())
        settings["log_files"] = ["log.jsonl"]
        lineage = {"name": "lineage", "namespace": "lineage", "config": settings}
        config["plugins"]["utilities"].append(lineage)
        self.write("meltano.yml", config | {"default_environment": "dev"})
        return Loads(self.root)

    def _node(self, kind, name, parents, **more):
        node = {
            "unique_id": f"{kind}.shop.{name}",
            "resource_type": kind,
            "package_name": "shop",
            "name": name,
            "database": "dw",
            "schema": "main",
            "original_file_path": f"{kind}s/{name}.sql",
            "created_at": self.now.timestamp(),
            "depends_on": {"nodes": list(parents)},
            **more,
        }
        return {"relation_name": f"dw.{node['schema']}.{name}", **node}

    def log(self, event, **keys):
        self.now += timedelta(seconds=1)
        with (self.root / "log.jsonl").open("a") as log:
            print(json.dumps({"event": event, "timestamp": str(self.now), **keys}), file=log)

    def say(self, text):
        self.log(text, name="dbt", cmd_type="command", stdio="stderr", run_id=self.run_id)

    def launch(self, *, logs_run_id=True):
        """Start another `meltano run`."""
        self.log("Environment 'dev' is active")
        self.run_id = f"{int(self.now.timestamp()):032x}" if logs_run_id else None

    def run(self, verb, statuses=None, *, parses=True, reparses=False):
        """Run one command on the nodes in `statuses`, by default on each model."""
        if statuses is None:
            statuses = {i: "success" for i in self.nodes if i.startswith("model")}
        self.say(f"Extension executing `dbt {verb}`...")
        self.say("\x1b[0m00:00:00  Running with dbt=1.11.17")
        for node in self.nodes.values() if reparses else ():
            node["created_at"] = self.now.timestamp()
        if parses:
            self._work(verb, statuses)
        success = parses and {"error", "fail"}.isdisjoint(statuses.values())
        ending = {"block_type": "InvokerCommand", "success": success, "run_id": self.run_id}
        self.log("Block run completed", **ending)

    @contextmanager
    def recorded(self, *arguments, under="invoke", **variables):
        """A Meltano process, in which the real recorder sees dbt start."""
        self.launch(logs_run_id=under == "run")
        project = SimpleNamespace(
            root=self.root,
            sys_dir_root=self.root / ".meltano",
            environment=SimpleNamespace(name="dev"),
        )
        invoker = SimpleNamespace(
            project=project,
            plugin=SimpleNamespace(name="dbt"),
            Popen_options=lambda: {"cwd": self.root},
        )
        invocation = Invocation(invoker, ["bin/dbt_invoker", *arguments], variables, self.run_id)

        def write(event, record, **keys):
            self.log(event, record=asdict(record), **keys)

        with (
            patch.object(recorder.lines, "write", write),
            patch.object(recorder, "_running", []) as running,
            suppress(SystemExit, KeyboardInterrupt),
            click.Context(click.Command(under)),
        ):
            recorder.starting(invocation)
            yield running

    def invoke(self, *arguments, statuses=None, **variables):
        """As under Meltano 3, which logs none of dbt's lines."""
        with self.recorded(*arguments, **variables):
            self.work(arguments[0], statuses)
            sys.exit(int("error" in (statuses or {}).values()))

    def work(self, verb, statuses=None):
        self.now += timedelta(seconds=1)
        with patch.object(self, "say"):
            self._work(verb, statuses or dict.fromkeys(self.nodes, "success"))

    def _work(self, verb, statuses):
        compiled = {i: self.sql[i] for i in statuses if statuses[i] != "skipped" and self.sql[i]}
        for number, (i, status) in enumerate(statuses.items() if verb != "docs" else (), 1):
            node = self.nodes[i]
            kind, relation = node["resource_type"], f"main.{node.get('alias', node['name'])}"
            if status == "skipped":
                text = f"SKIP relation {relation}"
            elif kind == "model":
                text = f"{STATUS_LINES[status]} sql table model {relation}"
            else:
                text = {
                    "seed": f"OK loaded seed file {relation}",
                    "snapshot": f"OK snapshotted {relation}",
                    "test": f"{status.upper()} {node['name']}",
                }[kind]
            self.say(f"00:00:00  {number} of {len(statuses)} {text} .... [SELECT 7 in 0.50s]")
        for i, sql in compiled.items():
            if not i.startswith("snapshot"):
                self.write(self.target / "compiled/shop" / self.nodes[i]["original_file_path"], sql)
        metadata = {"generated_at": str(self.now), "adapter_type": self.adapter}
        metadata["invocation_id"] = f"of {self.now}"
        nodes = {i: node | {"compiled_code": compiled.get(i)} for i, node in self.nodes.items()}
        results = [
            {"unique_id": i, "status": status, "adapter_response": {"rows_affected": 7}}
            for i, status in statuses.items()
        ]
        arguments = {"which": "generate" if verb == "docs" else verb}
        for name, content in {
            "manifest.json": {"nodes": nodes, "sources": self.sources, **self.others},
            "run_results.json": {"results": results, "args": arguments},
        }.items():
            self.write(self.target / name, {"metadata": metadata, **content})
            os.utime(self.target / name, (self.now.timestamp(),) * 2)
        if verb == "docs":
            self.write_catalog(metadata)

    def write_catalog(self, metadata):
        catalog = {"metadata": metadata, "nodes": {}, "sources": {}}
        for i, columns in self.held.items():
            node = (self.nodes | self.sources)[i]
            catalog["sources" if i in self.sources else "nodes"][i] = {
                "metadata": {key: node[key] for key in ("database", "schema", "name")}
                | {"owner": "CANARY", "comment": "CANARY"},
                "columns": {
                    name: {"name": name, "index": at, "type": "ENUM('CANARY')", "comment": "CANARY"}
                    for at, name in sorted(enumerate(columns), key=lambda pair: pair[1])
                },
                "stats": {"rows": {"value": "CANARY"}},
            }
        self.write(self.target / "catalog.json", catalog)
        os.utime(self.target / "catalog.json", (self.now.timestamp(),) * 2)

    def capture(self, **variables):
        commands = read(self.root / "log.jsonl")[1].state.commands
        project = Project(self.root, {"LINEAGE_ASSUME_UNCHANGED": "true", **variables})
        capture, analyser = CommandCapture(project, commands, {}), Analyser(self.warehouse)
        return [capture.evidence(command, analyser) for command in commands]


@pytest.fixture
def dbt(tmp_path):
    return Dbt(tmp_path.resolve())
