"""How `diff` and `plan` print their changes."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from meltano_lineage.cli import terminal

if TYPE_CHECKING:
    from meltano_lineage.core.datasets import Gap
    from meltano_lineage.graph import Change


class DiffFormat(str, Enum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


ChangeFormat = Annotated[
    DiffFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
]


def print_changes(changes: Sequence[Change], notes: Sequence[Gap], form: DiffFormat) -> None:
    """Exit 1 if one is breaking."""
    from meltano_lineage.graph import change_formats

    write = {
        "text": change_formats.text,
        "markdown": change_formats.markdown,
        "json": change_formats.as_json,
    }
    terminal.print_lines(write[form.value](changes, notes))
    if any(change.breaking for change in changes):
        raise typer.Exit(1)
