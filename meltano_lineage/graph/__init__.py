"""Questions about lineage. The graph is built from OpenLineage events alone, whoever made them."""

from meltano_lineage.core.policies import Policy
from meltano_lineage.graph.audit import Audit, Verdict, Violation, audit
from meltano_lineage.graph.causes import Cause
from meltano_lineage.graph.changes import Change, diff
from meltano_lineage.graph.failures import Failures, failures
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels, NodeLabel
from meltano_lineage.graph.model import DatasetInfo, Edge, Node, RunSummary, Stop
from meltano_lineage.graph.search import find, find_all, with_label
from meltano_lineage.graph.status import DatasetStatus, status
from meltano_lineage.graph.unused import SelectLine, Unused, UnusedNode, unused
from meltano_lineage.graph.walks import Walk, down, listing, up

__all__ = [
    "Audit",
    "Cause",
    "Change",
    "DatasetInfo",
    "DatasetStatus",
    "Edge",
    "Failures",
    "Graph",
    "Labels",
    "Node",
    "NodeLabel",
    "Policy",
    "RunSummary",
    "SelectLine",
    "Stop",
    "Unused",
    "UnusedNode",
    "Verdict",
    "Violation",
    "Walk",
    "audit",
    "diff",
    "down",
    "failures",
    "find",
    "find_all",
    "listing",
    "status",
    "unused",
    "up",
    "with_label",
]
