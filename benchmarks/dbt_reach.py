"""The share of a dbt project's columns that is traced, with and without its catalog.

Run `python -m benchmarks.dbt_reach FOLDER...`, each with a manifest.json and a catalog.json. The
truth is the catalog's list of each model's columns.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from meltano_lineage.core.text import dotted
from meltano_lineage.sources.dbt.standalone import manifest_lineage


def held_columns(catalog: Path) -> dict[str, set[str]]:
    """By the table's name, all in lower case."""
    return {
        dotted(*map(table["metadata"].get, ("database", "schema", "name"))).lower(): {
            column.lower() for column in table["columns"]
        }
        for node, table in json.loads(catalog.read_bytes())["nodes"].items()
        if node.startswith("model.")
    }


def reach(manifest: Path, catalog: Path | None, held: dict[str, set[str]]) -> str:
    """A column of a model with no gap needs no edge to be explained: it is made of constants."""
    traced = explained = absent = 0
    for event in manifest_lineage(manifest, catalog).events:
        [output] = event["outputs"]
        if (real := held.get(output["name"].lower())) is None:
            continue
        facets, job = output["facets"], event["job"]["facets"]["meltano_transform"]
        linked = {name.lower() for name in facets.get("columnLineage", {}).get("fields", ())}
        listed = {field["name"].lower() for field in facets.get("schema", {}).get("fields", ())}
        traced += len(real & linked)
        explained += len(real & (linked if job.get("gaps") else listed))
        absent += len(listed - real)
    total = sum(map(len, held.values()))
    return f"{traced / total:.1%} | {explained / total:.1%} | {absent:,}"


def main(folders: list[str]) -> None:
    print("| Project | Columns | Catalog | With an edge | Explained | Not in the table |")
    for folder in map(Path, folders):
        manifest, catalog = folder / "manifest.json", folder / "catalog.json"
        held = held_columns(catalog)
        for given in (catalog, None):
            start = f"{folder.name} | {sum(map(len, held.values())):,} | {'yes' if given else 'no'}"
            print(f"| {start} | {reach(manifest, given, held)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
