"""The two lines of a dbt command. They are a stored format: add only optional fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from meltano_lineage.recorder.block_records import DbtSelection, LaterBlock

STARTED = "Lineage record of dbt's start"
ENDED = "Lineage record of dbt's end"
MANIFEST, RESULTS, CATALOG = "manifest.json", "run_results.json", "catalog.json"
BUILDING_VERBS = frozenset({"run", "build", "seed", "snapshot", "retry"})
# Others, such as `docs generate`, report success for nodes that they only compile.
WORKING_VERBS = BUILDING_VERBS | {"test"}

ProfileOutput = dict[str, str | None]
"""The keys that say where the database is. None for a value that is unknown or secret."""


@dataclass
class DbtRecord:
    """Folders inside the Meltano project are relative to its root."""

    version: Literal[1]
    id: str
    plugin: str
    meltano_command: str
    directory: str
    working_directory: str
    target_path: str
    environment: str | None = None
    verb: str | None = None
    target: str | None = None
    output: ProfileOutput | None = None
    selection: DbtSelection | None = None
    later: list[LaterBlock] = field(default_factory=list)


@dataclass
class DbtEnd:
    version: Literal[1]
    id: str
    """That of its start."""
    result: Literal["COMPLETE", "FAIL", "ABORT"]
    """As far as it shows in how Meltano went on."""
    is_copied: bool = False


def copies_folder(system_directory: Path) -> Path:
    """It has a folder of artifacts for each record's id. They hold literals, unlike the store."""
    return system_directory / "run" / "lineage-dbt"
