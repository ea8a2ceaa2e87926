"""Write the folder of a new store format: `python -m tests.formats.write_samples`.

Its store is made up, so that every field has a value other than its default.
"""

import gzip
import itertools
import os
import tempfile
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

from msgspec import inspect
from msgspec.structs import replace

from meltano_lineage.events import encode
from meltano_lineage.history import History
from meltano_lineage.project import Project
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.evidence.definitions import Definition
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.left_behind import LeftBehindStore
from meltano_lineage.store.runs import RunStore
from meltano_lineage.store.sqlite import SqliteDatabase
from meltano_lineage.store.tables import FORMAT_VERSION
from tests.support.stored_fields import ROOTS, described_fields, described_tables

DESTINATION = "http://127.0.0.1:5000/api/v1/lineage"
START = datetime(2027, 1, 1, tzinfo=timezone.utc)
COLUMN = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"email": COLUMN, "ssn": COLUMN}}

# By field name, where the events depend on one value matching another.
VALUES = {
    **dict.fromkeys(["stream", "output", "node", "id", "key", "alias", "source"], "orders"),
    **dict.fromkeys(["column", "columns", "origins", "input", "keys"], "email"),
    **dict.fromkeys(["dropped", "unselected"], "ssn"),
    **dict.fromkeys(["mapper", "mappers", "processes", "announced"], "mapper"),
    **dict.fromkeys(["mapping", "mappings", "commanded", "jobs"], "mapping"),
    "environment": "dev",
    "metrics": "record_count",
    "namespace": "postgres://db:5432",
    "origin": "sql",
    "run_id": "01a2d000-0000-7000-8000-000000000000",
}


class Filler:
    """Makes values of any stored type. Each field takes its literals in turn."""

    def __init__(self):
        self._numbers, self._turns = itertools.count(1), {}

    def root(self, name):
        return self.value(inspect.type_info(ROOTS[name]), name)

    def value(self, kind, path, default=None):
        name = path.rpartition(".")[2]
        match kind:
            case inspect.StructType() | inspect.DataclassType():
                fields = {
                    f.name: self.value(f.type, f"{path}.{f.encode_name}", f.default)
                    for f in kind.fields
                }
                return kind.cls(**fields)
            case inspect.UnionType():
                member = next(t for t in kind.types if not isinstance(t, inspect.NoneType))
                return self.value(member, path, default)
            case inspect.DictType(value_type=inspect.AnyType()):
                return SCHEMA if name == "schema" else COLUMN
            case inspect.DictType():
                is_text = isinstance(kind.key_type, inspect.StrType)
                key = VALUES.get(name, "orders") if is_text else self.value(kind.key_type, path)
                return {key: self.value(kind.value_type, path)}
            case inspect.CollectionType():
                return [self.value(kind.item_type, path)]
            case inspect.TupleType():
                return [self.value(item, path) for item in kind.item_types]
        return self._scalar(kind, path, name, default)

    def _scalar(self, kind, path, name, default):
        match kind:
            case inspect.LiteralType():
                choices = sorted(kind.values, key=lambda value: (value == default, value))
                return next(self._turns.setdefault(path, itertools.cycle(choices)))
            case inspect.BoolType():
                return default is not True
            case inspect.IntType() | inspect.FloatType():
                return next(self._numbers)
            case inspect.DateTimeType():
                return START + timedelta(seconds=next(self._numbers))
            case inspect.DateType():
                return START.date()
            case inspect.StrType():
                is_dataset = path.endswith(("inputs.name.name", "dataset.name"))
                if is_dataset or path.endswith("columns.name"):
                    return "shop.public.orders" if is_dataset else "email"
                return VALUES.get(name, "_".join(path.rpartition(").")[2].split(".")[-2:]))
        raise TypeError(f"Teach Filler to make {kind}, for {path}.")


def fill(database):
    filler, runs, numbers = Filler(), RunStore(database), itertools.count(1)
    kinds = {"pipeline": PipelineEvidence, "dbt": DbtEvidence, "definition": Definition}

    def evidence(kind):
        run = filler.root(f"runs.body({kind})")
        run = replace(run, id=f"01a2d000-0000-7000-8000-{next(numbers):012}")
        return kinds[kind](run, filler.root(f"setups.body({kind})"))

    # Nine are enough for every result and every kind of edge.
    stored = [evidence(kind) for _ in range(9) for kind in kinds]
    with database.transaction():
        runs.save(stored)
        runs.save([evidence("pipeline")], one_off=True)
        for each in stored[:2]:
            runs.set_parent(each.run.id, filler.root("runs.parent"))
        filled, left_behind = (
            filler.root("filled.body(tables)"),
            LeftBehindStore(database, one_off=False),
        )
        left_behind.save_filled(stored[0].job, filled)
        left_behind.save_change(stored[0].job, START, filled)
        database.save_document("log reader", filler.root("documents(log reader)"))
        database.save_document("sql analyses dev", filler.root("documents(analyses)"))
        database.save_document("superset reading dev", filler.root("documents(superset reading)"))
        for key in ("dry runs", "logs swept", "definitions"):
            database.save_document(key, filler.root(f"documents({key})"))
        database.save_document("schedules", filler.root("documents(schedules)"))
        for name in ("marquez tags", "marquez types", "dbt catalogs"):
            database.save_document(name, filler.root(f"documents({name})"))
        database.save_document(f"rows {stored[0].run.id}", filler.root("documents(rows)"))


def publish(history):
    """Every run is delivered, and one event of the latest was refused."""
    deliveries = history.deliveries(DESTINATION, "dev")
    *_, latest = pending = deliveries.pending(history.select("dev"))
    deliveries.record(latest, "event", "title", "refusal")
    for run_id in pending:
        deliveries.settle(run_id)


def write(folder):
    (folder / "every-field").mkdir(parents=True)  # A released format's samples never change.
    with tempfile.TemporaryDirectory() as root:
        Path(root, "meltano.yml").write_text("environments: [{name: dev}]")
        with closing(SqliteDatabase(Path(root, ".meltano", "lineage"))) as database:
            fill(database)
            tables = list(described_tables(database))
        with History(Project(Path(root))) as history:
            publish(history)
            events = b"".join(encode(event) + b"\n" for event in history.events())
        store = database.path.read_bytes()
    for name, content in {"lineage.db.gz": store, "events.jsonl.gz": events}.items():
        (folder / "every-field" / name).write_bytes(gzip.compress(content, mtime=0))
    for name, lines in {"fields.txt": sorted(described_fields()), "tables.txt": tables}.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    os.environ["LINEAGE_ASSUME_UNCHANGED"] = "true"  # As the tests that read the samples have it.
    write(Path(__file__).parent / str(FORMAT_VERSION))
