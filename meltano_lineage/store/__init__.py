"""One SQLite file with what was seen and what was delivered. It holds no secret and no record."""

from meltano_lineage.store.database import Database
from meltano_lineage.store.deliveries import Deliveries, SetAside, overdue, set_aside
from meltano_lineage.store.runs import Executed, RunStore, Selection, Stored
from meltano_lineage.store.versions import replace_definitions

__all__ = [
    "Database",
    "Deliveries",
    "Executed",
    "RunStore",
    "Selection",
    "SetAside",
    "Stored",
    "overdue",
    "replace_definitions",
    "set_aside",
]
