"""Questions about lineage. The graph is built from OpenLineage events alone, whoever made them."""

from meltano_lineage.core.policies import Policy
from meltano_lineage.graph.audit import Audit, Verdict, Violation, audit
from meltano_lineage.graph.changes import Change, diff
from meltano_lineage.graph.graph import Graph
from meltano_lineage.graph.labels import Labels, NodeLabel
from meltano_lineage.graph.model import DatasetInfo, Edge, Node, RunSummary, Stop
from meltano_lineage.graph.search import find, find_all, with_label
from meltano_lineage.graph.unused import SelectLine, Unused, UnusedNode, unused
from meltano_lineage.graph.walks import Walk, down, listing, up

__all__ = [
    "Audit",
    "Change",
    "DatasetInfo",
    "Edge",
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
    "find",
    "find_all",
    "listing",
    "unused",
    "up",
    "with_label",
]
