"""What is wrong with a project's set-up, and what its lineage lacks."""

from __future__ import annotations

from dataclasses import dataclass

from meltano_lineage.datasets import Gap
from meltano_lineage.history import History
from meltano_lineage.intake import Reading
from meltano_lineage.store import Selection, overdue, set_aside


@dataclass
class Findings:
    problems: list[Gap]
    gaps: dict[str, list[Gap]]
    """By job, for its latest run and for its latest complete one, which the graph shows."""
    jobs: int
    overdue: dict[str, int]
    """How many runs the last publish left owed, by destination. The next may pay them."""

    def __bool__(self) -> bool:
        return bool(self.problems or self.gaps)


def check(history: History, reading: Reading, selection: Selection) -> Findings:
    problems = reading.problems + reading.warnings + history.intake.read_superset()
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
            "Remove the cause, then publish with --replay --since the run's date.",
        )
        for refusal in set_aside(history.database, selection)
    ]
    gaps = _gaps(history, selection)
    return Findings(
        problems,
        {job: list(found) for job, found in gaps.items() if found},
        len(gaps),
        overdue(history.database, selection),
    )


def _gaps(history: History, selection: Selection) -> dict[str, dict[Gap, None]]:
    runs = history.runs
    last = runs.last(selection, 1) + runs.last(selection, 1, complete=True)
    gaps: dict[str, dict[Gap, None]] = {}
    for stored in runs.each({run: start for starts in last for run, start in starts.items()}):
        gaps.setdefault(stored.job, {}).update(dict.fromkeys(history.gaps_of(stored)))
    return gaps
