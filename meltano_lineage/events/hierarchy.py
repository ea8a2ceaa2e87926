"""A run with children, and perhaps an orchestrator's run above it."""

from __future__ import annotations

from typing import Any

from meltano_lineage.events.envelope import Event, Facet, Facets, facet
from meltano_lineage.events.parents import Parent, RunReference

ORCHESTRATOR = "jobDependencies"
"""The run facet that names the orchestrator's run, at every level."""
PARENT_PRODUCER = "meltano-lineage:/meltano"
"""DataHub names a parent's platform by the path of this URI, and answers 500 to a URN."""


class RunHierarchy:
    def __init__(self, run_id: str, namespace: str, name: str, parent: Parent | None) -> None:
        self._namespace = namespace
        # Marquez puts a parent's name before its child's, and expects that in the grandchildren.
        self.name = f"{parent.run.job}.{name}" if parent else name
        self.plain_name = name if parent else None
        """The job's name without the prefix, if it has one."""
        self.own_facets: Facets = {"parent": _parent(parent.run, parent.root)} if parent else {}
        itself = RunReference(namespace, self.name, run_id)
        self.child_facets: Facets = {"parent": _parent(itself, parent.root if parent else None)}
        if parent:
            starter = _reference(parent.run) | {
                "dependency_type": "DIRECT_INVOCATION",
                "sequence_trigger_rule": "START_TO_START",
            }
            link = facet("JobDependenciesRunFacet", upstream=[starter])
            self.own_facets[ORCHESTRATOR] = self.child_facets[ORCHESTRATOR] = link

    def job(self, job_type: Facet, child: str | None = None) -> dict[str, Any]:
        name = self.name if child is None else f"{self.name}.{child}"
        return {"namespace": self._namespace, "name": name, "facets": {"jobType": job_type}}


def without_orchestrator(event: Event) -> Event:
    """The event with the job and parent that it would have if run by hand.

    To Marquez a job's parent is part of its identity, so one pipeline would be a job for each task
    that starts it. The orchestrator's run is still named in a facet.
    """
    facets = dict(event.get("run", {}).get("facets", {}))
    if ORCHESTRATOR not in facets or "parent" not in facets:
        return event
    starter, parent = facets[ORCHESTRATOR]["upstream"][0], facets.pop("parent")
    prefix, name = f"{starter['job']['name']}.", event["job"]["name"]
    is_child = parent["run"] != starter["run"]
    if is_child:
        above = parent["job"]["name"]
        facets["parent"] = parent | {"job": parent["job"] | {"name": above.removeprefix(prefix)}}
    if not is_child or name.startswith(f"{above}."):  # dbt's nodes have names of their own.
        name = name.removeprefix(prefix)
    return event | {"run": event["run"] | {"facets": facets}, "job": event["job"] | {"name": name}}


def _parent(run: RunReference, root: RunReference | None) -> Facet:
    parent = facet("ParentRunFacet", **_reference(run), root=root and _reference(root))
    return parent | {"_producer": PARENT_PRODUCER}


def _reference(run: RunReference) -> dict[str, Any]:
    return {"run": {"runId": run.run_id}, "job": {"namespace": run.namespace, "name": run.job}}
