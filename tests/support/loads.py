"""A made-up log of recorded runs from one PostgreSQL database to another."""

import json
import uuid
from datetime import datetime, timedelta, timezone

import msgspec

from meltano_lineage.singer.streammaps.analysis import analyse_mapping, may_rename
from tests.support.recordings import Recording

SHOP = {"customers": ["id", "ssn", "town"], "orders": ["id", "total"]}
POSTGRES = {"host": "db", "database": "dw", "default_target_schema": "raw"}


def stream_entry(table, columns, without, selected):
    schemas = columns if isinstance(columns, dict) else {n: {"type": "string"} for n in columns}
    kept = {name: schema for name, schema in schemas.items() if name not in without}
    return {
        "id": f"public-{table}",
        "table_name": table,
        "schema_name": "public",
        "selected": selected,
        "keys": list(columns)[:1],
        "automatic": list(columns)[:1],
        "schema": {"properties": kept},
        "unselected": {name: schemas[name] for name in schemas.keys() - kept.keys()},
    }


class Loads(Recording):
    @classmethod
    def create(cls, root):
        loads = cls(root)
        loads.log.parent.mkdir(parents=True)
        loads.log.touch()
        loads.configure()
        return loads

    def configure(self, **settings):
        config = {"log_files": ["logs/meltano.jsonl"], **settings}
        plugins = {"utilities": [{"name": "lineage", "namespace": "lineage", "config": config}]}
        project = {"default_environment": "dev", "environments": [{"name": "dev"}]}
        (self.root / "meltano.yml").write_text(json.dumps(project | {"plugins": plugins}))

    def run(
        self,
        *,
        tables=SHOP,
        without=(),
        deselected=(),
        filtered=(),
        silent=(),
        taken=(),
        tap="tap-postgres",
        database="shop",
        loader="target-postgres",
        variant="meltanolabs",
        settings=POSTGRES,
        success=True,
        at=None,
        rows=1,
        entry=None,
        mapping=None,
        mapper="meltano-map-transformer",
        package="tap-postgres",
        metric="record_count",
    ):
        """Log one run. `without` has columns, and the other lists have tables.

        The loader counts the rows of those in `taken`. `entry` adds to each stream's catalog entry,
        and `mapping` is the config of a `mapper` between the two.
        """
        at, run_id = at or datetime.now(timezone.utc), str(uuid.uuid4())
        job = {"job_name": f"dev:{tap}-to-{loader}"}
        catalog = [
            stream_entry(name, columns, without, name not in (*deselected, *filtered))
            | {"deselected": name in deselected, **(entry or {})}
            for name, columns in tables.items()
        ]

        def record(position, role, name, package, **more):
            plugin = {"version": 1, "role": role, "position": position, "name": name}
            plugin |= {"package": package, "variant": "meltanolabs", "directory": "/srv", **more}
            line = {"name": name, "command": "run", "role": role, "environment": "dev"}
            return {"event": "Lineage record", **job, **line, "record": plugin}

        def count(table, name=tap):
            tags = {"stream": f"public-{table}"}
            counted = {"type": "counter", "metric": metric, "value": rows, "tags": tags}
            sender = {
                "name": name,
                "cmd_type": "elb",
                "producer": name == tap,
                "consumer": name != tap,
            }
            return {"event": f"METRIC: {json.dumps(counted)}", "stdio": "stderr", **job, **sender}

        source = {"host": "db", "database": database}
        mappers = []
        if mapping is not None:
            maps = msgspec.to_builtins(analyse_mapping(mapping))
            read = {"mapping": "mask", "maps": maps, "may_rename": may_rename(mapper, mapping)}
            mappers.append(record(1, "mapper", mapper, mapper, **read))
        lines = [
            {"event": f"Running job with name '{job['job_name']}' and run ID '{run_id}'"},
            record(0, "extractor", tap, package, settings=source, catalog=catalog),
            *mappers,
            record(1 + len(mappers), "loader", loader, loader, variant=variant, settings=settings),
            *(count(name) for name in tables if name not in (*deselected, *filtered, *silent)),
            *(count(name, loader) for name in taken),
            {"event": "Block run completed", "block_type": "ExtractLoadBlocks", "success": success},
        ]
        with self.log.open("a") as log:
            for number, line in enumerate(lines):
                time = (at + timedelta(microseconds=number)).isoformat()
                print(json.dumps(line | {"run_id": run_id, "timestamp": time}), file=log)

    def left_behind(self, *options):
        """The marked nodes, without the columns of a marked table."""
        listed = self.cli("list", "--columns", "--format", "json", *options).stdout
        marked = [(n["name"], n["field"]) for n in json.loads(listed)["nodes"] if n["leftBehind"]]
        whole = {name for name, field in marked if field is None}
        return whole | {f"{name}.{field}" for name, field in marked if name not in whole}

    def troubled(self):
        """The states that are not `ok`. The project and its exported events must agree on them."""
        self.cli("-o", "exported.json")
        answers = []
        for options in ((), ("--load", "exported.json")):
            done = self.cli("status", "--format", "json", *options, status=None)
            datasets = json.loads(done.stdout)["datasets"]
            answers.append({d["name"]: d["state"] for d in datasets if d["state"] != "ok"})
            assert done.returncode == bool(answers[-1])
        assert answers[0] == answers[1]
        return answers[0]
