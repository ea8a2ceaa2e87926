"""The plugins that a state id names. It is the only trace that a silent loader leaves."""

from __future__ import annotations

import re
from collections.abc import Mapping

from meltano_lineage.store.evidence.runs import PipelineRun

RUN_STATE_ID = re.compile(r"([^:]+):([^:]+-to-[^:]+)(?::(.+))?")
_EPHEMERAL_STATE_ID = re.compile(r"\d{4}-\d\d-\d\dT\d{6}--(.+)")


def apply_state_id(run: PipelineRun, plugin_types: Mapping[str, str]) -> None:
    """Fill in what the run's state id tells, where it can be read in only one way."""
    if run.command == "run" and (found := RUN_STATE_ID.fullmatch(run.state_id or "")):
        run.environment, names, run.state_id_suffix = found.groups()
        pairs = _splits(names, "-to-")
    elif found := _EPHEMERAL_STATE_ID.fullmatch(run.state_id or ""):
        pairs = _splits(found[1], "--")
    else:
        return
    if run.extractor or run.loader:
        pairs = [p for p in pairs if run.extractor in (None, p[0]) and run.loader in (None, p[1])]
    if len(pairs) > 1:
        scores = [
            (plugin_types.get(tap) == "extractors") + (plugin_types.get(target) == "loaders")
            for tap, target in pairs
        ]
        pairs = [pair for pair, score in zip(pairs, scores, strict=True) if score == max(scores)]
    if len(pairs) == 1:
        run.extractor, run.loader = pairs[0]


def _splits(names: str, separator: str) -> list[tuple[str, str]]:
    pairs = []
    at = names.find(separator)
    while at > 0:
        pairs.append((names[:at], names[at + len(separator) :]))
        at = names.find(separator, at + 1)
    return pairs
