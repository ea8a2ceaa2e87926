"""dbt's target folder, and which command each thing in it can speak for.

Every command overwrites the manifest and the results, and `compiled/` keeps the SQL of the last
command that compiled each model. File times prove nothing here: a copy changes them.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path, PureWindowsPath

from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.lines import utc
from meltano_lineage.project.documents import read_text
from meltano_lineage.sources.dbt.artifacts import (
    BUILT_KINDS,
    Manifest,
    Metadata,
    Node,
    RunResults,
    read_manifest,
    read_results,
)
from meltano_lineage.sources.dbt.outcomes import NodeIndex, Outcome
from meltano_lineage.sources.dbt.templates import render

_START_UP = timedelta(minutes=2)


class Target:
    """`commands` are all the new blocks that wrote to the folder, oldest first."""

    def __init__(self, path: Path, commands: Sequence[CommandRun]) -> None:
        self.path, self._commands = path, commands
        self.manifest = read_manifest(path)
        self._results = read_results(path)
        self._author = self._author_of(self.manifest.metadata) if self.manifest else None
        self._reporter = self._author_of(self._results.metadata) if self._results else None

    def results_of(self, command: CommandRun) -> RunResults | None:
        return self._results if command is self._reporter else None

    def outcomes(self, command: CommandRun) -> tuple[list[Outcome], bool]:
        """What the command did, as far as the folder proves it, and whether that is all."""
        author = self._author
        if not author or not (command is author or command.ended <= author.started):
            return [], False
        found, unknown = self._index.outcomes(command, self.results_of(command))
        kept = [outcome for outcome in found.values() if self._stands(outcome.node, command)]
        for outcome in kept:
            if outcome.node.resource_type in ("model", "snapshot") and not outcome.sql:
                outcome.sql = self._sql(outcome, is_own=command is author)
        is_silent = not found and not self.results_of(command) and not command.invocations
        is_stale = not found and command is not author and command.result != "COMPLETE"
        return kept, len(kept) == len(found) and not (unknown or is_silent or is_stale)

    def lost(self, command: CommandRun) -> list[Node]:
        """What the command built from SQL that the folder no longer has."""
        if not self.manifest:
            return []
        found = self._index.outcomes(command, self.results_of(command))[0].values()
        built = (o.node for o in found if o.node.resource_type in BUILT_KINDS)
        return [node for node in built if not self._stands(node, command)]

    def _author_of(self, metadata: Metadata) -> CommandRun | None:
        written = utc(metadata.generated_at)
        running = [c for c in self._commands if c.started <= written <= c.ended]
        named = [c for c in self._commands if c.invocation_id == (metadata.invocation_id or "")]
        # A block of several invocations has logged only the id of its last.
        authors = named or [c for c in running if not c.invocation_id or c.invocations > 1]
        return authors[0] if len(authors) == 1 else None

    def _stands(self, node: Node, command: CommandRun) -> bool:
        """Whether the manifest's node is the one that the command ran, and built last."""
        is_built = node.resource_type in BUILT_KINDS  # A test's result needs no SQL.
        if is_built and self._last_to_run.get(node.unique_id, command) is not command:
            return False
        parsed_before = node.created_at and node.created_at <= command.ended.timestamp()
        return bool(parsed_before) or command.id in self._author_and_kin

    @cached_property
    def _last_to_run(self) -> dict[str, CommandRun]:
        last: dict[str, CommandRun] = {}
        for command in self._commands:
            results = self.results_of(command)
            last |= dict.fromkeys(self._index.outcomes(command, results)[0], command)
            if not results:
                for logged in command.nodes.values():
                    last |= {node.unique_id: command for node in self._index.candidates(logged)}
        return last

    @cached_property
    def _author_and_kin(self) -> set[str]:
        """The blocks of the author's plugin that led up to it in one `meltano run`."""
        if not (later := self._author):
            return set()
        kin, plugin = {later.id}, later.plugin
        for command in reversed([c for c in self._commands if c.ended <= later.started]):
            in_sequence = later.is_sequel and later.started - command.ended < _START_UP
            if _run_of(command) != _run_of(later) or not (command.meltano_run_id or in_sequence):
                break
            if command.plugin != plugin:
                break
            kin.add(command.id)
            later = command
        return kin

    @cached_property
    def _index(self) -> NodeIndex:
        assert self.manifest
        return NodeIndex(self.manifest)

    def _sql(self, outcome: Outcome, *, is_own: bool) -> str | None:
        node = outcome.node
        if is_own and node.compiled_code:
            return node.compiled_code
        if outcome.status != "success":  # It may not have compiled, which leaves older SQL.
            return None
        if node.compiled_code:
            return node.compiled_code
        if node.resource_type == "snapshot" and self.manifest:  # dbt writes no file for these.
            return _render_snapshot(node, self.manifest)
        with suppress(SetupError):
            return read_text(self.path / "compiled" / node.package_name / relative_path(node))
        return None


def relative_path(node: Node) -> str:
    """A node's file in its package. On Windows, dbt writes backslashes."""
    return PureWindowsPath(node.original_file_path).as_posix()


def _run_of(command: CommandRun) -> tuple[str | None, str | None]:
    return command.meltano_run_id, command.environment


def _render_snapshot(node: Node, manifest: Manifest) -> str | None:
    """Most snapshots use no Jinja but `config`, `ref` and `source`."""
    parents = [manifest.by_id[i] for i in node.depends_on.nodes if i in manifest.by_id]

    def only(nodes: list[Node]) -> str:
        [relation] = {parent.relation_name for parent in nodes}
        if relation is None:
            raise LookupError
        return relation

    def ref(*names: str, **_version: object) -> str:
        return only([p for p in parents if p.resource_type in BUILT_KINDS and p.name == names[-1]])

    def source(source_name: str, name: str) -> str:
        return only([p for p in parents if (p.source_name, p.name) == (source_name, name)])

    return render(node.raw_code or "", ref=ref, source=source, config=lambda *_, **__: "")
