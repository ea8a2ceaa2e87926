"""500 dbt models of 30 columns, beside dbt-colibri on the same artifacts.

dbt-colibri also gets a catalog.json, which it cannot do without.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import LINEAGE, Cost, compare, measure, print_table
from benchmarks.projects import FIRST_RUN, Json, SyntheticProject, tables

COLIBRI = "dbt-colibri==0.3.7"
_SOURCES, _MODELS, _WIDTH = 50, 500, 30
_COLUMNS = [f"column_{number}" for number in range(_WIDTH)]
_PROFILE = {"outputs": {"default": {"type": "postgres", "host": "127.0.0.1", "port": 5432}}}


def main(repeats: int) -> None:
    with TemporaryDirectory() as folder:
        peer = _install_peer(Path(folder, "peer"))
        first = dbt_project(Path(folder, "first"))
        events = Path(folder, "events.json")
        again = Path(shutil.copytree(first, Path(folder, "again")))
        measure(*LINEAGE, "--project-dir", again, "-o", events)
        _check(events)
        _run_dbt(again, FIRST_RUN + timedelta(days=2))

        def ours(project: Path, *arguments: str | Path) -> Cost:
            scratch = Path(folder, "scratch")
            shutil.rmtree(scratch, ignore_errors=True)
            shutil.copytree(project, scratch)
            return measure(*LINEAGE, "--project-dir", scratch, *arguments)

        target = first / "target"
        colibri = [peer, "generate", "--disable-telemetry", "--output-dir", Path(folder, "out")]
        colibri += ["--manifest", target / "manifest.json", "--catalog", target / "catalog.json"]
        costs = compare(
            {
                COLIBRI: partial(measure, *map(str, colibri)),
                "First run, to events": partial(ours, first, "-o", events),
                "Rerun, to the summary": partial(ours, again, "--format", "table"),
                "Rerun, to the events of both runs": partial(ours, again, "-o", events),
            },
            repeats,
        )
        print_table(f"{_MODELS} models of {_WIDTH} columns", costs, _MODELS, "Models")


def _install_peer(home: Path) -> Path:
    uv = (sys.executable, "-m", "uv", "--quiet")
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--python", home, COLIBRI], check=True)
    return home / "bin" / "colibri"


def _check(events: Path) -> None:
    """A fast answer counts only if it is whole."""
    with events.open() as lines:
        traced = sum(
            len(output["facets"]["columnLineage"]["fields"])
            for event in map(json.loads, lines)
            for output in event["outputs"]
            if event["eventType"] == "COMPLETE" and ".analytics." in output["name"]
        )
    if traced != _MODELS * _WIDTH:
        sys.exit(f"Only {traced} columns were traced.")


def dbt_project(root: Path, streams: int = _SOURCES) -> Path:
    SyntheticProject.create(root, tables(streams, _WIDTH))
    config = json.loads((root / "meltano.yml").read_text())
    config["plugins"]["utilities"] = [{"name": "dbt", "namespace": "dbt", "executable": "dbt"}]
    (root / "target").mkdir()
    _write(root / "meltano.yml", config)
    _write(root / "dbt_project.yml", {"name": "shop", "profile": "shop"})
    _write(root / "profiles.yml", {"shop": _PROFILE})
    _run_dbt(root, FIRST_RUN + timedelta(days=1))
    return root


def _run_dbt(root: Path, started: datetime) -> None:
    """Leave the artifacts and the log lines of one `dbt run`."""
    sources = [_node("source", f"table_{number}") for number in range(_SOURCES)]
    models = list(_models(sources))
    moment = (started + timedelta(seconds=30)).isoformat()
    metadata = {"generated_at": moment, "adapter_type": "postgres", "project_name": "shop"}
    relations = {
        key: {node["unique_id"]: node for node in nodes}
        for key, nodes in (("nodes", models), ("sources", sources))
    }
    columns = {c: {"name": c, "type": "text", "index": i} for i, c in enumerate(_COLUMNS)}
    catalog = {
        key: {
            i: {"unique_id": i, "metadata": _place(node), "columns": columns}
            for i, node in nodes.items()
        }
        for key, nodes in relations.items()
    }
    results = [
        {key: model[key] for key in ("unique_id", "compiled_code")} | {"status": "success"}
        for model in models
    ]
    parents = {model["unique_id"]: model["depends_on"]["nodes"] for model in models}
    maps = {"parent_map": parents, "child_map": {}}
    _write(root / "target/manifest.json", {"metadata": metadata, **relations, **maps})
    _write(root / "target/catalog.json", {"metadata": metadata, **catalog})
    _write(
        root / "target/run_results.json",
        {"metadata": metadata, "results": results, "args": {"which": "run"}},
    )
    lines: list[Json] = [
        {"event": "Environment 'dev' is active"},
        *(
            {"event": f"00:00:00  {text}", "name": "dbt", "cmd_type": "command", "stdio": "stderr"}
            for text in _dbt_lines(models)
        ),
        {"event": "Block run completed", "block_type": "InvokerCommand", "success": True},
    ]
    with SyntheticProject(root).log.open("a") as log:
        for number, line in enumerate(lines):
            stamp = (started + timedelta(seconds=number / 10)).isoformat()
            print(json.dumps({**line, "timestamp": stamp}), file=log)


def _dbt_lines(models: list[Json]) -> Iterator[str]:
    yield "Running with dbt=1.11.17"
    for number, model in enumerate(models, 1):
        progress, subject = f"{number} of {_MODELS}", f"sql table model analytics.{model['name']}"
        yield f"{progress} START {subject} ..... [RUN]"
        yield f"{progress} OK created {subject} ..... [SELECT 1000 in 0.10s]"


def _models(sources: list[Json]) -> Iterator[Json]:
    """Layers of models in dbt's usual style: import CTEs, a join, and a last `select *`."""
    nodes = sources.copy()
    shapes = ("a.{0}", "b.{0}", "coalesce(a.{0}, b.{0}) as {0}", "cast(a.{0} as text) as {0}")
    selected = ",\n  ".join(shapes[n % len(shapes)].format(c) for n, c in enumerate(_COLUMNS))
    for number in range(_MODELS):
        one, other = nodes[number], nodes[number + 1]
        sql = (
            f"with a as (select * from {one['relation_name']}),\n"
            f"b as (select * from {other['relation_name']}),\n"
            f"final as (select\n  {selected}\nfrom a left join b on a.column_0 = b.column_0\n"
            "where a.column_1 is not null)\nselect * from final"
        )
        model = _node("model", f"model_{number}") | {
            "raw_code": sql,
            "compiled_code": sql,
            "depends_on": {"nodes": [one["unique_id"], other["unique_id"]]},
        }
        nodes.append(model)
        yield model


def _node(kind: str, name: str) -> Json:
    schema = "raw" if kind == "source" else "analytics"
    return {
        "unique_id": f"{kind}.shop.{name}",
        "resource_type": kind,
        "package_name": "shop",
        "database": "warehouse",
        "schema": schema,
        "name": name,
        **({"identifier": name, "source_name": "raw"} if kind == "source" else {"alias": name}),
        "relation_name": f'"warehouse"."{schema}"."{name}"',
        "path": f"{name}.sql",
        "original_file_path": f"models/{name}.sql",
        "config": {"materialized": "table"},
        "columns": {c: {"name": c, "description": f"The {c} of {name}."} for c in _COLUMNS},
    }


def _place(node: Json) -> Json:
    return {key: node[key] for key in ("database", "schema", "name")}


def _write(path: Path, document: Json) -> None:
    path.write_text(json.dumps(document))
