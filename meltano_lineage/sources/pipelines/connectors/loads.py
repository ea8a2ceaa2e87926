"""The tables and files that a loader logged, indexed once for all of a run's streams."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from meltano_lineage.core.file_names import TIME_STAMP
from meltano_lineage.sources.pipelines.connectors.identifiers import postgres_fold
from meltano_lineage.store.evidence.runs import LoggedLoad


class Loads:
    """Look-ups give candidates, which have to be confirmed."""

    def __init__(self, loads: Iterable[LoggedLoad] = ()) -> None:
        self._tables: dict[str, list[LoggedLoad]] = defaultdict(list)
        self._files: dict[str, list[LoggedLoad]] = defaultdict(list)
        self._of_stream: dict[str, list[LoggedLoad]] = defaultdict(list)
        for load in loads:
            if load.stream:
                self._of_stream[load.stream].append(load)
            if load.table:
                self._tables[postgres_fold(load.table)].append(load)
            for key in {*map(_segment_key, load.path.split("/"))} if load.path else ():
                self._files[key].append(load)

    def tables(self, name: str) -> list[LoggedLoad]:
        return self._tables.get(postgres_fold(name), [])

    def files(self, segment: str) -> list[LoggedLoad]:
        """Those with a folder or file name like `segment`, time stamps aside."""
        return self._files.get(_segment_key(segment), [])

    def files_of(self, stream: str) -> list[LoggedLoad]:
        """Those that the loader itself said are this stream's."""
        return self._of_stream.get(stream, [])


def unstamped(load: LoggedLoad) -> LoggedLoad:
    """Equal for all the files of one stream."""
    return replace(load, path=load.path and re.sub(TIME_STAMP, "", load.path), rows=None)


def _segment_key(segment: str) -> str:
    return re.sub(rf"{TIME_STAMP}|[\W_]", "", segment)
