"""The command that sets a project up."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.core.text import printable

if TYPE_CHECKING:
    from meltano_lineage.project import Project

_LOOK_SECONDS = 20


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
    # This comes first, as it reads the log: a run without a record needs `meltano.yml` as it was.
    look = [] if logging_only else _first_look(project)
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
    terminal.print_lines(map(printable, look))
    print("Next, run a pipeline from the project's folder, then `meltano invoke lineage`.")


def _first_look(project: Project) -> list[str]:
    """Nothing here may fail the command, or hold it up for long."""
    from meltano_lineage.project.origin import is_temporary
    from meltano_lineage.project.utility_definition import has_utility

    if is_temporary() and has_utility(project):
        return []  # The installed copy may be older, and unable to open this one's store.
    try:
        from meltano_lineage.cli.first_look import first_look

        with interrupted_at(time.monotonic() + _LOOK_SECONDS):
            return first_look(project)
    except Overdue:
        return ["The project is too large for a quick look: `meltano invoke lineage plan`."]
    except Exception as error:
        return [f"What the files already tell is not shown. {terminal.explained(error)}"]
