"""The headers of the local CSV files that a run wrote, where its first records chose them.

A record's keys may be data, and a file may not be the loader's. So only declared names are kept.
"""

from __future__ import annotations

import csv
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from meltano_lineage.core.literals import STARS
from meltano_lineage.sources.pipelines.connectors.config import Config, UnresolvedError
from meltano_lineage.sources.pipelines.connectors.registry import LOADER_RULES
from meltano_lineage.sources.pipelines.connectors.rules import FileLoader
from meltano_lineage.store.evidence.pipelines import PipelineEvidence
from meltano_lineage.store.evidence.runs import LoggedColumns, PipelineRun

_FILE_NAME = re.compile(r"(.+)-(\d{8}T\d{6})\.csv")
_LONGEST_HEADER = 2**20


class _File(NamedTuple):
    stamp: str
    """When its loader started, in local time."""
    stream: str
    path: Path


class HeaderReader:
    """Lists each folder once, however many runs wrote to it."""

    def __init__(self, declared: Callable[[PipelineEvidence], dict[str, set[str]]]) -> None:
        """`declared` gives a run's streams as the loader got them, with the names known of each."""
        self._declared, self._files_in = declared, cache(_files_in)

    def headers(self, evidence: PipelineEvidence) -> list[LoggedColumns]:
        """Of each stream that has exactly one file which was begun and ended during the run."""
        loader = evidence.setup.loader
        rule = LOADER_RULES.get(loader.rule or "") if loader else None
        if not (loader and isinstance(rule, FileLoader) and rule.heads_by_first_record):
            return []
        config = Config(loader, rule.allowed)
        found = []
        with suppress(UnresolvedError, OSError):
            if not rule.bucket(config):
                files = self._files_in(Path(config.absolute(rule.directory(config))))
                declared = self._declared(evidence)
                for file in _written_by(evidence.run, declared, files):
                    with suppress(OSError, UnicodeError, csv.Error):
                        found.append(_header(file, config, declared[file.stream]))
        return found


def _files_in(folder: Path) -> list[_File]:
    named = ((_FILE_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted(_File(name[2], name[1], path) for name, path in named if name)


def _written_by(run: PipelineRun, streams: Collection[str], files: list[_File]) -> list[_File]:
    if run.result != "COMPLETE" or run.ended is None:
        return []
    first = bisect_left(files, _stamp(run.started), key=lambda file: file.stamp)
    last = bisect_right(files, _stamp(run.ended), key=lambda file: file.stamp)
    begun = [file for file in files[first:last] if file.stream in streams]
    counts = Counter(file.stream for file in begun)
    return [
        file
        for file in begun
        if counts[file.stream] == 1
        and run.started.timestamp() <= file.path.stat().st_mtime <= run.ended.timestamp()
    ]


def _stamp(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y%m%dT%H%M%S")


def _header(file: _File, config: Config, declared: set[str]) -> LoggedColumns:
    with file.path.open(encoding="utf-8", newline="") as text:
        line = text.readline(_LONGEST_HEADER)
    if not line.endswith("\n"):
        raise csv.Error("The header is cut short.")
    [names] = csv.reader(
        [line],
        delimiter=config.text("delimiter", default=","),
        quotechar=config.text("quotechar", default='"'),
        strict=True,
    )
    if declared.isdisjoint(names):
        raise csv.Error("The line is not the stream's header.")
    kept = dict.fromkeys(name if name in declared else STARS for name in names)
    return LoggedColumns("all", tuple(kept), file.stream)
