"""Meltano projects after a `dbt run`: of generated models, or of a public project's artifacts."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.projects import FIRST_RUN, Json, SyntheticProject, tables

MODELS, WIDTH = 500, 30
_SOURCES = 50
_COLUMNS = [f"column_{number}" for number in range(WIDTH)]
_SERVER = {"host": "127.0.0.1", "port": 5432, "account": "shop-eu"}
_DBT_RUN = FIRST_RUN + timedelta(days=1)


def dbt_project(root: Path, streams: int = _SOURCES, models: int = MODELS) -> Path:
    _create(root, streams, "shop", "postgres")
    run_generated(root, _DBT_RUN, models)
    return root


def public_project(root: Path, artifacts: Path) -> Path:
    """`artifacts` has a manifest.json and a catalog.json. Meltano loads none of their sources."""
    manifest, catalog = (_read(artifacts / name) for name in ("manifest.json", "catalog.json"))
    metadata = manifest["metadata"]
    _create(root, 1, metadata.get("project_name", "shop"), metadata["adapter_type"])
    for node in manifest["nodes"].values():
        node["created_at"] = FIRST_RUN.timestamp()
    _run_dbt(root, _DBT_RUN, manifest, catalog)
    return root


def write_as_sql_files(folder: Path, artifacts: Path) -> str:
    """Each model as a CREATE TABLE, and the other tables in schema.json. Returns the dialect."""
    manifest, catalog = (_read(artifacts / name) for name in ("manifest.json", "catalog.json"))
    folder.mkdir()
    models = {model["unique_id"]: model for model in _built_models(manifest)}
    for name, model in models.items():
        if sql := model.get("compiled_code"):
            (folder / f"{name}.sql").write_text(f"create table {model['relation_name']} as\n{sql}")
    schema = {
        ".".join(filter(None, _place(table["metadata"]).values())): list(table["columns"])
        for name, table in (catalog["nodes"] | catalog["sources"]).items()
        if name not in models
    }
    _write(folder / "schema.json", schema)
    return str(manifest["metadata"]["adapter_type"])


def run_generated(root: Path, started: datetime, count: int = MODELS) -> None:
    sources = [_node("source", f"table_{number}") for number in range(_SOURCES)]
    models = list(_models(sources, count))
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
    parents = {model["unique_id"]: model["depends_on"]["nodes"] for model in models}
    header = {"metadata": {"adapter_type": "postgres", "project_name": "shop"}}
    manifest = {**header, **relations, "parent_map": parents, "child_map": {}}
    _run_dbt(root, started, manifest, {**header, **catalog})


def _create(root: Path, streams: int, name: str, adapter: str) -> None:
    SyntheticProject.create(root, tables(streams, WIDTH))
    config = _read(root / "meltano.yml")
    config["plugins"]["utilities"] = [{"name": "dbt", "namespace": "dbt", "executable": "dbt"}]
    (root / "target").mkdir()
    _write(root / "meltano.yml", config)
    _write(root / "dbt_project.yml", {"name": name, "profile": "shop"})
    _write(root / "profiles.yml", {"shop": {"outputs": {"default": {"type": adapter, **_SERVER}}}})


def _built_models(manifest: Json) -> list[Json]:
    return [
        node
        for node in manifest["nodes"].values()
        if node["resource_type"] == "model" and node["config"]["materialized"] != "ephemeral"
    ]


def _run_dbt(root: Path, started: datetime, manifest: Json, catalog: Json) -> None:
    """Leave the artifacts and the log lines of one `dbt run`."""
    models = _built_models(manifest)
    written = {"generated_at": (started + timedelta(seconds=30)).isoformat()}
    results = [
        {key: model.get(key) for key in ("unique_id", "compiled_code")} | {"status": "success"}
        for model in models
    ]
    metadata = manifest["metadata"] | written
    _write(root / "target/manifest.json", manifest | {"metadata": metadata})
    _write(root / "target/catalog.json", catalog | {"metadata": catalog["metadata"] | written})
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
            stamp = (started + timedelta(seconds=60 * number / len(lines))).isoformat()
            print(json.dumps({**line, "timestamp": stamp}), file=log)


def _dbt_lines(models: list[Json]) -> Iterator[str]:
    yield "Running with dbt=1.11.17"
    for number, model in enumerate(models, 1):
        progress = f"{number} of {len(models)}"
        subject = f"sql table model {model['schema']}.{model['alias']}"
        yield f"{progress} START {subject} ..... [RUN]"
        yield f"{progress} OK created {subject} ..... [SELECT 1000 in 0.10s]"


def _models(sources: list[Json], count: int) -> Iterator[Json]:
    """Layers of models in dbt's usual style: import CTEs, a join, and a last `select *`."""
    nodes = sources.copy()
    shapes = ("a.{0}", "b.{0}", "coalesce(a.{0}, b.{0}) as {0}", "cast(a.{0} as text) as {0}")
    selected = ",\n  ".join(shapes[n % len(shapes)].format(c) for n, c in enumerate(_COLUMNS))
    for number in range(count):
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


def _read(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


def _write(path: Path, document: Json) -> None:
    path.write_text(json.dumps(document))
