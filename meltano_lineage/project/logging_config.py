"""Where the project's logging config puts Meltano's JSON log, and what is wrong with it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from meltano_lineage.core.datasets import Gap
from meltano_lineage.project.project import Project
from meltano_lineage.project.recorder_folder import holds_recorder, named_folders, wanted_folders
from meltano_lineage.project.routing import Handler, Routing
from meltano_lineage.recorder import console

LOG_FOLDER = "logs"
_INITIALIZE = "Run `meltano invoke lineage initialize`"
_RUN_LOGGERS = (
    "meltano.cli.run",
    "meltano.cli.elt",
    "meltano.core.block.extract_load",
    "meltano.core.logging.output_logger",
)


@dataclass(frozen=True)
class LogSetup:
    files: list[Path]
    problems: list[Gap]
    console: bool = True
    """Whether a utility's stderr, which Meltano 4 turns into log lines, reaches the terminal."""
    recorder: list[Gap] = field(default_factory=list)
    """Why Meltano does not load the recorder. The log can be read all the same."""


def config_path(project: Project) -> Path:
    """The logging config that Meltano loads when run from the project's root. It may not exist."""
    path = project.root / (project.setting("cli.log_config") or "logging.yaml")
    other = {".yaml": ".yml", ".yml": ".yaml"}.get(path.suffix.lower())
    if other and not path.is_file() and path.with_suffix(other).is_file():
        return path.with_suffix(other)
    return path


def read_routing(path: Path) -> Routing | None:
    """None if Meltano would use its default logging, as it does for an empty file."""
    routing = Routing.read(path) if path.is_file() else Routing()
    return None if routing == Routing() else routing


def needed_loggers(project: Project) -> list[str]:
    """The loggers whose INFO lines tell of a run."""
    plugins = [
        f"meltano.plugin.stderr.{plugin_type}.{name}"
        for name, plugin_type in project.plugin_types.items()
        if plugin_type in {"extractors", "loaders", "mappers"}
    ]
    return [*_RUN_LOGGERS, *(plugins or ["meltano.plugin.stderr"])]


def json_handlers(routing: Routing, loggers: list[str]) -> dict[str, Handler]:
    """The best JSON file handlers that between them get each line once."""
    handlers: dict[str, Handler] = {}
    logged: dict[str, set[str]] = {}
    for logger in loggers:
        for name, handler in routing.reached(logger).items():
            if routing.writes_json(handler):
                handlers[name] = handler
                logged.setdefault(name, set()).add(logger)

    def rank(name: str) -> tuple[bool, bool, int]:
        return not handlers[name].takes_info, handlers[name].truncates, -len(logged[name])

    chosen: dict[str, Handler] = {}
    for name in sorted(handlers, key=rank):
        if all(logged[name].isdisjoint(logged[other]) for other in chosen):
            chosen[name] = handlers[name]
    return chosen


def find_logs(project: Project) -> LogSetup:
    """The JSON log files, without their rotated copies. They need not exist yet."""
    path = config_path(project)
    routing = read_routing(path)
    if routing is None:
        reason = f"Meltano writes no JSON log, as there is no logging config in {path}."
        return LogSetup([], [Gap(reason, f"{_INITIALIZE}.")], _shows_info(project))
    loggers = needed_loggers(project)
    chosen = json_handlers(routing, loggers)
    files = [project.root / str(handler.filename) for handler in chosen.values()]
    file = _shown(project, path)
    if not chosen and (replaced := _replaced_config(project, path)):
        return LogSetup([], [replaced], _has_console(project, routing))
    problems = [
        *_handler_problems(routing, chosen, loggers, file),
        *_logger_problems(routing, loggers, file),
        *_folder_problems(project, routing),
    ]
    recorder = list(_recorder_problems(project, routing, path))
    return LogSetup(list(dict.fromkeys(files)), problems, _has_console(project, routing), recorder)


def _shown(project: Project, path: Path) -> str:
    """A config outside the project may have the same name as the project's own."""
    return str(path.relative_to(project.root) if path.is_relative_to(project.root) else path)


def _replaced_config(project: Project, path: Path) -> Gap | None:
    """A tool's own config, such as dagster-meltano's, is not for `initialize` to edit."""
    if {"site-packages", "dist-packages"}.isdisjoint(Path(_shown(project, path)).parts):
        return None
    return Gap(
        f"Meltano was started with the logging config {path}, which writes no JSON log file.",
        f"Set MELTANO_CLI_LOG_CONFIG to the project's own: {project.root / 'logging.yaml'}.",
    )


def _folder_problems(project: Project, routing: Routing) -> Iterator[Gap]:
    theirs = {name: h for name, h in (routing.handlers or {}).items() if not h.ours}
    for folder in Routing(handlers=theirs).folders(project.root):
        if not folder.is_dir():
            yield Gap(
                f"The log folder {folder} is missing, so Meltano cannot start.",
                "Create it, or run `meltano-lineage initialize`.",
            )


def _recorder_problems(project: Project, routing: Routing, path: Path) -> Iterator[Gap]:
    named, file = named_folders(routing), _shown(project, path)
    if not named:
        yield Gap(
            f"{file} does not load the recorder, so the log lacks what each run was given.",
            f"{_INITIALIZE}.",
        )
    elif not any(holds_recorder(project, folder) for folder in named):
        moved = not {*wanted_folders(project, path)} <= {*named}
        yield Gap(
            f"The recorder is not in {named[0]}, from where {file} loads it.",
            f"{_INITIALIZE}." if moved else "Install this utility: `meltano install`.",
        )


def _shows_info(project: Project) -> bool:
    """Whether Meltano's own console does."""
    return (project.setting("cli.log_level") or "info").lower() in {"debug", "info"}


def _has_console(project: Project, routing: Routing) -> bool:
    utility = project.variables(None).get("MELTANO_UTILITY_NAME", "lineage")
    logger = f"meltano.plugin.stderr.utilities.{utility}"
    return routing.level(logger) <= logging.INFO and any(
        _shows_info(project) if handler.formatter == console.FORMATTER else handler.takes_info
        for handler in routing.reached(logger).values()
        if handler.is_console
    )


def _handler_problems(
    routing: Routing, chosen: dict[str, Handler], loggers: list[str], file: str
) -> Iterator[Gap]:
    if not chosen:
        yield Gap(_why_no_json(routing, file), f"{_INITIALIZE}, which adds a JSON log beside it.")
        return
    for name, handler in chosen.items():
        if handler.truncates:
            yield Gap(
                f"The handler `{name}` in {file} has `mode: w`, so every Meltano command "
                "erases the log.",
                "Change it to `mode: a`.",
            )
        if routing.formatter(handler).get("utc") is False:
            yield Gap(
                f"The handler `{name}` in {file} logs local times, which are read as UTC.",
                "Remove `utc: false` from its formatter.",
            )
        if not handler.takes_info:
            yield Gap(
                f"The handler `{name}` in {file} has the level {handler.level}, "
                "but runs are logged at INFO.",
                "Set its `level: INFO`.",
            )
    unlogged = (logger for logger in loggers if chosen.keys().isdisjoint(routing.reached(logger)))
    for last in dict.fromkeys(routing.path(logger)[-1] for logger in unlogged):
        yield Gap(
            f"Lines that end at {_describe(last)} in {file} do not reach the JSON log.",
            f"Add `{next(iter(chosen))}` to that logger's `handlers`.",
        )


def _why_no_json(routing: Routing, file: str) -> str:
    files = {name: h for name, h in (routing.handlers or {}).items() if h.filename}
    for name, handler in files.items():
        if routing.writes_json(handler):
            return f"The JSON handler `{name}` in {file} is attached to none of Meltano's loggers."
    if files:
        return f"The handler `{next(iter(files))}` in {file} writes text, not Meltano's JSON."
    return f"{file} has no handler that writes a JSON log file."


def _logger_problems(routing: Routing, loggers: list[str], file: str) -> Iterator[Gap]:
    if routing.disables_meltano:
        yield Gap(
            f"{file} disables existing loggers, among them the one that names a run's environment.",
            "Set `disable_existing_loggers: false`.",
        )
    quiet = (routing.level_source(name) for name in loggers if routing.level(name) > logging.INFO)
    for source in dict.fromkeys(quiet):
        yield Gap(
            f"The level of {_describe(source)} in {file} is {routing.logger(source).level}, "
            "but runs are logged at INFO.",
            "Set its `level: INFO`; a `level` on the console handler keeps the terminal quiet.",
        )


def _describe(logger: str) -> str:
    return f"the logger `{logger}`" if logger else "the root logger"
