"""The mappers beside meltano-map-transform, by the CPU time of the whole process."""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from benchmarks.harness import MELTANO, Cost, compare, measure, print_table

Json = dict[str, Any]

CHECKOUT = Path(__file__).resolve().parents[1]
PEER, OURS, RENAME = "meltano-map-transform", "mapper-lineage", "mapper-rename"
REQUIREMENTS = {PEER: f"{PEER}==0.12.3", OURS: str(CHECKOUT)}
DISTINCT_RECORDS = 500

AS_THE_SDK: Json = {"separators": (",", ":"), "ensure_ascii": False}
AS_SINGER_PYTHON: Json = {"separators": (", ", ": "), "ensure_ascii": True}


class Shape(NamedTuple):
    streams: dict[str, tuple[int, tuple[str, ...]]]
    """By stream: how many scalar columns it has, and which nested ones."""
    letters: str = "abcdefghijklmnop"
    spelling: Json = AS_THE_SDK
    gaps: float = 0
    """The share of values that are null, and of those that are absent, where they may be."""


NESTED = ("address", "profile", "items")
ACCENTED = Shape({"users": (15, ("address",)), "orders": (48, ("address",))}, "abcdefghijklmnéü")
SHAPES = {
    "narrow": Shape({"users": (20, ())}),
    "wide": Shape({"users": (200, ())}),
    "nested": Shape({"users": (11, NESTED)}),
    "interleaved": ACCENTED,
    "escaped": ACCENTED._replace(spelling=AS_SINGER_PYTHON),
    "ragged": Shape({"users": (30, NESTED), "orders": (9, ("items",))}, "abcdefg {ł東", gaps=0.1),
}

NEW_NAMES = {"name": "full_name", "email": "contact", "price": "unit_price"}
DROPS = {"column_6": None, "column_7": None}
RENAMES = {new: old for old, new in NEW_NAMES.items()} | dict.fromkeys(NEW_NAMES) | DROPS
EXPRESSIONS = {
    "email": "md5(email)",
    "name": "name.lower()",
    "total": "price * quantity",
    "tier": "'gold' if quantity > 5 else 'basic'",
}
FLATTENING = {"flattening_enabled": True, "flattening_max_depth": 3}


def _maps(shape: str, entry: Json) -> Json:
    return {"stream_maps": dict.fromkeys(SHAPES[shape].streams, entry)}


def _workloads(shape: str) -> dict[str, Json]:
    return {
        "rename": _maps(shape, RENAMES),
        "expression": _maps(shape, EXPRESSIONS),
        "filter": _maps(shape, {"__filter__": "id % 2 == 0"}),
        "flatten": {"stream_maps": {}, **FLATTENING},
    }


FEATURES = {
    ("interleaved", "glob"): {"stream_maps": {"*": RENAMES}},
    ("narrow", "alias"): _maps("narrow", {"__alias__": "people", **RENAMES}),
    ("narrow", "`__else__`"): _maps("narrow", {"id": "id", "name": "name", "__else__": None}),
    ("narrow", "split"): {
        "stream_maps": {
            "users": {"email": None},
            "emails": {"__source__": "users", "id": "id", "email": "email", "__else__": None},
        }
    },
    ("nested", "map and flatten"): _maps("nested", EXPRESSIONS) | FLATTENING,
}


def main(repeats: int, records: int = 200_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _install(folder)
        inputs = {shape: _write_input(folder / shape, shape, records) for shape in SHAPES}
        row = partial(_compare_row, inputs, repeats, records)

        _print_header(f"Pass-through, {records:,} records")
        for shape in SHAPES:
            row(shape, "pass", {"stream_maps": {}})

        _print_header(f"Stream maps, {records:,} records")
        speeds = [row(shape, *case) for shape in SHAPES for case in _workloads(shape).items()]
        print(f"\nGeometric mean {geometric_mean(speeds):.1f}x, lowest {min(speeds):.1f}x.")

        _print_header(f"Other features, {records:,} records")
        for case, config in FEATURES.items():
            row(*case, config)

        _print_header(f"{RENAME}, {records:,} records")
        for shape in SHAPES:
            row(shape, "rename", _maps(shape, RENAMES), {"columns": {"*": NEW_NAMES | DROPS}})

        config = _maps("narrow", EXPRESSIONS)
        _print_header("Start-up, 10 records")
        few = {"narrow": _write_input(folder / "few", "narrow", 10)}
        _compare_row(few, repeats, 10, "narrow", "expression", config)

        costs = _meltano_runs(inputs["narrow"], config, repeats)
        title = "`meltano run`, narrow expressions, with a tap and a target that only copy"
        print_table(title, costs, records, "Records")


def _install(folder: Path) -> None:
    """Give each mapper a virtualenv with bytecode, and link its executables into the folder.

    In the development virtualenv, jsonschema's format checkers would treble the peer's start-up.
    """
    uv = (sys.executable, "-m", "uv", "--quiet")
    for name, requirement in REQUIREMENTS.items():
        home = folder / f"{name}.venv"
        subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
        install = ("pip", "install", "--compile-bytecode", "--refresh-package", "meltano-lineage")
        subprocess.run([*uv, *install, "--python", home, requirement], check=True)
        for executable in (OURS, RENAME) if name == OURS else (name,):
            (folder / executable).symlink_to(home / "bin" / executable)


def _print_header(title: str) -> None:
    print(f"\n### {title}\n")
    print("| Streams | Workload | Peer CPU s | CPU s | Speed | Records a second | Peer MB | MB |")
    print(f"| --- | --- |{' ---: |' * 6}")


def _compare_row(
    inputs: Mapping[str, Path],
    repeats: int,
    records: int,
    shape: str,
    workload: str,
    config: Json,
    rename_config: Json | None = None,
) -> float:
    """Print one row and return our speed. With `rename_config`, ours is mapper-rename."""
    configs = {PEER: config} | ({RENAME: rename_config} if rename_config else {OURS: config})
    contenders = {name: partial(_map, name, each, inputs[shape]) for name, each in configs.items()}
    peer, ours = compare(contenders, repeats).values()
    speed = peer.cpu / ours.cpu
    print(
        f"| {shape} | {workload} | {peer.cpu:.2f} | {ours.cpu:.2f} | {speed:.1f}x "
        f"| {records / ours.cpu:,.0f} | {peer.peak_mb:.0f} | {ours.peak_mb:.0f} |",
        flush=True,
    )
    return speed


def _map(mapper: str, config: Json, messages: Path) -> Cost:
    path = messages.with_name("config.json")
    path.write_text(json.dumps(config))
    command = (messages.with_name(mapper), "--config", path)
    return measure("sh", "-c", 'exec "$@" <"$0"', messages, *command)


def _meltano_runs(messages: Path, config: Json, repeats: int) -> dict[str, Cost]:
    root = messages.parent

    def script(name: str, command: str) -> Json:
        (root / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (root / name).chmod(0o755)
        return plugin(name, root / name)

    def plugin(name: str, executable: Path, **more: object) -> Json:
        return {"name": name, "namespace": name.replace("-", "_"), "executable": executable, **more}

    settings = [{"name": "stream_maps", "kind": "object"}]
    project = {
        "send_anonymous_usage_stats": False,
        "cli": {"disable_version_check": True},
        "default_environment": "dev",
        "environments": [{"name": "dev"}],
        "plugins": {
            "extractors": [script("tap-file", f"cat {messages.name}")],
            "loaders": [script("target-null", "cat >/dev/null")],
            "mappers": [
                plugin(
                    name,
                    root / name,
                    settings=settings,
                    mappings=[{"name": f"with-{name}", "config": config}],
                )
                for name in (PEER, OURS)
            ],
        },
    }
    (root / "meltano.yml").write_text(json.dumps(project, default=os.fspath))

    def run(mapper: str) -> Cost:
        block = ("tap-file", f"with-{mapper}", "target-null")
        return measure(MELTANO, "--cwd", root, "run", *block)

    run(OURS)  # creates Meltano's system database
    return compare({name: partial(run, name) for name in (PEER, OURS)}, repeats)


def _write_input(path: Path, shape: str, records: int) -> Path:
    """Streams take turns record by record. Only `id` differs between the repeats of a record."""
    generator = random.Random(shape)
    layouts, letters, spelling, gaps = SHAPES[shape]
    samples = {
        stream: [_record(generator, letters, *layout) for _ in range(DISTINCT_RECORDS)]
        for stream, layout in layouts.items()
    }
    for _, *others in samples.values():
        for record in others:
            _leave_gaps(generator, record, gaps)
    streams = list(samples)
    with path.open("w", encoding="utf-8") as file:

        def write(kind: str, **message: object) -> None:
            print(json.dumps({"type": kind, **message}, **spelling), file=file)

        for stream, (first, *_) in samples.items():
            write("SCHEMA", stream=stream, schema=_schema(first), key_properties=["id"])
        for number in range(records):
            turn, index = divmod(number, len(streams))
            record = samples[streams[index]][turn % DISTINCT_RECORDS] | {"id": turn}
            extracted = f"2026-01-01T00:00:00.{number % 1_000_000:06}+00:00"
            write("RECORD", stream=streams[index], record=record, time_extracted=extracted)
            if number % 10_000 == 9_999:
                write("STATE", value={"bookmarks": {streams[index]: {"id": turn}}})
    return path


def _record(generator: random.Random, letters: str, columns: int, nested: tuple[str, ...]) -> Json:
    def word() -> str:
        return "".join(generator.choices(letters, k=generator.randint(4, 12)))

    def amount() -> float:
        return round(generator.uniform(0, 500), 2)

    record: Json = {
        "id": 0,
        "name": f"{word()} {word()}".title(),
        "email": f"{word()}@example.com",
        "price": amount(),
        "quantity": generator.randint(1, 10),
        "updated_at": f"2026-01-{generator.randint(1, 28):02}T09:30:00+00:00",
    }
    fillers = (word, partial(generator.randrange, 10**6), amount, lambda: generator.random() < 0.5)
    record |= {f"column_{n}": fillers[n % len(fillers)]() for n in range(len(record), columns)}
    containers = {
        "address": {"street": word(), "city": word(), "geo": {"x": amount(), "y": amount()}},
        "profile": {"plan": word(), "limits": {"daily": {"calls": 100, "spend": amount()}}},
        "items": [{"sku": word(), "amount": amount()} for _ in range(3)],
    }
    return record | {name: containers[name] for name in nested}


def _leave_gaps(generator: random.Random, record: Json, share: float) -> None:
    for name in [name for name in record if name.startswith(("column_", *NESTED))]:
        if (draw := generator.random()) < share:
            record[name] = None
        elif draw < 2 * share:
            del record[name]


def _schema(value: object) -> Json:
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: _schema(v) for k, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": _schema(value[0])}
    names: dict[type, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}
    return {"type": [names[type(value)], "null"]}
