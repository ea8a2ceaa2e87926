"""The options that say which project and runs a command is about.

They may stand before or after the command's name.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from meltano_lineage.cli import terminal
from meltano_lineage.core.deadlines import Overdue, interrupted_at
from meltano_lineage.core.debug import enable_debug
from meltano_lineage.core.text import counted
from meltano_lineage.errors import SetupError, StoreDownError, UsageError

if TYPE_CHECKING:
    from meltano_lineage.history import History
    from meltano_lineage.plan import Plan
    from meltano_lineage.project import Project
    from meltano_lineage.sources.source import Reading, Servers
    from meltano_lineage.store.runs import Selection

ProjectDir = Annotated[
    Path | None, typer.Option("--project-dir", metavar="DIR", help="The Meltano project.")
]
Environment = Annotated[
    str | None,
    typer.Option(
        "--environment", "-e", metavar="NAME", help="Whose runs. Default: the active environment."
    ),
]
AllEnvironments = Annotated[
    bool, typer.Option("--all-environments", help="The runs of every environment.")
]
LogFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--log-file",
        metavar="PATH",
        help="Read this log, not the project's: a path, glob, URL or -. Repeatable.",
    ),
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="WHEN", help="Only runs since then: 12h, 7d, 2027-01-31."),
]
Load = Annotated[
    list[str] | None,
    typer.Option(
        "--load", metavar="FILE", help="Read the graph from this event file or URL. Repeatable."
    ),
]

Planned = Annotated[
    bool, typer.Option("--planned", help="Answer for the working tree, with no log and no run.")
]

Debug = Annotated[bool, typer.Option("--debug", help="Say why: what was read, skipped and chosen.")]

RUNS = ("project_dir", "environment", "all_environments", "log_files")
"""The options of every command that reads runs."""

_Command = Callable[..., None]


class View(NamedTuple):
    """A history that is up to date, and the runs that were asked for."""

    history: History
    selection: Selection
    reading: Reading
    is_chosen: bool = False
    """The environment was named with `--environment`."""


@dataclass(frozen=True)
class Scope:
    project_dir: ProjectDir = None
    environment: Environment = None
    all_environments: AllEnvironments = False
    log_files: LogFiles = None
    since: Since = None
    load: Load = None
    planned: Planned = False

    def within(self, outer: Scope) -> Scope:
        """Add the options that stood before the command's name."""
        pairs = zip(astuple(self), astuple(outer), strict=True)
        return Scope(*(after or before for after, before in pairs))

    def project(self) -> Project:
        from meltano_lineage.project import Project

        return Project.find(self.project_dir)

    @contextmanager
    def view(
        self,
        servers: Servers,
        deadline: float = math.inf,
        project: Project | None = None,
        *,
        stand_in: bool = False,
    ) -> Iterator[View]:
        """Reading stops at `deadline`, and the next call goes on from there."""
        from meltano_lineage.cli.times import parse_when
        from meltano_lineage.core.datasets import Gap
        from meltano_lineage.history import History
        from meltano_lineage.settings import SettingsByEnvironment
        from meltano_lineage.sources.source import Reading

        since = parse_when(self.since) if self.since else None
        project = project or self.project()
        environment = self.environment_of(project)
        is_shared = not stand_in and SettingsByEnvironment(project)(environment).store
        try:  # A pooler takes connections for a server that is down, and keeps queries waiting.
            with interrupted_at(deadline if is_shared else math.inf):
                log_files = self.log_files or ()
                history = History(
                    project, environment=environment, log_files=log_files, stand_in=stand_in
                )
        except Overdue:
            raise StoreDownError(
                "The shared store did not answer in time.", "Check its server."
            ) from None
        with history:
            try:
                with terminal.progress("Reading the log") as progress, interrupted_at(deadline):
                    reading = history.refresh(progress, servers=servers)
            except Overdue:
                fix = "The next call goes on, and `meltano invoke lineage` has no time limit."
                reading = Reading(warnings=[Gap("There was no time to read everything.", fix)])
            selection = history.select(None if self.all_environments else environment, since)
            yield View(history, selection, reading, bool(self.environment))

    def plans(self) -> Iterator[Plan]:
        """One for each environment that was asked for, open until the next is taken."""
        from meltano_lineage.plan import Plan

        if self.load or self.log_files or self.since:
            raise UsageError(
                "A plan is of the project's files.", "Leave out --load, --log-file and --since."
            )
        project = self.project()
        names = [self.environment_of(project)]
        for name in (self.all_environments and project.environments) or names:
            with Plan(project, name, is_only_environment=not self.all_environments) as plan:
                yield plan

    def environment_of(self, project: Project) -> str | None:
        if self.environment and self.all_environments:
            raise UsageError(
                "--environment and --all-environments exclude each other.", "Give one."
            )
        if self.environment and self.environment not in project.environments:
            raise UsageError(
                f"The project has no environment `{self.environment}`.",
                f"It has: {', '.join(project.environments) or 'none'}.",
            )
        return self.environment or project.active_environment


_OPTIONS = inspect.signature(Scope, eval_str=True).parameters


def scoped(*options: str) -> Callable[[_Command], _Command]:
    """Give a command `--debug`, and these fields of `Scope` as options. It gets them as `scope`.

    Typer reads options from a signature and has no way to share a group of them.
    """

    def decorate(command: _Command) -> _Command:
        own = inspect.signature(command, eval_str=True).parameters

        @wraps(command)
        def call(context: typer.Context, debug: bool, **values: Any) -> None:
            if debug:
                enable_debug(terminal.message_stream())
            scope = Scope(**{name: values.pop(name) for name in options})
            given = {"context": context, "scope": scope.within(context.obj or Scope())}
            command(**values, **{name: given[name] for name in given if name in own})

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [inspect.Parameter("context", keyword, annotation=typer.Context)]
        for name, parameter in own.items():
            if name == "scope":
                parameters += [_OPTIONS[option].replace(kind=keyword) for option in options]
            elif name != "context":
                parameters.append(parameter.replace(kind=keyword))
        parameters.append(inspect.Parameter("debug", keyword, annotation=Debug, default=False))
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        return call

    return decorate


def report_reading(view: View, *, routine: bool = False) -> None:
    """Say what was left out. A problem with the log is fatal if it leaves nothing to show.

    A `routine` call is unattended: it tells only of problems, and they do not stop it.
    """
    history, selection, reading, is_chosen = view
    counts = {} if routine else history.count_by_environment(history.select(None, selection.since))
    if reading.problems and not counts and not routine:
        *others, last = reading.problems
        for problem in others:
            terminal.warn(str(problem))
        raise SetupError(last.reason, last.fix)
    for problem in reading.problems + reading.warnings:
        terminal.warn(str(problem))
    if reading.skipped_lines:
        terminal.warn(f"Skipped {counted(reading.skipped_lines, 'damaged or non-JSON log line')}.")
    if routine:
        return
    skipped = {name: n for name, n in counts.items() if name and name != selection.environment}
    if skipped and selection.environment and not is_chosen:
        terminal.say(
            f"Skipped {counted(sum(skipped.values()), 'run')} of other environments "
            f"({', '.join(skipped)}). Add `-e {next(iter(skipped))}`, or --all-environments."
        )
    recent = " since then" if selection.since else " yet"
    if not counts:
        terminal.say(f"The log holds no pipeline run{recent}. `meltano run` adds one.")
    elif is_chosen and skipped == counts:
        terminal.say(f"The environment {selection.environment} has no run on record{recent}.")
