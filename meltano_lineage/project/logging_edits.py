"""Edits that make a logging config serve lineage. What the user wrote stays, comments too."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.util import load_yaml_guess_indent

from meltano_lineage.project.logging_config import LOG_FOLDER, json_handlers, needed_loggers
from meltano_lineage.project.project import Project
from meltano_lineage.project.recorder_folder import filters_for, named_folders, wanted_folders
from meltano_lineage.project.routing import ROOT, Routing, level_number
from meltano_lineage.recorder import console, log_file

_JSON_FORMATTER = "meltano.core.logging.json_formatter"
_CONSOLE_FORMATTERS = {
    "json": "json_formatter",
    "key_value": "key_value_formatter",
    "plain": "plain_formatter",
}
_NEW_CONFIG = """\
version: 1
disable_existing_loggers: false

formatters:
  # Under this name, the console follows Meltano's `--log-level` and `--log-format`.
  # Rename it to choose the console's format and level here.
  {console}:
    (): {formatter}
  lineage:
    (): meltano.core.logging.json_formatter

handlers:
  console:
    class: logging.StreamHandler
    level: {level}
    formatter: {console}
    stream: ext://sys.stderr
  # Lineage is read from this file. The recorder rotates it, and keeps records out of it.
  lineage:
    class: {stand_in}
    level: INFO
    formatter: lineage
    filename: {folder}/meltano.jsonl
    delay: true
    .: {limits}
    encoding: utf-8

root:
  level: INFO
  handlers: [console, lineage]

loggers:
  # This keeps "Using logging configuration" off the console.
  meltano.core.logging.utils: {{handlers: [lineage], propagate: false}}
"""
_RECORDER_COMMENT = (
    "These load lineage's recorder into Meltano. Where it is missing, they do nothing."
)
# Without the recorder, each line that cannot be written would put a traceback on the console.
_NO_TRACEBACKS = {
    "()": "importlib.import_module",
    "name": "logging",
    ".": {"raiseExceptions": False},
}
# What 0.1.0 wrote.
_OLD_HANDLER = "logging.handlers.WatchedFileHandler"
_OLD_COMMENTS = (
    " Rotate it with a tool such as logrotate.",
    "# At DEBUG, Meltano would copy every record into the file, whatever the handler's level.\n",
)


def new_config(project: Project, path: Path) -> str:
    formatter, level = _default_console(project)
    text = _NEW_CONFIG.format(
        console=console.FORMATTER,
        formatter=formatter,
        level=level,
        stand_in=log_file.STAND_IN,
        folder=LOG_FOLDER,
        limits=str(log_file.DEFAULT_LIMITS).replace("'", ""),
    )
    routing = msgspec.convert(YAML(typ="safe").load(text), Routing)
    return edit_config(project, path, text, routing)[0]


def edit_config(project: Project, path: Path, text: str, routing: Routing) -> tuple[str, list[str]]:
    """The new text of the config at `path`, and what changed."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.explicit_start = text.startswith("---")
    _, indent, offset = load_yaml_guess_indent(text)
    yaml.indent(sequence=indent if offset else 2, offset=offset or 0)
    document = yaml.load(text)
    loggers = needed_loggers(project)
    upgrades = list(_upgrade(document, routing, project))
    edits = [
        *upgrades,
        *_let_info_through(document, routing, loggers),
        *_attach(document, routing, loggers),
        *_load_recorder(document, routing, wanted_folders(project, path)),
    ]
    if routing.disables_meltano:
        _logger_block(document, "meltano")["propagate"] = True
        edits.append("listed the logger `meltano`, so that Meltano's own are not disabled.")
    yaml.dump(document, updated := io.StringIO())
    text = updated.getvalue()
    for comment in _OLD_COMMENTS if upgrades else ():
        text = text.replace(comment, "")
    return text, edits


def _default_console(project: Project) -> tuple[str, str | int]:
    """The formatter and level that are nearest to Meltano's own, for want of the recorder."""
    formatter = _CONSOLE_FORMATTERS.get(project.setting("cli.log_format") or "")
    level = (project.setting("cli.log_level") or "info").upper()
    return (
        f"meltano.core.logging.{formatter or 'console_log_formatter'}",
        level if level_number(level) else logging.CRITICAL + 1 if level == "DISABLED" else "INFO",
    )


def _upgrade(document: Any, routing: Routing, project: Project) -> Iterator[str]:
    """Bring the handler that 0.1.0 wrote up to date, and its console unless that was edited."""
    for name, handler in (routing.handlers or {}).items():
        if log_file.is_our_name(name) and (handler.kind, handler.formatter) == (_OLD_HANDLER, name):
            _make_stand_in(document["handlers"][name], routing)
            yield f"the handler `{name}` now bounds its log, and keeps records out of it."
            if _has_old_console(document, routing, project):
                formatters = document["formatters"]
                formatters.insert(0, console.FORMATTER, formatters.pop("console"))
                document["handlers"]["console"]["formatter"] = console.FORMATTER
                yield "the console follows `--log-level` and `--log-format` again."


def _has_old_console(document: Any, routing: Routing, project: Project) -> bool:
    formatter, level = _default_console(project)
    handler = {"class": "logging.StreamHandler", "level": level, "formatter": "console"}
    users = [h for h in (routing.handlers or {}).values() if h.formatter == "console"]
    return (
        routing.root is not None
        and routing.root.level == "INFO"
        and "meltano.core.logging.utils" in (routing.loggers or {})  # Only in a file that it made.
        and len(users) == 1
        and document["formatters"].get("console") == {"()": formatter}
        and dict(document["handlers"].get("console") or {})
        == {**handler, "stream": "ext://sys.stderr"}
    )


def _make_stand_in(handler: Any, routing: Routing) -> None:
    handler["class"] = log_file.STAND_IN
    if routing.level("meltano.plugin.stdout") <= logging.DEBUG:
        handler["level"] = "CRITICAL"
        handler.yaml_add_eol_comment("The recorder lowers this, as it keeps records out.", "level")
    # Comments that follow the handler hang on its last key, so that one stays last.
    handler.pop("delay", None)
    handler.insert(len(handler) - 1, "delay", True)
    handler.insert(len(handler) - 1, ".", _one_line(handler, log_file.DEFAULT_LIMITS))


def _load_recorder(document: Any, routing: Routing, folders: list[str]) -> Iterator[str]:
    """Folders that are there already stay: another machine may have the recorder in them."""
    missing = [folder for folder in folders if folder not in named_folders(routing)]
    if not missing:
        return
    if "filters" not in document:
        document.yaml_set_comment_before_after_key("filters", before=f"\n{_RECORDER_COMMENT}")
    filters = _block(document, "filters")
    if log_file.NO_TRACEBACKS not in filters and log_file.stand_ins(document):
        filters.insert(0, log_file.NO_TRACEBACKS, _NO_TRACEBACKS)
    for folder in missing:
        for name, entry in filters_for(folder, _unused("lineage", "", {*filters})).items():
            filters[name] = entry
    yield f"Meltano now loads the recorder from {missing[0]}."


def _one_line(like: Any, entries: dict[str, Any]) -> Any:
    block = type(like)(entries)
    block.fa.set_flow_style()
    return block


def _let_info_through(document: Any, routing: Routing, loggers: list[str]) -> Iterator[str]:
    """Move a level above INFO from the loggers to their handlers, which then show the same.

    Where only some of Meltano's loggers are silenced, no handler level can do that.
    """
    level = min(routing.level(name) for name in loggers)
    if level <= logging.INFO:
        return
    for source in dict.fromkeys(map(routing.level_source, loggers)):
        _logger_block(document, source)["level"] = "INFO"
        yield f"lowered the level of the logger `{source or 'root'}` to INFO."
    reached = {name: h for logger in loggers for name, h in routing.reached(logger).items()}
    for name, handler in reached.items():
        if level_number(handler.level) < level and not routing.writes_json(handler):
            named = logging.getLevelName(level)
            document["handlers"][name]["level"] = named if level_number(named) else level
            yield f"set the handler `{name}` to {named}, so that it shows no more than before."


def _attach(document: Any, routing: Routing, loggers: list[str]) -> Iterator[str]:
    """Make every needed logger reach a JSON file that keeps its INFO lines."""
    chosen = json_handlers(routing, loggers)
    sound = [name for name, h in chosen.items() if h.takes_info and not h.truncates]
    unlogged = [logger for logger in loggers if routing.reached(logger).keys().isdisjoint(sound)]
    if not unlogged:
        return
    tops = dict.fromkeys(routing.path(logger)[-1] for logger in unlogged)
    # These are the highest loggers that the lines reach. Adding a handler that a logger below
    # them already has would write that logger's lines twice.
    if len(sound) == 1 and all(routing.path(x)[-1] not in tops for x in {*loggers} - {*unlogged}):
        name = sound[0]
    else:
        name, filename = _add_handler(document, routing)
        tops = dict.fromkeys(routing.path(logger)[-1] for logger in loggers)
        yield f"added the handler `{name}`, which writes JSON to {filename}."
    for top in tops:
        block = _logger_block(document, top)
        attached = block.get("handlers")
        if attached and not attached.anchor.value and "handlers" in dict(block.non_merged_items()):
            attached.append(name)
        else:  # A list that other loggers may share stays as it is.
            block["handlers"] = [*(attached or ()), name]
        yield f"attached `{name}` to the logger `{top or 'root'}`."


def _add_handler(document: Any, routing: Routing) -> tuple[str, str]:
    handlers = routing.handlers or {}
    name = _unused("lineage", "", {*handlers, *(routing.formatters or ())})
    files = {Path(handler.filename).name for handler in handlers.values() if handler.filename}
    filename = f"{LOG_FOLDER}/{_unused('meltano', '.jsonl', files)}"
    _block(document, "formatters")[name] = {"()": _JSON_FORMATTER}
    _block(document, "handlers")[name] = handler = type(document)(
        {"class": None, "level": "INFO", "formatter": name, "filename": filename}
    )
    handler["encoding"] = "utf-8"
    _make_stand_in(handler, routing)
    return name, filename


def _unused(stem: str, suffix: str, taken: set[str]) -> str:
    names = (f"{stem}{number if number > 1 else ''}{suffix}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _block(parent: Any, key: str) -> Any:
    if parent.get(key) is None:
        parent[key] = type(parent)()
    return parent[key]


def _logger_block(document: Any, name: str) -> Any:
    if name != ROOT:
        return _block(_block(document, "loggers"), name)
    listed = document.get("loggers") or {}
    return document.get("root") or listed.get("") or listed.get("root") or _block(document, "root")
