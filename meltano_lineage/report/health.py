"""What is wrong, as `status` and `audit` find it. `page/health.js` reads it, and judges nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import printable
from meltano_lineage.graph import Graph, Node
from meltano_lineage.graph.audit import Audit, Violation
from meltano_lineage.graph.audit_formats import rule
from meltano_lineage.graph.failures import failures
from meltano_lineage.graph.formats import States
from meltano_lineage.report.text import Json, gap_text, prose


def judged_datasets(states: States, audit: Audit) -> Iterator[DatasetName]:
    """A table whose only load failed is among them, though it is not in the graph."""
    yield from states
    yield from (node.dataset for violation in audit.violations for node in violation.path)


def health(graph: Graph, states: States, audit: Audit, numbers: Mapping[Node, int]) -> Json:
    failing = failures(graph)
    found = [*failing.jobs.values(), *(cause for each in states.values() for cause in each.causes)]
    causes = {cause: number for number, cause in enumerate(dict.fromkeys(found))}
    failed = {*failing.jobs.values()}.union(
        *failing.datasets.values(), *failing.not_started.values()
    )
    return {
        "states": {
            numbers[Node.of(dataset)]: {
                "state": each.state,
                "lastLoaded": each.last_loaded,
                "lastGood": each.last_good,
                "rows": each.rows,
                "usualRows": each.usual_rows,
                "causes": [causes[cause] for cause in each.causes],
            }
            for dataset, each in states.items()
        },
        "causes": [
            {
                "namespace": printable(cause.namespace),
                "job": printable(cause.job),
                "run": cause.run,
                "reason": prose(cause.reason),
                "isFailure": cause in failed,
            }
            for cause in causes
        ],
        "failingJobs": len(failing.jobs),
        "unfinished": [run.id for run in failing.unfinished],
        "mayBeDead": [run.id for run in failing.may_be_dead],
        "policies": [
            {
                "rule": rule(verdict, printable),
                "violations": [_violation(each, numbers) for each in verdict.violations],
            }
            for verdict in audit.verdicts
        ],
        "notJudged": list(map(gap_text, audit.notes)),
    }


def _violation(violation: Violation, numbers: Mapping[Node, int]) -> Json:
    doubt = violation.doubt
    return {
        "kind": violation.kind,
        "target": printable(str(violation.target)),
        "path": [numbers.get(node, numbers[Node.of(node.dataset)]) for node in violation.path],
        "masked": violation.masked,
        "otherTargets": len(violation.other_targets),
        "gap": printable(str(doubt.gap)) if doubt and doubt.gap else None,
    }
