"""Reading files wherever they are, and writing one so that nobody ever sees half of it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from meltano_lineage.errors import LineageError, SetupError


def open_each(source: str) -> Iterator[tuple[str, BinaryIO]]:
    """The name and decompressed content of each file at a path, glob, `-` or fsspec URL."""
    if source == "-":
        yield "Standard input", sys.stdin.buffer
        return
    if source.endswith((".json", ".jsonl", ".sql")) and Path(source).is_file():
        with reading(source), Path(source).open("rb") as stream:  # spares the import of fsspec
            yield source, stream
        return
    import fsspec

    name = public_name(source) if "://" in source else source
    with reading(name):
        is_one = "://" not in source and Path(source).exists()
        files = fsspec.open_files(source, compression="infer", expand=not is_one)
        if not files:
            raise FileNotFoundError
        for file in files:
            with file as stream:
                yield name if len(files) == 1 else public_name(file.full_name), stream


def public_name(url: str) -> str:
    """A URL without its credentials and query."""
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
