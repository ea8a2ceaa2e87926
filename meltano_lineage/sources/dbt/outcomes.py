"""What became of each node of a command: from its run results, else from its log lines."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from meltano_lineage.logs.commands import CommandRun, LoggedNode, Status, hidden
from meltano_lineage.logs.lines import utc
from meltano_lineage.recorder.dbt_records import WORKING_VERBS
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, NodeResult, RunResults

_VERBS = {"generate": "docs", "freshness": "source"}
_VERB_OF_KIND = {"model": "run"}
_STATUSES: dict[str, Status] = {
    "success": "success",
    "pass": "success",
    "warn": "warn",
    "fail": "fail",
    "error": "error",
    "partial success": "error",
}


class NodeOutcome(Struct):
    node: DbtNode
    status: Status
    started: datetime
    ended: datetime
    rows: int | None = None
    sql: str | None = None
    full_refresh: bool = False


def verb_of(command: CommandRun, results: RunResults | None) -> str | None:
    """dbt itself does not log its verb; Meltano's extension does."""
    if command.record:
        return command.record.verb
    if command.verb:
        return command.verb
    if results and (which := results.args.which):
        return _VERBS.get(which, which)
    verbs = {_VERB_OF_KIND.get(node.kind, node.kind) for node in command.nodes.values()}
    return "build" if len(verbs) > 1 else next(iter(verbs), None)


class NodeIndex:
    """A manifest's nodes, by the names that dbt's log gives them."""

    def __init__(self, manifest: Manifest) -> None:
        self._by_id = manifest.by_id
        self._by_name: dict[tuple[str, str], list[DbtNode]] = defaultdict(list)
        for node in manifest.by_id.values():
            kind = node.resource_type
            if node.is_built and not node.is_ephemeral:
                for name in {node.relation, f"{node.schema}.{node.table}"}:
                    self._by_name[kind, name].append(node)
            elif node.is_test:
                version = "" if node.version is None else f"_v{node.version}"
                name = node.name if kind == "test" else f"{node.model}::{node.name}{version}"
                # Format 1 stored an open command's names as they were logged.
                for key in (hidden(name), name, hidden(node.unique_id)):
                    self._by_name["test", key].append(node)

    def candidates(self, logged: LoggedNode) -> list[DbtNode]:
        if logged.id:
            node = self._by_id.get(logged.id)
            return [node] if node else self._by_name.get(("test", logged.id), [])
        return self._by_name.get((logged.kind, logged.name), [])

    def skipped(self, command: CommandRun, results: RunResults | None) -> list[DbtNode]:
        """The nodes with a table that dbt left out, because one before them failed."""
        if results:
            found = [self._by_id.get(r.unique_id) for r in results.results if r.status == "skipped"]
            return [node for node in found if node and node.is_built and not node.is_ephemeral]
        named = (
            [
                n
                for kind in ("model", "seed", "snapshot")
                for n in self._by_name.get((kind, name), ())
            ]
            for name in command.skipped
        )
        return [nodes[0] for nodes in named if len(nodes) == 1]

    def outcomes(
        self, command: CommandRun, results: RunResults | None
    ) -> tuple[dict[str, NodeOutcome], int]:
        """The outcomes by unique id, and how many logged nodes match no single manifest node."""
        outcomes, unknown = {}, 0
        reported = results.results if results and results.args.which in WORKING_VERBS else []
        for logged in command.nodes.values():
            if len(nodes := self.candidates(logged)) == 1:
                outcomes[nodes[0].unique_id] = NodeOutcome(
                    nodes[0], logged.status, logged.started, logged.ended, logged.rows
                )
            elif not reported:
                unknown += 1
        full_refresh = bool(results and results.args.full_refresh)
        for result in reported:
            node = self._by_id.get(result.unique_id)
            if node and not node.is_ephemeral and result.status in _STATUSES:
                outcomes[node.unique_id] = _reported(node, result, command, full_refresh)
        return outcomes, unknown


def _reported(
    node: DbtNode, result: NodeResult, command: CommandRun, full_refresh: bool
) -> NodeOutcome:
    times = [utc(t) for step in result.timing for t in (step.started_at, step.completed_at) if t]
    response = result.adapter_response
    # Snowflake answers a CREATE with SUCCESS, and counts that answer as the one row.
    counted = isinstance(response.rows_affected, int) and response.code != "SUCCESS"
    return NodeOutcome(
        node,
        _STATUSES[result.status],
        min(times, default=command.ended),
        max(times, default=command.ended),
        response.rows_affected if counted and response.rows_affected >= 0 else None,
        result.compiled_code,
        full_refresh,
    )
