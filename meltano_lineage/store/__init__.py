"""One SQLite file with what was seen and what was delivered. It holds no secret and no record."""

from meltano_lineage.store.database import Database
from meltano_lineage.store.definitions import replace_definitions
from meltano_lineage.store.deliveries import Ledger, SetAside, overdue, set_aside
from meltano_lineage.store.runs import RunStore, Selection, Stored

__all__ = [
    "Database",
    "Ledger",
    "RunStore",
    "Selection",
    "SetAside",
    "Stored",
    "overdue",
    "replace_definitions",
    "set_aside",
]
