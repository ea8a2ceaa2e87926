"""A run with children, and perhaps an orchestrator's run above it."""

from __future__ import annotations

from typing import Any

from meltano_lineage.events.envelope import Facet, Facets, facet
from meltano_lineage.events.parents import Parent, RunReference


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

    def job(self, job_type: Facet, child: str | None = None) -> dict[str, Any]:
        name = self.name if child is None else f"{self.name}.{child}"
        return {"namespace": self._namespace, "name": name, "facets": {"jobType": job_type}}


def _parent(run: RunReference, root: RunReference | None) -> Facet:
    return facet("ParentRunFacet", **_reference(run), root=root and _reference(root))


def _reference(run: RunReference) -> dict[str, Any]:
    return {"run": {"runId": run.run_id}, "job": {"namespace": run.namespace, "name": run.job}}
