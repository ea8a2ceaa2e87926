"""Where this installation came from, as a `pip_url`, and whether it will last."""

from __future__ import annotations

import json
import re
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from meltano_lineage.core.files import without_credentials
from meltano_lineage.core.process import under_meltano

DISTRIBUTION = "meltano-lineage"
_PLAIN = re.compile(r"[\w./:+@-]*")
_VARIABLES = r"\$\{\w+\}(:\$\{\w+\})?"


def own_pip_url(root: Path) -> str | None:
    """None if the installer kept no note of it, as with a package from an index."""
    note = distribution(DISTRIBUTION).read_text("direct_url.json")
    return pip_url(json.loads(note), root) if note else None


def pip_url(origin: dict[str, Any], root: Path) -> str:
    """For the project at `root`, from the content of a `direct_url.json` (PEP 610)."""
    url, inside = _public(origin["url"]), origin.get("subdirectory")
    if vcs := origin.get("vcs_info"):
        revision = vcs.get("requested_revision")
        url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    elif url.startswith("file:") and not inside:
        editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
        return editable + _local(Path(url2pathname(urlsplit(url).path)), root)
    return f"{url}#subdirectory={inside}" if inside else url


def _public(url: str) -> str:
    """Without credentials. An ssh user's name is none, and Meltano fills in variables."""
    if url.startswith("file:"):
        return url
    user = re.match(rf"ssh://([\w.-]+)(?::.*)?@|\w+://({_VARIABLES})@", url)
    kept = f"{user[1] or user[2]}@" if user else ""
    return without_credentials(url).replace("://", f"://{kept}", 1)


def _local(path: Path, root: Path) -> str:
    """Meltano splits a `pip_url` at spaces and expands `$`, so an unusual path becomes a URL."""
    if path.is_relative_to(root) and _PLAIN.fullmatch(inside := path.relative_to(root).as_posix()):
        quote = "" if _PLAIN.fullmatch(root.as_posix()) else '"'  # Meltano 2 reads no quotes.
        return f"{quote}${{MELTANO_PROJECT_ROOT}}/{inside}{quote}"
    return path.as_posix() if _PLAIN.fullmatch(path.as_posix()) else path.as_uri()


def is_machine_path(source: str) -> bool:
    """Whether a `pip_url` from here names a file or folder outside the project."""
    path = source.removeprefix("-e ")
    return path.startswith("file:") or Path(path).is_absolute()


def is_temporary() -> bool:
    """Whether this runs from a cache, as under `uvx` and `pipx run`.

    Meltano 4 tags its own folder as a cache, but the plugins that it installs there stay.
    """
    folders = () if under_meltano() else Path(sys.prefix).parents[:3]
    return any((folder / "CACHEDIR.TAG").is_file() for folder in folders)
