"""Column lineage of SQL. Nothing here imports sqlglot until there is new SQL to analyse."""

from meltano_lineage.sql.cache import Analyser
from meltano_lineage.sql.model import Session, Statement

__all__ = ["Analyser", "Session", "Statement"]
