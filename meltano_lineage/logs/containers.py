"""One file that holds what several containers printed: each is read as a log of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256

from meltano_lineage.logs.assembler import Assembler, Tally
from meltano_lineage.logs.segments import MAX_LINE_BYTES, Cursor, Segment, read_again
from meltano_lineage.logs.tracker import MAX_OPEN, BlockTracker, ContainerState, LogState
from meltano_lineage.logs.wrapping import Wrapped, innermost, is_json_object, unwrap

_MAX_LINES_BETWEEN_PIECES = 10_000


@dataclass
class _SplitLine:
    pieces: list[bytes] = field(default_factory=list)
    size: int = 0
    last_seen: int = 0


class LineJoiner:
    """Joins the pieces of lines that a platform has split, between which other lines may come."""

    def __init__(self) -> None:
        self.unfinished: dict[tuple[str, str], _SplitLine] = {}
        self._seen = 0

    def whole_lines(self, raw: bytes) -> list[Wrapped] | None:
        """The lines that end with this one, unwrapped. None if it has no wrapping."""
        self._seen += 1
        if not (wrapped := unwrap(raw)):
            return None
        key = wrapped.container, wrapped.stream
        split = self.unfinished.pop(key, None)
        if split is None and not wrapped.may_continue:
            return [innermost(wrapped)]
        split = split or _SplitLine()
        split.size += len(wrapped.text)
        split.last_seen = self._seen
        if split.size <= MAX_LINE_BYTES:
            split.pieces.append(wrapped.text)
        if wrapped.may_continue and not wrapped.text.endswith(b"}"):
            self.unfinished[key] = split
            return []
        line = innermost(wrapped._replace(text=b"".join(split.pieces)))
        if is_json_object(line.text):
            return [line]
        if wrapped.may_continue:
            self.unfinished[key] = split
            return []
        # The platform cut the line short, and this is the next one.
        last = innermost(wrapped)
        return [line, last] if is_json_object(last.text) else [line]

    def drop_abandoned(self) -> int:
        """Forget the lines whose rest never came, and count them."""
        before, oldest = len(self.unfinished), self._seen - _MAX_LINES_BETWEEN_PIECES
        self.unfinished = {key: s for key, s in self.unfinished.items() if s.last_seen > oldest}
        return before - len(self.unfinished)


class ContainerRouter:
    """Hands each line of one log to the assembler of its container."""

    def __init__(self, log: LogState, tracker: BlockTracker, tally: Tally) -> None:
        self._containers, self._tracker = log.containers, tracker
        self._tally = tally
        self._joiner = LineJoiner()
        self._split: list[Cursor] = []
        """Of the files that hold the start of an unfinished line."""

    def resume(self, segment: Segment, cursor: Cursor) -> None:
        """Read the pieces of unfinished lines again: the state may not hold a line's text."""
        if cursor.split_from is not None and not any(cursor is other for other in self._split):
            self._split.append(cursor)
            for raw in read_again(segment, cursor.split_from, cursor.offset):
                self._joiner.whole_lines(raw)

    def feed(self, lines: list[bytes], file: str, first_number: int, cursor: Cursor) -> None:
        """`cursor` is past the lines."""
        tally = self._tally
        assemblers = {"": Assembler(self._tracker, tally)}
        plain = assemblers[""].feed(lines, file, first_number, until_wrapped=True)
        if plain < len(lines):
            for container, number, texts in self._by_container(lines[plain:], first_number + plain):
                if container not in assemblers:
                    tracker = self._tracker.of(self._state_of(container))
                    assemblers[container] = Assembler(tracker, tally)
                assemblers[container].feed(texts, file, number)
            tally.skipped += self._joiner.drop_abandoned()
            self._forget_idle_containers()
        saw_meltano = any(assembler.saw_meltano for assembler in assemblers.values())
        cursor.foreign = (first_number == 1 or cursor.foreign) and not saw_meltano
        if not self._joiner.unfinished:
            while self._split:
                self._split.pop().split_from = None
        elif cursor.split_from is None:
            cursor.split_from = max(cursor.offset - sum(map(len, lines)), 0)
            self._split.append(cursor)

    def _by_container(
        self, lines: list[bytes], first_number: int
    ) -> Iterator[tuple[str, int, list[bytes]]]:
        """Consecutive lines of one container, with the number of the first."""
        container, start = "", first_number
        texts: list[bytes] = []
        for number, raw in enumerate(lines, first_number):
            whole = self._joiner.whole_lines(raw)
            if whole is None:
                whole = [Wrapped(raw)]
            elif not (whole := list(filter(self._is_new_json, whole))):
                self._tally.lines += 1  # A piece, a repeat or plain text: it is not damaged.
            for line in whole:
                if (line.container, number) != (container, start + len(texts)):
                    if texts:
                        yield container, start, texts
                    container, start, texts = line.container, number, []
                texts.append(line.text)
        if texts:
            yield container, start, texts

    def _is_new_json(self, line: Wrapped) -> bool:
        """`airflow dags test` prints each line twice, which would double the counts."""
        if not line.text.startswith(b"{"):
            return False
        state = self._state_of(line.container)
        before, state.last_wrapped = state.last_wrapped, sha256(line.text.rstrip()).hexdigest()[:16]
        return state.last_wrapped != before

    def _state_of(self, container: str) -> ContainerState:
        if not container:
            return self._tracker.state
        containers = self._containers
        containers[container] = (
            containers.pop(container) if container in containers else ContainerState()
        )
        return containers[container]

    def _forget_idle_containers(self) -> None:
        """No later run in a killed container ends its run, so the others' clock does."""
        containers = self._containers
        now = max((state.clock for state in containers.values() if state.clock), default=None)
        for state in containers.values():
            if now and state.blocks:
                self._tracker.of(state).expire(now)
        idle = [name for name, state in containers.items() if not (state.blocks or state.commands)]
        for name in idle[:-MAX_OPEN]:
            del containers[name]
