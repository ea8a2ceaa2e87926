"""What may be claimed of a run that has no record. `assume_unchanged` applies to history too."""

from __future__ import annotations

from msgspec.structs import replace

from meltano_lineage.core.datasets import Gap
from meltano_lineage.settings import Settings
from meltano_lineage.sources.pipelines.connectors.config import RECORD_FIX
from meltano_lineage.store.evidence.pipelines import Connector, PipelineEvidence, Setup

UNRECORDED_FIX = f"{RECORD_FIX} For past runs, `assume_unchanged` vouches for the project's files."


def proven(evidence: PipelineEvidence, settings: Settings) -> PipelineEvidence:
    """The evidence, without what is not shown to be unchanged since the run."""
    run, setup = evidence.run, evidence.setup
    if setup.basis != "files" or settings.assume_unchanged:
        return evidence
    if setup.changed:
        reason = f"The run has no record, and {setup.changed} may have changed since."
        gap = Gap(f"{reason} So its datasets have fallback names.", UNRECORDED_FIX)
        extractor, loader = (
            each and Connector(each.name, each.name, defined=False, gap=gap)
            for each in (setup.extractor, setup.loader)
        )
        assert extractor
        return replace(
            evidence, setup=Setup(extractor, loader, traced=setup.traced, gaps=[gap], basis="files")
        )
    if setup.catalog_changed:
        reason = f"The run has no record, and the catalog of {run.extractor} was rewritten since."
        setup = replace(setup, catalog={}, gaps=[*setup.gaps, Gap(reason, UNRECORDED_FIX)])
    # Any mapper that may log nothing may have run.
    silent = [[name] for name, config in setup.mappings.items() if not (config.kind or config.loud)]
    return replace(
        evidence, setup=replace(setup, jobs=[*setup.jobs, *silent, *[[]] * bool(silent)])
    )
