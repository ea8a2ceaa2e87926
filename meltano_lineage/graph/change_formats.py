"""Changes as text, Markdown or JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph.changes import Change
from meltano_lineage.graph.formats import node_json

_MOST_LISTED = 25
_WORDING = {
    "added": "added",
    "removed": "removed",
    "retyped": "retyped from {old} to {new}",
    "renamed": "renamed to {new}",
    "moved": "moved to {new}",
    "unmasked": "masking lost: it now shows {new}",
    "refused": "would not be loaded: {new}",
    "masked": "now masked",
    "untraced": "its sources are no longer known",
    "rewired": "now comes from {new}, not {old}",
}


def _headline(changes: Sequence[Change], notes: Sequence[Gap]) -> str:
    unjudged = f"{counted(len(notes), 'thing')} could not be judged."
    if not changes:
        return f"No changes found, but {unjudged}" if notes else "No changes."
    breaking = sum(change.breaking for change in changes)
    return f"{counted(len(changes), 'change')}, {breaking:,} breaking." + f" {unjudged}" * bool(
        notes
    )


def _wording(change: Change, quote: Callable[[str], str]) -> str:
    return _WORDING[change.kind].format(old=quote(change.old or ""), new=quote(change.new or ""))


def _touched(change: Change, quote: Callable[[str], str]) -> list[str]:
    names = [quote(str(node)) for node in change.downstream[:_MOST_LISTED]]
    rest = len(change.downstream) - len(names)
    return names + [f"{rest:,} more, which the JSON format lists"] * bool(rest)


def text(changes: Sequence[Change], notes: Sequence[Gap] = ()) -> Iterator[str]:
    for change in changes:
        mark = "BREAKING" if change.breaking else ""
        yield f"{mark:8}  {printable(str(change.node))}: {_wording(change, printable)}"
        yield from (f"{'':8}    touches {name}" for name in _touched(change, printable))
    yield from (f"Not judged: {printable(str(note))}" for note in notes)
    yield _headline(changes, notes)


def markdown(changes: Sequence[Change], notes: Sequence[Gap] = ()) -> Iterator[str]:
    def code(name: str) -> str:
        """As character references inside a tag, which neither Markdown nor a table reads."""
        escaped = re.sub(
            r"[^\w ./,-]|(?<![^\W_])_|_(?![^\W_])", lambda c: f"&#{ord(c[0])};", printable(name)
        )
        return f"<code>{escaped}</code>"

    yield f"**Lineage:** {_headline(changes, notes)}"
    if changes:
        yield "\n| | Dataset or column | Change | Touches |\n|---|---|---|---|"
    for change in changes:
        cells = (
            "**Breaking**" if change.breaking else "",
            code(str(change.node)),
            _wording(change, code),
            "<br>".join(_touched(change, code)),
        )
        yield f"| {' | '.join(cells)} |"


def as_json(changes: Sequence[Change], notes: Sequence[Gap] = ()) -> Iterator[str]:
    listed = [
        {
            "change": change.kind,
            "node": node_json(change.node),
            "old": change.old,
            "new": change.new,
            "breaking": change.breaking,
            "downstream": list(map(node_json, change.downstream)),
        }
        for change in changes
    ]
    yield json.dumps(
        {
            "breaking": any(change.breaking for change in changes),
            "changes": listed,
            "notes": [{"reason": note.reason, "fix": note.fix} for note in notes],
        }
    )
