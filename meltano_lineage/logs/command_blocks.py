"""Where command blocks start and end. Meltano logs no start, and an end names no plugin."""

from __future__ import annotations

from datetime import datetime, timedelta

from meltano_lineage.logs.commands import CommandRun, is_opening
from meltano_lineage.logs.ledger import MAX_OPEN, Entry, Launch, Ledger, Origin
from meltano_lineage.logs.lines import Detail
from meltano_lineage.logs.runs import Result

_MAX_SILENCE = timedelta(days=1)


def command_for(ledger: Ledger, entry: Entry) -> CommandRun:
    """The block of a command's line."""
    line, state = entry.line, ledger.state
    expire(ledger, entry.time)
    for command in commands_of(ledger, line.run_id):
        if command.plugin != line.name:
            continue
        # Without run ids, a killed block shows only by Meltano and its plugin starting again.
        restarts = not command.is_dbt or (command.invocations > 0 and is_opening(line.event))
        if line.run_id or not (restarts and _launched_since(ledger, command.started)):
            return command
        close(ledger, command, "ABORT")
    is_sequel = False
    if not line.run_id and state.sequel and not _launched_since(ledger, state.sequel.time):
        is_sequel = True
        state.launches.append(state.sequel)  # Ahead of launches that never logged a block.
    process = (
        ledger.invoke(line.run_id, entry.time) if line.run_id else ledger.claim_launch(entry.time)
    )
    origin = Origin.at(entry)
    command = CommandRun(
        id=origin.id,
        plugin=line.name or "",
        started=origin.time,
        ended=origin.time,
        position=origin.position,
        environment=process.environment,
        meltano_run_id=line.run_id,
        is_sequel=is_sequel,
    )
    state.commands.append(command)
    return command


def _launched_since(ledger: Ledger, time: datetime) -> bool:
    return any(launch.time > time for launch in ledger.state.launches)


def commands_of(ledger: Ledger, run_id: str | None) -> list[CommandRun]:
    return [command for command in ledger.state.commands if command.meltano_run_id == run_id]


def end_command(ledger: Ledger, entry: Entry, detail: Detail) -> None:
    """The end is that of the plugin which a failure names, else of the last one to speak."""
    commands = commands_of(ledger, entry.line.run_id)
    error = (detail.err or "").replace("`", " ")
    named = [command for command in commands if f" {command.plugin} " in error]
    if not commands or (not named and len(commands) > 1 and not detail.success):
        return
    command = max(named or commands, key=lambda command: command.ended)
    command.ended = max(command.ended, entry.time)
    if 0 < (seconds := detail.duration_seconds or 0) < 30 * _MAX_SILENCE.total_seconds():
        command.started = min(command.started, command.ended - timedelta(seconds=seconds))
    close(ledger, command, "COMPLETE" if detail.success else "FAIL")
    if detail.success and not entry.line.run_id:
        ledger.state.sequel = Launch(entry.time, command.environment)


def expire(ledger: Ledger, now: datetime) -> None:
    for command in ledger.state.commands:
        if now - command.ended > _MAX_SILENCE or len(ledger.state.commands) >= MAX_OPEN:
            close(ledger, command, "ABORT")


def close(ledger: Ledger, command: CommandRun, result: Result) -> None:
    ledger.state.commands = [other for other in ledger.state.commands if other is not command]
    command.result = result
    if command.is_dbt or command.plugin.startswith("dbt"):  # `dbt --quiet` does not greet.
        ledger.finished_commands.append(command)
