"""The hot loop: each line of one log, handed to the block that it belongs to."""

from __future__ import annotations

import re

from msgspec import Struct, field

from meltano_lineage.core.debug import debug
from meltano_lineage.logs import command_blocks, el_command, run_command, without_run_id
from meltano_lineage.logs.blocks import Block
from meltano_lineage.logs.catalog_memory import DISCOVERY
from meltano_lineage.logs.commands import CommandReader
from meltano_lineage.logs.lines import (
    UNDECODABLE,
    Detail,
    Line,
    decode_line,
    detail_of,
    unusual_line,
    utc,
)
from meltano_lineage.logs.output import READERS, OutputReader
from meltano_lineage.logs.records import add_record, parse_record
from meltano_lineage.logs.state_ids import apply_state_id
from meltano_lineage.logs.tracker import BlockTracker, FirstLine, LogEntry, remember
from meltano_lineage.logs.wrapping import unwrap
from meltano_lineage.recorder.records import EVENT as RECORD_EVENT
from meltano_lineage.recorder.records import Role

# Meltano 4 writes this as text, before it applies MELTANO_CLI_LOG_FORMAT.
_GREETING = re.compile(rb" Meltano \d[\w.]*, Python \d")
_HANDLERS = run_command.HANDLERS | el_command.HANDLERS | command_blocks.HANDLERS
_PREFIX = re.compile("|".join(map(re.escape, _HANDLERS)))
# Many programs log in Meltano's shape, so only its words tell. These are of commands with no run.
_OUTSIDE_RUNS = re.compile(
    r"Using logging configuration |The default environment '|No Meltano environment |Meltano \d"
    r"|Install(?:ing|ed) \w+ '"
)
_UUID = re.compile(r"[0-9a-fA-F-]{32,36}")
_EL_ROLES: dict[str | None, Role] = {"extractor": "extractor", "loader": "loader"}
_RUN_ROLES: dict[tuple[bool, bool], Role] = {
    (True, False): "extractor",
    (True, True): "mapper",
    (False, True): "loader",
}
_Writer = tuple[str | None, str | None, str | None, str | None]
_Reader = OutputReader | CommandReader


class Tally(Struct):
    """What one read came across. Lines that an earlier read took are not counted again."""

    files: int = 0
    missing: list[str] = field(default_factory=list)
    """The sources that matched no file."""
    lines: int = 0
    skipped: int = 0
    """Lines that are not JSON, are damaged or are too long."""
    json_lines: int = 0
    foreign: list[str] = field(default_factory=list)
    """The logs that have lines, and none of Meltano's, in this read or an earlier one."""


class Assembler:
    def __init__(self, tracker: BlockTracker, tally: Tally) -> None:
        self.tracker = tracker
        self._tally = tally
        self.saw_meltano = False
        # Where a plugin's lines go, until a line of Meltano's changes what is open.
        self._readers: dict[_Writer, _Reader] = {}

    def feed(
        self, lines: list[bytes], file: str, first_number: int, *, until_wrapped: bool = False
    ) -> int:
        """Returns how many lines it took: all, or those before the first that has a wrapping."""
        readers, tally = self._readers, self._tally
        taken = len(lines)
        # Consecutive lines of one plugin are handed to its reader together.
        reader: _Reader | None = None
        batch: list[Line] = []
        start = first_number
        run_id = job_name = name = cmd_type = None
        for number, raw in enumerate(lines, first_number):
            try:
                line = decode_line(raw)
            except UNDECODABLE:
                if until_wrapped and unwrap(raw):
                    taken = number - first_number
                    break
                line = self._salvage(raw, file, number)
            if reader is not None:
                if (
                    line.name == name
                    and line.run_id == run_id
                    and line.job_name == job_name
                    and line.cmd_type == cmd_type
                    and line.stdio
                ):
                    batch.append(line)
                    continue
                tally.skipped += reader.read(batch, file, start)
                reader = None
            if line.stdio is None or line.cmd_type == "elt":
                if until_wrapped and b'"logger"' in raw and unwrap(raw):  # As Airflow 3 does it.
                    taken = number - first_number
                    break
                self._meltano_line(line, raw, file, number)
                continue
            writer = line.run_id, line.job_name, line.name, line.cmd_type
            run_id, job_name, name, cmd_type = writer
            batch, start = [line], number
            reader = readers.get(writer) or self._reader_for(line, raw, file, number)
            if reader is not None and writer not in readers:
                tally.skipped += reader.read(batch, file, start)
                reader = None
        if reader is not None:
            tally.skipped += reader.read(batch, file, start)
        tally.lines += taken
        tally.json_lines += taken
        return taken

    def _salvage(self, raw: bytes, file: str, number: int) -> Line:
        if line := unusual_line(raw):
            return line
        self._tally.json_lines -= 1
        if raw.strip() and not _GREETING.search(raw):
            self._tally.skipped += 1
            debug("line skipped", file=file, line=number, why="not JSON, or too long")
        return Line()

    def _entry(self, line: Line, raw: bytes, file: str, number: int) -> LogEntry | None:
        time = utc(line.timestamp) if line.timestamp else self.tracker.state.clock
        return LogEntry(line, raw, time, file, number) if time else None

    def _meltano_line(self, line: Line, raw: bytes, file: str, number: int) -> None:
        tracker, run_id = self.tracker, line.run_id
        state = tracker.state
        if line.event == RECORD_EVENT:
            self._record_line(line, raw, file, number)
            return
        if line.event == DISCOVERY:
            self._note_discovery(line)
        prefix = _PREFIX.match(line.event)
        self.saw_meltano = self.saw_meltano or bool(prefix or _OUTSIDE_RUNS.match(line.event))
        if prefix is None:
            # Meltano 3.8 and 3.9 log no start: a block begins with the first line after an end.
            invocation = state.invocations.get(run_id) if run_id else None
            if not run_id or line.name or (invocation and invocation.block_begun):
                return
        if not (entry := self._entry(line, raw, file, number)):
            return
        if run_id and not line.name:
            invocation = tracker.invoke(run_id, entry.time)
            if prefix is None:
                invocation.next_block = FirstLine.at(entry)
                invocation.block_begun = True
        if prefix:
            state.clock = entry.time
            self._readers.clear()
            _HANDLERS[prefix[0]](tracker, entry)
            if state.ends:
                without_run_id.settle(tracker)

    def _record_line(self, line: Line, raw: bytes, file: str, number: int) -> None:
        """It finds its block as a line of the plugin itself would."""
        self.saw_meltano = True
        record, text = parse_record(raw)
        entry = self._entry(line, raw, file, number)
        if not (entry and line.name and record.role):
            self._tally.skipped += 1
            return
        line.cmd_type = record.role if record.command == "el" else "elb"
        block = self._block_for(entry, Detail(state_id=line.job_name), record.role)
        if record.role == "extractor" and (block is None or block.run.records):
            block = self.tracker.start(entry, line.job_name, record.command)
        if block is not None:
            self._readers.clear()
            self._introduce(block, record.role, line.name)
            add_record(block.run, record, text)
            self.tracker.supersede(block)

    def _reader_for(self, line: Line, raw: bytes, file: str, number: int) -> _Reader | None:
        self.saw_meltano = True
        if not line.name or not (entry := self._entry(line, raw, file, number)):
            return None
        if self.tracker.is_late(line.run_id):
            debug("line skipped", file=file, line=number, why="its run has ended")
            return None
        if line.cmd_type == "command":
            return self._command_reader(entry)
        tracker, detail = self.tracker, detail_of(raw)
        state, finished = tracker.state, len(tracker.finished)
        if detail.type == "discovery":
            return self._discovery(line)
        role = _EL_ROLES.get(line.cmd_type) or _RUN_ROLES.get((detail.producer, detail.consumer))
        if role is None or not (block := self._block_for(entry, detail, role)):
            return None
        self._introduce(block, role, line.name.removesuffix(" (out)"))
        if not block.has_output:
            block.has_output, block.run.first_output = True, entry.time
            tracker.supersede(block)
        if state.ends:
            tracker.rule_out(block)
            without_run_id.settle(tracker)
        if len(tracker.finished) != finished or not line.run_id:
            self._readers.clear()
        reader = READERS[role](block)
        if self._is_settled(block, line):
            self._readers[line.run_id, line.job_name, line.name, line.cmd_type] = reader
        return reader

    def _command_reader(self, entry: LogEntry) -> CommandReader:
        line, state = entry.line, self.tracker.state
        before = state.commands
        reader = CommandReader(command_blocks.command_for(self.tracker, entry))
        if state.commands is not before:  # A block was closed.
            self._readers.clear()
        if line.run_id or not state.launches:
            self._readers[line.run_id, line.job_name, line.name, line.cmd_type] = reader
        return reader

    def _is_settled(self, block: Block, line: Line) -> bool:
        """Whether the plugin's next line is sure to belong to the same block."""
        state = self.tracker.state
        if len(state.blocks) == 1:
            return bool(line.run_id or not (state.launches or state.continuing))
        if block.run.command == "el":
            return len(self.tracker.blocks_of(line.run_id)) == 1
        return bool(line.run_id) and line.run_id == block.run.meltano_run_id

    def _note_discovery(self, line: Line) -> None:
        discoveries = self.tracker.state.discoveries
        if line.run_id and line.timestamp and line.run_id not in discoveries:
            remember(discoveries, line.run_id, utc(line.timestamp))

    def _discovery(self, line: Line) -> OutputReader | None:
        """Discovery names the extractor, and may raise the exception that fails the run."""
        self._note_discovery(line)
        blocks = self.tracker.blocks_of(line.run_id) if line.run_id else []
        if len(blocks) != 1:
            return None
        blocks[0].run.extractor = blocks[0].run.extractor or line.name
        return READERS["extractor"](blocks[0])

    def _block_for(self, entry: LogEntry, detail: Detail, role: Role) -> Block | None:
        tracker, line = self.tracker, entry.line
        if not line.run_id:
            return without_run_id.block_for(tracker, entry, role)
        is_el = line.cmd_type in _EL_ROLES
        state_id = detail.state_id if is_el else line.job_name
        for block in reversed(tracker.state.blocks):
            if block.run.meltano_run_id == line.run_id and block.run.state_id == state_id:
                return block
        if _UUID.fullmatch(line.run_id):
            return tracker.start(entry, state_id, "el" if is_el else "run")
        # A plugin's structured log can overwrite the run id with a key of its own.
        blocks = [block for block in tracker.state.blocks if block.run.state_id == state_id]
        if not blocks:
            return tracker.start(entry, state_id, "el" if is_el else "run")
        return blocks[0] if len(blocks) == 1 else None

    def _introduce(self, block: Block, role: Role, name: str) -> None:
        tracker, run = self.tracker, block.run
        if role == "extractor":
            run.extractor = name
        elif role == "loader":
            run.loader = name
        elif name not in run.mappers:
            run.mappers.append(name)
        if tracker.state.mappings and (
            not block.end_lacks_run_id or len(tracker.state.blocks) == 1
        ):
            wanted = None if block.end_lacks_run_id else run.meltano_run_id
            run.mappings = [
                mapping for run_id, mapping in tracker.state.mappings if run_id == wanted
            ]
        if not (run.extractor and run.loader):
            apply_state_id(run, tracker.plugin_types)
