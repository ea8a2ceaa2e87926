"""Where command blocks start and end. Meltano logs no start, and an end names no plugin."""

from __future__ import annotations

from datetime import datetime, timedelta

from meltano_lineage.logs.commands import CommandRun, is_opening
from meltano_lineage.logs.lines import Detail
from meltano_lineage.logs.tracker import MAX_OPEN, BlockTracker, FirstLine, Launch, LogEntry
from meltano_lineage.store.evidence.runs import Result

_MAX_SILENCE = timedelta(days=1)


def command_for(tracker: BlockTracker, entry: LogEntry) -> CommandRun:
    """The block of a command's line."""
    line, state = entry.line, tracker.state
    expire(tracker, entry.time)
    for command in commands_of(tracker, line.run_id):
        if command.plugin != line.name:
            continue
        # Without run ids, a killed block shows only by Meltano and its plugin starting again.
        restarts = not command.is_dbt or (command.invocations > 0 and is_opening(line.event))
        if line.run_id or not (restarts and _launched_since(tracker, command.started)):
            return command
        close(tracker, command, "ABORT")
    continues_run = False
    if not line.run_id and state.continuing and not _launched_since(tracker, state.continuing.time):
        continues_run = True
        state.launches.append(state.continuing)  # Ahead of launches that never logged a block.
    process = (
        tracker.invoke(line.run_id, entry.time) if line.run_id else tracker.claim_launch(entry.time)
    )
    first = FirstLine.at(entry)
    command = CommandRun(
        id=first.id,
        plugin=line.name or "",
        started=first.time,
        ended=first.time,
        position=first.position,
        environment=process.environment,
        meltano_run_id=line.run_id,
        continues_run=continues_run,
    )
    state.commands.append(command)
    return command


def _launched_since(tracker: BlockTracker, time: datetime) -> bool:
    return any(launch.time > time for launch in tracker.state.launches)


def commands_of(tracker: BlockTracker, run_id: str | None) -> list[CommandRun]:
    return [command for command in tracker.state.commands if command.meltano_run_id == run_id]


def end_command(tracker: BlockTracker, entry: LogEntry, detail: Detail) -> None:
    """The end is that of the plugin which a failure names, else of the last one to log."""
    commands = commands_of(tracker, entry.line.run_id)
    error = (detail.err or "").replace("`", " ")
    named = [command for command in commands if f" {command.plugin} " in error]
    if not commands or (not named and len(commands) > 1 and not detail.success):
        return
    command = max(named or commands, key=lambda command: command.ended)
    command.ended = max(command.ended, entry.time)
    if 0 < (seconds := detail.duration_seconds or 0) < 30 * _MAX_SILENCE.total_seconds():
        command.started = min(command.started, command.ended - timedelta(seconds=seconds))
    close(tracker, command, "COMPLETE" if detail.success else "FAIL")
    if detail.success and not entry.line.run_id:
        tracker.state.continuing = Launch(entry.time, command.environment)


def expire(tracker: BlockTracker, now: datetime) -> None:
    for command in tracker.state.commands:
        if now - command.ended > _MAX_SILENCE or len(tracker.state.commands) >= MAX_OPEN:
            close(tracker, command, "ABORT")


def close(tracker: BlockTracker, command: CommandRun, result: Result) -> None:
    tracker.state.commands = [other for other in tracker.state.commands if other is not command]
    command.result = result
    if command.is_dbt or command.plugin.startswith("dbt"):  # `dbt --quiet` logs no first line.
        tracker.finished_commands.append(command)
