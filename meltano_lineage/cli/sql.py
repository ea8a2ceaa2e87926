"""Events for plain SQL, with no project."""

from __future__ import annotations

import os
from datetime import datetime, timezone
from glob import glob
from pathlib import Path
from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.runs import Outfile, emit
from meltano_lineage.cli.scope import scoped


@scoped()
def sql(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Paths, globs, URLs or -.")],
    dialect: Annotated[str, typer.Option("--dialect", metavar="NAME", help="Such as postgres.")],
    schema: Annotated[
        Path | None,
        typer.Option("--schema", metavar="FILE", help="JSON or YAML: table names to column lists."),
    ] = None,
    target: Annotated[
        str | None, typer.Option("--target", metavar="TABLE", help="What a bare SELECT writes.")
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", metavar="URI", help="The tables' namespace. Default: the dialect."
        ),
    ] = None,
    outfile: Outfile = None,
) -> None:
    """Write the events of SQL files. No project is needed."""
    from meltano_lineage.core import namespaces
    from meltano_lineage.core.files import open_each, public_name
    from meltano_lineage.core.outfiles import require_unread
    from meltano_lineage.core.warehouse import Warehouse
    from meltano_lineage.settings.utility import settings_without_project
    from meltano_lineage.sources.sql_files.scripts import (
        Script,
        analyse_scripts,
        read_schema,
        read_sql,
    )
    from meltano_lineage.sources.transform_events import TransformEntries
    from meltano_lineage.sql import Analyser, Session
    from meltano_lineage.sql.names import stored_table, target_name

    spelled = namespace and namespaces.typed(public_name(namespace))
    session = Session(dialect.lower(), spelled or dialect.lower())
    texts = {
        name if "://" in name else os.path.normpath(name): read_sql(name, stream)
        for file in files
        for path in _expanded(file)
        for name, stream in open_each(path)
    }
    require_unread(outfile, (*texts, schema))
    all_sql = "\n".join(texts.values())
    tables = read_schema(schema, session.namespace) if schema else []
    warehouse = Warehouse(stored_table(table, dialect, all_sql) for table in tables)
    target = target and target_name(target, session, all_sql)
    scripts = [
        Script(name, text, session, target, "Name one with --target.")
        for name, text in texts.items()
    ]
    transforms = analyse_scripts(scripts, Analyser(warehouse))
    for gap in (gap for transform in transforms for gap in transform.gaps):
        terminal.warn(str(gap))
    now, entries = datetime.now(timezone.utc), TransformEntries(settings_without_project())
    emit((entries.definition_event(each, each.name, now) for each in transforms), outfile)


def _expanded(file: str) -> list[str]:
    """A local glob's files by the names that a shell would give, since jobs are named by them."""
    matches = [] if Path(file).exists() else sorted(glob(file, recursive=True))  # noqa: PTH207
    return matches or [file]
