"""The logs of all the workers that share a store: this one's, and those that others left open."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec.structs import replace

from meltano_lineage.logs.blocks import Block
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.reader import ReaderState
from meltano_lineage.logs.segments import Segment, first_ending_at, tail_digest
from meltano_lineage.logs.system_database import SystemDatabase
from meltano_lineage.logs.tracker import HEARTBEAT_STOPPED, remember
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.log_states import (
    DAY_SECONDS,
    LogKey,
    closed_logs,
    delete_documents,
    forget_unseen_logs,
    open_logs,
)
from meltano_lineage.store.runs import RunStore

READER_STATE = "log reader"
"""The one document of a store that is not shared."""
_DRY_RUNS = "dry runs"
_SILENT = "The run logged no end, and nobody has read a line of its log for 24 hours."
_UNREAD = "Meltano has the run as a success, but the end of its log was never read."


@dataclass
class _OwnLog:
    segments: list[Segment]
    state: ReaderState
    key: LogKey | None
    stored: bytes
    offsets: dict[str, int]


class SharedLogs:
    """For one read, under the store's lock. Another worker's state is never changed."""

    def __init__(self, runs: RunStore, now: datetime) -> None:
        self._runs, self._database = runs, runs.database
        self._now, self._time = now, int(now.timestamp())
        self._split_moved_state()
        self._open = open_logs(self._database)
        self._own: list[_OwnLog] = []
        self._taken: set[LogKey | None] = set()
        self.dry_runs = self._database.document(_DRY_RUNS, dict[str, datetime]) or {}
        self.running: list[CommandRun] = []
        """The commands that others' logs have not ended."""
        self.abandoned: list[CommandRun] = []
        """The dbt commands that nobody else will store."""

    def state_of(self, segments: list[Segment]) -> ReaderState:
        """Of one of this worker's logs: as far as anyone has read those very bytes."""
        key = next(filter(None, map(self._key_of, reversed(segments))), None)
        state = self._state(key) if key else ReaderState()
        self._taken.add(key)
        self._own.append(_OwnLog(segments, state, key, msgspec.json.encode(state), _offsets(state)))
        return state

    def save(self) -> None:
        """Call it inside a transaction."""
        changed = [(log, body, key) for log in self._own for body, key in self._change(log)]
        delete_documents(self._database, [log.key for log, _, _ in changed if log.key])
        dry_runs = dict(self.dry_runs)
        for log, body, key in changed:
            self._database.save_document(str(key), msgspec.Raw(body))
            log.key, log.stored, log.offsets = key, body, _offsets(log.state)
            for each in log.state.log_states():
                for run_id, time in each.dry_runs.items():
                    remember(self.dry_runs, run_id, time)
        if dry_runs != self.dry_runs:
            self._database.save_document(_DRY_RUNS, self.dry_runs)

    def end_dead_runs(self, meltano: SystemDatabase) -> list[PipelineEvidence]:
        """The runs of dead workers, as ABORT. Call it in the transaction that stores them."""
        forget_unseen_logs(self._database, self._time)
        logs = [(key, self._state(key)) for key in self._open if key not in self._taken]
        own = [(log.key, log.state) for log in self._own if log.key and self._is_silent(log.key)]
        ended: list[PipelineEvidence] = []
        for key, state in logs + own:
            blocks, commands = self._unfinished(state)
            ended += (run for block in blocks for run in self._ended(block, key, meltano))
            if self._is_silent(key):
                self.abandoned += (
                    replace(each, result="ABORT") if each.result == "RUNNING" else each
                    for each in commands
                )
            else:
                self.running += (each for each in commands if each.result == "RUNNING")
            if not (blocks or commands) and key not in self._taken:
                delete_documents(self._database, [key])
                closed = key._replace(is_open=False, time=self._time)
                self._database.save_document(str(closed), state)
        return ended

    def _ended(self, block: Block, key: LogKey, meltano: SystemDatabase) -> list[PipelineEvidence]:
        """A run that Meltano saw end is left to its worker, whose log says more."""
        row = meltano.row_of(block.run)
        if row and row.was_killed_by(self._now):
            cause = HEARTBEAT_STOPPED
        elif self._is_silent(key) and not (row and self._now < row.alive_until):
            cause = _UNREAD if row and row.state == "SUCCESS" else _SILENT
        else:
            return []
        stored = self._runs.get(block.run.id)
        if not isinstance(stored, PipelineEvidence):
            return []  # Its worker was cut off while reading, so the log may well have its end.
        # The stored run and setup are those of its worker's project, not of this one.
        block = replace(deepcopy(block), run=stored.run)
        stored.run.last_logged = None
        block.finish(block.abandoned(cause))
        return [stored]

    def _unfinished(self, state: ReaderState) -> tuple[list[Block], list[CommandRun]]:
        """What is open in a log, and has not been seen to end in another copy of its lines."""
        blocks = [block for log in state.log_states() for block in log.blocks]
        commands = [each for log in state.log_states() for each in log.commands if each.seems_dbt]
        commands += state.commands
        ids = [block.run.id for block in blocks] + [each.id for each in commands]
        done = self._runs.finished(ids) if ids else set()
        return (
            [block for block in blocks if block.run.id not in done],
            [each for each in commands if each.id not in done],
        )

    def _is_silent(self, key: LogKey) -> bool:
        return key.is_open and self._time - key.time > DAY_SECONDS

    def _state(self, key: LogKey) -> ReaderState:
        return self._database.document(str(key), ReaderState) or ReaderState()

    def _key_of(self, segment: Segment) -> LogKey | None:
        """The head is not enough: an image may hold the first lines of each container's log."""
        if not (fingerprint := segment.fingerprint):
            return None
        keys = [key for key in self._open if key.fingerprint == fingerprint]
        keys += closed_logs(self._database, fingerprint)
        had_own_store = self._database.path.exists()
        by_tail = {(key.end, key.tail): key for key in keys if key.tail or had_own_store}
        found = first_ending_at(segment, sorted(by_tail, reverse=True))
        return by_tail[found] if found else None

    def _change(self, log: _OwnLog) -> Iterator[tuple[bytes, LogKey]]:
        body, key, offsets = msgspec.json.encode(log.state), log.key, _offsets(log.state)
        if body == log.stored and not (key and self._is_silent(key)):
            return
        is_open = any(self._unfinished(log.state))
        read = [each for each in log.segments if offsets.get(each.fingerprint or "")]
        if read and offsets != log.offsets:
            newest, fingerprint = read[-1], read[-1].fingerprint or ""
            end = newest.file.size if newest.gzipped else offsets[fingerprint]
            key = LogKey(is_open, fingerprint, end, tail_digest(newest, end), self._time)
        if key:
            yield body, key._replace(is_open=is_open, time=key.time if is_open else self._time)

    def _split_moved_state(self) -> None:
        """A history that was moved from SQLite has one document for all its logs."""
        if (whole := self._database.document(READER_STATE, ReaderState)) is None:
            return
        with self._database.transaction():
            commands = whole.commands
            for name, log in whole.logs.items():
                cursors = {each: c for each, c in whole.cursors.items() if c.log == name}
                state, commands = ReaderState(cursors, {name: log}, commands), []
                if cursors:
                    key = LogKey(True, next(reversed(cursors)), 0, "", self._time)
                    self._database.save_document(str(key), state)
            delete_documents(self._database, [READER_STATE])


def _offsets(state: ReaderState) -> dict[str, int]:
    return {fingerprint: cursor.offset for fingerprint, cursor in state.cursors.items()}
