"""What must be kept of a run before logs rotate, catalogs are rewritten and config changes."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.text import dotted
from meltano_lineage.events.parents import Parent
from meltano_lineage.protocol import StreamMapping
from meltano_lineage.singer.catalogs import CatalogStream
from meltano_lineage.singer.streammaps.model import MapperKind, StreamMaps
from meltano_lineage.store.evidence.runs import PipelineRun, Shared

UNKNOWN_PLUGIN = "unknown"


class Connector(Struct, frozen=True, omit_defaults=True):
    """What is kept of a plugin. It holds no secret."""

    name: str
    package: str
    """The name of the plugin's root ancestor."""
    variant: str | None = None
    rule: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    directory: str = ""
    """What relative paths resolve against."""
    unresolved: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Settings whose value is not known, each with the unset variables to blame, if any."""
    scheduled: tuple[str, ...] = ()
    """Those of `unresolved` that depend on which schedule started the run."""
    defined: bool = True
    """False if the project no longer had the plugin."""
    environment_known: bool = True
    """If False, `scheduled` also has the settings that depend on the run's environment."""
    gap: Gap | None = None
    """Why none of its settings is known."""
    version: str | None = None
    """The installed version, if it is known."""


class MappingConfig(Struct, frozen=True, omit_defaults=True):
    """One of the project's mappings."""

    mapper: str
    kind: MapperKind | None
    """None for a mapper whose behaviour we do not know."""
    readings: dict[MapperKind, StreamMaps] = field(default_factory=dict)
    """What its config means to each known kind of mapper that accepts it."""
    loud: bool = False
    """Its mapper logs a line as it starts."""
    may_rename: bool = False
    """Whether anything in its config or its mapper's name speaks of changing names."""


class InlineMaps(Struct, frozen=True, omit_defaults=True):
    """The stream maps in an extractor's or a loader's own config."""

    readings: list[StreamMaps | None]
    """Every meaning that the config may have had. None is a config that we cannot read."""
    declared: bool = False
    """The plugin declares the `stream-maps` capability."""
    gaps: list[Gap] = field(default_factory=list)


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
    """The mappings that ran: from the record, or from a command of which we were a block."""
    traced: list[dict[str, list[StreamMapping]]] = field(default_factory=list)
    """The `streams` of each of the run's `hops`, kept here to be shared between runs."""
    gaps: list[Gap] = field(default_factory=list)
    basis: Literal["record", "files"] | None = None
    """What it was taken from. None where the user vouched for the files, as in store format 1."""
    changed: str | None = None
    """What in the project may have changed since the run. Then none of this is proved."""
    catalog_changed: bool = False


def pipeline_job(
    environment: str | None, extractor: str | None, loader: str | None, suffix: str | None
) -> str:
    name = f"{extractor or UNKNOWN_PLUGIN}-to-{loader or UNKNOWN_PLUGIN}"
    return dotted(environment, f"{name}-{suffix}" if suffix else name)


class PipelineEvidence(Struct):
    """Everything that the events of one pipeline run are made from."""

    run: PipelineRun
    setup: Setup
    parent: Parent | None = None
    source = "pipelines"

    @property
    def job(self) -> str:
        run = self.run
        return pipeline_job(run.environment, run.extractor, run.loader, run.state_id_suffix)

    @property
    def plugins(self) -> tuple[str | None, ...]:
        return self.run.extractor, self.run.loader

    @property
    def parts(self) -> list[str]:
        """The streams that this run brought up to date."""
        return list(self.run.extracted) if self.run.result == "COMPLETE" else []

    @property
    def verdicts(self) -> list[str]:
        """What it has the last word on, whatever its result."""
        verdicts = [repr(block) for block in self.run.not_started]
        if self.run.result in ("FAIL", "ABORT"):
            catalog = self.setup.catalog
            if self.filtered_out:
                verdicts += (f"stream {name}" for name in catalog if catalog[name].selected)
            else:
                verdicts.append("its streams" if catalog or self.run.extracted else "start")
        return verdicts + ["every stream"] * self.has_every_stream

    @property
    def has_every_stream(self) -> bool:
        """Whether it completed, and its recorded catalog shows that nothing narrowed it."""
        is_proved = bool(self.setup.catalog) and self.setup.basis == "record"
        return is_proved and not self.filtered_out and self.run.result == "COMPLETE"

    @property
    def filtered_out(self) -> list[str]:
        """The streams that its recorded catalog shows a filter, such as `--select`, to omit."""
        catalog = self.setup.catalog if self.setup.basis == "record" else {}
        return [name for name, each in catalog.items() if not (each.selected or each.deselected)]
