"""The target of a dbt command that is not in Meltano's log, from what dbt itself noted."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from meltano_lineage.errors import SetupError
from meltano_lineage.recorder.dbt_records import RESULTS
from meltano_lineage.sources.dbt.artifacts import RunResults, read_artifact

_HEADER = b"=" * 30
_TARGET = re.compile(rb"Concurrency: \d+ threads \(target='([^']+)'\)")


def target_of_invocation(invocation: str | None, target_path: Path, project: Path) -> str | None:
    """The results name it if it was given, until the next command. dbt's log keeps it longer."""
    if not invocation:
        return None
    with suppress(SetupError):
        results = read_artifact(target_path / RESULTS, RunResults)
        if results and results.metadata.invocation_id == invocation and results.args.target:
            return results.args.target
    logs = sorted(project.glob("logs/dbt.log*"))
    return next(filter(None, (_logged_target(log, invocation.encode()) for log in logs)), None)


def _logged_target(log: Path, invocation: bytes) -> str | None:
    """As text, a header names the invocation of the lines below it. As JSON, each line does."""
    is_under_header = False
    with suppress(OSError), log.open("rb") as lines:
        for line in lines:
            if _HEADER in line:
                is_under_header = invocation in line
            elif (is_under_header or invocation in line) and (named := _TARGET.search(line)):
                return named[1].decode(errors="replace")
    return None
