"""Keeps the store's definitions equal to the latest reading of their origin."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from datetime import datetime, timezone

from meltano_lineage.core.text import dotted
from meltano_lineage.core.transforms import Transform
from meltano_lineage.store.evidence.definitions import Definition, DefinitionSetup, Version
from meltano_lineage.store.retention import sweep
from meltano_lineage.store.runs import RunStore


def replace_definitions(
    runs: RunStore, origin: str, environment: str | None, transforms: Iterable[Transform]
) -> bool:
    """Say whether any changed. The others keep their version, and so are not published again."""
    database, now = runs.database, datetime.now(timezone.utc)
    if database.is_standing_in:  # It knows too few tables, and definitions can wait.
        return False
    query = """
        SELECT job, id, setup, body FROM runs INDEXED BY definitions
        WHERE kind = 'definition' AND coalesce(environment, '') = ?
    """
    with database.transaction():
        known = {
            job: rest
            for job, *rest, body in database.rows(query, (environment or "",))
            if database.decode(body, Version).origin == origin
        }
        setups = {dotted(environment, t.name): DefinitionSetup(t) for t in transforms}
        for job in known.keys() - setups.keys():
            if isinstance(gone := runs.get(known[job][0]), Definition):
                setups[job] = DefinitionSetup(gone.setup.transform.without_datasets())
        changed = [
            Definition(
                Version(
                    id=str(uuid.uuid4()),
                    started=now,
                    job=job,
                    origin=origin,
                    environment=environment,
                ),
                setup,
            )
            for job, setup in setups.items()
            if job not in known or known[job][1] != setup.digest
        ]
        if changed:
            outdated = [known[each.job][:1] for each in changed if each.job in known]
            database.execute_many("DELETE FROM runs WHERE id = ?", outdated)
            runs.save(changed)
            sweep(runs)
    return bool(changed)
