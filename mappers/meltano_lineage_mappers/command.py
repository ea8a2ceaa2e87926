"""A mapper as an executable.

Importing the Singer SDK takes longer than mapping 200,000 records, so the call that Meltano makes,
`--config FILE`, goes straight to the pipe. Every other call goes to the SDK's command line.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from io import BufferedIOBase
from pathlib import Path
from typing import Any, TextIO, TypeVar, cast

import msgspec

from meltano_lineage.errors import LineageError, SetupError
from meltano_lineage_mappers.pipe import Pipe
from meltano_lineage_mappers.plans import Planner
from meltano_lineage_mappers.values import UNREADABLE, decode

ENV = "ENV"

_Settings = TypeVar("_Settings", bound=msgspec.Struct)


def main(name: str, planner: Callable[[Mapping[str, Any]], Planner]) -> None:
    options, files = sys.argv[1::2], sys.argv[2::2]
    try:
        if options == ["--config"] * len(files) and ENV not in files:
            run(Pipe(planner(read_config(files))), sys.stdin)
        else:
            from meltano_lineage_mappers.sdk import MAPPERS

            MAPPERS[name].cli()
    except LineageError as error:
        sys.exit(f"ERROR: {name}: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(f"ERROR: {name}: The next plugin stopped reading. See its log.")
    except KeyboardInterrupt:
        sys.exit(130)


def run(pipe: Pipe, source: TextIO) -> None:
    pipe.run(cast(BufferedIOBase, source.buffer), sys.stdout.buffer)


def read_config(files: Iterable[str]) -> dict[str, Any]:
    """A later file replaces the top-level settings of an earlier one."""
    config: dict[str, Any] = {}
    for file in files:
        try:
            content = decode(Path(file).read_bytes())
        except OSError as error:
            raise SetupError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None
        except UNREADABLE:
            content = None
        if not isinstance(content, dict):
            raise SetupError(f"{file} does not hold a JSON object.", "Save it as JSON in UTF-8.")
        config |= content
    return config


def settings(config: Mapping[str, Any], shape: type[_Settings]) -> _Settings:
    try:
        return msgspec.convert(dict(config), shape)
    except (msgspec.ValidationError, UnicodeError) as error:  # Neither quotes a value.
        raise SetupError(
            f"The config is not valid: {error}.", "`--about` lists the settings."
        ) from None
