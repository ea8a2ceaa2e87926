"""Events for plain SQL, with no project."""

from __future__ import annotations

from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.runs import Outfile, emit
from meltano_lineage.errors import UsageError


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
    from meltano_lineage.events.transforms import definition_event
    from meltano_lineage.files import open_each
    from meltano_lineage.settings import settings_without_project
    from meltano_lineage.sql import Analyser, Session
    from meltano_lineage.sql.files import Script, analyse_scripts, read_schema, read_sql
    from meltano_lineage.warehouse import Warehouse

    if outfile and any(outfile.resolve() == Path(file).resolve() for file in files):
        raise UsageError(f"{outfile} is being read.", "Choose another file.")
    session = Session(dialect.lower(), namespace or dialect.lower())
    warehouse = Warehouse(read_schema(schema, session.namespace) if schema else ())
    scripts = [
        Script(name, read_sql(name, stream), session, target, "Name one with --target.")
        for file in files
        for name, stream in open_each(file)
    ]
    transforms = analyse_scripts(scripts, Analyser(warehouse))
    for gap in (gap for transform in transforms for gap in transform.gaps):
        terminal.warn(f"{gap.reason} {gap.fix}")
    now, settings = datetime.now(timezone.utc), settings_without_project()
    emit((definition_event(each, each.name, now, settings) for each in transforms), outfile)
