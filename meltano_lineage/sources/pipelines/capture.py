"""Joins each run from the log with its setup: from its record, else from the project's files."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import msgspec
from msgspec.structs import replace

from meltano_lineage.project import Project
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.sources.pipelines.connectors.headers import HeaderReader
from meltano_lineage.sources.pipelines.flows.model import Routes
from meltano_lineage.sources.pipelines.recorded import recorded_setup
from meltano_lineage.sources.pipelines.unrecorded import UnrecordedRuns
from meltano_lineage.store.evidence.pipelines import PipelineEvidence, Setup
from meltano_lineage.store.evidence.runs import PipelineRun, from_root

_REMEMBERED_SETUPS = 256


class SetupCapture:
    """Runs that have the same setup get the same object, which is hashed and stored once."""

    def __init__(
        self,
        project: Project,
        settings_of: SettingsByEnvironment,
        routes_of: Callable[[PipelineEvidence], Routes],
    ) -> None:
        self._root = project.root
        self._unrecorded = UnrecordedRuns(project, lambda name: settings_of(name).assume_unchanged)
        self._setups: dict[Hashable, Setup | None] = {}
        self._files = HeaderReader(lambda evidence: routes_of(evidence).declared_names())

    def evidence(self, run: PipelineRun) -> PipelineEvidence:
        run.position = from_root(run.position, self._root)
        if run.failure:
            run.failure = replace(run.failure, position=from_root(run.failure.position, self._root))
        if len(self._setups) > _REMEMBERED_SETUPS:
            self._setups.clear()
        traced = [hop.streams for hop in run.hops]
        lines = msgspec.json.encode(traced)
        key: Hashable = (*run.records, lines, run.result == "COMPLETE", bool(run.first_output))
        if key not in self._setups:
            self._setups[key] = recorded_setup(run) if run.records else None
        if (setup := self._setups[key]) is None:
            run = self._unrecorded.name_silent_plugins(run)
            identity, found = self._unrecorded.setup(run)
            setup = self._setups[identity, lines] = self._setups.get((identity, lines)) or found
        setup.traced = traced
        run.records, run.hops = [], [replace(hop, streams={}) for hop in run.hops]
        evidence = PipelineEvidence(run, setup)
        run.columns_written = run.columns_written or self._files.headers(evidence)
        return evidence
