"""Meltano's own lines under `meltano run`."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

import msgspec

from meltano_lineage.logs import command_blocks
from meltano_lineage.logs.blocks import Block, BlockEnd
from meltano_lineage.logs.lines import UNDECODABLE, Detail, detail_of
from meltano_lineage.logs.state_ids import apply_state_id
from meltano_lineage.logs.tracker import MAX_OPEN, BlockTracker, Launch, LogEntry, remember
from meltano_lineage.logs.without_run_id import end_one_of
from meltano_lineage.recorder.block_records import LATER, LaterBlock
from meltano_lineage.recorder.records import Role

REFUSAL = re.compile(r"Another \\?'(.{1,500}?)\\?' pipeline is already running")
REFUSED = "Meltano refused to start: the pipeline was already running."
_ENVIRONMENT = re.compile(r"Environment '(.+)' is active")
_JOB = re.compile(r"Running job with name '(.+)' and run ID")
_CANNOT_START = re.compile(r"(?:RunnerError\(.)?Cannot start plugin ([\w.-]+):")
_MAPPER_CODE = re.compile(r"\{'([\w.-]+)': (-?\d{1,9})\}")


class _LaterLine(msgspec.Struct):
    run_id: str
    blocks: list[LaterBlock]


def _later_blocks(tracker: BlockTracker, entry: LogEntry) -> None:
    with suppress(*UNDECODABLE):
        line = msgspec.json.decode(entry.raw, type=_LaterLine)
        remember(tracker.state.later, line.run_id, line.blocks)


def _environment_named(tracker: BlockTracker, entry: LogEntry) -> None:
    if found := _ENVIRONMENT.match(entry.line.event):
        tracker.launch(entry.time, found[1])
    command_blocks.expire(tracker, entry.time)


def _no_environment(tracker: BlockTracker, entry: LogEntry) -> None:
    if not entry.line.run_id and not tracker.state.launches:
        tracker.launch(entry.time, None)


def _dry_run(tracker: BlockTracker, entry: LogEntry) -> None:
    """A dry run starts no block, so its environment must not be taken for that of another."""
    if not entry.line.run_id:
        tracker.claim_launch(entry.time)


def _block_started(tracker: BlockTracker, entry: LogEntry) -> None:
    if found := _JOB.match(entry.line.event):
        if invocation := tracker.state.invocations.get(entry.line.run_id or ""):
            invocation.next_block = None
        tracker.start(entry, found[1]).announced = True


def _forced(tracker: BlockTracker, entry: LogEntry) -> None:
    if run_id := entry.line.run_id:
        tracker.invoke(run_id, entry.time).forced = True
        for block in tracker.blocks_of(run_id):
            block.forced = True
    else:
        for launch in tracker.state.launches:
            launch.forced = True


def _mapping_configured(tracker: BlockTracker, entry: LogEntry) -> None:
    detail = detail_of(entry.raw)
    if detail.mapping_name:
        tracker.state.mappings.append((entry.line.run_id, detail.mapping_name))
        del tracker.state.mappings[:-MAX_OPEN]


def _terminating(tracker: BlockTracker, entry: LogEntry) -> None:
    for block in tracker.blocks_of(entry.line.run_id):
        block.terminating = True


def _block_ended(tracker: BlockTracker, entry: LogEntry) -> None:
    detail, state, run_id = detail_of(entry.raw), tracker.state, entry.line.run_id
    if detail.block_type == "ExtractLoadBlocks" and detail.success is not None:
        _extract_load_ended(tracker, entry, detail)
    elif detail.block_type == "InvokerCommand":
        command_blocks.end_command(tracker, entry, detail)
    if invocation := state.invocations.get(run_id or ""):
        invocation.next_block, invocation.block_begun = None, False
    if state.mappings:
        state.mappings = [mapping for mapping in state.mappings if mapping[0] != run_id]


def _extract_load_ended(tracker: BlockTracker, entry: LogEntry, detail: Detail) -> None:
    run_id, error = entry.line.run_id, detail.err or ""
    if run_id:
        blocks = tracker.blocks_of(run_id)
    else:
        blocks = [block for block in tracker.state.blocks if block.end_lacks_run_id]
    if detail.success:
        outcome = BlockEnd("COMPLETE", entry.time, entry.position)
        if not run_id and blocks:
            possible = (name for block in blocks for name in block.run.possible_environments)
            tracker.state.continuing = Launch.in_one_of(entry.time, possible)
    elif found := REFUSAL.search(error[:600]):
        block = _unstarted(tracker, entry, [b for b in blocks if not b.run.records], found[1])
        tracker.close(block, BlockEnd("FAIL", entry.time, entry.position, REFUSED))
        return
    elif found := _CANNOT_START.match(error):
        _could_not_start(tracker, entry, blocks, found[1], "Catalog discovery failed" in error)
        return
    else:
        outcome = _failure(entry, detail)
    if silent := _silent_block(tracker, entry, blocks, "SUCCESS" if detail.success else "FAIL"):
        tracker.close(silent, outcome)
    elif blocks:
        end_one_of(tracker, blocks, outcome)


def _unstarted(
    tracker: BlockTracker, entry: LogEntry, blocks: list[Block], state_id: str | None
) -> Block:
    """The block of a run that failed before any plugin logged. Only Meltano 4 has opened it."""
    silent = [b for b in blocks if not b.has_output and state_id in (None, b.run.state_id)]
    return silent[-1] if silent else tracker.start(entry, state_id)


def _silent_block(
    tracker: BlockTracker, entry: LogEntry, blocks: list[Block], state: str
) -> Block | None:
    """The block of a run that ends with no plugin having logged, if the database has it."""
    run_id, launches = entry.line.run_id, tracker.state.launches
    if blocks and (run_id or not launches or any(block.run.records for block in blocks)):
        return None
    rows = tracker.database.rows_ended(entry.time, state, run_id)
    if len(rows) != 1 or any(block.run.started >= rows[0].started for block in blocks):
        return None
    if not run_id and not any(launch.time <= rows[0].started for launch in launches):
        return None
    return tracker.start(entry, rows[0].state_id)


def _could_not_start(
    tracker: BlockTracker, entry: LogEntry, blocks: list[Block], plugin: str, discovery: bool
) -> None:
    alone = entry.line.run_id and len(blocks) == 1
    block = blocks[0] if alone else _unstarted(tracker, entry, blocks, None)
    run, kind = block.run, tracker.plugin_types.get(plugin)
    outcome = BlockEnd(
        "FAIL", entry.time, entry.position, "A plugin could not start.", None, plugin
    )
    if discovery:
        outcome.cause, outcome.role = "Catalog discovery failed.", "extractor"
    if discovery or kind == "extractors":
        run.extractor = plugin
    elif kind == "loaders":
        run.loader = plugin
    if not run.state_id:
        rows = tracker.database.rows_ended(entry.time, "FAIL", entry.line.run_id)
        state_ids = {row.state_id for row in rows if plugin in row.state_id}
        run.state_id = state_ids.pop() if len(state_ids) == 1 else None
        # Before Meltano 3.8, only the row ties this run to the recorder's line.
        ours = [row for row in rows if row.state_id == run.state_id]
        for run_id, later in tracker.state.later.items():
            if len(ours) == 1 and ours[0].is_of(run_id):
                run.not_started = later
    apply_state_id(run, tracker.plugin_types)
    tracker.close(block, outcome)


def _failure(entry: LogEntry, detail: Detail) -> BlockEnd:
    outcome = BlockEnd("FAIL", entry.time, entry.position, "The block failed.")
    error, codes = detail.err or "", detail.exit_codes
    if "Mappers failed" in error or "Intermediate block" in error:
        # Meltano makes up exit codes for the tap and the target when a mapper dies first.
        outcome.cause, outcome.role = "A mapper failed.", "mapper"
        if found := _MAPPER_CODE.search(str(codes)) if isinstance(codes, list) else None:
            outcome.plugin, outcome.exit_code = found[1], int(found[2])
    elif isinstance(codes, dict):
        roles: tuple[Role, ...] = ("extractor", "loader")
        if failed := [role for role in roles if isinstance(codes.get(f"{role}s"), int)]:
            outcome.cause = f"The {' and the '.join(failed)} failed."
            outcome.role, outcome.exit_code = failed[0], codes[f"{failed[0]}s"]
    return outcome


def _run_ended(tracker: BlockTracker, entry: LogEntry) -> None:
    """A block that is still open was cut off: by a signal, a timeout or an error in Meltano."""
    if not (run_id := entry.line.run_id):
        return
    if any(c.meltano_run_id == run_id and c.result == "RUNNING" for c in tracker.state.commands):
        remember(tracker.state.stopped, run_id, entry.time)
    command_blocks.cut_off(tracker, entry)
    blocks = tracker.blocks_of(run_id)
    invocation = tracker.state.invocations.get(run_id)
    if not blocks and invocation and (first := invocation.next_block):
        # Meltano 3.8 and 3.9 log no start, so a block that is cut off in discovery is not open.
        rows = tracker.database.rows_ended(entry.time, "FAIL", run_id)
        if len(rows) == 1 and first.time <= rows[0].alive_until:
            blocks = [tracker.start(entry, rows[0].state_id)]
    # A run id can be given to several processes. If so, this line may be the end of another.
    if invocation and not blocks:
        del tracker.state.invocations[run_id]
    if len(blocks) != 1 or detail_of(entry.raw).status == "success":
        return
    outcome = BlockEnd("ABORT", entry.time, entry.position, "Meltano stopped the run.")
    if blocks[0].announced and not blocks[0].terminating:
        outcome.result, outcome.cause = "FAIL", "Meltano ended the run with an error."
    tracker.close(blocks[0], outcome)
    remember(tracker.state.stopped, run_id, entry.time)
    tracker.state.invocations.pop(run_id, None)


# By the words with which the line starts.
HANDLERS: dict[str, Callable[[BlockTracker, LogEntry], None]] = {
    "Environment '": _environment_named,
    "No active environment": _no_environment,
    "Dry run, but would have run block 1/": _dry_run,
    "Running job with name": _block_started,
    "Force option is enabled": _forced,
    "Created configuration": _mapping_configured,
    "Attempting graceful termination": _terminating,
    "Run timed out": _terminating,
    "Block run completed": _block_ended,
    "Run completed": _run_ended,
    LATER: _later_blocks,
}
