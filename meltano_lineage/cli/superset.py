"""Commands that keep Superset and dbt in step."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import Scope, View, scoped
from meltano_lineage.core.text import counted, printable
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import Gap
    from meltano_lineage.superset_sync.descriptions import Outcome

app = typer.Typer(
    help="Keep Superset and dbt in step.", no_args_is_help=True, rich_markup_mode=None
)

Dbt = Annotated[
    str | None, typer.Option("--dbt", metavar="PLUGIN", help="The dbt plugin, if several.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--outfile",
        "--output",
        "-o",
        metavar="FILE",
        help="Default: exposures/superset_dashboards.yml in dbt's first model path.",
    ),
]
Apply = Annotated[bool, typer.Option("--apply", help="Write the changes to Superset.")]


@app.command()
@scoped("project_dir", "environment")
def exposures(
    output: Output = None,
    dbt: Dbt = None,
    *,
    scope: Scope,
) -> None:
    """Write Superset's dashboards as dbt exposures. Your edits to the file are kept."""
    from meltano_lineage.graph import Graph
    from meltano_lineage.sources.superset.client import connect
    from meltano_lineage.sources.superset.reading import dashboards
    from meltano_lineage.sql import Analyser
    from meltano_lineage.superset_sync.exposures import write_exposures
    from meltano_lineage.superset_sync.models import Models

    with _view(scope) as (history, selection, *_), connect(history.settings) as client:
        assert history.settings.superset
        models = Models(history, dbt)
        _warn(models.gaps)
        shown = dashboards(client, history.settings.superset, Analyser(models.warehouse))
        graph = Graph.from_events(history.current_events(selection))
    written = write_exposures(shown, models, graph, output)
    _warn(written.warnings)
    counts = f"{written.added} added, {written.updated} updated, {written.removed} removed"
    print(printable(f"{written.path}: {counted(len(shown), 'dashboard')}; {counts}."))


@app.command()
@scoped("project_dir", "environment")
def push_descriptions(
    apply: Apply = False,
    dbt: Dbt = None,
    *,
    scope: Scope,
) -> None:
    """Show what dbt's descriptions and meta would change in Superset; --apply writes it."""
    from meltano_lineage.graph import Graph
    from meltano_lineage.sources.superset.client import connect
    from meltano_lineage.sources.superset.locations import Locator
    from meltano_lineage.superset_sync.backups import Backups
    from meltano_lineage.superset_sync.descriptions import Push
    from meltano_lineage.superset_sync.models import Models

    with (
        _view(scope) as (history, selection, *_),
        connect(history.settings) as client,
        history.lock("superset"),
    ):
        assert history.settings.superset
        models = Models(history, dbt, with_others=True)
        saved = Backups(history.store_path, client.root)
        locator = Locator(client, history.settings.superset, models.warehouse)
        graph = Graph.from_events(history.current_events(selection))
        push = Push(client, locator, models, graph, saved)
        if apply:
            push.apply()
    size = _size(push.outcome)
    if not push.outcome.edits:
        summary = f"Nothing changed in {counted(push.matched, 'matching dataset')}."
    elif apply:
        summary = f"Made {size}. `superset restore` undoes that, from {saved.next}."
    else:
        summary = f"Would make {size}. Add --apply to write."
    _report(push.outcome, "new dataset", summary)


@app.command()
@scoped("project_dir", "environment")
def restore(scope: Scope) -> None:
    """Put back what the last push changed, except where it was edited since."""
    from meltano_lineage.sources.superset.client import connect
    from meltano_lineage.superset_sync.backups import Backups
    from meltano_lineage.superset_sync.descriptions import Outcome
    from meltano_lineage.superset_sync.restore import restore

    with (
        _view(scope) as (history, *_),
        connect(history.settings) as client,
        history.lock("superset"),
    ):
        last = Backups(history.store_path, client.root).last
        outcome = restore(client, last) if last else Outcome()
    if outcome.edits:
        summary = f"Undid {_size(outcome)}."
    else:
        summary = "Nothing was put back." if last else f"No push to {client.url} is saved here."
    _report(outcome, "removed", summary)


def _view(scope: Scope) -> AbstractContextManager[View]:
    if scope != Scope(scope.project_dir, scope.environment):
        raise UsageError(
            "The superset commands are about one environment as it is now.",
            "Leave out --all-environments, --log-file, --since and --load.",
        )
    return scope.view("skip")


def _size(outcome: Outcome) -> str:
    changes = sum(len(edit.changes) + edit.is_new for edit in outcome.edits)
    return f"{counted(changes, 'change')} to {counted(len(outcome.edits), 'dataset')}"


def _report(outcome: Outcome, note_for_new: str, summary: str) -> None:
    for edit in outcome.edits:
        print(printable(f"{edit.title} ({note_for_new})" if edit.is_new else edit.title))
        for change in edit.changes:
            print(printable(f"  {change.place}"))
            for sign, value in (("-", change.old), ("+", change.new)):
                if value is not None or sign == "+":
                    print(printable(f"    {sign} {json.dumps(value, ensure_ascii=False)}"))
    print(printable(summary))
    _warn(outcome.warnings)
    for failure in outcome.failures:
        terminal.fail(str(failure))
    if outcome.failures:
        raise typer.Exit(1)


def _warn(warnings: list[Gap]) -> None:
    for warning in dict.fromkeys(warnings):
        terminal.warn(str(warning))
