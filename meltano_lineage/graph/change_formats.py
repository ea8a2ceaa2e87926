"""Changes as text, Markdown or JSON. `notes` say what could not be judged."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import asdict

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph import markdown as md
from meltano_lineage.graph.changes import Change
from meltano_lineage.graph.formats import labels_json, labels_text, node_json

_MOST_LISTED = 25
_MOST_BREACHES = 3
_WORDING = {
    "unmasked": "masking lost: it now shows {new}",
    "exposed": "unchanged itself",
    "refused": "would not be loaded: {new}",
    "removed": "removed",
    "moved": "moved to {new}",
    "renamed": "renamed to {new}",
    "retyped": "retyped from {old} to {new}",
    "untraced": "its sources are no longer known",
    "rewired": "now comes from {new}, not {old}",
    "masked": "now masked",
    "added": "added",
}
"""The worst first."""
_Quote = Callable[[str], str]


def text(changes: Sequence[Change], notes: Sequence[Gap] = ()) -> Iterator[str]:
    changes = _without_repeats(changes)
    for change in changes:
        mark = "BREAKING" if change.breaking else ""
        labels = printable(labels_text(change.labels, change.node))
        line = f"{mark:8}  {printable(str(change.node))}: {_wording(change, printable)}"
        yield f"{line}  {labels}" if labels else line
        yield from (f"{'':8}    {breach}" for breach in _breaches(change, printable))
        yield from (f"{'':8}    touches {name}" for name in _touched(change, printable))
    yield from (f"Not judged: {printable(str(note))}" for note in notes)
    yield _headline(changes, notes)


def markdown(changes: Sequence[Change], notes: Sequence[Gap] = ()) -> Iterator[str]:
    """For a pull request's comment, however large the change."""
    changes = _without_repeats(changes)
    ranked = sorted(changes, key=_rank)
    breaking = [change for change in ranked if change.breaking]
    others = ranked[len(breaking) :]
    header = ("", "Dataset or column", "Change", "Touches")
    unfolded = 0 if breaking and len(others) > 5 else 10
    sections = (
        md.Section("breaking changes", len(breaking), map(_row, breaking), header, 20),
        md.notes_section(notes),
        md.Section("changes that break nothing", len(others), map(_row, others), header, unfolded),
    )
    return md.comment(f"**Lineage:** {_headline(changes, notes)}", sections)


def as_json(changes: Sequence[Change], notes: Sequence[Gap] = ()) -> Iterator[str]:
    listed = [
        {
            "change": change.kind,
            "node": node_json(change.node) | labels_json(change.labels, change.node),
            "old": change.old,
            "new": change.new,
            "breaking": change.breaking,
            "policies": change.policies,
            "downstream": list(map(node_json, change.downstream)),
        }
        for change in changes
    ]
    breaking = any(change.breaking for change in changes)
    yield json.dumps({"breaking": breaking, "changes": listed, "notes": list(map(asdict, notes))})


def _without_repeats(changes: Sequence[Change]) -> list[Change]:
    """A new column that shows what was masked is also `unmasked`, which tells people more."""
    unmasked = {change.node for change in changes if change.kind == "unmasked"}
    return [each for each in changes if each.kind != "added" or each.node not in unmasked]


def _headline(changes: Sequence[Change], notes: Sequence[Gap]) -> str:
    unjudged = f"{counted(len(notes), 'thing')} could not be judged."
    if not changes:
        return f"No change was found, but {unjudged}" if notes else "No changes."
    breaking = sum(change.breaking for change in changes)
    headline = f"{counted(len(changes), 'change')}, {breaking:,} breaking."
    if broken := len({name for change in changes for name in change.policies}):
        headline += f" {broken:,} {'policy is' if broken == 1 else 'policies are'} broken."
    return f"{headline} {unjudged}" if notes else headline


def _rank(change: Change) -> tuple[bool, bool, int, bool, int]:
    kind = list(_WORDING).index(change.kind)
    harm = (not change.breaking, not change.violations)
    return (*harm, kind, not change.labels, -len(change.downstream))


def _row(change: Change) -> str:
    labels = labels_text(change.labels, change.node)
    return md.row(
        "**Breaking**" if change.breaking else "",
        md.code(str(change.node)) + (f"<br>{md.code(labels)}" if labels else ""),
        "<br>".join([_wording(change, md.code), *_breaches(change, md.code)]),
        md.folded(_touched(change, md.code)),
    )


def _wording(change: Change, quote: _Quote) -> str:
    return _WORDING[change.kind].format(old=quote(change.old or ""), new=quote(change.new or ""))


def _breaches(change: Change, quote: _Quote) -> list[str]:
    lines = [
        f"breaks the policy {quote(each.policy)}: {quote(str(each.source))} "
        f"{'reaches' if each.kind == 'reaches' else 'may reach'} {quote(str(each.target))}"
        for each in change.violations[:_MOST_BREACHES]
    ]
    rest = len(change.violations) - len(lines)
    return lines + [f"and {rest:,} more, which audit lists"] * bool(rest)


def _touched(change: Change, quote: _Quote) -> list[str]:
    """Dashboards and exposures come first: they are furthest, so a long list would lose them."""
    nodes = list(dict.fromkeys([*change.displays, *change.downstream]))
    names = [quote(str(node)) for node in nodes[:_MOST_LISTED]]
    rest = len(nodes) - len(names)
    return names + [f"{rest:,} more, which the JSON format lists"] * bool(rest)
