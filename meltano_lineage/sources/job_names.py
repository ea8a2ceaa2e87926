"""Which pipelines and dbt commands a name, or the blocks of a `meltano run`, stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from meltano_lineage.errors import UsageError
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.runs import Executed


def jobs_named(
    name: str, latest: Sequence[Executed], jobs: Mapping[str, list[list[str]]]
) -> set[str]:
    """A pipeline's name may lack its environment, or have a colon after it as a state id does."""
    if name in jobs:
        return jobs_among([block for task in jobs[name] for block in task], latest)
    found = {
        each.job
        for each in latest
        if name.replace(":", ".", 1) == each.job or f"{each.run.environment}.{name}" == each.job
    }
    if not found:
        known = ", ".join([*jobs, *sorted(each.job for each in latest)]) or "none"
        raise UsageError(f"No job or pipeline is called `{name}`.", f"There are: {known}.")
    return found


def jobs_among(blocks: Sequence[str], latest: Sequence[Executed]) -> set[str]:
    """An extractor goes with the next loader. `dbt:run` is one verb, and `dbt:mine` any."""
    commands = [each for each in latest if isinstance(each, DbtEvidence)]
    pipelines = [each for each in latest if not isinstance(each, DbtEvidence)]
    connectors = {plugin for each in pipelines for plugin in each.plugins}
    named = [block.partition(":")[::2] for block in blocks]
    pairs = set(pairwise(plugin for plugin, _ in named if plugin in connectors))
    found = {each.job for each in pipelines if each.plugins in pairs}
    for plugin, command in named:
        own = [each for each in commands if each.run.plugin == plugin]
        found.update(each.job for each in [e for e in own if e.run.verb == command] or own)
    return found
