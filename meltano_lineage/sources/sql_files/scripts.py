"""SQL files as jobs: one for each statement, in the order in which they feed each other."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from meltano_lineage.core.datasets import Column, Dataset, DatasetName, Gap, Origin, Tag
from meltano_lineage.core.kinds import UNTYPED
from meltano_lineage.core.transforms import Transform
from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import convert, read_yaml
from meltano_lineage.sources.sql_files.order import likely_order, needed_first
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.model import Session, Statement, has_ignored

MAX_SQL_BYTES = 32 * 2**20
_PARENT = re.compile(r"\b(partition\s+of|inherits)\b", re.IGNORECASE)


@dataclass
class Script:
    path: str
    text: str
    session: Session
    target: str | None
    target_fix: str
    """How to give it a target."""
    tags: list[Tag] = field(default_factory=list)


def read_sql(name: str, stream: BinaryIO) -> str:
    content = stream.read(MAX_SQL_BYTES + 1)
    if len(content) > MAX_SQL_BYTES:
        raise SetupError(f"{name} is larger than {MAX_SQL_BYTES // 2**20} MiB.", "Leave it out.")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise SetupError(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None


def read_schema(path: Path, namespace: str) -> list[Dataset]:
    """A file that gives each table's columns: a list of names, or names with their types."""
    tables = convert(read_yaml(path), dict[str, list[str] | dict[str, str]], path)
    return [
        Dataset(
            DatasetName(namespace, name),
            [Column(c, columns[c] if isinstance(columns, dict) else UNTYPED) for c in columns],
        )
        for name, columns in tables.items()
    ]


def unreadable(path: str, gap: Gap) -> Transform:
    """A job with no datasets, to hold the gap of a file that cannot be analysed."""
    return Transform(
        name=_job_name(path), integration="SQL", kind="QUERY", location=path, gaps=[gap]
    )


def analyse_scripts(scripts: Sequence[Script], analyser: Analyser) -> list[Transform]:
    transforms = []
    uses: Counter[str] = Counter()
    for script in _in_order(scripts, analyser):
        for statement in analyser.analyse(script.text, script.session, script.target):
            transform = _transform(script, statement)
            if statement.defines_output and transform.outputs:
                analyser.warehouse.add(transform.outputs[0])
            uses[transform.name] += 1
            if uses[transform.name] > 1:
                transform.name += f".{uses[transform.name]}"
            transforms.append(transform)
    return transforms


def _in_order(scripts: Sequence[Script], analyser: Analyser) -> Iterator[Script]:
    def key(dataset: Dataset) -> DatasetName:
        return DatasetName(dataset.name.namespace, dataset.name.name.casefold())

    sketches = _sketches(scripts, analyser)
    writes = [(s, index) for index, statements in enumerate(sketches) for s in statements]
    # Of the files that write a table, the one that creates it comes first.
    definers = {
        key(statement.output): index
        for statement, index in sorted(writes, key=lambda write: _creates(write[0]))
        if statement.output and (statement.defines_output or statement.inputs)
        if not statement.alters and not _fills_parent(statement, sketches[index])
    }
    uses = [
        {key(table) for s in statements for table in filter(None, (*s.inputs, s.output))}
        for statements in sketches
    ]
    needs = {
        index: {definers.get(table, index) for table in tables} - {index}
        for index, tables in enumerate(uses)
    }
    # A file that alters a table keeps its place among the others that use it, as migrations do.
    places = list(map(migration_order, scripts))
    for table, altering in {(key(s.output), at) for s, at in writes if s.output and s.alters}:
        for index, tables in enumerate(uses):
            if table in tables and index not in (altering, definers.get(table)):
                first, second = sorted((index, altering), key=places.__getitem__)
                needs[second].add(first)
    return (scripts[index] for index in needed_first(needs))


def _sketches(scripts: Sequence[Script], analyser: Analyser) -> list[list[Statement]]:
    """Analyse in a guessed order. Where the guess was right, the final pass reuses the result."""
    known, sketches = analyser.warehouse, {}
    analyser.warehouse = known.copy()
    try:
        for index in likely_order([(script.text, script.target) for script in scripts]):
            script = scripts[index]
            sketches[index] = analyser.sketch(script.text, script.session, script.target)
            for statement in sketches[index]:
                if statement.defines_output and statement.output:
                    analyser.warehouse.add(statement.output)
    finally:
        analyser.warehouse = known
    return [sketches[index] for index in range(len(scripts))]


def migration_order(script: Script) -> str:
    """Its path, with numbers by value."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), script.path)


def _fills_parent(statement: Statement, script: list[Statement]) -> bool:
    """The second effect of creating a partition or a child table."""
    if not _PARENT.search(statement.sql):
        return False
    return statement is not next(s for s in script if s.sql == statement.sql)


def _creates(statement: Statement) -> bool:
    return statement.replaces or statement.sql[:6].lower() == "create"


def _job_name(path: str, output: Dataset | None = None) -> str:
    name = f"sql.{path.removesuffix('.sql')}"
    return f"{name}.{output.name.name}" if output else name


def _transform(script: Script, statement: Statement) -> Transform:
    location = f"{script.path}:{statement.line}"
    gaps = [Gap(f"{location}: {gap.reason}", gap.fix) for gap in statement.gaps]
    if statement.is_query and statement.output is None:
        gaps.append(Gap(f"{location} is a query with no target.", script.target_fix))
    tables = [*statement.inputs, *filter(None, [statement.output])]
    if any(has_ignored(table.name.name) for table in tables):
        gaps.append(
            Gap(f"{location} has an ignored parameter in a table's name.", "Give it a value.")
        )
    outputs = _without_ignored([statement.output] if statement.output else [])
    return Transform(
        name=_job_name(script.path, *outputs),
        integration="SQL",
        kind="QUERY",
        inputs=_without_ignored(statement.inputs),
        outputs=[replace(output, tags=script.tags) for output in outputs],
        sql=statement.sql,
        tags=script.tags,
        location=location,
        learned=[f"the SQL at {location}"],
        gaps=gaps,
        is_partial=bool(outputs) and not statement.defines_output,
    )


def _without_ignored(tables: list[Dataset]) -> list[Dataset]:
    """Without the tables and columns that are named by an ignored parameter."""

    def kept(origins: list[Origin]) -> list[Origin]:
        return [o for o in origins if not has_ignored(f"{o.dataset.name} {o.column}")]

    return [
        replace(
            table,
            columns=table.columns and [c for c in table.columns if not has_ignored(c.name)],
            origins={name: kept(of) for name, of in table.origins.items() if not has_ignored(name)},
            row_origins=kept(table.row_origins),
        )
        for table in tables
        if not has_ignored(table.name.name)
    ]
