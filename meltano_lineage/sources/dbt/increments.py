"""By default, an incremental model's table does not gain the columns that its query gains."""

from __future__ import annotations

import re

from msgspec.structs import replace

from meltano_lineage.core.datasets import Dataset, Gap
from meltano_lineage.sources.dbt.artifacts import DbtNode
from meltano_lineage.sql import Statement

READS_ITSELF_ON_INCREMENTS = re.compile(r"is_incremental\(\).*\{\{-?\s*this\s*-?\}\}", re.DOTALL)


def as_increment(
    found: Statement, node: DbtNode, before: Dataset, *, full_refresh: bool
) -> Statement:
    """Without the columns that dbt did not add to the table as it was `before`.

    A full refresh outside the log cannot be seen, so a column counts once it is documented.
    """
    output = found.output
    if not (output and before.columns and _keeps_columns(found, node, before, full_refresh)):
        return found
    names = (*(column.name for column in before.columns), *node.columns)
    stored = {name.strip('"`').casefold() for name in names}
    new = [c.name for c in output.columns or () if c.name.casefold() not in stored]
    if not new:
        return found
    gap = Gap(
        f"{node.name} is incremental, so dbt did not add {', '.join(new)} to its table.",
        "Set its `on_schema_change`, or refresh it in full. If you have, list the columns in the "
        "model's YAML.",
    )
    kept = replace(
        output,
        columns=[column for column in output.columns or () if column.name not in new],
        origins={name: origins for name, origins in output.origins.items() if name not in new},
    )
    return replace(found, output=kept, gaps=[*found.gaps, gap])


def _keeps_columns(found: Statement, node: DbtNode, table: Dataset, full_refresh: bool) -> bool:
    config = node.config
    if config.materialized != "incremental" or config.on_schema_change not in (None, "ignore"):
        return False
    if full_refresh if config.full_refresh is None else config.full_refresh:
        return False
    reads_itself = any(read.name == table.name for read in found.inputs)
    return reads_itself or not READS_ITSELF_ON_INCREMENTS.search(node.raw_code or "")
