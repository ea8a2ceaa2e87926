"""Commands that say what a project lacks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.cli.scope import RUNS, Scope, scoped
from meltano_lineage.core.text import counted, printable
from meltano_lineage.errors import UsageError

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import Gap


@scoped(*RUNS, "since")
def check(scope: Scope) -> None:
    """List set-up problems and gaps in the lineage, each with its fix."""
    from meltano_lineage import checks

    with scope.view("latest") as view:
        findings = checks.check(view.history, view.reading, view.selection)
    if findings.problems:
        _print_section("Set-up", findings.problems)
    if findings.advice:
        _print_section("Advice", findings.advice)
    for job, gaps in findings.gaps.items():
        _print_section(job, gaps)
    if findings.gaps:
        print("A fix in `connectors` or `datasets` applies at once; others, from the next run on.")
    for destination, runs in findings.overdue.items():
        print(f"The last publish left {counted(runs, 'run')} pending for {printable(destination)}.")
    if findings:
        raise typer.Exit(1)
    if findings.jobs:
        print(f"The set-up is right, and there are no gaps in {counted(findings.jobs, 'job')}.")
    else:
        print("The set-up is right. There is no run to check yet: `meltano run` adds one.")


@scoped(*RUNS, "since")
def dismiss(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Only events that `check` names with this text."),
    ] = None,
    *,
    scope: Scope,
) -> None:
    """Give up events that were set aside: they are no longer tried or named."""
    with scope.view("skip") as view:
        events = view.history.set_aside(view.selection)
        for text in texts or ():
            if not any(text in each.event for each in events):
                raise UsageError(
                    f"No set-aside event has `{text}` in its name.", "`check` lists them."
                )
        chosen = [each for each in events if any(text in each.event for text in texts or [""])]
        view.history.dismiss(chosen)
    terminal.say(f"Dismissed {counted(len(chosen), 'event')}.")


def _print_section(title: str, gaps: Iterable[Gap]) -> None:
    reasons_by_fix: dict[str, list[str]] = {}
    for gap in gaps:
        reasons_by_fix.setdefault(gap.fix, []).append(gap.reason)
    print(printable(title))
    for fix, reasons in reasons_by_fix.items():
        for reason in reasons:
            print(f"  - {printable(reason)}")
        print(f"    Fix: {printable(fix)}")
    print()
