"""A mapper's config: read from files, and checked against its settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from meltano_lineage.errors import SetupError
from meltano_lineage.singer.streammaps.misses import refuse
from meltano_lineage.singer.streammaps.settings import stray_keys
from meltano_lineage_mappers.values import UNREADABLE, decode

ENV = "ENV"

_Settings = TypeVar("_Settings", bound=msgspec.Struct)


def read_config(files: Iterable[str]) -> dict[str, Any]:
    """A later file replaces the top-level settings of an earlier one."""
    config: dict[str, Any] = {}
    for file in files:
        try:
            with open(file, "rb") as opened:  # noqa: PTH123 (pathlib is slow to import)
                content = decode(opened.read())
        except OSError as error:
            raise SetupError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None
        except UNREADABLE:
            content = None
        if not isinstance(content, dict):
            raise SetupError(f"{file} does not hold a JSON object.", "Save it as JSON in UTF-8.")
        config |= content
    return config


def checked_settings(config: Mapping[str, Any], shape: type[_Settings]) -> _Settings:
    try:
        return msgspec.convert(dict(config), shape)
    except (msgspec.ValidationError, UnicodeError) as error:  # Neither quotes a value.
        raise SetupError(
            f"The config is not valid: {error}.", "`--about` lists the settings."
        ) from None


def refuse_stray_keys(environ: Mapping[str, str]) -> None:
    """A setting that slipped out of `config` shows only in Meltano's list of the mappings."""
    with suppress(*UNREADABLE, TypeError, KeyError):
        for mapping in decode(environ["MELTANO_MAP__MAPPINGS"].encode()):
            if mapping["name"] == environ["MELTANO_MAP__MAPPING_NAME"]:
                refuse(stray_keys(mapping))
