"""Redash as a source."""

from __future__ import annotations

from typing import ClassVar

from meltano_lineage.core.transforms import Transform
from meltano_lineage.sources.bi.server_source import ServerSource
from meltano_lineage.sql.cache import Analyser


class RedashSource(ServerSource):
    name = "redash"
    title = "Redash"
    contents = "queries and dashboards"
    nouns: ClassVar = {"QUERY": "Redash query", "DASHBOARD": "dashboard"}

    def read(self, analyser: Analyser) -> list[Transform]:
        from meltano_lineage.sources.redash.reading import read_redash

        context = self.context
        return read_redash(context.settings, analyser, self.stored_jobs(context.environment))
