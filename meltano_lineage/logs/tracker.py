"""The blocks that are open in one log: how they start, and the evidence on which they end."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from msgspec import Struct, field

from meltano_lineage.core.debug import debug
from meltano_lineage.logs.blocks import Block, BlockEnd, run_uuid
from meltano_lineage.logs.catalog_memory import CatalogMemory
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.lines import Line, utc
from meltano_lineage.logs.state_ids import apply_state_id
from meltano_lineage.logs.system_database import SystemDatabase
from meltano_lineage.recorder.block_records import LaterBlock
from meltano_lineage.store.evidence.runs import LogPosition, PipelineRun

MAX_OPEN = 1000
_SIMULTANEOUS = timedelta(seconds=10)
_LAUNCH_VALID = timedelta(hours=1)
_MAX_SILENCE = timedelta(days=7)
_MAX_RESTARTED_SILENCE = timedelta(hours=1)
_END_LINE_LAG = timedelta(minutes=1)
_T = TypeVar("_T")
HEARTBEAT_STOPPED = "The run's heartbeat stopped."
SUPERSEDED = "The run logged no end, and the same pipeline has started again."


class LogEntry(Struct, gc=False):
    """A line that matters to the assembly of runs, and where it stands."""

    line: Line
    raw: bytes
    time: datetime
    file: str
    number: int

    @property
    def position(self) -> LogPosition:
        return LogPosition(self.file, self.number)


class FirstLine(Struct):
    """The first line of a run, which fixes its id and start."""

    id: str
    time: datetime
    position: LogPosition

    @classmethod
    def at(cls, entry: LogEntry) -> FirstLine:
        return cls(run_uuid(entry.time, entry.line), entry.time, entry.position)


class Launch(Struct, omit_defaults=True):
    """A Meltano process that has named its environment, in a line without a run id."""

    time: datetime
    environment: str | None
    forced: bool = False
    disputed: list[str | None] = field(default_factory=list)
    """The environments that it may have, where its line cannot be told from those of others."""

    @classmethod
    def in_one_of(cls, time: datetime, environments: Iterable[str | None]) -> Launch:
        names = list(dict.fromkeys(environments))
        return cls(time, names[0]) if len(names) == 1 else cls(time, None, disputed=names)


class MeltanoProcess(Struct, omit_defaults=True):
    """A Meltano process whose own lines have a run id, as they do from 3.8."""

    environment: str | None = None
    next_block: FirstLine | None = None
    block_begun: bool = False
    forced: bool = False
    disputed: list[str | None] = field(default_factory=list)


class UnclaimedEnd(Struct):
    """An end line that may belong to any of several blocks, given by their run ids."""

    outcome: BlockEnd
    candidates: list[str]


class ContainerState(Struct, omit_defaults=True):
    """What is open in the lines of one container or machine."""

    blocks: list[Block] = field(default_factory=list)
    commands: list[CommandRun] = field(default_factory=list)
    invocations: dict[str, MeltanoProcess] = field(default_factory=dict)
    launches: list[Launch] = field(default_factory=list)
    continuing: Launch | None = field(default=None, name="sequel")
    """A process without run ids that has ended one block, and may start another."""
    ends: list[UnclaimedEnd] = field(default_factory=list)
    mappings: list[tuple[str | None, str]] = field(default_factory=list)
    """Run id and mapping, as logged at DEBUG before the mapper starts."""
    clock: datetime | None = None
    discoveries: dict[str, datetime] = field(default_factory=dict)
    """By run id, those whose block has not ended."""
    catalogs: dict[str, CatalogMemory] = field(default_factory=dict)
    """By extractor."""
    stopped: dict[str, datetime] = field(default_factory=dict)
    """The run ids of processes that were cut off."""
    dry_runs: dict[str, datetime] = field(default_factory=dict)
    """The run ids that have a row in the system database, and loaded nothing by design."""
    later: dict[str, list[LaterBlock]] = field(default_factory=dict)
    """By run id, the blocks after the one that is open."""
    last_wrapped: str = ""
    """A hash of the last line that had a wrapping."""


class LogState(ContainerState):
    containers: dict[str, ContainerState] = field(default_factory=dict)
    """Where the log's lines name the container that printed them; the most recent last."""

    def with_containers(self) -> list[ContainerState]:
        return [self, *self.containers.values()]


def remember(entries: dict[str, _T], key: str, value: _T) -> None:
    """Keep only the newest entries."""
    entries[key] = value
    if len(entries) > MAX_OPEN:
        del entries[next(iter(entries))]


class BlockTracker:
    def __init__(
        self,
        state: ContainerState,
        database: SystemDatabase,
        plugin_types: Mapping[str, str],
        finished: list[PipelineRun],
        finished_commands: list[CommandRun],
    ) -> None:
        self.state = state
        self.database = database
        self.plugin_types = plugin_types
        self.finished = finished
        self.finished_commands = finished_commands

    def of(self, state: ContainerState) -> BlockTracker:
        """The tracker of one of the log's containers."""
        return BlockTracker(
            state, self.database, self.plugin_types, self.finished, self.finished_commands
        )

    def blocks_of(self, run_id: str | None) -> list[Block]:
        return [block for block in self.state.blocks if block.run.meltano_run_id == run_id]

    def is_late(self, run_id: str | None) -> bool:
        """On a signal, Meltano 3.9 logs its own end, and only then its plugins' last lines."""
        state = self.state
        return run_id in state.stopped and not (
            run_id in state.invocations or self.blocks_of(run_id)
        )

    def launch(self, time: datetime, environment: str | None) -> None:
        state = self.state
        state.launches = [other for other in state.launches if time - other.time < _SIMULTANEOUS]
        state.launches.append(Launch(time, environment))
        del state.launches[:-MAX_OPEN]

    def claim_launch(self, time: datetime) -> Launch:
        """The launch that a process's first line belongs to, or what several at once agree on."""
        state = self.state
        launch = state.launches.pop() if state.launches else state.continuing
        state.continuing = None
        if launch is None or time - launch.time > _LAUNCH_VALID:
            state.launches.clear()
            return Launch(time, None)
        if state.launches:
            together = (launch, *state.launches)
            possible = (name for each in together for name in each.disputed or [each.environment])
            agreed = Launch.in_one_of(time, possible)
            for each in together:
                each.environment, each.disputed = agreed.environment, agreed.disputed
        return launch

    def invoke(self, run_id: str, time: datetime) -> MeltanoProcess:
        invocations = self.state.invocations
        if run_id not in invocations:
            launch = self.claim_launch(time)
            process = MeltanoProcess(launch.environment, disputed=launch.disputed)
            remember(invocations, run_id, process)
        return invocations[run_id]

    def start(
        self, entry: LogEntry, state_id: str | None, command: Literal["run", "el"] = "run"
    ) -> Block:
        if self.state.blocks:
            self.expire(entry.time)
        run_id = entry.line.run_id
        invocation = self.state.invocations.get(run_id or "")
        process = invocation or self.claim_launch(entry.time)
        first = (invocation and invocation.next_block) or FirstLine.at(entry)
        if invocation:
            invocation.next_block, invocation.block_begun = None, True
        run = PipelineRun(
            id=first.id,
            started=first.time,
            position=first.position,
            command=command,
            meltano_run_id=run_id,
            state_id=state_id,
            environment=process.environment,
            disputed_environments=process.disputed,
            reconciled=True,
        )
        apply_state_id(run, self.plugin_types)
        end_lacks_run_id = command == "run" and invocation is None
        block = Block(run, entry.time, end_lacks_run_id=end_lacks_run_id, forced=process.forced)
        self.state.blocks.append(block)
        return block

    def close(self, block: Block, outcome: BlockEnd) -> None:
        self.discard(block)
        self.finished.append(run := block.finish(outcome))
        later = self.state.later.pop(run.meltano_run_id or "", run.not_started)
        run.not_started = later if outcome.result != "COMPLETE" else []
        discovery = self.state.discoveries.pop(run.meltano_run_id or "", None)
        if run.reconciled and run.extractor and (block.has_output or discovery or run.records):
            self.state.catalogs.setdefault(run.extractor, CatalogMemory()).complete(run, discovery)
        debug("run ended", run=run.id, result=run.result, why=outcome.cause or "its end line")

    def discard(self, block: Block) -> None:
        self.state.blocks = [other for other in self.state.blocks if other is not block]
        self.rule_out(block)

    def rule_out(self, block: Block) -> None:
        """None of the end lines so far is this block's."""
        for end in self.state.ends:
            if block.run.id in end.candidates:
                end.candidates.remove(block.run.id)

    def retire(self, block: Block, cause: str) -> None:
        """End a block that is known to be over, by an end line that may be its own, if any is."""
        ends = [end for end in self.state.ends if block.run.id in end.candidates]
        outcome = block.abandoned(cause)
        if ends and all(end.outcome.result == "COMPLETE" for end in ends):
            others = [other for other in self.state.blocks if other.run.id in ends[0].candidates]
            if block is max(others, key=lambda other: utc(other.last_logged)):
                outcome = ends[0].outcome
                self.state.ends.remove(ends[0])
        self.close(block, outcome)

    def supersede(self, successor: Block) -> None:
        """Meltano starts a run only if no other of its state id is alive, unless forced to."""
        state_id = successor.run.state_id
        if state_id and not successor.forced:
            for block in self.state.blocks:
                if block is successor:
                    break
                if block.run.state_id != state_id:
                    continue
                # Older versions do not log `--force`, which then shows only in the heartbeat.
                row = self.database.row_of(block.run)
                if not (row and row.is_beating_at(successor.run.started)):
                    self.retire(block, SUPERSEDED)

    def consult_database(self, now: datetime) -> None:
        """End the blocks that the system database knows to be over, and the log has not ended."""
        for block in self.state.blocks:
            row = self.database.row_of(block.run)
            if row is None or now - row.alive_until < _END_LINE_LAG:
                continue
            if row.state == "RUNNING":
                self.close(block, block.abandoned(HEARTBEAT_STOPPED))
            elif row.state == "FAIL":
                self.close(block, block.abandoned("The run logged no end; Meltano has it failed."))
            elif self.state.clock and self.state.clock - row.alive_until > _END_LINE_LAG:
                self.close(block, BlockEnd("COMPLETE", row.alive_until, block.run.position))

    def expire(self, now: datetime) -> None:
        for block in self.state.blocks:
            silence = now - utc(block.last_logged)
            if block.restarted and silence > _MAX_RESTARTED_SILENCE:
                self.retire(block, SUPERSEDED)
            elif silence > _MAX_SILENCE or len(self.state.blocks) >= MAX_OPEN:
                self.retire(block, "The run logged no end, and has long been silent.")
