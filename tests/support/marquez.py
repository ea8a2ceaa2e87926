"""A throwaway Marquez on loopback, and a client for what it has stored."""

import argparse
import hashlib
import json
import signal
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
import requests

from tests.support.environment import LOOPBACK, free_port
from tests.support.java import jars, java, serving
from tests.support.postgres import Database, running_postgres

ARTIFACT = "io.github.marquezproject:marquez-api:0.50.0"
SHA256 = "56bbac585c3eb9d3409ef2026383233af81eebf6633a20597789292b40924343"


@dataclass(frozen=True)
class Marquez:
    """Jobs and datasets are named by (namespace, name), and columns by (namespace, name, field)."""

    url: str
    database: Database

    def get(self, *path, **query):
        address = "/".join([self.url, "api/v1", *(quote(part, safe="") for part in path)])
        response = requests.get(address, params=query, timeout=60)
        response.raise_for_status()
        return response.json()

    def post(self, event):
        requests.post(f"{self.url}/api/v1/lineage", json=event, timeout=60).raise_for_status()

    def clear(self):
        """Forget everything. Each copy of a recording has the same run ids."""
        tables = self.database.execute(
            "SELECT tablename FROM pg_tables "
            "WHERE schemaname = 'public' AND tablename <> 'flyway_schema_history'"
        )
        self.database.execute(f"TRUNCATE {', '.join(name for (name,) in tables)}")

    def event_count(self):
        """How many events it has received, repeats included."""
        return self.get("events", "lineage", limit=1, before="2999-01-01T00:00:00Z")["totalCount"]

    def namespaces(self):
        return [each["name"] for each in self.get("namespaces", limit=1000)["namespaces"]]

    def jobs(self):
        """Every job of every namespace."""
        return sorted(
            (namespace, job["name"])
            for namespace in self.namespaces()
            for job in self.get("namespaces", namespace, "jobs", limit=1000)["jobs"]
        )

    def run_states(self, namespace, job):
        """The state of each of a job's own runs, by run id."""
        runs = self.get("namespaces", namespace, "jobs", job, "runs", limit=1000)["runs"]
        return {run["id"]: run["state"] for run in runs}

    def run(self, run_id):
        return self.get("jobs", "runs", run_id)

    def fields(self, namespace, name):
        dataset = self.get("namespaces", namespace, "datasets", name)
        return [field["name"] for field in dataset["fields"]]

    def upstream(self, namespace, name):
        """The inputs of the jobs that write a dataset, as the lineage graph shows them."""
        node = f"dataset:{namespace}:{name}"
        graph = self.get("lineage", nodeId=node, depth=1)["graph"]
        writers = [job for job in graph if any(e["destination"] == node for e in job["outEdges"])]
        inputs = (source for job in writers for source in job["data"]["inputs"])
        return sorted({(source["namespace"], source["name"]) for source in inputs})

    def column_sources(self, namespace, name):
        """For each column of a dataset that has a source: the source columns."""
        dataset = self.get("namespaces", namespace, "datasets", name)
        return {
            column["name"]: sorted(
                (source["namespace"], source["dataset"], source["field"])
                for source in column["inputFields"]
            )
            for column in dataset["columnLineage"] or ()
        }


@contextmanager
def running_marquez(port=None):
    """Start Marquez with a PostgreSQL of its own, yield its client, and leave nothing behind."""
    [jar] = jars(ARTIFACT, dependencies=False).glob("*.jar")
    assert hashlib.sha256(jar.read_bytes()).hexdigest() == SHA256, f"{jar} is not the release"

    with running_postgres() as database, tempfile.TemporaryDirectory() as folder:
        port, admin_port = port or free_port(), free_port()
        config = Path(folder, "marquez.yml")
        config.write_text(json.dumps(_config(port, admin_port, database)))
        command = java("-jar", jar, "server", config)
        with serving(command, Path(folder, "server.log"), lambda: _is_healthy(admin_port)):
            yield Marquez(f"http://{LOOPBACK}:{port}", database)


def _config(port, admin_port, database):
    connector = {"type": "http", "bindHost": LOOPBACK}
    return {
        "server": {
            "applicationConnectors": [connector | {"port": port}],
            "adminConnectors": [connector | {"port": admin_port}],
            "requestLog": {"appenders": []},
        },
        "db": {
            "driverClass": "org.postgresql.Driver",
            "url": f"jdbc:postgresql://{database.host}:{database.port}/{database.database}",
            "user": database.user,
            "password": database.password,
        },
        "migrateOnStartup": True,
        "search": {"enabled": False},
        "logging": {"level": "WARN"},
    }


def _is_healthy(admin_port):
    try:
        return requests.get(f"http://{LOOPBACK}:{admin_port}/healthcheck", timeout=5).ok
    except requests.RequestException:
        return False


def main():
    """Serve until interrupted, for scripts/marquez.py."""
    parser = argparse.ArgumentParser(prog="scripts/marquez.py", description="Run Marquez's API.")
    parser.add_argument("--port", type=int, default=5000, help="default: 5000; 0 takes a free one")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), running_marquez(port) as marquez:
            print(f"Marquez is at {marquez.url}. Ctrl-C stops it and drops its data.", flush=True)
            signal.pause()
    except (pytest.skip.Exception, pytest.fail.Exception) as error:
        sys.exit(error.msg)


if __name__ == "__main__":
    main()
