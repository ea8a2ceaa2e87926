"""Meltano's own lines under `meltano el` and `meltano elt`, which have run ids in every version."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from meltano_lineage.logs.blocks import Block, BlockEnd
from meltano_lineage.logs.lines import detail_of
from meltano_lineage.logs.run_command import REFUSAL, REFUSED
from meltano_lineage.logs.state_ids import RUN_STATE_ID
from meltano_lineage.logs.tracker import BlockTracker, LogEntry, remember
from meltano_lineage.recorder.records import Role


def _started(tracker: BlockTracker, entry: LogEntry) -> None:
    if entry.line.run_id:
        tracker.start(entry, detail_of(entry.raw).state_id, "el")
        tracker.state.invocations.pop(entry.line.run_id, None)


def _dry_run(tracker: BlockTracker, entry: LogEntry) -> None:
    """A dry run logs the start and the end of a real one, with this line between them."""
    for block in reversed(tracker.state.blocks):
        run = block.run
        if (
            run.command == "el"
            and not block.has_output
            and entry.line.run_id in (None, run.meltano_run_id)
        ):
            tracker.discard(block)
            remember(tracker.state.dry_runs, run.meltano_run_id or "", entry.time)
            return


def _skipped(tracker: BlockTracker, entry: LogEntry) -> None:
    """As under `elt --transform only`."""
    remember(tracker.state.dry_runs, entry.line.run_id or "", entry.time)


def _completed(tracker: BlockTracker, entry: LogEntry) -> None:
    _end(tracker, entry, BlockEnd("COMPLETE", entry.time, entry.position))


def _plugin_failed(role: Role, tracker: BlockTracker, entry: LogEntry) -> None:
    cause, code = f"The {role} failed.", detail_of(entry.raw).code
    _end(tracker, entry, BlockEnd("FAIL", entry.time, entry.position, cause, role, exit_code=code))


def _failed(tracker: BlockTracker, entry: LogEntry) -> None:
    outcome = BlockEnd("FAIL", entry.time, entry.position, "The run could not be completed.")
    if "Catalog discovery failed" in entry.line.event:
        outcome.cause, outcome.role = "Catalog discovery failed.", "extractor"
    _end(tracker, entry, outcome)


def _refused(tracker: BlockTracker, entry: LogEntry) -> None:
    """`meltano run` logs this line too, but then ends the block, which is where it is counted."""
    found = REFUSAL.match(entry.line.event)
    if found and not RUN_STATE_ID.fullmatch(found[1]):
        others = [block.run for block in tracker.state.blocks if block.run.state_id == found[1]]
        block = tracker.start(entry, found[1], "el")
        if others:  # The line names no plugin, but says that this is the running pipeline.
            block.run.extractor, block.run.loader = others[-1].extractor, others[-1].loader
        tracker.close(block, BlockEnd("FAIL", entry.time, entry.position, REFUSED))


def _help_offered(tracker: BlockTracker, entry: LogEntry) -> None:
    """Some versions of Meltano put their last error after a paragraph on where to find help."""
    entry.line.event = error = entry.line.event.partition("\n\n")[2]
    if error.startswith("ELT could not be completed"):
        _failed(tracker, entry)
    else:
        _refused(tracker, entry)


def _end(tracker: BlockTracker, entry: LogEntry, outcome: BlockEnd) -> None:
    if block := _block_of(tracker, entry):
        tracker.close(block, outcome)
    tracker.state.invocations.pop(entry.line.run_id or "", None)


def _block_of(tracker: BlockTracker, entry: LogEntry) -> Block | None:
    state_id = detail_of(entry.raw).state_id
    blocks = [
        block
        for block in tracker.blocks_of(entry.line.run_id)
        if block.run.command == "el" and state_id in (None, block.run.state_id)
    ]
    return blocks[-1] if blocks and (state_id or len(blocks) == 1) else None


# By the words with which the line starts.
HANDLERS: dict[str, Callable[[BlockTracker, LogEntry], None]] = {
    "Running extract & load": _started,
    "Dry run:": _dry_run,
    "Extract & load complete": _completed,
    "Extract & load skipped": _skipped,
    "Extraction failed": partial(_plugin_failed, "extractor"),
    "Loading failed": partial(_plugin_failed, "loader"),
    "ELT could not be completed": _failed,
    "Another '": _refused,
    "Need help fixing this problem?": _help_offered,
}
