"""Jobs that exist without running, such as SQL files and charts. The latest version is kept."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from msgspec import Struct

from meltano_lineage.core.transforms import Transform
from meltano_lineage.store.evidence.runs import Shared


class Version(Struct, omit_defaults=True, kw_only=True):
    id: str
    started: datetime
    """When it was first seen."""
    job: str
    origin: str
    """The name of the source that it was read from."""
    environment: str | None = None
    result: Literal["COMPLETE"] = "COMPLETE"


class DefinitionSetup(Shared):
    transform: Transform


class Definition(Struct):
    """A version with no datasets says that the job is gone."""

    run: Version
    setup: DefinitionSetup
    parent: None = None

    @property
    def source(self) -> str:
        return self.run.origin

    @property
    def job(self) -> str:
        return self.run.job

    @property
    def parts(self) -> list[str]:
        return []
