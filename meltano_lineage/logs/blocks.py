"""An extract-load block while it runs, and the ways in which it can end."""

from __future__ import annotations

import hashlib
import re
from datetime import datetime

import msgspec
from msgspec import Struct, field

from meltano_lineage.core.kinds import JsonSchema
from meltano_lineage.logs.lines import Line, utc
from meltano_lineage.logs.loads import Load, logged_loads
from meltano_lineage.recorder.records import Role
from meltano_lineage.store.evidence.runs import (
    Failure,
    LogPosition,
    PipelineRun,
    Result,
    StreamActivity,
)

_NUMBERS = re.compile(r"\d+")


class BlockEnd(Struct, omit_defaults=True):
    result: Result
    time: datetime
    position: LogPosition
    cause: str = ""
    role: Role | None = None
    plugin: str | None = None
    exit_code: int | None = None


class Block(Struct, omit_defaults=True):
    run: PipelineRun
    last_logged: datetime = field(name="heard")
    """When one of its plugins last logged."""
    has_output: bool = field(default=False, name="spoke")
    end_lacks_run_id: bool = field(default=False, name="unsigned_end")
    """Before Meltano 3.8, the line that ends a block has no run id."""
    announced: bool = False
    """Meltano 4 logs a block's start, and says so when it terminates one."""
    terminating: bool = False
    forced: bool = False

    stream: str | None = None
    """The stream that the tap last began."""
    mid_stream: bool = False
    sync_failed: bool = False
    in_traceback: list[Role] = field(default_factory=list)
    exceptions: dict[Role, str] = field(default_factory=dict)
    raised_at: dict[Role, LogPosition] = field(default_factory=dict)
    loads: dict[str, Load] = field(default_factory=dict)
    mapped: dict[str, JsonSchema] = field(default_factory=dict)

    # What tells runs apart where no line has a run id.
    first_line: str | None = field(default=None, name="greeting")
    pid: int | str | None = None
    restarted: bool = field(default=False, name="shadowed")
    """Its tap was started again, by a run that may have replaced it or may run beside it."""
    is_restart: bool = field(default=False, name="contested")
    undercounted: list[Role] = field(default_factory=list)
    """Plugins with counts that could not be attributed, so that their sums would be wrong."""

    def shows_failure_of(self, role: Role | None) -> bool:
        return role in self.exceptions or (role == "extractor" and self.sync_failed)

    def is_cut_short(self) -> bool:
        """Whether a tap that logs a metric after each stream has yet to log one."""
        return self.mid_stream and any(s.metrics for s in self.run.extracted.values())

    def finish(self, outcome: BlockEnd) -> PipelineRun:
        if outcome.result == "COMPLETE" and self.sync_failed:
            cause = "The extractor reported a failed sync."
            outcome = BlockEnd("FAIL", outcome.time, outcome.position, cause, "extractor")
        run = self.run
        run.result = outcome.result
        run.ended = max(outcome.time, run.started)
        for activity in (*run.extracted.values(), *run.loaded.values()):
            if isinstance(rows := activity.metrics.get("record_count"), float):
                activity.metrics["record_count"] = int(rows)
        if self.undercounted:
            self._drop_partial_counts()
        if self.loads:
            run.loads = logged_loads(self.loads, complete=run.result == "COMPLETE")
        # With several mappings, the log does not show whose output reached the loader.
        if self.mapped and len(run.mappers) == len(run.mappings) == 1:
            for stream, schema in self.mapped.items():
                run.loaded.setdefault(stream, StreamActivity()).schema = schema
        if outcome.role == "mapper" and outcome.plugin and not run.mappers:
            run.mappers.append(outcome.plugin)
        if run.result != "COMPLETE":
            run.failure = self._failure(outcome)
        return run

    def abandoned(self, cause: str) -> BlockEnd:
        """The end of a run that died and logged no end, dated by its last line."""
        return BlockEnd("ABORT", utc(self.last_logged), self.run.position, cause)

    def _drop_partial_counts(self) -> None:
        for role in self.undercounted:
            for stream in (self.run.extracted if role == "extractor" else self.run.loaded).values():
                stream.metrics.clear()
        if "loader" in self.undercounted:
            self.loads.clear()

    def _failure(self, outcome: BlockEnd) -> Failure:
        run, role = self.run, outcome.role
        mapper = run.mappers[0] if len(run.mappers) == 1 else None
        plugins = {"extractor": run.extractor, "loader": run.loader, "mapper": mapper}
        return Failure(
            outcome.cause,
            self.raised_at.get(role, outcome.position) if role else outcome.position,
            outcome.plugin or (plugins[role] if role else None),
            outcome.exit_code,
            self.exceptions.get(role) if role else None,
        )


def run_uuid(started: datetime, first: Line) -> str:
    """A UUIDv7: the start time, then a hash of what the line says where random bits would be."""
    said = (started.isoformat(), first.run_id, first.job_name, first.name, first.event)
    digest = hashlib.sha256(msgspec.json.encode(said)).hexdigest()
    time = f"{max(int(started.timestamp() * 1000), 0):012x}"
    return f"{time[:8]}-{time[8:]}-7{digest[:3]}-8{digest[3:6]}-{digest[6:18]}"


def first_line_hash(text: str) -> str:
    """A short hash by which to know a plugin's first line again, whatever its time stamp."""
    return hashlib.sha256(_NUMBERS.sub("", text[:200]).encode()).hexdigest()[:8]
