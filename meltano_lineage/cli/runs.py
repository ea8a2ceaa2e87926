"""The main command: runs as a summary or as events."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from contextlib import nullcontext
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage import __version__
from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import RUNS, Scope, View, report_reading, scoped
from meltano_lineage.cli.step import ENDING_SECONDS, as_step, step_view
from meltano_lineage.core.process import meltano_run
from meltano_lineage.core.text import counted
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.events import Event
    from meltano_lineage.sources.source import Servers

Outfile = Annotated[
    Path | None,
    typer.Option("--outfile", "--output", "-o", metavar="FILE", help="Write the events there."),
]


class Format(str, Enum):
    TABLE = "table"
    EVENTS = "events"


@scoped(*RUNS, "since", "load")
def lineage(
    context: typer.Context,
    scope: Scope,
    output_format: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="Default: table on a terminal, else events."
        ),
    ] = None,
    outfile: Outfile = None,
    publish: Annotated[bool, typer.Option("--publish", help="Deliver the new events.")] = False,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Where to publish: a server or a full endpoint."),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Publish what was delivered before, too.")
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep publishing as the log grows.")
    ] = False,
    tolerate_outage: Annotated[
        bool,
        typer.Option(
            "--tolerate-outage",
            help="End within `step_seconds`, with 0 unless the key or the URL is wrong.",
        ),
    ] = False,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Column-level lineage of Meltano runs, as OpenLineage events.

    With no command, reads the logs and shows the latest runs, or writes every run's events.
    """
    if version:
        print(f"meltano-lineage {__version__}")
        raise typer.Exit
    context.obj = scope
    if command := context.invoked_subcommand:
        if output_format or outfile or publish:
            raise UsageError(
                f"--format, --outfile and --publish have no effect before `{command}`.",
                "Put a command's own options after its name.",
            )
        return
    if scope.load:
        raise UsageError("--load is for the graph.", "Add list, up, down, diff or report.")
    if not publish and (url or replay or follow or tolerate_outage):
        raise UsageError(
            "--url, --replay, --follow and --tolerate-outage are for publishing.", "Add --publish."
        )
    if follow and "-" in (scope.log_files or ()):
        raise UsageError("--follow cannot follow standard input.", "Name the log's file.")

    began = time.monotonic()

    def present(view: View) -> None:
        report_reading(view, routine=follow or tolerate_outage or bool(meltano_run()))
        if outfile:
            _export(view, outfile)
        if output_format or not (outfile or publish):
            _show(view, output_format, began)

    if follow:
        from meltano_lineage.cli import following

        following.follow(scope, url, present, replay=replay)
        return
    servers: Servers = "skip" if publish else "latest"
    with (
        as_step(scope) if tolerate_outage else nullcontext() as budget,
        step_view(scope, servers, budget) if budget else scope.view(servers) as view,
    ):
        present(view)
        if publish:
            from meltano_lineage.cli import publishing

            publishing.publish_once(view, url, budget, replay=replay)


def emit(events: Iterable[Event], outfile: Path | None) -> None:
    """Write events to a file, or to stdout."""
    from meltano_lineage.core.files import replacing
    from meltano_lineage.core.outfiles import require_replaceable
    from meltano_lineage.events import write_events

    if outfile is None or str(outfile) == "-":
        write_events(events, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    require_replaceable(outfile)
    with replacing(outfile) as stream:
        count = write_events(events, stream)
    terminal.say(f"Wrote {counted(count, 'event')} to {outfile}.")


def _emit_runs(view: View, outfile: Path | None) -> None:
    from meltano_lineage.events.files import with_encoded_facets

    emit(with_encoded_facets(view.history.events(view.selection)), outfile)


def _export(view: View, outfile: Path) -> None:
    if view.history.is_log(outfile):
        raise UsageError(f"{outfile} is the log that is being read.", "Choose another file.")
    _emit_runs(view, outfile)


def _show(view: View, output_format: Format | None, began: float) -> None:
    if output_format is None and meltano_run():
        from meltano_lineage.cli.summary import one_line

        terminal.say(one_line(view, began + view.history.settings.step_seconds - ENDING_SECONDS))
    elif output_format is Format.TABLE or (output_format is None and sys.stdout.isatty()):
        from meltano_lineage.cli.summary import print_summary

        print_summary(view)
    else:
        _emit_runs(view, None)
