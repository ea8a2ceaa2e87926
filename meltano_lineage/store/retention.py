"""Deletes old runs, and what only they referred to."""

from __future__ import annotations

from datetime import datetime, timedelta

from msgspec import Struct

from meltano_lineage.store.runs import ROW_COUNTS, RunStore

_FORGETTABLE = """
SELECT id FROM runs WHERE started < :before AND rowid <= :row
AND id NOT IN (SELECT DISTINCT run FROM current)
AND started < (SELECT max(started) FROM runs AS later WHERE later.job = runs.job)
AND NOT EXISTS (SELECT 1 FROM answers WHERE run = id AND refusal IS NOT NULL)
AND (visiting OR NOT EXISTS (
    SELECT 1 FROM destinations AS d
    WHERE (d.environment IN ('', runs.environment) OR runs.environment IS NULL)
    AND NOT EXISTS (SELECT 1 FROM settled WHERE run = id AND destination = d.name)
    AND NOT EXISTS (
        SELECT 1 FROM destinations WHERE environment IN ('', d.environment)
        AND name != d.name AND d.tried < tried - :period
    )
))
"""


class _Nodes(Struct):
    node_digests: dict[str, str] = {}


def forget_runs(runs: RunStore, before: datetime, last_row: int, retention: timedelta) -> None:
    """Delete old runs up to a row, but none that the graph or a destination still needs.

    A destination is given up only if another was tried more than `retention` after it.
    """
    database = runs.database
    values = {
        "before": before.timestamp(),
        "row": last_row,
        "period": retention.total_seconds(),
    }
    if not database.rows("SELECT 1 FROM runs WHERE started < :before LIMIT 1", values):
        return
    with database.transaction():
        if old := database.rows(_FORGETTABLE, values):
            database.execute_many("DELETE FROM runs WHERE id = ?", old)
            sweep(runs)


def sweep(runs: RunStore) -> None:
    """Delete what only deleted runs referred to."""
    database = runs.database
    database.execute(
        """
        DELETE FROM documents WHERE key >= :key AND substr(key, 1, :length) = :key
        AND NOT EXISTS (SELECT 1 FROM runs WHERE id = substr(key, :length + 1))
        """,
        {"key": ROW_COUNTS, "length": len(ROW_COUNTS)},
    )
    if unused := database.rows("SELECT digest FROM setups EXCEPT SELECT setup FROM runs"):
        database.execute_many("DELETE FROM setups WHERE digest = ?", unused)
        _sweep_nodes(runs)
    for table in ("settled", "answers"):
        database.execute(
            f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = run)"
        )


def _sweep_nodes(runs: RunStore) -> None:
    database = runs.database
    unused = {digest for (digest,) in database.rows("SELECT digest FROM dbt_nodes")}
    for (setup,) in database.rows("SELECT DISTINCT setup FROM runs WHERE kind = 'dbt'"):
        nodes = database.decode(runs.body("setups", setup), _Nodes)
        unused.difference_update(nodes.node_digests.values())
    database.execute_many("DELETE FROM dbt_nodes WHERE digest = ?", [(d,) for d in unused])
