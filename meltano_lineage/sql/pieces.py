"""One statement on its way from a script to the parser."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot.tokenizer_core import Token

from meltano_lineage.core.datasets import Gap


@dataclass
class Transfer:
    """The files that a statement loads or writes."""

    is_load: bool
    locations: list[str]
    """As written, with any credentials. Empty for a program or a standard stream."""
    is_local: bool = False
    by_name: bool = False
    """The files' columns go to the table's columns of the same names."""


@dataclass
class Piece:
    tokens: list[Token]
    source: str
    """The text that its tokens point into: the script, or a routine's body in a string."""
    problem: str | None = None
    """Why it cannot be followed."""
    stands_for: list[Token] | None = None
    """A plainer statement that reads and writes the same tables."""
    gap: Gap | None = None
    gives_result: bool = True
    """False for a query whose rows go to a variable or a file."""
    variables: frozenset[str] = frozenset()
    routine: int = 0
    """Which of the script's routines it is in, counted from 1."""
    in_trigger: bool = False
    transfer: Transfer | None = None
