"""Records the blocks after the one that is starting, of which a failure would leave no trace."""

from __future__ import annotations

import shlex
from contextlib import suppress
from typing import Any

from meltano_lineage.recorder import lines
from meltano_lineage.recorder.block_records import LATER, LaterBlock
from meltano_lineage.recorder.dbt_arguments import dbt_program, selection_of, verb_and_options
from meltano_lineage.recorder.invocations import Invocation

_recorded: set[int] = set()
"""The pipelines that have their line, each by how many blocks follow it."""


def later_blocks(invocation: Invocation) -> list[LaterBlock]:
    found = []
    for block in invocation.later:
        with suppress(Exception):
            if described := _pipeline(block) if hasattr(block, "blocks") else _command(block):
                found.append(described)
    return found


def record_later_blocks(invocation: Invocation) -> None:
    """For a pipeline. It has a line of its own, as a failed discovery leaves no other record."""
    with suppress(Exception):
        if len(invocation.later) not in _recorded and (blocks := later_blocks(invocation)):
            _recorded.add(len(invocation.later))
            run_id = invocation.run_id or str(invocation.invoker.context.job.run_id)
            lines.write(
                LATER,
                run_id=run_id,
                name=invocation.invoker.plugin.name,
                blocks=lines.as_json(blocks),
            )


def _pipeline(block: Any) -> LaterBlock:
    job = block.context.job
    _, _, *suffix = job.job_name.split(":", 2) if job else ("", "")
    extractor, loader = (block.blocks[i].invoker.plugin.name for i in (0, -1))
    return LaterBlock(extractor, loader, *suffix)


def _command(block: Any) -> LaterBlock | None:
    plugin = block.invoker.plugin
    command = plugin.all_commands[block.command] if block.command else None
    if not dbt_program((command and command.executable) or plugin.executable):
        return None
    arguments = shlex.split(command.args) if command else list(block.command_args or ())
    verb, _ = verb_and_options(arguments)
    return LaterBlock(plugin.name, verb=verb, selection=selection_of(arguments, {}))
