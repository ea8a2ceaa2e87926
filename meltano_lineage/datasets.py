"""The words that every part shares: datasets, their columns, and gaps in what we know."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

JsonSchema = dict[str, Any]


class DatasetName(Struct, frozen=True, order=True):
    """A dataset's identity in OpenLineage."""

    namespace: str
    name: str


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str
    description: str | None = None


class Gap(Struct, frozen=True, order=True):
    """Something left out because the evidence does not prove it, and how to close it."""

    reason: str
    fix: str
