"""What is unused, as text or JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import asdict

from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph.formats import node_json
from meltano_lineage.graph.model import Node
from meltano_lineage.graph.unused import UNSEEN_READERS, Unused


def text(found: Unused) -> Iterator[str]:
    return map(printable, _text(found))


def _text(found: Unused) -> Iterator[str]:
    for namespace, within in groupby(found.nodes, lambda each: each.node.namespace):
        yield namespace
        for name, nodes in groupby(within, lambda each: each.node.name):
            by_reason: dict[str | None, list[str]] = {}
            for each in nodes:
                by_reason.setdefault(each.reason, []).append(each.node.field or "the whole table")
            yield f"  {name}"
            for reason in sorted(by_reason, key=bool):
                aside = f"  (no select line: {reason})" if reason else ""
                yield f"    {', '.join(by_reason[reason])}{aside}"
    yield _headline(found)
    lines = sorted({line for each in found.nodes for line in each.select})
    for extractor, own in groupby(lines, lambda line: line.extractor):
        yield from ("", f"Add to the `select` of {extractor}. If it has none, start with - '*.*'")
        yield from (f"- {_in_yaml(line.pattern)}" for line in own)
    if found.not_judged:
        yield from ("", "Counted as used:")
        yield from (f"  {table.name}: {why}" for table, why in found.not_judged.items())
    yield from ("", *found.notes, "Readers that lineage cannot see:")
    yield from (f"  {reader}" for reader in UNSEEN_READERS)


def _headline(found: Unused) -> str:
    tables = sum(each.node.field is None for each in found.nodes)
    columns = len(found.nodes) - tables
    if not found.nodes:
        return "Nothing is shown to be unused."
    return f"{counted(tables, 'table')} and {counted(columns, 'column')} have no known reader."


def _in_yaml(pattern: str) -> str:
    if printable(pattern) != pattern:
        return json.dumps(pattern)
    return "'" + pattern.replace("'", "''") + "'"


def as_json(found: Unused) -> Iterator[str]:
    nodes = [
        node_json(each.node) | {"select": list(map(asdict, each.select)), "reason": each.reason}
        for each in found.nodes
    ]
    not_judged = [
        node_json(Node.of(table)) | {"reason": why} for table, why in found.not_judged.items()
    ]
    rest = {"notJudged": not_judged, "notes": found.notes, "unseenReaders": UNSEEN_READERS}
    yield json.dumps({"nodes": nodes} | rest)
