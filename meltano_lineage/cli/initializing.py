"""The command that sets a project up."""

from __future__ import annotations

from typing import Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.core.text import printable


@scoped("project_dir")
def initialize(
    scope: Scope,
    no_install: Annotated[
        bool, typer.Option("--no-install", help="Leave `meltano install` for later.")
    ] = False,
    logging_only: Annotated[
        bool, typer.Option("--logging-only", help="Change the logging config, and no plugin.")
    ] = False,
) -> None:
    """Add the utility, a JSON log and the recorder to the project. Safe to repeat."""
    from meltano_lineage.project import initialize as steps

    project = scope.project()
    changes = (
        steps.initialize_logging(project)
        if logging_only
        else steps.initialize(project, install=not no_install)
    )
    changed = False
    for change in changes:
        terminal.print_lines([printable(change)])
        changed = True
    if not changed:
        print("The project is already set up.")
    print("Next, run a pipeline from the project's folder, then `meltano invoke lineage`.")
