"""What must be kept of a run before logs rotate, catalogs are rewritten and config changes."""

from __future__ import annotations

import hashlib
import os
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct, field

from meltano_lineage.connectors import Connector
from meltano_lineage.datasets import Gap
from meltano_lineage.evidence.mappings import InlineMaps, MappingConfig
from meltano_lineage.evidence.parents import Parent
from meltano_lineage.logs.runs import LogPosition, PipelineRun
from meltano_lineage.project.catalogs import CatalogStream
from meltano_lineage.protocol import StreamMapping

UNKNOWN_PLUGIN = "unknown"


class Shared(Struct, dict=True, omit_defaults=True):
    """Evidence that is stored once for all the runs that have it."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:32]


class Setup(Shared):
    """The project's side of a run. Most runs of a pipeline share one."""

    extractor: Connector
    loader: Connector | None = None
    catalog: dict[str, CatalogStream] = field(default_factory=dict)
    extractor_maps: InlineMaps | None = None
    loader_maps: InlineMaps | None = None
    mappings: dict[str, MappingConfig] = field(default_factory=dict)
    jobs: list[list[str]] = field(default_factory=list)
    """The mappings that each of the project's jobs puts between this extractor and loader."""
    commanded: list[str] | None = None
    """The mappings on the command line, if we were a block of the same command."""
    traced: list[dict[str, list[StreamMapping]]] = field(default_factory=list)
    """The `streams` of each of the run's `hops`, kept here to be shared between runs."""
    gaps: list[Gap] = field(default_factory=list)


class Evidence(Struct):
    """Everything that the events of one pipeline run are made from."""

    run: PipelineRun
    setup: Setup
    parent: Parent | None = None

    @property
    def job(self) -> str:
        run = self.run
        prefix = f"{run.environment}." if run.environment else ""
        suffix = f"-{run.state_id_suffix}" if run.state_id_suffix else ""
        return (
            f"{prefix}{run.extractor or UNKNOWN_PLUGIN}-to-{run.loader or UNKNOWN_PLUGIN}{suffix}"
        )

    @property
    def parts(self) -> list[str]:
        """The streams that this run brought up to date."""
        return list(self.run.extracted) if self.run.result == "COMPLETE" else []


def from_root(position: LogPosition, root: Path) -> LogPosition:
    """A log inside the project is named by its path there, which is the same on every machine."""
    return LogPosition(position.file.removeprefix(f"{root}{os.sep}"), position.line)
