"""Where commands start and end.

The recorder logs both for dbt. Meltano logs no start, an end only under `meltano run`, and names
no plugin in it.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from meltano_lineage.logs.commands import CommandRun, is_opening
from meltano_lineage.logs.lines import UNDECODABLE, Detail
from meltano_lineage.logs.tracker import MAX_OPEN, BlockTracker, FirstLine, Launch, LogEntry
from meltano_lineage.recorder.dbt_records import ENDED, STARTED, DbtEnd, DbtRecord
from meltano_lineage.store.evidence.runs import Result

_MAX_SILENCE = timedelta(days=1)


class _StartLine(Struct):
    record: DbtRecord


class _EndLine(Struct):
    record: DbtEnd


def command_for(tracker: BlockTracker, entry: LogEntry) -> CommandRun:
    """The block of a command's line."""
    line = entry.line
    expire(tracker, entry.time)
    commands = [c for c in _commands_of(tracker, line.run_id) if c.plugin == line.name]
    if recorded := [command for command in commands if command.record]:
        # A line that may be of either of two goes to a copy, and so to neither.
        return recorded[0] if len(recorded) == 1 else replace(recorded[0], nodes={})
    for command in commands:
        # Without run ids, a killed block shows only by Meltano and its plugin starting again.
        restarts = not command.is_dbt or (command.invocations > 0 and is_opening(line.event))
        if line.run_id or not (restarts and _launched_since(tracker, command.started)):
            return command
        close(tracker, command, "ABORT")
    return _open(tracker, entry, *_process_of(tracker, entry))


def _process_of(tracker: BlockTracker, entry: LogEntry) -> tuple[str | None, bool]:
    """The environment of the Meltano process, and whether it has no run id and has run a block."""
    line, state, continues_run = entry.line, tracker.state, False
    if not line.run_id and state.continuing and not _launched_since(tracker, state.continuing.time):
        continues_run = True
        state.launches.append(state.continuing)  # Ahead of launches that never logged a block.
    process = (
        tracker.invoke(line.run_id, entry.time) if line.run_id else tracker.claim_launch(entry.time)
    )
    return process.environment, continues_run


def _open(
    tracker: BlockTracker, entry: LogEntry, environment: str | None, continues_run: bool
) -> CommandRun:
    line, first = entry.line, FirstLine.at(entry)
    command = CommandRun(
        id=first.id,
        plugin=line.name or "",
        started=first.time,
        ended=first.time,
        position=first.position,
        environment=environment,
        meltano_run_id=line.run_id,
        continues_run=continues_run,
    )
    tracker.state.commands.append(command)
    return command


def _dbt_started(tracker: BlockTracker, entry: LogEntry) -> None:
    """A record that cannot be read, such as a later release's, leaves the command without one."""
    with suppress(*UNDECODABLE):
        record = msgspec.json.decode(entry.raw, type=_StartLine).record
        expire(tracker, entry.time)
        # Under `elt`, the extractor's block has taken the launch of the process.
        continues_run = record.meltano_command != "elt" and _process_of(tracker, entry)[1]
        command = _open(tracker, entry, record.environment, continues_run)
        command.record, command.is_dbt = record, True


def _dbt_ended(tracker: BlockTracker, entry: LogEntry) -> None:
    with suppress(*UNDECODABLE):
        end = msgspec.json.decode(entry.raw, type=_EndLine).record
        for command in tracker.state.commands:
            if command.record and command.record.id == end.id:
                command.is_copied = end.is_copied
                if command.result in ("RUNNING", "ABORT"):  # Its block has logged no end.
                    command.ended = max(command.ended, entry.time)
                close(tracker, command, end.result)


def _launched_since(tracker: BlockTracker, time: datetime) -> bool:
    return any(launch.time > time for launch in tracker.state.launches)


def _commands_of(tracker: BlockTracker, run_id: str | None) -> list[CommandRun]:
    return [command for command in tracker.state.commands if command.meltano_run_id == run_id]


def _running_blocks(tracker: BlockTracker, run_id: str | None) -> list[CommandRun]:
    return [
        command
        for command in _commands_of(tracker, run_id)
        if command.result == "RUNNING"
        and (not command.record or command.record.meltano_command == "run")
    ]


def end_command(tracker: BlockTracker, entry: LogEntry, detail: Detail) -> None:
    """The end is that of the plugin which a failure names, else of the last one to log."""
    commands = _running_blocks(tracker, entry.line.run_id)
    error = (detail.err or "").replace("`", " ")
    named = [command for command in commands if f" {command.plugin} " in error]
    if not commands or (not named and len(commands) > 1 and not detail.success):
        return
    command = max(named or commands, key=lambda command: command.ended)
    command.ended = max(command.ended, entry.time)
    if 0 < (seconds := detail.duration_seconds or 0) < 30 * _MAX_SILENCE.total_seconds():
        command.started = min(command.started, command.ended - timedelta(seconds=seconds))
    _end_block(tracker, command, "COMPLETE" if detail.success else "FAIL")
    if detail.success and not entry.line.run_id:
        tracker.state.continuing = Launch(entry.time, command.environment)


def cut_off(tracker: BlockTracker, entry: LogEntry) -> None:
    """`meltano run` has ended, and its last block had not."""
    if len(commands := _running_blocks(tracker, entry.line.run_id)) == 1:
        _end_block(tracker, commands[0], "ABORT")


def _end_block(tracker: BlockTracker, command: CommandRun, result: Result) -> None:
    """A recorded command stays open for the recorder's end, by which its artifacts are copied."""
    command.result = result
    if not command.record:
        close(tracker, command, result)


def expire(tracker: BlockTracker, now: datetime) -> None:
    for command in tracker.state.commands:
        if now - command.ended > _MAX_SILENCE or len(tracker.state.commands) >= MAX_OPEN:
            close(tracker, command, "ABORT")


def close(tracker: BlockTracker, command: CommandRun, result: Result) -> None:
    tracker.state.commands = [other for other in tracker.state.commands if other is not command]
    if command.result == "RUNNING":
        command.result = result
    if command.seems_dbt:
        tracker.finished_commands.append(command)


HANDLERS: dict[str, Callable[[BlockTracker, LogEntry], None]] = {
    STARTED: _dbt_started,
    ENDED: _dbt_ended,
}
