"""The recorder's copies of the artifacts of each dbt command."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from meltano_lineage.core.debug import debug
from meltano_lineage.errors import SetupError
from meltano_lineage.logs.commands import CommandRun
from meltano_lineage.logs.lines import utc
from meltano_lineage.recorder.dbt_records import RESULTS, copies_folder
from meltano_lineage.sources.dbt.artifacts import Metadata, RunResults, read_artifact
from meltano_lineage.sources.dbt.target import Target

_RECORD_ID = re.compile(r"[0-9a-f]{32}")


class Copies:
    """`stored` has the ids of the runs in the store, by dbt's invocation ids."""

    def __init__(self, system_directory: Path, stored: Mapping[str, str]) -> None:
        self._folder, self._stored = copies_folder(system_directory), stored

    def target_of(self, command: CommandRun, writers: Sequence[CommandRun]) -> Target | None:
        """None unless the copy is sure to be its own. `writers` share its target folder."""
        if not (path := self.path(command)):
            return None
        with suppress(SetupError, OSError):
            target = Target(path, [command], self._stored)
            if (results := target.results_of(command)) and target.is_all_of(command):
                others = (other for other in writers if other is not command)
                if not any(self._may_have_written(other, results.metadata) for other in others):
                    return target
        debug("dbt artifacts' copy not used", command=command.id, path=str(path))
        return None

    def delete(self, command: CommandRun) -> None:
        if path := self.path(command):
            shutil.rmtree(path, ignore_errors=True)

    def _may_have_written(self, command: CommandRun, metadata: Metadata) -> bool:
        if not command.started <= utc(metadata.generated_at) <= command.ended:
            return False
        if not (path := self.path(command)):
            return not command.record
        results = read_artifact(path / RESULTS, RunResults)
        return not results or results.metadata.invocation_id == metadata.invocation_id

    def path(self, command: CommandRun) -> Path | None:
        record = command.record
        is_there = command.is_copied and record and _RECORD_ID.fullmatch(record.id)
        return self._folder / record.id if record and is_there else None
