"""Meltano's own lines under `meltano el` and `meltano elt`, which have run ids in every version."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from meltano_lineage.logs.blocks import Block, Outcome, Role
from meltano_lineage.logs.ledger import Entry, Ledger
from meltano_lineage.logs.lines import detail_of
from meltano_lineage.logs.run_command import REFUSAL, REFUSED
from meltano_lineage.logs.state_ids import RUN_STATE_ID


def _started(ledger: Ledger, entry: Entry) -> None:
    if entry.line.run_id:
        ledger.start(entry, detail_of(entry.raw).state_id, "el")
        ledger.state.invocations.pop(entry.line.run_id, None)


def _dry_run(ledger: Ledger, entry: Entry) -> None:
    """A dry run logs the start and the end of a real one, with this line between them."""
    for block in reversed(ledger.state.blocks):
        run = block.run
        if (
            run.command == "el"
            and not block.spoke
            and entry.line.run_id in (None, run.meltano_run_id)
        ):
            ledger.discard(block)
            return


def _completed(ledger: Ledger, entry: Entry) -> None:
    _end(ledger, entry, Outcome("COMPLETE", entry.time, entry.position))


def _plugin_failed(role: Role, ledger: Ledger, entry: Entry) -> None:
    cause, code = f"The {role} failed.", detail_of(entry.raw).code
    _end(ledger, entry, Outcome("FAIL", entry.time, entry.position, cause, role, exit_code=code))


def _failed(ledger: Ledger, entry: Entry) -> None:
    outcome = Outcome("FAIL", entry.time, entry.position, "The run could not be completed.")
    if "Catalog discovery failed" in entry.line.event:
        outcome.cause, outcome.role = "Catalog discovery failed.", "extractor"
    _end(ledger, entry, outcome)


def _refused(ledger: Ledger, entry: Entry) -> None:
    """`meltano run` logs this line too, but then ends the block, which is where it is counted."""
    found = REFUSAL.match(entry.line.event)
    if found and not RUN_STATE_ID.fullmatch(found[1]):
        rivals = [block.run for block in ledger.state.blocks if block.run.state_id == found[1]]
        block = ledger.start(entry, found[1], "el")
        if rivals:  # The line names no plugin, but says that this is the running pipeline.
            block.run.extractor, block.run.loader = rivals[-1].extractor, rivals[-1].loader
        ledger.close(block, Outcome("FAIL", entry.time, entry.position, REFUSED))


def _help_offered(ledger: Ledger, entry: Entry) -> None:
    """Some versions of Meltano put their last error after a paragraph on where to find help."""
    entry.line.event = error = entry.line.event.partition("\n\n")[2]
    if error.startswith("ELT could not be completed"):
        _failed(ledger, entry)
    else:
        _refused(ledger, entry)


def _end(ledger: Ledger, entry: Entry, outcome: Outcome) -> None:
    if block := _block_of(ledger, entry):
        ledger.close(block, outcome)
    ledger.state.invocations.pop(entry.line.run_id or "", None)


def _block_of(ledger: Ledger, entry: Entry) -> Block | None:
    state_id = detail_of(entry.raw).state_id
    blocks = [
        block
        for block in ledger.blocks_of(entry.line.run_id)
        if block.run.command == "el" and state_id in (None, block.run.state_id)
    ]
    return blocks[-1] if blocks and (state_id or len(blocks) == 1) else None


# By the words with which the line starts.
HANDLERS: dict[str, Callable[[Ledger, Entry], None]] = {
    "Running extract & load": _started,
    "Dry run:": _dry_run,
    "Extract & load complete": _completed,
    "Extraction failed": partial(_plugin_failed, "extractor"),
    "Loading failed": partial(_plugin_failed, "loader"),
    "ELT could not be completed": _failed,
    "Another '": _refused,
    "Need help fixing this problem?": _help_offered,
}
