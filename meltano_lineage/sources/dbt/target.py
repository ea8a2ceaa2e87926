"""dbt's target folder, and which command left each thing in it.

Every command overwrites the manifest and the results, and `compiled/` keeps the SQL of the last
command that compiled each model. File times prove nothing here: a copy changes them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.lines import utc
from meltano_lineage.project.documents import read_text
from meltano_lineage.recorder.dbt_projects import render
from meltano_lineage.recorder.dbt_records import BUILDING_VERBS, MANIFEST, RESULTS
from meltano_lineage.sources.dbt.artifacts import DbtNode, Manifest, RunResults, read_artifact
from meltano_lineage.sources.dbt.outcomes import NodeIndex, NodeOutcome

_START_UP = timedelta(minutes=2)
_RUN_KEY = attrgetter("meltano_run_id", "environment", "plugin")


class Target:
    """`commands` are all the new ones that wrote to the folder, oldest first.

    `stored` has the ids of the runs in the store, by dbt's invocation ids.
    """

    def __init__(
        self, path: Path, commands: Sequence[CommandRun], stored: Mapping[str, str]
    ) -> None:
        self.path, self._commands, self._stored = path, commands, stored
        self.manifest = read_artifact(path / MANIFEST, Manifest)
        self._results = read_artifact(path / RESULTS, RunResults)
        self._manifest_writer = self.manifest and self._writer_of(self.manifest)
        self._results_writer = self._results and self._writer_of(self._results)

    def results_of(self, command: CommandRun) -> RunResults | None:
        return self._results if command is self._results_writer else None

    def is_all_of(self, command: CommandRun) -> bool:
        """Whether one invocation of this command wrote both the manifest and the results."""
        if not (self.manifest and (results := self.results_of(command))):
            return False
        is_one = self.manifest.metadata.invocation_id == results.metadata.invocation_id
        return is_one and command is self._manifest_writer

    def outcomes(self, command: CommandRun) -> tuple[list[NodeOutcome], list[DbtNode], bool]:
        """The proven outcomes, the built nodes whose SQL is gone, and whether all is proven."""
        if not self.manifest:
            return [], [], False
        writer, results = self._manifest_writer, self.results_of(command)
        found, unknown = self._index.outcomes(command, results)
        proven = {i: each for i, each in found.items() if self._is_as_run(each.node, command)}
        lost = [o.node for i, o in found.items() if i not in proven and o.node.is_built]
        if not writer or not (command is writer or command.ended <= writer.started):
            why = "it is older than the command" if writer else "no command in the log wrote it"
            debug("dbt manifest not used", command=command.id, why=why)
            return [], lost, False
        for node in lost:
            debug("dbt node parsed or built again since", command=command.id, node=node.unique_id)
        for outcome in proven.values():
            if outcome.node.resource_type in ("model", "snapshot") and not outcome.sql:
                outcome.sql = self._sql(outcome, is_own=command is writer)
        is_silent = not found and not results and not command.invocations
        is_stale = not found and command is not writer and command.result != "COMPLETE"
        is_whole = len(proven) == len(found) and not (unknown or is_silent or is_stale)
        return list(proven.values()), lost, is_whole

    def skipped(self, command: CommandRun) -> list[DbtNode]:
        return self._index.skipped(command, self.results_of(command)) if self.manifest else []

    def _writer_of(self, artifact: Manifest | RunResults) -> CommandRun | None:
        metadata = artifact.metadata
        written = utc(metadata.generated_at)
        running = [c for c in self._commands if c.started <= written <= c.ended]
        named = [c for c in self._commands if c.invocation_id == (metadata.invocation_id or "")]
        # A block of several invocations has logged only the id of its last.
        writers = named or [c for c in running if not c.invocation_id or c.invocations > 1]
        if len(writers) != 1:
            return None
        owner = self._stored.get(metadata.invocation_id or "", writers[0].id)
        return writers[0] if owner == writers[0].id else None

    def _is_as_run(self, node: DbtNode, command: CommandRun) -> bool:
        """Whether the manifest has the node as the command ran it, and nothing rebuilt it since."""
        # A test's result needs no SQL, so it holds even if the test ran again.
        if node.is_built and self._last_to_run.get(node.unique_id, command) is not command:
            return False
        parsed_before = node.created_at and node.created_at <= command.ended.timestamp()
        return bool(parsed_before) or command.id in self._same_meltano_run

    @cached_property
    def _last_to_run(self) -> dict[str, CommandRun]:
        last: dict[str, CommandRun] = {}
        for command in self._commands:
            results = self.results_of(command)
            last |= dict.fromkeys(self._index.outcomes(command, results)[0], command)
            if not results:
                verb = command.record and command.record.verb
                if command.is_copied and verb in BUILDING_VERBS and not command.nodes:
                    last = dict.fromkeys(last, command)  # Its log does not say which it built.
                for logged in command.nodes.values():
                    last |= {node.unique_id: command for node in self._index.candidates(logged)}
        return last

    @cached_property
    def _same_meltano_run(self) -> set[str]:
        """The manifest's writer, and its plugin's blocks just before it in one `meltano run`."""
        if not (later := self._manifest_writer):
            return set()
        ids = {later.id}
        for command in reversed([c for c in self._commands if c.ended <= later.started]):
            in_sequence = later.continues_run and later.started - command.ended < _START_UP
            if _RUN_KEY(command) != _RUN_KEY(later) or not (command.meltano_run_id or in_sequence):
                break
            ids.add(command.id)
            later = command
        return ids

    @cached_property
    def _index(self) -> NodeIndex:
        assert self.manifest
        return NodeIndex(self.manifest)

    def _sql(self, outcome: NodeOutcome, *, is_own: bool) -> str | None:
        node = outcome.node
        if outcome.status != "success":  # It may not have compiled, which leaves older SQL.
            return (node.compiled_code or None) if is_own else None
        if node.compiled_code:
            return node.compiled_code
        if node.resource_type == "snapshot" and self.manifest:  # dbt writes no file for these.
            return _render_snapshot(node, self.manifest)
        with suppress(SetupError):
            return read_text(self.path / "compiled" / node.package_name / node.file)
        return None


def _render_snapshot(node: DbtNode, manifest: Manifest) -> str | None:
    """Most snapshots use no Jinja but `config`, `ref` and `source`."""
    parents = [manifest.by_id[i] for i in node.depends_on.nodes if i in manifest.by_id]

    def only(nodes: list[DbtNode]) -> str:
        [relation] = {parent.relation_name for parent in nodes}
        if relation is None:
            raise LookupError
        return relation

    def ref(*names: str, **_version: object) -> str:
        return only([p for p in parents if p.is_built and p.name == names[-1]])

    def source(source_name: str, name: str) -> str:
        return only([p for p in parents if (p.source_name, p.name) == (source_name, name)])

    return render(node.raw_code or "", ref=ref, source=source, config=lambda *_, **__: "")
