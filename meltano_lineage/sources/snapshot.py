"""The files under `lineage/`: what a plan needs and a clone lacks.

Each source keeps parts of its own. The project's path is written as a variable, so that a snapshot
holds wherever the project is cloned.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

import msgspec

from meltano_lineage.core.files import replacing
from meltano_lineage.errors import SetupError, SnapshotError
from meltano_lineage.project import Project
from meltano_lineage.project.documents import read_text

T = TypeVar("T")

FOLDER = "lineage"
FORMAT_VERSION = 1
MAX_PART_BYTES = 2**30
CATALOGS = "catalogs"
_ENVIRONMENTS, _NONE = "environments", "no-environment"
_ROOT = "${MELTANO_PROJECT_ROOT}"
_WIDTH = 200
_BY_LINE = ("content", "properties", "columns", "origins")
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_FIX = "Restore it from git, or delete it and run `meltano invoke lineage snapshot`."


class _File(msgspec.Struct):
    format: int
    content: msgspec.Raw


def part_name(environment: str | None, *words: str) -> str:
    """The name of a part that holds for one environment."""
    return _joined(*((_ENVIRONMENTS, environment) if environment else (_NONE,)), *words)


def snapshot_command(environment: str | None) -> str:
    """Each environment has its own snapshot, and the default one is seldom the one that runs."""
    option = f" --environment {shlex.quote(environment)}" if environment else ""
    return f"`meltano{option} invoke lineage snapshot`"


def snapshot_fix(environment: str | None) -> str:
    return f"Run {snapshot_command(environment)} where the project has run, and commit it."


def catalog_name(extractor: str) -> str:
    """Meltano keeps one catalog for all environments."""
    return _joined(CATALOGS, extractor)


class Snapshot:
    """The parts in the project's files, and those that were `put` in their place."""

    def __init__(self, project: Project) -> None:
        self._folder = project.files / FOLDER
        self._root = msgspec.json.encode(str(project.root)).decode()[1:-1]
        self._values: dict[str, Any] = {}
        self._put: set[str] = set()
        self._fallback: Snapshot | None = None

    def get(self, name: str, kind: type[T]) -> T | None:
        if name not in self._values:
            if (text := self.text(name)) is None and self._fallback:
                return self._fallback.get(name, kind)
            self._values[name] = None if text is None else self._decoded(name, text, kind)
        return cast("T | None", self._values[name])

    def put(self, name: str, value: object) -> None:
        """None takes a part away."""
        self._values[name] = value
        self._put.add(name)

    def fall_back_on(self, other: Snapshot) -> None:
        """For the parts that have no file here."""
        self._fallback = other

    def updated(self) -> dict[str, Any]:
        return {name: self._values[name] for name in sorted(self._put)}

    def revert(self, name: str) -> None:
        """Go back to the file."""
        self._put.discard(name)
        self._values.pop(name, None)

    def exists(self) -> bool:
        return any((self._folder / name).is_dir() for name in (CATALOGS, _ENVIRONMENTS, _NONE))

    def has(self, environment: str | None) -> bool:
        return (self._folder / part_name(environment)).is_dir()

    def others(self, folder: str, names: Collection[str]) -> list[str]:
        """The parts in a folder that are not among these: their plugins have left the project."""
        found = (f"{folder}/{file.stem}" for file in (self._folder / folder).glob("*.json"))
        return sorted(name for name in found if name not in names)

    def text(self, name: str) -> str | None:
        path = self.path(name)
        try:
            return read_text(path, MAX_PART_BYTES) if path.is_file() else None
        except SetupError as error:  # A plan would take that for one plugin's fault, and go on.
            raise SnapshotError(error.reason, error.fix) from None

    def path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def outdated(self) -> dict[str, str | None]:
        """The new text of each file that differs from what was put."""
        parts = self.updated().items()
        texts = {name: None if value is None else self._written(value) for name, value in parts}
        return {name: text for name, text in texts.items() if text != self.text(name)}

    def write(self) -> list[Path]:
        """Give the files that were written or deleted."""
        outdated = self.outdated()
        for name, text in outdated.items():
            if text is not None:
                with replacing(self.path(name)) as file:
                    file.write(text.encode())
            else:
                self.path(name).unlink()
                with suppress(OSError):
                    self.path(name).parent.rmdir()
        return list(map(self.path, outdated))

    def _decoded(self, name: str, text: str, kind: type[T]) -> T:
        shown = f"{FOLDER}/{name}.json"
        try:
            file = msgspec.json.decode(text.replace(_ROOT, self._root), type=_File)
            if file.format > FORMAT_VERSION:
                reason = f"{shown} has format {file.format}, written by a newer meltano-lineage."
                raise SnapshotError(reason, "Upgrade meltano-lineage.")
            return msgspec.json.decode(file.content, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            why = "it has a merge conflict" if _CONFLICT.search(text) else error
            raise SnapshotError(f"{shown} is damaged: {why}.", _FIX) from None

    def _written(self, value: object) -> str:
        """The path is replaced first, so that its length does not decide where lines break."""
        text = msgspec.json.encode({"format": FORMAT_VERSION, "content": value}).decode()
        if self._root.strip("/"):
            path = rf'(?<![\w.-]){re.escape(self._root)}(?=[/"\\])'
            text = re.sub(path, lambda _: _ROOT, text)
        return "".join(f"{line}\n" for line in _lines(msgspec.json.decode(text)))


def _joined(*words: str) -> str:
    return "/".join(re.sub(r"^\.", "%2E", quote(word, safe="")) for word in words)


def _lines(value: Any, indent: str = "", name: str | None = None, comma: str = "") -> Iterator[str]:
    """JSON with a line for each column, so that a review shows what changed and nothing else."""
    start = indent if name is None else f"{indent}{_compact(name)}: "
    members = list(value.items()) if isinstance(value, dict) else []
    members += [(None, child) for child in value] if isinstance(value, list | tuple) else []
    if not members or (name not in _BY_LINE and _fits(line := _compact(value))):
        yield f"{start}{line if members else _compact(value)}{comma}"
        return
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    yield f"{start}{opening}"
    for number, (key, child) in enumerate(members, 1):
        yield from _lines(child, f"{indent} ", key, "," * (number < len(members)))
    yield f"{indent}{closing}{comma}"


def _compact(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _fits(line: str) -> bool:
    return len(line) <= _WIDTH and not any(f'"{name}": ' in line for name in _BY_LINE)
