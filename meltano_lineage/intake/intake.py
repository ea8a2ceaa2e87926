"""One look at the project: what is read, in which order, and when it is saved."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path

import msgspec

from meltano_lineage.datasets import Gap
from meltano_lineage.dbt.evidence import DbtEvidence
from meltano_lineage.evidence.pipelines import Evidence
from meltano_lineage.files import public_name
from meltano_lineage.flows import Tracer
from meltano_lineage.intake.adoption import give_parent
from meltano_lineage.intake.analysers import Analysers
from meltano_lineage.intake.definitions import DefinitionReader
from meltano_lineage.intake.witness import Witness
from meltano_lineage.logs.reader import LogReader, ReaderState, Tally
from meltano_lineage.project import Project
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.store import RunStore, replace_definitions
from meltano_lineage.warehouse import Warehouse

Progress = Callable[[int, int], None]
_Ran = Evidence | DbtEvidence

_READER_STATE = "log reader"
_MOST_BLOCKS = 500
"""How many of the newest runs can be blocks of the command that came right before us."""


@dataclass
class Reading:
    """What one look at the project found."""

    problems: list[Gap] = field(default_factory=list)
    """What keeps runs from being logged, or from being read."""
    warnings: list[Gap] = field(default_factory=list)
    """Why SQL or Superset is as it was last read."""
    skipped_lines: int = 0


class Intake:
    def __init__(
        self,
        runs: RunStore,
        settings_of: SettingsByEnvironment,
        tracer: Tracer,
        environment: str | None,
        log_files: Sequence[str],
    ) -> None:
        self._runs, self._database = runs, runs.database
        self._project = settings_of.project
        self._environment, self._settings = environment, settings_of(environment)
        self._log_files = log_files
        self._visiting_state = b"{}"
        self.visitors: set[str] | None = set() if log_files else None
        """The runs in logs that were named for this call alone."""
        self._analysers = Analysers(runs, tracer, self.visitors)
        self._definitions = DefinitionReader(runs, self._analysers, self._settings, environment)
        self._refreshed = False

    def refresh(self, progress: Progress | None) -> Reading:
        sources, problems = self._sources()
        with self._database.lock("read"):
            reader = LogReader(
                self._reader_state(),
                system_database=self._project.system_database,
                plugin_types=self._project.plugin_types,
            )
            project = cache(self._project_now)
            finished = self._read_pipelines(reader, sources, project, progress)
            finished += self._read_dbt(reader.state, project)
            reading = Reading(problems or _log_problems(reader.tally), [], reader.tally.skipped)
            if not self._refreshed:
                give_parent(self._runs, finished, self._project, self._environment)
            if not self._log_files and (finished or not self._refreshed):
                reading.warnings += self._definitions.read_sql(self._project.root)
                if self._settings.superset is None:
                    replace_definitions(self._runs, "superset", self._environment, [])
                self._forget_old_runs(reader)
        self._refreshed = True
        return reading

    def read_superset(self, *, again: bool = True) -> list[Gap]:
        """Replace the last reading of Superset, or keep it and say why."""
        return [] if self._log_files else self._definitions.read_superset(again=again)

    def warehouse(self) -> Warehouse:
        """The environment's known tables. It is a new one, which the caller may add to."""
        return self._analysers.warehouse(self._environment)

    def is_log(self, path: Path) -> bool:
        return any(path.resolve() == Path(source).resolve() for source in self._sources()[0])

    def _project_now(self) -> Project:
        """A follower outlives the config that it started with."""
        if self._refreshed:
            self._project = self._project.reloaded()
        return self._project

    def _sources(self) -> tuple[list[str], list[Gap]]:
        if self._log_files:
            return list(self._log_files), []
        if named := self._settings.log_files:
            return [name if "://" in name else str(self._project.root / name) for name in named], []
        logging = find_logs(self._project)
        return [str(path) for path in logging.files], logging.problems

    def _reader_state(self) -> ReaderState:
        if self._log_files:
            return msgspec.json.decode(self._visiting_state, type=ReaderState)
        return self._database.document(_READER_STATE, ReaderState) or ReaderState()

    def _read_pipelines(
        self,
        reader: LogReader,
        sources: list[str],
        project: Callable[[], Project],
        progress: Progress | None,
    ) -> list[_Ran]:
        witness = cache(lambda: Witness(project()))
        newest: deque[_Ran] = deque(maxlen=_MOST_BLOCKS)
        for batch in reader.read(sources, progress):
            evidence = [witness().evidence(run) for run in batch]
            self._save(evidence, reader.state)
            newest += evidence
        running = reader.open_runs() if reader.tally.lines else []
        self._save([witness().evidence(run) for run in running], reader.state)
        return list(newest)

    def _read_dbt(self, state: ReaderState, project: Callable[[], Project]) -> list[_Ran]:
        if not state.commands:
            return []
        from meltano_lineage.dbt.capture import capture

        found: list[_Ran] = []
        # Artifacts belong to the last block, and may serve the blocks just before it.
        for environment in dict.fromkeys(command.environment for command in state.commands):
            commands = [command for command in state.commands if command.environment == environment]
            built = (c for c in commands if any(n.kind != "test" for n in c.nodes.values()))
            until = max((command.started for command in built), default=commands[-1].started)
            analyser = self._analysers.open("dbt", environment, until)
            found += capture(project(), commands, analyser)
            self._analysers.remember("dbt", environment, analyser)
        state.commands = []
        self._save(found, state)
        return found

    def _save(self, batch: Sequence[_Ran], state: ReaderState) -> None:
        with self._database.transaction():
            self._runs.save(batch, visiting=self.visitors is not None)
            if self.visitors is None:
                self._database.save_document(_READER_STATE, state)
        if self.visitors is not None:
            self._visiting_state = msgspec.json.encode(state)
            self.visitors.update(evidence.run.id for evidence in batch)

    def _forget_old_runs(self, reader: LogReader) -> None:
        if days := self._settings.retention_days:
            limit = datetime.now(timezone.utc) - timedelta(days=days)
            self._runs.forget(min(limit, reader.oldest_logged() or limit))


def _log_problems(tally: Tally) -> list[Gap]:
    if tally.missing:
        reason = f"There is no log at {', '.join(map(public_name, tally.missing))}."
        return [
            Gap(
                reason, "Run a pipeline from the project's folder, or name the log with --log-file."
            )
        ]
    if tally.skipped and not tally.json_lines:
        fix = "Run `meltano invoke lineage:initialize` to add a JSON log, then a pipeline."
        return [Gap("The log is text, not JSON.", fix)]
    return []
