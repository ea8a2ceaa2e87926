"""The column names in the SQL and the warnings that plugins log. Values are never kept."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from functools import lru_cache

from meltano_lineage.logs.loads import is_staging, name_parts
from meltano_lineage.store.evidence.runs import LoggedColumns

MAX_LISTS = 100_000
_MAX_LINE_LENGTH = 200_000

_QUOTED = r'"(?:[^"]|"")*"(?!")|`[^`]*`'
_NAME = rf"(?:{_QUOTED}|[\w$]+)"
_TABLE = rf"{_NAME}(?:\.{_NAME}){{0,2}}"
_NAMES = re.compile(_NAME)
_QUOTED_NAMES = re.compile(_QUOTED)

_INSERT = re.compile(
    rf"(?:INSERT INTO|COPY) ({_TABLE}) \(({_NAME}(?:, ?{_NAME})*)\) (?:VALUES|FROM STDIN)"
)
_INSERTING = "Inserting with SQL: "
_TEMPORARY = re.compile(r"[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}")
_CREATED = re.compile(
    rf"Creating\.\.\. CREATE TABLE IF NOT EXISTS ({_TABLE}) \(((?:{_QUOTED}|[\w (),])+)\)\s*$"
)
_ADDED = re.compile(
    rf"(?:Adding|Versioning) column: ALTER TABLE ({_TABLE}) "
    rf"(?:ADD COLUMN|RENAME COLUMN {_NAME} TO) ({_NAME})"
)

# PipelineWise tap-postgres, whose query may start on a line of its own, and tap-mysql.
_POSTGRES_COLUMN = rf"(?:CASE WHEN  (?:{_QUOTED}|[ <>'\d:.A-Z-])+? END AS )? (?:{_QUOTED}) ?"
_POSTGRES_SELECT = re.compile(
    rf"(?:\s*|.?select )SELECT ({_POSTGRES_COLUMN}(?:,{_POSTGRES_COLUMN})*)"
    r"(?:, xmin::text::bigint\s*$| FROM |\s*$)"
)
_MYSQL_COLUMN = r"(?:\w+\(`[^`]*`\) as )?`[^`]*`"
_MYSQL_SELECT = re.compile(
    rf"Running SELECT ({_MYSQL_COLUMN}(?:,{_MYSQL_COLUMN})*) FROM ({_TABLE})"
)
_MISSING = re.compile(r"Columns ([{\[].+[}\]]) were selected but do not exist")
_POSTGRES_NEW = re.compile(r'Detected new columns "(\{.+\})", refreshing schema of stream (.+)')
_MYSQL_NEW = re.compile(r"Stream `([^`]+)`: Difference detected between event and schema: (\{.+\})")
_MYSQL_IGNORED = re.compile(r"Stream `([^`]+)`: Not running discovery\. Ignoring .+? (\{.+\})")


def add_read(found: list[LoggedColumns], text: str, stream: str | None) -> None:
    """Take a line that an extractor logged while it synced `stream`."""
    if len(text) > _MAX_LINE_LENGTH or len(found) >= MAX_LISTS:
        return
    if "SELECT " in text:
        if queried := _queried(text[max(text.find("SELECT ") - len("Running "), 0) :], stream):
            found.append(queried)
    elif match := _MISSING.search(text):
        found.append(LoggedColumns("missing", listed_names(match[1])))
    elif match := _POSTGRES_NEW.search(text):
        found.append(LoggedColumns("added", listed_names(match[1]), table=(match[2],)))
    elif match := _MYSQL_NEW.search(text):
        found.append(LoggedColumns("added", listed_names(match[2]), match[1]))
    elif match := _MYSQL_IGNORED.search(text):
        with suppress(ValueError):
            found.remove(LoggedColumns("added", listed_names(match[2]), match[1]))


@lru_cache(maxsize=1024)
def _queried(text: str, stream: str | None) -> LoggedColumns | None:
    if match := _MYSQL_SELECT.match(text):
        return LoggedColumns("all", _quoted(match[1]), table=name_parts(match[2]))
    if stream and (match := _POSTGRES_SELECT.match(text)):
        return LoggedColumns("all", _quoted(match[1]), stream)
    return None


def parse_insert(text: str, logger: str | None) -> LoggedColumns | None:
    """A sink of the Singer SDK logs under `<loader>.<stream>`."""
    before, _, statement = text.partition(_INSERTING)
    if not logger and before.endswith("| "):
        logger = before[:-2].rpartition("| ")[2].rstrip()
    if len(statement) > _MAX_LINE_LENGTH:
        return None
    # A temporary table's name is all that differs between batches.
    head, opening, rest = statement.partition(" (")
    if logger and "." in logger and head.count('"') % 2 == 0:
        statement = f"INSERT INTO t{opening}{rest}"
    return _inserted(statement, logger)


@lru_cache(maxsize=1024)
def _inserted(statement: str, logger: str | None) -> LoggedColumns | None:
    if not (match := _INSERT.match(statement)):
        return None
    if stream := (logger or "").partition(".")[2]:
        return LoggedColumns("all", _names(match[2]), stream)
    table = name_parts(match[1])
    is_temporary = not table or _TEMPORARY.fullmatch(table[-1]) or is_staging(table[-1])
    return LoggedColumns("all", _names(match[2]), table=() if is_temporary else table)


def parse_definition(text: str) -> LoggedColumns | None:
    """A table that a PipelineWise loader creates, or a column that it adds."""
    if len(text) > _MAX_LINE_LENGTH:
        return None
    if match := _CREATED.search(text):
        found = LoggedColumns("all", _quoted(match[2]), table=name_parts(match[1]))
    elif match := _ADDED.search(text):
        found = LoggedColumns("added", _names(match[2]), table=name_parts(match[1]))
    else:
        return None
    return found if found.names and found.table and not is_staging(found.table[-1]) else None


def listed_names(text: str) -> tuple[str, ...]:
    """The names in a Python set or list, sorted. A name that could not be stored is left out."""
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        names = ast.literal_eval(text)
        return tuple(sorted(n for n in names if isinstance(n, str) and n.isprintable()))
    return ()


def _names(text: str) -> tuple[str, ...]:
    return tuple(map(_unquoted, _NAMES.findall(text)))


def _quoted(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_unquoted, _QUOTED_NAMES.findall(text))))


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in '"`' else name
