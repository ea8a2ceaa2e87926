"""The command line. Each command reads its options, calls the library and prints.

Commands import the library inside their bodies, so that `--help` stays quick.
"""

from __future__ import annotations

import atexit
import gc
import io
import sys

import typer

from meltano_lineage.cli import (
    audit,
    dbt,
    diffing,
    forgetting,
    initializing,
    migrating,
    planning,
    questions,
    report,
    runs,
    setup,
    sql,
    status,
    superset,
    terminal,
    unused,
)
from meltano_lineage.errors import UsageError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(runs.lineage)
app.command()(initializing.initialize)
app.command()(setup.check)
app.command("list")(questions.list_nodes)
app.command("up", help="Show what datasets or columns are made from.")(questions.walk)
app.command("down", help="Show what is made from them, and where they stop.")(questions.walk)
app.command()(status.status)
app.command()(diffing.diff)
app.command()(planning.snapshot)
app.command()(planning.plan)
app.command()(audit.audit)
app.command()(unused.unused)
app.command()(report.report)
app.command()(forgetting.forget)
app.command()(setup.dismiss)
app.command()(migrating.migrate)
app.command()(sql.sql)
app.command()(dbt.dbt)
app.add_typer(superset.app, name="superset")


def main() -> None:
    gc.set_threshold(500_000, 20, 100)  # Schemas and events are many objects and no cycles.
    atexit.register(gc.freeze)  # Or Python would end by freeing them, one by one.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names hold letters that its encoding may lack.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="meltano-lineage")
    except Exception as error:
        terminal.fail(terminal.explained(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
