"""An audit as text, Markdown or JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from msgspec.structs import asdict

from meltano_lineage.core.text import counted, printable
from meltano_lineage.graph import markdown as md
from meltano_lineage.graph.audit import Audit, Verdict, Violation
from meltano_lineage.graph.formats import LEFT_BEHIND_MARK, described, node_json
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels
from meltano_lineage.graph.model import Node

_MOST_LISTED = 25
_LONGEST_PATH = 12
_Quote = Callable[[str], str]


def text(graph: Graph, audit: Audit) -> Iterator[str]:
    for verdict in audit.verdicts:
        yield f"{'BROKEN' if verdict.violations else 'ok':6}  {rule(verdict, printable)}"
        for each in verdict.violations:
            yield f"{'':8}{each.kind}: {_target(graph, each, printable)}"
            yield f"{'':10}{' -> '.join(_path(each, printable))}"
            if each.doubt and each.doubt.gap:
                yield printable(f"{'':10}gap: {each.doubt.gap}  [{each.doubt.job}]")
        yield from (f"{'':8}{line}" for line in _evidence(verdict, printable))
    yield from (f"Not judged: {printable(str(note))}" for note in audit.notes)
    yield _headline(audit)


def markdown(graph: Graph, audit: Audit) -> Iterator[str]:
    def violation(each: Violation) -> str:
        gap = each.doubt.gap if each.doubt else None
        return md.row(
            f"**{each.kind.capitalize()}**",
            md.code(each.policy),
            _target(graph, each, md.code),
            " → ".join(_path(each, md.code)) + (f"<br>{md.sentence(str(gap))}" if gap else ""),
        )

    def policy(verdict: Verdict) -> str:
        result = "**Broken**" if verdict.violations else "ok"
        return md.row(result, rule(verdict, md.code), md.folded(_evidence(verdict, md.code)))

    found = sorted(audit.violations, key=lambda each: each.kind)
    verdicts = sorted(audit.verdicts, key=lambda each: not each.violations)
    header = ("", "Policy", "Dataset or column", "Path")
    sections = (
        md.Section("violations", len(found), map(violation, found), header, 20),
        md.notes_section(audit.notes),
        md.Section("policies", len(verdicts), map(policy, verdicts), ("", "Policy", "Evidence")),
    )
    return md.comment(f"**Lineage audit:** {_headline(audit)}", sections)


def as_json(graph: Graph, audit: Audit) -> Iterator[str]:
    labels = Labels(graph)

    def violation(each: Violation) -> dict[str, Any]:
        doubt = each.doubt
        return {
            "policy": each.policy,
            "kind": each.kind,
            "source": described(graph, labels, each.source, labels.is_masked(each.source)),
            "target": described(graph, labels, each.target, each.masked),
            "path": list(map(node_json, each.path)),
            "otherTargets": len(each.other_targets),
            "gap": {"job": doubt.job, **asdict(doubt.gap)} if doubt and doubt.gap else None,
        }

    policies = [
        {
            "name": each.policy.name,
            "ok": not each.violations,
            "proofs": [{"source": node_json(n), "reason": why} for n, why in each.proofs.items()],
            "leftBehind": list(map(node_json, each.left_behind)),
        }
        for each in audit.verdicts
    ]
    violations, notes = list(map(violation, audit.violations)), list(map(asdict, audit.notes))
    yield json.dumps({"violations": violations, "policies": policies, "notes": notes})


def _headline(audit: Audit) -> str:
    kinds = [each.kind for each in audit.violations]
    headline = f"{counted(len(kinds), 'violation')}" if kinds else "No violation"
    if untraced := kinds.count("untraced"):
        headline += f", {untraced:,} untraced"
    if audit.notes:
        headline += (
            f"{'.' if kinds else ', but'} {counted(len(audit.notes), 'thing')} could not be judged"
        )
    return f"{headline}."


def rule(verdict: Verdict, quote: _Quote) -> str:
    policy = verdict.policy
    places = quote(", ".join(policy.never_in))
    return (
        f"{quote(policy.name)}: {quote(policy.label)} never in {places} "
        f"({counted(len(verdict.forbidden), 'dataset')})" + " unless masked" * bool(policy.unless)
    )


def _target(graph: Graph, violation: Violation, quote: _Quote) -> str:
    marks = ["masked"] * violation.masked
    marks += [LEFT_BEHIND_MARK] * graph.is_left_behind(violation.target)
    if others := len(violation.other_targets):
        marks.append(f"and {others:,} more beyond the same gap")
    return quote(str(violation.target)) + (f" ({', '.join(marks)})" if marks else "")


def _path(violation: Violation, quote: _Quote) -> list[str]:
    nodes: list[Node | str] = list(violation.path)
    if len(nodes) > _LONGEST_PATH:
        nodes[_LONGEST_PATH // 2 : -_LONGEST_PATH // 2] = ["..."]
    return [quote(str(node)) for node in nodes]


def _evidence(verdict: Verdict, quote: _Quote) -> list[str]:
    proofs = (f"{quote(str(node))}: {quote(why)}" for node, why in verdict.proofs.items())
    left = (
        f"{quote(str(node))}: left behind, and holds such values" for node in verdict.left_behind
    )
    lines = [*islice(proofs, _MOST_LISTED), *islice(left, _MOST_LISTED)]
    rest = len(verdict.proofs) + len(verdict.left_behind) - len(lines)
    return lines + [f"{rest:,} more, which the JSON format lists"] * bool(rest)
