"""One SQLite file with what was seen and what was delivered. It holds no secret and no record."""

from meltano_lineage.store.database import Database
from meltano_lineage.store.deliveries import Ledger, SetAside, set_aside
from meltano_lineage.store.runs import RunStore, Selection

__all__ = ["Database", "Ledger", "RunStore", "Selection", "SetAside", "set_aside"]
