"""A project in git, with the catalog and the manifest that its runs would have left on disk."""

import hashlib
import json
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.environment import run
from tests.support.recordings import cli

TABLES = {
    "customers": {"id": "integer", "email": "string", "ssn": "string", "town": "string"},
    "orders": {"id": "integer", "customer_id": "integer", "total": "number"},
    "refunds": {"id": "integer"},
}
MODELS = {
    "everyone": "select * from dwh.raw.customers where town <> 'CANARY'",
    "spending": "select customer_id, sum(total) as spent from dwh.raw.orders group by 1",
}
MASK = {"public-customers": {"email": "md5(email + config['salt'])", "ssn": None}}
CONFIG = {
    "default_environment": "dev",
    "environments": [{"name": "dev"}, {"name": "prod"}],
    "jobs": [{"name": "load", "tasks": ["tap-postgres mask target-postgres", "dbt:build"]}],
    "plugins": {
        "extractors": [
            {
                "name": "tap-postgres",
                "namespace": "tap_postgres",
                "pip_url": "meltanolabs-tap-postgres",
                "capabilities": ["catalog", "discover", "stream-maps"],
                "config": {"host": "$SHOP_HOST", "database": "shop", "password": "$PASSWORD"},
                "select": ["public-customers.*", "public-orders.*"],
            }
        ],
        "mappers": [
            {
                "name": "mapper-lineage",
                "namespace": "mapper_lineage",
                "executable": "mapper-lineage",
                "mappings": [
                    {
                        "name": "mask",
                        "config": {"stream_maps": MASK, "stream_map_config": {"salt": "$SALT"}},
                    }
                ],
            }
        ],
        "loaders": [
            {
                "name": "target-postgres",
                "namespace": "target_postgres",
                "pip_url": "meltanolabs-target-postgres",
                "settings": [{"name": "host"}],  # Only `.env` sets it.
                "config": {"database": "dwh", "default_target_schema": "raw"},
            }
        ],
        "utilities": [
            {"name": "dbt", "namespace": "dbt", "executable": "dbt"},
            {"name": "lineage", "namespace": "lineage", "executable": "meltano-lineage"},
        ],
    },
}
DOTENV = """
SHOP_HOST=shop.internal
TARGET_POSTGRES_HOST=dwh.internal
PASSWORD=CANARY
SALT=CANARY
"""
_OUTPUT = {"type": "postgres", "host": "{{ env_var('TARGET_POSTGRES_HOST', 'localhost') }}"}


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def create(cls, root):
        """With one commit, which has a snapshot."""
        made = cls(root)
        made.write(
            {
                ".env": DOTENV,
                ".gitignore": ".env\n.meltano\ntarget\n",
                "dbt_project.yml": "{name: shop, profile: shop}",
                "profiles.yml": json.dumps({"shop": {"outputs": {"default": _OUTPUT}}}),
            }
        )
        YAML().dump(deepcopy(CONFIG), root / "meltano.yml")
        made.discover(TABLES)
        made.compile(MODELS)
        made.git("init", "-qb", "main")
        made.snapshot()
        return made

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
        return run("git", *identity, *arguments, cwd=self.root).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-qm", "Change")

    def snapshot(self, *options):
        done = self.cli("snapshot", *options)
        self.commit()
        return done

    def clone(self, folder):
        self.git("clone", "-q", ".", folder)
        return Repository(folder)

    def edit(self, change, kind=None):
        """`change` gets the config, or the first plugin of that `kind`."""
        config = YAML().load(self.root / "meltano.yml")
        change(config["plugins"][kind][0] if kind else config)
        YAML().dump(config, self.root / "meltano.yml")

    def configure(self, **settings):
        self.edit(lambda config: config["plugins"]["utilities"][1].update(config=settings))

    def discover(self, tables):
        streams = [_stream(name, columns) for name, columns in tables.items()]
        self.write(
            {".meltano/run/tap-postgres/tap.properties.json": json.dumps({"streams": streams})}
        )

    def compile(self, models, *, compiled=True, **source):
        """`source` holds more members of the source `customers`."""
        self.write({f"models/{name}.sql": sql for name, sql in models.items()})
        sources = [_node("source", name, "raw") for name in ("customers", "orders")]
        sources[0] |= source
        nodes = [_model(name, sql, compiled) for name, sql in models.items()]
        exposure = {
            "name": "board",
            "original_file_path": "models/board.yml",
            "package_name": "shop",
        }
        now = datetime.now(timezone.utc) + timedelta(milliseconds=1)
        manifest = {
            "metadata": {
                "generated_at": now.isoformat(),
                "adapter_type": "postgres",
                "project_name": "shop",
            },
            "nodes": {node["unique_id"]: node for node in nodes},
            "sources": {node["unique_id"]: node for node in sources},
            "exposures": {
                "exposure.shop.board": exposure | {"depends_on": {"nodes": ["model.shop.spending"]}}
            },
        }
        self.write({"target/manifest.json": json.dumps(manifest)})

    def cli(self, *arguments, **options):
        return cli(*arguments, cwd=self.root, **options)

    def plan(self, *options, status=0, base="main", **more):
        """Each change as its kind and name, with the names that it touches. Then the notes."""
        arguments = ("plan", "--format", "json", *(("--base", base) if base else ()), *options)
        answer = json.loads(self.cli(*arguments, status=status, **more).stdout)
        changes = {
            (change["change"], _name(change["node"])): set(map(_name, change["downstream"]))
            for change in answer["changes"]
        }
        return changes, " ".join(note["reason"] for note in answer["notes"])


def lineage_of(root, *options):
    """Every dataset, column and edge of the graph, without states and where each is known from."""
    listed = json.loads(cli("list", "--columns", "--format", "json", *options, cwd=root).stdout)
    edges = [{k: v for k, v in edge.items() if k != "learnedFrom"} for edge in listed["edges"]]
    nodes = [{k: v for k, v in node.items() if k != "state"} for node in listed["nodes"]]
    assert nodes
    return sorted(map(json.dumps, nodes)), sorted(map(json.dumps, edges))


def _name(node):
    return ".".join(filter(None, (node["name"].partition(".")[2], node["field"])))


def _stream(table, columns):
    def marks(name):
        return {"inclusion": "automatic" if name == "id" else "available", "selected": True}

    return {
        "tap_stream_id": f"public-{table}",
        "stream": f"public-{table}",
        "table_name": table,
        "key_properties": ["id"],
        "schema": {
            "properties": {n: {"type": [t], "default": "CANARY"} for n, t in columns.items()}
        },
        "metadata": [
            {
                "breadcrumb": [],
                "metadata": {"selected": True, "schema-name": "public", "row-count": "CANARY"},
            },
            *({"breadcrumb": ["properties", name], "metadata": marks(name)} for name in columns),
        ],
    }


def _node(kind, name, schema):
    return {
        "unique_id": f"{kind}.shop.{name}",
        "resource_type": kind,
        "name": name,
        "package_name": "shop",
        "database": "dwh",
        "schema": schema,
    }


def _model(name, sql, compiled):
    read = [f"source.shop.{table}" for table in TABLES if f"raw.{table}" in sql]
    return _node("model", name, "marts") | {
        "original_file_path": f"models/{name}.sql",
        "checksum": {"name": "sha256", "checksum": hashlib.sha256(sql.encode()).hexdigest()},
        "raw_code": sql,
        "compiled_code": sql if compiled else None,
        "config": {"materialized": "table"},
        "depends_on": {"nodes": read},
    }
