"""The hot loop: each line of one log, handed to the block that it belongs to."""

from __future__ import annotations

import re

from msgspec import Struct, field

from meltano_lineage.logs import command_blocks, el_command, run_command, unsigned
from meltano_lineage.logs.blocks import Block, Role
from meltano_lineage.logs.commands import CommandListener
from meltano_lineage.logs.ledger import Entry, Ledger, Origin
from meltano_lineage.logs.lines import (
    UNDECODABLE,
    Detail,
    Line,
    decode_line,
    detail_of,
    salvage,
    utc,
)
from meltano_lineage.logs.output import LISTENERS, Listener
from meltano_lineage.logs.state_ids import apply_state_id

_HANDLERS = run_command.HANDLERS | el_command.HANDLERS
_CUE = re.compile("|".join(map(re.escape, _HANDLERS)))
_UUID = re.compile(r"[0-9a-fA-F-]{32,36}")
_EL_ROLES: dict[str | None, Role] = {"extractor": "extractor", "loader": "loader"}
_RUN_ROLES: dict[tuple[bool, bool], Role] = {
    (True, False): "extractor",
    (True, True): "mapper",
    (False, True): "loader",
}
_Speaker = tuple[str | None, str | None, str | None, str | None]
_Hearer = Listener | CommandListener


class Tally(Struct):
    """What one read came across. Lines that an earlier read took are not counted again."""

    files: int = 0
    missing: list[str] = field(default_factory=list)
    """The sources that matched no file."""
    lines: int = 0
    skipped: int = 0
    """Lines that are not JSON, are damaged or are too long."""
    json_lines: int = 0


class Assembler:
    def __init__(self, ledger: Ledger, tally: Tally) -> None:
        self.ledger = ledger
        self._tally = tally
        # Where a plugin's lines go, until a line of Meltano's changes what is open.
        self._listeners: dict[_Speaker, _Hearer] = {}

    def feed(self, lines: list[bytes], file: str, first_number: int) -> None:
        listeners, tally = self._listeners, self._tally
        tally.lines += len(lines)
        tally.json_lines += len(lines)
        # Consecutive lines of one plugin are handed to its listener together.
        listener: _Hearer | None = None
        speech: list[Line] = []
        start = first_number
        run_id = job_name = name = cmd_type = None
        for number, raw in enumerate(lines, first_number):
            try:
                line = decode_line(raw)
            except UNDECODABLE:
                line = self._salvage(raw)
            if listener is not None:
                if (
                    line.name == name
                    and line.run_id == run_id
                    and line.job_name == job_name
                    and line.cmd_type == cmd_type
                    and line.stdio
                ):
                    speech.append(line)
                    continue
                tally.skipped += listener.hear(speech, file, start)
                listener = None
            if line.stdio is None or line.cmd_type == "elt":
                self._meltano_line(line, raw, file, number)
                continue
            speaker = line.run_id, line.job_name, line.name, line.cmd_type
            run_id, job_name, name, cmd_type = speaker
            speech, start = [line], number
            listener = listeners.get(speaker) or self._listener_for(line, raw, file, number)
            if listener is not None and speaker not in listeners:
                tally.skipped += listener.hear(speech, file, start)
                listener = None
        if listener is not None:
            tally.skipped += listener.hear(speech, file, start)

    def _salvage(self, raw: bytes) -> Line:
        if line := salvage(raw, Line):
            return line
        self._tally.json_lines -= 1
        self._tally.skipped += bool(raw.strip())
        return Line()

    def _entry(self, line: Line, raw: bytes, file: str, number: int) -> Entry | None:
        time = utc(line.timestamp) if line.timestamp else self.ledger.state.clock
        return Entry(line, raw, time, file, number) if time else None

    def _meltano_line(self, line: Line, raw: bytes, file: str, number: int) -> None:
        ledger, run_id = self.ledger, line.run_id
        state = ledger.state
        cue = _CUE.match(line.event)
        if cue is None:
            # Meltano 3.8 and 3.9 log no start: a block begins with the first line after an end.
            invocation = state.invocations.get(run_id) if run_id else None
            if not run_id or line.name or (invocation and invocation.block_begun):
                return
        if not (entry := self._entry(line, raw, file, number)):
            return
        if run_id and not line.name:
            invocation = ledger.invoke(run_id, entry.time)
            if cue is None:
                invocation.next_block = Origin.at(entry)
                invocation.block_begun = True
        if cue:
            state.clock = entry.time
            self._listeners.clear()
            _HANDLERS[cue[0]](ledger, entry)
            if state.ends:
                unsigned.settle(ledger)

    def _listener_for(self, line: Line, raw: bytes, file: str, number: int) -> _Hearer | None:
        if not line.name or not (entry := self._entry(line, raw, file, number)):
            return None
        if line.cmd_type == "command":
            return self._command_listener(entry)
        ledger, detail = self.ledger, detail_of(raw)
        state, finished = ledger.state, len(ledger.finished)
        if detail.type == "discovery":
            return self._discovery(line)
        role = _EL_ROLES.get(line.cmd_type) or _RUN_ROLES.get((detail.producer, detail.consumer))
        if role is None or not (block := self._block_for(entry, detail, role)):
            return None
        self._introduce(block, role, line.name.removesuffix(" (out)"))
        if state.ends:
            ledger.rule_out(block)
            unsigned.settle(ledger)
        if len(ledger.finished) != finished or not line.run_id:
            self._listeners.clear()
        listener = LISTENERS[role](block)
        if self._is_settled(block, line):
            self._listeners[line.run_id, line.job_name, line.name, line.cmd_type] = listener
        return listener

    def _command_listener(self, entry: Entry) -> CommandListener:
        line, state = entry.line, self.ledger.state
        before = state.commands
        listener = CommandListener(command_blocks.command_for(self.ledger, entry))
        if state.commands is not before:  # A block was closed.
            self._listeners.clear()
        if line.run_id or not state.launches:
            self._listeners[line.run_id, line.job_name, line.name, line.cmd_type] = listener
        return listener

    def _is_settled(self, block: Block, line: Line) -> bool:
        """Whether the plugin's next line is sure to belong to the same block."""
        state = self.ledger.state
        if len(state.blocks) == 1:
            return bool(line.run_id or not (state.launches or state.sequel))
        if block.run.command == "el":
            return len(self.ledger.blocks_of(line.run_id)) == 1
        return bool(line.run_id) and line.run_id == block.run.meltano_run_id

    def _discovery(self, line: Line) -> Listener | None:
        """Discovery names the extractor, and may raise the exception that fails the run."""
        blocks = self.ledger.blocks_of(line.run_id) if line.run_id else []
        if len(blocks) != 1:
            return None
        blocks[0].run.extractor = blocks[0].run.extractor or line.name
        return LISTENERS["extractor"](blocks[0])

    def _block_for(self, entry: Entry, detail: Detail, role: Role) -> Block | None:
        ledger, line = self.ledger, entry.line
        if not line.run_id:
            return unsigned.block_for(ledger, entry, role)
        is_el = line.cmd_type in _EL_ROLES
        state_id = detail.state_id if is_el else line.job_name
        for block in reversed(ledger.state.blocks):
            if block.run.meltano_run_id == line.run_id and block.run.state_id == state_id:
                return block
        if _UUID.fullmatch(line.run_id):
            return ledger.start(entry, state_id, "el" if is_el else "run")
        # A plugin's structured log can overwrite the run id with a key of its own.
        blocks = [block for block in ledger.state.blocks if block.run.state_id == state_id]
        if not blocks:
            return ledger.start(entry, state_id, "el" if is_el else "run")
        return blocks[0] if len(blocks) == 1 else None

    def _introduce(self, block: Block, role: Role, name: str) -> None:
        ledger, run = self.ledger, block.run
        if role == "extractor":
            run.extractor = name
        elif role == "loader":
            run.loader = name
        elif name not in run.mappers:
            run.mappers.append(name)
        if ledger.state.mappings and (not block.unsigned_end or len(ledger.state.blocks) == 1):
            signer = None if block.unsigned_end else run.meltano_run_id
            run.mappings = [
                mapping for run_id, mapping in ledger.state.mappings if run_id == signer
            ]
        if not (run.extractor and run.loader):
            apply_state_id(run, ledger.plugin_types)
        if not block.spoke:
            block.spoke = True
            ledger.supersede(block)
