"""dbt's exposures as jobs, each from whole tables to a dataset of its own."""

from __future__ import annotations

from meltano_lineage.core.datasets import EXPOSURE, Dataset, DatasetName
from meltano_lineage.core.text import dotted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.sources.dbt.artifacts import Exposure, Manifest
from meltano_lineage.sources.dbt.documentation import Documenter, as_tags
from meltano_lineage.sources.dbt.owners import owner_names
from meltano_lineage.sources.dbt.tables import Tables

SUPERSET_DASHBOARD = "superset_dashboard"
"""The key in `meta` of the exposures that `superset exposures` writes."""
NOBODY = "Unknown"
"""Their owner where Superset has none, since dbt requires one."""


def exposures_of(
    manifest: Manifest, tables: Tables, environment: str | None = None
) -> dict[str, Transform]:
    """By dbt's unique id. Call it after the models have been described.

    Where Superset is a source, the exposures that were written from its dashboards are left out.
    """
    document, found = Documenter().apply, {}
    namespace = f"dbt://{manifest.metadata.project_name or tables.project.name}"
    for unique_id, exposure in sorted(manifest.exposures.items()):
        if _is_from_superset(exposure) and tables.settings.superset:
            continue
        parents = sorted(manifest.parents(exposure), key=lambda parent: parent.unique_id)
        inputs = [document(tables.unaliased(tables.declare(each)), each) for each in parents]
        output = Dataset(
            DatasetName(namespace, f"exposure.{exposure.name}"),
            tags=as_tags(exposure.tags),
            description=exposure.description or exposure.label or None,
            type=EXPOSURE,
            owners=[name for name in owner_names(exposure.owner) if name != NOBODY],
        )
        found[unique_id] = Transform(
            name=dotted(environment, unique_id),
            integration="DBT",
            kind=EXPOSURE,
            inputs=list({each.name: each for each in inputs}.values()),
            outputs=[output],
            location=tables.location_of(exposure, manifest),
            learned=["dbt's manifest"],
        )
    return found


def _is_from_superset(exposure: Exposure) -> bool:
    return SUPERSET_DASHBOARD in exposure.meta | (exposure.config.meta or {})
