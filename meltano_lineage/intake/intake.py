"""Takes what is new in the logs, dbt's artifacts, SQL folders and Superset into the store."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path

import msgspec

from meltano_lineage.datasets import Dataset, Gap
from meltano_lineage.dbt.evidence import DbtEvidence
from meltano_lineage.errors import LineageError
from meltano_lineage.evidence.definitions import Definition
from meltano_lineage.evidence.parents import Finished, just_finished, parent_from
from meltano_lineage.evidence.pipelines import Evidence
from meltano_lineage.files import public_name
from meltano_lineage.flows import Tracer
from meltano_lineage.intake.witness import Witness
from meltano_lineage.logs.reader import LogReader, ReaderState, Tally
from meltano_lineage.project import Project
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.settings import SettingsByEnvironment
from meltano_lineage.sql import Analyser
from meltano_lineage.store import RunStore, Selection, replace_definitions
from meltano_lineage.warehouse import Warehouse

Progress = Callable[[int, int], None]
_Ran = Evidence | DbtEvidence

_READER_STATE = "log reader"
_MOST_BLOCKS = 500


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
        self._runs, self._database, self._tracer = runs, runs.database, tracer
        self._project, self._settings_of = settings_of.project, settings_of
        self._environment, self._settings = environment, settings_of(environment)
        self._log_files = log_files
        self._visiting_state = b"{}"
        self.visitors: set[str] | None = set() if log_files else None
        """The runs in logs that were named for this call alone."""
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
                self._give_parent(finished)
            if not self._log_files and (finished or not self._refreshed):
                self._read_sql(reading)
                if self._settings.superset is None:
                    replace_definitions(self._runs, "superset", self._environment, [])
                self._forget_old_runs(reader)
        self._refreshed = True
        return reading

    def read_superset(self, *, again: bool = True) -> list[Gap]:
        """Replace the last reading of Superset, or keep it and say why."""
        server, key = self._settings.superset, f"superset reading {self._environment}"
        if server is None or self._log_files:
            return []
        was_read = self._database.document(key, bool)
        if not again and was_read is not None:
            fix = "Run `meltano invoke lineage` to try again."
            return [] if was_read else [Gap("Superset could not be read yet.", fix)]
        from meltano_lineage.superset.client import connect
        from meltano_lineage.superset.reading import read_superset

        analyser = self._analyser("superset", self._environment)
        try:
            with connect(self._settings) as client:
                transforms = read_superset(client, server, analyser)
        except LineageError as error:
            self._database.save_document(key, bool(was_read))
            stands = " Its last reading stands." if was_read else ""
            return [Gap(error.reason, error.fix + stands)]
        self._remember("superset", self._environment, analyser)
        replace_definitions(self._runs, "superset", self._environment, transforms)
        self._database.save_document(key, True)
        return []

    def is_log(self, path: Path) -> bool:
        return any(path.resolve() == Path(source).resolve() for source in self._sources()[0])

    def warehouse(
        self, environment: str | None, *, with_sql: bool = True, until: datetime | None = None
    ) -> Warehouse:
        """The tables that loaders, dbt and SQL write, under their names before any override."""
        warehouse = Warehouse()
        selection = Selection(environment=environment, until=until, ids=self.visitors)
        starts = self._runs.current(selection, definitions=with_sql)
        for last in self._runs.last(selection, 1, complete=True) if until else ():
            # A load since then has replaced the one that dbt read.
            starts |= {
                run: at for run, at in last.items() if isinstance(self._runs.get(run), Evidence)
            }
        for stored in self._runs.each(starts):
            if isinstance(stored, Evidence):
                for flow in self._tracer.routes(stored).flows:
                    for output in flow.outputs:
                        warehouse.add(Dataset(output.located, output.dataset.columns))
                        warehouse.add_alias(output.dataset.name, output.dataset)
            else:
                for table in _tables_written(stored, warehouse):
                    warehouse.add(table)
        return warehouse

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
            analyser = self._analyser("dbt", environment, until)
            found += capture(project(), commands, analyser)
            self._remember("dbt", environment, analyser)
        state.commands = []
        self._save(found, state)
        return found

    def _read_sql(self, reading: Reading) -> None:
        transforms = []
        if folders := self._settings.sql:
            from meltano_lineage.sql.folders import read_folders

            analyser = self._analyser("sql", self._environment)
            try:
                transforms = read_folders(folders, self._project.root, analyser)
            except LineageError as error:
                reading.warnings.append(Gap.of(error))
                return
            self._remember("sql", self._environment, analyser)
        replace_definitions(self._runs, "sql", self._environment, transforms)

    def _analyser(
        self, purpose: str, environment: str | None, until: datetime | None = None
    ) -> Analyser:
        remembered = self._database.document(
            f"{purpose} analyses {environment}", dict[str, msgspec.Raw]
        )
        warehouse = self.warehouse(environment, with_sql=purpose == "superset", until=until)
        return Analyser(warehouse, remembered)

    def _remember(self, purpose: str, environment: str | None, analyser: Analyser) -> None:
        if analyses := analyser.worth_keeping():
            self._database.save_document(f"{purpose} analyses {environment}", analyses)

    def _save(self, batch: Sequence[_Ran], state: ReaderState) -> None:
        with self._database.transaction():
            self._runs.save(batch, visiting=self.visitors is not None)
            if self.visitors is None:
                self._database.save_document(_READER_STATE, state)
        if self.visitors is not None:
            self._visiting_state = msgspec.json.encode(state)
            self.visitors.update(evidence.run.id for evidence in batch)

    def _give_parent(self, finished: list[_Ran]) -> None:
        variables = self._project.variables(self._environment)
        if parent := parent_from(variables):
            ours = [
                Finished(
                    run.id,
                    each.job,
                    run.started,
                    run.ended or run.started,
                    run.meltano_run_id,
                    _plugins(each),
                )
                for each in finished
                if (run := each.run).environment in (self._environment, None)
            ]
            for adopted in just_finished(ours, self._project.jobs, variables.get("MELTANO_RUN_ID")):
                self._runs.set_parent(adopted.id, parent)

    def _forget_old_runs(self, reader: LogReader) -> None:
        if days := self._settings.retention_days:
            limit = datetime.now(timezone.utc) - timedelta(days=days)
            self._runs.forget(min(limit, reader.oldest_logged() or limit))


def _tables_written(stored: DbtEvidence | Definition, warehouse: Warehouse) -> list[Dataset]:
    if isinstance(stored, Definition):
        outputs = stored.setup.transform.outputs if stored.run.origin == "sql" else []
        return [table for table in outputs if not warehouse.find(table.name)]
    return [
        Dataset(table.name) if node in stored.setup.partial else table
        for node in stored.parts
        for table in stored.setup.nodes[node].outputs
    ]


def _plugins(ran: _Ran) -> tuple[str | None, ...]:
    return (ran.run.extractor, ran.run.loader) if isinstance(ran, Evidence) else (ran.run.plugin,)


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
