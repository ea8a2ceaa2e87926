"""Superset as a source."""

from __future__ import annotations

from typing import ClassVar

from meltano_lineage.core.transforms import Transform
from meltano_lineage.sources.bi.server_source import ServerSource
from meltano_lineage.sql.cache import Analyser


class SupersetSource(ServerSource):
    name = "superset"
    title = "Superset"
    contents = "charts and dashboards"
    nouns: ClassVar = {"DATASET": "Superset dataset", "CHART": "chart", "DASHBOARD": "dashboard"}

    def read(self, analyser: Analyser) -> list[Transform]:
        from meltano_lineage.sources.superset.client import connect
        from meltano_lineage.sources.superset.reading import read_superset

        settings = self.context.settings
        assert settings.superset
        with connect(settings) as client:
            return read_superset(client, settings.superset, analyser)
