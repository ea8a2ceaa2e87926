"""The project's log: where it is, and how far it has been read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone

import msgspec

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.files import public_name
from meltano_lineage.core.process import meltano_run
from meltano_lineage.logs.assembler import Tally
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.reader import LogReader, ReaderState
from meltano_lineage.logs.system_database import SystemDatabase
from meltano_lineage.project import Project
from meltano_lineage.project.database_server import DatabaseServer
from meltano_lineage.project.logging_config import find_logs
from meltano_lineage.settings import Settings
from meltano_lineage.sources.shared_logs import READER_STATE, SharedLogs
from meltano_lineage.sources.source import Finding, Refresh
from meltano_lineage.store.evidence.runs import PipelineRun
from meltano_lineage.store.runs import Executed, RunStore


class ProjectLog:
    """With `named` logs it reads those instead, and their runs stay out of the project's own."""

    def __init__(
        self,
        runs: RunStore,
        settings: Settings,
        named: Sequence[str],
        before_save: Callable[[Sequence[Executed]], None],
    ) -> None:
        self._before_save = before_save
        self._runs, self._settings, self._named = runs, settings, named
        self._one_off_state = b"{}"
        self._warned: Gap | None = None
        self.one_off_runs: set[str] | None = set() if named else None
        self._reader = LogReader(ReaderState())
        self._shared: SharedLogs | None = None
        self.oldest: datetime | None = None
        """The time of the oldest line that the files still hold."""

    @property
    def running(self) -> list[CommandRun]:
        """The commands that have not ended."""
        logs = (log for state in self._reader.states for log in state.log_states())
        commands = [command for log in logs for command in log.commands]
        if self._shared:
            by_id = {command.id: command for command in self._shared.running + commands}
            return [by_id[each] for each in sorted(by_id.keys() - self._runs.finished(by_id))]
        return commands

    @property
    def ended_commands(self) -> list[CommandRun]:
        """The dbt commands that are still to be stored. Then call `save_commands_as_stored`."""
        own = [command for state in self._reader.states for command in state.commands]
        ids = {command.id for command in own}
        others = {each.id: each for each in self._shared.abandoned} if self._shared else {}
        return [command for command in others.values() if command.id not in ids] + own

    @property
    def dry_runs(self) -> list[str]:
        """The run ids that have a row in the system database, and loaded nothing by design."""
        if self._shared:
            return list(self._shared.dry_runs)
        return [run_id for log in self._reader.state.log_states() for run_id in log.dry_runs]

    def locate(self, project: Project) -> tuple[list[str], list[Gap]]:
        """The paths or URLs, and what is wrong with the logging config."""
        if self._named:
            return list(self._named), []
        if named := self._settings.log_files:
            return [name if "://" in name else str(project.root / name) for name in named], []
        logging = find_logs(project)
        return [str(path) for path in logging.files], logging.problems

    def check(self, project: Project) -> Iterator[Finding]:
        """Whether Meltano's database can be read, and whether Meltano loads the recorder."""
        server = project.system_database
        if isinstance(server, DatabaseServer):
            server.rows("SELECT 1", {})
            if server.problem and server.problem != self._warned:
                yield Finding(server.problem, is_problem=not server.lacks_driver)
        if not (self._named or self._settings.log_files):  # Those may have another config.
            for gap in find_logs(project).recorder:
                yield Finding(gap, is_problem=not self._settings.assume_unchanged)

    def read(self, refresh: Refresh) -> Iterator[list[PipelineRun]]:
        """Batches of the runs that have ended, then those still running. `save` each batch."""
        project = refresh.project
        database, state = self._runs.database, ReaderState()
        if self._named:
            state = msgspec.json.decode(self._one_off_state, type=ReaderState)
        elif database.is_shared:
            self._shared = SharedLogs(self._runs, datetime.now(timezone.utc))
        else:
            state = database.document(READER_STATE, ReaderState) or state
        self._reader = reader = LogReader(
            state,
            system_database=project.system_database,
            plugin_types=project.plugin_types,
            state_of=self._shared.state_of if self._shared else None,
        )
        files, problems = self.locate(project)
        yield from reader.read(files, refresh.progress)
        yield reader.open_runs() if reader.tally.lines else []
        self.oldest = reader.oldest
        if self._shared:
            with database.transaction():
                if dead := self._shared.end_dead_runs(SystemDatabase(project.system_database)):
                    self._store(dead)
                    self._shared.save()
                    refresh.reading.changed = True
        # With no log, one who is not a step of a run only looks at what the workers have stored.
        if not self._shared or reader.tally.files or meltano_run() or not self._runs.last_row():
            refresh.reading.problems += problems or _problems(reader.tally)
        refresh.reading.warnings += map(_rewritten, reader.rewritten)
        refresh.reading.skipped_lines = reader.tally.skipped
        server = project.system_database
        if isinstance(server, DatabaseServer) and server.problem and not server.lacks_driver:
            refresh.reading.warnings.append(server.problem)
            self._warned = server.problem

    def save(self, batch: Sequence[Executed], *, position: bool = True) -> None:
        """Store runs together with the position in the log, so that none is lost or read twice."""
        database = self._runs.database
        with database.transaction():
            self._store(batch)
            if position and self._shared:
                self._shared.save()
            elif position and self.one_off_runs is None:
                database.save_document(READER_STATE, self._reader.state)
        if self.one_off_runs is not None:
            self._one_off_state = msgspec.json.encode(self._reader.state)
            self.one_off_runs.update(evidence.run.id for evidence in batch)

    def save_commands_as_stored(self) -> None:
        for state in self._reader.states:
            state.commands = []
        self.save([])

    def _store(self, batch: Sequence[Executed]) -> None:
        self._before_save(batch)
        self._runs.save(batch, one_off=self.one_off_runs is not None)


def _rewritten(file: str) -> Gap:
    return Gap(
        f"{public_name(file)} has changed before its end, so it was read again. A run that had "
        "already ended keeps the counts of its first reading.",
        "If lines come late, export up to a few minutes ago.",
    )


def _problems(tally: Tally) -> list[Gap]:
    if tally.missing:
        reason = f"There is no log at {', '.join(map(public_name, tally.missing))}."
        return [
            Gap(
                reason, "Run a pipeline from the project's folder, or name the log with --log-file."
            )
        ]
    if tally.foreign and tally.skipped and not tally.json_lines:
        fix = "Run `meltano invoke lineage:initialize` to add a JSON log, then a pipeline."
        return [Gap("The log is text, not JSON.", fix)]
    fix = "Name a log of Meltano's. Where it is a console's, set MELTANO_CLI_LOG_FORMAT=json."
    return [
        Gap(f"No line of {name} is one of Meltano's JSON lines.", fix) for name in tally.foreign
    ]
