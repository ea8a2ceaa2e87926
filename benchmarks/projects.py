"""Synthetic Meltano projects: tap-postgres to target-postgres, logged as Meltano 4 logs it."""

from __future__ import annotations

import json
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import repeat
from pathlib import Path
from typing import Any

from meltano_lineage.recorder.lines import as_json
from meltano_lineage.recorder.records import EVENT, PluginRecord, Role
from meltano_lineage.singer.catalogs import streams_of

Json = dict[str, Any]
Tables = Mapping[str, Sequence[str]]

TAP, TARGET = "tap-postgres", "target-postgres"
JOB = f"dev:{TAP}-to-{TARGET}"
FIRST_RUN = datetime(2026, 1, 1, tzinfo=timezone.utc)
_TYPES = ("integer", "string", "number", "boolean")


def tables(streams: int, columns: int) -> Tables:
    return {f"table_{s}": [f"column_{c}" for c in range(columns)] for s in range(streams)}


@dataclass
class SyntheticProject:
    root: Path
    runs: int = 0
    recorded: bool = True

    @classmethod
    def create(
        cls, root: Path, source: Tables, runs: int = 1, *, recorded: bool = True
    ) -> SyntheticProject:
        """A project whose source has these tables and columns, after hourly runs of them all."""
        project = cls(root, recorded=recorded)
        handler = {"class": "logging.FileHandler", "formatter": "json", "filename": "meltano.jsonl"}
        logging = {
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"json": {"()": "meltano.core.logging.json_formatter"}},
            "handlers": {"file": handler},
            "root": {"level": "INFO", "handlers": ["file"]},
        }
        project._write("logging.yaml", logging)
        project._write("meltano.yml", _config())
        for _ in range(runs):
            project.run(source)
        return project

    @property
    def log(self) -> Path:
        return self.root / "meltano.jsonl"

    def run(
        self, source: Tables, *, succeeds: bool = True, batches: int = 0, records: int = 0
    ) -> None:
        """Leave the catalog and the log lines of one more run.

        Each stream also logs `batches` metrics as text, and `records` records as at DEBUG.
        """
        catalog = {"streams": [catalog_entry(*table) for table in source.items()]}
        self._write(f".meltano/run/{TAP}/tap.properties.json", catalog)
        started = FIRST_RUN + timedelta(hours=self.runs)
        run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, str(self.runs)))
        self.runs += 1
        with self.log.open("a", encoding="utf-8") as log:
            plugins = _records(catalog) if self.recorded else []
            lines = _lines(run_id, source, plugins, succeeds, batches, records)
            for position, line in enumerate(lines):
                moment = started + timedelta(milliseconds=position)
                stamp = f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"
                print(json.dumps({"level": "info", **line, "timestamp": stamp}), file=log)

    def _write(self, name: str, document: Json) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document), encoding="utf-8")


def _config() -> Json:
    def plugin(name: str, **config: str) -> Json:
        return {
            "name": name,
            "namespace": name.replace("-", "_"),
            "variant": "meltanolabs",
            "pip_url": f"meltanolabs-{name}",
            "config": {"host": "127.0.0.1", "port": 5432, **config},
        }

    tap = plugin(TAP, database="shop") | {"capabilities": ["catalog", "discover", "state"]}
    target = plugin(TARGET, database="warehouse", default_target_schema="raw")
    executable = str(Path(sys.executable).with_name("meltano-lineage"))
    utility = {"name": "lineage", "namespace": "lineage", "executable": executable}
    return {
        "default_environment": "dev",
        "environments": [{"name": "dev"}],
        "send_anonymous_usage_stats": False,
        "cli": {"disable_version_check": True},
        "plugins": {"extractors": [tap], "loaders": [target], "utilities": [utility]},
    }


def _records(catalog: Json) -> list[Json]:
    """What the recorder logs of the two plugins."""
    plugins = _config()["plugins"]
    roles: list[tuple[Role, Json]] = [
        ("extractor", plugins["extractors"][0]),
        ("loader", plugins["loaders"][0]),
    ]
    records = [
        PluginRecord(
            1, role, position, each["name"], each["name"], each["variant"], settings=each["config"]
        )
        for position, (role, each) in enumerate(roles)
    ]
    records[0].catalog = list(streams_of(catalog).values())
    return [as_json(record) for record in records]


def catalog_entry(table: str, columns: Sequence[str]) -> Json:
    types = {name: {"type": [_TYPES[n % len(_TYPES)], "null"]} for n, name in enumerate(columns)}
    selected = {"inclusion": "available", "selected": True}
    return {
        "tap_stream_id": f"public-{table}",
        "stream": f"public-{table}",
        "table_name": table,
        "schema": {"type": "object", "properties": types},
        "metadata": [
            *({"breadcrumb": ["properties", name], "metadata": selected} for name in columns),
            {"breadcrumb": [], "metadata": selected | {"schema-name": "public"}},
        ],
    }


def _lines(
    run_id: str, source: Tables, plugins: list[Json], succeeds: bool, batches: int, records: int
) -> Iterator[Json]:
    def said(plugin: str, event: str, **more: Any) -> Json:
        return {
            "stdio": "stderr",
            "consumer": plugin == TARGET,
            "producer": plugin == TAP,
            "string_id": plugin,
            "cmd_type": "elb",
            "job_name": JOB,
            "thread_name": "MainThread",
            "app_name": "singer-sdk",
            "name": plugin,
            "plugin_logger": plugin,
            "event": event,
            "run_id": run_id,
            **more,
        }

    def metric(plugin: str, stream: str, kind: str, name: str, value: float) -> Json:
        info = {"type": kind, "metric": name, "value": value, "tags": {"stream": stream}}
        return said(plugin, "METRIC", plugin_logger="singer_sdk.metrics", metric_info=info)

    streams = [f"public-{table}" for table in source]
    yield {"event": "Environment 'dev' is active"}
    yield {"event": f"Running job with name '{JOB}' and run ID '{run_id}'", "run_id": run_id}
    for each in plugins:
        ids = {"run_id": run_id, "job_name": JOB, "environment": "dev", "command": "run"}
        yield {
            "event": EVENT,
            **ids,
            "name": each["name"],
            "role": each["role"],
            "record": each,
        }
    yield said(TAP, f"{TAP} v0.10.0, Meltano SDK v0.54.9")
    for stream in streams:
        yield said(TAP, f"Beginning sync of '{stream}' in full_table mode")
        row = {name: f"value of {name}" for name in source[stream.removeprefix("public-")]}
        record = json.dumps(
            {"type": "RECORD", "stream": stream, "record": row}, separators=(",", ":")
        )
        yield from repeat(said(TAP, record, stdio="stdout"), records)
        for batch in range(batches):
            tags = {"stream": stream, "pid": 4242, "context": {"page": batch}}
            counter = {"type": "counter", "metric": "record_count", "value": 500, "tags": tags}
            yield said(TAP, f"METRIC: {json.dumps(counter, separators=(',', ':'))}")
            yield said(TAP, f"Fetched page {batch} of '{stream}'")
        yield metric(TAP, stream, "timer", "sync_duration", 0.25)
        yield metric(TAP, stream, "counter", "record_count", 1000)
    yield said(TARGET, f"{TARGET} v0.8.1, Meltano SDK v0.54.9")
    for stream in streams if succeeds else ():
        yield metric(TARGET, stream, "timer", "batch_processing_time", 0.5)
        yield metric(TARGET, stream, "counter", "record_count", 1000)
    yield {
        "set_number": 0,
        "block_type": "ExtractLoadBlocks",
        "success": succeeds,
        "err": None if succeeds else "RunnerError('Loader failed')",
        "event": "Block run completed",
        "run_id": run_id,
        "level": "info" if succeeds else "error",
    }
    status = "success" if succeeds else "failure"
    yield {"status": status, "event": "Run completed", "run_id": run_id}
