"""SQL analysers that know the tables in the store, and what was analysed before."""

from __future__ import annotations

from datetime import datetime

import msgspec

from meltano_lineage.datasets import Dataset
from meltano_lineage.dbt.evidence import DbtEvidence
from meltano_lineage.evidence.definitions import Definition
from meltano_lineage.evidence.pipelines import Evidence
from meltano_lineage.flows import Tracer
from meltano_lineage.sql import Analyser
from meltano_lineage.store import RunStore, Selection
from meltano_lineage.warehouse import Warehouse


class Analysers:
    """Each purpose (`dbt`, `sql`, `superset`) and environment has a memory of its own."""

    def __init__(self, runs: RunStore, tracer: Tracer, visitors: set[str] | None) -> None:
        self._runs, self._database = runs, runs.database
        self._tracer, self._visitors = tracer, visitors

    def open(
        self, purpose: str, environment: str | None, until: datetime | None = None
    ) -> Analyser:
        remembered = self._database.document(
            f"{purpose} analyses {environment}", dict[str, msgspec.Raw]
        )
        warehouse = self.warehouse(environment, with_sql=purpose == "superset", until=until)
        return Analyser(warehouse, remembered)

    def remember(self, purpose: str, environment: str | None, analyser: Analyser) -> None:
        if analyses := analyser.worth_keeping():
            self._database.save_document(f"{purpose} analyses {environment}", analyses)

    def warehouse(
        self, environment: str | None, *, with_sql: bool = True, until: datetime | None = None
    ) -> Warehouse:
        """The tables that loaders, dbt and SQL write, under their names before any override."""
        warehouse = Warehouse()
        selection = Selection(environment=environment, until=until, ids=self._visitors)
        starts = self._runs.current(selection, definitions=with_sql)
        for last in self._runs.last(selection, 1, complete=True) if until else ():
            # A load since then has replaced the one that dbt read.
            starts |= {
                run: at for run, at in last.items() if isinstance(self._runs.get(run), Evidence)
            }
        for stored in self._runs.each(starts):
            if isinstance(stored, Evidence):
                for flow in self._tracer.routes(stored).flows:
                    for output in flow.outputs:
                        warehouse.add(Dataset(output.located, output.dataset.columns))
                        warehouse.add_alias(output.dataset.name, output.dataset)
            else:
                for table in _tables_written(stored, warehouse):
                    warehouse.add(table)
        return warehouse


def _tables_written(stored: DbtEvidence | Definition, warehouse: Warehouse) -> list[Dataset]:
    if isinstance(stored, Definition):
        outputs = stored.setup.transform.outputs if stored.run.origin == "sql" else []
        return [table for table in outputs if not warehouse.find(table.name)]
    return [
        Dataset(table.name) if node in stored.setup.partial else table
        for node in stored.parts
        for table in stored.setup.nodes[node].outputs
    ]
