"""Markdown for a pull request's comment. Names stay text, and the whole stays short enough."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import printable

MOST_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters. The rest is room for the user's own."""
_LONGEST_TEXT = 400
_RESERVED = 400
"""For each section's frame, and the line that says what it leaves out."""
_MARKUP = re.compile(r"[^\w ./,:-]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")


class Section(NamedTuple):
    title: str
    """What it holds, as in `3 other changes`."""
    size: int
    rows: Iterable[str]
    header: Sequence[str] = ()
    """A table's column titles. Without them, the rows are a list."""
    unfolded: int = 10
    """How many rows stand outside the fold."""


def escaped(text: str) -> str:
    """As character references, which neither Markdown nor a table reads."""
    short = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    return _MARKUP.sub(lambda c: f"&#{ord(c[0])};", printable(short))


def code(name: str) -> str:
    return f"<code>{escaped(name)}</code>"


def sentence(text: str) -> str:
    """What is in backticks is code. So is an `@name`, of which GitHub then notifies nobody."""
    parts = enumerate(re.split(r"`([^`]+)`|(\S*@\S+)", text[: 4 * _LONGEST_TEXT]))
    return "".join(code(part) if n % 3 else escaped(part) for n, part in parts if part)


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def folded(lines: Sequence[str], shown: int = 3) -> str:
    """The lines of one cell."""
    if len(lines) <= shown + 1:
        return "<br>".join(lines)
    rest = "<br>".join(lines[shown:])
    return f"{'<br>'.join(lines[:shown])}<details><summary>more</summary>{rest}</details>"


def notes_section(notes: Sequence[Gap]) -> Section:
    rows = (f"- **Not judged:** {sentence(note.reason)} {sentence(note.fix)}" for note in notes)
    return Section("things not judged", len(notes), rows, unfolded=5)


def comment(verdict: str, sections: Sequence[Section]) -> Iterator[str]:
    """Earlier sections get the room first, but leave the later ones some."""
    yield verdict
    sections = [section for section in sections if section.size]
    room = MOST_BYTES - len(verdict.encode()) - _RESERVED * len(sections)
    for place, section in enumerate(sections, 1):
        kept_back = MOST_BYTES // 12 * (len(sections) - place)
        rows = []
        for line in section.rows:
            if (size := len(line.encode()) + 1) > room - kept_back:
                break
            room -= size
            rows.append(line)
        yield from _section(section, rows)


def _section(section: Section, rows: list[str]) -> Iterator[str]:
    header = [row(*section.header), "|---" * len(section.header) + "|"] if section.header else []
    shown, hidden = rows[: section.unfolded], rows[section.unfolded :]
    if shown:
        yield from ("", *header, *shown)
    if hidden:
        summary = f"{len(hidden):,} {'more ' * bool(shown)}{section.title}"
        yield from ("", f"<details><summary>{summary}</summary>", "", *header, *hidden)
        yield from ("", "</details>")
    if left_out := section.size - len(rows):
        yield from ("", f"{left_out:,} more {section.title} do not fit. `--format json` has all.")
