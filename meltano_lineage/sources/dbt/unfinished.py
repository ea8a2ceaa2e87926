"""The dbt commands that the log shows to have begun, and not to have ended."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from meltano_lineage.events.envelope import Event, timestamp
from meltano_lineage.recorder.dbt_records import WORKING_VERBS
from meltano_lineage.sources.context import SourceContext
from meltano_lineage.sources.source import Audience
from meltano_lineage.store.evidence.dbt import DbtEvidence
from meltano_lineage.store.runs import Selection


def unfinished_events(
    context: SourceContext, selection: Selection, audience: Audience
) -> Iterator[Event]:
    """The START of each, with the time at which it last logged."""
    for command in _commands(context, selection):
        for start in islice(context.sources[command.source].events(command, audience), 1):
            start["run"]["facets"]["meltano_command"]["lastAlive"] = timestamp(command.run.ended)
            yield start


def _commands(context: SourceContext, selection: Selection) -> Iterator[DbtEvidence]:
    """Those that may build or test something. The store has a command only once it has ended."""
    commands = [command for command in context.log.running if command.seems_dbt]
    if not commands or selection.kind not in (None, "dbt"):
        return
    from meltano_lineage.sources.dbt.capture import without_nodes

    for command in commands:
        evidence = without_nodes(command, context.settings_of.project.root)
        run, since, until = evidence.run, selection.since, selection.until
        if (
            run.verb in (None, *WORKING_VERBS)
            and (
                not (selection.environment and run.environment)
                or run.environment == selection.environment
            )
            and (since or run.started) <= run.started
            and not (until and until <= run.started)
            and (selection.jobs is None or evidence.job in selection.jobs)
        ):
            yield evidence
