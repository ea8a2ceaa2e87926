"""What is wrong with a project's set-up, and what its lineage lacks."""

from __future__ import annotations

from dataclasses import dataclass

from meltano_lineage.checks.names import name_findings
from meltano_lineage.core.datasets import Gap
from meltano_lineage.graph import Graph
from meltano_lineage.graph.possible_loads import PossibleEdges
from meltano_lineage.history import History
from meltano_lineage.plan import Plan
from meltano_lineage.sources.snapshot import Snapshot
from meltano_lineage.sources.source import Finding, Reading
from meltano_lineage.store.runs import Selection


@dataclass
class Findings:
    problems: list[Gap]
    advice: list[Gap]
    gaps: dict[str, list[Gap]]
    """By job, for its latest run and for its latest complete one, which the graph shows."""
    jobs: int
    overdue: dict[str, int]
    """How many runs the last publish left pending, by destination."""

    def __bool__(self) -> bool:
        return bool(self.problems or self.gaps)


def check(history: History, reading: Reading, selection: Selection) -> Findings:
    overdue = history.overdue(selection)
    found = history.findings(selection)
    possible: dict[str, list[Gap]] = {}
    if selection.ids is None and selection.since is None:
        graph = Graph.from_events(history.current_events(selection, 1))
        found += name_findings(history, graph, selection)
        edges = PossibleEdges(graph)
        possible = edges.gaps_by_job()
        found += (Finding(gap, is_problem=False) for gap in edges.earlier_rows())
    if selection.ids is None and Snapshot(history.project).exists():
        with Plan(history.project, history.environment) as plan:
            found += plan.snapshot_findings()
    problems = reading.problems + reading.warnings + [f.gap for f in found if f.is_problem]
    problems += [
        Gap(
            f"The `connectors` setting names {name}, which is not a plugin of this project.",
            "Use the plugin's name as it is in meltano.yml.",
        )
        for name in history.settings.connectors
        if name not in history.project.plugin_types
    ]
    problems += [
        Gap(
            f"{refusal.event} was set aside: {refusal.reason}",
            "Remove the cause, and the next publish sends it. `dismiss` gives it up."
            if refusal.retries_left
            else "It is no longer tried. Remove the cause, then publish with --replay --since "
            "the run's date. `dismiss` gives it up.",
        )
        for refusal in history.set_aside(selection)
    ]
    gaps = history.gaps(selection)
    advice = [finding.gap for finding in found if not finding.is_problem]
    by_job = {job: g for job, g in gaps.items() if g} | possible
    return Findings(problems, advice, by_job, len(gaps), overdue)
