"""Which schema a project has, where the store's URL names none.

Where `meltano.yml` has no `project_id`, Meltano makes up a UUID and writes it there, in each
container anew. Nothing tells that from one that was committed.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

from meltano_lineage.errors import StoreDownError

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LISTED = 3


def schema_of(project_id: str | None) -> str:
    """A name that needs no quotes, and that no other project has.

    >>> schema_of("shop")
    'meltano_lineage_shop'
    """
    if not project_id or not project_id.strip("0-"):
        raise StoreDownError(
            "The project has no `project_id`, so the shared store cannot tell it from others.",
            "Commit one in meltano.yml, such as `project_id: shop`, "
            "or end the lineage setting `store` with `?schema=` and a name.",
        )
    name = re.sub(r"[^a-z0-9]", "_", project_id.lower())[:36]
    if name != project_id:
        name += "_" + hashlib.sha256(project_id.encode()).hexdigest()[:8]
    return f"meltano_lineage_{name}"


def require_no_other_history(schema: str, others: Sequence[str]) -> None:
    """Before a project's schema is made. An id that may be made up starts no second history."""
    if not (others and (project_id := _uuid_of(schema))):
        return
    listed = ", ".join(
        f"`project_id: {other_id}`" if (other_id := _uuid_of(other)) else f"`?schema={other}`"
        for other in others[:_LISTED]
    )
    raise StoreDownError(
        f"The shared store has no history for the `project_id` {project_id}, which Meltano may "
        f"have made up, but has one for {listed}{' and more' * (len(others) > _LISTED)}.",
        "If that is this project, give every worker that value: commit an id in meltano.yml. "
        "For a new history, end the lineage setting `store` with `?schema=` and a new name.",
    )


def _uuid_of(schema: str) -> str | None:
    found = _UUID.search(schema.replace("_", "-"))
    return found[0] if found and schema_of(found[0]) == schema else None
