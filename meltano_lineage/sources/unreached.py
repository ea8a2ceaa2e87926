"""What a run that failed never got to: the rest of its dbt nodes, and the blocks after it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from meltano_lineage.core.datasets import DatasetName
from meltano_lineage.core.text import dotted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.recorder.block_records import UNREPEATABLE, DbtSelection, LaterBlock
from meltano_lineage.settings import naming
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.evidence.pipelines import pipeline_job
from meltano_lineage.store.runs import Executed, Selection

_LOOKED_BACK = 30
_KINDS = {
    "run": {"MODEL"},
    "seed": {"SEED"},
    "snapshot": {"SNAPSHOT"},
    "build": {"MODEL", "SEED", "SNAPSHOT"},
}


def unreached(context: SourceContext, stored: Executed) -> dict[str, Any]:
    """The members that say so, for the facet of the run's end."""
    run, unbuilt = stored.run, []
    if isinstance(stored, DbtEvidence):
        earlier = _EarlierBuilds(context, stored, stored.run.plugin)
        tables = set(stored.run.skipped)
        if stored.run.is_cut_short:
            tables |= earlier.tables(stored.run.verb, stored.run.selection) - _reached(stored)
        unbuilt = earlier.entries(tables)
    not_started = [_block(context, stored, block) for block in run.not_started]
    return {key: v for key, v in (("unbuilt", unbuilt), ("notStarted", not_started)) if v}


def _block(context: SourceContext, stored: Executed, block: LaterBlock) -> dict[str, Any]:
    environment = stored.run.environment
    if block.loader:
        return {"job": pipeline_job(environment, block.plugin, block.loader, block.state_id_suffix)}
    earlier = _EarlierBuilds(context, stored, block.plugin)
    tables = earlier.entries(earlier.tables(block.verb, block.selection))
    return {"job": dotted(environment, block.plugin), "tables": tables}


def _tables(nodes: Iterable[Transform]) -> set[DatasetName]:
    return {table.name for node in nodes for table in node.outputs}


def _reached(command: DbtEvidence) -> set[DatasetName]:
    return _tables(command.setup.nodes[node.node] for node in command.run.nodes)


class _EarlierBuilds:
    """What one dbt plugin's commands before a run tell of the tables that a command builds."""

    def __init__(self, context: SourceContext, before: Executed, plugin: str) -> None:
        self._context, self._run, self._plugin = context, before.run, plugin

    def entries(self, tables: Iterable[DatasetName]) -> list[dict[str, str]]:
        settings = self._context.settings_of(self._run.environment)
        named = {naming.name_table(settings, self._plugin, table) for table in tables}
        return [{"namespace": each.namespace, "name": each.name} for each in sorted(named)]

    def tables(self, verb: str | None, selection: DbtSelection | None) -> set[DatasetName]:
        if verb not in _KINDS or (selection and selection.other == UNREPEATABLE):
            return set()
        alike = [
            _reached(each).union(each.run.skipped)
            for each in self._commands
            if each.run.verb == verb
            and selection in (None, each.run.selection)
            and each.run.nodes
            and not each.run.is_cut_short
        ]
        if selection is None:  # Only what the verb has built whatever it was given.
            found = set.intersection(*alike) if alike else set()
        else:
            picked = (self._nodes[unique_id] for unique_id in self._picked(selection))
            found = _tables(node for node in picked if node.kind in _KINDS[verb]).union(*alike[-1:])
        return found & _tables(self._nodes.values())

    @cached_property
    def _commands(self) -> list[DbtEvidence]:
        """Oldest first."""
        runs, run = self._context.runs, self._run
        selection = Selection(
            environment=run.environment,
            until=run.started,
            ids=self._context.log.one_off_runs,
            jobs=[dotted(run.environment, self._plugin, verb) for verb in _KINDS],
        )
        last = runs.last(selection, _LOOKED_BACK) + runs.last(selection, 1, complete=True)
        starts = runs.with_verdicts(selection) | {i: at for job in last for i, at in job.items()}
        return [each for each in runs.each(starts) if isinstance(each, DbtEvidence)]

    @cached_property
    def _nodes(self) -> dict[str, Transform]:
        """By unique id, without those that a later manifest lacks."""
        nodes: dict[str, Transform] = {}
        for command in self._commands:
            nodes |= {node.node: command.setup.nodes[node.node] for node in command.run.nodes}
            if (kept := command.setup.manifest_nodes) is not None:
                nodes = {unique_id: nodes[unique_id] for unique_id in kept if unique_id in nodes}
        return nodes

    def _picked(self, selection: DbtSelection) -> set[str]:
        """Nothing where the selection may leave out more than is understood."""
        excluded = [self._matching(word) for word in selection.exclude]
        if selection.other or not all(excluded):
            return set()
        selected = [self._matching(word) for word in selection.select] or [set(self._nodes)]
        return set.union(*selected).difference(*excluded)

    def _matching(self, word: str) -> set[str]:
        found = {i for i, node in self._nodes.items() if _matches(word.strip("+"), i, node)}
        above = self._closure(found, _reads, _writes) if word.startswith("+") else found
        return above | (self._closure(found, _writes, _reads) if word.endswith("+") else found)

    def _closure(self, start: set[str], leaves_by: _Side, enters_by: _Side) -> set[str]:
        entered: dict[DatasetName, list[str]] = defaultdict(list)
        for unique_id, node in self._nodes.items():
            for table in enters_by(node):
                entered[table].append(unique_id)
        queue, seen = list(start), set(start)
        for unique_id in queue:
            tables = leaves_by(self._nodes[unique_id])
            new = {each for table in tables for each in entered.pop(table, ())} - seen
            queue += new
            seen |= new
        return seen


_Side = Callable[[Transform], list[DatasetName]]


def _reads(node: Transform) -> list[DatasetName]:
    return [table.name for table in node.inputs]


def _writes(node: Transform) -> list[DatasetName]:
    return [table.name for table in node.outputs]


def _matches(value: str, unique_id: str, node: Transform) -> bool:
    file = f"/{(node.location or '').partition(':')[0]}/"
    if value.startswith("tag:"):
        return any(tag.key == value.removeprefix("tag:") for tag in node.tags)
    if value.startswith("path:") or "/" in value or value.endswith((".sql", ".py", ".csv")):
        return f"/{value.removeprefix('path:').removeprefix('./').strip('/')}/" in file
    _, package, name, *_ = unique_id.split(".")
    return value in (package, name) or f"/models/{value.replace('.', '/')}/" in file
