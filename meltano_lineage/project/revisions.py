"""A project as it was at a git revision."""

from __future__ import annotations

import io
import posixpath
import subprocess
from collections.abc import Iterable
from fnmatch import fnmatchcase
from os.path import relpath
from pathlib import Path

from meltano_lineage.errors import SetupError, UsageError
from meltano_lineage.project.documents import read_yaml
from meltano_lineage.project.project import Project
from meltano_lineage.project.project_file import PROJECT_FILE


class Revision:
    """Copies files of a commit into `folder`, as they are asked for. The work tree is untouched."""

    def __init__(self, project: Project, name: str, folder: Path) -> None:
        self.name, self._project, self._folder = name, project, folder.resolve()
        prefix = self._git("rev-parse", "--show-prefix")
        if prefix is None:
            raise SetupError(
                f"git cannot read a repository in {project.root}.",
                "`--base` needs one. Run `git status` there to see why.",
            )
        commit = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if commit is None:
            raise UsageError(
                f"git knows no revision `{name}`.",
                "Check its name. In a shallow clone, fetch it first.",
            )
        self._prefix, self._commit = prefix.decode().rstrip("\n"), commit.decode().strip()
        listed = self._git("ls-tree", "-rz", "--name-only", "--full-tree", self._commit) or b""
        self._paths = listed.decode(errors="replace").split("\0")
        self.files = self._folder / self._prefix

    def project(self) -> Project | None:
        """None if the revision has no project here. Variables and `.env` are today's."""
        self.copy([PROJECT_FILE, "plugins"])
        if not (self.files / PROJECT_FILE).is_file():
            return None
        includes = read_yaml(self.files / PROJECT_FILE).get("include_paths")
        self.copy(map(str, includes if isinstance(includes, list) else ()))
        return self._project.reloaded(self.files)

    def copy(self, patterns: Iterable[str]) -> None:
        """Files, folders or globs, from the project's root or absolute."""
        root = self._project.root
        relative = (Path(relpath(root / pattern, root)).as_posix() for pattern in patterns)
        wanted = {posixpath.normpath(self._prefix + each).replace("**/", "*") for each in relative}
        folders = tuple("" if each == "." else f"{each}/" for each in wanted)
        globs = [each for each in wanted if not set(each).isdisjoint("*?[")]
        paths = [
            path
            for path in self._paths
            if path in wanted
            or path.startswith(folders)
            or any(fnmatchcase(path, g) for g in globs)
            if path and "\n" not in path and ".." not in path.split("/")
        ]
        if not paths:
            return
        asked = "".join(f"{self._commit}:{path}\n" for path in paths).encode()
        answers = io.BytesIO(
            self._git("cat-file", "--batch", "--follow-symlinks", ask=asked) or b""
        )
        for path in paths:
            *kind, size = answers.readline().split() or [b""]
            content = answers.read(int(size) + 1)[:-1] if size.isdigit() else b""
            if kind[-1:] == [b"blob"]:  # Not a submodule, nor a link that leads outside.
                (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / path).write_bytes(content)

    def _git(self, *arguments: str, ask: bytes = b"") -> bytes | None:
        """What it prints, or None if it fails."""
        try:
            command = ["git", "-C", str(self._project.root), *arguments]
            done = subprocess.run(command, input=ask, capture_output=True, check=False)
        except FileNotFoundError:
            raise SetupError("git is not installed.", "`--base` needs it.") from None
        return None if done.returncode else done.stdout
