"""The folders of SQL that the `sql` setting names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import fsspec

from meltano_lineage.core import databases
from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.debug import debug
from meltano_lineage.core.files import public_name, reading
from meltano_lineage.core.text import has_jinja
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import LineageError, SetupError
from meltano_lineage.settings.labels import as_tags
from meltano_lineage.settings.utility import SqlFolder
from meltano_lineage.sources.sql_files.scripts import Script, analyse_scripts, read_sql, unreadable
from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.dialects import rules_for
from meltano_lineage.sql.model import IGNORED, Session
from meltano_lineage.sql.names import stored_name, target_name


def read_folders(
    folders: Sequence[SqlFolder], locate: Callable[[str], Path], analyser: Analyser
) -> list[Transform]:
    """`locate` finds a local folder by the path that the setting gives."""
    scripts, failed = read_scripts(folders, locate, analyser.warehouse)
    return analyse_scripts(scripts, analyser) + failed


def read_scripts(
    folders: Sequence[SqlFolder], locate: Callable[[str], Path], warehouse: Warehouse
) -> tuple[list[Script], list[Transform]]:
    """The scripts, and a job with a gap for each file that cannot be read."""
    scripts: list[Script] = []
    failed = []
    for folder in folders:
        session = _session(folder, warehouse)
        debug("SQL folder", path=public_name(folder.path), dialect=session.dialect)
        for name, text in _files(folder, locate):
            path = f"{public_name(folder.path).rstrip('/')}/{name}".removeprefix("./")
            debug("SQL file read", path=path)
            try:
                if isinstance(text, SetupError):
                    raise text
                scripts += list(_scripts(folder, session, name, path, text))
            except LineageError as error:
                failed.append(unreadable(path, Gap.of(error)))
    return scripts, failed


def _session(folder: SqlFolder, warehouse: Warehouse) -> Session:
    """Unless the setting says otherwise, SQL runs where the project's tables of its dialect are."""
    dialect = rules_for(folder.dialect).name
    kind = databases.named(dialect)
    kinds = {namespace: databases.of_namespace(namespace) for namespace in warehouse.namespaces}
    # T-SQL means SQL Server, or Fabric in a project that has no SQL Server.
    found = {n for n, other in kinds.items() if other == kind}
    found = found or {n for n, other in kinds.items() if other.dialect == dialect}
    namespaces = {public_name(folder.namespace)} if folder.namespace else found
    if len(namespaces) != 1:
        example = min(namespaces, default=f"{kind.scheme}://host:port")
        raise SetupError(
            f"It is not known where the SQL in {public_name(folder.path)} runs.",
            f"Give its `namespace`, such as {example}.",
        )
    [namespace] = namespaces
    tables = (table.name for table in warehouse.names() if table.namespace in found & namespaces)
    in_use = {name.split(".")[0] for name in tables if name.count(".") == 2 and name[0] != "@"}
    database = folder.database or (in_use.pop() if len(in_use) == 1 else None)
    if folder.database and kind.case == "upper":  # Others take it from the connection, as typed.
        database = stored_name(folder.database, dialect)
    schema = folder.schema and stored_name(folder.schema, dialect)
    return Session(dialect, namespace, database, schema)


def local_files(folder: SqlFolder, base: Path) -> Iterator[Path]:
    """Those that are read of a folder that is at `base`."""
    return (file for file in base.rglob("*") if _is_read(file.relative_to(base).as_posix(), folder))


def _is_read(name: str, folder: SqlFolder) -> bool:
    return _matches(name, folder.include) and not _matches(name, folder.exclude)


def _matches(name: str, globs: Sequence[str]) -> bool:
    """`*` crosses folders, so `**/` adds nothing."""
    return any(fnmatchcase(name.lower(), glob.lower().replace("**/", "*")) for glob in globs)


def _files(
    folder: SqlFolder, locate: Callable[[str], Path]
) -> Iterator[tuple[str, str | SetupError]]:
    with reading(public_name(folder.path)):
        filesystem, base = fsspec.core.url_to_fs(
            folder.path if "://" in folder.path else str(locate(folder.path))
        )
        if not filesystem.isdir(base):
            raise FileNotFoundError
        for path in sorted(filesystem.find(base)):
            name = path.removeprefix(base).lstrip("/")
            if _is_read(name, folder):
                with filesystem.open(path, "rb") as stream:
                    try:
                        yield name, read_sql(name, stream)
                    except SetupError as error:
                        yield name, error


def _scripts(
    folder: SqlFolder, session: Session, name: str, path: str, text: str
) -> Iterator[Script]:
    rules = [rule for rule in folder.files if _matches(name, [rule.match])]
    target = next((rule.target for rule in reversed(rules) if rule.target), None)
    parameter_sets = [folder.parameters]
    for rule in rules:
        added = rule.parameters if isinstance(rule.parameters, list) else [rule.parameters]
        parameter_sets = [known | more for known in parameter_sets for more in added or [{}]]

    def fix(**settings: Any) -> str:
        entry = json.dumps({"match": name, **settings}, ensure_ascii=False)
        return f"In the `sql` setting, add to the `files` of {public_name(folder.path)}: {entry}"

    def rendered(template: str, parameters: dict[str, Any]) -> str:
        if not has_jinja(template):
            return template
        from meltano_lineage.core import templates

        ignored = dict.fromkeys(folder.ignore_parameters, templates.Placeholder(name=IGNORED))
        try:
            return templates.render(template, ignored | parameters)
        except templates.RenderError as error:
            if not error.parsed and "{%" not in template and "'{{" in template:
                return template  # PostgreSQL's nested array literal
            needed = dict.fromkeys(error.missing, "...")
            advice = f"{fix(parameters=needed)}, or use `ignore_parameters`."
            raise SetupError(
                f"{path} {error}.", advice if error.missing else "Correct it, or exclude it."
            ) from None

    for parameters in parameter_sets:
        sql = rendered(text, parameters)
        yield Script(
            path,
            sql,
            session,
            target and target_name(rendered(target, parameters), session, sql),
            fix(target="schema.table"),
            as_tags(folder.labels),
        )
