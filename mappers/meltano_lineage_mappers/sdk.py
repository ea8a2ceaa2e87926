"""The mappers as Singer SDK plugins: their command line, `--about` and settings."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any, ClassVar, TextIO, cast

from singer_sdk import singerlib
from singer_sdk.configuration._dict_config import parse_environment_config
from singer_sdk.helpers._classproperty import classproperty
from singer_sdk.helpers.capabilities import CapabilitiesEnum, PluginCapabilities
from singer_sdk.io_base import SingerReader
from singer_sdk.mapper_base import InlineMapper
from singer_sdk.plugin_base import _ConfigInput

from meltano_lineage.errors import SetupError
from meltano_lineage.singer.cases import CASES
from meltano_lineage_mappers.config import ENV, read_config
from meltano_lineage_mappers.lineage import StreamMapPlanner
from meltano_lineage_mappers.pipe import Pipe
from meltano_lineage_mappers.rename import RenamePlanner
from meltano_lineage_mappers.values import decode, encode

if TYPE_CHECKING:
    import click

_MESSAGES: dict[str, type[singerlib.Message]] = {
    "SCHEMA": singerlib.SchemaMessage,
    "RECORD": singerlib.RecordMessage,
    "STATE": singerlib.StateMessage,
    "ACTIVATE_VERSION": singerlib.ActivateVersionMessage,
}


class _PipeReader(SingerReader):
    """The SDK's hook for a message loop of one's own."""

    def __init__(self, pipe: Pipe) -> None:
        super().__init__()
        self._pipe = pipe

    def process_lines(self, file_input: IO[str] | None, callbacks: object) -> Counter[str]:
        self._pipe.run(cast(TextIO, file_input or sys.stdin).buffer, sys.stdout.buffer)
        return self._pipe.counts()


class _Mapper(InlineMapper):
    package_name = "meltano-lineage"
    planner: ClassVar[type[StreamMapPlanner | RenamePlanner]]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._pipe = Pipe(self.planner(self.config))
        self.message_reader = _PipeReader(self._pipe)

    @classmethod
    def cb_config(
        cls, ctx: click.Context, param: click.Option, value: tuple[str, ...]
    ) -> _ConfigInput:
        files = [file for file in value if file != ENV]
        return _ConfigInput(read_config(files), parse_env=ENV in value)

    @classproperty
    def _env_var_config(cls) -> dict[str, Any]:  # noqa: N805
        """The SDK reads a setting that may be an object as JSON, so `lower` alone would fail."""
        cls.append_builtin_config(cls.config_jsonschema)
        settings = dict(cls.config_jsonschema["properties"])
        for name, setting in settings.items():
            value = os.environ.get(cls._env_var_prefix + name.upper(), "")
            if "string" in setting["type"] and not value.lstrip().startswith("{"):
                settings[name] = {"type": "string"}
        try:
            return parse_environment_config({"properties": settings}, cls._env_var_prefix)
        except ValueError:
            raise SetupError(
                f"A {cls._env_var_prefix}* variable is not of its setting's type.",
                "Write objects as JSON.",
            ) from None

    def _validate_config(self, *, raise_errors: bool = True) -> list[str]:
        """The planner does it. The SDK's messages would quote the config."""
        return []

    def _map(self, message_dict: dict[str, Any]) -> Iterable[singerlib.Message]:
        """One message at a time, for code that uses the class as a library."""
        self._pipe.feed(encode(message_dict) + b"\n")
        mapped = map(decode, self._pipe.drain().splitlines())
        return [_MESSAGES[message["type"]].from_dict(message) for message in mapped]

    map_schema_message = map_record_message = _map
    map_state_message = map_activate_version_message = _map


class LineageMapper(_Mapper):
    """Stream maps and flattening, with their column lineage in the log."""

    name = "mapper-lineage"
    planner = StreamMapPlanner
    capabilities: ClassVar[list[CapabilitiesEnum]] = [
        PluginCapabilities.ABOUT,
        PluginCapabilities.STREAM_MAPS,
        PluginCapabilities.FLATTENING,
    ]
    config_jsonschema: ClassVar[dict[str, Any]] = {"type": "object", "properties": {}}


def _case_setting(subject: str) -> dict[str, Any]:
    return {
        "type": ["string", "object", "null"],
        "additionalProperties": {"enum": list(CASES)},
        "description": f"The convention for {subject} names ({', '.join(CASES)}): "
        "one for all streams, or one for each stream or glob.",
    }


_RENAMES = {"type": ["object", "null"], "additionalProperties": {"type": ["string", "null"]}}


class RenameMapper(_Mapper):
    """Renames and drops columns and streams, with their column lineage in the log."""

    name = "mapper-rename"
    planner = RenamePlanner
    capabilities: ClassVar[list[CapabilitiesEnum]] = [PluginCapabilities.ABOUT]
    config_jsonschema: ClassVar[dict[str, Any]] = {
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "columns": {
                "type": ["object", "null"],
                "additionalProperties": _RENAMES,
                "description": "For each stream or glob, `old: new` column names. Null drops one.",
            },
            "streams": _RENAMES | {"description": "`old: new` stream names. Null drops one."},
            "column_case": _case_setting("column"),
            "stream_case": _case_setting("stream"),
        },
    }


MAPPERS = {mapper.name: mapper for mapper in (LineageMapper, RenameMapper)}
