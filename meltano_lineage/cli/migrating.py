"""The command that moves a SQLite history into the shared store."""

from __future__ import annotations

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, scoped
from meltano_lineage.core.text import counted


@scoped("project_dir", "environment")
def migrate(*, scope: Scope) -> None:
    """Copy the SQLite history, with its deliveries, into the shared store."""
    from meltano_lineage.history import History

    project = scope.project()
    with History(project, environment=scope.environment_of(project)) as history:
        added = history.migrate()
        terminal.say(f"Added {counted(added, 'run')} to {history.store_name}.")
