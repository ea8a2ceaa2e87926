"""A dbt project's files, to tell which of them a manifest or the snapshot still describes."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, cached_property
from os.path import relpath
from pathlib import Path, PurePosixPath

from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.sources.dbt.artifacts import DbtNode
from meltano_lineage.store.evidence.runs import digest_of

_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".csv")


def watched(dbt: DbtProject) -> list[Path]:
    """The files and folders that decide what dbt builds."""
    folders = (f for kind in ("model", "macro", "seed", "snapshot") for f in dbt.folders(kind))
    files = (PROJECT_FILE, "packages.yml", "dependencies.yml")
    return [*folders, *(dbt.directory / name for name in files)]


class DbtFiles:
    """Those in `directory`, which is dbt's own or a revision's copy of it."""

    def __init__(self, dbt: DbtProject, directory: Path) -> None:
        self._dbt, self._directory = dbt, directory
        self.content = cache(self._read)

    @cached_property
    def names(self) -> list[str]:
        places = (self._directory / relpath(p, self._dbt.directory) for p in watched(self._dbt))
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

    @cached_property
    def _last_names(self) -> set[str]:
        return {PurePosixPath(name).name for name in self.names}

    def _read(self, name: str) -> bytes | None:
        with suppress(OSError), (self._directory / name).open("rb") as file:
            return file.read(2**21)  # Of a larger seed, dbt notes only the path.
        return None
