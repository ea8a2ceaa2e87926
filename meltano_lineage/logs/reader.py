"""Reads logs into pipeline runs, a little at a time or all at once, with the same result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import MappingProxyType

from msgspec import Struct, field

from meltano_lineage.core.debug import debug
from meltano_lineage.logs import command_blocks
from meltano_lineage.logs.assembler import Tally
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.containers import ContainerRouter
from meltano_lineage.logs.discovery import Log, find_logs
from meltano_lineage.logs.lines import utc
from meltano_lineage.logs.loads import logged_loads
from meltano_lineage.logs.segments import (
    Cursor,
    RotatedError,
    Segment,
    read_on,
    segments_of,
    was_rewritten,
)
from meltano_lineage.logs.system_database import SystemDatabase
from meltano_lineage.logs.tracker import BlockTracker, ContainerState, LogState
from meltano_lineage.project.database_server import DatabaseServer
from meltano_lineage.store.evidence.runs import PipelineRun

_BATCH_RUNS = 500
_BATCH_BYTES = 32 * 2**20
_REMEMBER = timedelta(days=90)
_MAX_ABSENT_FILES = 100
_ROTATIONS_PER_READ = 10


class ReaderState(Struct, omit_defaults=True):
    """All that the next read needs. It holds no secret, error text or record data."""

    cursors: dict[str, Cursor] = field(default_factory=dict)
    """By the fingerprint of the file, the most recently seen last."""
    logs: dict[str, LogState] = field(default_factory=dict)
    """By the name under which the log was first read."""
    commands: list[CommandRun] = field(default_factory=list)
    """The dbt blocks that have ended. Whoever takes them empties the list in place."""

    def log_states(self) -> list[ContainerState]:
        return [state for log in self.logs.values() for state in log.with_containers()]


class LogReader:
    def __init__(
        self,
        state: ReaderState,
        *,
        system_database: Path | DatabaseServer | None = None,
        plugin_types: Mapping[str, str] = MappingProxyType({}),
        state_of: Callable[[list[Segment]], ReaderState] | None = None,
    ) -> None:
        """With `state_of`, each log has a state of its own in place of `state`."""
        self.state, self._state_of = state, state_of
        self.states = [state]
        """Those of the last read."""
        self.tally = Tally()
        self.oldest: datetime | None = None
        """The time of the oldest line that the files of the last read still hold."""
        self._database_location = system_database
        self._plugin_types = plugin_types
        self._begin()

    def read(
        self, sources: Sequence[str], progress: Callable[[int, int], None] | None = None
    ) -> Iterator[list[PipelineRun]]:
        """Yield the runs that have ended since the last read, in batches.

        At each batch, and once there are no more, `state` accounts for exactly the runs yielded.
        A batch is empty where many lines ended no run. Nothing new yields nothing.
        """
        self._begin()
        with ExitStack() as cleanup:
            named = {source: find_logs(source, cleanup) for source in dict.fromkeys(sources)}
            distinct = {log.name: log for found in named.values() for log in found}
            logs = [(log, segments_of(log)) for log in distinct.values()]
            present = {log.name for log, found in logs if found}
            missing = [s for s, found in named.items() if present.isdisjoint(f.name for f in found)]
            segments = [segment for _, found in logs for segment in found]
            self.tally = Tally(files=len(segments), missing=missing)
            self.oldest = min((s.first_logged for s in segments if s.first_logged), default=None)
            states = [self._state_of(found) if self._state_of else self.state for _, found in logs]
            self.states = states if self._state_of else self.states
            total = done = committed = 0
            for state, (_, found) in zip(states, logs, strict=True):
                self.state = state
                self._start_over_if_rewritten(found, segments)
                total += sum(segment.unread(self._cursor(segment, "")) for segment in found)
            for state, (log, found) in zip(states, logs, strict=True):
                self.state = state
                for advance in self._read_log(log, found):
                    done += advance
                    if progress:
                        progress(min(done, total), total)
                    if len(self._finished) >= _BATCH_RUNS or done - committed >= _BATCH_BYTES:
                        committed = done
                        yield self._take_finished()
        for state in self.states:
            self.state = state
            self._tidy()
        if self._finished or done > committed:
            yield self._take_finished()

    def open_runs(self) -> list[PipelineRun]:
        """The runs that have not ended, as seen so far, oldest first."""
        runs = []
        for log in (log for state in self.states for log in state.log_states()):
            for block in log.blocks:
                runs.append(deepcopy(block.run))
                runs[-1].loads = logged_loads(block.loads, complete=False)
                runs[-1].last_logged = utc(block.last_logged)
        return sorted(runs, key=lambda run: run.started)

    def _begin(self) -> None:
        self._now = datetime.now(timezone.utc)
        self._database = SystemDatabase(self._database_location)
        self._finished: list[PipelineRun] = []
        self._present: set[str] = set()
        self.rewritten: list[str] = []
        """The files that the last read found changed before their end, and read anew."""

    def _take_finished(self) -> list[PipelineRun]:
        batch = self._finished.copy()
        self._finished.clear()
        return batch

    def _tracker(self, state: ContainerState) -> BlockTracker:
        return BlockTracker(
            state, self._database, self._plugin_types, self._finished, self.state.commands
        )

    def _cursor(self, segment: Segment, log: str) -> Cursor:
        return self.state.cursors.get(segment.fingerprint or "") or Cursor(log, self._now.date())

    def _start_over_if_rewritten(self, own: list[Segment], everywhere: list[Segment]) -> None:
        """Its runs get the same ids again. A copy that is behind its original is no rewrite."""
        cursors = self.state.cursors
        for segment in own:
            cursor = cursors.get(segment.fingerprint or "")
            copies = (each for each in everywhere if each.fingerprint == segment.fingerprint)
            if (
                cursor
                and was_rewritten(segment, cursor)
                and all(each is segment or was_rewritten(each, cursor) for each in copies)
            ):
                self.rewritten.append(segment.file.name)
                self.state.logs.pop(cursor.log, None)
                for each in own:
                    cursors.pop(each.fingerprint or "", None)

    def _read_log(self, log: Log, segments: list[Segment]) -> Iterator[int]:
        """Yield the stored bytes of each chunk, once its lines are assembled."""
        known = (self._cursor(segment, "").log for segment in reversed(segments))
        name = next(filter(None, known), log.name)
        log_state = self.state.logs.setdefault(name, LogState())
        router = ContainerRouter(log_state, self._tracker(log_state), self.tally)
        for _ in range(_ROTATIONS_PER_READ):
            with suppress(RotatedError):
                cursors = []
                for segment in segments:
                    cursors.append(cursor := self._cursor(segment, name))
                    yield from self._read_segment(segment, cursor, router)
                for state in log_state.with_containers():
                    self._tracker(state).consult_database(self._now)
                if {cursor.foreign for cursor in cursors if cursor.lines} == {True}:
                    self.tally.foreign.append(log.name)
                return
            segments = segments_of(log)

    def _read_segment(
        self, segment: Segment, cursor: Cursor, router: ContainerRouter
    ) -> Iterator[int]:
        if segment.fingerprint:
            cursor.seen = self._now.date()
            self.state.cursors.pop(segment.fingerprint, None)
            self.state.cursors[segment.fingerprint] = cursor
            self._present.add(segment.fingerprint)
        else:
            # Without a cursor its lines will be read again, so for now they are only counted.
            tracker = BlockTracker(LogState(), SystemDatabase(None), {}, [], [])
            router = ContainerRouter(LogState(), tracker, self.tally)
        router.resume(segment, cursor)
        if segment.file.size and not segment.unread(cursor):
            return
        debug("log read", file=segment.file.name, from_line=cursor.lines + 1)
        before = 0 if segment.gzipped else cursor.offset
        for lines, first_number, reached in read_on(segment, cursor):
            router.feed(lines, segment.file.name, first_number, cursor)
            yield max(reached - before, 0) if segment.fingerprint else 0
            before = reached

    def _tidy(self) -> None:
        """Forget files that are long gone, and end the runs of logs that are."""
        cursors = self.state.cursors
        absent: Counter[str] = Counter()
        read = {cursors[fingerprint].log for fingerprint in self._present & cursors.keys()}
        for fingerprint, cursor in reversed(list(cursors.items())):
            if fingerprint not in self._present:
                absent[cursor.log] += cursor.log in read
                expired = self._now.date() - cursor.seen > _REMEMBER
                if expired or absent[cursor.log] > _MAX_ABSENT_FILES:
                    del cursors[fingerprint]
        for name in sorted(self.state.logs.keys() - {cursor.log for cursor in cursors.values()}):
            for tracker in map(self._tracker, self.state.logs.pop(name).with_containers()):
                for block in tracker.state.blocks:
                    tracker.close(
                        block, block.abandoned("The run logged no end, and its log is gone.")
                    )
                for command in tracker.state.commands:
                    command_blocks.close(tracker, command, "ABORT")
