"""The lineage of a compiled dbt manifest, with no Meltano project and no run."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timezone
from graphlib import CycleError
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct

from meltano_lineage.core import databases, namespaces
from meltano_lineage.core.datasets import Gap
from meltano_lineage.core.files import public_name
from meltano_lineage.core.transforms import Transform
from meltano_lineage.core.warehouse import Warehouse
from meltano_lineage.errors import SetupError
from meltano_lineage.events import Event
from meltano_lineage.logs.lines import utc
from meltano_lineage.project.documents import read_json
from meltano_lineage.recorder.dbt_projects import PROJECT_FILE, DbtProject
from meltano_lineage.settings.utility import settings_without_project
from meltano_lineage.sources.dbt.artifacts import MAX_ARTIFACT_BYTES, DbtNode, Manifest
from meltano_lineage.sources.dbt.catalogs import DbtCatalog
from meltano_lineage.sources.dbt.exposures import exposures_of
from meltano_lineage.sources.dbt.locations import Location
from meltano_lineage.sources.dbt.nodes import Describer, Fixes
from meltano_lineage.sources.dbt.outcomes import NodeOutcome
from meltano_lineage.sources.dbt.tables import Tables
from meltano_lineage.sources.dbt.unloaded import UnloadedSources, catalogued_columns
from meltano_lineage.sources.transform_events import TransformEntries
from meltano_lineage.sql import Analyser

_Artifact = TypeVar("_Artifact")
_GENERATE = "Run `dbt docs generate`, and give the manifest.json and catalog.json that it writes."
_FIXES = Fixes(columns=_GENERATE, sql=_GENERATE)


class ManifestLineage(NamedTuple):
    events: list[Event]
    """A definition for each model, seed, snapshot and exposure."""
    gaps: list[Gap]


class _Schema(Struct):
    dbt_schema_version: str = ""


class _Header(Struct):
    metadata: _Schema | None = None


def manifest_lineage(
    manifest: str | Path, catalog: str | Path | None = None, namespace: str | None = None
) -> ManifestLineage:
    """A manifest names no server, so `namespace` is by default the kind of its database."""
    events, gaps = streamed_lineage(manifest, catalog, namespace)
    return ManifestLineage(list(events), gaps)


def streamed_lineage(
    manifest: str | Path, catalog: str | Path | None, namespace: str | None
) -> tuple[Iterator[Event], list[Gap]]:
    """As `manifest_lineage`, but each event is made only when it is asked for."""
    file = Path(manifest)
    parsed = _read(file, Manifest, "manifest")
    nodes = _compiled_nodes(parsed, file)
    kind = databases.named((parsed.metadata.adapter_type or "unknown").strip().lower())
    location = Location(namespaces.typed(public_name(namespace or kind.scheme)), kind)
    listing = _catalog(Path(catalog), parsed) if catalog else None
    is_older = listing is not None and _is_older(listing, parsed)
    built = () if is_older else nodes
    catalogued = catalogued_columns(listing, parsed, kind, built) if listing else {}
    warehouse, gaps = Warehouse(), []
    if is_older:
        reason = f"{catalog} is older than {file}, so its tables may have changed since."
        listing, gaps = None, [Gap(reason, _GENERATE)]

    dated = catalogued if is_older else ()
    unloaded = UnloadedSources(parsed, location, warehouse, catalogued, dated=dated)
    above, settings = file.resolve().parent.parent, settings_without_project()
    directory = above if (above / PROJECT_FILE).is_file() else Path.cwd()
    project = DbtProject("dbt", directory, directory, directory, {}, lambda _: {})
    tables = Tables(warehouse, location, project, settings, unloaded)
    describer = Describer(parsed, tables, Analyser(warehouse), listing, _FIXES)
    written = utc(parsed.metadata.generated_at)
    jobs: list[Transform] = [
        describer.transform(NodeOutcome(n, "success", written, written, sql=n.compiled_code), None)
        for n in nodes
    ]
    jobs += exposures_of(parsed, tables).values()
    gaps += (Gap(f"{job.location}: {gap.reason}", gap.fix) for job in jobs for gap in job.gaps)
    now, entries = datetime.now(timezone.utc), TransformEntries(settings)
    return (entries.definition_event(job, job.name, now) for job in jobs), gaps


def _read(file: Path, shape: type[_Artifact], expected: str) -> _Artifact:
    """dbt names an artifact's kind in the URL of its schema: `.../dbt/manifest/v12.json`."""
    metadata = read_json(file, _Header, _GENERATE, MAX_ARTIFACT_BYTES).metadata
    if metadata is None:
        raise SetupError(f"{file} is not one of dbt's artifacts.", _GENERATE)
    for kind in ("manifest", "catalog", "run-results", "sources"):
        if kind != expected and f"/{kind}/" in metadata.dbt_schema_version:
            raise SetupError(
                f"{file} is dbt's {kind} file, not its {expected}.",
                "Give manifest.json first, and catalog.json after --catalog.",
            )
    return read_json(file, shape, _GENERATE, MAX_ARTIFACT_BYTES)


def _compiled_nodes(manifest: Manifest, file: Path) -> list[DbtNode]:
    """Those with a table, each after those that it reads."""
    nodes = [node for node in manifest.nodes.values() if node.is_built and not node.is_ephemeral]
    if not nodes:
        raise SetupError(f"{file} has no models, seeds or snapshots.", _GENERATE)
    queries = [node for node in nodes if node.is_query]
    if queries and not any(node.compiled_code for node in queries):
        raise SetupError(
            f"{file} has no compiled SQL, as after `dbt parse`, `dbt test` or `dbt seed`.",
            "Run `dbt compile` or `dbt docs generate`, with dbt 1.5 or later.",
        )
    try:
        return manifest.in_order(nodes)
    except CycleError as error:
        reason = f"In {file}, {error.args[1][0]} depends on itself."
        raise SetupError(reason, "Break the cycle, and compile again.") from None


def _catalog(file: Path, manifest: Manifest) -> DbtCatalog:
    """Targets often share their sources, so it takes a model to show that it is this one's."""
    catalog = _read(file, DbtCatalog, "catalog")
    nodes = (manifest.nodes if catalog.nodes else manifest.sources).values()
    is_paired = _are_one_invocation(catalog, manifest)
    if not (is_paired or any(map(catalog.has, nodes))):
        reason = f"{file} is of another project or target: its tables are not the manifest's."
        raise SetupError(reason, _GENERATE)
    return catalog


def _are_one_invocation(catalog: DbtCatalog, manifest: Manifest) -> bool:
    invocation = catalog.metadata.invocation_id
    return invocation is not None and invocation == manifest.metadata.invocation_id


def _is_older(catalog: DbtCatalog, manifest: Manifest) -> bool:
    is_before = catalog.written < utc(manifest.metadata.generated_at)
    return is_before and not _are_one_invocation(catalog, manifest)
