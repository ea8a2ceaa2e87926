"""Reading files wherever they are, and writing one so that nobody ever sees half of it."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from meltano_lineage.core.debug import debug
from meltano_lineage.core.urls import without_tokens
from meltano_lineage.errors import LineageError, SetupError


def open_each(source: str) -> Iterator[tuple[str, BinaryIO]]:
    """The name and decompressed content of each file at a path, glob, `-` or fsspec URL."""
    if source == "-":
        yield "Standard input", sys.stdin.buffer
        return
    name = public_name(source)
    with reading(name):
        if "://" in source:
            import fsspec

            files = fsspec.open_files(source, compression="infer")
            names = [name] if len(files) == 1 else [public_name(file.full_name) for file in files]
        else:
            names = [source] if Path(source).exists() else expand_glob(source)
            files = map(_open_local, names)
        if not names:
            raise FileNotFoundError
        for each, file in zip(names, files, strict=True):
            debug("file read", file=each)
            with file as stream:
                yield each, stream


def _open_local(name: str) -> Any:
    if name.endswith((".json", ".jsonl", ".sql")):  # spares the import of fsspec
        return Path(name).open("rb")
    import fsspec

    return fsspec.core.OpenFile(fsspec.filesystem("file"), name, compression="infer")


def expand_glob(pattern: str) -> list[str]:
    """The files that match. A folder that exists is meant literally, as in `shop [old]/*.log`."""
    path = Path(pattern).expanduser()
    base = next((folder for folder in path.parents if folder.is_dir()), Path())
    found = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    return sorted(str(base / name) for name in found if (base / name).is_file())


def connect_read_only(database: Path, timeout: float = 5.0) -> sqlite3.Connection:
    # Opening a WAL database makes side files unless it is immutable, as it is with no WAL.
    mode = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{database.absolute().as_uri()}?{mode}", uri=True, timeout=timeout)


def public_name(url: str) -> str:
    """A path or URL as it may be shown and stored."""
    return without_tokens(without_credentials(url))


def without_credentials(url: str) -> str:
    """A URL without its credentials and query. In a local path, `?` and `#` are letters."""
    if "://" not in url:
        return url
    return re.sub(r"(?<=://).*@", "", url).partition("?")[0].partition("#")[0]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """File systems raise errors of many kinds, and their text can hold a URL's credentials."""
    try:
        yield
    except LineageError:
        raise
    except ImportError:
        raise SetupError(
            f"Cannot read {name}: its fsspec driver is not installed.",
            "Add the driver (such as s3fs, gcsfs or aiohttp) to the utility's pip_url.",
        ) from None
    except Exception as error:
        raise SetupError(
            f"Cannot read {name} ({type(error).__name__}).", "Check its address and permissions."
        ) from None


def with_line_ends_of(path: Path, text: str) -> str:
    """A file's new text, with CRLF if that is how the file was saved."""
    return text.replace("\n", "\r\n") if path.is_file() and b"\r\n" in path.read_bytes() else text


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole."""
    try:
        if path.exists() and not path.is_file():  # a device or pipe must not be replaced
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            with draft.open("wb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(
            f"Cannot write {path}: {error.strerror}.", "Choose a writable place with room."
        ) from None
