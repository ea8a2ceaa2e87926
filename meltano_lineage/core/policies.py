"""Policies: where the values of labelled columns may not go."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

_Text = Annotated[str, Meta(pattern=r"\S")]


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    name: _Text
    label: _Text
    """`key:value`, or `key` for any value."""
    never_in: Annotated[list[_Text], Meta(min_length=1)]
    """Dataset globs, or `label:` and a label of the dataset."""
    unless: Literal["masked"] | None = None
