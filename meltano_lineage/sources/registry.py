"""Every source. Each resolves its SQL against the tables of those before it, and of `Declarer`s."""

from __future__ import annotations

from meltano_lineage.sources.context import SourceFactory
from meltano_lineage.sources.dbt.source import DbtSource
from meltano_lineage.sources.pipelines.source import PipelineSource
from meltano_lineage.sources.redash.source import RedashSource
from meltano_lineage.sources.sql_files.source import SqlFileSource
from meltano_lineage.sources.superset.source import SupersetSource

SOURCES: tuple[SourceFactory, ...] = (
    PipelineSource,
    DbtSource,
    SqlFileSource,
    SupersetSource,
    RedashSource,
)
