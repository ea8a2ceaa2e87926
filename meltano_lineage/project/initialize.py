"""Adds a JSON log file to a project's logging, and keeps what is there."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from meltano_lineage.core.files import replacing, with_line_ends_of
from meltano_lineage.errors import SetupError
from meltano_lineage.project.documents import read_text
from meltano_lineage.project.logging_config import (
    config_path,
    find_logs,
    json_handlers,
    log_folders,
    needed_loggers,
    read_routing,
)
from meltano_lineage.project.project import Project
from meltano_lineage.project.routing import ROOT, Routing, level_number

LOG_FOLDER = "logs"
_JSON_FORMATTER = "meltano.core.logging.json_formatter"
# Meltano's processes share the file. A handler that rotated it would do so once in each of them
# and delete lines that the others had just written; this one follows an outside rotation.
_HANDLER = "logging.handlers.WatchedFileHandler"
_CONSOLE_FORMATTERS = {
    "json": "json_formatter",
    "key_value": "key_value_formatter",
    "plain": "plain_formatter",
}
_NEW_CONFIG = """\
version: 1
disable_existing_loggers: false

formatters:
  console:
    (): meltano.core.logging.{formatter}
  lineage:
    (): {json_formatter}

handlers:
  console:
    class: logging.StreamHandler
    level: {console_level}
    formatter: console
    stream: ext://sys.stderr
  # Lineage is read from this file, at the level INFO. Rotate it with a tool such as logrotate.
  lineage:
    class: {handler}
    level: INFO
    formatter: lineage
    filename: {folder}/meltano.jsonl
    encoding: utf-8

# At DEBUG, Meltano would copy every record into the file, whatever the handler's level.
root:
  level: INFO
  handlers: [console, lineage]

# These keep the console as quiet as it is without this file.
loggers:
  meltano.core.logging.utils: {{handlers: [lineage], propagate: false}}
  alembic: {{level: WARNING}}
  asyncio: {{level: INFO}}
  azure.core.pipeline.policies.http_logging_policy: {{level: WARNING}}
  smart_open: {{level: WARNING}}
  snowplow_tracker.emitters: {{level: ERROR}}
  urllib3: {{level: ERROR}}
"""


def initialize(project: Project) -> list[str]:
    """Set the project up. Returns what changed, and then what is left to the user."""
    path = config_path(project)
    try:
        text, changes = _updated_config(project, path)
        if text is not None:
            if not path.resolve().is_relative_to(project.root):
                raise SetupError(
                    f"The logging config {path} is outside the project, so it is left alone.",
                    "Add a JSON file handler to it, or point `cli.log_config` into the project.",
                )
            if f"{LOG_FOLDER}/meltano" in text:  # Meltano cannot start without the folder.
                (project.root / LOG_FOLDER).mkdir(exist_ok=True)
            with replacing(path) as config:  # Meltano may start at any moment.
                config.write(text.encode())
        changes += _prepare_folders(project, Routing.read(path))
    except OSError as error:
        raise SetupError(
            f"Cannot write {error.filename}: {error.strerror}.",
            "Check the project's files and their permissions.",
        ) from None
    return changes + [f"Left to do: {gap}" for gap in find_logs(project).problems]


def _updated_config(project: Project, path: Path) -> tuple[str | None, list[str]]:
    from ruamel.yaml import YAML
    from ruamel.yaml.util import load_yaml_guess_indent

    routing = read_routing(path)
    text = read_text(path) if path.is_file() else ""
    if routing is None:
        comments = "".join(line for line in text.splitlines(True) if line.startswith("#"))
        created = f"Created {path.name}: Meltano now also logs to {LOG_FOLDER}/meltano.jsonl."
        return f"{comments.rstrip()}\n{_new_config(project)}".lstrip(), [created]

    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.explicit_start = text.startswith("---")
    _, indent, offset = load_yaml_guess_indent(text)
    yaml.indent(sequence=indent if offset else 2, offset=offset or 0)
    document = yaml.load(text)
    loggers = needed_loggers(project)
    edits = [*_let_info_through(document, routing, loggers), *_attach(document, routing, loggers)]
    if routing.disables_meltano:
        _logger_block(document, "meltano")["propagate"] = True
        edits.append("listed the logger `meltano`, so that Meltano's own are not disabled.")
    if not edits:
        return None, []
    yaml.dump(document, updated := io.StringIO())
    return with_line_ends_of(path, updated.getvalue()), [f"{path.name}: {edit}" for edit in edits]


def _new_config(project: Project) -> str:
    level = (project.setting("cli.log_level") or "info").upper()
    known = level in {"DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"}
    log_format = project.setting("cli.log_format") or ""
    return _NEW_CONFIG.format(
        formatter=_CONSOLE_FORMATTERS.get(log_format, "console_log_formatter"),
        json_formatter=_JSON_FORMATTER,
        handler=_HANDLER,
        folder=LOG_FOLDER,
        console_level=level if known else logging.CRITICAL + 1 if level == "DISABLED" else "INFO",
    )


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
        if routing.level("meltano.plugin.stdout") <= logging.DEBUG:
            yield "the level is DEBUG, at which Meltano copies every record into its logs."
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
    _block(document, "handlers")[name] = {
        "class": _HANDLER,
        "level": "INFO",
        "formatter": name,
        "filename": filename,
        "encoding": "utf-8",
    }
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


def _prepare_folders(project: Project, routing: Routing) -> Iterator[str]:
    """A `.gitignore` in a log's folder keeps the log out of git, and the folder in it."""
    root = project.root
    for folder in log_folders(project, routing):
        if not folder.exists() and folder.resolve().is_relative_to(root):
            folder.mkdir(parents=True)
            yield f"Created the folder {folder.resolve().relative_to(root)}."
    for log in (path.resolve() for path in find_logs(project).files):
        if not log.is_relative_to(root) or log.is_relative_to(project.system_directory):
            continue
        rules, ignore = [f"/{log.name}*", "!/.gitignore"], log.with_name(".gitignore")
        hidden = log.parent == root / LOG_FOLDER and _git_hides_log_folder(root)
        if _add_lines(ignore, ["*", *rules] if hidden else rules):
            yield f"{ignore.relative_to(root)} keeps the log out of git. Commit that file."
        if hidden and _add_lines(root / ".gitignore", [f"!/{LOG_FOLDER}/"]):
            yield f".gitignore now lets git keep the folder {LOG_FOLDER}, which Meltano needs."


def _git_hides_log_folder(root: Path) -> bool:
    """Whether a rule such as `logs/` would drop the folder, and its `.gitignore`, from a clone."""
    for folder in (root, *root.parents):
        ignore, relative = folder / ".gitignore", (root / LOG_FOLDER).relative_to(folder).as_posix()
        for line in read_text(ignore).splitlines() if ignore.is_file() else ():
            rule = line.strip().removeprefix("**/").rstrip("/")
            if fnmatchcase(relative if "/" in rule else LOG_FOLDER, rule.lstrip("/")):
                return True
        if (folder / ".git").exists():
            break
    return False


def _add_lines(path: Path, lines: list[str]) -> bool:
    text = read_text(path) if path.exists() else ""
    if set(lines) <= set(text.splitlines()):
        return False
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" * (text[-1:] not in {"", "\n"}) + "\n".join(lines) + "\n")
    return True
