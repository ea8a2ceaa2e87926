"""From a plugin's config to `StreamMaps`. Errors quote no expression, as it may hold a salt."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from meltano_lineage.singer import flattening
from meltano_lineage.singer.streammaps.expressions import analyse_expression
from meltano_lineage.singer.streammaps.model import (
    MAPPER_KINDS,
    Expression,
    Flattening,
    MapperKind,
    Read,
    StreamMap,
    StreamMapError,
    StreamMaps,
)

_FIX = "Correct it in the plugin's config."
_STREAM_OPTIONS = {"__else__", "__filter__", "__key_properties__"}


def is_null(value: object) -> bool:
    return value is None or value == "__NULL__"


def analyse(config: Mapping[str, Any]) -> StreamMaps:
    """Read the Singer SDK's `stream_maps`, `stream_map_config` and flattening settings."""
    definitions = config.get("stream_maps") or {}
    if not isinstance(definitions, Mapping):
        raise StreamMapError("`stream_maps` is not an object.", _FIX)
    constants = config.get("stream_map_config") or {}
    return StreamMaps(
        [_entry(key, value, constants) for key, value in definitions.items() if key != "__else__"],
        _drops_others(definitions, "`stream_maps`"),
        _flattening(config),
    )


def analyse_inline(setting: Callable[[str], Any], *, flattens: bool) -> StreamMaps:
    """Read the maps in a connector's own config. A loader's flattening is left to its rule."""
    names = ["stream_maps", "stream_map_config"]
    if flattens:
        names += [
            f"flattening_{n}" for n in ("enabled", "max_depth", "separator", "max_key_length")
        ]
    return analyse({name: setting(name) for name in names})


def analyse_mapping(config: Mapping[str, Any]) -> dict[MapperKind, StreamMaps]:
    """What a mapping's config means to each known kind of mapper that accepts it."""
    readings = {}
    for kind, read in zip(MAPPER_KINDS, (analyse, analyse_transformations), strict=True):
        with suppress(StreamMapError):
            readings[kind] = read(config)
    return readings


def may_rename(mapper: str, config: Mapping[str, Any]) -> bool:
    """Whether a mapper's name, or anything in its config, speaks of changing names."""
    return bool(re.search("alias|rename|prefix|suffix|__source__", f"{mapper} {config}".lower()))


def _entry(key: str, definition: object, constants: Mapping[str, Any]) -> StreamMap:
    if key.startswith("__"):
        raise StreamMapError(f"`{key}` is not an option of `stream_maps`.", _FIX)
    if is_null(definition):
        return StreamMap(key, removes=True)
    if not isinstance(definition, Mapping):
        raise StreamMapError(f"The stream map `{key}` is neither an object nor null.", _FIX)

    def text(name: str) -> str:
        if not isinstance(value := definition[name], str):
            raise StreamMapError(f"`{name}` in the stream map `{key}` is not text.", "Quote it.")
        return value

    def expression(name: str, own_column: str | None) -> Expression:
        try:
            return analyse_expression(text(name), own_column, constants)
        except ValueError as error:
            raise StreamMapError(f"`{name}` in the stream map `{key}` {error}.", _FIX) from None

    # Beside `__source__`, `__alias__` is an ordinary column.
    naming = next((name for name in ("__source__", "__alias__") if name in definition), None)
    keys = definition.get("__key_properties__")
    return StreamMap(
        key,
        source=text(naming) if naming == "__source__" else None,
        alias=text(naming) if naming == "__alias__" else None,
        columns={
            name: None if is_null(value) else expression(name, name)
            for name, value in definition.items()
            if name != naming and name not in _STREAM_OPTIONS
        },
        filter=None if is_null(definition.get("__filter__")) else expression("__filter__", None),
        drops_others=_drops_others(definition, f"the stream map `{key}`"),
        keys=[name for name in keys if isinstance(name, str)] if isinstance(keys, list) else [],
    )


def _drops_others(definition: Mapping[str, Any], owner: str) -> bool:
    if not is_null(definition.get("__else__")):
        raise StreamMapError(f"`__else__` in {owner} can only be null or __NULL__.", _FIX)
    return "__else__" in definition


def _flattening(config: Mapping[str, Any]) -> Flattening | None:
    if not config.get("flattening_enabled"):
        return None
    depth = _whole_number(config, "flattening_max_depth", None, least=0)
    length = _whole_number(config, "flattening_max_key_length", flattening.MAX_KEY_LENGTH, least=1)
    separator = config.get("flattening_separator")
    if not isinstance(separator, str | None):
        raise StreamMapError("`flattening_separator` is not text.", "Quote it.")
    separator = flattening.SEPARATOR if separator is None else separator
    return Flattening(depth, separator, length) if depth else None


def _whole_number(config: Mapping[str, Any], name: str, default: int | None, least: int) -> int:
    value: Any = default if config.get(name) is None else config[name]
    with suppress(TypeError, ValueError, OverflowError):
        # Through a float, as `int` would spell out 1e999999999.
        number = float(value)
        if number.is_integer() and number >= least and not isinstance(value, bool):
            return int(min(number, sys.maxsize))
    raise StreamMapError(
        f"Flattening is on, but `{name}` is not a whole number of {least} or more.",
        "Set it to one. For no limit, use a large one such as 1000.",
    )


def analyse_transformations(config: Mapping[str, Any]) -> StreamMaps:
    """Read pipelinewise-transform-field's rules, which edit values in place and rename nothing."""
    rules: dict[str, dict[str, list[Mapping[str, Any]]]] = {}
    try:
        for rule in config.get("transformations") or ():
            columns = rules.setdefault(str(rule["tap_stream_name"]), {})
            columns.setdefault(str(rule["field_id"]), []).append(rule)
        return StreamMaps(
            [
                StreamMap(
                    _literal_glob(stream), columns={c: _edit(c, on) for c, on in columns.items()}
                )
                for stream, columns in rules.items()
            ]
        )
    except (KeyError, TypeError, AttributeError):
        raise StreamMapError(
            "A rule in `transformations` lacks `tap_stream_name`, `field_id` or `type`.", _FIX
        ) from None


def _edit(column: str, rules: list[Mapping[str, Any]]) -> Expression:
    """Only a rule for every row and the whole value hides it."""
    total = [str(r["type"]) for r in rules if not r.get("when") and not r.get("field_paths")]
    reads = [] if "SET-NULL" in total else [Read(column, "masked" if total else "transformed")]
    tested = (str(test["column"]) for rule in rules for test in rule.get("when") or ())
    reads += [Read(name, "condition") for name in dict.fromkeys(tested)]
    return Expression(", ".join(str(rule["type"]) for rule in rules), reads, in_place=True)


def _literal_glob(name: str) -> str:
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in name)
