"""Lines that do not say which run they belong to.

On Meltano 2.20 that is every line of `meltano run`; up to 3.7, the line that ends a block. They
are attributed by elimination, and left out where that leaves more than one run.
"""

from __future__ import annotations

from datetime import timedelta

from meltano_lineage.core.debug import debug
from meltano_lineage.logs.blocks import Block, BlockEnd, first_line_hash
from meltano_lineage.logs.lines import utc
from meltano_lineage.logs.loads import parse_load
from meltano_lineage.logs.metrics import MARKER
from meltano_lineage.logs.output import pid_of
from meltano_lineage.logs.state_ids import apply_state_id
from meltano_lineage.logs.tracker import SUPERSEDED, BlockTracker, LogEntry, UnclaimedEnd
from meltano_lineage.recorder.records import Role

_START_UP = timedelta(minutes=1)
_RECENT = timedelta(hours=1)
_AT_ONCE = timedelta(milliseconds=50)
_ROW_LAG = timedelta(seconds=5)


def block_for(tracker: BlockTracker, entry: LogEntry, role: Role) -> Block | None:
    """The block of a plugin's line that has no run id."""
    blocks = tracker.blocks_of(None)
    if role == "extractor":
        block = _extractor_block(tracker, entry, blocks)
        candidates = [b for b in blocks if b.run.extractor == entry.line.name]
    else:
        block = _consumer_block(tracker, entry, blocks, role)
        candidates = [
            b for b in blocks if role == "loader" and b.run.loader in (None, entry.line.name)
        ]
    if block is None and (MARKER in entry.line.event or parse_load(entry.line.event)):
        debug("line skipped", file=entry.file, line=entry.number, why="it fits several runs")
        for candidate in candidates:
            if role not in candidate.undercounted:
                candidate.undercounted.append(role)
    return block


def _consumer_block(
    tracker: BlockTracker, entry: LogEntry, blocks: list[Block], role: Role
) -> Block | None:
    name = entry.line.name
    blocks = [b for b in blocks if entry.time - utc(b.last_logged) < _RECENT] or blocks
    if named := [b for b in blocks if name == b.run.loader or name in b.run.mappers]:
        candidates = [b for b in blocks if role == "loader" and b.is_restart and not b.run.loader]
        return named[0] if len(named) == 1 and not candidates else None
    vacant = [b for b in blocks if role == "mapper" or not b.run.loader]
    if not vacant:
        return tracker.start(entry, None)
    starting = any(entry.time - launch.time < _START_UP for launch in tracker.state.launches)
    return vacant[0] if len(vacant) == 1 and not starting else None


def _extractor_block(tracker: BlockTracker, entry: LogEntry, blocks: list[Block]) -> Block | None:
    line, state = entry.line, tracker.state
    same_tap = [block for block in blocks if block.run.extractor == line.name]
    if not same_tap:
        return _start_extractor(tracker, entry, blocks, same_tap)
    if (state.launches or state.continuing) and MARKER not in line.event:
        first_line = first_line_hash(line.event)
        if any(block.first_line == first_line for block in same_tap):
            return _start_extractor(tracker, entry, blocks, same_tap)
    if len(same_tap) == 1 and not (state.launches and same_tap[0].pid):
        return same_tap[0]
    if (pid := pid_of(line)) is None:
        recent = [block for block in same_tap if entry.time - utc(block.last_logged) < _RECENT]
        candidates = recent or same_tap[-1:]
        if len(candidates) > 1 and MARKER not in line.event:
            # The SDK begins a stream right after the metrics, with a pid, that end the one before.
            candidates = [
                b for b in candidates if b.pid and entry.time - utc(b.last_logged) < _AT_ONCE
            ]
        return candidates[0] if len(candidates) == 1 else None
    if owners := [block for block in same_tap if block.pid == pid]:
        return owners[-1]
    unknown = [block for block in same_tap if block.pid is None]
    return unknown[-1] if unknown else _start_extractor(tracker, entry, blocks, same_tap)


def _start_extractor(
    tracker: BlockTracker, entry: LogEntry, blocks: list[Block], same_tap: list[Block]
) -> Block:
    waiting = [block for block in blocks if block.run.extractor is None]
    block = waiting[0] if len(waiting) == 1 else tracker.start(entry, None)
    block.run.extractor = entry.line.name
    block.first_line = first_line_hash(entry.line.event)
    for earlier in same_tap:
        earlier.restarted = block.is_restart = True
    for earlier in tracker.state.blocks:
        if earlier.restarted and earlier.sync_failed and earlier.run.extractor == entry.line.name:
            tracker.retire(earlier, SUPERSEDED)
    if row := tracker.database.row_of(block.run):
        block.run.state_id = row.state_id
        apply_state_id(block.run, tracker.plugin_types)
        tracker.supersede(block)
    return block


def end_one_of(tracker: BlockTracker, blocks: list[Block], outcome: BlockEnd) -> None:
    """One of these blocks has ended. Close it as soon as the evidence shows which."""
    if len(blocks) == 1 and not tracker.state.ends:
        tracker.close(blocks[0], outcome)
        return
    if outcome.result == "COMPLETE":
        likely = [block for block in blocks if not block.is_cut_short()]
    else:
        likely = [block for block in blocks if block.shows_failure_of(outcome.role)]
    candidates = _ended_in_database(tracker, blocks, outcome) or likely or blocks
    if any(outcome.time - utc(block.last_logged) < _START_UP for block in candidates):
        candidates = [b for b in candidates if outcome.time - utc(b.last_logged) < _RECENT]
    tracker.state.ends.append(UnclaimedEnd(outcome, [block.run.id for block in candidates]))
    settle(tracker)


def settle(tracker: BlockTracker) -> None:
    """Close the blocks of any n end lines that have only n blocks among them."""
    state = tracker.state
    while True:
        state.ends = [end for end in state.ends if end.candidates]
        for end in sorted(state.ends, key=lambda end: len(end.candidates)):
            ids = set(end.candidates)
            group = [other for other in state.ends if ids.issuperset(other.candidates)]
            if len(group) >= len(ids):
                _close_together(tracker, [b for b in state.blocks if b.run.id in ids], group)
                break
        else:
            return


def _close_together(tracker: BlockTracker, blocks: list[Block], ends: list[UnclaimedEnd]) -> None:
    failures = [end.outcome for end in ends if end.outcome.result != "COMPLETE"]
    blocks.sort(key=lambda block: utc(block.last_logged))
    for block, end in zip(blocks, ends, strict=False):
        outcome = end.outcome
        if failures and len(ends) > 1:
            cause = "One of several concurrent runs failed, and the log does not tell which."
            outcome = BlockEnd("FAIL", outcome.time, failures[0].position, cause)
        tracker.close(block, outcome)


def _ended_in_database(
    tracker: BlockTracker, blocks: list[Block], outcome: BlockEnd
) -> list[Block]:
    state = "SUCCESS" if outcome.result == "COMPLETE" else "FAIL"
    return [
        block
        for block in blocks
        if (row := tracker.database.row_of(block.run))
        and row.state == state
        and timedelta(0) <= outcome.time - row.alive_until < _ROW_LAG
    ]
