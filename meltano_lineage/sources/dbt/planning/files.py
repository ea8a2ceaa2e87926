"""A dbt project's files, to tell which of them a manifest or the snapshot still describes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from os.path import normpath, relpath
from pathlib import Path, PurePosixPath

from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.sources.dbt.artifacts import DbtNode
from meltano_lineage.store.evidence.runs import digest_of

_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".csv")
_KINDS = ("model", "macro", "seed", "snapshot")
_PACKAGES = ("packages.yml", "dependencies.yml")


def watched(dbt: DbtProject) -> list[Path]:
    """The files and folders that decide what dbt builds."""
    projects = [dbt, *(replace(dbt, directory=folder) for folder in _local_packages(dbt))]
    folders = [folder for each in projects for kind in _KINDS for folder in each.folders(kind)]
    files = (each.directory / name for each in projects for name in (PROJECT_FILE, *_PACKAGES))
    return [*folders, *files]


def _local_packages(dbt: DbtProject) -> Iterator[Path]:
    for file in filter(Path.is_file, (dbt.directory / name for name in _PACKAGES)):
        packages = dbt.read_yaml(file).get("packages")
        for package in packages if isinstance(packages, list) else ():
            if isinstance(package, dict) and (folder := dbt.rendered(package.get("local"))):
                yield Path(normpath(dbt.directory / folder))


class DbtFiles:
    """Those in `directory`, which is dbt's own or a revision's copy of it."""

    def __init__(self, dbt: DbtProject, directory: Path) -> None:
        self._dbt, self._directory = dbt, directory
        self.content = cache(self._read)

    @cached_property
    def names(self) -> list[str]:
        places = (
            Path(normpath(self._directory / relpath(p, self._dbt.directory)))
            for p in watched(self._dbt)
        )
        found = (file for place in places for file in (place, *place.rglob("*")))
        files = (file for file in found if file.suffix in _SUFFIXES and file.is_file())
        return sorted({Path(relpath(file, self._directory)).as_posix() for file in files})

    def digest(self, name: str) -> str:
        return digest_of((self.content(name) or b"").replace(b"\r\n", b"\n").strip())[:12]

    def shown(self, name: str) -> str:
        return Path(relpath(self._dbt.directory / name, self._dbt.root)).as_posix()

    def has_changed(self, node: DbtNode) -> bool:
        content = self.content(node.file)
        return content is not None and node.differs_from(content)

    def is_deleted(self, node: DbtNode) -> bool:
        """Only where dbt's files are here at all. A model in another folder is the same model."""
        if node.checksum is None or self.content(PROJECT_FILE) is None:
            return False
        name = PurePosixPath(node.file).name
        return self.content(node.file) is None and name not in self._last_names

    def mentions(self, word: str) -> bool:
        return any(word.encode() in (self.content(name) or b"") for name in self.names)

    @cached_property
    def _last_names(self) -> set[str]:
        return {PurePosixPath(name).name for name in self.names if not name.startswith("../")}

    def _read(self, name: str) -> bytes | None:
        with suppress(OSError), (self._directory / name).open("rb") as file:
            return file.read(2**21)  # Of a larger seed, dbt notes only the path.
        return None
